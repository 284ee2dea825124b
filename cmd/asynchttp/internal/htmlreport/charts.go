package htmlreport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/load"
)

// charts holds what page.js draws, by the data-chart attribute of its place.
type charts map[string]chart

// chart plots lines against one of Seconds, Percentiles and Rates.
type chart struct {
	Seconds     []float64 `json:"seconds,omitempty"`
	Percentiles []float64 `json:"percentiles,omitempty"`
	Rates       []float64 `json:"rates,omitempty"`
	Unit        string    `json:"unit"`
	Lines       []line    `json:"lines"`
}

const (
	counts = "count"
	times  = "time" // in milliseconds
)

type line struct {
	Label  string     `json:"label"`
	Colour string     `json:"colour"`
	Values []*float64 `json:"values"` // nil where there was no sample
	Dashed bool       `json:"dashed,omitempty"`
	Dots   bool       `json:"dots,omitempty"`
	Sparse bool       `json:"sparse,omitempty"` // it is drawn across its gaps
}

func plot[Item any](label, colour string, items []Item, value func(Item) *float64) line {
	l := line{Label: label, Colour: colour, Values: make([]*float64, len(items))}
	for i, item := range items {
		l.Values[i] = value(item)
	}
	return l
}

func (l line) dashed() line {
	l.Dashed = true
	return l
}

func milliseconds(d load.Distribution, percentile float64) *float64 {
	if d.Count() == 0 {
		return nil
	}
	return new(float64(d.Percentile(percentile)) / float64(time.Millisecond))
}

// timeline draws the points of one.
type timeline []load.Point

func timelineOf(t load.Timeline) timeline {
	return slices.DeleteFunc(slices.Clone(t.Points), func(p load.Point) bool { return p.Seconds <= 0 })
}

func (t timeline) chart(unit string, lines ...line) chart {
	c := chart{Unit: unit, Lines: lines}
	for _, p := range t {
		c.Seconds = append(c.Seconds, p.At+p.Seconds)
	}
	return c
}

func (t timeline) plot(label, colour string, value func(load.Point) float64) line {
	return plot(label, colour, t, func(p load.Point) *float64 { return new(value(p)) })
}

func (t timeline) percentile(percentile float64, colour string) line {
	return plot(fmt.Sprint("p", percentile), colour, t, func(p load.Point) *float64 { return milliseconds(p.Latency, percentile) })
}

func okRate(p load.Point) float64      { return float64(p.Requests.OK) / p.Seconds }
func failedRate(p load.Point) float64  { return float64(p.Requests.Failed) / p.Seconds }
func droppedRate(p load.Point) float64 { return float64(p.Requests.Dropped) / p.Seconds }

func (t timeline) latency() chart {
	return t.chart(times, t.percentile(99, "amber"), t.percentile(95, "blue"), t.percentile(50, "teal"))
}

func runCharts(r *load.Result) charts {
	t := timelineOf(r.Timeline)
	rates := []line{t.plot("all", "blue", load.Point.RPS), t.plot("ok", "teal", okRate)}
	if r.Settings.Model == "open" {
		label := "target"
		if r.Iterations.Scheduled > 0 {
			label = "target, in iterations"
		}
		target := func(p load.Point) float64 { return r.Settings.RateAt(p.At+p.Seconds/2) / float64(r.Shard.Of) }
		rates = append(rates, t.plot(label, "quiet", target).dashed())
	}
	curves := []curve{{"latency", "blue", r.Latency}}
	if r.Settings.Model == "open" {
		curves = append(curves, curve{"service time", "teal", r.Service})
	}
	if r.FirstByte.Count() > 0 && r.FirstByte.Mean() < r.Latency.Mean()*99/100 {
		curves = append(curves, curve{"first byte", "amber", r.FirstByte})
	}
	all := charts{
		"rate":      t.chart(counts, rates...),
		"latency":   t.latency(),
		"in-flight": t.chart(counts, t.plot("mean", "blue", load.Point.InFlight)),
		"errors":    t.chart(counts, t.plot("dropped", "amber", droppedRate), t.plot("failed", "red", failedRate)),
		"curve":     curveChart(curves...),
	}
	for i, step := range r.Steps {
		t := timelineOf(step.Timeline)
		all[fmt.Sprint("step-rate-", i)] = t.chart(counts, t.plot("failed/s", "red", failedRate), t.plot("ok/s", "teal", okRate))
		all[fmt.Sprint("step-latency-", i)] = t.latency()
	}
	all["trial-latency"], all["trial-rate"] = trialCharts(r.Trials)
	return all
}

