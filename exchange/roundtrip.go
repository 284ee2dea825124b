package exchange

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/trace"
)

// transport is what an exchange needs beyond Open to serve RoundTrip.
type transport struct {
	trace    *trace.Trace
	reason   string // of the status line
	policy   Policy
	response http.Response
}

// RoundTrip is Open in the terms of net/http, under http.RoundTripper's contract.
func (e *Engine) RoundTrip(req *http.Request) (*http.Response, error) {
	x := e.newExchange()
	t := &transport{policy: e.config.Policy}
	t.policy.Jar, t.policy.MaxRedirects = nil, -1
	x.transport, x.policy, x.ctx = t, &t.policy, req.Context()
	x.consumer = newPullingConsumer()
	if hooks := httptrace.ContextClientTrace(x.ctx); hooks != nil {
		t.trace, x.pinned = trace.New(hooks, func(err error) { x.abort(err) }), true
	}
	if x.start(x.adoptStandard(req)) {
		x.send()
	}
	x.consumer.opened.Wait()
	t.trace.Wait()
	body := x.consumer.body
	if body == nil || x.aborted() != nil {
		_, err := x.wait()
		return nil, err
	}
	reader, err := body.orUpgraded()
	if err != nil {
		return nil, err
	}
	t.describe(req, body)
	if body.raw.attempt.inbox.announced == 0 && reader == body {
		// Such a body need not be read or closed, so the connection is given back first.
		if _, err := io.Copy(io.Discard, body); err != nil {
			return nil, err
		}
		reader = http.NoBody
	}
	t.response.Body = reader
	return &t.response, nil
}

// adoptStandard is adopt for an http.Request.
func (x *exchange) adoptStandard(req *http.Request) (err error) {
	if req.Body != nil && req.Body != http.NoBody {
		x.source = standardSource(req)
	} else if req.ContentLength > 0 {
		return invalid("ContentLength is set, but there is no Body")
	}
	if err := x.setMethod(req.Method); err != nil {
		return err
	}
	if req.URL == nil {
		return invalid("the request has no URL")
	}
	if x.location, err = newLocation(req.URL.Scheme, req.URL.Host, req.URL.RequestURI()); err != nil {
		return err
	}

	fields := appendStandard(field.Builder{Lines: make([]byte, 0, 1024)}, req.Header)
	if req.Host != "" && req.Host != req.URL.Host {
		fields = fields.Append("Host", req.Host)
	}
	if req.Close {
		fields = fields.Append("Connection", "close")
	}
	if len(req.Trailer) > 0 && x.source != nil {
		fields = fields.Append("Trailer", strings.Join(slices.Sorted(maps.Keys(req.Trailer)), ", "))
	}
	x.header = fields.List()
	return nil
}

// appendStandard adds the fields of h in order of name, less those that net/http
// takes from other parts of a request.
func appendStandard(fields field.Builder, h http.Header) field.Builder {
	names := make([]string, 0, 32)
	for name := range h {
		if field.NameTrait(name)&writtenByCodec == 0 && !is(name, "Trailer") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		values := h[name]
		if len(values) == 0 && name == "User-Agent" { // net/http's way to send none
			values = []string{""}
		}
		for _, value := range values {
			fields = fields.Append(name, value)
		}
	}
	return fields
}

// describe fills in the response as net/http's Transport would.
func (t *transport) describe(req *http.Request, body *bodyReader) {
	a, head, r := body.raw.attempt, &body.response, &t.response
	r.Request, r.TLS, r.Header = req, a.link.TLS, http.Header(codec.Map(head.Header))
	r.StatusCode, r.Proto = head.StatusCode, head.Proto
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(head.Proto)
	r.Status = "200 OK"
	if r.StatusCode != http.StatusOK || t.reason != "" {
		r.Status = strconv.Itoa(r.StatusCode) + " " + cmp.Or(t.reason, http.StatusText(r.StatusCode))
	}

	r.ContentLength = a.inbox.announced
	if r.Uncompressed = a.encoded(); r.Uncompressed {
		r.ContentLength = codec.UnknownLength
	} else if req.Method == "HEAD" {
		length, err := strconv.ParseUint(r.Header.Get("Content-Length"), 10, 63)
		if r.ContentLength = int64(length); err != nil {
			r.ContentLength = codec.UnknownLength
		}
	}
	if r.ProtoMajor == 1 {
		describeFraming(r, a.inbox.announced == codec.UnknownLength)
	}
	for _, list := range r.Header["Trailer"] {
		for name := range strings.SplitSeq(list, ",") {
			if name = http.CanonicalHeaderKey(trimSpace(name)); name != "" && t.trailer()[name] == nil {
				r.Trailer[name] = nil
			}
		}
	}
	delete(r.Header, "Trailer")
}

// describeFraming moves HTTP/1's framing from the header to the fields for it.
func describeFraming(r *http.Response, unknownLength bool) {
	if _, chunked := r.Header["Transfer-Encoding"]; chunked && unknownLength {
		r.TransferEncoding = []string{"chunked"}
		delete(r.Header, "Content-Length")
	}
	delete(r.Header, "Transfer-Encoding")
	connection := r.Header["Connection"]
	if r.Close = httpguts.HeaderValuesContainsToken(connection, "close"); r.Close && r.ProtoMinor > 0 {
		delete(r.Header, "Connection")
	}
	r.Close = r.Close || unknownLength && r.TransferEncoding == nil ||
		r.ProtoMinor == 0 && !httpguts.HeaderValuesContainsToken(connection, "keep-alive")
}

func (t *transport) trailer() http.Header {
	if t.response.Trailer == nil {
		t.response.Trailer = http.Header{}
	}
	return t.response.Trailer
}

// setTrailer comes with the body's EOF. Like bodyError, it accepts a nil t.
func (t *transport) setTrailer(trailer field.List) {
	if t != nil && trailer != (field.List{}) {
		maps.Copy(t.trailer(), http.Header(codec.Map(trailer)))
	}
}

// bodyError returns bare the errors that users of net/http compare with ==.
func (t *transport) bodyError(err error) error {
	if t != nil {
		for _, bare := range []error{context.Canceled, io.ErrUnexpectedEOF} {
			if errors.Is(err, bare) {
				return bare
			}
		}
	}
	return err
}
