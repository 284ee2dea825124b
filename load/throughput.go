package load

import "time"

// throughput works out the rate at which a run's requests ended. Over the whole
// run, one slow reply would stretch the time and so shrink the rate. Over the
// sending alone, a server with a backlog would seem to have kept up. So it takes
// the highest mean rate from the beginning to any time after the sending, once
// most of the work has ended.
type throughput struct {
	scheduled bool          // the model is open
	quickest  time.Duration // of the latencies, in the open model
	ended     int64
	lastEnded time.Duration

	// stepsUntil is the end of a closed run of scenarios. If their starts run
	// out before it, the sending lasts while most of the last ones take steps.
	stepsUntil time.Duration
	lastStarts int

	stopped bool
	sending time.Duration
	best    float64
}

// add counts a request, which leaves at most so many starts in flight.
func (t *throughput) add(s *sample, inFlight int) {
	if t.scheduled && (t.ended == 0 || s.latency < t.quickest) {
		t.quickest = s.latency
	}
	if sent := min(s.ended-s.service, t.stepsUntil); t.stopped && sent > t.sending {
		t.prolong(sent, inFlight+1)
	}
	t.ended++
	t.lastEnded = max(t.lastEnded, s.ended)
	if t.stopped {
		t.consider(inFlight)
	}
}

func (t *throughput) stop(sending time.Duration, inFlight int) {
	t.stopped, t.sending = true, max(t.sending, sending)
	t.consider(inFlight)
}

// prolong moves the end of the sending to a later step, unless that is a straggler's.
func (t *throughput) prolong(sent time.Duration, inFlight int) {
	t.lastStarts = max(t.lastStarts, inFlight)
	if 2*inFlight > t.lastStarts {
		t.best = 0
		t.stop(sent, inFlight)
	}
}

func (t *throughput) consider(inFlight int) {
	if t.ended >= int64(inFlight) {
		// Replies to a schedule trail it by their latency, which slows nothing.
		elapsed := max(t.sending, t.lastEnded-t.quickest)
		t.best = max(t.best, ratio(float64(t.ended), elapsed.Seconds()))
	}
}

// seconds returns how long all the requests take at that rate, which is at most
// the length of the run.
func (t *throughput) seconds(whole float64) float64 {
	if t.best == 0 {
		return whole
	}
	return min(float64(t.ended)/t.best, whole)
}
