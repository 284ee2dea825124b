package http1

import (
	"strconv"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

const crlf = "\r\n"

// AppendRequest appends the head of r. Its body must follow in chunks if
// r.Chunked says so, and otherwise as it is.
func AppendRequest(dst []byte, r *codec.Request) []byte {
	dst = append(append(dst, r.Method...), ' ')
	dst = append(append(dst, r.Target...), " HTTP/1.1\r\nHost: "...)
	dst = append(append(dst, r.Authority...), crlf...)
	dst = field.AppendLines(dst, r.Header)
	dst = field.AppendLines(dst, r.Added)
	switch {
	case r.AnnouncesLength():
		dst = append(dst, "Content-Length: "...)
		dst = append(strconv.AppendInt(dst, r.Length, 10), crlf...)
	case r.Chunked():
		dst = append(dst, "Transfer-Encoding: chunked\r\n"...)
	}
	return append(dst, crlf...)
}

// AppendChunk appends p as one chunk. An empty p appends nothing, since an
// empty chunk would end the body.
func AppendChunk(dst, p []byte) []byte {
	if len(p) == 0 {
		return dst
	}
	dst = append(strconv.AppendInt(dst, int64(len(p)), 16), crlf...)
	return append(append(dst, p...), crlf...)
}

// AppendLastChunk ends a chunked body. The trailer must have been validated.
func AppendLastChunk(dst []byte, trailer field.List) []byte {
	dst = append(dst, "0\r\n"...)
	return append(field.AppendLines(dst, trailer), crlf...)
}
