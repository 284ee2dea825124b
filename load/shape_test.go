package load

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

func shopMix(url string) []Scenario {
	return []Scenario{
		{Name: "browse", Weight: 3, Run: steps(named("login", url), named("item", url)), Steps: []string{"login", "item"}},
		{Name: "buy", Run: func(u *User) error {
			_, _ = u.Do(named("login", url))
			u.Check("has a token", true)
			_, err := u.Do(named("pay", url+"/down"))
			return err
		}},
	}
}

func TestAMixSharesTheStartsByWeightAndMergesExactly(t *testing.T) {
	plan := Plan{Mix: shopMix(serve(t, downAt("/down")).url), Concurrency: 3, Count: 80, Thresholds: []string{
		"browse:errors<=0", "buy:iteration_errors>=100%", "buy/pay:errors>=100%", "login:ok_max<1h", "item:first_byte_p99<1h",
	}}
	whole := mustRun(t, plan)
	var shards []*Result
	for i := range 2 {
		plan.Shard = Shard{i, 2}
		shards = append(shards, reread(t, mustRun(t, plan)))
	}
	for _, r := range []*Result{whole, mustMerge(t, shards...)} {
		browse, buy := r.Scenarios[0], r.Scenarios[1]
		equal(t, "browse", [2]Counts{browse.Iterations, browse.Requests}, [2]Counts{{Scheduled: 60, OK: 60}, {Scheduled: 120, OK: 120}})
		equal(t, "buy", [2]Counts{buy.Iterations, buy.Requests}, [2]Counts{{Scheduled: 20, Failed: 20}, {Scheduled: 40, OK: 20, Failed: 20}})
		equal(t, "samples", [3]int64{buy.IterationLatency.Count(), buy.Latency.Count(), r.FirstByte.Count()}, [3]int64{20, 40, 160})
		var rows string
		for _, step := range r.Steps {
			rows += fmt.Sprintln(step.Label(), step.Failures, step.Tests)
		}
		equal(t, "steps", rows, "browse/login [] []\nbrowse/item [] []\nbuy/login [] [{has a token 20 0}]\nbuy/pay [{status 503 20 <nil>}] []\n")
		equal(t, "Err", r.Err(), nil)
	}
	shards[1].Scenarios[0].Weight++
	_, err := Merge(shards...)
	refused(t, err, "differ in the mix")
}

func TestAUserHasSeparateStateAndCountsInEachScenario(t *testing.T) {
	var seen []string
	note := func(name string) Scenario {
		return Scenario{Name: name, Weight: len(name), Run: func(u *User) error {
			seen, u.State = append(seen, fmt.Sprint(name, u.Sequence, u.Iteration, u.State)), name
			return nil
		}}
	}
	mustRun(t, Plan{Mix: []Scenario{note("aa"), note("b")}, Concurrency: 1, Count: 5})
	equal(t, "starts", fmt.Sprint(seen), "[aa0 0 <nil> b0 0 <nil> aa1 1aa aa2 2aa b1 1b]")
}

func TestCheckScopesFindsAMisspeltStepBeforeTheRun(t *testing.T) {
	plan := Plan{Mix: shopMix("http://a.test"), Thresholds: []string{"p99<1s", "buy:p99<1s", "item:p99<1s", "browse/item:p99<1s"}}
	equal(t, "known names", plan.CheckScopes(), nil)
	plan.Thresholds = []string{"buy/item:p99<1s"}
	refused(t, plan.CheckScopes(), `names no step; the steps are ["browse/login" "browse/item"]`)
}

func TestEachUserHasItsOwnConnectionsUnlessTheyAreShared(t *testing.T) {
	for _, share := range []bool{false, true} {
		s := serve(t, answer)
		var turn sync.Mutex // one request at a time, which one connection could serve
		var started sync.WaitGroup
		started.Add(5)
		r := mustRun(t, Plan{Concurrency: 5, Count: 50, ShareConnections: share, Scenario: func(u *User) error {
			if u.Iteration == 0 {
				started.Done()
				started.Wait()
			}
			turn.Lock()
			defer turn.Unlock()
			_, err := u.Do(get(s.url))
			return err
		}})
		equal(t, "a socket for each user", r.Sockets == 5, !share)
	}
}

