package http2

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"iter"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// guessableCookie is the length under which a cookie could be found by probing
// the table (RFC 7541, section 7.1.3). The value is nghttp2's.
const guessableCookie = 20

const (
	staticPath = 4 // the index of :path in the static table

	// maxRememberedRequest is the largest encoded head that a connection keeps.
	maxRememberedRequest = 4 << 10
)

// encoder writes request heads. It stands in for hpack.Encoder, which needs
// names as lower-case strings and indexes every field that is not a secret, so
// that changing paths and request ids push the useful entries out.
type encoder struct {
	table table
	// If the table was resized since the last block, smallest is the least
	// that it has been: the server must hear of both (section 4.2).
	resized  bool
	smallest int
	// recent holds hashes of values that were sent without being indexed.
	recent [64]uint16

	// Most requests differ from the one before in their path alone. While the
	// table stays the same, so does the encoding of the rest.
	last        codec.Request // without its Target
	lastVersion uint
	lastBlock   []byte // without :path; empty if there is none to reuse
	pathAt      int
	undecided   bool // it has a value that would be indexed if it came again
}

var recentSeed = maphash.MakeSeed()

// resize follows the server's SETTINGS_HEADER_TABLE_SIZE.
func (e *encoder) resize(allowed uint32) {
	limit := int(min(allowed, tableSize))
	if limit == e.table.limit {
		return
	}
	if !e.resized || limit < e.smallest {
		e.resized, e.smallest = true, limit
	}
	e.table.resize(limit)
}

var errTarget = fmt.Errorf("%w: HTTP/2 needs a path that begins with a slash", fault.ErrInvalidRequest)

// pathOf returns the :path of req. HTTP/2 has no absolute form, so such a target
// loses its scheme and host (RFC 9113, section 8.3.1).
func pathOf(req *codec.Request) (string, error) {
	if strings.HasPrefix(req.Target, "/") || req.Target == "*" || req.Method == "CONNECT" {
		return req.Target, nil
	}
	_, rest, absolute := strings.Cut(req.Target, "://")
	if !absolute {
		return "", errTarget
	}
	if end := strings.IndexAny(rest, "/?"); end >= 0 {
		return "/" + strings.TrimPrefix(rest[end:], "/"), nil
	}
	return "/", nil
}

// appendRequest appends the header block of req.
func (e *encoder) appendRequest(dst []byte, req *codec.Request, path string) []byte {
	dst = e.appendSizeUpdates(dst)
	rest := *req
	rest.Target = ""
	if len(e.lastBlock) == 0 || e.table.version != e.lastVersion || rest != e.last {
		e.last, e.lastVersion = rest, e.table.version
		e.encodeLast()
	}
	dst = append(dst, e.lastBlock[:e.pathAt]...)
	if req.Method != "CONNECT" {
		// Paths seldom repeat, so they are not worth indexing or compressing.
		dst = appendPlain(appendInt(dst, literal, staticPath), path)
	}
	dst = append(dst, e.lastBlock[e.pathAt:]...)
	if e.undecided || cap(e.lastBlock) > maxRememberedRequest {
		e.forgetLast()
	}
	return dst
}

// encodeLast encodes all of e.last but its path.
func (e *encoder) encodeLast() {
	req, block, lower := &e.last, e.lastBlock[:0], make([]byte, 0, 128)
	e.undecided, e.pathAt = false, 0
	for name, value := range requestFields(req) {
		if name == ":path" {
			e.pathAt = len(block)
		} else {
			block = e.appendField(block, appendLower(lower, name), value)
		}
	}
	if req.AnnouncesLength() {
		digits := strconv.AppendInt(make([]byte, 0, 20), req.Length, 10)
		block = e.appendField(block, []byte(contentLength), string(digits))
	}
	e.lastBlock = block
}

func (e *encoder) forgetLast() {
	e.last, e.lastBlock = (codec.Request{}), e.lastBlock[:0]
	if cap(e.lastBlock) > maxRememberedRequest {
		e.lastBlock = nil
	}
}

// appendTrailer appends the header block of a request's trailer.
func (e *encoder) appendTrailer(dst []byte, trailer field.List) []byte {
	dst = e.appendSizeUpdates(dst)
	for name, value := range allowedFields(trailer) {
		dst = e.appendField(dst, appendLower(nil, name), value)
	}
	return dst
}

