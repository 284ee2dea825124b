package load

import (
	"sync"
	"time"
)

// Progress is a view of a run that is under way.
type Progress struct {
	Elapsed  time.Duration // negative during the warm-up
	Fraction float64       // of the Duration or the Count, from 0 to 1
	Draining bool          // nothing more will start
	InFlight int           // starts
	Requests Counts        // those that have an outcome so far

	// These describe the time since the previous call.
	RPS      float64
	P50, P99 time.Duration

	Trial      int     // of FindRate, from 1; otherwise 0
	TargetRate float64 // the starts a second that the open model asks of this shard now

	// SoFar holds more of what has been measured since the warm-up.
	SoFar *Totals
}

// Totals is the part of a Result that is known while the run is under way.
type Totals struct {
	Iterations           Counts
	Statuses             map[int]int64
	Failures             []Failure
	BytesSent, BytesRead int64
	Steps                []StepTotals
}

// StepTotals is a step's part of Totals.
type StepTotals struct {
	Scenario, Name string
	Requests       Counts
	Latency        Distribution // to two significant digits, and up to the last whole second
}

// reportProgress calls OnProgress on a goroutine of its own until stop is
// called, which waits for a call that is under way.
func (r *run) reportProgress() (stop func()) {
	if r.plan.OnProgress == nil {
		return func() {}
	}
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		ticker := time.NewTicker(r.plan.ProgressEvery)
		defer ticker.Stop()
		for last := (Progress{Elapsed: -r.plan.Warmup}); ; {
			select {
			case <-ticker.C:
				last = r.progress(last.Elapsed)
				r.plan.OnProgress(last)
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}

// progress returns a view of the run, and begins a new recent window.
func (r *run) progress(since time.Duration) Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, latency := r.now(), r.recorder.recent.drain()
	r.recorder.advance(now)
	p := Progress{
		Elapsed:  now,
		Fraction: min(max(ratio(now.Seconds(), r.end.Seconds()), ratio(float64(r.issued), float64(r.quota))), 1),
		Draining: r.stopped || now >= 0 && r.issued == r.quota,
		InFlight: r.slots.busy,
		Requests: r.recorder.result.Requests,
		RPS:      latency.perSecond((now - since).Seconds()),
		P50:      latency.Percentile(50),
		P99:      latency.Percentile(99),
		SoFar:    r.recorder.totals(),
	}
	if rate := r.plan.profile(); r.plan.open() && !p.Draining {
		p.TargetRate = rate.first()
		if now >= 0 {
			p.TargetRate = rate.at(now)
		}
		p.TargetRate /= float64(r.plan.Shard.Of)
	}
	return p
}

func (r *recorder) totals() *Totals {
	totals := &Totals{
		Iterations: r.result.Iterations, Statuses: r.statusCounts(), Failures: r.failures().sorted(),
		BytesSent: r.result.BytesSent, BytesRead: r.result.BytesRead,
	}
	for _, step := range r.steps.all {
		totals.Steps = append(totals.Steps, StepTotals{step.result.Scenario, step.result.Name, step.result.Requests, step.closedSeconds})
	}
	return totals
}
