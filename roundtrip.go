package asynchttp

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// RoundTrip makes a Client an [http.RoundTripper]. As that contract asks, it
// follows no redirect, touches no jar and answers no challenge, and interceptors
// do not see it. The pool, proxies, origins, timeouts, retries and other hooks apply.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	b := new(standardBody)
	x := b.begin(c, req.Context())
	b.x, x.Request.Hijack, x.Request.Policy = x, true, &c.standardPolicy
	ready := b.expectWaiter()
	invalid := copyStandard(req, &x.Request)
	if x.Request.Source != nil {
		b.borrowed = x.Request.Source
	}
	b.start(exchange.Unwatched, invalid, c.attempts, &b.reader)
	upgraded, err := b.awaitHead(ready)
	if err != nil {
		return nil, err
	}

	b.describe(req)
	switch {
	case upgraded != nil:
		b.standard.Body = upgraded
	case b.length == 0:
		// Such a body need not be read or closed, so the connection is given back first.
		if _, err := io.Copy(io.Discard, b); err != nil {
			return nil, err
		}
		b.standard.Body = http.NoBody
	default:
		b.standard.Body = b
	}
	return &b.standard, nil
}

// copyStandard is Request.copyTo for an http.Request.
func copyStandard(req *http.Request, to *exchange.Request) (err error) {
	if req.Body != nil && req.Body != http.NoBody {
		to.Source, to.Length = standardSource(req)
	} else if req.ContentLength > 0 {
		return fault.Invalid("ContentLength is set, but there is no Body")
	}
	if err := to.SetMethod(req.Method); err != nil {
		return err
	}
	if req.URL == nil {
		return fault.Invalid("the request has no URL")
	}
	if to.URL, err = location.New(req.URL.Scheme, req.URL.Host, req.URL.RequestURI()); err != nil {
		return err
	}

	fields := codec.AppendMap(field.Builder{Lines: make([]byte, 0, 1024)}, req.Header, isOwnField)
	if agent, given := req.Header["User-Agent"]; given && len(agent) == 0 { // net/http's way to send none
		fields = fields.Append("User-Agent", "")
	}
	if req.Host != "" && req.Host != req.URL.Host {
		fields = fields.Append("Host", req.Host)
	}
	if req.Close {
		fields = fields.Append("Connection", "close")
	}
	if len(req.Trailer) > 0 && to.Source != nil {
		fields = fields.Append("Trailer", strings.Join(slices.Sorted(maps.Keys(req.Trailer)), ", "))
	}
	return to.SetHeader(fields.List())
}

// isOwnField is false of the fields that net/http takes from other parts of a request.
func isOwnField(name string) bool {
	return field.NameTrait(name)&field.WrittenByCodec == 0 && !field.Is(name, "Trailer")
}

func standardSource(req *http.Request) (s *body.Source, length int64) {
	if req.GetBody == nil {
		s = body.NewSource(req.Body)
	} else {
		s = body.NewRenewableSource(req.Body, req.GetBody)
	}
	if len(req.Trailer) > 0 {
		s.Trailer = func() (field.List, error) {
			var checked exchange.Request
			err := checked.SetHeader(codec.AppendMap(field.Builder{}, req.Trailer, isOwnField).List())
			return checked.Header, err
		}
	}
	if req.ContentLength <= 0 || len(req.Trailer) > 0 || slices.Contains(req.TransferEncoding, "chunked") {
		return s, codec.UnknownLength
	}
	return s, req.ContentLength
}
