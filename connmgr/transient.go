package connmgr

import (
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/tunnel"
)

// Transient reports whether a connect that failed in the given phase is worth
// another try. It tells a failure of the network from one that would come again,
// such as a refused address, an unknown name or a bad certificate.
func Transient(phase fault.Phase, err error) bool {
	if _, panicked := errors.AsType[*dispatch.Panic](err); panicked || phase < fault.PhaseDNS || phase > fault.PhaseTLS {
		return false
	}
	if refusal, ok := errors.AsType[*fault.ProxyError](err); ok {
		switch refusal.Status {
		case http.StatusRequestTimeout, http.StatusTooManyRequests,
			http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return tunnel.Unreachable(refusal.Status, refusal.Reason)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	if phase <= fault.PhaseConnect {
		_, malformed := errors.AsType[*net.AddrError](err)
		return !malformed && !errors.Is(err, fault.ErrAddrRefused) && !errors.Is(err, fault.ErrClosed) &&
			!errors.Is(err, fault.ErrInvalidRequest)
	}
	op, failedOp := errors.AsType[*net.OpError](err) // crypto/tls reports an alert as one too
	return failedOp && (op.Op == "read" || op.Op == "write") || errors.Is(err, fault.ErrConnectTimeout) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
