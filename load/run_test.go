package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

func TestClosedModelSendsExactlyTheCount(t *testing.T) {
	for _, count := range []int64{1, 7, 8, 1001} {
		s := serve(t, answer)
		step := Step{Request: asynchttp.Request{Method: "POST", URL: s.url, Body: []byte("abc")}}
		r := mustRun(t, Plan{Requests: []Step{step}, Concurrency: 8, Count: count})
		equal(t, "requests", r.Requests, Counts{Scheduled: count, OK: count})
		equal(t, "requests served", s.hits.Load(), count)
		equal(t, "200s", r.Statuses[200], count)
		equal(t, "HTTP/1.1", r.Protocols["HTTP/1.1"], count)
		equal(t, "bytes", [2]int64{r.BytesSent, r.BytesRead}, [2]int64{3 * count, 5 * count})
		between(t, "sockets", r.Sockets, 1, 8)
		between(t, "peak", r.PeakInFlight, 1, 8)
		equal(t, "Err", r.Err(), nil)
	}
}

// barrier answers nobody until n requests are in flight together.
func barrier(n int) http.HandlerFunc {
	arrived, all := make(chan struct{}, n-1), make(chan struct{})
	open := sync.OnceFunc(func() { close(all) })
	return func(_ http.ResponseWriter, r *http.Request) {
		select {
		case arrived <- struct{}{}:
		default:
			open()
		}
		select {
		case <-all:
		case <-r.Context().Done():
		}
	}
}

func TestThePoolHasRoomForEverythingInFlight(t *testing.T) {
	const n = 600 // above a plain client's MaxPerRoute
	for name, plan := range map[string]Plan{"closed": {Concurrency: n}, "open": {Rate: 1000}} {
		ctx, interrupt := context.WithCancel(t.Context())
		full := barrier(n)
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			full(w, r)
			interrupt()
		})
		plan.Requests, plan.Duration, plan.Drain = []Step{get(s.url)}, time.Minute, time.Minute
		r, err := Run(ctx, plan)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, name+" failed", r.Requests.Failed, 0)
		between(t, name+" ok", r.Requests.OK, n, math.MaxInt64)
		between(t, name+" sockets", r.Sockets, n, r.Requests.OK)
	}
}

func TestTheEndOfATimedRunLetsRequestsFinish(t *testing.T) {
	t.Parallel()
	s := serve(t, func(http.ResponseWriter, *http.Request) { time.Sleep(600 * time.Millisecond) })
	r := mustRun(t, Plan{Requests: []Step{get(s.url)}, Concurrency: 4, Duration: 300 * time.Millisecond, Drain: -1})
	equal(t, "requests", r.Requests, Counts{Scheduled: 4, OK: 4})
	equal(t, "sending", r.SendingSeconds, 0.3)
	between(t, "duration", r.Seconds, 0.6, 30)
}

func TestTimeoutsStayInTheDistribution(t *testing.T) {
	t.Parallel()
	plan := Plan{Requests: []Step{get(serve(t, hang).url)}, Rate: 50, Count: 20}
	plan.Client.Timeouts.Total = 100 * time.Millisecond
	r := mustRun(t, plan)
	equal(t, "timeouts", failuresOf(r)["timeout"], 20)
	equal(t, "samples", r.FailedLatency.Count(), 20)
	between(t, "least latency", r.Latency.Percentile(0), 99*time.Millisecond, time.Minute)
	equal(t, "valid", r.Valid, true)
	refused(t, r.Err(), "no request succeeded")
}

