package load

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

func TestUsersKeepTheirOwnCookiesAndState(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		cookie, err := r.Cookie("who")
		switch {
		case r.URL.Path == "/login" && err != nil:
			http.SetCookie(w, &http.Cookie{Name: "who", Value: r.URL.RawQuery})
			_, _ = w.Write([]byte("token-" + r.URL.RawQuery))
		case err != nil || r.Header.Get("X-Token") != "token-"+cookie.Value:
			w.WriteHeader(http.StatusForbidden)
		default:
			answer(w, r)
		}
	})
	var seen [200]int
	r := mustRun(t, Plan{Concurrency: 5, Count: 200, Scenario: func(u *User) error {
		seen[u.Sequence]++
		if u.Iteration == 0 {
			resp, err := u.Do(Step{Name: "login", Request: asynchttp.Request{URL: s.url + "/login?" + strconv.Itoa(u.ID)}, ReadBody: true})
			if err != nil {
				return err
			}
			u.State = string(resp.Body)
		}
		resp, err := u.Do(Step{Name: "page", Request: asynchttp.Request{URL: s.url, Header: asynchttp.NewHeader("X-Token", u.State.(string))}})
		u.Check("body is kept", err == nil && string(resp.Body) == "hello" && resp.Received == 5)
		return err
	}})
	logins := r.PeakInFlight
	equal(t, "iterations", r.Iterations, Counts{Scheduled: 200, OK: 200})
	equal(t, "requests", r.Requests, Counts{Scheduled: 200 + logins, OK: 200 + logins})
	equal(t, "logins", r.Steps[0].Requests.OK, logins)
	for sequence, times := range seen {
		equal(t, "uses of sequence "+strconv.Itoa(sequence), times, 1)
	}
}

func TestEveryWayToFailCountsOnce(t *testing.T) {
	s := serve(t, answer)
	oops := errors.New("oops")
	unexpected := Step{Request: asynchttp.Request{URL: s.url}, Expect: []int{201}}
	for name, c := range map[string]struct {
		then     func(*User) error // after one good request
		kind     string
		ok, sent int64
	}{
		"check":             {func(u *User) error { u.Check("has token", false); u.Check("other", false); return oops }, "check has token", 0, 1},
		"error":             {func(*User) error { return oops }, "scenario error", 0, 1},
		"error after think": {func(u *User) error { return errors.Join(u.Think(0), oops) }, "scenario error", 1, 1},
		"panic":             {func(*User) error { panic(oops) }, "scenario panic", 0, 1},
		"exit":              {func(*User) error { runtime.Goexit(); return nil }, "scenario error", 0, 1},
		"status": {func(u *User) error {
			resp, err := u.Do(unexpected)
			status, _ := errors.AsType[*StatusError](err)
			equal(t, "status", [2]int{status.Status, resp.StatusCode}, [2]int{200, 200})
			return err
		}, "status 200", 1, 2},
		"going on after a failure": {func(u *User) error {
			_, err := u.Do(unexpected)
			_, _ = u.Do(get(s.url))
			return err
		}, "status 200", 2, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := mustRun(t, Plan{Concurrency: 1, Count: 3, Scenario: func(u *User) error {
				_, _ = u.Do(get(s.url))
				return c.then(u)
			}})
			equal(t, "iterations", r.Iterations, Counts{Scheduled: 3, Failed: 3})
			equal(t, "requests", r.Requests, Counts{Scheduled: 3 * (c.ok + 1), OK: 3 * c.ok, Failed: 3})
			equal(t, "samples", r.Latency.Count(), 3*c.sent)
			equal(t, c.kind, failuresOf(r)[c.kind], 3)
		})
	}
}

func TestWhatWasNeverAttemptedIsAnErrorButNoThroughput(t *testing.T) {
	s := serve(t, answer)
	r := mustRun(t, Plan{Concurrency: 1, Count: 300, Thresholds: []string{"bad:rps>=0", "bad:p50<1h"}, Scenario: func(u *User) (err error) {
		switch u.Sequence % 3 {
		case 0:
			_, err = u.Do(get(s.url))
		case 1:
			_, err = u.Do(named("bad", "no scheme"))
		default:
			err = errors.New("no request")
		}
		return err
	}})
	equal(t, "requests", r.Requests, Counts{Scheduled: 300, OK: 100, Failed: 200})
	equal(t, "samples", r.Latency.Count(), 100)
	between(t, "rps times seconds", r.RPS*r.Seconds, 99.9, 100.1)
	var charted float64
	for _, point := range r.Timeline.Points {
		charted += point.RPS() * point.Seconds
	}
	between(t, "the same over the timeline", charted, 99.9, 100.1)
	for _, verdict := range r.Thresholds {
		equal(t, verdict.Threshold, verdict.Actual, "no samples")
	}
}

