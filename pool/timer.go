package pool

import (
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// arm sets the timer for the next thing that can expire. A timer that is set
// too early is left alone, since waking once is cheaper than resetting often.
func (p *CPool[R, C]) arm() {
	next := clock.Never
	if !p.closed {
		next = min(earliest(p.leaseTimers), earliest(p.entryTimers), earliest(p.routeTimers))
		if len(p.starved) > 0 && p.idle.len > 0 && p.idle.front().graceEnds() > p.now {
			next = min(next, p.idle.front().graceEnds())
		}
	}
	delay := max(next.Sub(p.now), 1)
	switch {
	case next == clock.Never && p.wakeAt != clock.Never:
		p.timer.Stop()
	case next >= p.wakeAt:
		return
	case p.timer == nil:
		p.timer = time.AfterFunc(delay, p.expire)
	default:
		p.timer.Reset(delay)
	}
	p.wakeAt = next
}

// expire is the timer's update. The timers of entries and routes are only lower
// bounds, so it checks what is really due.
func (p *CPool[R, C]) expire() {
	p.lock()
	defer p.unlock()
	p.timer.Stop() // another update may have set it since it fired
	p.wakeAt = clock.Never
	for earliest(p.entryTimers) <= p.now {
		p.checkEntry(p.entryTimers[0].item)
	}
	for earliest(p.routeTimers) <= p.now {
		r := p.routeTimers[0].item
		p.routeTimers.remove(&r.timer)
		p.touch(r)
	}
	p.rebalance() // room that has just appeared beats a deadline
	for earliest(p.leaseTimers) <= p.now {
		p.checkWaiter(p.leaseTimers[0].item)
	}
}

func (p *CPool[R, C]) checkEntry(e *Entry[R, C]) {
	p.entryTimers.remove(&e.timer)
	switch {
	case e.expires > p.now:
		if e.status == idle || e.status == draining {
			wakeBy(&p.entryTimers, e, &e.timer, e.expires)
		}
	case e.status == draining:
		p.setStatus(e, lingering)
		p.touch(e.route)
	default:
		p.retire(e)
	}
}

func (p *CPool[R, C]) checkWaiter(w *waiter[R, C]) {
	switch {
	case w.isQueued():
		err := p.timeoutError(w.lane)
		p.fail(p.dismiss(w), err)
	case w.since.Deadline(w.connectLeft) <= p.now:
		p.fail(p.dismiss(w), ErrConnectTimeout)
	default:
		p.stopCountingOnOverdue(w)
	}
}

func earliest[T any](timers heap[clock.Time, T]) clock.Time {
	if len(timers) == 0 {
		return clock.Never
	}
	return timers[0].key
}

// wakeBy has item looked at no later than when. It never postpones, so that a
// connection in steady use costs no heap operation.
func wakeBy[T any](timers *heap[clock.Time, T], item *T, pos *position, when clock.Time) {
	if when != clock.Never && (*pos == 0 || when < timers.key(*pos)) {
		timers.set(item, pos, when)
	}
}

const (
	// suspendCheckGap spares a busy pool a second clock read in each update.
	suspendCheckGap = time.Millisecond

	// shortestSuspend is well above the time that can pass between two clock reads.
	shortestSuspend = time.Second
)

// suspendWatch notices that the machine was suspended. The monotonic clock
// stands still meanwhile, but the wall clock and the servers' idle timers do not.
type suspendWatch struct {
	lookedAt clock.Time
	wall     time.Duration // the wall clock at that time
}

func wallTime() time.Duration { return time.Duration(time.Now().UnixNano()) }

func (s *suspendWatch) due(now clock.Time) bool { return now.Sub(s.lookedAt) >= suspendCheckGap }

// look returns how far the wall clock has run ahead since the last look.
func (s *suspendWatch) look(now clock.Time) time.Duration {
	last := *s
	*s = suspendWatch{now, wallTime()}
	return s.wall - last.wall - now.Sub(last.lookedAt)
}

// ageIdle charges the idle connections for the time of a suspend.
func (p *CPool[R, C]) ageIdle(suspended time.Duration) {
	if suspended < shortestSuspend {
		return
	}
	for n := p.idle.head; n != nil; n = n.next {
		if e := n.item; e.expires != clock.Never {
			e.expires -= clock.Time(suspended)
			wakeBy(&p.entryTimers, e, &e.timer, e.expires)
		}
	}
}
