package load

import "time"

// slot carries one start at a time, and is reused for the next. When it has
// finished one it calls run.release or run.retire.
type slot interface {
	start(ticket) // does not block
	close()
}

// slots counts a run's slots. The caller of each function here holds the run's mu.
type slots struct {
	idle    []slot // in the order of their release
	busy    int
	retired int // closed for good, and not to be replaced
	peak    int // of busy
	wanted  int // in the closed model, retired ones included
}

func (s *slots) made() int { return len(s.idle) + s.busy + s.retired }

// acquire returns an idle slot or a new one, or nil if there can be no more.
func (r *run) acquire(now time.Duration) (s slot) {
	all := &r.slots
	mayAdd := all.retired == 0 || !r.plan.open()
	switch last := len(all.idle) - 1; {
	case r.plan.open() && all.busy > 0 && all.busy == r.plan.Concurrency:
		return nil
	case mayAdd && (last < 0 || all.made() < r.plan.Users):
		s = r.newSlot(all.made())
	case last < 0:
		return nil
	case r.plan.Users > 0:
		s, all.idle = all.idle[0], all.idle[1:]
	default:
		s, all.idle = all.idle[last], all.idle[:last]
	}
	r.addBusy(1, now)
	return s
}

func (r *run) addBusy(n int, now time.Duration) {
	r.slots.busy += n
	r.slots.peak = max(r.slots.peak, r.slots.busy)
	r.recorder.setInFlight(r.slots.busy, now)
	if n < 0 {
		select {
		case r.freed <- struct{}{}:
		default:
		}
	}
}

// release takes back a slot whose start, made lag after it was due, has ended.
// In the closed model it may return the slot's next ticket instead.
func (r *run) release(s slot, due, lag, now time.Duration) (ticket, bool) {
	switch {
	case r.plan.open():
		if due >= 0 {
			r.recorder.punctuality.made(lag)
		}
	case r.slots.busy+r.slots.retired <= r.slots.wanted && r.mayStart(now):
		return ticket{r.issue(1, now, now), now}, true
	}
	r.slots.idle = append(r.slots.idle, s)
	r.addBusy(-1, now)
	return ticket{}, false
}

// retire closes a busy slot for good. When none is left, the run stops.
func (r *run) retire(s slot, now time.Duration) {
	s.close()
	r.slots.retired++
	r.addBusy(-1, now)
	if r.slots.retired == r.slots.made() && (r.plan.open() || float64(r.slots.retired) >= r.plan.profile().peak()) {
		r.exhaust()
	}
}

// exhaust stops the starts, since the scenarios have no more work.
func (r *run) exhaust() {
	if !r.stopped {
		r.stopped, r.recorder.result.Exhausted = true, true
		close(r.exhausted)
	}
}

// forgo accounts for a measured start whose user turned out to have no work.
// The closed model gives it to another user. On a schedule its time has passed.
func (r *run) forgo(now time.Duration) {
	if r.plan.open() {
		r.recorder.drop(1, 0, now)
	} else {
		r.issued--
		r.recorder.resumeSending()
	}
}
