package load

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// trialAt returns a run at a rate, with one request of the given latency.
func trialAt(rate float64, latency time.Duration) *Result {
	r := synthetic(Shard{0, 1}, time.Second, latency)
	r.Settings.Rate = rate
	_ = r.Judge("p99<100ms")
	return r
}

// searchUpTo searches a server that is slow above a capacity, from a generator
// that is invalid above another. The trials numbered in hiccups are slow too.
func searchUpTo(capacity, generator float64, hiccups ...int) *Result {
	s := search{lowestRate: 0.5}
	for rate := float64(FirstTrialRate); ; {
		r := trialAt(rate, time.Millisecond)
		if rate > capacity || slices.Contains(hiccups, len(s.trials)+1) {
			r = trialAt(rate, 500*time.Millisecond)
		}
		if rate > generator {
			r.Valid, r.Invalid = false, []string{"the generator fell behind"}
		}
		rate = s.next(r)
		if rate == 0 {
			return s.result(r)
		}
	}
}

func TestASearchComesWithinATwentiethInTwelveTrials(t *testing.T) {
	for capacity := 7.0; capacity < 400_000; capacity *= 1.37 {
		r := searchUpTo(capacity, 1.5*capacity)
		between(t, "rate", r.MaxRate, capacity/searchPrecision, capacity)
		between(t, fmt.Sprint("trials for ", capacity), int64(len(r.Trials)), 2, 12)
		equal(t, "the trial reported", reread(t, r).Settings.Rate, r.MaxRate)
		equal(t, "limited by the generator", r.GeneratorLimited, false)
	}
}

func TestAHiccupDoesNotCapASearch(t *testing.T) {
	for _, trial := range []int{1, 2, 3} {
		between(t, "rate", searchUpTo(3700, 1e6, trial).MaxRate, 3700/searchPrecision, 3700)
	}
}

func TestASearchSaysWhenTheGeneratorWasTheLimitOrNothingPassed(t *testing.T) {
	r := searchUpTo(1e6, 3000)
	between(t, "rate", r.MaxRate, 2850, 3000)
	contains(t, fmt.Sprint(r.GeneratorLimited, r.Warnings), "true [the generator was the limit")

	r = searchUpTo(0, 1e6)
	equal(t, "rate and trials", fmt.Sprint(r.MaxRate, len(r.Trials)), "0 5")
	refused(t, r.Err(), "threshold p99<100ms failed")
}

func TestAFailureIsPutDownToTheGeneratorIfMuchOfItIsLag(t *testing.T) {
	const ms = time.Millisecond
	for lag, want := range map[time.Duration]bool{0: false, 20 * ms: false, 60 * ms: true} {
		r := trialAt(1, 200*ms)
		r.Lag = trialAt(1, lag).Latency
		equal(t, lag.String(), r.generatorLimited(), want)
	}
}

func TestFindRateCountsQuickRefusalsAgainstARateAndKeepsItsBestWhenInterrupted(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var served atomic.Int64
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch n := served.Add(1); { // the trials have 5, 20 and 10
		case n > 25:
			interrupt()
		case n > 22:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r, err := FindRate(ctx, Plan{Requests: []Step{get(s.url)}, Rate: 5, Duration: time.Second, Thresholds: []string{"p99<1h"}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "outcome", fmt.Sprint(reread(t, r).MaxRate, r.Interrupted, len(r.Trials)), "5 true 2")
	equal(t, "reason", r.Trials[1].Reason, "threshold error_rate<1% failed: 15%")
}

func TestASearchRefusesWhatItCannotVary(t *testing.T) {
	limit := []string{"p99<1s"}
	for want, plan := range map[string]Plan{
		"Thresholds must say":     {},
		"Thresholds cannot limit": {Thresholds: []string{"rps>5"}},
		"Count cannot":            {Thresholds: limit, Count: 5},
		"Stages cannot":           {Thresholds: limit, Stages: []Stage{{time.Second, 5}}},
		"Shard cannot":            {Thresholds: limit, Shard: Shard{0, 2}},
	} {
		plan.Requests = []Step{get("http://a.test")}
		_, err := FindRate(t.Context(), plan)
		refused(t, err, want)
	}
}

func TestASearchWhoseDataRunsOutBeforeAPassFails(t *testing.T) {
	s := serve(t, answer)
	rows := NewRows([]string{"/a", "/b"})
	r, err := FindRate(t.Context(), Plan{Rate: 50, Duration: time.Hour, Thresholds: []string{"p99<1h"}, Scenario: func(u *User) error {
		path, err := rows.Take()
		if err == nil {
			_, err = u.Do(get(s.url + path))
		}
		return err
	}})
	equal(t, "error", err, nil)
	refused(t, reread(t, r).Err(), "ran out before any rate had passed")
}
