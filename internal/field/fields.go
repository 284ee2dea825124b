package field

import (
	"encoding/binary"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A List holds its fields as the lines of an HTTP/1.1 head, in one immutable
// string. A response's head is then a single copy, and so is sending a request's.
//
// A field that a program adds is checked there and then. If it is regular, with
// a token for a name and a value free of controls (tab aside) and padding, its line is
// "Name: value\r\n". Any other could not be told from its neighbours, so it is
// quoted: a NUL, then the name and the value, each behind its length.
const quoted = 0

// Builder is a List in the making. Its Lines can start on the stack, and then
// only its List method allocates.
type Builder struct {
	Lines  []byte
	traits Traits
}

// Append returns f with another field.
func (f Builder) Append(name, value string) Builder {
	if httpguts.ValidHeaderFieldName(name) && isRegularValue(value) {
		return Builder{AppendLine(f.Lines, name, value), f.traits | NameTrait(name)}
	}
	lines := append(binary.AppendUvarint(append(f.Lines, quoted), uint64(len(name))), name...)
	return Builder{append(binary.AppendUvarint(lines, uint64(len(value))), value...), f.traits | Irregular}
}

// List returns a copy of the fields.
func (f Builder) List() List { return List{text: string(f.Lines), traits: f.traits} }

// Received returns a copy of lines that a codec has checked: each has a colon
// after its name and ends in LF or CRLF, and there is no other CR and no NUL.
func Received(lines []byte) List {
	if len(lines) == 0 {
		return List{}
	}
	return Builder{lines, Irregular}.List()
}

// AppendLine appends a field, unchecked, as a line of an HTTP/1.1 head.
func AppendLine[Text string | []byte](dst []byte, name, value Text) []byte {
	dst = append(append(dst, name...), ": "...)
	return append(append(dst, value...), "\r\n"...)
}

// AppendLines is AppendLine for each field of h.
func AppendLines(dst []byte, h List) []byte {
	if h.traits&Irregular == 0 {
		return append(dst, h.text...)
	}
	for name, value := range h.All() {
		dst = AppendLine(dst, name, value)
	}
	return dst
}

func isRegularValue(value string) bool {
	if value != "" && (isSpace(value[0]) || isSpace(value[len(value)-1])) {
		return false
	}
	for i := range len(value) {
		if c := value[i]; c < ' ' && c != '\t' || c == 0x7f {
			return false
		}
	}
	return true
}

// cutField splits off the field that text starts with.
func cutField(text string) (name, value, rest string) {
	if text[0] == quoted {
		name, rest = cutQuoted(text[1:])
		value, rest = cutQuoted(rest)
		return name, value, rest
	}
	colon, end := strings.IndexByte(text, ':'), strings.IndexByte(text, '\n')
	name, value, rest = text[:colon], text[colon+1:end], text[end+1:]
	for value != "" && isSpace(value[0]) {
		value = value[1:]
	}
	return trimRight(name), trimRight(value), rest
}

func cutQuoted(s string) (text, rest string) {
	size := 0
	for i := 0; ; i++ {
		size |= int(s[i]&0x7f) << (7 * i)
		if s[i] < 0x80 {
			return s[i+1:][:size], s[i+1+size:]
		}
	}
}

func trimRight(s string) string {
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\r' || c == '\t') }
