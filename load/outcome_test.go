package load

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

// steps returns a scenario that sends them in order, until one fails.
func steps(all ...Step) func(*User) error {
	return func(u *User) error {
		for _, step := range all {
			if _, err := u.Do(step); err != nil {
				return err
			}
		}
		return nil
	}
}

func downAt(path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
}

func TestARunThatMostlyFailsDoesNotPassUnlessAThresholdAllowsIt(t *testing.T) {
	s := serve(t, downAt("/down"))
	up, down := named("up", s.url), named("down", s.url+"/down")
	list := mustRun(t, Plan{Requests: []Step{up, down, down, down}, Count: 8})
	flow := mustRun(t, Plan{Scenario: steps(up, up, up, down), Count: 2})
	for _, c := range []struct {
		result          *Result
		threshold, want string
	}{
		{list, "p90<1h", "most requests failed: 75%"},
		{list, "up:errors<90%", "most requests failed: 75%"},
		{list, "errors>60%", "most requests failed: 75%"},
		{list, "errors<80%", ""},
		{flow, "p90<1h", "most iterations failed: 100%"},
		{flow, "errors<30%", "most iterations failed: 100%"},
		{flow, "iteration_errors<=100%", ""},
	} {
		equal(t, "Judge", c.result.Judge(c.threshold), nil)
		equal(t, c.threshold+" is met", c.result.Thresholds[0].Passed, true)
		equal(t, c.threshold, c.result.Breakdown(), c.want)
		equal(t, c.threshold+": Err is nil", c.result.Err() == nil, c.want == "")
	}
}

func TestAStepThatNeverRanHasARowAndTheRunDoesNotPass(t *testing.T) {
	t.Parallel()
	s := serve(t, answer)
	plan := Plan{Concurrency: 2, Duration: 500 * time.Millisecond, Steps: []string{"home", "pay"}, Scenario: func(u *User) error {
		_, _ = u.Do(named("home", s.url))
		return u.Think(time.Hour)
	}}
	r := mustRun(t, plan)
	equal(t, "last row", r.Steps[1].Name, "pay")
	contains(t, fmt.Sprint(r.Warnings), "step pay never ran")
	refused(t, r.Err(), "no iteration finished")

	plan.Steps = plan.Steps[:1]
	r = mustRun(t, plan)
	equal(t, "with only a pause left", r.Iterations, Counts{Scheduled: 2, OK: 2})
	equal(t, "which is not timed", r.IterationLatency.Count(), 0)
}

func TestTheRateIgnoresStragglersButNotABacklog(t *testing.T) {
	const gap = 5 * time.Millisecond // 200 a second, for 2 s
	for name, c := range map[string]struct {
		latency func(i int) time.Duration
		want    float64
	}{
		"one slow reply": {func(i int) time.Duration { return time.Millisecond + time.Duration(i/399)*8*time.Second }, 200},
		"all slow":       {func(int) time.Duration { return 3 * time.Second }, 200},
		"a backlog":      {func(i int) time.Duration { return time.Duration(i) * 3 * gap }, 50},
	} {
		var samples []sample
		for i := range 400 {
			samples = append(samples, sample{ended: time.Duration(i)*gap + c.latency(i), latency: c.latency(i)})
		}
		rate := throughput{scheduled: true}
		for i, s := range samples {
			if s.ended > 2*time.Second && !rate.stopped {
				rate.stop(2*time.Second, len(samples)-i)
			}
			rate.add(&s, len(samples)-i-1)
		}
		between(t, name, 400/rate.seconds(samples[399].ended.Seconds()), c.want*0.99, c.want*1.01)
	}
}

func TestOneSlowReplyDoesNotLowerTheRateInEitherModel(t *testing.T) {
	for name, plan := range map[string]Plan{"open": {Rate: 200}, "closed": {Concurrency: 4}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var first atomic.Bool
			s := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if !first.Swap(true) {
					hang(w, r)
				}
			})
			plan.Requests, plan.Duration, plan.Client.Timeouts.Total = []Step{get(s.url)}, 500*time.Millisecond, 3*time.Second
			r := mustRun(t, plan)
			between(t, "length", r.Seconds, 3, 60)
			between(t, "time of the rate", r.RateSeconds, 0.5, 1.5)
		})
	}
}

func TestAPercentilesRankIsRoundedUp(t *testing.T) {
	for _, c := range []struct {
		fast, slow int
		p          float64
		want       time.Duration
	}{
		{50, 1, 99, 2 * time.Millisecond},
		{99, 1, 99, time.Millisecond},
		{999, 1, 99.9, time.Millisecond},
		{998, 1, 99.9, 2 * time.Millisecond},
		{7, 93, 7, time.Millisecond},
		{1, 1, 50, time.Millisecond},
		{1, 2, 34, 2 * time.Millisecond},
	} {
		latencies := append(slices.Repeat([]time.Duration{time.Millisecond}, c.fast), slices.Repeat([]time.Duration{2 * time.Millisecond}, c.slow)...)
		equal(t, fmt.Sprint(c), synthetic(Shard{0, 1}, 1, latencies...).Latency.Percentile(c.p), c.want)
	}
}

func TestRedirectsThatHideAFailedLoginEarnAWarning(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/cart":
			http.Redirect(w, r, "/login?next=cart", http.StatusFound)
		case "/order":
			http.Redirect(w, r, "/thanks", http.StatusSeeOther)
		}
	})
	order := Step{Name: "order", Request: asynchttp.Request{Method: "POST", URL: s.url + "/order"}, Expect: []int{200, 303}}
	plan := Plan{Count: 3, Scenario: steps(named("login", s.url+"/login"), named("cart", s.url+"/cart"), order, named("thanks", s.url+"/thanks"))}
	equal(t, "unfollowed", fmt.Sprint(mustRun(t, plan).Warnings), "[step cart only ever got a 3xx, and never the page behind it]")
	plan.Client.MaxRedirects = 5
	equal(t, "followed", fmt.Sprint(mustRun(t, plan).Warnings), "[requests were redirected to another step's URL, as after a failed login: cart to login]")
}

func TestAResultNamesEveryHostThatWasAsked(t *testing.T) {
	far := serve(t, answer)
	near := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, far.url+"/x", http.StatusFound) })
	plan := Plan{Count: 2, Requests: []Step{get(strings.Replace(near.url, "//", "//me:pw@", 1) + "?a=b")}}
	plan.Client.MaxRedirects = 1
	equal(t, "hosts", fmt.Sprint(mustRun(t, plan).Hosts), fmt.Sprint(slices.Sorted(slices.Values([]string{near.url, far.url}))))

	var many hosts
	for i := range 100 {
		many.add(fmt.Sprint("http://a.test:1", strings.Repeat("0", i)))
	}
	equal(t, "the rest", fmt.Sprint(many.sorted()[maxHosts:]), "["+OtherSteps+"]")
}

func TestATemplateStandsInForASecretPath(t *testing.T) {
	step := Step{Template: "/reset/{password}", Request: asynchttp.Request{URL: serve(t, hang).url + "/reset/SECRET"}}
	step.Request.Timeouts.Total = 10 * time.Millisecond
	for _, plan := range []Plan{{Count: 1, Requests: []Step{step}}, {Count: 1, Scenario: steps(step)}} {
		r := mustRun(t, plan)
		equal(t, "name", r.Steps[0].Name, "GET /reset/{password}")
		failure := r.Steps[0].Failures[0].Err.Error()
		contains(t, failure, "/reset/{password}")
		equal(t, "a leak", strings.Contains(written(t, r)+failure, "SECRET"), false)
	}
}