func TestNothingIsSentAheadOfTheSchedule(t *testing.T) {
	t.Parallel()
	startAt := time.Now().Add(100 * time.Millisecond)
	var served atomic.Int64
	s := serve(t, func(http.ResponseWriter, *http.Request) {
		if hits, due := served.Add(1), 1+math.Floor(200*time.Since(startAt).Seconds()); float64(hits) > due {
			t.Errorf("%d requests when %v were due", hits, due)
		}
	})
	r := mustRun(t, Plan{Requests: []Step{get(s.url)}, Rate: 200, Duration: 500 * time.Millisecond, StartAt: startAt})
	equal(t, "requests", r.Requests, Counts{Scheduled: 100, OK: 100})
	between(t, "start", r.Start.Sub(startAt).Abs(), 0, 50*time.Millisecond)
	between(t, "rps", r.RPS, 1, 200)
}

// A freeze over a fifth of the run holds a fifth of the requests, for times
// spread evenly up to its length: p90 is half of it, and p99 is 95%.
func TestAFrozenServerShowsInThePercentilesAndLeavesTheRunValid(t *testing.T) {
	t.Parallel()
	const freeze = 600 * time.Millisecond
	startAt := time.Now().Add(200 * time.Millisecond)
	thaw := startAt.Add(2 * freeze)
	s := serve(t, func(http.ResponseWriter, *http.Request) {
		if left := time.Until(thaw); left < freeze {
			time.Sleep(left)
		}
	})
	r := mustRun(t, Plan{Requests: []Step{get(s.url)}, Rate: 200, Duration: 5 * freeze, StartAt: startAt})
	equal(t, "requests", r.Requests, Counts{Scheduled: 600, OK: 600})
	between(t, "p50", r.Latency.Percentile(50), 0, freeze/3)
	between(t, "p90", r.Latency.Percentile(90), freeze*48/100, freeze)
	between(t, "p99", r.Latency.Percentile(99), freeze*93/100, 2*freeze)
	equal(t, "valid", r.Valid, true)
}

type responseFuture = future.Future[*asynchttp.Response]

// stall holds up the generator: an interceptor runs on the goroutine that sends.
func stall(before int, pause time.Duration) asynchttp.Config {
	sent := 0
	return asynchttp.Config{Hooks: asynchttp.Hooks{Interceptors: []asynchttp.Interceptor{
		func(req *asynchttp.Request, next func(*asynchttp.Request) *responseFuture) *responseFuture {
			if sent++; sent == before {
				time.Sleep(pause)
			}
			return next(req)
		},
	}}}
}

func TestAStalledGeneratorInvalidatesTheRunAndCountsFromTheSchedule(t *testing.T) {
	t.Parallel()
	s := serve(t, answer)
	r := mustRun(t, Plan{Requests: []Step{get(s.url)}, Rate: 100, Duration: 2 * time.Second, Client: stall(10, 1300*time.Millisecond)})
	equal(t, "scheduled", r.Requests.Scheduled, 200)
	equal(t, "ok", r.Requests.OK, s.hits.Load())
	between(t, "dropped", r.Requests.Dropped, 29, 190)
	between(t, "latency less service", r.Latency.Percentile(90)-r.Service.Percentile(90), 300*time.Millisecond, time.Minute)
	refused(t, r.Err(), "invalid run: the generator fell behind")
}

func TestAnImpossibleRateEndsAndIsInvalid(t *testing.T) {
	s := serve(t, answer)
	r := mustRun(t, Plan{Requests: []Step{get(s.url)}, Rate: 1e9, Concurrency: 4, Duration: 100 * time.Millisecond})
	equal(t, "scheduled", r.Requests.Scheduled, 1e8)
	equal(t, "valid", r.Valid, false)
}

func TestOnlyALongOrLastingLagInvalidates(t *testing.T) {
	for _, c := range []struct {
		name   string
		late   int64 // of 1,000
		lag    time.Duration
		causes int
	}{
		{"constant jitter", 1000, 60 * time.Millisecond, 0},
		{"a hiccup in a short run", 300, 400 * time.Millisecond, 0},
		{"a stall in a very long run", 5, 900 * time.Millisecond, 0},
		{"a stall", 100, 900 * time.Millisecond, 1},
		{"always behind", 800, 200 * time.Millisecond, 1},
	} {
		var p punctuality
		p.note(1000-c.late, 0)
		p.note(c.late, c.lag)
		equal(t, c.name, len(p.causes()), c.causes)
	}
}

