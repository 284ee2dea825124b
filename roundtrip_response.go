package asynchttp

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/codec"
)

// standardBody is the receiver of RoundTrip, and its response's Body.
type standardBody struct {
	reader
	standard http.Response
}

// describe fills in the response as net/http's Transport would.
func (b *standardBody) describe() {
	head, r := &b.shown, &b.standard
	r.TLS, r.Header = head.TLS, http.Header(codec.Map(head.Header.list))
	r.StatusCode, r.Proto = head.StatusCode, head.Proto
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(head.Proto)
	r.Status = "200 OK"
	if r.StatusCode != http.StatusOK || b.reason != "" {
		r.Status = strconv.Itoa(r.StatusCode) + " " + cmp.Or(b.reason, http.StatusText(r.StatusCode))
	}

	r.ContentLength, r.Uncompressed = b.length, b.decoded
	if r.Request.Method == "HEAD" {
		length, err := strconv.ParseUint(r.Header.Get("Content-Length"), 10, 63)
		r.ContentLength = int64(length)
		if err != nil {
			r.ContentLength = codec.UnknownLength
		}
	}
	if r.ProtoMajor == 1 {
		_, chunked := r.Header["Transfer-Encoding"]
		describeFraming(r, b.length == codec.UnknownLength && (chunked || !b.decoded))
	}
	for _, list := range r.Header["Trailer"] {
		for name := range strings.SplitSeq(list, ",") {
			if name := http.CanonicalHeaderKey(strings.Trim(name, " \t")); name != "" {
				b.trailer()[name] = nil
			}
		}
	}
	delete(r.Header, "Trailer")
}

// describeFraming moves HTTP/1's framing from the header to the fields for it.
func describeFraming(r *http.Response, unknownLength bool) {
	if _, chunked := r.Header["Transfer-Encoding"]; chunked && unknownLength {
		r.TransferEncoding = []string{"chunked"}
		delete(r.Header, "Content-Length")
	}
	delete(r.Header, "Transfer-Encoding")
	connection := r.Header["Connection"]
	r.Close = httpguts.HeaderValuesContainsToken(connection, "close")
	if r.Close && r.ProtoMinor > 0 {
		delete(r.Header, "Connection")
	}
	r.Close = r.Close || unknownLength && r.TransferEncoding == nil ||
		r.ProtoMinor == 0 && !httpguts.HeaderValuesContainsToken(connection, "keep-alive")
}

func (b *standardBody) trailer() http.Header {
	if b.standard.Trailer == nil {
		b.standard.Trailer = http.Header{}
	}
	return b.standard.Trailer
}

func (b *standardBody) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	switch {
	case err == nil:
	case err != io.EOF: //nolint:errorlint // the reader's own
		if err = standardError(b.standard.Request.Context(), err); err == io.EOF { //nolint:errorlint // it would pass for the body's end
			err = io.ErrUnexpectedEOF
		}
	case b.shown.Trailer != Header{}:
		maps.Copy(b.trailer(), http.Header(codec.Map(b.shown.Trailer.list)))
	}
	return n, err
}
