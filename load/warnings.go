package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	noticeableLag  = 10 * time.Millisecond // at p99
	noticeableSkew = time.Second           // between a run's start and StartAt, or another shard's
)

// warnings is what could mislead a reader of the figures.
type warnings []string

func (w *warnings) addIf(condition bool, format string, args ...any) {
	if condition {
		*w = append(*w, fmt.Sprintf(format, args...))
	}
}

func (r *Result) warnings() warnings {
	w := r.stepWarnings()
	why := "the generator was too far behind"
	if r.Settings.Concurrency > 0 {
		why = fmt.Sprintf("the cap of %d in flight was full, or %s", r.Settings.Concurrency, why)
	} else if r.Settings.Scenario {
		why = "no user was free, or " + why
	}
	w.addIf(r.Requests.Dropped > 0, "%d starts were dropped because %s; they count as errors, and have no latency", r.Requests.Dropped, why)
	w.addIf(r.Requests.Cancelled > 0, "%d requests were cancelled in flight, and have no latency", r.Requests.Cancelled)
	w.addIf(r.Exhausted, "the run ended early, after %.3g s, because its data or its users had run out", r.SendingSeconds)

	lag := r.Lag.Percentile(99)
	w.addIf(r.Valid && lag > noticeableLag,
		"1%% of starts were made at least %v late: latency includes that, service time does not", lag.Round(time.Millisecond))

	late := r.Start.Sub(r.Settings.StartAt) - time.Duration(r.Settings.WarmupSeconds*float64(time.Second))
	w.addIf(!r.Settings.StartAt.IsZero() && late > noticeableSkew, "the run began %v after its start time", late.Round(time.Second))
	return w
}

func (r *Result) stepWarnings() (w warnings) {
	var responses, unfollowed, unlisted int64
	for _, n := range r.Statuses {
		responses += n
	}
	var unused, redirected, diverted []string
	for _, step := range r.Steps {
		unfollowed += step.Unfollowed
		switch n := step.Requests.Scheduled; {
		case step.Name == OtherSteps:
			unlisted += n
		case n == 0 && !step.WarmupOnly && step.Name != unsentStep:
			unused = append(unused, step.Label())
		case step.Unfollowed > 0 && step.Unfollowed >= step.Requests.OK:
			redirected = append(redirected, step.Label())
		}
		for _, other := range slices.Sorted(maps.Keys(step.RedirectedTo)) {
			if step.RedirectedTo[other] > step.Requests.Scheduled/2 {
				diverted = append(diverted, step.Label()+" to "+other)
			}
		}
	}
	shareOfList := r.Shard.Of > 1 && !r.Settings.Scenario // which may leave some requests to other shards
	w.addIf(len(unused) > 0 && !shareOfList, "%s never ran, so the figures say nothing of it", someSteps(unused))
	w.addIf(unfollowed > responses/2,
		"%.0f%% of responses were 3xx: the figures may describe a redirect rather than the page behind it",
		100*ratio(float64(unfollowed), float64(responses)))
	w.addIf(len(redirected) > 0 && len(r.Steps) > 1, "%s only ever got a 3xx, and never the page behind it", someSteps(redirected))
	w.addIf(len(diverted) > 0, "requests were redirected to another step's URL, as after a failed login: %s", some(diverted))
	w.addIf(unlisted > 0, "there are too many step names or URLs to list: %d requests are under %s", unlisted, OtherSteps)
	return w
}

func someSteps(names []string) string {
	if len(names) == 1 {
		return "step " + names[0]
	}
	return "each of the steps " + some(names)
}

// some lists the first few items.
func some(items []string) string {
	const listed = 5
	if len(items) <= listed {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:listed], ", "), len(items)-listed)
}
