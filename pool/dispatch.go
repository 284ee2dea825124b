package pool

import (
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

const (
	// maxProbes is how many connects a lane starts before it knows whether one
	// would do for everybody. The second covers for a first that is slow.
	maxProbes = 2

	// Patience doubles up to maxStalls times while no connect succeeds, so that a
	// server that is merely slow is not buried in them.
	maxStalls = 5

	// minPatience keeps a lease with tiny timeouts from doing the same.
	minPatience = 10 * time.Millisecond
)

// dispatch moves r's queues along as far as the limits allow, oldest waiter first.
func (p *CPool[R, C]) dispatch(r *route[R, C]) {
	for n := r.waiting.head; n != nil; n = n.next {
		l := n.item
		for l.dialWaiters.len > 0 && l.demand(nil) > p.supply(l) {
			p.requeue(l.dialWaiters.back())
		}
		l.waitsOn = ""
		p.lineUp(l)
	}
	starving := false
	for len(p.inLine) > 0 {
		l := p.inLine[0].item
		l.waitsOn = p.serve(l.queue.front())
		starving = starving || l.waitsOn == MaxTotal && !l.gated()
		p.lineUp(l)
	}
	if r.queued > 0 && !r.queueing && p.hooks.Queueing != nil {
		p.later(func() { p.hooks.Queueing(r.key) })
	}
	r.queueing = r.queued > 0
	if starving {
		p.starve(r)
	} else {
		p.starved.remove(&r.starved)
	}
}

// lineUp keeps l among the lanes to be served while its queue can move.
func (p *CPool[R, C]) lineUp(l *lane[R, C]) {
	if l.queue.len > 0 && l.waitsOn == "" {
		p.inLine.set(l, &l.inLine, rank(l.queue.front().began))
	} else {
		p.inLine.remove(&l.inLine)
	}
}

// serve gives a queued waiter a connection or a connect to wait for, or else
// returns the limit that is in the way.
func (p *CPool[R, C]) serve(w *waiter[R, C]) Limit {
	l, r := w.lane, w.lane.route
	if w.lease.abandoned() {
		p.fail(p.dismiss(w), ErrAbandoned)
		return ""
	}
	if !p.hasLeaseRoom(r) {
		return MaxLeasesPerRoute
	}
	e := p.availableTo(w)
	if e != nil {
		p.grant(p.dismiss(w), e)
		return ""
	}
	demand := l.demand(w.lease)
	if demand <= p.supply(l) {
		p.await(w, &l.dialWaiters)
		return ""
	}
	if l.gated() {
		if demand > r.limit {
			return MaxPerRoute
		}
		return MaxTotal
	}
	limit := p.makeRoom(l)
	if limit != "" {
		return p.shareOrWait(w, limit)
	}
	p.await(w, &l.owners)
	p.connect(l, w)
	if r.starved != 0 {
		p.starve(r) // another route may now be needier
	}
	return ""
}

// shareOrWait ends serve for a waiter whom limit denies a new connection.
func (p *CPool[R, C]) shareOrWait(w *waiter[R, C], limit Limit) Limit {
	if !w.lease.Fresh || !w.lease.OrShared {
		return limit
	}
	e := p.available(w.lane, w.lease)
	if e == nil || e.leases == 0 {
		return limit
	}
	p.grant(p.dismiss(w), e)
	return ""
}

// hasLeaseRoom counts the waiters who await a connect as leases, so that none is
// turned away when its connection arrives.
func (p *CPool[R, C]) hasLeaseRoom(r *route[R, C]) bool {
	return r.leases+r.pending-r.queued < p.cfg.MaxLeasesPerRoute
}

// demand returns the fewest new connections that could serve the waiters who
// await one, and another lease if that is not nil.
func (l *lane[R, C]) demand(another *Lease[R, C]) int {
	waiters, groups, alone := l.awaiting(), l.awaitingGroups, l.awaitingExclusive
	if another != nil {
		waiters++
		if g := l.find(another.State); g == nil || g.awaiting() == 0 {
			groups++
		}
		if another.Exclusive {
			alone++
		}
	}
	if !l.pipelined {
		alone = 0
	}
	if waiters == alone {
		return alone
	}
	return max(alone+(waiters-alone-1)/l.width+1, groups)
}

// supply returns the connects that l's waiters can count on: those in progress,
// and those that there is room for but that wait for the probes.
func (p *CPool[R, C]) supply(l *lane[R, C]) int {
	if !l.gated() {
		return l.dials.len
	}
	room := min(l.route.limit-l.route.conns(), p.cfg.MaxTotal-p.busy())
	return l.dials.len + max(room, 0)
}

// gated reports whether l must hear from its probes before it connects again.
func (l *lane[R, C]) gated() bool { return l.probing && l.dials.len >= maxProbes }

// isSpare reports whether e, new and idle, was started only because its lane was
// not known to multiplex, or raced a connect that was overdue.
func (p *CPool[R, C]) isSpare(e *Entry[R, C]) bool {
	l := e.lane
	return e.mayBeSpare && l.width > 1 && l.established() > 1 && l.route.idle.len > p.cfg.MinIdle && len(l.prewarms) == 0
}

// patience returns how old a connect may be for w to count on it, or 0 for any
// age. It leaves w most of its own time.
func (p *CPool[R, C]) patience(w *waiter[R, C]) time.Duration {
	patience := p.cfg.Patience << min(w.lane.stalls, maxStalls)
	for _, timeout := range [...]time.Duration{w.lease.Timeout, w.lease.ConnectTimeout} {
		if timeout > 0 {
			patience = min(patience, max(timeout/4, minPatience))
		}
	}
	return patience
}

// patienceEnds returns when w stops counting on its lane's oldest connect.
func (p *CPool[R, C]) patienceEnds(w *waiter[R, C]) clock.Time {
	since := p.now
	if e := w.lane.dials.front(); e != nil {
		since = e.since
	}
	return since.Deadline(p.patience(w))
}

// stopCountingOnOverdue takes the connects that have outlasted w's patience out
// of its lane's supply. They go on, and serve whoever still waits when they end.
func (p *CPool[R, C]) stopCountingOnOverdue(w *waiter[R, C]) {
	l := w.lane
	before := l.dials.len
	for l.dials.len > 0 && p.patienceEnds(w) <= p.now {
		e := l.dials.front()
		l.dials.remove(&e.inGroup)
		e.overdue, e.mayBeSpare = true, true
	}
	if l.dials.len < before {
		l.stalls++
		p.touch(l.route)
	}
	p.leaseTimers.remove(&w.timer)
	p.watch(w)
}
