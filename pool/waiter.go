package pool

import (
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// waiter is a lease that waits. It is in one of its lane's three lists:
//
//   - queue: there is no room for it. Its Timeout runs, and it counts toward
//     MaxPending. Only the first can leave for a connection or a connect.
//   - owners: a connect was started for it, whose failure it shares.
//   - dialWaiters: it counts on a connect that another waiter left behind or will
//     share with it, or on one that starts when the lane's probes end.
//
// Owners and dial waiters await a connect, and their ConnectTimeout runs. They
// are in a list of their group as well, where a connection with their state
// finds them.
type waiter[R comparable, C any] struct {
	lease   *Lease[R, C]
	lane    *lane[R, C]
	list    *list[waiter[R, C]]
	group   *group[R, C] // while it awaits a connect
	connect *Entry[R, C] // while an owner

	inList, inGroup node[waiter[R, C]]

	began                  uint64        // the pool's tick
	since                  clock.Time    // when it joined its list
	queueLeft, connectLeft time.Duration // of its two timeouts, as of then
	timer                  position
}

func (w *waiter[R, C]) isQueued() bool { return w.list == &w.lane.queue }

// accepts reports whether e, which has room for a lease, suits w.
func (w *waiter[R, C]) accepts(e *Entry[R, C]) bool {
	if !e.admits(w.lease) || w.lease.Fresh && (e.born < w.began || e.uses > int(e.leases)) {
		return false
	}
	return e.group.state == w.lease.State || e.group.state == nil && e.leases == 0
}

// enqueue puts lease at the end of l's queue.
func (p *CPool[R, C]) enqueue(l *lane[R, C], lease *Lease[R, C]) *waiter[R, C] {
	w := p.spare.back()
	if w != nil {
		p.spare.remove(&w.inList)
	} else {
		w = new(waiter[R, C])
		w.inList.item, w.inGroup.item = w, w
	}
	p.tick++
	w.lease, w.lane, w.began = lease, l, p.tick
	w.queueLeft, w.connectLeft = lease.Timeout, lease.ConnectTimeout
	lease.waiter = w
	if l.pending == 0 {
		l.route.waiting.pushBack(&l.inWaiting)
	}
	p.addPending(l, 1)
	l.queue.pushBack(&w.inList)
	p.joinedQueue(w)
	return w
}

// requeue sends a dial waiter back to the queue, where all came after it.
func (p *CPool[R, C]) requeue(w *waiter[R, C]) {
	p.unlist(w)
	w.lane.queue.pushFront(&w.inList)
	p.joinedQueue(w)
}

func (p *CPool[R, C]) joinedQueue(w *waiter[R, C]) {
	w.list, w.since = &w.lane.queue, p.now
	p.queued++
	w.lane.route.queued++
	p.watch(w)
}

// await moves a queued waiter to the owners or the dial waiters.
func (p *CPool[R, C]) await(w *waiter[R, C], to *list[waiter[R, C]]) {
	l := w.lane
	p.unlist(w)
	w.list, w.since = to, p.now
	to.pushBack(&w.inList)
	w.group = l.join(w.lease.State)
	if w.group.awaiting() == 0 {
		l.awaitingGroups++
	}
	if w.lease.Exclusive {
		l.awaitingExclusive++
	}
	w.group.listFor(w).pushBack(&w.inGroup)
	p.watch(w)
}

// watch sets w's timer for the list that it is in. An owner with its whole
// ConnectTimeout ahead needs none: its connect fails then, and can say more.
func (p *CPool[R, C]) watch(w *waiter[R, C]) {
	when := clock.Never
	switch {
	case w.isQueued():
		when = w.since.Deadline(w.queueLeft)
	case w.list == &w.lane.dialWaiters:
		when = min(w.since.Deadline(w.connectLeft), p.patienceEnds(w))
	case w.connectLeft != w.lease.ConnectTimeout:
		when = w.since.Deadline(w.connectLeft)
	}
	wakeBy(&p.leaseTimers, w, &w.timer, when)
}

// unlist takes w out of whichever lists it is in, and pauses its timeout.
func (p *CPool[R, C]) unlist(w *waiter[R, C]) {
	l := w.lane
	w.list.remove(&w.inList)
	p.leaseTimers.remove(&w.timer)
	if w.isQueued() {
		w.queueLeft = remaining(w.queueLeft, p.now.Sub(w.since))
		p.queued--
		l.route.queued--
		return
	}
	w.connectLeft = remaining(w.connectLeft, p.now.Sub(w.since))
	w.group.listFor(w).remove(&w.inGroup)
	if w.group.awaiting() == 0 {
		l.awaitingGroups--
	}
	if w.lease.Exclusive {
		l.awaitingExclusive--
	}
	l.leave(w.group)
	if w.connect != nil {
		w.connect.owner = nil
	}
	w.group, w.connect = nil, nil
}

// remaining returns what is left of a timeout. One that is on stays above zero,
// which would mean none.
func remaining(timeout, spent time.Duration) time.Duration {
	if timeout <= 0 {
		return timeout
	}
	return max(timeout-spent, 1)
}

// dismiss ends w's wait, and returns its lease for the caller to complete.
func (p *CPool[R, C]) dismiss(w *waiter[R, C]) *Lease[R, C] {
	lease, l := w.lease, w.lane
	p.unlist(w)
	p.addPending(l, -1)
	if l.pending == 0 {
		l.route.waiting.remove(&l.inWaiting)
		l.dropIfEmpty()
	}
	lease.waiter, w.lease, w.lane, w.list = nil, nil, nil, nil
	if p.spare.len < keepSize {
		p.spare.pushBack(&w.inList)
	}
	return lease
}

func (p *CPool[R, C]) addPending(l *lane[R, C], n int) {
	r := l.route
	l.pending += n
	r.pending += n
	p.pending += n
	r.lastUse = p.now
	p.touch(r)
}

// offer gives whatever room e has to the waiters who await a connect. The queued
// ones came later, and are served when the route is settled.
func (p *CPool[R, C]) offer(e *Entry[R, C]) {
	for e.route.pending > 0 && (e.status == idle || e.status == open) {
		switch w := e.taker(); {
		case w == nil:
			return
		case w.lease.abandoned():
			p.fail(p.dismiss(w), ErrAbandoned)
		default:
			p.grant(p.dismiss(w), e)
		}
	}
}

// taker returns e's owner, or else the oldest waiter that accepts e among those
// at the front of a list that awaits a connect, or nil.
func (e *Entry[R, C]) taker() *waiter[R, C] {
	if e.owner != nil {
		return e.owner
	}
	var oldest *waiter[R, C]
	for _, w := range [...]*waiter[R, C]{
		e.lane.owners.front(), e.lane.dialWaiters.front(), e.group.waiting.front(), e.group.fresh.front(),
	} {
		if w != nil && (oldest == nil || w.began < oldest.began) && w.accepts(e) {
			oldest = w
		}
	}
	return oldest
}