func TestRunningOutOfPortsOrDescriptorsInvalidatesTheRun(t *testing.T) {
	for errno, want := range map[syscall.Errno]string{
		syscall.EMFILE:        "out of descriptors",
		syscall.EADDRNOTAVAIL: "out of ports",
		syscall.ECONNREFUSED:  "connection refused",
	} {
		plan := Plan{Requests: []Step{get(serve(t, answer).url)}, Count: 3}
		plan.Client.Dial = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", errno)}
		}
		r := mustRun(t, plan)
		equal(t, want, failuresOf(r)[want], 3)
		equal(t, "cause", errors.Is(r.Failures[0].Err, errno), true)
		equal(t, "valid", r.Valid, errno == syscall.ECONNREFUSED)
		if !r.Valid {
			contains(t, r.Invalid[0], want)
		}
	}
}

func TestStartsBeyondTheCapAreDroppedAndCountAsErrors(t *testing.T) {
	t.Parallel()
	draining := make(chan struct{})
	release := sync.OnceFunc(func() { close(draining) })
	s := serve(t, func(http.ResponseWriter, *http.Request) { <-draining })
	r := mustRun(t, Plan{
		Requests: []Step{get(s.url)}, Rate: 100, Count: 50, Concurrency: 5, ProgressEvery: 10 * time.Millisecond,
		OnProgress: func(p Progress) {
			if p.Draining {
				equal(t, "fraction", p.Fraction, 1)
				release()
			}
		},
	})
	equal(t, "requests", r.Requests, Counts{Scheduled: 50, OK: 5, Dropped: 45})
	equal(t, "error rate", r.Requests.ErrorRate(), 0.9)
	equal(t, "valid", r.Valid, true)
	contains(t, strings.Join(r.Warnings, "\n"), "cap of 5")
}

func TestProgressDescribesTheTimeSinceTheLastCall(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var last Progress
	_, err := Run(ctx, Plan{
		Requests: []Step{get(serve(t, answer).url)}, Concurrency: 2, Duration: time.Minute, ProgressEvery: 5 * time.Millisecond,
		OnProgress: func(p Progress) {
			ended := p.Requests.OK - last.Requests.OK
			if p.Elapsed > last.Elapsed { // the clock of Windows is coarse
				equal(t, "rps", p.RPS, float64(ended)/(p.Elapsed-last.Elapsed).Seconds())
			}
			equal(t, "has latency", p.P50 > 0 && p.P99 >= p.P50, ended > 0)
			equal(t, "fraction", p.Fraction, p.Elapsed.Seconds()/60)
			between(t, "in flight", int64(p.InFlight), 0, 2)
			last = p
			if p.Requests.OK > 200 {
				interrupt()
			}
		},
	})
	equal(t, "error", err, nil)
	between(t, "last count", last.Requests.OK, 200, math.MaxInt64)
}

func TestAnInterruptDrainsBrieflyAndCancelsTheRest(t *testing.T) {
	t.Parallel()
	for _, scenario := range []bool{false, true} {
		ctx, interrupt := context.WithCancel(t.Context())
		both := barrier(2)
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			both(w, r)
			interrupt()
			if r.URL.Path == "/1" {
				hang(w, r)
			}
		})
		plan := Plan{Concurrency: 2, Count: 2, Drain: 700 * time.Millisecond, Requests: []Step{get(s.url + "/0"), get(s.url + "/1")}}
		if steps := plan.Requests; scenario {
			plan.Requests, plan.Scenario = nil, func(u *User) error {
				_, err := u.Do(steps[u.Sequence])
				return err
			}
		}
		r, err := Run(ctx, plan)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "requests", reread(t, r).Requests, Counts{Scheduled: 2, OK: 1, Cancelled: 1})
		refused(t, r.Err(), "interrupted")
		if scenario {
			equal(t, "iterations", r.Iterations, r.Requests)
		}
	}
}

