package exchange

import (
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/coding"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// makeHead fills in the head that r is sent with, but for what a proxy needs.
func (r *Request) makeHead(head *codec.Request) error {
	head.Method, head.Length = r.Method, r.Length
	head.Authority, head.Target, head.TLS = r.URL.Authority, r.URL.Target, r.URL.TLS
	head.Added = addedFields[r.codings()].withAgent
	if r.Header.Has(field.HasUserAgent) {
		head.Added = addedFields[r.codings()].alone
	}
	err := adoptHeader(head, r.Header)
	head.Idempotent = head.Idempotent || r.Idempotent
	if r.Method == "CONNECT" && head.Target == "/" {
		head.Target = head.Authority
	}
	return err
}

// addedFields holds each combination of the fields that the client adds, so
// that adding them allocates nothing.
var addedFields = [...]struct{ alone, withAgent field.List }{
	NoCodings:  {field.List{}, field.NewList("User-Agent", userAgent)},
	GzipOnly:   {field.NewList("Accept-Encoding", "gzip"), field.NewList("User-Agent", userAgent, "Accept-Encoding", "gzip")},
	AllCodings: {field.NewList("Accept-Encoding", coding.Offer), field.NewList("User-Agent", userAgent, "Accept-Encoding", coding.Offer)},
}

const userAgent = "asynchttp"

// wholeHeader returns every field of head, with Host first.
func wholeHeader(head *codec.Request) field.List {
	whole := field.Builder{Lines: make([]byte, 0, 1024)}.Append("Host", head.Authority)
	for _, header := range []field.List{head.Header, head.Added} {
		for name, value := range header.All() {
			whole = whole.Append(name, value)
		}
	}
	return whole.List()
}

// regular checks a header that may hold anything, and returns it in the form
// whose traits are known.
func regular(header field.List) (field.List, error) {
	if !header.Has(field.Irregular) {
		return header, nil
	}
	for name, value := range header.All() {
		if !httpguts.ValidHeaderFieldName(name) {
			return field.List{}, fault.Invalid("a header's name is empty, or holds a space, a colon or another separator")
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return field.List{}, fault.Invalid("the value of header %s holds a control character", name)
		}
	}
	return header.Filter(func(_, _ string) bool { return true }), nil // HTTP/2 forbids padding
}

// adoptHeader checks header and makes it head's. The method, authority and
// length must be set; fields of the header may replace the last two.
func adoptHeader(head *codec.Request, header field.List) error {
	header, err := regular(header)
	if err != nil {
		return err
	}
	head.Header, head.Close, head.ExpectContinue = header, false, false
	head.Upgrade = header.Has(field.HasUpgrade)
	head.Idempotent = header.Has(field.HasIdempotencyKey) || isIdempotent(head.Method)
	if !header.Has(valueMatters) {
		return nil
	}

	rewrite := false
	for name, value := range header.All() {
		trait := field.NameTrait(name)
		if err := noteField(head, trait, value); err != nil {
			return err
		}
		rewrite = rewrite || !isPassedOn(trait, value)
	}
	if header.Has(field.HasTransferEncoding) && head.Length != codec.UnknownLength {
		return fault.Invalid("Transfer-Encoding contradicts a body of known length")
	}
	head.ExpectContinue = head.ExpectContinue && head.Length != 0
	if rewrite {
		head.Header = header.Filter(func(name, value string) bool { return isPassedOn(field.NameTrait(name), value) })
	}
	return nil
}

const valueMatters = field.WrittenByCodec | field.HasConnection | field.HasExpect | field.HasUserAgent

// isPassedOn also leaves out an empty User-Agent, which asks for none.
func isPassedOn(trait field.Traits, value string) bool {
	return trait&field.WrittenByCodec == 0 && (trait != field.HasUserAgent || value != "")
}

func noteField(head *codec.Request, trait field.Traits, value string) error {
	switch trait {
	case field.HasHost:
		return setHost(head, value)
	case field.HasContentLength:
		length, err := strconv.ParseUint(value, 10, 63)
		if err != nil || head.Length != codec.UnknownLength && head.Length != int64(length) {
			return fault.Invalid("Content-Length contradicts the body")
		}
		head.Length = int64(length)
	case field.HasTransferEncoding:
		if !field.Is(value, "chunked") {
			return fault.Invalid("Transfer-Encoding can only be chunked")
		}
	case field.HasConnection:
		head.Close = head.Close || httpguts.HeaderValuesContainsToken([]string{value}, "close")
	case field.HasExpect:
		head.ExpectContinue = field.Is(value, "100-continue")
	}
	return nil
}

func setHost(head *codec.Request, value string) error {
	if value == "" {
		return nil
	}
	ascii, err := httpguts.PunycodeHostPort(value)
	if err != nil || !httpguts.ValidHostHeader(ascii) {
		return fault.Invalid("the Host header is malformed")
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
