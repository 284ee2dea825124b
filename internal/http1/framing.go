package http1

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
)

// framing is what the fields of a head say about its body and its connection.
type framing struct {
	err       error  // why the body cannot be delimited, should there be one
	length    int64  // Content-Length
	timeout   uint32 // Keep-Alive: timeout=, in seconds
	hasLength bool
	chunked   bool
	oddCoding bool // Transfer-Encoding is other than one chunked
	encoded   bool
	close     bool // Connection: close, or a timeout of 0
	persist   bool // Connection: keep-alive
}

func (f *framing) note(name, value []byte) {
	switch {
	case equalFold(name, "content-length"):
		f.noteLength(value)
	case equalFold(name, "connection"):
		for option := range elements(value) {
			f.close = f.close || equalFold(option, "close")
			f.persist = f.persist || equalFold(option, "keep-alive")
		}
	case equalFold(name, "transfer-encoding"):
		f.noteTransferEncoding(value)
	case equalFold(name, "content-encoding"):
		f.encoded = true
	case equalFold(name, "keep-alive"):
		f.noteKeepAlive(value)
	}
}

// noteLength accepts a length that is repeated, in fields or in a list.
func (f *framing) noteLength(value []byte) {
	for number := range elements(value) {
		length, ok := parseDecimal(number)
		if !ok {
			f.err = errContentLength
			return
		}
		if f.hasLength && length != f.length {
			f.err = errLengthsDiffer
		}
		f.length, f.hasLength = length, true
	}
}

// noteTransferEncoding refuses a real coding other than chunked: the client
// offers none, and would pass such bytes on as if they were the body. Gateways
// do repeat chunked, and old servers say identity. Those are read as browsers
// read them, but something on the way may disagree, so the connection is spent.
func (f *framing) noteTransferEncoding(value []byte) {
	for coding := range elements(value) {
		switch {
		case len(coding) == 0:
		case equalFold(coding, "chunked"):
			f.oddCoding, f.chunked = f.oddCoding || f.chunked, true
		case equalFold(coding, "identity"):
			f.oddCoding = true
		default:
			f.err = errTransferEncoding
		}
	}
	f.oddCoding = f.oddCoding || !f.chunked
}

func (f *framing) noteKeepAlive(value []byte) {
	for parameter := range elements(value) {
		name, number, _ := bytes.Cut(parameter, []byte("="))
		if !equalFold(trimRight(name), "timeout") {
			continue
		}
		if seconds, ok := parseDecimal(bytes.Trim(trimLeft(number), `"`)); ok {
			f.timeout = uint32(min(seconds, math.MaxInt32))
			f.close = f.close || seconds == 0
		}
	}
}

// elements yields the trimmed parts of a comma-separated list, even empty ones.
func elements(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			end := bytes.IndexByte(list, ',')
			if end < 0 {
				end = len(list)
			}
			if !yield(trimRight(trimLeft(list[:end]))) || end == len(list) {
				return
			}
			list = list[end+1:]
		}
	}
}

// parseDecimal accepts digits alone, where strconv also takes a sign.
func parseDecimal(b []byte) (n int64, ok bool) {
	for _, c := range b {
		if !isDigit(c) || n > math.MaxInt64/10 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
		if n < 0 {
			return 0, false
		}
	}
	return n, len(b) > 0
}

// equalFold compares b with a word of lower-case letters and hyphens. Setting
// the case bit also turns CR into a hyphen, but a head with a stray CR is refused.
func equalFold(b []byte, word string) bool { return len(b) == len(word) && sameLetters(b, word) }

func sameLetters(b []byte, word string) bool {
	for len(b) >= 8 {
		if binary.LittleEndian.Uint64(b)|0x2020202020202020 != binary.LittleEndian.Uint64([]byte(word[:8])) {
			return false
		}
		b, word = b[8:], word[8:]
	}
	for i, c := range b {
		if c|0x20 != word[i] {
			return false
		}
	}
	return true
}
