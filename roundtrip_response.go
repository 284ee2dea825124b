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
	head, r := &b.response, &b.standard // the exchange's end changes no field that is read here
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
		b.describeFraming()
	}
	if announced, ok := r.Header["Trailer"]; ok {
		b.announceTrailer(announced)
		delete(r.Header, "Trailer")
	}
}

func (b *standardBody) announceTrailer(announced []string) {
	for _, list := range announced {
		for name := range strings.SplitSeq(list, ",") {
			if name := http.CanonicalHeaderKey(strings.Trim(name, " \t")); name != "" {
				b.trailer()[name] = nil
			}
		}
	}
}

// describeFraming moves HTTP/1's framing from the header to the fields for it.
func (b *standardBody) describeFraming() {
	r, unknownLength := &b.standard, b.length == codec.UnknownLength
	if _, chunked := r.Header["Transfer-Encoding"]; chunked {
		delete(r.Header, "Transfer-Encoding")
		if unknownLength {
			r.TransferEncoding = []string{"chunked"}
			delete(r.Header, "Content-Length")
		}
	}
	connection := r.Header["Connection"]
	r.Close = httpguts.HeaderValuesContainsToken(connection, "close")
	if r.Close && r.ProtoMinor > 0 {
		delete(r.Header, "Connection")
	}
	r.Close = r.Close || unknownLength && !b.decoded && r.TransferEncoding == nil ||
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
	case b.response.Trailer != Header{}:
		maps.Copy(b.trailer(), http.Header(codec.Map(b.response.Trailer.list)))
	}
	return n, err
}