func TestAnOpenRunTakesItsUsersInTurn(t *testing.T) {
	t.Parallel()
	s := serve(t, answer)
	var iterations [12]atomic.Int64
	r := mustRun(t, Plan{Rate: 50, Count: 12, Users: 4, Concurrency: 3, Scenario: func(u *User) error {
		iterations[u.ID].Add(1)
		_, err := u.Do(get(s.url))
		return err
	}})
	between(t, "peak", r.PeakInFlight, 1, 3)
	for id := range iterations {
		// A busy machine can drop starts at the cap, and so leave users out.
		if used := iterations[id].Load() > 0; used != (id < 4) && (used || r.Iterations.Dropped == 0) {
			t.Errorf("user %d made %d iterations", id, iterations[id].Load())
		}
	}
}

func TestTheRateCountsScenarioStartsAndThinkingIsNotLatency(t *testing.T) {
	t.Parallel()
	const think = time.Second
	s := serve(t, answer)
	r := mustRun(t, Plan{Rate: 100, Duration: 200 * time.Millisecond, Drain: time.Minute, Scenario: func(u *User) error {
		_, first := u.Do(get(s.url))
		thought := u.Think(think)
		_, second := u.Do(get(s.url))
		return errors.Join(first, thought, second)
	}})
	equal(t, "iterations", r.Iterations, Counts{Scheduled: 20, OK: 20})
	equal(t, "requests", r.Requests, Counts{Scheduled: 40, OK: 40})
	between(t, "latency", r.Latency.Percentile(50), 0, think/2)
	between(t, "iteration", r.IterationLatency.Percentile(50), think, time.Minute)
}

func TestTheEndOfTheRunCancelsScenariosWithoutErrors(t *testing.T) {
	t.Parallel()
	s := serve(t, answer)
	for name, linger := range map[string]func(*User) error{
		"thinking": func(u *User) error { return fmt.Errorf("wrapped: %w", u.Think(time.Hour)) },
		"waiting":  func(u *User) error { <-u.Context().Done(); return u.Context().Err() },
		"careless": func(u *User) error {
			<-u.Context().Done()
			resp, _ := u.Do(get(s.url))
			u.Check("answered", resp != nil)
			return errors.New("no answer")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := mustRun(t, Plan{Rate: 1000, Count: 4, Concurrency: 2, Duration: 700 * time.Millisecond, Drain: -1, Scenario: func(u *User) error {
				_, _ = u.Do(get(s.url))
				return linger(u)
			}})
			equal(t, "iterations", r.Iterations, Counts{Scheduled: 4, Dropped: 2, Cancelled: 2})
			equal(t, "requests", r.Requests, Counts{Scheduled: 4, OK: 2, Dropped: 2})
		})
	}
}

func TestEndlessNamesAreBounded(t *testing.T) {
	s := serve(t, answer)
	r := mustRun(t, Plan{Concurrency: 1, Count: 300, Scenario: func(u *User) error {
		id := strconv.FormatInt(u.Sequence, 10)
		_, err := u.Do(get(s.url + "/" + id))
		u.Check("item "+id, false)
		if u.Sequence == 299 {
			_, err = u.Do(named("checkout", s.url))
		}
		return err
	}})
	equal(t, "steps", len(r.Steps), maxDefaultSteps+2)
	equal(t, "other", r.Steps[maxDefaultSteps].Requests.Scheduled, 300-maxDefaultSteps)
	equal(t, "last step", r.Steps[maxDefaultSteps+1].Name, "checkout")
	equal(t, "kinds", len(r.Failures), maxDefaultSteps+maxStepKinds+1)
	contains(t, fmt.Sprint(r.Warnings), OtherSteps)

	var steps []Step
	for i := range 300 {
		steps = append(steps, named("step\x1b\n"+strconv.Itoa(i), s.url))
	}
	equal(t, "named steps", len(mustRun(t, Plan{Requests: steps, Concurrency: 4, Count: 300}).Steps), maxSteps+1)
}
