package pool

import (
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// This file shares out room: MaxTotal among routes, and a route's limit among
// its lanes.

const (
	// grace is how long a released connection is safe from the routes and lanes
	// that were waiting. A caller that sends one request after another is back
	// well within it, and would otherwise reconnect for each.
	grace = 100 * time.Millisecond

	// The reserve is one part in reserveShare of MaxTotal. A route grows into it
	// until it holds one part in reserveUse of what is left, so that the first few
	// routes get several connections and hundreds more can get one.
	reserveShare, reserveUse = 16, 32
)

// makeRoom closes idle connections until l may connect, or else returns the
// limit that is in the way.
func (p *CPool[R, C]) makeRoom(l *lane[R, C]) Limit {
	r := l.route
	entitled := (len(p.starved) == 0 || p.starved[0].item == r) && !p.keptFromReserve(r)
	for {
		var victim *Entry[R, C]
		limit := MaxTotal
		switch {
		case r.isFull():
			limit = MaxPerRoute
		case entitled && p.conns() < p.cfg.MaxTotal:
			return ""
		case entitled:
			victim = p.evictable(r)
		}
		if victim == nil {
			victim = p.replaceable(l)
			if victim == nil {
				return limit
			}
			entitled = true // to the place that the route gives up itself
		}
		p.retire(victim)
	}
}

// isFull reports whether r's limit forbids a connect. It does not if all of r's
// connections linger, since they would stop the route for as long as they like.
func (r *route[R, C]) isFull() bool {
	return r.conns() >= r.limit && r.conns() > int(r.entries[lingering])
}

// keptFromReserve reports whether the room that is left is for other routes.
func (p *CPool[R, C]) keptFromReserve(r *route[R, C]) bool {
	if !p.cfg.Reserve || r.usable() == 0 || r.busy() == p.busy() {
		return false
	}
	return p.cfg.MaxTotal-p.busy() <= min(p.cfg.MaxTotal/reserveShare, r.usable()*reserveUse)
}

// canGrow reports whether MaxTotal lets the neediest route, r, connect.
func (p *CPool[R, C]) canGrow(r *route[R, C]) bool {
	return !p.keptFromReserve(r) && (p.conns() < p.cfg.MaxTotal || p.evictable(r) != nil)
}

// evictable returns the pool's oldest idle connection, if r may close it.
func (p *CPool[R, C]) evictable(r *route[R, C]) *Entry[R, C] {
	e := p.idle.front()
	if e == nil || r.starved == 0 || r.outranks(&e.route.tally) || e.graceEnds() <= p.now {
		return e
	}
	return nil
}

// replaceable returns the oldest idle connection of l's route, if l may close
// it. If l may do so only later, the route is looked at again then.
func (p *CPool[R, C]) replaceable(l *lane[R, C]) *Entry[R, C] {
	r := l.route
	e := r.idle.front()
	if e == nil || e.lane == l || l.outranks(&e.lane.tally) || e.graceEnds() <= p.now {
		return e
	}
	wakeBy(&p.routeTimers, r, &r.timer, e.graceEnds())
	return nil
}

func (e *Entry[R, C]) graceEnds() clock.Time { return e.since.Deadline(grace) }

// mustYield reports whether e, just released, gives its place to another route
// or lane. A busy multiplexed connection is never idle, so it is drained
// instead: one at a time on each route.
func (p *CPool[R, C]) mustYield(e *Entry[R, C]) bool {
	r := e.route
	owed := len(p.starved) > 0 && p.starved[0].item.outranks(&r.tally)
	if e.leases == 0 {
		return owed // another lane can close it once it is idle
	}
	for n := r.waiting.head; n != nil && !owed; n = n.next {
		l := n.item
		owed = l != e.lane && l.waitsOn == MaxPerRoute && l.outranks(&e.lane.tally)
	}
	return owed && r.entries[draining] == 0
}

// overLimit reports whether a lowered limit leaves r with a connection too many.
func (p *CPool[R, C]) overLimit(r *route[R, C]) bool {
	return r.usable() > r.limit || p.usable() > p.cfg.MaxTotal
}

// rank orders those who wait for room. A starved route's has its usable
// connections in the high bits, and then when it came to have so many.
type rank int64

const rankTickBits = 40

// starve enters r among the routes that wait on MaxTotal, or updates its rank.
func (p *CPool[R, C]) starve(r *route[R, C]) {
	holds := rank(r.usable())
	if r.starved == 0 || p.starved.key(r.starved)>>rankTickBits != holds {
		p.tick++
		p.starved.set(r, &r.starved, holds<<rankTickBits|rank(p.tick%(1<<rankTickBits)))
	}
}
