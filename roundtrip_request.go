package asynchttp

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// copyStandard is Request.copyTo for an http.Request. It sets the Source even if
// it fails, so that the body is closed.
func (c *Client) copyStandard(req *http.Request, to *exchange.Request) error {
	if req.Body != nil && req.Body != http.NoBody {
		to.Source, to.Length = standardSource(req)
	} else if req.ContentLength > 0 {
		return badRequest("http: Request.ContentLength=%d with nil Body", req.ContentLength)
	}
	if to.SetMethod(req.Method) != nil {
		return badRequest("net/http: invalid method %q", req.Method)
	}
	if err := c.copyStandardURL(req, to); err != nil {
		return err
	}
	return copyStandardHeader(req, to)
}

func (c *Client) copyStandardURL(req *http.Request, to *exchange.Request) (err error) {
	u := req.URL
	switch {
	case u == nil:
		return badRequest("http: nil Request.URL")
	case !field.Is(u.Scheme, "https") && !field.Is(u.Scheme, "http"):
		return badRequest("unsupported protocol scheme %q", u.Scheme)
	case u.Host == "":
		return badRequest("http: no Host in request URL")
	}
	target := u.RequestURI()
	if req.Method == "CONNECT" && u.Path == "" {
		target = cmp.Or(u.Opaque, "/") // which stands for the host
	}
	if to.URL, err = location.New(u.Scheme, u.Host, target); err != nil && c.namesSocket(u) {
		to.URL, err = location.New(u.Scheme, "localhost", target)
		direct := *to.Policy
		direct.Proxy = nil
		to.URL.Host, to.Policy = u.Host, &direct
	}
	// A signature may cover the target, so it changes only if it would break the request line.
	if to.URL.Target != target && target[0] != '?' && !strings.ContainsFunc(target, isSpaceOrControl) {
		to.URL.Target = target
	}
	return err
}

// namesSocket reports whether u's host is a path for Dial, as Docker's client has it.
func (c *Client) namesSocket(u *url.URL) bool {
	return c.hasDial && strings.ContainsAny(u.Host, `/\`) && !strings.ContainsFunc(u.Host, unicode.IsControl)
}

func isSpaceOrControl(r rune) bool { return r <= ' ' || r == 0x7f }

func copyStandardHeader(req *http.Request, to *exchange.Request) error {
	fields := field.Builder{Lines: make([]byte, 0, 1024)}
	if len(req.Header) > 0 {
		fields = codec.AppendMap(fields, req.Header, func(name string) bool { return name != "User-Agent" && isOwnField(name) })
		if agents, given := req.Header["User-Agent"]; given { // the first counts, and none asks for none
			fields = fields.Append("User-Agent", cmp.Or(agents[:min(1, len(agents))]...))
		}
		// A key without a value marks the request, and is not sent.
		_, marked := req.Header["Idempotency-Key"]
		_, markedToo := req.Header["X-Idempotency-Key"]
		to.Idempotent = marked || markedToo
	}
	if host := standardHost(req, &to.URL); host != to.URL.Authority {
		fields = fields.Append("Host", host)
	}
	if req.Close && !httpguts.HeaderValuesContainsToken(req.Header["Connection"], "close") {
		fields = fields.Append("Connection", "close")
	}
	if len(req.Trailer) > 0 {
		if err := checkFields("trailer", req.Trailer); err != nil {
			return err
		}
		if to.Source != nil {
			fields = fields.Append("Trailer", strings.Join(slices.Sorted(maps.Keys(req.Trailer)), ", "))
		}
	}
	if err := to.SetHeader(fields.List()); err != nil {
		return cmp.Or(checkFields("header", req.Header), err)
	}
	return nil
}

// standardHost returns the Host header as the caller spelled it, letter case and
// default port included. An IPv6 zone or a socket's path means nothing to a server.
func standardHost(req *http.Request, u *location.URL) string {
	host := cmp.Or(req.Host, req.URL.Host)
	if host == u.Authority || host == u.Host && strings.ContainsAny(host, `/\`) {
		return u.Authority
	}
	if zone, end := strings.IndexByte(host, '%'), strings.IndexByte(host, ']'); host[0] == '[' && 0 < zone && zone < end {
		return host[:zone] + host[end:]
	}
	return host
}

// isOwnField is false of the fields that net/http takes from other parts of a request.
func isOwnField(name string) bool {
	return field.NameTrait(name)&field.WrittenByCodec == 0 && !field.Is(name, "Trailer")
}

func checkFields(section string, fields http.Header) error {
	for name, values := range fields {
		if !httpguts.ValidHeaderFieldName(name) {
			return badRequest("net/http: invalid %s field name %q", section, name)
		}
		if slices.ContainsFunc(values, func(value string) bool { return !httpguts.ValidHeaderFieldValue(value) }) {
			return badRequest("net/http: invalid %s field value for %q", section, name)
		}
	}
	return nil
}

func standardSource(req *http.Request) (s *body.Source, length int64) {
	content, length := req.Body, req.ContentLength
	switch {
	case length < 0 || len(req.Trailer) > 0 || slices.Contains(req.TransferEncoding, "chunked"):
		length = codec.UnknownLength
	case length == 0 && seldomHasBody(req.Method):
		// Many servers refuse such a request if it is chunked, though it be empty.
		var empty bool
		content, empty = body.Probe(req.Context(), content)
		if empty {
			return body.NewSource(content), 0
		}
		fallthrough
	case length == 0:
		length = codec.UnknownLength
	}

	if req.GetBody == nil {
		s = body.NewSource(content)
	} else {
		s = body.NewRenewableSource(content, req.GetBody)
	}
	if len(req.Trailer) > 0 {
		s.Trailer = func() (field.List, error) {
			var checked exchange.Request
			err := checked.SetHeader(codec.AppendMap(field.Builder{}, req.Trailer, isOwnField).List())
			return checked.Header, err
		}
	}
	return s, length
}

func seldomHasBody(method string) bool {
	return slices.Contains([]string{"", "GET", "HEAD", "DELETE", "OPTIONS", "PROPFIND", "SEARCH"}, method)
}