func TestTheWarmUpIsInNoFigure(t *testing.T) {
	for name, plan := range map[string]Plan{"closed": {Concurrency: 2}, "open": {Rate: 100}, "staged": {Stages: []Stage{{time.Minute, 1e4}}, Shard: Shard{0, 100}}} {
		for _, scenario := range []bool{false, true} {
			t.Run(fmt.Sprint(name, scenario), func(t *testing.T) {
				t.Parallel()
				plan := plan
				var cold atomic.Bool
				s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
					if !cold.Swap(true) {
						w.WriteHeader(http.StatusInternalServerError)
					}
				})
				plan.Warmup, plan.Count, plan.StartAt = 700*time.Millisecond, int64(3*max(plan.Shard.Of, 1)), time.Now()
				plan.Requests = []Step{get(s.url)}
				if scenario {
					plan.Requests, plan.Scenario = nil, steps(get(s.url))
				}
				r := mustRun(t, plan)
				equal(t, "requests", r.Requests, Counts{Scheduled: 3, OK: 3})
				equal(t, "statuses", fmt.Sprint(r.Statuses), "map[200:3]")
				between(t, "requests served", s.hits.Load(), 4, 1e9)
				between(t, "start", r.Start.Sub(plan.StartAt), plan.Warmup, time.Minute)
			})
		}
	}
}

func TestARampAddsUsersAndTakesThemAway(t *testing.T) {
	t.Parallel()
	s := serve(t, answer)
	r := mustRun(t, Plan{Ramp: []UserStage{{time.Second, 20}, {time.Second, 20}, {0, 2}, {2 * time.Second, 2}}, Scenario: func(u *User) error {
		_, err := u.Do(get(s.url))
		return errors.Join(err, u.ThinkBetween(5*time.Millisecond, 10*time.Millisecond))
	}})
	equal(t, "peak", r.PeakInFlight, 20)
	equal(t, "length", r.SendingSeconds, 4)
	points := r.Timeline.Points
	between(t, "rising", points[0].InFlight(), 5, 11)
	between(t, "held", points[1].InFlight(), 16, 20.001)
	between(t, "fallen", points[3].InFlight(), 1.5, 2.001)
}

func TestARunEndsCleanlyWhenItsRowsRunOut(t *testing.T) {
	for name, plan := range map[string]Plan{"closed": {Concurrency: 3}, "open": {Rate: 200}, "warm": {Concurrency: 3, Warmup: time.Hour}} {
		asked := make(chan string, 100)
		s := serve(t, func(_ http.ResponseWriter, r *http.Request) { asked <- r.URL.Path })
		rows := NewRows([]string{"/a", "/b", "/c", "/d", "/e"})
		plan.Duration, plan.Scenario = time.Hour, func(u *User) error {
			path, err := rows.Take()
			if err == nil {
				_, err = u.Do(get(s.url + path))
			}
			return err
		}
		r := mustRun(t, plan)
		equal(t, name+" requests", len(asked), 5)
		contains(t, fmt.Sprint(r.Warnings), "had run out")
		if plan.Warmup == 0 {
			equal(t, name+" iterations", r.Iterations, Counts{Scheduled: 5, OK: 5})
		}
	}
}

func TestAUserThatIsDoneLeavesItsStartsToTheOthers(t *testing.T) {
	s := serve(t, answer)
	r := mustRun(t, Plan{Concurrency: 10, Count: 10, Scenario: func(u *User) error {
		if u.ID >= 2 {
			return ErrUserDone
		}
		_, err := u.Do(get(s.url))
		return err
	}})
	equal(t, "iterations", r.Iterations, Counts{Scheduled: 10, OK: 10})

	r = mustRun(t, Plan{Concurrency: 4, Duration: time.Hour, Scenario: func(u *User) error {
		_, _ = u.Do(get(s.url))
		return ErrUserDone
	}})
	equal(t, "once each", r.Iterations, Counts{Scheduled: 4, OK: 4})
	equal(t, "exhausted", r.Exhausted, true)
}

