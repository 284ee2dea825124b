package asynchttp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// Error is the error of every failed request. errors.Is and errors.As reach
// through it to the sentinel and the cause.
type Error struct {
	Method string
	URL    string // without userinfo, query or fragment
	Phase  Phase
	// Sent covers all attempts and redirects. If it is false no server can
	// have acted on the request, so it is safe to send again.
	Sent     bool
	Response *Response // the head and the body so far, where a head arrived
	Err      error
}

// Error returns one printable line.
func (e *Error) Error() string {
	phase := e.Phase.String()
	line := "asynchttp: " + strings.TrimSpace(e.Method+" "+e.URL) + ": " + phase
	if e.Err != nil {
		// Some causes, such as those of crypto/tls, begin with the phase themselves.
		line += ": " + strings.TrimPrefix(e.Err.Error(), phase+": ")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, line)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether a timeout or a context's deadline ended the request.
func (e *Error) Timeout() bool {
	var cause interface{ Timeout() bool }
	return errors.Is(e.Err, context.DeadlineExceeded) || errors.As(e.Err, &cause) && cause.Timeout()
}

// Temporary is the same as Timeout. It completes net.Error.
func (e *Error) Temporary() bool { return e.Timeout() }

// Phase is how far a request had come when it failed.
type Phase uint8

// The phases, in the order that a request passes through them.
const (
	PhasePrepare = Phase(fault.PhasePrepare) // checking the request
	PhaseLease   = Phase(fault.PhaseLease)   // waiting for room in the pool
	PhaseDNS     = Phase(fault.PhaseDNS)
	PhaseConnect = Phase(fault.PhaseConnect)
	PhaseProxy   = Phase(fault.PhaseProxy) // reaching the proxy's agreement to a tunnel
	PhaseTLS     = Phase(fault.PhaseTLS)
	PhaseSend    = Phase(fault.PhaseSend)
	PhaseHead    = Phase(fault.PhaseHead) // waiting for the response head, or reading it
	PhaseBody    = Phase(fault.PhaseBody)
)

func (p Phase) String() string { return fault.Phase(p).String() }

// One error for each field of Timeouts. Each also matches context.DeadlineExceeded.
var (
	ErrLeaseTimeout   = fault.ErrLeaseTimeout
	ErrConnectTimeout = fault.ErrConnectTimeout
	ErrStallTimeout   = fault.ErrStallTimeout
	ErrHeadTimeout    = fault.ErrHeadTimeout
	ErrAttemptTimeout = fault.ErrAttemptTimeout
	ErrTotalTimeout   = fault.ErrTotalTimeout
)

// The other failures that the client itself decides. Match them with errors.Is.
var (
	ErrQueueFull        = fault.ErrQueueFull
	ErrClosed           = fault.ErrClosed
	ErrInvalidRequest   = fault.ErrInvalidRequest
	ErrProtocol         = fault.ErrProtocol
	ErrHeaderTooLarge   = fault.ErrHeaderTooLarge
	ErrBodyTooLarge     = fault.ErrBodyTooLarge
	ErrTooManyRedirects = fault.ErrTooManyRedirects
	ErrAddrRefused      = fault.ErrAddrRefused
	ErrCircuitOpen      = fault.ErrCircuitOpen // see Breaker
)

// ProxyError is the cause of an Error where a proxy refused to carry the request.
type ProxyError struct {
	Proxy  string // host:port
	Status int    // the HTTP status, or the SOCKS5 reply code
	Reason string // what Status means

	// RetryAfter is the wait that a refusal of CONNECT asked for, or 0.
	RetryAfter time.Duration
}

func (e *ProxyError) Error() string {
	return (&fault.ProxyError{Proxy: e.Proxy, Status: e.Status, Reason: e.Reason}).Error()
}

// publicCause returns the error of a lower layer as a caller should see it.
func publicCause(err error) error {
	refusal, refused := errors.AsType[*fault.ProxyError](err)
	if !refused {
		return fault.WithoutURL(err)
	}
	public := &ProxyError{Proxy: refusal.Proxy, Status: refusal.Status, Reason: refusal.Reason, RetryAfter: refusal.RetryAfter}
	if err == refusal { //nolint:errorlint // whether anything wraps it
		return public
	}
	return fmt.Errorf("%w%.0w", err, public) // the text of err, and both as causes
}
