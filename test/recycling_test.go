package test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

func TestALateCancelNeverReachesALaterRequest(t *testing.T) {
	over(t, all, func(e *env) {
		o, g := e.gate()
		c := e.client(Config{})
		var finished []*Future
		for range 20 {
			ctx, cancel := context.WithCancel(e.Context())
			f := c.Execute(&Request{Context: ctx, URL: o.URL})
			receive(e, g.arrived)
			for _, earlier := range finished {
				equal(e, "a late Cancel", earlier.Cancel(), false)
			}
			g.pass <- struct{}{}
			e.succeeds(f)
			cancel()
			finished = append(finished, f)
		}
	})
}

func TestALateReadOrCloseNeverReachesALaterRequest(t *testing.T) {
	over(t, all, func(e *env) {
		o, g := e.gate()
		quick, c := e.serve(site), e.client(Config{})
		for range 20 {
			_, body, err := c.Open(&Request{URL: quick.URL})
			e.check(err)
			equal(e, "the first host", e.sighting(must(io.ReadAll(body))).Host, quick.Addr)

			next := c.Execute(&Request{URL: o.URL})
			receive(e, g.arrived)
			_, err = body.Read(make([]byte, 1))
			equal(e, "a late Read", err, io.EOF)
			e.check(body.Close())
			e.check(body.Close())
			g.pass <- struct{}{}
			equal(e, "the next host", e.sighting(e.succeeds(next).Body).Host, o.Addr)
		}
	})
}

func TestACloseThatMeetsTheEndOfABodySparesTheNextRequest(t *testing.T) {
	over(t, onReactor, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		for range 200 {
			_, body, err := c.Open(&Request{URL: o.URL + "/?first"})
			e.check(err)
			closed := background(body.Close)
			if got, err := io.ReadAll(body); err == nil {
				equal(e, "the first target", e.sighting(got).Target, "/?first")
			}
			equal(e, "the next target", e.echoed(c, &Request{URL: o.URL + "/?next"}).Target, "/?next")
			e.check(receive(e, closed))
		}
	})
}

func TestWhatStopsOneRequestAsItEndsSparesTheNext(t *testing.T) {
	over(t, onReactor, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		var callers sync.WaitGroup
		for _, way := range []string{"Total", "context", "Cancel"} {
			callers.Go(func() {
				took := time.Millisecond
				for i := range 100 {
					after := 1 + took*time.Duration(i%10)/5 // on both sides of the end
					ctx, cancel := context.WithCancel(e.Context())
					req := &Request{Context: ctx, URL: o.URL}
					if way == "Total" {
						req.Timeouts.Total = after
					}
					f := c.Execute(req)
					switch way {
					case "context":
						time.AfterFunc(after, cancel)
					case "Cancel":
						time.AfterFunc(after, func() { f.Cancel() })
					}
					<-f.Done()
					next, err := c.Execute(&Request{URL: o.URL}).Wait(e.Context())
					if cancel(); err != nil {
						e.Error(err)
						return
					}
					took = min(next.Timing.Total, 5*time.Millisecond)
				}
			})
		}
		callers.Wait()
	})
}

func TestARequestInheritsNothingFromTheOneBefore(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		const rounds = 20
		var calls atomic.Int32
		for range rounds {
			e.succeeds(c.ExecuteWith(&Request{
				Method: http.MethodPut, URL: o.URL, Body: []byte("first"),
				Header: asynchttp.NewHeader("Host", "first.test", "X-First", "1", "User-Agent", ""),
				Policy: &Policy{BodyMode: asynchttp.Discard},
			}, Handler{OnComplete: func(*Response) { calls.Add(1) }}))

			seen := e.echoed(c, &Request{URL: o.URL})
			equal(e, "method", seen.Method, http.MethodGet)
			equal(e, "host", seen.Host, o.Addr)
			equal(e, "body", string(seen.Body), "")
			equal(e, "X-First", seen.Header.Get("X-First"), "")
			equal(e, "User-Agent", seen.Header.Get("User-Agent"), "asynchttp")
		}
		equal(e, "calls of OnComplete", calls.Load(), rounds)
	})
}

func TestATotalTimeoutEndsItsOwnRequestAndNoOther(t *testing.T) {
	over(t, plain, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		limited := func(path string, total time.Duration) *Future {
			return c.Execute(&Request{URL: o.URL + path, Timeouts: Timeouts{Total: total}})
		}
		var unlimited []*Future
		for range 8 {
			e.succeeds(limited("/", roomy))
			unlimited = append(unlimited, c.Execute(&Request{Context: e.Context(), URL: o.URL + "/hang"}))
		}
		e.succeeds(limited("/", time.Hour))
		e.endsIn(limited("/hang", roomy+moment), asynchttp.ErrTotalTimeout)
		for _, f := range unlimited {
			equal(e, "a request with no limit is still running", f.Cancel(), true)
		}
	})
}
