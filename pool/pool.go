package pool

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// CPool is a pool of connections of type C, keyed by routes of type R.
type CPool[R comparable, C any] struct {
	hooks Hooks[R, C]

	calling atomic.Int32 // batches of calls being made, on all goroutines
	backlog atomic.Bool  // calls were left for whichever batch ends next

	// mu guards the rest, and every route, waiter and entry.
	mu     sync.Mutex
	cfg    Config
	closed bool
	now    clock.Time // read once for each update
	tick   uint64     // orders waiters and connections, which the clock may not
	tally
	queued int // waiters with no room, on all routes

	routes      table[R, *route[R, C]]
	lastRoute   *route[R, C] // the latest one used, which saves hashing its key again
	routeLimits table[R, int]
	idle        list[Entry[R, C]]       // oldest first
	starved     heap[rank, route[R, C]] // routes that wait on MaxTotal, neediest first
	inLine      heap[rank, lane[R, C]]  // within dispatch: lanes by their oldest queued waiter
	spare       list[waiter[R, C]]      // for reuse

	changed list[route[R, C]] // to be settled before the update ends
	calls   []call[R, C]      // to be made once it has

	suspends    suspendWatch
	timer       *time.Timer
	wakeAt      clock.Time
	leaseTimers heap[clock.Time, waiter[R, C]]
	entryTimers heap[clock.Time, Entry[R, C]]
	routeTimers heap[clock.Time, route[R, C]]
}

// New returns an empty pool.
func New[R comparable, C any](cfg Config, hooks Hooks[R, C]) *CPool[R, C] {
	now := clock.Now()
	return &CPool[R, C]{hooks: hooks, cfg: cfg.normalized(), now: now, suspends: suspendWatch{now, wallTime()}, wakeAt: clock.Never}
}

// SetLimits changes MaxPerRoute and MaxTotal: zero leaves one as it is, and a
// negative number switches it off. Surplus connections are closed at once if
// they are idle, and otherwise as they are released.
func (p *CPool[R, C]) SetLimits(maxPerRoute, maxTotal int) {
	p.lock()
	defer p.unlock()
	if maxPerRoute != 0 {
		p.cfg.MaxPerRoute = orUnlimited(maxPerRoute)
	}
	if maxTotal != 0 {
		p.cfg.MaxTotal = orUnlimited(maxTotal)
	}
	for _, r := range p.routes.items {
		p.applyLimit(r)
	}
	for p.usable() > p.cfg.MaxTotal && p.idle.len > 0 {
		p.retire(p.idle.front())
	}
}

// SetRouteLimit gives one route a limit in place of MaxPerRoute, which it keeps
// even if it is forgotten. Zero restores MaxPerRoute; a negative n is no limit.
func (p *CPool[R, C]) SetRouteLimit(route R, n int) {
	p.lock()
	defer p.unlock()
	if n == 0 {
		p.routeLimits.delete(route)
	} else {
		p.routeLimits.put(route, orUnlimited(n))
	}
	if r := p.routes.items[route]; r != nil {
		p.applyLimit(r)
	}
}

func (p *CPool[R, C]) applyLimit(r *route[R, C]) {
	r.limit = p.cfg.MaxPerRoute
	if own, ok := p.routeLimits.items[r.key]; ok {
		r.limit = own
	}
	for r.usable() > r.limit && r.idle.len > 0 {
		p.retire(r.idle.front())
	}
	p.touch(r)
}

// CloseIdle closes the idle connections. Their routes do not refill to MinIdle
// until they are used again.
func (p *CPool[R, C]) CloseIdle() {
	p.lock()
	defer p.unlock()
	for p.idle.len > 0 {
		p.closeIdle(p.idle.front().route)
	}
}

// CloseOldest closes up to n idle connections, oldest first, and returns how many.
func (p *CPool[R, C]) CloseOldest(n int) int {
	p.lock()
	defer p.unlock()
	n = max(min(n, p.idle.len), 0)
	for range n {
		e := p.idle.front()
		e.route.refills = nil
		p.retire(e)
	}
	return n
}

// Shutdown fails every waiter and every later lease with [ErrClosed], and closes
// the idle connections. The others are closed as they are released or connect.
func (p *CPool[R, C]) Shutdown() {
	p.lock()
	defer p.unlock()
	p.closed = true
	for _, r := range p.routes.items {
		for r.waiting.len > 0 {
			l := r.waiting.front()
			p.fail(p.dismiss(cmp.Or(l.owners.front(), l.dialWaiters.front(), l.queue.front())), ErrClosed)
		}
		p.failPrewarms(&r.plain, ErrClosed)
		for _, l := range r.variants.items {
			p.failPrewarms(l, ErrClosed)
		}
		p.closeIdle(r)
		p.touch(r)
	}
}
