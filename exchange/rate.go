package exchange

import (
	"container/list"
	"errors"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

const (
	// maxCatchUp is how late a turn may still be given. Timers are often a little
	// late, and dropping those turns would miss the rate. Keeping all of them
	// would send a flood after a stall.
	maxCatchUp = 50 * time.Millisecond
	// maxPause bounds what a Retry-After can do to an origin. Quotas commonly
	// start again every hour.
	maxPause = time.Hour
	// longestSpan keeps sums of intervals from overflowing.
	longestSpan = 10 * 365 * 24 * time.Hour
)

// RateQueue counts the requests that wait for a turn at any origin of a client.
type RateQueue struct {
	Max, MaxPerOrigin int // none unless positive
	waiting           atomic.Int64
}

// Len returns how many wait now.
func (q *RateQueue) Len() int { return int(q.waiting.Load()) }

// enter makes room for one more at an origin where that many wait, if it can.
func (q *RateQueue) enter(atOrigin int) bool {
	if q.MaxPerOrigin > 0 && atOrigin >= q.MaxPerOrigin {
		return false
	}
	if total := q.waiting.Add(1); q.Max > 0 && total > int64(q.Max) {
		q.waiting.Add(-1)
		return false
	}
	return true
}

// Rate lets perSecond attempts through to each origin, in order of arrival, and
// up to burst at once after a rest. The wait is a part of the lease's timeout.
//
// It does not use x/time/rate, whose reservations fix each waiter's time when it
// arrives: a turn that is given back would not move the others up.
func Rate(perSecond float64, burst int, timeouts Timeouts, queue *RateQueue) Layer {
	if perSecond <= 0 {
		return nil
	}
	span := func(turns int) clock.Time {
		return clock.Time(min(math.Ceil(float64(turns)*float64(time.Second)/perSecond), float64(longestSpan)))
	}
	return func(next Sender) Sender {
		l := &rateLimit{next: next, interval: span(1), credit: span(max(burst, 1) - 1), timeouts: timeouts, queue: queue}
		l.origins.setUp = func(t *turns, _ location.Origin) { t.next = clock.Now() - l.credit }
		return l
	}
}

type rateLimit struct {
	next     Sender
	interval clock.Time // between turns
	credit   clock.Time // how far back unused turns can be taken
	timeouts Timeouts
	queue    *RateQueue
	origins  perOrigin[turns]
}

// turns is one origin's schedule.
type turns struct {
	mu      sync.Mutex
	next    clock.Time  // when the next turn is due
	waiters list.List   // of *rateWaiter
	timer   *time.Timer // runs only while there are waiters
}

// take uses up a turn if one is due. Turns more than oldest ago are lost.
func (t *turns) take(now, oldest, interval clock.Time) bool {
	due := t.next <= now
	if due {
		t.next = max(t.next, now-oldest) + interval
	}
	return due
}

func (l *rateLimit) Send(req *Request, to Receiver) {
	if err := req.Exchange.Aborted(); err != nil {
		fail(to, fault.PhaseLease, err)
		return
	}
	now := clock.Now()
	origin := l.origins.acquire(req.URL.Origin, now)
	t, rated := &origin.state, &rated{Receiver: to, layer: l, req: req}
	t.mu.Lock()
	admitted := t.waiters.Len() == 0 && t.take(now, l.credit, l.interval)
	if !admitted && l.queue.enter(t.waiters.Len()) {
		w := &rateWaiter{rated: rated, origin: origin, since: now}
		w.enqueue()
		t.mu.Unlock()
		req.Exchange.OnAbort(w.giveUp)
		return
	}
	rated.following = t.next
	origin.release(t.next + l.credit)
	t.mu.Unlock()
	if admitted {
		l.next.Send(req, rated)
	} else {
		fail(to, fault.PhaseLease, fault.ErrQueueFull)
	}
}

// serve gives the turns that are due, and waits for the next.
func (l *rateLimit) serve(t *turns) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := clock.Now()
	for t.waiters.Len() > 0 {
		w := t.waiters.Front().Value.(*rateWaiter)
		err := w.req.Exchange.Aborted()
		if err == nil && !t.take(now, max(l.credit, clock.Time(maxCatchUp)), l.interval) {
			t.timer.Reset(t.next.Sub(now))
			return
		}
		w.following = t.next
		w.leave(err)
	}
}