func TestAnInterruptAtAnyMomentKeepsTheBooksBalanced(t *testing.T) {
	s := serve(t, answer)
	scenario := func(u *User) error {
		_, _ = u.Do(get(s.url))
		_, err := u.Do(get(s.url))
		return err
	}
	for i := range 24 {
		plan := Plan{Requests: []Step{get(s.url)}, Concurrency: 4, Rate: float64(i % 2 * 5000), Drain: -1}
		if i%4 >= 2 {
			plan.Requests, plan.Scenario = nil, scenario
		}
		if i >= 20 {
			plan.StartAt = time.Now().Add(time.Hour)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i/4)*5*time.Millisecond)
		r, err := Run(ctx, plan)
		cancel()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "interrupted", reread(t, r).Interrupted, true)
		equal(t, "failures", fmt.Sprint(r.Failures), "[]")
	}
}

func TestSuccessIsAnExpectedStatus(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		equal(t, "Accept-Encoding", r.Header.Get("Accept-Encoding"), "")
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
	})
	expect := func(path string, statuses ...int) Step {
		return Step{Request: asynchttp.Request{URL: s.url + path}, Expect: statuses}
	}
	r := mustRun(t, Plan{Count: 8, Requests: []Step{expect("/302"), expect("/503"), expect("/404", 404), expect("/200", 201, 204)}})
	equal(t, "requests", r.Requests, Counts{Scheduled: 8, OK: 4, Failed: 4})
	equal(t, "statuses", fmt.Sprint(r.Statuses), "map[200:2 302:2 404:2 503:2]")
	equal(t, "failures", fmt.Sprint(failuresOf(r)), "map[status 200:2 status 503:2]")
	equal(t, "second step", r.Steps[1].Name, "GET "+s.url+"/503")
	equal(t, "its requests", r.Steps[1].Requests, Counts{Scheduled: 2, Failed: 2})
	equal(t, "warnings", fmt.Sprint(r.Warnings), "[step GET "+s.url+"/302 only ever got a 3xx, and never the page behind it]")

	plan := Plan{Count: 3, Requests: []Step{expect("/302")}}
	contains(t, fmt.Sprint(mustRun(t, plan).Warnings), "100% of responses were 3xx")
	plan.Client.MaxRedirects = 1
	r = mustRun(t, plan)
	equal(t, "followed", [2]int64{r.Redirects, r.Statuses[200]}, [2]int64{3, 3})
}

