package asynchttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// standardError returns a failure as net/http's Transport gives it, where
// programs are known to look at it without errors.Is or errors.As.
func standardError(ctx context.Context, err error) error {
	failure, ok := err.(*Error) //nolint:errorlint // the call's own
	if !ok {
		return err
	}
	cause := failure.Err
	if ended := ctx.Err(); ended != nil && errors.Is(cause, ended) {
		return fault.OfContext(ctx)
	}
	if worded, ok := errors.AsType[*wordedError](cause); ok {
		return worded
	}
	_, panicked := errors.AsType[*dispatch.Panic](cause)
	if panicked || fault.IsOwn(cause) && !errors.Is(cause, io.ErrUnexpectedEOF) {
		return failure
	}

	if reading, ok := errors.AsType[*fault.RequestBodyError](cause); ok {
		return reading.Err
	}
	if viaProxy, ok := errors.AsType[*fault.ProxyConnectError](cause); ok {
		return &net.OpError{Op: "proxyconnect", Net: "tcp", Err: viaProxy.Err}
	}
	if reset, ok := errors.AsType[http2.StreamError](cause); ok {
		return reset
	}
	switch failure.Phase {
	case PhaseDNS:
		return &net.OpError{Op: "dial", Net: "tcp", Err: cause}
	case PhaseConnect, PhaseTLS: // from the system, crypto/tls or the user's Dial
		return cause
	case PhaseSend, PhaseHead, PhaseBody:
		return lostConnection(failure)
	}
	return failure
}

// lostConnection returns the reason that a connection ended, or else failure itself.
func lostConnection(failure *Error) error {
	if op, ok := errors.AsType[*net.OpError](failure.Err); ok {
		return op
	}
	switch {
	case failure.Response == nil && errors.Is(failure.Err, io.EOF):
		return io.EOF
	case errors.Is(failure.Err, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF
	}
	return failure
}

// wordedError has the words of an error of net/http's, which has no type or
// value that a program could test. Libraries such as go-retryablehttp match them.
type wordedError struct {
	text string
	kind error
}

func (e *wordedError) Error() string { return e.text }
func (e *wordedError) Unwrap() error { return e.kind }

var errRequestCanceled = &wordedError{"net/http: request canceled", context.Canceled}

func badRequest(format string, args ...any) error {
	return &wordedError{fmt.Sprintf(format, args...), ErrInvalidRequest}
}