// giveBack undoes the turn before following, unless the schedule has moved since.
func (l *rateLimit) giveBack(key location.Origin, following clock.Time) {
	now := clock.Now()
	origin := l.origins.acquire(key, now)
	defer origin.release(now)
	t := &origin.state
	t.mu.Lock()
	if t.next == following {
		t.next -= l.interval
	}
	t.mu.Unlock()
	l.serve(t)
}

// pause gives no turn for a while, and then starts without a burst.
func (l *rateLimit) pause(key location.Origin, wait time.Duration) {
	now := clock.Now()
	origin := l.origins.acquire(key, now)
	t := &origin.state
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next = max(t.next, now+clock.Time(min(wait, maxPause)))
	origin.release(t.next + l.credit)
}

// rateWaiter is a request in an origin's queue, whose state it holds.
type rateWaiter struct {
	*rated
	origin  *originState[turns]
	since   clock.Time
	place   *list.Element // nil once it has left
	timeout *time.Timer   // may be nil
}

// enqueue needs the origin's lock.
func (w *rateWaiter) enqueue() {
	l, t := w.layer, &w.origin.state
	w.place = t.waiters.PushBack(w)
	if lease := w.req.timeouts(&l.timeouts).Lease; lease > 0 {
		w.timeout = time.AfterFunc(lease, func() { w.giveUp(fault.ErrLeaseTimeout) })
	}
	if t.timer == nil {
		t.timer = time.AfterFunc(t.next.Sub(w.since), func() { l.serve(t) })
	}
}

func (w *rateWaiter) giveUp(reason error) {
	t := &w.origin.state
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.place != nil {
		w.leave(reason)
	}
}

// leave sends the request on, or fails it with err. It needs the origin's lock.
func (w *rateWaiter) leave(err error) {
	l, t := w.layer, &w.origin.state
	t.waiters.Remove(w.place)
	w.place = nil
	l.queue.waiting.Add(-1)
	if w.timeout != nil {
		w.timeout.Stop()
	}
	if t.waiters.Len() == 0 {
		t.timer.Stop()
		t.timer = nil
	}
	w.origin.release(t.next + l.credit)
	w.req.Exchange.Go(func() { w.proceed(err) })
}

func (w *rateWaiter) proceed(err error) {
	w.waited = clock.Now().Sub(w.since)
	if err != nil {
		w.End(&Result{Err: err, Phase: fault.PhaseLease, Timing: Timing{Attempts: w.req.Exchange.attempts}, loss: loss{safe: true}})
		return
	}
	req := *w.req
	req.Timeouts = new(*req.timeouts(&w.layer.timeouts))
	if lease := &req.Timeouts.Lease; *lease > 0 {
		*lease = max(*lease-w.waited, 1)
	}
	w.layer.next.Send(&req, w.rated)
}

// rated receives the response to an attempt that has had its turn.
type rated struct {
	Receiver
	layer     *rateLimit
	req       *Request
	waited    time.Duration
	following clock.Time // when the turn after its own was due
}

func (r *rated) Head(head *Head) error {
	if head.Status == http.StatusTooManyRequests {
		if wait := field.RetryAfter(head.Header); wait > 0 {
			r.layer.pause(r.req.URL.Origin, wait)
		}
	}
	head.Timing.Lease += r.waited
	return r.Receiver.Head(head)
}

func (r *rated) End(result *Result) {
	if errors.Is(result.Err, fault.ErrCircuitOpen) { // or a long queue would fail only at the rate
		r.layer.giveBack(r.req.URL.Origin, r.following)
	}
	result.Timing.Lease += r.waited
	r.Receiver.End(result)
}
