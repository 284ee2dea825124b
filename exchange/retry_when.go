package exchange

import (
	"errors"
	"io"
	"net"
	"net/http"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// wants reports whether a response or a failure is worth a retry. Whether one is
// safe is not its concern.
func (p *RetryPolicy) wants(req *Request, result *Result) bool {
	switch {
	case p.When != nil:
		return p.When(req, result)
	case result.Head != nil:
		return isRetryStatus(result.Head.Status)
	case result.Phase < fault.PhaseSend:
		return connmgr.Transient(result.Phase, result.Err)
	}
	return result.loss.kind == staleConn || errors.Is(result.Err, fault.ErrAttemptTimeout) || isDrop(result.Err)
}

func isRetryStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// isDrop reports whether err is the loss of a connection or a stream, rather than
// a complaint that would come again.
func isDrop(err error) bool {
	if _, panicked := errors.AsType[*dispatch.Panic](err); panicked {
		return false
	}
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		return reset.Code == http2.ErrCodeInternal || reset.Code == http2.ErrCodeCancel
	}
	if op, ok := errors.AsType[*net.OpError](err); ok { // crypto/tls reports an alert as one too
		return op.Op == "read" || op.Op == "write"
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed)
}