func (e *encoder) appendSizeUpdates(dst []byte) []byte {
	if !e.resized {
		return dst
	}
	e.resized = false
	if e.smallest < e.table.limit {
		dst = appendInt(dst, sizeUpdate, e.smallest)
	}
	return appendInt(dst, sizeUpdate, e.table.limit)
}

// listSize returns the size of req as SETTINGS_MAX_HEADER_LIST_SIZE counts it.
func listSize(req *codec.Request) (size int64) {
	for name, value := range requestFields(req) {
		size += int64(len(name) + len(value) + fieldOverhead)
	}
	if req.AnnouncesLength() {
		size += int64(len(contentLength) + len(strconv.AppendInt(make([]byte, 0, 20), req.Length, 10)) + fieldOverhead)
	}
	return size
}

// requestFields yields the fields to send for req, all but Content-Length.
func requestFields(req *codec.Request) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		scheme := "http"
		if req.TLS {
			scheme = "https"
		}
		if !yield(":method", req.Method) || !yield(":authority", req.Authority) {
			return
		}
		if req.Method != "CONNECT" && (!yield(":scheme", scheme) || !yield(":path", req.Target)) {
			return
		}
		for _, header := range [...]field.List{req.Header, req.Added} {
			for name, value := range allowedFields(header) {
				if !yield(name, value) {
					return
				}
			}
		}
	}
}

// allowedFields yields the fields of header that HTTP/2 can carry.
func allowedFields(header field.List) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for name, value := range header.All() {
			value = trimSpace(value)
			if !connectionSpecific(name, value) && !yield(name, value) {
				return
			}
		}
	}
}

// connectionSpecific reports whether HTTP/2 forbids a field (RFC 9113, section 8.2.2).
func connectionSpecific(name, value string) bool {
	is := func(s, lower string) bool { return len(s) == len(lower) && strings.EqualFold(s, lower) }
	return is(name, "connection") || is(name, "keep-alive") || is(name, "proxy-connection") ||
		is(name, "upgrade") || is(name, "te") && !is(value, "trailers")
}

func (e *encoder) appendField(dst, name []byte, value string) []byte {
	recent, exact := e.table.find(name, value)
	if exact {
		return appendInt(dst, indexed, staticLen+recent)
	}
	index, exact := static.find(name, value)
	if exact {
		return appendInt(dst, indexed, index)
	}
	if index == 0 && recent != 0 {
		index = staticLen + recent
	}

	form := literal
	switch {
	case isSecret(name, value):
		form = literalSecret
	case len(name)+len(value)+fieldOverhead > e.table.limit*3/4: // it would evict all else
	case recent == 0 || e.repeats(value):
		form = literalAdded
		e.table.add(name, []byte(value))
	default:
		e.undecided = true
	}
	dst = appendInt(dst, form, index)
	if index == 0 {
		dst = appendText(dst, string(name))
	}
	return appendText(dst, value)
}

// repeats reports whether value was seen a short while ago. A name's first
// value is indexed at once, and a further one only when it comes again.
func (e *encoder) repeats(value string) bool {
	hash := maphash.String(recentSeed, value)
	slot, mark := &e.recent[hash%uint64(len(e.recent))], uint16(hash>>48)
	seen := *slot == mark
	*slot = mark
	return seen
}

func isSecret(name []byte, value string) bool {
	switch string(name) {
	case "authorization", "proxy-authorization":
		return true
	case "cookie":
		return len(value) < guessableCookie
	}
	return false
}

func appendLower(dst []byte, s string) []byte {
	dst = append(dst, s...)
	for i, c := range dst {
		if 'A' <= c && c <= 'Z' {
			dst[i] = c | 0x20
		}
	}
	return dst
}

// appendInt appends an integer (RFC 7541, section 5.1).
func appendInt(dst []byte, p prefix, n int) []byte {
	if n < int(p.mask) {
		return append(dst, p.pattern|byte(n))
	}
	return binary.AppendUvarint(append(dst, p.pattern|p.mask), uint64(n-int(p.mask)))
}

// appendText appends a string in the shorter of its two forms (section 5.2).
func appendText(dst []byte, s string) []byte {
	if size := int(hpack.HuffmanEncodeLength(s)); size < len(s) {
		return hpack.AppendHuffmanString(appendInt(dst, huffmanText, size), s)
	}
	return appendPlain(dst, s)
}

func appendPlain(dst []byte, s string) []byte { return append(appendInt(dst, plainText, len(s)), s...) }
