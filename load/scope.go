package load

import "slices"

// scope is the part of a result that a threshold looks at.
type scope struct {
	requests, iterations                             Counts
	latency, okLatency, service, firstByte, eventGap Distribution
	seconds                                          float64
}

// scope returns the whole run for "", and otherwise the steps or the scenario
// of that name.
func (r *Result) scope(name string) (of scope, found bool) {
	if name == "" {
		return scope{r.Requests, r.Iterations, r.Latency, r.OKLatency, r.Service, r.FirstByte, r.EventGap, r.RateSeconds}, true
	}
	if i := slices.IndexFunc(r.Scenarios, func(s ScenarioResult) bool { return s.Name == name }); i >= 0 {
		of, _ = r.stepScope(func(step *StepResult) bool { return step.Scenario == name })
		of.iterations = r.Scenarios[i].Iterations
		return of, true
	}
	return r.stepScope(func(step *StepResult) bool { return step.Name == name || step.Label() == name })
}

// stepScope adds up the steps that match.
func (r *Result) stepScope(matches func(*StepResult) bool) (of scope, found bool) {
	of.seconds = r.RateSeconds
	for i := range r.Steps {
		if step := &r.Steps[i]; matches(step) {
			found = true
			of.requests.add(step.Requests)
			of.latency, of.okLatency = of.latency.plus(step.Latency), of.okLatency.plus(step.OKLatency)
			of.firstByte, of.eventGap = of.firstByte.plus(step.FirstByte), of.eventGap.plus(step.EventGap)
		}
	}
	return of, found
}
