package exchange

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Request is a request on its way down the chain.
type Request struct {
	Exchange *Exchange
	Method   string
	URL      location.URL
	URLText  string // as the caller or the last redirect spelled it
	Header   field.List

	Body   []byte
	Source *body.Source // of a streamed body, or nil
	Length int64        // of either, or codec.UnknownLength

	Policy     *Policy
	Timeouts   *Timeouts // the request's own, or nil
	PoolState  any
	Idempotent bool // although neither the method nor the header says so
	Hijack     bool // the caller takes over a connection that switches protocol
	OwnProxy   bool // Policy.Proxy is not the client's

	access       credentials
	choice       connectionChoice
	onConnection onConnection // may be nil
}

// onConnection may change the head once the attempt has its connection, which
// speaks proto. It must not block, and must call proceed once.
type onConnection func(head *codec.Request, proto string, proceed func(error))

const protoHTTP1, protoHTTP2 = "HTTP/1.1", "HTTP/2.0"

// credentials is what redirects and challenges know of who may be told what.
type credentials struct {
	fromURL     string // the Authorization value that a URL's userinfo gave
	proxyAnswer string // to a 407, for choice.proxy alone
	foreign     bool   // a redirect has led away from the caller's origin
}

// connectionChoice narrows down the connections that an attempt may take.
type connectionChoice struct {
	proxy  connmgr.Proxy // in the place of Policy.Proxy's
	server *server       // or nil
	fresh  bool
	http1  bool
	alone  bool // not in a pipeline
}

// server is what a breaker or a balancer has chosen for one attempt.
type server struct {
	endpoint string          // in the place of the URL's host and port
	withdraw <-chan struct{} // once it is closed, the attempt takes no connection
}

func (c *connectionChoice) endpoint() string {
	if c.server == nil {
		return ""
	}
	return c.server.endpoint
}

// Policy holds the settings that a request can choose. Every field is in force
// as it stands: zero is none.
type Policy struct {
	Jar          http.CookieJar
	MaxRedirects int
	Codings      Codings
	Retry        RetryPolicy
	Proxy        func(*url.URL) (*url.URL, error)
}

// Timeouts bounds the parts of a request. Zero inherits, and negative is none.
type Timeouts struct {
	Lease, Connect, Stall, Head, Attempt, Total time.Duration
}

// Or fills the zero fields of t from base.
func (t Timeouts) Or(base Timeouts) Timeouts {
	return Timeouts{
		Lease:   cmp.Or(t.Lease, base.Lease),
		Connect: cmp.Or(t.Connect, base.Connect),
		Stall:   cmp.Or(t.Stall, base.Stall),
		Head:    cmp.Or(t.Head, base.Head),
		Attempt: cmp.Or(t.Attempt, base.Attempt),
		Total:   cmp.Or(t.Total, base.Total),
	}
}

// timeouts returns those in force where base is the origin's.
func (r *Request) timeouts(base *Timeouts) *Timeouts {
	if r.Timeouts == nil {
		return base
	}
	return new(r.Timeouts.Or(*base))
}

// SetMethod checks and sets the method. An empty one is GET.
func (r *Request) SetMethod(method string) error {
	if method != "" && !httpguts.ValidHeaderFieldName(method) { // both are tokens
		return fault.Invalid("the method holds a space, a control character or another separator")
	}
	r.Method = cmp.Or(method, "GET")
	return nil
}

// SetHeader checks and sets the header.
func (r *Request) SetHeader(header field.List) (err error) {
	r.Header, err = regular(header)
	return err
}

// SetURL checks and sets the URL. It comes after SetHeader, since any userinfo
// becomes the Authorization field unless the caller gave one.
func (r *Request) SetURL(text string) error {
	u, userinfo, err := location.Parse(text)
	if err != nil {
		return err
	}
	r.URL, r.URLText = u, text
	if userinfo == "" {
		return nil
	}
	if given := r.Header.Get("Authorization"); given != "" && given != r.access.fromURL {
		return nil
	}
	user, password, _ := strings.Cut(userinfo, ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return fault.Invalid("the URL's userinfo has a %% that begins no escape")
	}
	r.access.fromURL = field.BasicCredentials(user, password)
	r.Header.Set("Authorization", r.access.fromURL)
	return nil
}

// Check returns the error that an attempt would find in the header.
func (r *Request) Check() error { return r.makeHead(new(codec.Request)) }