func TestOnceRunsUntilItSucceedsAndAgainAfterA401(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	})
	var logins []int64
	mustRun(t, Plan{Concurrency: 1, Count: 7, Scenario: func(u *User) error {
		_ = u.Once("login", func() error {
			logins = append(logins, u.Iteration)
			_, err := u.Do(get(s.url + "/200"))
			u.Check("has a token", u.Iteration > 0)
			return err
		})
		page := get(s.url + "/" + []string{"200", "200", "403", "401", "401", "200", "200"}[u.Iteration])
		if u.Iteration == 3 {
			page.Expect = []int{401}
		}
		_, err := u.Do(page)
		return err
	}})
	equal(t, "logins", fmt.Sprint(logins), "[0 1 5]")
}

func TestTestsAreCountedUnderTheirStepAndKeepTheirMessagesOutOfFiles(t *testing.T) {
	s := serve(t, answer)
	r := mustRun(t, Plan{Concurrency: 1, Count: 4, Scenario: func(u *User) error {
		_, _ = u.Do(named("a", s.url))
		u.Test("is even", map[bool]error{false: errors.New("SECRET")}[u.Sequence%2 == 0])
		u.Check("is small", u.Sequence < 3)
		_, _ = u.Do(named("b", s.url))
		_ = u.Think(0)
		u.Check("later", true)
		return nil
	}})
	equal(t, "a", fmt.Sprint(r.Steps[0].Tests, r.Steps[0].Failures), "[{is even 2 2} {is small 3 1}] [{check is even 2 SECRET}]")
	equal(t, "b", fmt.Sprint(r.Steps[1].Tests), "[{later 4 0}]")
	equal(t, "read back", fmt.Sprint(reread(t, r).Steps[0].Failures), "[{check is even 2 <nil>}]")
}

func TestFillCompletesEachRequestOfAList(t *testing.T) {
	asked := make(chan string, 10)
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { asked <- r.URL.Path })
	step := named("item", s.url+"/")
	step.Fill = func(request *asynchttp.Request, sequence int64) error {
		request.URL += fmt.Sprint(sequence)
		return map[int64]error{1: errors.New("no value")}[sequence]
	}
	r := mustRun(t, Plan{Requests: []Step{step}, Concurrency: 1, Count: 3})
	equal(t, "paths", <-asked+<-asked, "/0/2")
	equal(t, "failures", fmt.Sprint(failuresOf(r), r.Latency.Count()), "map[invalid request:1] 2")
}

func TestAnInterruptEndsAWarmUp(t *testing.T) {
	for _, rate := range []float64{0, 100} {
		ctx, interrupt := context.WithCancel(t.Context())
		s := serve(t, func(http.ResponseWriter, *http.Request) { interrupt() })
		r, err := Run(ctx, Plan{Requests: []Step{get(s.url)}, Rate: rate, Concurrency: 2, Warmup: time.Hour})
		equal(t, "error", err, nil)
		equal(t, "requests", reread(t, r).Requests, Counts{})
		equal(t, "interrupted", r.Interrupted, true)
	}
}

func TestAFieldErrorCanBeWordedForFlags(t *testing.T) {
	wrong, _ := errors.AsType[*FieldError](Plan{Requests: []Step{get("http://a.test")}, Poisson: true}.Validate())
	equal(t, "message", wrong.Error(), "load: Plan: Poisson needs Rate or Stages")
	equal(t, "reworded", wrong.Describe(func(field string) string { return "-" + field[:1] }), "-P needs -R or -S")
}

func TestTheRateOfACountOfIterationsIncludesTheirPauses(t *testing.T) {
	const pause = 300 * time.Millisecond
	s := serve(t, answer)
	r := mustRun(t, Plan{Concurrency: 4, Count: 4, Scenario: func(u *User) error {
		_, _ = u.Do(get(s.url))
		_ = u.Think(pause)
		_, err := u.Do(get(s.url))
		return err
	}})
	between(t, "rate", r.RPS, 1e-3, 8/pause.Seconds())
}
