package load

import (
	"errors"
	"slices"
)

// audit looks a result over, and keeps the first fault that it finds.
type audit struct{ err error }

func (a *audit) require(holds bool, fault string) {
	if !holds && a.err == nil {
		a.err = errors.New(fault)
	}
}

// numbers checks the range of counts, and returns their sum.
func (a *audit) numbers(counts ...int64) (sum int64) {
	for _, n := range counts {
		a.require(n >= 0 && n <= maxCount, "a count is out of range")
		sum += n
	}
	return sum
}

func (a *audit) counts(all ...Counts) {
	for _, c := range all {
		a.numbers(c.Scheduled)
		a.require(a.numbers(c.OK, c.Failed, c.Dropped, c.Cancelled) == c.Scheduled, "scheduled is not the sum of ok, failed, dropped and cancelled")
	}
}

func (a *audit) texts(texts ...string) {
	for _, text := range texts {
		a.require(text == printable(text), "a text holds control characters")
	}
}

// failures returns how many requests failed.
func (a *audit) failures(failures []Failure) (sum int64) {
	for _, failure := range failures {
		a.texts(failure.Kind)
		sum += a.numbers(failure.Count)
	}
	return sum
}

// check reports the first way in which a result contradicts itself, or lies
// outside what Merge can add up.
func (r *Result) check() error {
	var a audit
	a.require(r.Settings.Model == openModel || r.Settings.Model == closedModel, "settings.model is not open or closed")
	a.require(r.Shard.valid(), "shard is not i of n")
	a.require(r.Valid == (len(r.Invalid) == 0), "valid contradicts invalid")
	a.require(!r.Start.IsZero() && plausibleSeconds(r.Seconds) && plausibleSeconds(r.SendingSeconds) && plausibleSeconds(r.RateSeconds),
		"start, duration_s, rate_s or sending_s is missing or out of range")
	a.totals(r)
	a.steps(r)
	a.timeline(r.Timeline, maxPoints, r.Requests, r.Latency)
	a.texts(slices.Concat(r.Invalid, r.Warnings, r.Hosts, []string{r.Settings.Name})...)
	for _, verdict := range r.Thresholds {
		a.texts(verdict.Threshold, verdict.Actual)
	}
	for _, trial := range r.Trials {
		a.texts(trial.Reason)
		a.counts(trial.Requests)
	}
	return a.err
}

func (a *audit) totals(r *Result) {
	for _, n := range r.counters() {
		a.numbers(*n)
	}
	for _, d := range r.distributions() {
		a.numbers(d.Count())
	}
	a.require(r.BytesSent >= 0 && r.BytesRead >= 0, "a count is out of range")
	a.counts(r.Requests, r.Iterations)
	a.require(about(r.RPS, r.Latency.perSecond(r.RateSeconds)), "rps contradicts latency_ms and the run's length")

	samples := r.Latency.Count()
	a.require(r.OKLatency.Count() == r.Requests.OK && r.FailedLatency.Count() <= r.Requests.Failed &&
		samples == r.OKLatency.Count()+r.FailedLatency.Count() && samples == r.Service.Count(), "the histograms contradict requests")
	a.require(a.failures(r.Failures) == r.Requests.Failed, "errors do not add up to requests.failed")

	var inStatuses, inProtocols int64
	for _, n := range r.Statuses {
		inStatuses += a.numbers(n)
	}
	for protocol, n := range r.Protocols {
		a.texts(protocol)
		inProtocols += a.numbers(n)
	}
	a.require(inStatuses == inProtocols && inStatuses >= r.Requests.OK && inStatuses <= samples, "statuses or protocols contradict requests")
}

func (a *audit) steps(r *Result) {
	a.require(len(r.Scenarios) <= maxScenarios && len(r.Steps) <= maxSteps+max(len(r.Scenarios), 1), "there are too many scenarios or steps")
	for _, scenario := range r.Scenarios {
		a.texts(scenario.Name)
		a.counts(scenario.Iterations, scenario.Requests)
		a.numbers(scenario.IterationLatency.Count(), scenario.Latency.Count())
	}
	var requests Counts
	var samples int64
	for _, step := range r.Steps {
		a.texts(step.Scenario, step.Name)
		a.counts(step.Requests)
		a.numbers(step.OKLatency.Count(), step.FirstByte.Count(), step.EventGap.Count(), step.Unfollowed)
		requests.add(step.Requests)
		samples += a.numbers(step.Latency.Count())
		for _, test := range step.Tests {
			a.texts(test.Name)
			a.numbers(test.Passed, test.Failed)
		}
		for name, n := range step.RedirectedTo {
			a.texts(name)
			a.numbers(n)
		}
		inFailures := a.failures(step.Failures)
		a.require(r.Format == 1 || inFailures == step.Requests.Failed, "a step's errors do not add up to its requests.failed")
		if len(step.Timeline.Points) > 0 {
			a.timeline(step.Timeline, maxStepPoints, step.Requests, step.Latency)
		}
	}
	requests.count(dropped, r.Requests.Dropped)
	a.require(requests == r.Requests && samples == r.Latency.Count(), "steps do not add up to requests")
}

// timeline checks one of at most limit points against what it is a view of.
func (a *audit) timeline(t Timeline, limit int, requests Counts, latency Distribution) {
	const badTimes = "the timeline's times are out of range"
	interval := t.IntervalSeconds
	a.require(interval >= 1 && interval&(interval-1) == 0 && interval <= maxInterval && len(t.Points) <= limit, badTimes)
	var inPoints Counts
	var samples int64
	for i, point := range t.Points {
		a.require(point.At == float64(i)*float64(interval) && plausibleSeconds(point.Seconds) && point.BusySeconds >= 0 && point.BusySeconds <= maxCount, badTimes)
		a.counts(point.Requests)
		inPoints.add(point.Requests)
		samples += a.numbers(point.Latency.Count())
	}
	a.require(inPoints == requests && samples == latency.Count(), "the timeline does not add up to requests")
}

// maxInterval is more than a timeline of the longest plausible run needs.
const maxInterval = 1 << 30

func plausibleSeconds(s float64) bool { return s >= 0 && s <= never.Seconds() }

// about allows for a tool that has rounded a figure in rewriting the file.
func about(a, b float64) bool { return a >= b*0.999-0.1 && a <= b*1.001+0.1 }
