package main

import (
	"math"
	"slices"
	"time"
)

// sample is one measurement. What a program does not report is zero.
type sample struct {
	Requests      int64
	CPU, Elapsed  time.Duration
	P50, P90, P99 time.Duration
	Allocs        uint64
	MaxRate       float64 // that a search found, in so many trials
	Trials        int64
	RSS, Heap     uint64 // peak bytes; only Go children report a heap, and Allocs with it

	Figures map[string]float64 // that belong to one row; see figure
}

// metric is a figure that a sample gives, or NaN where it has none.
type metric struct {
	name string
	of   func(sample) float64
}

var (
	cpu    = metric{"CPU µs/request", func(s sample) float64 { return in(s.CPU, time.Microsecond) / known(s.Requests) }}
	rate   = metric{"requests/s", func(s sample) float64 { return known(s.Requests) / s.Elapsed.Seconds() }}
	p50    = metric{"p50 ms", func(s sample) float64 { return in(s.P50, time.Millisecond) }}
	p90    = metric{"p90 ms", func(s sample) float64 { return in(s.P90, time.Millisecond) }}
	p99    = metric{"p99 ms", func(s sample) float64 { return in(s.P99, time.Millisecond) }}
	rss    = metric{"peak RSS MB", func(s sample) float64 { return known(s.RSS) / 1e6 }}
	heap   = metric{"peak heap MB", func(s sample) float64 { return known(s.Heap) / 1e6 }}
	busy   = metric{"% of a core", func(s sample) float64 { return 100 * s.CPU.Seconds() / s.Elapsed.Seconds() }}
	allocs = metric{"allocations", func(s sample) float64 {
		if s.Heap == 0 {
			return math.NaN()
		}
		// To one decimal, which hides the few that a batch makes for itself.
		return math.Round(10*float64(s.Allocs)/known(s.Requests)) / 10
	}}
)

// figure returns the metric that a measurement has put in Figures under name.
func figure(name string) metric {
	return metric{name, func(s sample) float64 {
		if value, ok := s.Figures[name]; ok {
			return value
		}
		return math.NaN()
	}}
}

func known[N ~int64 | uint64](n N) float64 {
	if n == 0 {
		return math.NaN()
	}
	return float64(n)
}

func in(d, unit time.Duration) float64 { return known(d) / float64(unit) }

// median returns a cell's figure, or NaN if the cell has none.
func (rs results) median(cell string, m metric) float64 {
	r := rs[cell]
	if r == nil || r.err != nil {
		return math.NaN()
	}
	var values []float64
	for _, s := range r.samples {
		values = append(values, m.of(s))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// target bounds a cell's figure, or its ratio to another cell's.
type target struct {
	cell      string
	metric    metric
	low, high float64
	peers     []string // the ratio is to the lowest figure of these
}

func atMost(c client, m metric, high float64, peers ...client) target {
	return between(c, m, 0, high, peers...)
}

func atLeast(c client, m metric, low float64, peers ...client) target {
	return between(c, m, low, math.Inf(1), peers...)
}

func between(c client, m metric, low, high float64, peers ...client) target {
	t := target{cell: c.name, metric: m, low: low, high: high}
	for _, p := range peers {
		t.peers = append(t.peers, p.name)
	}
	return t
}

// measured returns the figure that the target bounds, or NaN if a cell is lacking.
func (t target) measured(rs results) float64 {
	figure := rs.median(t.cell, t.metric)
	if len(t.peers) == 0 {
		return figure
	}
	lowest := math.Inf(1)
	for _, p := range t.peers {
		lowest = min(lowest, rs.median(p, t.metric))
	}
	return figure / lowest
}

type verdict string

const (
	met        verdict = "met"
	missed     verdict = "**missed**"
	failed     verdict = "**failed**"
	unmeasured verdict = "not measured"
)

func (t target) judge(rs results) verdict {
	figure := t.measured(rs)
	switch {
	case rs.failed():
		return failed
	case math.IsNaN(figure):
		return unmeasured
	case t.low <= figure && figure <= t.high:
		return met
	}
	return missed
}

func (rs results) failed() bool {
	for _, r := range rs {
		if r.failed() {
			return true
		}
	}
	return false
}
