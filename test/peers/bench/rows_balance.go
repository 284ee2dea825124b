package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp"
)

const backendDelay = 2 * time.Millisecond

var (
	deadShare    = figure("% of later attempts at the dead one")
	healthyDelay = figure("s more for the healthy ones")
)

// balanceRows measure breakers and endpoints. A failed request fails its row.
func balanceRows() []row {
	oneSlow := []time.Duration{backendDelay, backendDelay, backendDelay, backendDelay, 50 * backendDelay}
	balanced := client{name: "Execute", ours: true, inChild: driven(func(j *job) (driver, error) {
		c, _, err := j.balancedClient(asynchttp.RetryPolicy{}, oneSlow)
		return byFutures(true)(c, j), err
	})}
	rotating := client{name: "net/http, round robin", inChild: driven(func(j *job) (driver, error) {
		addrs, err := j.startBackends(oneSlow...)
		return viaClient(&roundRobin{addrs: addrs, transport: &http.Transport{MaxIdleConnsPerHost: j.inFlight}}, j), err
	})}
	surviving := client{name: "Execute", ours: true, inChild: measureKill}
	webhooks := client{name: "ExecuteAll", ours: true, inChild: measureWebhooks}
	layered := client{name: "Execute, all on", ours: true, inChild: driven(openLayered)}
	return []row{{
		name: "slow-backend", title: "five backends that take 2 ms, but one 100 ms; 64 in flight",
		cells:   cells(small(workload{}), balanced, rotating),
		targets: []target{atMost(balanced, p99, 1.0/5, rotating)},
	}, {
		name: "killed-backend", title: "five backends, one killed under load, with retries", maxRounds: 3,
		cells:   cells(small(workload{}), surviving),
		targets: []target{atMost(surviving, deadShare, 1)},
	}, {
		name: "webhooks", title: "20,000 webhooks to 2,000 hosts, a tenth of them to one that hangs; a breaker and a 1 s timeout", maxRounds: 3,
		cells:   cells(small(workload{path: "/upload", upload: kib, count: 20_000, names: 2000, inFlight: 100}), webhooks),
		targets: []target{between(webhooks, healthyDelay, -3, 3)},
	}, {
		name: "layers", title: "small GET with Rate, Breaker and five Endpoints, and without",
		cells:   cells(small(workload{}), layered, execute),
		targets: []target{atMost(layered, cpu, 1.1, execute)},
	}}
}

// balancedClient starts backends, and makes them the endpoints of the job's origin.
func (j *job) balancedClient(retry asynchttp.RetryPolicy, delays []time.Duration) (*asynchttp.Client, []string, error) {
	addrs, err := j.startBackends(delays...)
	if err != nil {
		return nil, nil, err
	}
	c, err := asynchttp.New(asynchttp.Config{Retry: retry, Origins: map[string]asynchttp.Origin{"http://" + j.addr(): {Endpoints: addrs}}})
	return c, addrs, err
}

type roundRobin struct {
	transport http.RoundTripper
	addrs     []string
	turn      atomic.Uint32
}

func (r *roundRobin) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Host = r.addrs[int(r.turn.Add(1))%len(r.addrs)]
	return r.transport.RoundTrip(req)
}

func openLayered(j *job) (driver, error) {
	const neverReached = 10_000_000
	origin := asynchttp.Origin{Rate: neverReached, Burst: neverReached, Breaker: asynchttp.Breaker{Failures: 5}}
	for i := range 5 {
		origin.Endpoints = append(origin.Endpoints, loopbackAlias(i, j.addr()))
	}
	c, err := asynchttp.New(asynchttp.Config{Origins: map[string]asynchttp.Origin{"http://" + j.addr(): origin}})
	return byFutures(true)(c, j), err
}

// measureKill counts every failed connect, resend and retry against the dead
// backend, those of the requests that it was serving included.
func measureKill(j *job) (sample, error) {
	c, addrs, err := j.balancedClient(asynchttp.RetryPolicy{MaxAttempts: 3}, slices.Repeat([]time.Duration{backendDelay}, 5))
	if err != nil {
		return sample{}, err
	}
	var before asynchttp.Stats
	killed := make(chan error, 1)
	time.AfterFunc(j.Round/2, func() {
		before = c.Stats()
		_, err := j.askBackends("kill/" + addrs[0])
		killed <- err
	})
	s, err := driven(func(j *job) (driver, error) { return byFutures(true)(c, j), nil })(j)
	if err = errors.Join(err, <-killed); err != nil {
		return s, err
	}
	after := c.Stats()
	wasted := float64(after.ConnectFailures + after.Resends + after.Retries)
	if wasted == 0 {
		return s, errors.New("the backend's end went unnoticed")
	}
	s.Figures = map[string]float64{deadShare.name: 100 * wasted / (wasted + float64(after.Requests-before.Requests))}
	return s, nil
}

// measureWebhooks sends the healthy ones alone, and then among the others.
func measureWebhooks(j *job) (sample, error) {
	alone, err := j.sendWebhooks(false)
	if err != nil {
		return sample{}, err
	}
	var mixed time.Duration
	s, err := j.meter(func() (err error) {
		mixed, err = j.sendWebhooks(true)
		return err
	})
	s.Requests, s.Figures = int64(j.count), map[string]float64{healthyDelay.name: (mixed - alone).Seconds()}
	return s, err
}

// sendWebhooks returns when the last healthy one was delivered.
func (j *job) sendWebhooks(withHung bool) (time.Duration, error) {
	cfg := asyncConfig(j)
	cfg.Timeouts.Total = time.Second
	cfg.Origins = map[string]asynchttp.Origin{"*": {Breaker: asynchttp.Breaker{Failures: 5}}}
	c, err := asynchttp.New(cfg)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	urls, hung, body := j.urls(), "http://"+j.Site.Addrs[originPlain]+"/hang", j.body()
	requests := func(yield func(*asynchttp.Request) bool) {
		for i := range j.count {
			url := urls[(i-i/10)%len(urls)]
			if i%10 == 9 {
				url = hung
			}
			if (withHung || url != hung) && !yield(&asynchttp.Request{Method: http.MethodPost, URL: url, Body: body}) {
				return
			}
		}
	}
	began, took := time.Now(), time.Duration(0)
	for r := range c.ExecuteAll(requests, j.inFlight) {
		switch {
		case strings.HasSuffix(r.Request.URL, "/hang"):
			if !errors.Is(r.Err, context.DeadlineExceeded) && !errors.Is(r.Err, asynchttp.ErrCircuitOpen) {
				return 0, errors.Join(errors.New("the hung host gave no timeout"), r.Err)
			}
		case r.Err != nil:
			return 0, r.Err
		case r.Response.StatusCode != http.StatusOK:
			return 0, fmt.Errorf("got status %d", r.Response.StatusCode)
		default:
			took = time.Since(began)
		}
	}
	return took, nil
}
