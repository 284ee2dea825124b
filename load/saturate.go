package load

import (
	"context"
	"math"
	"time"
)

// rampTick is how often a Ramp's number of users is worked out anew.
const rampTick = 10 * time.Millisecond

// saturate drives the closed model until a time. It only fills the slots: each
// then takes its next ticket itself, in release.
func (r *run) saturate(ctx context.Context, until time.Duration) {
	users := r.plan.profile()
	for ctx.Err() == nil {
		now := r.now()
		wanted, recheck := users.first(), until
		if now >= 0 && len(users.stages) > 0 {
			wanted, recheck = math.Ceil(users.at(now)), min(now+rampTick, until)
		}
		if now >= until {
			return
		}
		s, t, more := r.nextStart(int(wanted), now)
		switch {
		case !more:
			return
		case s != nil:
			s.start(t)
		default:
			r.wait(ctx, recheck, r.freed)
		}
	}
}

// nextStart returns a slot to start if fewer than wanted are in use, and
// reports whether the run goes on.
func (r *run) nextStart(wanted int, now time.Duration) (s slot, t ticket, more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.slots.wanted = wanted
	if !r.mayStart(now) {
		return nil, t, !r.stopped && r.slots.busy > 0 // which may yet forgo its start
	}
	if r.slots.busy+r.slots.retired < wanted {
		s, t = r.acquire(now), ticket{r.issue(1, now, now), now}
	}
	return s, t, true
}

// mayStart reports whether the closed model has another start. The caller holds mu.
func (r *run) mayStart(now time.Duration) bool {
	return !r.stopped && now < r.end && (now < 0 || r.issued < r.quota)
}
