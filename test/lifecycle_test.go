package test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

func TestTheZeroConfigWorks(t *testing.T) {
	over(t, plain, func(e *env) {
		c, err := asynchttp.New(Config{})
		e.check(err)
		defer c.Close()
		equal(e, "StatusCode", e.get(c, e.serve(site).URL).StatusCode, 200)
	})
}

func TestABadConfigIsAnErrorThatNamesTheField(t *testing.T) {
	over(t, plain, func(e *env) {
		for field, cfg := range map[string]Config{
			"Workers":  {Workers: -1},
			"Protocol": {Protocol: 9},
			"BodyMode": {BodyMode: 9},

			"MaxPerRoute":        {Pool: PoolConfig{MaxPerRoute: 3, MaxTotal: 2}},
			"MinIdle":            {Pool: PoolConfig{MinIdle: 3, MaxPerRoute: 2}},
			"MaxPendingPerRoute": {Pool: PoolConfig{MaxPendingPerRoute: 3, MaxPending: 2}},
			"BaseDelay":          {Retry: asynchttp.RetryPolicy{BaseDelay: time.Hour, MaxDelay: time.Second}},
			"AllowAddr":          {Dial: dialLoopback, AllowAddr: asynchttp.PublicOnly},
			"Resolve":            {Dial: dialLoopback, Resolve: resolveLoopback},
		} {
			c, err := asynchttp.New(cfg)
			equal(e, field+": Client", c, nil)
			e.mentions(err, field)
		}
	})
}

func TestADefaultYieldsToAnExplicitFieldAndANegativeOneIsOff(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(site)
		for _, cfg := range []Config{
			{Pool: PoolConfig{MaxPerRoute: 10_000}},
			{Pool: PoolConfig{MaxTotal: 1}},
			{Pool: PoolConfig{MaxPendingPerRoute: 2_000_000}},
			{Workers: 1000},
			{
				Timeouts: Timeouts{Lease: -1, Connect: -1, Stall: -1, Head: -1, Attempt: -1, Total: -1},
				Pool: PoolConfig{
					MaxPerRoute: -1, MaxTotal: -1, MaxInFlightPerRoute: -1, MaxPending: -1, MaxPendingPerRoute: -1,
					MinIdle: -1, MaxUses: -1, IdleTimeout: -1, MaxLifetime: -1,
				},
				MaxHeaderBytes: -1, MaxBodyBytes: -1,
			},
		} {
			c := e.client(cfg)
			e.get(c, o.URL)
			equal(e, "Reused", e.get(c, o.URL).Timing.Reused, true)
		}
	})
}

// shutdown starts Shutdown, and returns once the client refuses requests.
func (e *env) shutdown(c *Client, probe string) <-chan error {
	e.Helper()
	done := background(func() error { return c.Shutdown(e.Context()) })
	e.eventually("new requests are refused", func() bool {
		f := c.Execute(&Request{URL: probe})
		_, err := e.outcome(f)
		return errors.Is(err, asynchttp.ErrClosed)
	})
	return done
}

func TestShutdownWaitsForQueuedRequestsRedirectsAndRetries(t *testing.T) {
	over(t, all, func(e *env) {
		o, g := e.gate()
		c := e.client(Config{Pool: oneAtATime, Retry: quickRetries})
		redirected := c.Execute(&Request{URL: o.URL + redirect(302, e.serve(site).URL)})
		retried := c.Execute(&Request{URL: o.URL + "/status?n=503"})
		done := e.shutdown(c, e.serve(site).URL)
		never(e, "Shutdown returns", done)
		close(g.pass)
		e.check(receive(e, done))
		equal(e, "Cancel after Shutdown", redirected.Cancel() || retried.Cancel(), false)
		equal(e, "StatusCode", e.succeeds(redirected).StatusCode, 200)
		equal(e, "Attempts", e.succeeds(retried).Timing.Attempts, quickRetries.MaxAttempts)
		e.eventually("the connection closes", func() bool { return o.open.Load() == 0 })
		e.check(c.Shutdown(e.Context()))
	})
}

func TestShutdownLetsTheHooksOfAcceptedRequestsSend(t *testing.T) {
	over(t, plain, func(e *env) {
		o, refusing := e.serve(site), make(chan struct{})
		var c *Client
		c = e.client(Config{Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) (err error) {
			if out.Method == "POST" {
				<-refusing
				_, err = c.Do(out.Context, &Request{URL: o.URL})
			}
			return err
		}}})
		f := c.Execute(&Request{Method: "POST", URL: o.URL})
		done := e.shutdown(c, o.URL)
		close(refusing)
		e.succeeds(f)
		e.check(receive(e, done))
	})
}

