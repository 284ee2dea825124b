package message

import (
	"context"
	"errors"
	"strings"
	"unicode"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// Error is the error of every failed request. errors.Is and errors.As reach
// through it to the sentinel and the cause.
type Error struct {
	Method string
	URL    string // without userinfo, query or fragment
	Phase  fault.Phase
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
