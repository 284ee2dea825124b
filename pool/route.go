package pool

import "github.com/asynchttp/asynchttp/internal/clock"

// route is what the pool holds for one key: the limit, and a lane for each variant.
type route[R comparable, C any] struct {
	pool  *CPool[R, C]
	key   R
	limit int
	tally
	queued  int               // waiters with no room, in all lanes
	idle    list[Entry[R, C]] // of every lane and group, oldest first
	lastUse clock.Time
	refills *lane[R, C] // the latest to have had a working connection, while the route is in use

	timer, starved position
	changed        bool // it is in the pool's list of that name
	queueing       bool // the Queueing hook has been told of the present queue
	inChanged      node[route[R, C]]

	plain    lane[R, C] // of the empty variant
	variants table[string, *lane[R, C]]
	waiting  list[lane[R, C]] // the lanes that have waiters
	prewarms int              // in progress, in all lanes
	backoff  backoff          // of refills
}

// use returns the route for key, new if need be, and marks it as used.
func (p *CPool[R, C]) use(key R) *route[R, C] {
	r := p.lastRoute
	if r == nil || r.key != key {
		r = p.routes.items[key]
		if r == nil {
			r = p.addRoute(key)
		}
		p.lastRoute = r
	}
	p.markUsed(r)
	return r
}

func (p *CPool[R, C]) addRoute(key R) *route[R, C] {
	r := &route[R, C]{pool: p, key: key}
	r.inChanged.item = r
	r.plain.init(r, "")
	p.routes.put(key, r)
	p.applyLimit(r)
	return r
}

func (p *CPool[R, C]) forget(r *route[R, C]) {
	p.routeTimers.remove(&r.timer)
	p.routes.delete(r.key)
	p.lastRoute = nil
}

// markUsed puts off forgetting r. It spares the warm path a settling that would
// find no one waiting, nothing to refill and r's timer already set.
func (p *CPool[R, C]) markUsed(r *route[R, C]) {
	r.lastUse = p.now
	if r.pending > 0 || p.cfg.MinIdle > 0 || r.timer == 0 && p.cfg.IdleTimeout > 0 {
		p.touch(r)
	}
}

// settle does whatever a change to r has made possible or necessary.
func (p *CPool[R, C]) settle(r *route[R, C]) {
	if r.pending > 0 || r.queueing {
		p.dispatch(r)
	}
	unused := r.leases == 0 && r.pending == 0 && r.prewarms == 0
	forgetAt := r.lastUse.Deadline(p.cfg.IdleTimeout)
	lapsed := p.closed || unused && forgetAt <= p.now
	if lapsed {
		p.closeIdle(r)
	} else if p.cfg.MinIdle > 0 {
		p.refill(r)
	}
	switch {
	case !unused:
	case r.conns() == 0 && (lapsed || forgetAt == clock.Never):
		p.forget(r)
	case !lapsed:
		wakeBy(&p.routeTimers, r, &r.timer, forgetAt)
	}
}

// closeIdle closes r's idle connections, and stops its refills until its next use.
func (p *CPool[R, C]) closeIdle(r *route[R, C]) {
	r.refills = nil
	for r.idle.len > 0 {
		p.retire(r.idle.front())
	}
}
