package connmgr

import (
	"crypto/tls"
	"net/netip"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/pool"
	"github.com/asynchttp/asynchttp/reactor"
)

// Link is a session that is ready for HTTP, and how it came to be.
type Link struct {
	Session    *reactor.Session
	RemoteAddr netip.AddrPort       // of the proxy, if there is one; zero unless the socket is TCP
	TLS        *tls.ConnectionState // nil in clear
	HTTP2      bool
	Forwarded  bool // as its route is

	ReadyAt                       clock.Time
	DNSTime, ConnectTime, TLSTime time.Duration

	resumption *resumption
}

// Connection is a pooled session with its protocol state.
type Connection[D Driver] struct {
	Link
	Driver D

	entry    *pool.Entry[Route, *Connection[D]]
	capacity int
}

// Capacity returns how many leases the connection took at first: what its driver
// offered, or less if that is what the route's server last allowed.
func (c *Connection[D]) Capacity() int { return c.capacity }

// Route returns the route that the connection belongs to.
func (c *Connection[D]) Route() Route { return c.entry.Route() }

// ReleaseConnection ends one lease. The connection is kept only if it is
// reusable, and for less than keepAlive where the server announced that.
func (c *Connection[D]) ReleaseConnection(reusable bool, keepAlive time.Duration) {
	// The margin is for the server's clock having started first, and for the
	// next request's time on its way.
	margin := min(keepAlive/4, time.Second)
	c.entry.Release(reusable, keepAlive-margin)
}

// SetCapacity changes how many leases the connection takes at once. Zero retires
// it: it closes when its last lease ends, or at once if it is idle.
func (c *Connection[D]) SetCapacity(n int) { c.entry.SetCapacity(n) }

// Detach ends the lease and takes the connection, still open, out of the pool.
func (c *Connection[D]) Detach() { c.entry.Detach() }