// curve is a distribution to be drawn by percentile.
type curve struct {
	label, colour string
	load.Distribution
}

func curveChart(curves ...curve) chart {
	c := chart{Unit: times}
	longest := slices.MaxFunc(curves, func(a, b curve) int { return cmp.Compare(a.Count(), b.Count()) })
	for _, point := range longest.Curve() {
		c.Percentiles = append(c.Percentiles, point.Percentile)
	}
	for _, curve := range slices.Backward(curves) { // so that the first is on top
		c.Lines = append(c.Lines, plot(curve.label, curve.colour, c.Percentiles, func(p float64) *float64 { return milliseconds(curve.Distribution, p) }))
	}
	return c
}

func trialCharts(trials []load.Trial) (latency, rate chart) {
	trials = slices.SortedFunc(slices.Values(trials), func(a, b load.Trial) int { return cmp.Compare(a.Rate, b.Rate) })
	latency.Unit, rate.Unit = times, counts
	for _, trial := range trials {
		latency.Rates = append(latency.Rates, trial.Rate)
	}
	rate.Rates = latency.Rates
	marked := func(label string, value func(load.Trial) *float64) []line {
		dots := func(label, colour string, passed bool) line {
			l := plot(label, colour, trials, func(t load.Trial) *float64 {
				if t.Passed != passed {
					return nil
				}
				return value(t)
			})
			l.Dots = true
			return l
		}
		return []line{plot(label, "blue", trials, value), dots("passed", "green", true), dots("failed", "red", false)}
	}
	latency.Lines = marked("p99", func(t load.Trial) *float64 { return milliseconds(t.Latency, 99) })
	rate.Lines = marked("ok a second", func(t load.Trial) *float64 {
		if t.Requests.OK == 0 || t.Latency.Count() == 0 { // which a log scale has no place for
			return nil
		}
		return new(t.RPS * float64(t.Requests.OK) / float64(t.Latency.Count()))
	})
	return latency, rate
}

func comparisonCharts(c describe.Comparison) charts {
	return charts{
		"curve":   curveChart(curve{"new", "blue", c.New.Latency}, curve{"old", "quiet", c.Old.Latency}),
		"rate":    overlay(c, counts, func(p load.Point) *float64 { return new(p.RPS()) }),
		"latency": overlay(c, times, func(p load.Point) *float64 { return milliseconds(p.Latency, 99) }),
		"errors":  overlay(c, counts, func(p load.Point) *float64 { return new(failedRate(p) + droppedRate(p)) }),
	}
}

// overlay draws a figure of both runs over time. Their points need not coincide.
func overlay(c describe.Comparison, unit string, value func(load.Point) *float64) chart {
	moments := map[float64]bool{}
	byMoment := func(r *load.Result) func(float64) *float64 {
		values := map[float64]*float64{}
		for _, p := range timelineOf(r.Timeline) {
			values[p.At+p.Seconds], moments[p.At+p.Seconds] = value(p), true
		}
		return func(at float64) *float64 { return values[at] }
	}
	before, after := byMoment(c.Old.Result), byMoment(c.New.Result)
	seconds := slices.Sorted(maps.Keys(moments))
	lines := []line{plot("old", "quiet", seconds, before), plot("new", "blue", seconds, after)}
	lines[0].Sparse, lines[1].Sparse = true, true
	return chart{Seconds: seconds, Unit: unit, Lines: lines}
}
