// Package connmgr leases connections by route. It joins the pool to the reactor,
// and makes each new connection: DNS, TCP, proxy tunnel and TLS.
package connmgr

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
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
	// sessionCacheSize is the hosts whose TLS sessions can be resumed. An entry
	// is a few kilobytes.
	sessionCacheSize = 1024

	// queueWarningGap keeps a client that lives at its limits from filling the log.
	queueWarningGap = time.Minute
)

// Config holds a Manager's settings. The functions are optional, may block, and
// are never called on a worker.
type Config struct {
	Workers        int
	Pool           pool.Config
	ConnectTimeout time.Duration // of a connect that no request waits for
	MaxHeaderBytes int64         // of a proxy's reply
	TLS            *tls.Config
	Logger         *zap.Logger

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

	config    Config
	newDriver func(*Connection[D]) D
	reactor   *reactor.Reactor
	resolver  *resolver
	lifetime  context.Context
	end       context.CancelCauseFunc

	connects, connectFailures atomic.Uint64
	nextWarning               atomic.Int64
}

// New returns a Manager that calls newDriver for each connection it makes.
func New[D Driver](config Config, newDriver func(*Connection[D]) D) *Manager[D] {
	if config.Logger == nil {
		config.Logger = zap.NewNop()
	}
	if config.TLS = config.TLS.Clone(); config.TLS == nil {
		config.TLS = new(tls.Config)
	}
	if config.TLS.ClientSessionCache == nil {
		config.TLS.ClientSessionCache = sessionCache(sync.OnceValue(func() tls.ClientSessionCache {
			return tls.NewLRUClientSessionCache(sessionCacheSize)
		}))
	}
	m := &Manager[D]{
		config:    config,
		newDriver: newDriver,
		reactor:   reactor.New(config.Workers),
		resolver:  newResolver(config.Resolve),
	}
	m.lifetime, m.end = context.WithCancelCause(context.Background())
	m.Pool = pool.New(config.Pool, pool.Hooks[Route, *Connection[D]]{
		Connect:      m.connect,
		Close:        func(c *Connection[D]) { c.Session.Interrupt(reactor.ErrClosed) },
		MayMultiplex: Route.mayMultiplex,
		Queueing:     m.warnOfQueue,
	})
	return m
}

// sessionCache puts off making the cache, which is most of the cost of a new
// client, until a handshake needs it.
type sessionCache func() tls.ClientSessionCache

func (c sessionCache) Get(key string) (*tls.ClientSessionState, bool) { return c().Get(key) }
func (c sessionCache) Put(key string, state *tls.ClientSessionState)  { c().Put(key, state) }

// Connects returns how many connections were made, and how many connects failed.
func (m *Manager[D]) Connects() (made, failed uint64) {
	return m.connects.Load(), m.connectFailures.Load()
}

// Close fails every waiting request, closes every connection, and waits for the
// sockets and workers.
func (m *Manager[D]) Close() {
	m.Pool.Shutdown()
	m.end(fault.ErrClosed)
	m.reactor.Close()
}

// connect is the pool's request for a new connection.
func (m *Manager[D]) connect(entry *pool.Entry[Route, *Connection[D]], first pool.Receiver[Route, *Connection[D]]) {
	d := &dial{config: &m.config, reactor: m.reactor, resolver: m.resolver, route: entry.Route()}
	timeout := m.config.ConnectTimeout
	waiter, _ := first.(*receiver[D])
	if waiter != nil {
		timeout, d.trace, d.shownPhase = waiter.connectTimeout, waiter.Trace, &waiter.phase
	}
	d.start(m.lifetime, timeout, func(link Link, err error) {
		if err != nil {
			m.connectFailures.Add(1)
			m.config.Logger.Debug("connect failed", zap.Stringer("route", entry.Route()), zap.Error(err))
			entry.Failed(err)
			return
		}
		if waiter != nil {
			waiter.connected.Store(true)
		}
		m.connects.Add(1)
		c := &Connection[D]{Link: link, entry: entry}
		c.Driver = m.newDriver(c)
		// The driver's first turn may report the connection dead, so it comes
		// after the pool knows of it. It then finds the first exchanges waiting.
		entry.Connected(c, c.Driver.Capacity())
		c.Session.Attach(c.Driver)
	})
}

func (m *Manager[D]) warnOfQueue(route Route) {
	now, next := clock.Now(), m.nextWarning.Load()
	if int64(now) >= next && m.nextWarning.CompareAndSwap(next, int64(now.Deadline(queueWarningGap))) {
		m.config.Logger.Warn("requests are queueing for room in the pool", zap.Stringer("route", route))
	}
}
