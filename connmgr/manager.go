// Package connmgr leases connections by route. It joins the pool to the reactor,
// and makes each new connection: DNS, TCP, proxy tunnel and TLS.
//
// It speaks no protocol of its own. Give [New] a function that makes a [Driver]
// for each connection, ask for one with [Manager.RequestConnection], and give it
// back with [Connection.ReleaseConnection]. The example does that for a protocol
// of lines.
package connmgr

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/pool"
	"github.com/asynchttp/asynchttp/reactor"
)

const (
	// queueWarningGap keeps a client that lives at its limits from filling the log.
	queueWarningGap = time.Minute

	// patience is how long a request counts on another's connect. It is the head
	// start that RFC 8305 gives a connect for the same reason.
	patience = 250 * time.Millisecond
)

// Config holds a Manager's settings. The functions are optional, may block, and
// are never called on a worker.
type Config struct {
	Workers        int
	LowLatency     bool          // see reactor.Config
	Pool           pool.Config   // Reserve is on, and Patience is 250 ms unless set; see also Affordable
	ConnectTimeout time.Duration // of a connect that no request waits for
	MaxHeaderBytes int64         // of a proxy's reply
	TLS            *tls.Config
	DNSCache       time.Duration // how long a lookup's answer is kept: 1 s; negative: not at all
	Logger         *zap.Logger

	// TLSFor returns an origin's own config, or nil for TLS. Sessions are resumed
	// only under the very config that made them, so it should not return copies.
	TLSFor func(Route) *tls.Config

	Resolve   func(ctx context.Context, host string) ([]netip.Addr, error)
	ConnectTo func(addr string) string
	Dial      func(ctx context.Context, network, addr string) (net.Conn, error)
	AllowAddr func(netip.AddrPort) bool

	// AnswerProxy returns the Proxy-Authorization value for a 407 to CONNECT, or "".
	AnswerProxy func(ctx context.Context, route Route, target string, refusal field.List) (string, error)
}

// Driver speaks a protocol on a connection, from its connect to its close.
type Driver interface {
	reactor.Handler
	// Capacity is how many exchanges the connection can carry at first.
	Capacity() int
}

// Manager leases connections that are driven by a D. It is safe from any goroutine.
type Manager[D Driver] struct {
	// Pool holds the connections. Its limits and statistics may be used directly.
	Pool *pool.CPool[Route, *Connection[D]]

	*dialer
	newDriver func(*Connection[D]) D
	end       context.CancelCauseFunc

	// Each failed connect starts the next waiter's. On a worker, a host that
	// refuses a long queue would keep every other host's replies waiting.
	failures serialQueue

	connects, connectFailures atomic.Uint64
	freed                     atomic.Uint64 // idle connections closed for their descriptors
	nextWarning               atomic.Int64
}

// New returns a Manager that calls newDriver for each connection it makes.
func New[D Driver](config Config, newDriver func(*Connection[D]) D) *Manager[D] {
	if config.Logger == nil {
		config.Logger = zap.NewNop()
	}
	config.Pool.Reserve = true
	config.Pool.Patience = cmp.Or(config.Pool.Patience, patience)
	lifetime, end := context.WithCancelCause(context.Background())
	m := &Manager[D]{dialer: newDialer(lifetime, config), newDriver: newDriver, end: end}
	m.Pool = pool.New(config.Pool, pool.Hooks[Route, *Connection[D]]{
		Connect:      m.connect,
		Close:        func(c *Connection[D]) { c.Session.Interrupt(reactor.ErrClosed) },
		MayMultiplex: Route.mayMultiplex,
		Queueing:     m.warnOfQueue,
	})
	return m
}

// Connects returns how many connections were made, and how many connects failed.
func (m *Manager[D]) Connects() (made, failed uint64) {
	return m.connects.Load(), m.connectFailures.Load()
}

// Preconnect connects until route has n connections to endpoint, which may be
// empty, or as many as the limits allow. It then calls done, which must not block.
func (m *Manager[D]) Preconnect(route Route, endpoint string, n int, done func(Phase, error)) {
	m.Pool.PrewarmVariant(route, variant{endpoint: endpoint}.String(), n, func(err error) {
		if err != nil {
			done(explain(err))
		} else {
			done(fault.PhaseConnect, nil)
		}
	})
}

// EndpointStats returns the counts of each endpoint that route is using.
func (m *Manager[D]) EndpointStats(route Route) map[string]pool.Stats {
	all := map[string]pool.Stats{}
	for name, s := range m.Pool.VariantStats(route) {
		if endpoint := parseVariant(name).endpoint; endpoint != "" {
			sum := all[endpoint]
			sum.Leased += s.Leased
			sum.Idle += s.Idle
			sum.Connecting += s.Connecting
			sum.Leases += s.Leases
			sum.Pending += s.Pending
			all[endpoint] = sum
		}
	}
	return all
}

// Close fails every waiting request, closes every connection, and waits for the
// sockets and workers.
func (m *Manager[D]) Close() {
	m.Pool.Shutdown()
	m.end(fault.ErrClosed)
	m.reactor.Close()
}

func (m *Manager[D]) warnOfQueue(route Route) {
	now, next := clock.Now(), m.nextWarning.Load()
	if int64(now) >= next && m.nextWarning.CompareAndSwap(next, int64(now.Deadline(queueWarningGap))) {
		m.config.Logger.Warn("requests are queueing for room in the pool", zap.Stringer("route", route))
	}
}
