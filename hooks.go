package asynchttp

import (
	"context"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Hooks lets a program take part in every request. Each field is optional.
// Interceptors run on the caller's goroutine. The others run as callbacks do,
// and may block. A panic or a runtime.Goexit in one fails its request, or in
// Observe and ObserveAttempt is logged.
//
// The context that a hook is given ends when its request is cancelled or times
// out, and the request ends once the hook has returned.
type Hooks struct {
	// Interceptors wrap every way to send but RoundTrip, the first outermost.
	Interceptors []Interceptor

	// BeforeSend may change the headers of each attempt, once it has its
	// connection, so that a signature is fresh. An error fails the request.
	// After 10 ms in the hook the connection goes back to the pool, so the hook
	// may make requests of its own. It is called for redirects too: check the
	// URL before adding a secret.
	BeforeSend func(*Outgoing) error

	// AllowRedirect is asked before following from to the URL to. If it
	// returns false, the 3xx is the request's response.
	AllowRedirect func(from *Response, to string) bool

	// Authenticate answers a 401 from the request's own origin, or a proxy's
	// 407. If an answer is refused the first time that it is sent, that is final.
	// If it is refused when it is sent again, as by a retry, the hook is asked again.
	// An answer to a 401 follows redirects within the origin, unless it is Digest's,
	// and each URL may bring challenges of its own.
	Authenticate Authenticator

	// Observe gets each request once, with the outcome that its caller gets,
	// before its future completes.
	Observe func(Outcome)

	// ObserveAttempt gets each attempt, those of redirects, challenges, resends
	// and retries included. The request goes on once it has returned, so the calls
	// for one request come in order, and before Observe. Here Timing.Total is the
	// attempt's own time, and Timing.Attempts is its number at that URL.
	ObserveAttempt func(Outcome)
}

// Interceptor wraps a request, to trace it or to answer it from a cache. It
// may change req, which is its own copy, call next or not, and return next's
// future or another. It should chain on that future, not wait for it, since it
// runs inside Execute. Timeouts.Total covers all its calls of next.
//
// Under Open or OnData, next's future completes with the head and a nil Body,
// and the caller sees nothing until the interceptor has decided. If it returns
// that response or a copy of it, the caller gets that stream. If it returns a
// response with a Body, the caller gets those bytes.
//
// A BodyReader that is given to next again is replayed, and is closed once, at
// the end. If it cannot be replayed, or an earlier call still has it, that call
// of next fails with ErrInvalidRequest. A new reader is a new body, even if it
// wraps one that has been read: whoever wraps must rewind.
type Interceptor func(req *Request, next func(*Request) *future.Future[*Response]) *future.Future[*Response]

// Outgoing is an attempt that is about to be sent.
type Outgoing struct {
	Context context.Context
	Method  string
	URL     string
	Body    []byte // nil where it is streamed; must not be changed
	Attempt int    // from 1, for this URL
	Header  Header // a copy, which is sent as the hook leaves it
}

// Authenticator returns the Authorization or Proxy-Authorization value that
// answers a challenge, or "" to hand the refusal back. An error fails the request.
type Authenticator func(Challenge) (string, error)

// Challenge is a demand for credentials.
type Challenge struct {
	// Context is the request's, except for the 407 to a tunnel's CONNECT. Requests
	// share tunnels, so that one ends with the connect and has no request's values.
	Context context.Context

	Proxy  bool     // a 407 rather than a 401
	Origin string   // who asks, as scheme://host:port, with the port always given
	Method string   // of the refused request
	Target string   // its request target, as sent
	Offers []string // the WWW-Authenticate or Proxy-Authenticate values
}

// Outcome describes a finished request, or one attempt at it.
type Outcome struct {
	Context    context.Context // the caller's
	Method     string
	URL        string // the last one, without userinfo, query or fragment
	Origin     string // its scheme://host:port
	StatusCode int    // 0 where no head arrived
	Received   int64  // bytes of body, before decoding
	Timing     Timing
	Err        error
}

// outcomeOf describes req, of which r holds what is known. Failure may be nil.
func outcomeOf(req *exchange.Request, r *Response, failure *Error) Outcome {
	o := Outcome{
		Context: req.Exchange.CallerContext(), Method: req.Method, URL: req.URL.Redacted(),
		StatusCode: r.StatusCode, Received: r.Received, Timing: r.Timing,
	}
	if o.URL != "" {
		o.Origin = req.URL.Origin.String()
	}
	if failure != nil {
		o.Err = failure
	}
	return o
}

func attemptOutcome(req *exchange.Request, result *exchange.Result) Outcome {
	var r Response
	if result.Head != nil {
		r.setHead(result.Head, req.URLText)
	}
	r.Received, r.Timing = result.Received, Timing(result.Timing)
	if result.Err == nil {
		return outcomeOf(req, &r, nil)
	}
	failure := &Error{Method: req.Method, URL: req.URL.Redacted(), Phase: Phase(result.Phase), Sent: req.Exchange.Sent(), Err: publicCause(result.Err)}
	if result.Head != nil {
		failure.Response = new(r)
	}
	return outcomeOf(req, &r, failure)
}

// The rest puts the hooks in the terms of the layers that call them. Each
// returns nil for a hook that is not set.

func (h *Hooks) allowRedirect() func(*exchange.Request, *exchange.Head, string) bool {
	allow := h.AllowRedirect
	if allow == nil {
		return nil
	}
	return func(req *exchange.Request, head *exchange.Head, to string) bool {
		var from Response
		from.setHead(head, req.URLText)
		return allow(&from, to)
	}
}

func (h *Hooks) beforeSend() func(*exchange.Outgoing) error {
	sign := h.BeforeSend
	if sign == nil {
		return nil
	}
	return func(o *exchange.Outgoing) error {
		out := Outgoing{o.Context, o.Method, o.URL, o.Body, o.Attempt, Header{o.Header}}
		err := sign(&out)
		o.Header = out.Header.list
		return err
	}
}

func (h *Hooks) observeAttempt() func(*exchange.Request, *exchange.Result) {
	observe := h.ObserveAttempt
	if observe == nil {
		return nil
	}
	return func(req *exchange.Request, result *exchange.Result) { observe(attemptOutcome(req, result)) }
}

func (h *Hooks) authenticate() func(exchange.Challenge) (string, error) {
	answer := h.Authenticate
	if answer == nil {
		return nil
	}
	return func(c exchange.Challenge) (string, error) { return answer(Challenge(c)) }
}

func (h *Hooks) answerTunnel() func(context.Context, connmgr.Route, string, field.List) (string, error) {
	answer := h.Authenticate
	if answer == nil {
		return nil
	}
	return func(ctx context.Context, route connmgr.Route, target string, refusal field.List) (string, error) {
		offers := refusal.Values("Proxy-Authenticate")
		return answer(Challenge{Context: ctx, Proxy: true, Origin: route.Proxy.Origin(), Method: "CONNECT", Target: target, Offers: offers})
	}
}
