package http2

import (
	"bytes"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

const (
	contentLength = "content-length"

	// maxRemembered is the largest head that a connection keeps to compare with the next.
	maxRemembered = 2 << 10
)

// headReader turns header blocks into response heads and trailers.
type headReader struct {
	decoder
	limit  int            // on a header list's size
	fields *buffer.Buffer // as lines

	// The last block, unless it was long or changed the table, and its meaning.
	// Replies for one resource have the same head until Date moves on.
	lastBlock []byte
	last      head
}

// head is a decoded header block. Its Status is 0 if it has none.
type head struct {
	codec.Response
	size  int   // as a header list
	fault error // why its stream cannot use it
}

// floodLimit is the size, encoded or decoded, up to which an oversized block
// is read through, so that it costs its stream and not the connection.
func (r *headReader) floodLimit() int { return 2*r.limit + 4*defaultFrameSize }

// read returns the meaning of a whole block. An error is the connection's.
func (r *headReader) read(block []byte) (h head, err error) {
	if len(block) > 0 && bytes.Equal(block, r.lastBlock) {
		return r.last, nil
	}
	version := r.table.version
	err = r.decode(block, &h)
	r.lastBlock, r.last = r.lastBlock[:0], head{}
	if r.table.version == version && max(len(block), h.size) <= maxRemembered {
		r.lastBlock, r.last = append(r.lastBlock, block...), h
	}
	return h, err
}

func (r *headReader) decode(block []byte, h *head) error {
	*h = head{Response: codec.Response{Proto: "HTTP/2.0", Length: codec.UnknownLength}}
	r.fields = buffer.Grow(emptied(r.fields), 512)
	block, ok := r.beginBlock(block)
	for ok && len(block) > 0 {
		var name, value []byte
		name, value, block, ok = r.cutField(block)
		if !ok {
			break
		}
		h.size += len(name) + len(value) + fieldOverhead
		switch {
		case h.size > r.floodLimit():
			return errHeaderFlood
		case h.fault != nil: // the rest is decoded for the sake of the table
		case h.size > r.limit:
			h.fault = fault.ErrHeaderTooLarge
		default:
			h.fault = r.take(h, name, trimSpace(value))
		}
	}
	if !ok {
		return errCompression
	}
	if h.fault == nil {
		h.Header = field.Received(r.fields.B)
	}
	return nil
}

// take checks a field (RFC 9113, sections 8.2 and 8.3.2) and adds it to h.
func (r *headReader) take(h *head, name, value []byte) error {
	switch string(name) {
	case ":status":
		status, err := strconv.ParseUint(string(value), 10, 16)
		if err != nil || len(value) != 3 || status < 100 || status == 101 || h.Status != 0 || len(r.fields.B) > 0 {
			return errStatus
		}
		h.Status = int(status)
		return nil
	case contentLength:
		length, err := strconv.ParseUint(string(value), 10, 63)
		if err != nil || h.Length != codec.UnknownLength && h.Length != int64(length) {
			return errContentLength
		}
		h.Length = int64(length)
	case "content-encoding":
		h.Encoded = true
	case "transfer-encoding", "":
		return errField
	}
	if !allOf(name, nameByte) || !allOf(value, valueByte) {
		return errField
	}
	r.fields.B = field.AppendLine(r.fields.B, name, value)
	return nil
}

// The places where a byte may appear.
const (
	nameByte = 1 << iota
	valueByte
)

var byteClasses = func() (classes [256]uint8) {
	for c := range rune(len(classes)) {
		if httpguts.IsTokenRune(c) && (c < 'A' || c > 'Z') {
			classes[c] |= nameByte
		}
		if c != 0 && c != '\r' && c != '\n' {
			classes[c] |= valueByte
		}
	}
	return classes
}()

func allOf(text []byte, class uint8) bool {
	for _, c := range text {
		class &= byteClasses[c]
	}
	return class != 0
}

func trimSpace[T string | []byte](s T) T {
	for len(s) > 0 && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for len(s) > 0 && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}
