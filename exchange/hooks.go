package exchange

import (
	"context"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Hooks lets a program take part in every request. Each field is optional.
// Interceptors run on the caller's goroutine. The others run as callbacks do,
// and may block; a panic in one fails its request, or in Observe is logged.
type Hooks struct {
	// Interceptors wrap Execute, ExecuteWith and Open, the first outermost.
	Interceptors []Interceptor

	// BeforeSend may change the headers of each attempt, once it has its
	// connection, so that a signature is fresh. An error fails the request.
	// It is called for redirects too: check the URL before adding a secret.
	BeforeSend func(*Outgoing) error

	// AllowRedirect is asked before following from to the URL to. If it
	// returns false, the 3xx is the request's response.
	AllowRedirect func(from *message.Response, to string) bool

	// Authenticate answers a 401 from the request's own origin, or a proxy's
	// 407. If an answer is refused the first time that it is sent, that is final.
	// If it is refused when it is sent again, as by a retry, the hook is asked again.
	// An answer to a 401 follows redirects within the origin, unless it is Digest's,
	// and each URL may bring challenges of its own.
	Authenticate Authenticator

	// Observe gets each finished request, before its future completes.
	Observe func(Outcome)
}

// Interceptor wraps a request, to trace it or to answer it from a cache. It
// may change req, which is its own copy, call next or not, and return next's
// future or another. It should chain on that future, not wait for it, since it
// runs inside Execute and Open. A streamed response reaches it with a nil Body,
// and the timeouts apply to each call of next.
//
// A BodyReader that is given to next again is replayed, and is closed once, at
// the end. If it cannot be replayed, or an earlier call still has it, that call
// of next fails with ErrInvalidRequest. A new reader is a new body, even if it
// wraps one that has been read: whoever wraps must rewind.
type Interceptor func(req *Request, next func(*Request) *future.Future[*message.Response]) *future.Future[*message.Response]

// Outgoing is an attempt that is about to be sent.
type Outgoing struct {
	Context context.Context
	Method  string
	URL     string
	Body    []byte     // nil where it is streamed; must not be changed
	Attempt int        // from 1, for this URL
	Header  field.List // a copy, which is sent as the hook leaves it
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

// Outcome describes a finished request.
type Outcome struct {
	Context    context.Context
	Method     string
	URL        string // the last one, without userinfo, query or fragment
	Origin     string // its scheme://host:port
	StatusCode int    // 0 where no head arrived
	Received   int64  // bytes of body, before decoding
	Timing     message.Timing
	Err        error
}
