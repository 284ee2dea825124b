package http1

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"net/http"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

// The functions here parse the start of b and return what follows. They fail
// with errIncomplete if b ends too soon.

const (
	http10 = "HTTP/1.0"
	http11 = "HTTP/1.1"
)

func parseHead(b []byte, head *codec.Response, f *framing) (rest []byte, err error) {
	*head = codec.Response{}
	b, err = parseStatusLine(b, head)
	if err != nil {
		return nil, err
	}
	head.Header, rest, err = parseFields(b, f)
	return rest, err
}

func parseStatusLine(b []byte, head *codec.Response) (rest []byte, err error) {
	const major = "HTTP/1."
	if n := min(len(b), len(major)); string(b[:n]) != major[:n] {
		return nil, errNotHTTP
	} else if n == len(b) {
		return nil, errIncomplete
	}
	switch minor := b[len(major)]; {
	case minor == '0':
		head.Proto = http10
	case isDigit(minor): // a later minor version is compatible (RFC 9110, section 2.5)
		head.Proto = http11
	default:
		return nil, errNotHTTP
	}

	b = b[len(http11):]
	code := trimLeft(b)
	if len(b) > 0 && len(code) == len(b) {
		return nil, errStatusLine
	}
	const digits = 3
	for _, c := range code[:min(len(code), digits)] {
		head.Status = head.Status*10 + int(c-'0')
		if !isDigit(c) || head.Status == 0 {
			return nil, errStatusLine
		}
	}
	if len(code) <= digits {
		return nil, errIncomplete
	}
	if c := code[digits]; !isBlank(c) && c != '\r' && c != '\n' {
		return nil, errStatusLine
	}

	reason, rest, err := cutLine(code[digits:])
	if string(reason) != http.StatusText(head.Status) {
		head.Reason = string(reason)
	}
	return rest, err
}

// parseFields reads field lines and the empty line behind them, and shows each
// field to f. The Header is a copy of the lines, which it splits on demand.
func parseFields(b []byte, f *framing) (h field.List, rest []byte, err error) {
	lineEnds := 0 // the CRs that are in their place
	for rest = b; startsField(rest); {
		var name []byte
		name, rest, err = cutName(rest)
		if err != nil {
			return h, nil, err
		}
		end := bytes.IndexByte(rest, '\n')
		if end < 0 {
			return h, nil, errIncomplete
		}
		value := rest[:end]
		rest = rest[end+1:]
		if len(rest) > 0 && isBlank(rest[0]) {
			return parseFolded(b, f)
		}
		if end > 0 && value[end-1] == '\r' {
			value = value[:end-1]
			lineEnds++
		}
		f.note(name, value)
	}
	lines := b[:len(b)-len(rest)]
	if bytes.Count(lines, []byte{'\r'}) != lineEnds || bytes.IndexByte(lines, 0) >= 0 {
		return h, nil, errLineByte
	}
	_, rest, err = cutLine(rest)
	if err != nil {
		return h, nil, err
	}
	return field.Received(lines), rest, nil
}

// parseFolded starts over on a copy of the fields in which each line that
// continues a value is joined to it with one space (RFC 9112, section 5.2).
func parseFolded(b []byte, f *framing) (h field.List, rest []byte, err error) {
	var joined []byte
	for last := false; !last; {
		last = !startsField(b)
		continues := !last && isBlank(b[0])
		if !last && !continues { // only a value may be folded, not a name
			_, _, err = cutName(b)
			if err != nil {
				return h, nil, err
			}
		}
		var line []byte
		line, b, err = cutLine(b)
		if err != nil {
			return h, nil, err
		}
		if continues {
			joined = append(trimRight(joined[:len(joined)-1]), ' ')
		}
		joined = append(append(joined, line...), '\n')
	}
	*f = framing{}
	h, _, err = parseFields(joined, f)
	return h, b, err
}

func startsField(b []byte) bool { return len(b) > 0 && b[0] != '\r' && b[0] != '\n' }

// cutName takes a field's name and colon. Servers send names that are not
// tokens, so only one that might hide another behind a control is refused.
func cutName(b []byte) (name, rest []byte, err error) {
	for i := 0; ; i++ {
		i = indexControlOr(b, i, ':')
		switch {
		case i == len(b):
			return nil, nil, errIncomplete
		case b[i] == ':' && i > 0 && !isBlank(b[0]):
			return trimRight(b[:i]), b[i+1:], nil
		case b[i] != '\t':
			return nil, nil, errFieldName
		}
	}
}

// cutLine takes the rest of a line, which ends in CRLF or LF, and trims it.
func cutLine(b []byte) (line, rest []byte, err error) {
	b = trimLeft(b)
	for i := 0; ; i++ {
		i = indexControlOr(b, i, 0)
		switch {
		case i+1 < len(b) && b[i] == '\r' && b[i+1] == '\n':
			return trimRight(b[:i]), b[i+2:], nil
		case i == len(b) || i+1 == len(b) && b[i] == '\r':
			return nil, nil, errIncomplete
		case b[i] == '\n':
			return trimRight(b[:i]), b[i+1:], nil
		case b[i] == '\r' || b[i] == 0:
			return nil, nil, errLineByte
		}
	}
}

// indexControlOr returns the first index from i on that holds c or a byte below
// space, or else len(b). c must be ASCII. One pass thus both finds a delimiter
// and checks the bytes ahead of it, eight at a time.
func indexControlOr(b []byte, i int, c byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(b); i += 8 {
		// Subtracting n borrows from the high bit of the first byte below n.
		word := binary.LittleEndian.Uint64(b[i : i+8])
		if found := ((word - ones*' ') | ((word ^ ones*uint64(c)) - ones)) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(b) && b[i] >= ' ' && b[i] != c {
		i++
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }
func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func trimLeft(b []byte) []byte {
	for len(b) > 0 && isBlank(b[0]) {
		b = b[1:]
	}
	return b
}

func trimRight(b []byte) []byte {
	for len(b) > 0 && isBlank(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}
