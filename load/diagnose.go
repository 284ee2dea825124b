package load

import (
	"fmt"
	"time"
)

// A start is late once it is lateAfter behind its time. The generator has
// fallen behind if most starts were late, or if more than one in a hundred were
// and it stalled for longer than a busy machine's hiccup.
const (
	lateAfter     = 100 * time.Millisecond
	longestHiccup = 500 * time.Millisecond
)

// punctuality is how well the generator kept to its schedule. Making a start
// never waits for the server, so a slow one does not show here.
type punctuality struct {
	lag          tally // of the starts that were made
	starts, late int64
	worst        time.Duration
}

func (p *punctuality) made(lag time.Duration) {
	p.lag.record(lag)
	p.note(1, lag)
}

// note counts n starts, made or dropped.
func (p *punctuality) note(n int64, lag time.Duration) {
	p.starts += n
	p.worst = max(p.worst, lag)
	if lag > lateAfter {
		p.late += n
	}
}

// causes returns why the run is invalid, if it fell behind.
func (p *punctuality) causes() []string {
	share := ratio(float64(p.late), float64(p.starts))
	if share > 0.5 || share > 0.01 && p.worst > longestHiccup {
		return []string{fmt.Sprintf(
			"the generator fell behind: %.1f%% of starts were more than %v late, the worst by %v; lower the rate, or use more cores or shards",
			100*share, lateAfter, p.worst.Round(time.Millisecond))}
	}
	return nil
}

// causes returns why the run is invalid, if the generator ran out of something.
func (f failures) causes() (causes []string) {
	for _, lack := range []struct{ kind, remedy string }{
		{kindNoDescriptors, "raise ulimit -n, or cap the number in flight"},
		{kindNoPorts, "keep connections alive, widen the local port range, or use more machines"},
	} {
		if n := f[lack.kind].Count; n > 0 {
			causes = append(causes, fmt.Sprintf("the generator ran %s for %d requests; %s", lack.kind, n, lack.remedy))
		}
	}
	return causes
}

// conclude fills in what follows from the measurements, of one run or of merged shards.
func (r *Result) conclude() {
	r.Valid = len(r.Invalid) == 0
	r.RPS = r.Latency.perSecond(r.RateSeconds)
	r.Timeline.fit(r.Seconds, maxPoints)
	for i := range r.Steps {
		if timeline := &r.Steps[i].Timeline; len(timeline.Points) > 0 {
			timeline.fit(r.Seconds, maxStepPoints)
		}
	}
	for i := range r.Scenarios {
		scenario := &r.Scenarios[i]
		of, _ := r.stepScope(func(step *StepResult) bool { return step.Scenario == scenario.Name })
		scenario.Requests, scenario.Latency = of.requests, of.latency
	}
	r.Warnings = append(r.Warnings, r.warnings()...)
}
