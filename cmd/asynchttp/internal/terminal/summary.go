package terminal

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/load"
)

const maxSteps = 8

var columns = describe.Columns{50, 90, 99, 99.9}

// Summary prints a result, with more percentiles and timings if asked.
func Summary(w io.Writer, r *load.Result, detailed bool) {
	var t text
	t.line("%s", clip(r.Settings.Name, width))
	t.trials(r)
	for _, fact := range describe.Facts(r) {
		t.wrapped(fact.Label, fact.Text)
	}
	t.line("")
	t.row("", 17, columns.Names()...)
	for _, timing := range describe.Timings(r, detailed) {
		t.row(timing.Name, 17, columns.Figures(timing.Distribution)...)
	}
	if detailed {
		t.ladder(r.Latency)
	}
	t.scenarios(r.Scenarios)
	if len(r.Steps) > 1 {
		t.steps(r.Steps)
	}
	t.failures(r)

	t.line("")
	t.verdicts(r.Thresholds)
	t.notes("Warning", r.Warnings)
	t.notes("Invalid", r.Invalid)
	outcome, reason := describe.Judge(r)
	t.line("%s: %s", outcome, reason)
	t.printTo(w)
}

// trials prints a search's trials by rate, with a bar for each p99.
func (t *text) trials(r *load.Result) {
	if len(r.Trials) == 0 {
		return
	}
	const longestBar = 18
	logP99 := func(trial load.Trial) float64 { return math.Log1p(1000 * trial.Latency.Percentile(99).Seconds()) }
	slowest := logP99(slices.MaxFunc(r.Trials, func(a, b load.Trial) int { return cmp.Compare(logP99(a), logP99(b)) }))
	const format = "  %9s %9s %8s %8s %8s  %-9s %s"
	t.line(format, "Trial", "achieved", "errors", "p50", "p99", "", "p99, on a log scale")
	for _, trial := range slices.SortedFunc(slices.Values(r.Trials), func(a, b load.Trial) int { return cmp.Compare(a.Rate, b.Rate) }) {
		bar := strings.Repeat("▇", 1+int((longestBar-1)*logP99(trial)/max(slowest, 1)))
		t.line(format, describe.Rate(trial.Rate), describe.Rate(trial.RPS), describe.Percent(trial.Requests.ErrorRate()),
			describe.Figure(trial.Latency, 50), describe.Figure(trial.Latency, 99), describe.TrialVerdict(r, trial), bar)
	}
	t.line("")
}

func (t *text) ladder(latency load.Distribution) {
	var names, times []string
	for _, p := range []float64{0, 10, 25, 75, 95, 99.99} {
		names, times = append(names, fmt.Sprint("p", p)), append(times, describe.Figure(latency, p))
	}
	names[0] = "min"
	t.line("")
	t.row("", 17, names...)
	t.row("Latency", 17, times...)
}

func (t *text) scenarios(scenarios []load.ScenarioResult) {
	if len(scenarios) == 0 {
		return
	}
	t.line("")
	t.row("Iterations by scenario", 27, "weight", "ok", "failed", "p50", "p99")
	for _, s := range scenarios {
		t.row(s.Name, 27, describe.Count(int64(s.Weight)), describe.Count(s.Iterations.OK), describe.Count(s.Iterations.Failed),
			describe.Figure(s.IterationLatency, 50), describe.Figure(s.IterationLatency, 99))
	}
}

// steps prints the steps in order, or the slowest where there are too many.
func (t *text) steps(steps []load.StepResult) {
	title := "Step"
	if len(steps) > maxSteps {
		title = fmt.Sprintf("Slowest %d of %d steps", maxSteps, len(steps))
		steps = slices.SortedStableFunc(slices.Values(steps), func(a, b load.StepResult) int {
			return cmp.Compare(b.Latency.Percentile(99), a.Latency.Percentile(99))
		})[:maxSteps]
	}
	t.line("")
	t.row(title, 37, "ok", "failed", "p50", "p99")
	for _, step := range steps {
		t.row(step.Label(), 37, describe.Count(step.Requests.OK), describe.Count(step.Requests.Failed),
			describe.Figure(step.Latency, 50), describe.Figure(step.Latency, 99))
	}
}

func (t *text) failures(r *load.Result) {
	var texts []string
	for _, failure := range describe.Failures(r) {
		failure.Step = clip(failure.Step, width/2)
		line := failure.String()
		if failure.Err != nil && !strings.HasPrefix(failure.Kind, "status ") { // a status says it all
			line += " (" + clip(describe.Cause(failure.Err), 3*width) + ")"
		}
		texts = append(texts, line)
	}
	var passed, failed int64
	for _, step := range r.Steps {
		for _, test := range step.Tests {
			passed, failed = passed+test.Passed, failed+test.Failed
		}
	}
	if len(texts) > 0 || passed+failed > 0 {
		t.line("")
	}
	if passed+failed > 0 {
		t.wrapped("Tests", describe.Count(passed)+" passed, "+describe.Count(failed)+" failed")
	}
	t.notes("Error", texts)
}
