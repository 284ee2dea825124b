package describe

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp/load"
)

// Comparison is two results side by side.
type Comparison struct {
	Old, New Side
	Verdicts []load.Verdict
}

// Side is one of them.
type Side struct {
	File string
	*load.Result
}

// Summary says which run it is.
func (s Side) Summary() string {
	return Text(list(s.File+": "+s.Settings.Name, s.Start.UTC().Format("2 Jan 2006 15:04 UTC"), plan(s.Result)))
}

// Change is one figure of both results.
type Change struct {
	Name, Old, New, By string
	Trend              string // "better", "worse", or "" for a change too small to remark on
}

// Group is the changes of the whole run, or of one step.
type Group struct {
	Name    string // "" for the whole run
	Changes []Change
}

// Groups returns the whole run's figures, and then each step's if there are several.
func (c Comparison) Groups() []Group {
	a, b := c.Old, c.New
	groups := []Group{{"", slices.Concat(
		rateChange("Highest rate", a.MaxRate, b.MaxRate),
		rateChange("Rate", a.RPS, b.RPS),
		errorChange("Errors", a.Requests, b.Requests),
		errorChange("Iteration errors", a.Iterations, b.Iterations),
		timeChanges("Latency ", a.Latency, b.Latency, 50, 90, 95, 99, 100),
	)}}
	whole := &groups[0].Changes
	if a.Requests.Failed+b.Requests.Failed > 0 {
		*whole = append(*whole, timeChanges("Latency, ok, ", a.OKLatency, b.OKLatency, 50, 99)...)
	}
	if a.FirstByte.Count() > 0 && b.FirstByte.Count() > 0 {
		*whole = append(*whole, timeChanges("First byte ", a.FirstByte, b.FirstByte, 99)...)
	}
	*whole = slices.Concat(*whole,
		timeChanges("Between events ", a.EventGap, b.EventGap, 99),
		timeChanges("Iteration ", a.IterationLatency, b.IterationLatency, 50, 99))
	if len(a.Steps) < 2 && len(b.Steps) < 2 {
		return groups
	}
	for _, step := range slices.Concat(b.Steps, a.Steps) {
		if name := step.Label(); !slices.ContainsFunc(groups, func(g Group) bool { return g.Name == name }) {
			from, to := stepNamed(a.Result, name), stepNamed(b.Result, name)
			groups = append(groups, Group{name, slices.Concat(
				timeChanges("", from.Latency, to.Latency, 50, 99), errorChange("errors", from.Requests, to.Requests))})
		}
	}
	return groups
}

func stepNamed(r *load.Result, label string) load.StepResult {
	if i := slices.IndexFunc(r.Steps, func(s load.StepResult) bool { return s.Label() == label }); i >= 0 {
		return r.Steps[i]
	}
	return load.StepResult{}
}

// Changes smaller than these are mostly noise: a ratio's, and an error rate's.
const (
	notableRatio  = 0.05
	notableErrors = 0.001
)

func trend(worsening, notable float64) string {
	return when(worsening >= notable, "worse") + when(worsening <= -notable, "better")
}

func signedPercent(share float64) string {
	return fmt.Sprintf("%+.*f%%", max(0, min(1, 2-int(math.Log10(100*math.Abs(share)+1)))), 100*share)
}

func rateChange(name string, from, to float64) []Change {
	if from == 0 && to == 0 {
		return nil
	}
	change := Change{Name: name, Old: Rate(from), New: Rate(to)}
	if from > 0 {
		change.By, change.Trend = signedPercent(to/from-1), trend(1-to/from, notableRatio)
	}
	return []Change{change}
}

func errorChange(name string, from, to load.Counts) []Change {
	if from.Scheduled == 0 && to.Scheduled == 0 {
		return nil
	}
	change := Change{Name: name, Old: "-", New: "-"}
	if from.Scheduled > 0 {
		change.Old = Percent(from.ErrorRate())
	}
	if to.Scheduled > 0 {
		change.New = Percent(to.ErrorRate())
	}
	if by := to.ErrorRate() - from.ErrorRate(); by != 0 && from.Scheduled > 0 && to.Scheduled > 0 {
		change.By, change.Trend = fmt.Sprintf("%+.2f pt", 100*by), trend(by, notableErrors)
	}
	return []Change{change}
}

func timeChanges(prefix string, from, to load.Distribution, percentiles ...float64) (changes []Change) {
	if from.Count() == 0 && to.Count() == 0 {
		return nil
	}
	for _, p := range percentiles {
		change := Change{Name: prefix + strings.Replace(fmt.Sprint("p", p), "p100", "max", 1), Old: Figure(from, p), New: Figure(to, p)}
		if from.Count() > 0 && to.Count() > 0 {
			by := to.Percentile(p).Seconds()/max(from.Percentile(p), time.Microsecond).Seconds() - 1
			change.By, change.Trend = signedPercent(by), trend(by, notableRatio)
		}
		changes = append(changes, change)
	}
	return changes
}

// Warnings returns what makes the two runs hard to compare.
func (c Comparison) Warnings() (warnings []string) {
	a, b := c.Old, c.New
	for _, side := range []Side{a, b} {
		if side.Interrupted || !side.Valid || side.Breakdown() != "" {
			outcome, reason := Judge(side.Result)
			warnings = append(warnings, fmt.Sprintf("%s is %s: %s", side.File, outcome, reason))
		}
	}
	searches := len(a.Trials) > 0 && len(b.Trials) > 0
	return slices.DeleteFunc(append(warnings,
		when(shape(a.Settings) != shape(b.Settings) && !searches, "the runs had different loads"),
		when(a.Hosts != nil && b.Hosts != nil && !slices.Equal(a.Hosts, b.Hosts),
			"the runs went to different hosts: "+strings.Join(a.Hosts, ", ")+", then "+strings.Join(b.Hosts, ", ")),
		when(a.Format != b.Format, "the rate in a file of format 1 includes the wait for the last reply, so it may read lower"),
	), func(warning string) bool { return warning == "" })
}

// Judge returns the comparison's outcome, and the reason for it. With
// thresholds it is a gate, which an unsound run does not pass.
func (c Comparison) Judge() (Outcome, string) {
	breakdown, missed := c.New.Breakdown(), missed(c.Verdicts)
	switch {
	case len(c.Verdicts) == 0:
		return "", ""
	case !c.Old.Valid || !c.New.Valid:
		return Invalid, "a run's figures describe its machine, not the server"
	case c.New.Interrupted:
		return Failed, list("the new run was interrupted", missed)
	case breakdown != "" || missed != "":
		return Failed, list(when(breakdown != "", "in the new run "+breakdown), missed)
	case c.New.Requests.Errors() > 0:
		return WithErrors, list(Percent(c.New.Requests.ErrorRate())+" errors in the new run", met(c.Verdicts))
	}
	return Fine, met(c.Verdicts)
}
