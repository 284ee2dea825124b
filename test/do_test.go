package test

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/asynchttp/asynchttp"
)

func TestEitherContextOfDoCancelsItsRequestForGood(t *testing.T) {
	over(t, all, func(e *env) {
		for _, own := range []bool{false, true} {
			o, c := e.serve(site), e.client(Config{Pool: oneAtATime})
			first := e.occupy(c, o)
			ending, cancel := context.WithCancelCause(e.Context())
			ctx, req := ending, &Request{Context: e.Context(), Method: "POST", URL: o.URL}
			if own {
				ctx, req.Context = e.Context(), ending
			}
			do := func() error { _, err := c.Do(ctx, req); return err }
			result := background(do)
			e.statsReach(c, "a queue", func(s asynchttp.Stats) bool { return s.Pending == 1 })
			cancel(errMine)
			err := receive(e, result)
			e.matches(err, context.Canceled)
			e.failedIn(e.failure(err, errMine), asynchttp.PhaseLease, false)
			equal(e, "Pending", c.Stats().Pending, 0)
			first.Cancel()
			e.matches(do(), errMine)
			e.get(c, o.URL)
			equal(e, "requests", o.requests.Load(), 2)
		}
	})
}

func TestHooksSeeTheValuesOfBothContextsOfDo(t *testing.T) {
	type otherKey struct{}
	over(t, plain, func(e *env) {
		c := e.client(Config{Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) error {
			equal(e, "values", fmt.Sprint(out.Context.Value(contextKey{}), out.Context.Value(otherKey{})), "1 2")
			return nil
		}}})
		req := &Request{Context: context.WithValue(e.Context(), otherKey{}, 2), URL: e.serve(site).URL}
		_, err := c.Do(context.WithValue(e.Context(), contextKey{}, 1), req)
		e.check(err)
	})
}

func TestEndingASharedContextSendsNoneOfItsQueueAndStartsFewGoroutines(t *testing.T) {
	const queued = 20_000
	created := func() int64 {
		sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	aloneOver(t, func(tr transport) bool { return !tr.tls && !tr.portable }, func(e *env) {
		o, c := e.serve(site), e.client(Config{Pool: PoolConfig{MaxPerRoute: 8, MaxInFlightPerRoute: 8}})
		ctx, cancel := context.WithCancel(e.Context())
		var futures []*Future
		for range queued {
			futures = append(futures, c.Execute(&Request{Context: ctx, Method: "POST", URL: o.URL + "/hang"}))
		}
		e.eventually("the first arrive", func() bool { return o.requests.Load() == 8 })
		before, sent := created(), 0
		cancel()
		for _, f := range futures {
			if _, err := f.Wait(context.Background()); e.failure(err, context.Canceled).Sent {
				sent++
			}
		}
		equal(e, "sent", sent, 8)
		atMost(e, "goroutines", created()-before, int64(100+runtime.GOMAXPROCS(0)))
	})
}
