package exchange

import (
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

// adoptHeader checks a caller's header and makes it head's. The method, authority
// and length must be set; fields of the header may replace the last two.
func adoptHeader(head *codec.Request, header field.List) (field.Traits, error) {
	if field.TraitsOf(header)&field.Irregular != 0 {
		if err := checkHeader(header); err != nil {
			return 0, err
		}
		header = filterHeader(header, func(_, _ string) bool { return true }) // HTTP/2 forbids padding
	}
	traits := field.TraitsOf(header)
	head.Header, head.Close, head.ExpectContinue = header, false, false
	head.Upgrade = traits&field.HasUpgrade != 0
	head.Idempotent = traits&field.HasIdempotencyKey != 0 || isIdempotent(head.Method)
	if traits&valueMatters == 0 {
		return traits, nil
	}

	rewrite := false
	for name, value := range header.All() {
		trait := field.NameTrait(name)
		if err := noteField(head, trait, value); err != nil {
			return 0, err
		}
		rewrite = rewrite || !isPassedOn(trait, value)
	}
	if traits&field.HasTransferEncoding != 0 && head.Length != codec.UnknownLength {
		return 0, invalid("Transfer-Encoding contradicts a body of known length")
	}
	head.ExpectContinue = head.ExpectContinue && head.Length != 0
	if rewrite {
		head.Header = filterHeader(header, func(name, value string) bool { return isPassedOn(field.NameTrait(name), value) })
	}
	return traits, nil
}

const (
	writtenByCodec = field.HasHost | field.HasContentLength | field.HasTransferEncoding
	valueMatters   = writtenByCodec | field.HasConnection | field.HasExpect | field.HasUserAgent
)

// isPassedOn also leaves out an empty User-Agent, which asks for none.
func isPassedOn(trait field.Traits, value string) bool {
	return trait&writtenByCodec == 0 && (trait != field.HasUserAgent || value != "")
}

func checkHeader(header field.List) error {
	for name, value := range header.All() {
		if !httpguts.ValidHeaderFieldName(name) {
			return invalid("a header's name is empty, or holds a space, a colon or another separator")
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return invalid("the value of header %s holds a control character", name)
		}
	}
	return nil
}

func noteField(head *codec.Request, trait field.Traits, value string) error {
	switch trait {
	case field.HasHost:
		return setHost(head, value)
	case field.HasContentLength:
		length, err := strconv.ParseUint(value, 10, 63)
		if err != nil || head.Length != codec.UnknownLength && head.Length != int64(length) {
			return invalid("Content-Length contradicts the body")
		}
		head.Length = int64(length)
	case field.HasTransferEncoding:
		if !is(value, "chunked") {
			return invalid("Transfer-Encoding can only be chunked")
		}
	case field.HasConnection:
		head.Close = head.Close || httpguts.HeaderValuesContainsToken([]string{value}, "close")
	case field.HasExpect:
		head.ExpectContinue = is(value, "100-continue")
	}
	return nil
}

func setHost(head *codec.Request, value string) error {
	if value == "" {
		return nil
	}
	ascii, err := httpguts.PunycodeHostPort(value)
	if err != nil || !httpguts.ValidHostHeader(ascii) {
		return invalid("the Host header is malformed")
	}
	head.Authority = ascii
	return nil
}

// isIdempotent follows RFC 9110, section 9.2.2.
func isIdempotent(method string) bool {
	switch method {
	case "GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE":
		return true
	}
	return false
}

// is compares text with an ASCII word, in any case.
func is(text, want string) bool { return len(text) == len(want) && strings.EqualFold(text, want) }

func trimSpace(value string) string { return strings.Trim(value, " \t") }

// filterHeader returns the fields that keep accepts, with their values trimmed.
func filterHeader(header field.List, keep func(name, value string) bool) field.List {
	kept := field.Builder{Lines: make([]byte, 0, 1024)}
	for name, value := range header.All() {
		if value = trimSpace(value); keep(name, value) {
			kept = kept.Append(name, value)
		}
	}
	return kept.List()
}

// defaultFields holds each combination of the fields that the client adds, so
// that adding them allocates nothing.
type defaultFields [2][2]field.List // by whether to name the agent, then to offer codings

func newDefaultFields(codings string) *defaultFields {
	const agent = "asynchttp"
	return &defaultFields{
		{{}, field.NewList("Accept-Encoding", codings)},
		{field.NewList("User-Agent", agent), field.NewList("User-Agent", agent, "Accept-Encoding", codings)},
	}
}

func (d *defaultFields) choose(nameAgent, offerCodings bool) field.List {
	index := func(b bool) int {
		if b {
			return 1
		}
		return 0
	}
	return d[index(nameAgent)][index(offerCodings)]
}
