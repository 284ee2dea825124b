// Package fault names the ways in which a request fails, for every layer.
package fault

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"
)

// Phase is how far a request had come when it failed.
type Phase uint8

// The phases, in the order that a request passes through them.
const (
	PhasePrepare Phase = iota // checking the request
	PhaseLease                // waiting for room in the pool
	PhaseDNS
	PhaseConnect
	PhaseProxy // reaching the proxy's agreement to a tunnel
	PhaseTLS
	PhaseSend
	PhaseHead // waiting for the response head, or reading it
	PhaseBody
)

var phaseNames = [...]string{"prepare", "lease", "dns", "connect", "proxy", "tls", "send", "head", "body"}

func (p Phase) String() string {
	if int(p) < len(phaseNames) {
		return phaseNames[p]
	}
	return "phase " + strconv.Itoa(int(p))
}

// The timeouts. Each also matches context.DeadlineExceeded.
var (
	ErrLeaseTimeout   error = timeoutError("no room in the pool within Timeouts.Lease")
	ErrConnectTimeout error = timeoutError("not connected within Timeouts.Connect")
	ErrStallTimeout   error = timeoutError("no progress within Timeouts.Stall")
	ErrHeadTimeout    error = timeoutError("no response head within Timeouts.Head")
	ErrAttemptTimeout error = timeoutError("attempt not finished within Timeouts.Attempt")
	ErrTotalTimeout   error = timeoutError("not finished within Timeouts.Total")
)

// The other failures that the client itself decides.
var (
	ErrQueueFull        = own("queue is full")
	ErrClosed           = own("client is closed")
	ErrInvalidRequest   = own("invalid request")
	ErrProtocol         = own("protocol error")
	ErrHeaderTooLarge   = own("response head exceeds MaxHeaderBytes")
	ErrBodyTooLarge     = own("response body exceeds MaxBodyBytes")
	ErrTooManyRedirects = own("more redirects than MaxRedirects")
	ErrAddrRefused      = own("refused by AllowAddr")
	ErrCircuitOpen      = own("the origin's circuit breaker is open")
)

type ownError struct{ text string }

func own(text string) error { return &ownError{text} }

func (e *ownError) Error() string { return e.text }

type timeoutError string

func (e timeoutError) Error() string      { return string(e) }
func (timeoutError) Timeout() bool        { return true }
func (timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// IsOwn reports whether err is one of the timeouts or other failures above.
func IsOwn(err error) bool {
	_, timedOut := errors.AsType[timeoutError](err)
	_, decided := errors.AsType[*ownError](err)
	return timedOut || decided
}

// RequestBodyError is a failure to read a request's body.
type RequestBodyError struct{ Err error }

func (e *RequestBodyError) Error() string { return "request body: " + e.Err.Error() }
func (e *RequestBodyError) Unwrap() error { return e.Err }

// ProxyConnectError is a failure to reach a proxy, or to talk to it.
type ProxyConnectError struct {
	Proxy string // host:port
	Err   error
}

func (e *ProxyConnectError) Error() string { return "proxy " + e.Proxy + ": " + e.Err.Error() }
func (e *ProxyConnectError) Unwrap() error { return e.Err }

// ProxyError is a proxy's refusal to carry a request.
type ProxyError struct {
	Proxy  string // host:port
	Status int    // the HTTP status, or the SOCKS5 reply code
	Reason string // what Status means

	// RetryAfter is the wait that a refusal of CONNECT asked for, or 0.
	RetryAfter time.Duration
}

func (e *ProxyError) Error() string {
	return "proxy: " + e.Proxy + " refused: " + strconv.Itoa(e.Status) + " " + e.Reason
}

// Invalid returns an ErrInvalidRequest. Its text must not quote the URL or a
// header's value, since a malformed one can have a secret anywhere.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidRequest, fmt.Sprintf(format, args...))
}

// WithoutURL unwraps a *url.Error, whose text repeats a URL with its secrets.
func WithoutURL(err error) error {
	if quoting, ok := err.(*url.Error); ok { //nolint:errorlint // one that is wrapped is part of a text already
		return fmt.Errorf("%s URL: %w", quoting.Op, quoting.Err)
	}
	return err
}

// OfContext returns ctx's error, with its cause if it was given one.
func OfContext(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if !errors.Is(cause, err) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return cause
}
