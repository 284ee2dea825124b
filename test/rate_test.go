package test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

func limited(o asynchttp.Origin) map[string]asynchttp.Origin {
	return map[string]asynchttp.Origin{"*": o}
}

// A fetcher is one way to send a GET and read its whole body.
type fetcher func(ctx context.Context, c *Client, url string) (string, error)

func textOf(r *Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return string(r.Body), nil
}

func readAndClose(body io.ReadCloser) (string, error) {
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}

var fetchers = map[string]fetcher{
	"Do": func(ctx context.Context, c *Client, url string) (string, error) {
		return textOf(c.Do(ctx, &Request{URL: url}))
	},
	"Execute": func(ctx context.Context, c *Client, url string) (string, error) {
		return textOf(c.Execute(&Request{Context: ctx, URL: url}).Wait(context.Background()))
	},
	"OnData": func(ctx context.Context, c *Client, url string) (string, error) {
		var content []byte
		collect := Handler{OnData: func(p []byte) error { content = append(content, p...); return nil }}
		_, err := c.ExecuteWith(&Request{Context: ctx, URL: url}, collect).Wait(context.Background())
		return string(content), err
	},
	"Open": func(ctx context.Context, c *Client, url string) (string, error) {
		_, body, err := c.Open(&Request{Context: ctx, URL: url})
		if err != nil {
			return "", err
		}
		return readAndClose(body)
	},
	"RoundTrip": func(ctx context.Context, c *Client, url string) (string, error) {
		resp, err := c.RoundTrip(must(http.NewRequestWithContext(ctx, "GET", url, nil)))
		if err != nil {
			return "", err
		}
		return readAndClose(resp.Body)
	},
}

// fetchFailed checks a fetcher's error. RoundTrip gives a cancel bare, as net/http does.
func (e *env) fetchFailed(fetcher string, err, want error, phase asynchttp.Phase, sent bool) {
	e.Helper()
	if fetcher == "RoundTrip" && errors.Is(want, context.Canceled) {
		equal(e, "error", err, want)
	} else {
		e.failedIn(e.failure(err, want), phase, sent)
	}
}

func TestARequestThatWaitsForItsTurnHoldsNoConnectionAndCanBeEnded(t *testing.T) {
	over(t, plain, func(e *env) {
		for name, fetch := range fetchers {
			for _, want := range []error{context.Canceled, asynchttp.ErrClosed} {
				e.run(name, func(e *env) {
					o, c := e.serve(site), e.client(Config{Origins: limited(asynchttp.Origin{Rate: 0.001})})
					e.get(c, o.URL)
					ctx, cancel := context.WithCancel(e.Context())
					defer cancel()
					ended := background(func() error { _, err := fetch(ctx, c, o.URL); return err })
					e.statsReach(c, "one pending, none leased", func(s asynchttp.Stats) bool { return s.Pending == 1 && s.Leased == 0 })
					if want == asynchttp.ErrClosed { //nolint:errorlint // the test's own value
						c.Close()
					} else {
						cancel()
					}
					e.fetchFailed(name, receive(e, ended), want, asynchttp.PhaseLease, false)
					equal(e, "requests served", o.requests.Load(), 1)
				})
			}
		}
	})
}

func TestRedirectsAndRetriesEachTakeATurn(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		c := e.client(Config{Retry: quickRetries, Origins: limited(asynchttp.Origin{Rate: 0.001, Burst: 3, Timeouts: Timeouts{Lease: time.Second}})})
		failure := e.fails(c.Execute(&Request{URL: o.URL + redirect(302, "/status?n=503")}), asynchttp.ErrLeaseTimeout)
		e.failedIn(failure, asynchttp.PhaseLease, true)
		equal(e, "requests served", o.requests.Load(), 3)
	})
}

func TestWaitersAreServedNoFasterThanTheRateAndShutdownWaitsForThem(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		c := e.client(Config{Origins: limited(asynchttp.Origin{Rate: 200})})
		began := time.Now()
		var futures []*Future
		for range 21 {
			futures = append(futures, c.Execute(&Request{URL: o.URL}))
		}
		e.check(c.Shutdown(e.Context()))
		atMost(e, "least time", int64(100*time.Millisecond), int64(time.Since(began)))
		for _, f := range futures {
			e.succeeds(f)
		}
	})
}

func TestWaitersForATurnAreBoundedByMaxPending(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(site)
		c := e.client(Config{Pool: PoolConfig{MaxPending: 1}, Origins: limited(asynchttp.Origin{Rate: 0.001})})
		e.get(c, o.URL)
		defer c.Execute(&Request{URL: o.URL}).Cancel()
		e.failedIn(e.fails(c.Execute(&Request{URL: o.URL}), asynchttp.ErrQueueFull), asynchttp.PhaseLease, false)
	})
}

func TestABudgetStopsAStormOfRetries(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(site)
		c := e.client(Config{Retry: asynchttp.RetryPolicy{MaxAttempts: 5, BaseDelay: -1, Budget: 0.1}})
		began := time.Now()
		for range 100 {
			equal(e, "status", e.get(c, o.URL+"/status?n=503").StatusCode, 503)
		}
		retries := int(c.Stats().Retries)
		atMost(e, "retries", retries, 10+10+int(10*time.Since(began).Seconds())+1)
		atMost(e, "least retries", 15, retries)
	})
}

func TestNewRefusesARateOrABudgetThatMeansNothing(t *testing.T) {
	over(t, plain, func(e *env) {
		for text, cfg := range map[string]Config{
			"Rate":           {Origins: limited(asynchttp.Origin{Rate: math.NaN()})},
			"Burst is neg":   {Origins: limited(asynchttp.Origin{Rate: 1, Burst: -1})},
			"Burst has no":   {Origins: map[string]asynchttp.Origin{"http://a.test": {Burst: 5}}},
			"Retry.Budget i": {Retry: asynchttp.RetryPolicy{Budget: math.NaN()}},
		} {
			_, err := asynchttp.New(cfg)
			e.mentions(err, text)
		}
	})
}
