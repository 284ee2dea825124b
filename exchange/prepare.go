package exchange

import (
	"cmp"
	"fmt"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/coding"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

var (
	usualFields     = newDefaultFields(coding.Offer)
	roundTripFields = newDefaultFields("gzip") // all that net/http's callers expect
)

// adopt copies a caller's request into x, and checks what stays the same from
// one attempt to the next.
func (x *exchange) adopt(req *Request) error {
	if req == nil {
		return invalid("the request is nil")
	}
	x.ctx, x.url, x.header, x.state, x.body = req.Context, req.URL, req.Header, req.PoolState, req.Body
	if req.Timeouts != (Timeouts{}) {
		x.timeouts = new(req.Timeouts.or(*x.timeouts))
	}
	if req.Policy != nil {
		x.policy = req.Policy.or(x.policy)
	}
	if req.BodyReader != nil && x.source == nil { // one from an interceptor has it already
		x.source = newSource(req.BodyReader, req.ContentLength)
	}
	if err := x.setMethod(req.Method); err != nil {
		return err
	}
	if err := x.setURL(req.URL); err != nil {
		return err
	}
	switch {
	case x.source != nil && len(x.body) > 0:
		return invalid("Body and BodyReader are both set")
	case x.source == nil && req.ContentLength > 0 && req.ContentLength != int64(len(x.body)):
		return invalid("ContentLength contradicts Body")
	case x.policy.BodyMode > Discard:
		return invalid("Policy.BodyMode is not Decode, Raw or Discard")
	}
	return nil
}

func (x *exchange) setMethod(method string) error {
	if method != "" && !httpguts.ValidHeaderFieldName(method) { // both are tokens
		return invalid("the method holds a space, a control character or another separator")
	}
	x.head.Method = cmp.Or(method, "GET")
	return nil
}

// setURL turns any userinfo into a header, unless the caller gave that header.
func (x *exchange) setURL(raw string) error {
	l, userinfo, err := parseLocation(raw)
	if err != nil {
		return err
	}
	if x.location = l; userinfo != "" && x.header.Get("Authorization") == "" {
		credentials, err := basicFromUserinfo(userinfo)
		if err != nil {
			return err
		}
		x.header.Set("Authorization", credentials)
	}
	return nil
}

// Validate returns an ErrInvalidRequest if r's method, URL, header or body would
// make a client refuse it. It neither reads nor closes BodyReader.
func (r *Request) Validate() error {
	x := exchange{policy: &defaultPolicy, timeouts: new(Timeouts)}
	if err := x.adopt(r); err != nil {
		return err
	}
	_, err := x.makeHead()
	return err
}

// makeHead fills in the head from the current URL, body and header.
func (x *exchange) makeHead() (field.Traits, error) {
	head := &x.head
	head.Authority, head.Target, head.TLS = x.location.authority, x.location.target, x.location.tls
	head.Length = int64(len(x.body))
	if x.streamsBody() {
		head.Length = x.source.length
	}
	return adoptHeader(head, x.header)
}

// prepare makes the head and the route for the current URL. It calls the jar
// and the Proxy function, so it must not run on a worker.
func (x *exchange) prepare() (connmgr.Route, error) {
	head := &x.head
	traits, err := x.makeHead()
	if err != nil {
		return connmgr.Route{}, err
	}
	if x.streamsBody() && x.attempt == nil { // later, an earlier attempt's pump may be reading it
		x.source.length = head.Length // a Content-Length header may have told it
	}
	fields := usualFields
	x.decodes = x.policy.BodyMode == Decode && traits&field.HasEncodingChoice == 0
	if x.transport != nil {
		fields, x.decodes = roundTripFields, x.decodes && head.Method != "HEAD"
	}
	head.Added = fields.choose(traits&field.HasUserAgent == 0, x.decodes)

	route, err := x.engine.route(&x.location, x.policy)
	if err != nil {
		return route, err
	}
	if x.history != nil && x.history.challenger.IsSet() {
		route.Proxy = x.history.challenger // the answer is for it alone, and Proxy may rotate
	}
	if route.Proxy.IsSet() {
		x.addressProxy(route, traits)
	}
	if head.Method == "CONNECT" {
		head.Target = head.Authority
	}
	if x.hasJar() {
		if err := dispatch.Guard(func() error { x.addCookies(traits); return nil }); err != nil {
			return route, err
		}
	}
	if x.history != nil {
		x.addAnswers(route)
	}
	return route, nil
}

func (x *exchange) streamsBody() bool { return x.source != nil && !x.source.dropped }

// addressProxy puts in the head what a forwarding proxy needs, and keeps a
// proxy's credentials out of a tunnel.
func (x *exchange) addressProxy(route connmgr.Route, traits field.Traits) {
	if !route.Forwarded() {
		x.head.Header.Del("Proxy-Authorization")
		return
	}
	x.head.Target = x.location.String()
	if credentials := route.Proxy.Authorization(); credentials != "" && traits&field.HasProxyAuthorization == 0 {
		x.head.Added.Add("Proxy-Authorization", credentials)
	}
}

// route chooses the way to l.
func (e *Engine) route(l *location, policy *Policy) (connmgr.Route, error) {
	route := l.origin()
	if route.Protocol = e.config.Protocol; route.Protocol == connmgr.Auto && !route.TLS {
		route.Protocol = connmgr.HTTP1
	}
	if policy.Proxy == nil {
		return route, nil
	}
	err := dispatch.Guard(func() error {
		u, err := policy.Proxy(l.url())
		if err == nil {
			route.Proxy, err = connmgr.ProxyAt(u)
		}
		return err
	})
	if err != nil {
		return route, fmt.Errorf("choosing a proxy: %w", withoutURL(err))
	}
	if route.Proxy.IsSet() && e.config.Connections.AllowAddr != nil {
		return route, fmt.Errorf("proxy %s hides the address from the filter: %w", route.Proxy.Addr(), fault.ErrAddrRefused)
	}
	return route, nil
}

// sign returns the head as the BeforeSend hook leaves it.
func (x *exchange) sign() (*codec.Request, error) {
	out := &Outgoing{Context: x.context(), Method: x.head.Method, URL: x.location.String(), Body: x.body, Attempt: x.attempts}
	out.Header = field.NewList("Host", x.head.Authority)
	for _, header := range []field.List{x.head.Header, x.head.Added} {
		for name, value := range header.All() {
			out.Header.Add(name, value)
		}
	}
	if err := dispatch.Guard(func() error { return x.engine.config.Hooks.BeforeSend(out) }); err != nil {
		return nil, err
	}
	head := x.head
	head.Added = field.List{}
	if _, err := adoptHeader(&head, out.Header); err != nil {
		return nil, err
	}
	if head.Length != x.head.Length || head.Upgrade != x.head.Upgrade {
		return nil, invalid("BeforeSend cannot add Content-Length or Upgrade")
	}
	return &head, nil
}
