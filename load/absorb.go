package load

import "slices"

// absorb adds a shard's measurements to those of a merged run.
func (r *Result) absorb(shard *Result) {
	for _, cause := range shard.Invalid {
		r.Invalid = append(r.Invalid, "shard "+shard.Shard.String()+": "+cause)
	}
	r.Interrupted, r.Exhausted = r.Interrupted || shard.Interrupted, r.Exhausted || shard.Exhausted

	offset := shard.Start.Sub(r.Start).Seconds()
	r.Seconds = max(r.Seconds, offset+shard.Seconds)
	r.SendingSeconds = max(r.SendingSeconds, offset+shard.SendingSeconds)
	r.RateSeconds = max(r.RateSeconds, offset+shard.RateSeconds)
	r.Timeline.absorb(shard.Timeline, offset, maxPoints)

	r.Requests.add(shard.Requests)
	r.Iterations.add(shard.Iterations)
	theirs := shard.distributions()
	for i, sum := range r.distributions() {
		*sum = sum.plus(*theirs[i])
	}
	theirCounts := shard.counters()
	for i, sum := range r.counters() {
		*sum += *theirCounts[i]
	}
	r.BytesSent += shard.BytesSent
	r.BytesRead += shard.BytesRead
	r.Statuses, r.Protocols = addCounts(r.Statuses, shard.Statuses), addCounts(r.Protocols, shard.Protocols)
	r.Failures = failures{}.addAll(slices.Concat(r.Failures, shard.Failures), maxKinds).sorted()

	for i, scenario := range shard.Scenarios {
		if i == len(r.Scenarios) {
			r.Scenarios = append(r.Scenarios, ScenarioResult{Name: scenario.Name, Weight: scenario.Weight})
		}
		sum := &r.Scenarios[i]
		sum.Iterations.add(scenario.Iterations)
		sum.IterationLatency = sum.IterationLatency.plus(scenario.IterationLatency)
	}
	for _, step := range shard.Steps {
		r.stepNamed(step.Scenario, step.Name).absorb(step, offset)
	}
}

func (r *Result) distributions() []*Distribution {
	return []*Distribution{
		&r.Latency, &r.Service, &r.OKLatency, &r.FailedLatency, &r.IterationLatency, &r.Lag,
		&r.FirstByte, &r.EventGap, &r.Connect, &r.TLS,
	}
}

func (r *Result) counters() []*int64 {
	return []*int64{&r.Sockets, &r.PeakInFlight, &r.Resends, &r.Retries, &r.Redirects, &r.Events}
}

func (s *StepResult) absorb(more StepResult, offset float64) {
	s.Requests.add(more.Requests)
	s.Latency, s.OKLatency = s.Latency.plus(more.Latency), s.OKLatency.plus(more.OKLatency)
	s.FirstByte, s.EventGap = s.FirstByte.plus(more.FirstByte), s.EventGap.plus(more.EventGap)
	s.Failures = failures{}.addAll(slices.Concat(s.Failures, more.Failures), maxStepKinds).sorted()
	for _, test := range more.Tests {
		sum := testNamed(&s.Tests, test.Name)
		sum.Passed += test.Passed
		sum.Failed += test.Failed
	}
	if len(more.Timeline.Points) > 0 {
		s.Timeline.absorb(more.Timeline, offset, maxStepPoints)
	}
	s.WarmupOnly = (s.WarmupOnly || more.WarmupOnly) && s.Requests.Scheduled == 0
	s.Unfollowed += more.Unfollowed
	s.RedirectedTo = addCounts(s.RedirectedTo, more.RedirectedTo)
}

// stepNamed finds or adds a step, within the same limit as a run.
func (r *Result) stepNamed(scenario, name string) *StepResult {
	if i := slices.IndexFunc(r.Steps, func(s StepResult) bool { return s.Scenario == scenario && s.Name == name }); i >= 0 {
		return &r.Steps[i]
	}
	if len(r.Steps) >= maxSteps && name != OtherSteps {
		return r.stepNamed(scenario, OtherSteps)
	}
	r.Steps = append(r.Steps, StepResult{Scenario: scenario, Name: name})
	return &r.Steps[len(r.Steps)-1]
}

// addCounts adds more to sum, which may be nil, and returns it.
func addCounts[Key comparable](sum, more map[Key]int64) map[Key]int64 {
	for key, n := range more {
		if sum == nil {
			sum = map[Key]int64{}
		}
		sum[key] += n
	}
	return sum
}
