package coding

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/asynchttp/asynchttp/internal/fault"
)

const (
	// inputSize is how much a layer reads at a time: one full TLS record.
	inputSize = 16 << 10

	// maxIgnored bounds a gzip name or comment, and the bytes behind the last
	// stream. They decode to nothing, so no limit on the body would stop them.
	maxIgnored = 1 << 20
)

var errTooMuchIgnored = errors.New("more than 1 MiB of comment or of trailing bytes")

// layer undoes one coding. It ends only where its source does, and tells the
// source's errors from those of the data.
type layer struct {
	format  format
	decoder decoder
	source  source
	in      *bufio.Reader // on source

	content io.Reader // of the current stream; nil ahead of one and behind it
	begun   bool
}

var layers [len(formats)]sync.Pool

func getLayer(f format, src io.Reader) *layer {
	l, ok := layers[f].Get().(*layer)
	if !ok {
		l = &layer{format: f, decoder: formats[f].newDecoder(), in: bufio.NewReaderSize(nil, inputSize)}
	}
	l.source.r = src
	l.in.Reset(&l.source)
	return l
}

func (l *layer) release() {
	l.source, l.content, l.begun = source{}, nil, false
	layers[l.format].Put(l)
}

func (l *layer) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 {
		if l.content == nil {
			if err := l.nextStream(); err != nil {
				return 0, err
			}
		}
		n, err = l.content.Read(p)
		if err == io.EOF {
			l.content = nil
		} else if err != nil {
			return n, l.explain(err)
		}
	}
	return n, nil
}

// nextStream starts on what the source has next, or returns how it ended.
func (l *layer) nextStream() (err error) {
	if _, err := l.in.Peek(1); err != nil {
		return err
	}
	if l.begun {
		if next, _ := l.in.Peek(magicLen); !l.decoder.continues(next) {
			return l.skipRest()
		}
	}
	l.begun = true
	l.content, err = l.decoder.start(l.in)
	if err != nil {
		return l.explain(err)
	}
	return nil
}

// skipRest ignores what follows the last stream, as browsers do: scripts leave
// newlines and footers there. It returns how the source ended.
func (l *layer) skipRest() error {
	if _, err := l.in.Discard(maxIgnored + 1); err != nil {
		return err
	}
	return l.explain(errTooMuchIgnored)
}

// explain turns a decoder's error into the caller's.
func (l *layer) explain(err error) error {
	name := formats[l.format].name
	switch {
	case l.source.err != nil && l.source.err != io.EOF: //nolint:errorlint // only io.EOF itself is a clean end
		return l.source.err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: %s body is cut short: %w", fault.ErrProtocol, name, io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("%w: %s body is corrupt: %w", fault.ErrProtocol, name, err)
}

// source remembers its reader's error, which decoders may drop or rewrite.
type source struct {
	r   io.Reader
	err error
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}
