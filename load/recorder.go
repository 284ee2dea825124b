package load

import (
	"maps"
	"slices"
	"time"
)

// recorder is a Result being filled. Its size does not depend on the number of
// requests, and entering one allocates nothing. The run's mu guards it.
//
// What is kept for each step is not kept again for the whole run: close adds
// the steps up.
type recorder struct {
	result Result // the counts; close adds the rest

	scenarios []scenarioRecorder
	steps     stepIndex
	listed    []*stepRecorder // of each request of a list

	open                  bool
	service, connect, tls tally
	statuses              [1000]int64
	protocols             []protocolCount
	hosts                 hosts
	punctuality           punctuality
	throughput            throughput
	lastEnded             time.Duration

	// The second that is being filled.
	second    time.Duration // when it began
	inSecond  Point         // what belongs to no step
	inFlight  int
	busySince time.Duration

	recent *tally // latencies since the last progress report, if there are any reports
}

type scenarioRecorder struct {
	ScenarioResult
	took     tally
	lastStep *stepRecorder // if its steps were named beforehand
}

type protocolCount struct {
	name      string
	responses int64
}

func newRecorder(p *Plan) *recorder {
	r := &recorder{open: p.open(), steps: newStepIndex(p), throughput: throughput{scheduled: p.open()}}
	if !p.open() && len(p.Requests) == 0 {
		r.throughput.stepsUntil = p.end()
	}
	if p.OnProgress != nil {
		r.recent = &tally{coarse: true}
	}
	for i := range p.Requests {
		r.listed = append(r.listed, r.steps.find(keyOf(0, &p.Requests[i])))
	}
	for i, scenario := range p.scenarios() {
		recorded := scenarioRecorder{ScenarioResult: ScenarioResult{Name: scenario.Name, Weight: scenario.Weight}}
		for _, name := range scenario.Steps {
			recorded.lastStep = r.steps.find(keyOf(i, &Step{Name: name}))
		}
		r.scenarios = append(r.scenarios, recorded)
	}
	return r
}

// enter records a request that has ended.
func (r *recorder) enter(step *stepRecorder, s *sample) {
	timed := s.outcome != cancelled && !s.unsent
	if timed && r.recent != nil {
		r.recent.record(s.latency)
	}
	step.learn(s)
	if s.warmup {
		return
	}
	r.advance(s.ended)
	r.lastEnded = max(r.lastEnded, s.ended)
	r.result.Requests.count(s.outcome, 1)
	step.enter(s, timed)
	if !s.unsent {
		r.hosts.add(s.url)
	}
	if timed {
		r.throughput.add(s, r.inFlight-1)
		if r.open {
			r.service.record(s.service)
		}
	}
	if s.status != 0 {
		r.enterResponse(s)
	}
}

func (r *recorder) enterResponse(s *sample) {
	r.statuses[min(max(s.status, 0), len(r.statuses)-1)]++
	i := slices.IndexFunc(r.protocols, func(p protocolCount) bool { return p.name == s.proto })
	if i < 0 {
		i, r.protocols = len(r.protocols), append(r.protocols, protocolCount{name: s.proto})
	}
	r.protocols[i].responses++
	r.result.BytesSent += s.sent
	r.result.BytesRead += s.received
	if s.finalURL != s.url {
		r.hosts.add(s.finalURL)
	}
	if s.connect > 0 {
		r.connect.record(s.connect)
	}
	if s.tls > 0 {
		r.tls.record(s.tls)
	}
}

// enterIteration records an iteration. One that was cut short has no time.
func (r *recorder) enterIteration(scenario int, o outcome, took time.Duration, cutShort bool) {
	r.result.Iterations.count(o, 1)
	r.scenarios[scenario].Iterations.count(o, 1)
	if !cutShort {
		r.scenarios[scenario].took.record(took)
	}
}

