package pool

import (
	"math"
	"time"
)

// Config holds a pool's limits. One that is zero or negative is switched off.
type Config struct {
	MaxPerRoute        int // connections on a route, connecting and draining ones included
	MaxTotal           int // connections on all routes, likewise
	MaxLeasesPerRoute  int // leases held at once on a route
	MaxPending         int // leases that wait for room; those that wait for a connect are not counted
	MaxPendingPerRoute int // the same, on one route
	MinIdle            int // idle connections kept ready on each route in use
	MaxIdle            int // idle connections on all routes; past it the oldest is closed
	MaxUses            int // leases a connection grants before it is retired

	IdleTimeout time.Duration // how long an unused connection or route is kept
	MaxLifetime time.Duration // less up to 10% jitter; never cuts a lease short

	// Patience bounds two waits for something that may be stuck. A lease counts
	// on a connect that was not started for it only until that is so old, and
	// then connects for itself. And a route whose multiplexed connections have
	// all been draining for so long may open one past MaxPerRoute.
	Patience time.Duration

	// Reserve keeps the last sixteenth of MaxTotal for routes that hold few
	// connections or none. A route that is the only busy one can use it all.
	Reserve bool
}

// Hooks connect a pool to the world. Connect and Close are required. None may
// block, and only MayMultiplex is called under the pool's lock.
type Hooks[R comparable, C any] struct {
	// Connect starts a connect, which ends with exactly one call of e.Connected
	// or e.Failed, from any goroutine and possibly before Connect returns.
	// first is the receiver that it is started for, which may be served
	// otherwise meanwhile; it is nil for a refill or a prewarm.
	Connect func(e *Entry[R, C], first Receiver[R, C])

	// Close closes a connection that has left the pool and has no leases.
	Close func(C)

	// MayMultiplex reports whether a route's connections might have a capacity
	// above 1. It must be pure.
	MayMultiplex func(R) bool

	// Queueing reports that a route's leases have begun to wait for room.
	Queueing func(R)
}

// unlimited stands for a limit that is switched off.
const unlimited = math.MaxInt

func orUnlimited(limit int) int {
	if limit <= 0 {
		return unlimited
	}
	return limit
}

// normalized returns c in a form whose limits can be compared with directly.
func (c Config) normalized() Config {
	for _, limit := range []*int{
		&c.MaxPerRoute, &c.MaxTotal, &c.MaxLeasesPerRoute, &c.MaxPending, &c.MaxPendingPerRoute, &c.MaxIdle, &c.MaxUses,
	} {
		*limit = orUnlimited(*limit)
	}
	c.MinIdle, c.Patience = max(c.MinIdle, 0), max(c.Patience, 0)
	return c
}
