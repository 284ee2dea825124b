package load

import (
	"context"
	"runtime"
	"time"
)

const (
	// staleAfter is how overdue a start may be and still be made. Without it
	// a generator that cannot keep up would never reach the end of its run.
	staleAfter = time.Second

	// maxPatience bounds a start's wait for room under the cap. It is below
	// lateAfter, so that a slow server cannot make the generator look late.
	maxPatience = 50 * time.Millisecond

	// burstLength is how many overdue starts are made before replies get a
	// turn. Each start of a longer burst would need a connection of its own.
	burstLength = 64
)

// pace drives the open model's measured run.
func (r *run) pace(ctx context.Context) {
	starts := newSchedule(&r.plan)
	if !r.follow(ctx, starts, 0) {
		return
	}
	switch {
	case starts.taken == starts.quota && !r.plan.Poisson:
		// The last start owns the gap after it, or the rate would read too high.
		// Poisson starts each own the gap before them.
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sending = max(r.sending, starts.curve.timeOf(min(float64(r.plan.Count)-rounding, starts.limit)))
	case starts.taken < starts.quota && r.plan.Duration > 0:
		r.waitUnlessStopped(ctx, r.end)
	}
}

// follow makes each start of a schedule that begins at a time when it is due,
// or as soon afterwards as it can. It reports whether it reached the end.
func (r *run) follow(ctx context.Context, starts *schedule, begin time.Duration) bool {
	var patience time.Duration
	for burst := 1; ; burst++ {
		t, ok := starts.next()
		if !ok {
			return true
		}
		due, now := begin+t.due, r.now()
		if now < due {
			r.waitUnlessStopped(ctx, due)
			now, burst = r.now(), 0
		} else if burst%burstLength == 0 {
			runtime.Gosched()
		}
		select {
		case <-ctx.Done():
			return false
		case <-r.exhausted:
			return false
		default:
		}
		if lag := now - due; lag > staleAfter {
			r.drop(1+starts.skip(now-staleAfter-begin), due, now)
		} else if r.admit(ctx, due, now, due+patience) {
			patience = min(lag, maxPatience)
		}
	}
}

// admit makes a start, or drops it if the cap is still full at the deadline.
// Starts that were made late hold their slots for that much longer, and the
// deadline keeps the next from being dropped for that reason alone.
func (r *run) admit(ctx context.Context, due, now, deadline time.Duration) bool {
	for {
		r.mu.Lock()
		if s := r.acquire(now); s != nil {
			t := ticket{r.issue(1, due, now), due}
			r.mu.Unlock()
			s.start(t)
			return true
		}
		r.mu.Unlock()
		if now >= deadline || ctx.Err() != nil {
			r.drop(1, due, now)
			return false
		}
		r.wait(ctx, deadline, r.freed)
		now = r.now()
	}
}

// drop gives up n starts, of which the first was due at a time.
func (r *run) drop(n int64, due, now time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return
	}
	r.issue(n, due, now)
	if due >= 0 {
		r.recorder.drop(n, now-due, now)
	}
}
