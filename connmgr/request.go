package connmgr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/trace"
	"github.com/asynchttp/asynchttp/pool"
)

// Phase is how far a request had come when it failed. Its String is "lease",
// "dns", "connect", "proxy" or "tls".
type Phase = fault.Phase

// ErrWithdrawn fails a request whose Withdraw channel was closed while it waited.
var ErrWithdrawn = errors.New("the request for a connection was withdrawn")

// Callback receives the answer to RequestConnection, on any goroutine, a worker
// included. It must not block.
type Callback[D Driver] interface {
	Leased(*Connection[D])
	LeaseFailed(phase Phase, err error)
}

// Request is one call of RequestConnection. The caller provides it, so that a
// lease needs no allocation, and uses it once.
type Request[D Driver] struct {
	// Context, if not nil, gives its values to a connect that is started for the
	// request. Once it has ended, a request that waits fails with its error in
	// place of a connect or a lease. A connect that has begun goes on.
	Context context.Context
	Trace   *trace.Trace // told of such a connect

	// Withdraw, if it is closed, does as the end of Context does, with ErrWithdrawn.
	Withdraw <-chan struct{}

	// Endpoint is the "host:port" or "unix:/path" to connect to in place of the
	// route's host. The route's limits cover all of its endpoints together.
	Endpoint string

	Fresh bool // take a new connection or, with no room for one, a busy one
	HTTP1 bool // take an HTTP/1.1 connection, whatever the route's Protocol
	// Exclusive keeps the request out of an HTTP/1.1 pipeline: it has the
	// connection to itself. It means nothing over HTTP/2.
	Exclusive bool

	lease     pool.Lease[Route, *Connection[D]]
	callback  Callback[D]
	phase     atomic.Uint32 // of that connect
	connected atomic.Bool   // that connect has succeeded
}

// RequestConnection leases a connection on route that is free for state. The
// request timeout bounds the wait for room in the pool, and the connect timeout
// the making of a connection. The callback is called once, perhaps before this
// returns, unless Cancel prevents it.
func (m *Manager[D]) RequestConnection(r *Request[D], route Route, state any, connectTimeout, requestTimeout time.Duration, callback Callback[D]) {
	r.callback = callback
	l := &r.lease
	l.Route, l.State, l.Receiver = route, state, (*receiver[D])(r)
	l.Variant = variant{r.Endpoint, r.HTTP1 && route.Protocol != HTTP1}.String()
	l.Timeout, l.ConnectTimeout = requestTimeout, connectTimeout
	l.Fresh, l.OrShared, l.Exclusive = r.Fresh, true, r.Exclusive
	l.Done[0] = r.Withdraw
	if r.Context != nil {
		l.Done[1] = r.Context.Done()
	}
	m.Pool.Lease(&r.lease)
}

// Cancel withdraws r if it is waiting. If it returns true the callback is never called.
func (m *Manager[D]) Cancel(r *Request[D]) bool { return m.Pool.Cancel(&r.lease) }

// Route returns the route that was asked for.
func (r *Request[D]) Route() Route { return r.lease.Route }

// Phase returns what a waiting request is waiting for.
func (r *Request[D]) Phase() Phase {
	return max(fault.PhaseLease, fault.Phase(r.phase.Load()))
}

// InUse reports whether a connect that was started for r may still refer to it,
// although r has had its answer.
func (r *Request[D]) InUse() bool { return r.lease.StartedConnect() && !r.connected.Load() }

// Reused reports whether the granted connection had been leased before.
func (r *Request[D]) Reused() bool { return r.lease.Reused() }

// receiver is the side of a Request that the pool sees.
type receiver[D Driver] Request[D]

func (r *receiver[D]) Leased(entry *pool.Entry[Route, *Connection[D]], err error) {
	if err == nil {
		r.callback.Leased(entry.Conn())
		return
	}
	// The pool's own errors do not know how far a connect had come.
	phase := (*Request[D])(r).Phase()
	switch {
	case errors.Is(err, pool.ErrClosed):
		err = fault.ErrClosed
	case errors.Is(err, pool.ErrAbandoned):
		err = ErrWithdrawn
		if r.Context != nil {
			err = cmp.Or(r.Context.Err(), err)
		}
	case errors.Is(err, pool.ErrConnectTimeout):
		err = fault.ErrConnectTimeout
		if phase == fault.PhaseLease {
			phase = fault.PhaseConnect
		}
	default:
		phase, err = explain(err)
	}
	r.callback.LeaseFailed(phase, err)
}

// explain puts an error from the pool in the client's terms.
func explain(err error) (fault.Phase, error) {
	if limit, ok := errors.AsType[*pool.LimitError](err); ok {
		return fault.PhaseLease, explainLimit(limit)
	}
	if failure, ok := errors.AsType[*dialError](err); ok {
		return failure.phase, failure.cause
	}
	if errors.Is(err, pool.ErrState) {
		return fault.PhasePrepare, fmt.Errorf("%w: PoolState is not comparable", fault.ErrInvalidRequest)
	}
	return fault.PhaseLease, fault.ErrClosed
}

func explainLimit(e *pool.LimitError) error {
	sentinel, setting := fault.ErrLeaseTimeout, string(e.Limit)
	switch e.Limit {
	case pool.MaxPending, pool.MaxPendingPerRoute:
		sentinel = fault.ErrQueueFull
	case pool.MaxLeasesPerRoute:
		setting = "MaxInFlightPerRoute"
	}
	err := fmt.Errorf("%w: Pool.%s (%d) is reached", sentinel, setting, e.Value)
	if e.LastConnect != nil {
		return fmt.Errorf("%w; the last connect failed: %w", err, e.LastConnect)
	}
	return err
}
