package asynchttp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

// Part is one field or file of a multipart/form-data body (RFC 7578).
type Part struct {
	Name        string
	Filename    string // "": a plain field
	ContentType string // "": application/octet-stream for a file, none for a field

	Value  string
	Reader io.Reader // streamed from where it stands; giving Value as well is an error

	// Size is the number of bytes in Reader; fewer or more fail the request.
	// 0: measured, if Reader has Seek or Len. Negative: unknown.
	Size int64
}

// SetMultipart replaces the body and its Content-Type with a multipart form,
// which is streamed and serves one request. It has a ContentLength if the size
// of every Reader is known, and can be sent again if every Reader can seek.
//
// Each Reader that is an io.Closer is closed with the body, or at once if
// SetMultipart fails. That error matches ErrInvalidRequest, and leaves the
// request unchanged.
func (r *Request) SetMultipart(parts ...Part) error {
	body := new(multipartBody)
	for _, part := range parts {
		if closer, ok := part.Reader.(io.Closer); ok {
			body.closers = append(body.closers, closer)
		}
	}
	boundary := rand.Text()
	if err := body.layOut(parts, boundary); err != nil {
		_ = body.Close()
		return fmt.Errorf("asynchttp: %w: %w", ErrInvalidRequest, err)
	}
	r.setBody("multipart/form-data; boundary="+boundary, nil)
	r.BodyReader, r.ContentLength = body, body.size()
	return nil
}

func (p Part) check() error {
	switch {
	case p.Name == "":
		return errors.New("has no Name")
	case p.Reader != nil && p.Value != "":
		return errors.New("has both Value and Reader")
	case !httpguts.ValidHeaderFieldValue(p.ContentType):
		return errors.New("has a control character in ContentType")
	}
	return nil
}

// head returns the part's header lines and the blank line after them.
func (p Part) head() string {
	head, contentType := "Content-Disposition: form-data; name="+quoteFormName(p.Name), p.ContentType
	if p.Filename != "" {
		head += "; filename=" + quoteFormName(p.Filename)
		contentType = cmp.Or(contentType, "application/octet-stream")
	}
	if contentType != "" {
		head += "\r\nContent-Type: " + contentType
	}
	return head + "\r\n\r\n"
}

// quoteFormName quotes a name so that no byte of it can end the string or the
// line. Control characters are percent-encoded, as browsers do for line ends.
func quoteFormName(name string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(name) {
		switch {
		case c < ' ' || c == 0x7f:
			quoted = fmt.Appendf(quoted, "%%%02X", c)
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '"'))
}

// multipartBody reads its segments in turn. Close may overlap a blocked Read,
// so the two share nothing.
type multipartBody struct {
	segments []bodySegment // text and Readers alternate, with text first and last
	current  int
	offset   int64

	closers   []io.Closer
	closeOnce sync.Once
}

func (b *multipartBody) layOut(parts []Part, boundary string) error {
	var text strings.Builder
	endText := func() {
		reader := strings.NewReader(text.String())
		b.segments = append(b.segments, bodySegment{reader: reader, seeker: reader, size: reader.Size()})
		text.Reset()
	}
	for i, part := range parts {
		if err := part.check(); err != nil {
			return fmt.Errorf("part %d %w", i, err)
		}
		text.WriteString("--" + boundary + "\r\n" + part.head())
		text.WriteString(part.Value)
		if part.Reader != nil {
			endText()
			b.segments = append(b.segments, measurePart(part))
		}
		text.WriteString("\r\n")
	}
	text.WriteString("--" + boundary + "--\r\n")
	endText()
	return nil
}

// size returns the length of the body, or 0 if that is unknown.
func (b *multipartBody) size() (total int64) {
	for _, s := range b.segments {
		if s.size < 0 {
			return 0
		}
		total += s.size
	}
	return total
}

// Read takes from one segment only: the next may block, and must not hold back
// bytes that are ready.
func (b *multipartBody) Read(p []byte) (int, error) {
	for b.current < len(b.segments) {
		n, err := b.segments[b.current].Read(p)
		b.offset += int64(n)
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return n, err
		}
		if b.current++; n > 0 {
			return n, nil
		}
	}
	return 0, io.EOF
}

// Seek does the two things that a replay needs: it reports the offset, and
// returns to the start. Both fail unless every segment can seek.
func (b *multipartBody) Seek(offset int64, whence int) (int64, error) {
	for _, s := range b.segments {
		if s.seeker == nil {
			return 0, errors.New("a part of the multipart body cannot seek")
		}
	}
	if offset != 0 || whence != io.SeekStart && whence != io.SeekCurrent {
		return 0, errors.New("a multipart body seeks only to its start")
	}
	if whence == io.SeekStart {
		b.current, b.offset = 0, 0
		for i := range b.segments {
			b.segments[i].read = 0
		}
	}
	return b.offset, nil
}

func (b *multipartBody) Close() (err error) {
	b.closeOnce.Do(func() {
		for _, closer := range b.closers {
			err = cmp.Or(err, closer.Close())
		}
	})
	return err
}

// bodySegment is a stretch of a multipart body that one reader supplies.
type bodySegment struct {
	name   string // of its part, for errors
	reader io.Reader
	seeker io.Seeker // nil if reader cannot seek
	start  int64     // seeker's offset at the segment's first byte
	size   int64     // negative: unknown
	read   int64
}

// measurePart learns where a part's Reader stands and how much it holds.
func measurePart(part Part) bodySegment {
	s := bodySegment{name: part.Name, reader: part.Reader, size: cmp.Or(part.Size, -1)}
	if seeker, ok := part.Reader.(io.Seeker); ok {
		// An os.File has the method even where it is a pipe.
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			s.seeker, s.start = seeker, start
		}
	}
	if part.Size != 0 {
		return s
	}
	if sized, ok := part.Reader.(interface{ Len() int }); ok {
		s.size = int64(sized.Len())
	} else if s.seeker != nil {
		if end, err := s.seeker.Seek(0, io.SeekEnd); err == nil {
			s.size = max(end-s.start, 0)
			// Parts may share the reader. Read seeks too, and reports a failure.
			_, _ = s.seeker.Seek(s.start, io.SeekStart)
		}
	}
	return s
}

func (s *bodySegment) Read(p []byte) (int, error) {
	if s.read == 0 && s.seeker != nil {
		if _, err := s.seeker.Seek(s.start, io.SeekStart); err != nil {
			return 0, err
		}
	}
	n, err := s.reader.Read(p)
	s.read += int64(n)
	if s.size >= 0 && (s.read > s.size || s.read < s.size && err == io.EOF) {
		return 0, fmt.Errorf("%w: part %q does not hold the %d bytes expected", ErrInvalidRequest, s.name, s.size)
	}
	return n, err
}