func TestShutdownWaitsForCallbacks(t *testing.T) {
	over(t, plain, func(e *env) {
		for _, onFuture := range []bool{false, true} {
			o, g := e.gate()
			c, release := e.client(Config{}), make(chan struct{})
			if req := (&Request{URL: o.URL}); onFuture {
				c.Execute(req).OnComplete(func(*Response, error) { <-release })
			} else {
				c.ExecuteWith(req, Handler{OnComplete: func(*Response) { <-release }})
			}
			done := e.shutdown(c, e.serve(site).URL)
			close(g.pass)
			never(e, "Shutdown returns", done)
			close(release)
			e.check(receive(e, done))
		}
	})
}

func TestShutdownClosesWhenItsContextEnds(t *testing.T) {
	over(t, all, func(e *env) {
		c := e.client(Config{})
		f := e.occupy(c, e.serve(site))
		ctx, cancel := context.WithTimeout(e.Context(), time.Millisecond)
		defer cancel()
		equal(e, "Shutdown", c.Shutdown(ctx), context.DeadlineExceeded)
		e.endsIn(f, asynchttp.ErrClosed)
	})
}

func TestCloseIsHarmlessTwiceAndRefusesEveryCall(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		e.get(c, o.URL)
		e.check(c.Close())
		e.check(c.Close())
		e.failedIn(e.fails(c.Execute(&Request{URL: o.URL}), asynchttp.ErrClosed), asynchttp.PhasePrepare, false)
		_, _, err := c.Open(&Request{URL: o.URL})
		e.matches(err, asynchttp.ErrClosed)
		_, err = c.RoundTrip(must(http.NewRequest("GET", o.URL, nil)))
		e.matches(err, asynchttp.ErrClosed)
		equal(e, "Idle", c.Stats().Idle, 0)
	})
}

func TestAnyCallbackMayCallClose(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		for closer, path := range map[string]string{"head": "/partial", "data": "/partial", "complete": "/", "error": "/\n"} {
			c := e.client(Config{})
			bystander := e.occupy(c, o)
			f := c.ExecuteWith(&Request{URL: o.URL + path}, new(journal).handler(e, func(call string) error {
				if call == closer {
					return c.Close()
				}
				return nil
			}))
			receive(e, f.Done())
			e.endsIn(bystander, asynchttp.ErrClosed)
		}
	})
}

func TestCloseDoesNotWaitForTheCallersCode(t *testing.T) {
	over(t, all, func(e *env) {
		entered, release := make(chan struct{}), make(chan struct{})
		o, c := e.serve(site), e.client(Config{})
		var j journal
		f := c.ExecuteWith(&Request{URL: o.URL + "/partial"}, j.handler(e, func(call string) error {
			if call == "head" {
				close(entered)
				<-release
			}
			return nil
		}))
		receive(e, entered)
		e.check(receive(e, background(c.Close)))
		close(release)
		e.endsIn(f, asynchttp.ErrClosed)
		equal(e, "the last call", j.calls[len(j.calls)-1], "error")
	})
}

func TestCloseRacingWithExecuteCompletesEachRequestOnce(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		for range 5 {
			c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 2}})
			var started, ended atomic.Int32
			var callers sync.WaitGroup
			handler := Handler{OnComplete: func(*Response) { ended.Add(1) }, OnError: func(error) { ended.Add(1) }}
			for range 8 {
				callers.Go(func() {
					var err error
					for err == nil {
						started.Add(1)
						_, err = c.ExecuteWith(&Request{URL: o.URL}, handler).Wait(e.Context())
					}
					if !errors.Is(err, asynchttp.ErrClosed) {
						e.Error(err)
					}
				})
			}
			e.eventually("requests flow", func() bool { return ended.Load() > 10 })
			e.check(c.Close())
			e.check(receive(e, background(func() error { callers.Wait(); return nil })))
			equal(e, "outcomes", ended.Load(), started.Load())
		}
	})
}

func TestTwoHundredClientsLeaveNothingBehind(t *testing.T) {
	aloneOver(t, all, func(e *env) {
		o := e.serve(site)
		findLeaks := watchLeaks()
		for i := range 200 / len(transports) {
			c := e.client(Config{})
			e.get(c, o.URL)
			if i%2 == 0 {
				e.check(c.Shutdown(e.Context()))
			} else {
				c.Execute(&Request{URL: o.URL + "/hang"})
				e.check(c.Close())
			}
		}
		e.check(findLeaks())
	})
}
