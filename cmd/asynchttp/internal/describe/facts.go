package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/load"
)

// Timing is one of a result's distributions.
type Timing struct {
	Name string
	load.Distribution
}

// Timings returns the distributions that have samples. Unless all are wanted, it
// keeps to those that say something that latency does not.
func Timings(r *load.Result, all bool) []Timing {
	timings := []Timing{{"Latency", r.Latency}}
	add := func(when bool, name string, d load.Distribution) {
		if when && d.Count() > 0 {
			timings = append(timings, Timing{name, d})
		}
	}
	mixed := r.OKLatency.Count() > 0 && r.FailedLatency.Count() > 0
	add(mixed, "Latency, ok", r.OKLatency)
	add(mixed, "Latency, failed", r.FailedLatency)
	add(r.Settings.Model == "open", "Service time", r.Service)
	add(all || r.Events > 0 || r.FirstByte.Mean() < r.Latency.Mean()*9/10, "First byte", r.FirstByte)
	add(true, "Between events", r.EventGap)
	add(all, "Connect", r.Connect)
	add(all, "TLS handshake", r.TLS)
	add(true, "Iteration", r.IterationLatency)
	return timings
}

// Fact is a labelled line about a run.
type Fact struct{ Label, Text string }

// Facts returns what was asked of a run and what came back, apart from times.
func Facts(r *load.Result) []Fact {
	return slices.DeleteFunc([]Fact{
		{"Hosts", Text(strings.Join(r.Hosts, ", "))},
		{"Load", plan(r)},
		{"Requests", counts(r.Requests)},
		{"Iterations", when(r.Iterations.Scheduled > 0, counts(r.Iterations))},
		{"Rate", rate(r)},
		{"Events", when(r.Events > 0, Count(r.Events))},
		{"Statuses", Statuses(r.Statuses)},
		{"Sockets", sockets(r)},
	}, func(f Fact) bool { return f.Text == "" })
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// list joins the parts that are not empty.
func list(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func plan(r *load.Result) string {
	return list(shape(r.Settings),
		when(r.Shard.Of > 1, "of which this is shard "+r.Shard.String()),
		when(r.Merged > 1, CountOf(int64(r.Merged), "shard")+" merged"),
		when(len(r.Trials) > 0, "in one trial of "+Count(int64(len(r.Trials)))))
}

func shape(s load.Settings) string {
	peakRate, peakUsers := s.Rate, s.Concurrency
	for _, stage := range s.Stages {
		peakRate = max(peakRate, stage.Rate)
	}
	for _, stage := range s.Ramp {
		peakUsers = max(peakUsers, stage.Users)
	}
	inFlight := Count(int64(peakUsers)) + " in flight"
	return list(
		when(s.Model != "open" && len(s.Ramp) == 0, inFlight),
		when(len(s.Ramp) > 0, CountOf(int64(len(s.Ramp)), "stage")+" up to "+inFlight),
		when(s.Rate > 0 && len(s.Stages) == 0, Rate(s.Rate)),
		when(len(s.Stages) > 0, CountOf(int64(len(s.Stages)), "stage")+" up to "+Rate(peakRate)),
		when(s.Poisson, "Poisson"),
		when(s.Model == "open" && s.Concurrency > 0, "at most "+inFlight),
		when(s.Count > 0, CountOf(s.Count, "time")),
		when(s.Seconds > 0, "for "+fromSeconds(s.Seconds).String()),
		when(s.WarmupSeconds > 0, "after a warm-up of "+fromSeconds(s.WarmupSeconds).String()),
	)
}

func rate(r *load.Result) string {
	return fmt.Sprintf("%s requests/s over %s%s; bodies: %s read, %s sent",
		threeDigits(r.RPS), Duration(fromSeconds(r.RateSeconds)),
		when(r.Seconds > 1.1*r.RateSeconds, ", and the last ended at "+Duration(fromSeconds(r.Seconds))),
		byteSize(r.BytesRead), byteSize(r.BytesSent))
}

func counts(c load.Counts) string {
	return fmt.Sprintf("%s: %s ok, %s failed, %s dropped, %s cancelled",
		Count(c.Scheduled), Count(c.OK), Count(c.Failed), Count(c.Dropped), Count(c.Cancelled))
}

// Statuses lists responses by status.
func Statuses(byStatus map[int]int64) string {
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(byStatus)) {
		parts = append(parts, fmt.Sprintf("%d (%s)", status, Count(byStatus[status])))
	}
	return cmp.Or(list(parts...), "no responses")
}

func sockets(r *load.Result) string {
	return Text(list(
		Count(r.Sockets)+" opened"+when(r.Settings.WarmupSeconds > 0, " after the warm-up"),
		list(slices.Sorted(maps.Keys(r.Protocols))...),
		"peak of "+Count(r.PeakInFlight)+" in flight",
		CountOf(r.Resends, "resend"),
		when(r.Redirects > 0, CountOf(r.Redirects, "redirect")),
	))
}
