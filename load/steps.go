package load

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
)

// stepRecorder is a StepResult being filled. The run's mu guards all but watched.
type stepRecorder struct {
	result StepResult // the names, counts and timeline; close adds the rest

	ok, failed, firstByte, eventGap tally
	failures                        failures
	testNames                       map[string]string // as given, and made fit for a result

	inSecond      Counts
	secondLatency tally
	closedSeconds Distribution // the latencies of the earlier ones

	method, url string           // of its first request
	landings    map[string]int64 // where its redirects led
	warmedUp    bool

	watched     atomic.Bool // see watcher
	alwaysWatch bool
	wholeInARow int
}

// maxLandings bounds the URLs kept for a step whose redirects lead to many.
const maxLandings = 16

// learn notes what holds for the step whether or not a request is measured.
func (s *stepRecorder) learn(request *sample) {
	if s.url == "" {
		s.method, s.url = request.method, request.url
	}
	s.warmedUp = s.warmedUp || request.warmup
	switch {
	case request.streamed && !request.download:
		s.wholeInARow = 0
	case request.status == 0 || s.wholeInARow >= wholeInARow:
		return
	case request.download:
		s.wholeInARow += downloadWorth
	default:
		s.wholeInARow++
	}
	s.watched.Store(s.alwaysWatch || s.wholeInARow < wholeInARow)
}

func (s *stepRecorder) enter(request *sample, timed bool) {
	s.result.Requests.count(request.outcome, 1)
	s.inSecond.count(request.outcome, 1)
	byOutcome := &s.ok
	if request.outcome == failed {
		byOutcome = &s.failed
		s.failures.add(Failure{request.kind, 1, request.err}, maxStepKinds)
	}
	if timed {
		byOutcome.record(request.latency)
		s.secondLatency.record(request.latency)
		s.firstByte.record(request.firstByte)
	}
	if request.unfollowed {
		s.result.Unfollowed++
	}
	if request.finalURL != request.url && request.finalURL != "" {
		landing := withoutQuery(request.finalURL)
		if s.landings[landing] > 0 || len(s.landings) < maxLandings {
			s.landings[landing]++
		}
	}
}

func (s *stepRecorder) enterTest(name string, passed bool) {
	tidied, known := s.testNames[name]
	if !known {
		tidied = tidy(name)
		if len(s.testNames) < maxStepKinds {
			s.testNames[name] = tidied
		}
	}
	if test := testNamed(&s.result.Tests, tidied); passed {
		test.Passed++
	} else {
		test.Failed++
	}
}

// closeSecond moves the second's requests to the step's timeline, and returns them.
func (s *stepRecorder) closeSecond(second int64) Point {
	point := Point{Requests: s.inSecond, Latency: s.secondLatency.drain()}
	if point.Requests.Scheduled > 0 {
		s.result.Timeline.add(second, point, maxStepPoints)
		s.closedSeconds = s.closedSeconds.plus(point.Latency)
	}
	s.inSecond = Counts{}
	return point
}

// close returns the result of one of the steps.
func (s *stepRecorder) close(steps []*stepRecorder) StepResult {
	step := s.result
	step.OKLatency = s.ok.distribution()
	step.Latency = step.OKLatency.plus(s.failed.distribution())
	step.FirstByte, step.EventGap = s.firstByte.distribution(), s.eventGap.distribution()
	step.Failures = s.failures.sorted()
	step.WarmupOnly = s.warmedUp && step.Requests.Scheduled == 0
	for landing, n := range s.landings {
		if other := s.divertedTo(landing, steps); other != nil {
			step.RedirectedTo = addCounts(step.RedirectedTo, map[string]int64{other.result.Name: n})
		}
	}
	return step
}

// divertedTo returns the other step whose URL a redirect led to, or nil. A form
// that leads on to a later step has done what it should.
func (s *stepRecorder) divertedTo(landing string, steps []*stepRecorder) *stepRecorder {
	page := func(url string) string { return strings.TrimSuffix(publicURL(url), "/") }
	if cmp.Or(s.method, "GET") != "GET" {
		steps = steps[:slices.Index(steps, s)]
	}
	for _, other := range steps {
		if other.url != "" && other.result.Scenario == s.result.Scenario && page(other.url) == page(landing) && page(s.url) != page(landing) {
			return other
		}
	}
	return nil
}

// stepIndex holds the recorders of a bounded number of steps.
type stepIndex struct {
	all      []*stepRecorder
	byKey    map[stepKey]*stepRecorder
	defaults int // keys without a name

	scenarios   []Scenario
	alwaysWatch bool // a threshold depends on the first bytes of bodies
}

func newStepIndex(p *Plan) stepIndex {
	thresholds, _ := parseThresholds(p.Thresholds) // the plan has been validated
	return stepIndex{
		byKey: map[stepKey]*stepRecorder{}, scenarios: p.Mix,
		alwaysWatch: slices.ContainsFunc(thresholds, func(t threshold) bool { return strings.HasPrefix(t.metric.name, "first_byte_") }),
	}
}

func (x *stepIndex) find(key stepKey) *stepRecorder {
	if step := x.byKey[key]; step != nil {
		return step
	}
	if len(x.byKey) >= maxSteps || key.name == "" && x.defaults == maxDefaultSteps {
		key = stepKey{scenario: key.scenario, name: OtherSteps}
		if step := x.byKey[key]; step != nil {
			return step
		}
	}
	if key.name == "" {
		x.defaults++
	}
	scenario := ""
	if len(x.scenarios) > 0 {
		scenario = x.scenarios[key.scenario].Name
	}
	step := x.named(scenario, key.label())
	x.byKey[key] = step
	return step
}

// named returns the recorder of a name, which several keys can share.
func (x *stepIndex) named(scenario, name string) *stepRecorder {
	for _, step := range x.all {
		if step.result.Scenario == scenario && step.result.Name == name {
			return step
		}
	}
	step := &stepRecorder{
		result:   StepResult{Scenario: scenario, Name: name},
		failures: failures{}, testNames: map[string]string{}, landings: map[string]int64{},
		secondLatency: tally{coarse: true}, alwaysWatch: x.alwaysWatch,
	}
	step.watched.Store(true)
	x.all = append(x.all, step)
	return step
}