// drop records n starts that were given up, as much as lag overdue.
func (r *recorder) drop(n int64, lag, now time.Duration) {
	r.advance(now)
	r.result.Requests.count(dropped, n)
	r.inSecond.Requests.count(dropped, n)
	if len(r.scenarios) > 0 {
		r.result.Iterations.count(dropped, n)
	}
	r.punctuality.note(n, lag)
}

func (r *recorder) setInFlight(n int, now time.Duration) {
	r.advance(now)
	r.countBusyUntil(now)
	r.inFlight, r.lastEnded = n, max(r.lastEnded, now)
}

func (r *recorder) stopSending(sending time.Duration) { r.throughput.stop(sending, r.inFlight) }

func (r *recorder) resumeSending() { r.throughput.stopped, r.throughput.best = false, 0 }

// advance closes the seconds that ended before now. A scenario's request may be
// entered after its second was closed, and then joins the current one.
func (r *recorder) advance(now time.Duration) {
	for now >= r.second+time.Second {
		r.countBusyUntil(r.second + time.Second)
		r.closeSecond()
		r.second += time.Second
		if r.inFlight == 0 {
			r.second = now.Truncate(time.Second)
		}
	}
}

func (r *recorder) countBusyUntil(t time.Duration) {
	if t > r.busySince {
		r.inSecond.BusySeconds += float64(r.inFlight) * (t - r.busySince).Seconds()
		r.busySince = t
	}
}

func (r *recorder) closeSecond() {
	second := int64(r.second / time.Second)
	for _, step := range r.steps.all {
		r.inSecond.add(step.closeSecond(second))
	}
	r.result.Timeline.add(second, r.inSecond, maxPoints)
	r.inSecond = Point{}
}

func (r *recorder) statusCounts() map[int]int64 {
	counts := map[int]int64{}
	for status, n := range &r.statuses {
		if n > 0 {
			counts[status] = n
		}
	}
	return counts
}

// failures returns those of all the steps.
func (r *recorder) failures() failures {
	all := failures{}
	for _, step := range r.steps.all {
		all.addAll(slices.Collect(maps.Values(step.failures)), maxKinds)
	}
	return all
}

// close returns what was recorded, for a run that made starts for so long.
func (r *recorder) close(sending time.Duration) *Result {
	r.closeSecond()
	whole := r.result
	whole.Format = Format
	whole.SendingSeconds, whole.Seconds = sending.Seconds(), max(sending, r.lastEnded).Seconds()
	whole.RateSeconds = r.throughput.seconds(whole.Seconds)
	whole.Hosts, whole.Statuses, whole.Protocols = r.hosts.sorted(), r.statusCounts(), map[string]int64{}
	for _, protocol := range r.protocols {
		whole.Protocols[protocol.name] = protocol.responses
	}
	whole.Steps = []StepResult{}
	for _, recorded := range r.steps.all {
		step := recorded.close(r.steps.all)
		whole.Steps = append(whole.Steps, step)
		whole.OKLatency = whole.OKLatency.plus(step.OKLatency)
		whole.FailedLatency = whole.FailedLatency.plus(recorded.failed.distribution())
		whole.FirstByte, whole.EventGap = whole.FirstByte.plus(step.FirstByte), whole.EventGap.plus(step.EventGap)
	}
	whole.Latency = whole.OKLatency.plus(whole.FailedLatency)
	whole.Service = whole.Latency
	if r.open {
		whole.Service = r.service.distribution()
	}
	whole.Connect, whole.TLS, whole.Lag = r.connect.distribution(), r.tls.distribution(), r.punctuality.lag.distribution()
	for _, scenario := range r.scenarios {
		scenario.IterationLatency = scenario.took.distribution()
		whole.IterationLatency = whole.IterationLatency.plus(scenario.IterationLatency)
		if scenario.Name != "" {
			whole.Scenarios = append(whole.Scenarios, scenario.ScenarioResult)
		}
	}
	failures := r.failures()
	whole.Failures = failures.sorted()
	whole.Invalid = append(r.punctuality.causes(), failures.causes()...)
	return &whole
}