func TestResendsAreCounted(t *testing.T) {
	var served atomic.Int64
	s := serve(t, func(http.ResponseWriter, *http.Request) {
		if served.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	r := mustRun(t, Plan{Requests: []Step{get(s.url)}, Concurrency: 1, Count: 3})
	equal(t, "requests", r.Requests, Counts{Scheduled: 3, OK: 3})
	equal(t, "resends and sockets", [2]int64{r.Resends, r.Sockets}, [2]int64{1, 2})
}

func TestShardsSendWhatOneProcessWould(t *testing.T) {
	asked := make(chan string, 100)
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { asked <- r.URL.Path })
	for _, rate := range []float64{0, 1000} {
		plan := Plan{Requests: []Step{get(s.url + "/a"), get(s.url + "/b"), get(s.url + "/c")}, Count: 5, Rate: rate}
		var shards []*Result
		for i := range 6 {
			plan.Shard = Shard{i, 6}
			shards = append(shards, mustRun(t, plan))
		}
		whole, err := Merge(shards...)
		if err != nil {
			t.Fatal(err)
		}
		var paths []string
		for range len(asked) {
			paths = append(paths, <-asked)
		}
		slices.Sort(paths)
		equal(t, "paths", fmt.Sprint(paths), "[/a /a /b /b /c]")
		equal(t, "requests", reread(t, whole).Requests, Counts{Scheduled: 5, OK: 5})
	}
	equal(t, "rows", fmt.Sprint(Share(Shard{1, 3}, []int{0, 1, 2, 3, 4}), Share(Shard{}, []int{0, 1})), "[1 4] [0 1]")
}

func TestResultsHoldNoSecrets(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Token", "SECRET")
		_, _ = io.WriteString(w, "SECRET")
	})
	gone := httptest.NewServer(nil)
	gone.Close()
	secret := func(url string) string {
		return strings.Replace(url, "//", "//me:SECRET@", 1) + "/a b?key=SECRET#SECRET"
	}
	steps := []Step{
		get(secret(s.url)), get(secret(gone.URL)), get("http://me:SECRET?@[bad"), named(secret(s.url), s.url),
		{Request: asynchttp.Request{URL: s.url, Method: "PUT", Header: asynchttp.NewHeader("X-Key", "SECRET\n"), Body: []byte("SECRET")}},
	}
	for _, malformed := range []Step{steps[2], steps[4]} {
		if err := (Plan{Requests: []Step{malformed}}).Validate(); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Error(err)
		}
	}
	for _, plan := range []Plan{
		{Requests: []Step{steps[0], steps[1], steps[3]}, Count: 3},
		{Name: secret(s.url), Count: 6, Scenario: func(u *User) error {
			_, _ = u.Do(steps[u.Sequence%5])
			return errors.New("SECRET")
		}},
	} {
		if file := written(t, mustRun(t, plan)); strings.Contains(file, "SECRET") {
			t.Error(file)
		}
	}
}

func TestACountAtARateDoesNotReadFasterThanTheRate(t *testing.T) {
	t.Parallel()
	steps := []Step{get(serve(t, answer).url)}
	for _, shard := range []Shard{{0, 1}, {0, 2}, {1, 2}} {
		r := mustRun(t, Plan{Requests: steps, Rate: 5, Count: 2, Shard: shard})
		between(t, "seconds", r.SendingSeconds, 0.399, 60)
		between(t, "rps", r.RPS, 0, 5.001/float64(shard.Of))
	}
}

func TestBadPlansAreRefused(t *testing.T) {
	steps := []Step{get(serve(t, answer).url)}
	for want, plan := range map[string]Plan{
		"either Requests":  {},
		"or a Scenario":    {Requests: steps, Scenario: func(*User) error { return nil }},
		"BodyReader":       {Requests: []Step{{Request: asynchttp.Request{BodyReader: strings.NewReader("")}}}},
		"Requests[1]":      {Requests: []Step{steps[0], get("localhost:8080/")}},
		"Users needs":      {Requests: steps, Rate: 1, Users: 2},
		"Concurrency":      {Requests: steps, Concurrency: -1},
		"Rate":             {Requests: steps, Rate: math.NaN()},
		"Stages needs":     {Requests: steps, Stages: []Stage{{-time.Second, 1}}},
		"schedule nothing": {Requests: steps, Stages: []Stage{{time.Second, 0}, {0, 5}}},
		"Poisson":          {Requests: steps, Poisson: true},
		"Duration":         {Requests: steps, Duration: -1},
		"Count":            {Requests: steps, Count: -1},
		"Shard":            {Requests: steps, Shard: Shard{2, 2}},
		"StartAt":          {Requests: steps, StartAt: time.Now().AddDate(400, 0, 0)},
		"ProgressEvery":    {Requests: steps, ProgressEvery: -1},
		"threshold":        {Requests: steps, Thresholds: []string{"p99<200"}},
		"Workers":          {Requests: steps, Client: asynchttp.Config{Workers: -1}},
	} {
		_, err := Run(t.Context(), plan)
		refused(t, err, want)
	}
}
