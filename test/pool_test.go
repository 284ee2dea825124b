package test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

func (e *env) start(c *Client, url string, n int) []*Future {
	futures := make([]*Future, n)
	for i := range futures {
		futures[i] = c.Execute(&Request{Context: e.Context(), URL: url})
	}
	return futures
}

func (e *env) allSucceed(futures []*Future) {
	e.Helper()
	for _, f := range futures {
		e.succeeds(f)
	}
}

func (e *env) arrivals(g *gate, n int) {
	e.Helper()
	for range n {
		receive(e, g.arrived)
	}
	never(e, "a request beyond the limit", g.arrived)
}

func TestRequestsBeyondALimitQueueAndShowInStats(t *testing.T) {
	over(t, unshared, func(e *env) {
		for _, limits := range []PoolConfig{{MaxPerRoute: 3}, {MaxTotal: 3}, {MaxInFlightPerRoute: 3}} {
			o, g := e.gate()
			c := e.client(Config{Pool: limits})
			futures := e.start(c, o.URL, 10)
			e.arrivals(g, 3)
			equal(e, "Stats", c.Stats(), asynchttp.Stats{Leased: 3, Pending: 7, Routes: 1, Connects: 3, Requests: c.Stats().Requests})
			equal(e, "RouteStats", c.RouteStats()[0], asynchttp.RouteStats{Route: o.URL, Leased: 3, Pending: 7, InFlight: 3})
			close(g.pass)
			e.allSucceed(futures)
			equal(e, "Stats", c.Stats(), asynchttp.Stats{Idle: 3, Routes: 1, Connects: 3, Requests: 10})
		}
	})
}

func TestAQueueIsFirstComeFirstServed(t *testing.T) {
	over(t, all, func(e *env) {
		o, g := e.gate()
		c := e.client(Config{Pool: oneAtATime})
		holder := e.occupy(c, o)
		var futures []*Future
		for i := range 10 {
			futures = append(futures, c.Execute(&Request{URL: o.URL + "/?" + strconv.Itoa(i)}))
		}
		receive(e, g.arrived)
		close(g.pass)
		holder.Cancel()
		for i := range futures {
			equal(e, "next", receive(e, g.arrived).URL.RawQuery, strconv.Itoa(i))
		}
		e.allSucceed(futures)
	})
}

func TestTheMostRecentlyUsedConnectionIsLeasedFirst(t *testing.T) {
	over(t, http1, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		e.check(c.Preconnect(e.Context(), o.URL, 3))
		first := e.echoed(c, &Request{URL: o.URL}).Peer
		for range 3 {
			equal(e, "connection", e.echoed(c, &Request{URL: o.URL}).Peer, first)
		}
	})
}

func TestAConnectOutlivesItsCancelledRequestAndServesTheNext(t *testing.T) {
	over(t, portable, func(e *env) {
		o, proceed := e.serve(site), make(chan struct{})
		c := e.client(Config{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			<-proceed
			return dialLoopback(ctx, network, addr)
		}})
		f := c.Execute(&Request{URL: o.URL})
		f.Cancel()
		e.endsIn(f, context.Canceled)
		close(proceed)
		e.idle(c, 1)
		e.get(c, o.URL)
		equal(e, "connections", o.accepted.Load(), 1)
	})
}

func TestHTTP2SharesAConnectionUpToTheInFlightLimit(t *testing.T) {
	over(t, func(tr transport) bool { return tr.http2 }, func(e *env) {
		o, g := e.gate()
		c := e.client(Config{Pool: PoolConfig{MaxInFlightPerRoute: 80}})
		futures := e.start(c, o.URL, 100)
		e.arrivals(g, 80)
		equal(e, "InFlight", c.RouteStats()[0].InFlight, 80)
		equal(e, "Pending", c.Stats().Pending, 20)
		close(g.pass)
		e.allSucceed(futures)
		atMost(e, "connections", int(o.accepted.Load()), 2)
	})
}

func TestAFullQueueFailsTheNextRequestAtOnce(t *testing.T) {
	over(t, all, func(e *env) {
		for name, limits := range map[string]PoolConfig{"MaxPending": {MaxPending: 2}, "MaxPendingPerRoute": {MaxPendingPerRoute: 2}} {
			limits.MaxInFlightPerRoute = 1
			o, c := e.serve(site), e.client(Config{Pool: limits})
			holder := e.occupy(c, o)
			queued := e.start(c, o.URL, 2)
			failure := e.fails(c.Execute(&Request{URL: o.URL}), asynchttp.ErrQueueFull)
			e.failedIn(failure, asynchttp.PhaseLease, false)
			e.mentions(failure, name)
			holder.Cancel()
			e.allSucceed(queued)
		}
	})
}

func TestALeaseTimeoutNamesTheLimitThatWasFull(t *testing.T) {
	over(t, unshared, func(e *env) {
		for name, limits := range map[string]PoolConfig{
			"MaxPerRoute": {MaxPerRoute: 1}, "MaxTotal": {MaxTotal: 1}, "MaxInFlightPerRoute": {MaxInFlightPerRoute: 1},
		} {
			o, c := e.serve(site), e.client(Config{Pool: limits, Timeouts: Timeouts{Lease: time.Millisecond}})
			e.occupy(c, o)
			e.mentions(e.fails(c.Execute(&Request{URL: o.URL}), asynchttp.ErrLeaseTimeout), name)
		}
	})
}

func TestALeaseTimeoutCarriesTheLastConnectError(t *testing.T) {
	over(t, plain, func(e *env) {
		refusing, c := "http://"+faulty.Refusing(e, faulty.AnyPort), e.client(Config{Pool: PoolConfig{MaxTotal: 1}})
		e.endsIn(c.Execute(&Request{URL: refusing}), syscall.ECONNREFUSED)
		e.occupy(c, e.serve(site))
		failure := e.fails(c.Execute(&Request{URL: refusing, Timeouts: Timeouts{Lease: time.Millisecond}}), asynchttp.ErrLeaseTimeout)
		e.matches(failure, syscall.ECONNREFUSED)
	})
}

func TestARouteHas512ConnectionsByDefault(t *testing.T) {
	over(t, plain, func(e *env) {
		c := e.client(Config{Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}})
		e.start(c, "http://a.test", 600)
		equal(e, "Connecting", c.Stats().Connecting, 512)
	})
}

func TestARouteThatStartsToQueueIsWarnedOfSparingly(t *testing.T) {
	over(t, plain, func(e *env) {
		logger, logged := logbook()
		o, c := e.serve(site), e.client(Config{Pool: oneAtATime, Logger: logger})
		for range 3 {
			holder := e.occupy(c, o)
			queued := e.start(c, o.URL, 20)
			holder.Cancel()
			e.allSucceed(queued)
		}
		equal(e, "warnings", strings.Count(logged(), "warn "), 1)
		equal(e, "the warning names the route", strings.Contains(logged(), o.Addr), true)
	})
}

func TestLimitsChangeWhileRunning(t *testing.T) {
	over(t, unshared, func(e *env) {
		o, g := e.gate()
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 1, MaxTotal: 3}})
		futures := e.start(c, o.URL, 8)
		e.arrivals(g, 1)
		e.check(c.SetLimits(2, 0))
		e.arrivals(g, 1)
		e.check(c.SetRouteLimit(o.URL, 5))
		e.arrivals(g, 1) // the total holds the other two back
		e.check(c.SetLimits(0, -1))
		e.arrivals(g, 2)

		e.check(c.SetRouteLimit(o.URL, 0))
		close(g.pass)
		e.allSucceed(futures)
		e.idle(c, 2)

		equal(e, "contradictory limits are refused", c.SetLimits(9, 3) != nil, true)
		equal(e, "a bad URL is refused", c.SetRouteLimit("nonsense", 1) != nil, true)
	})
}

func TestABusyRouteDoesNotStarveAnother(t *testing.T) {
	over(t, unshared, func(e *env) {
		busy, g := e.gate()
		c := e.client(Config{Pool: PoolConfig{MaxTotal: 2}})
		e.start(c, busy.URL, 100)
		e.arrivals(g, 2)
		other := c.Execute(&Request{URL: e.serve(site).URL})
		g.pass <- struct{}{}
		e.succeeds(other)
	})
}

func TestAnIdleConnectionMakesRoomForAnotherRoute(t *testing.T) {
	over(t, all, func(e *env) {
		first, second := e.serve(site), e.serve(site)
		c := e.client(Config{Pool: PoolConfig{MaxTotal: 1}})
		e.get(c, first.URL)
		e.get(c, second.URL)
		e.eventually("the idle connection closes", func() bool { return first.open.Load() == 0 })
	})
}

func TestPoolStateBindsAConnectionForLife(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{Pool: PoolConfig{MaxPerRoute: 3}})
		peer := func(state any) string { return e.echoed(c, &Request{URL: o.URL, PoolState: state}).Peer }
		first := peer(nil)
		equal(e, "a state takes a stateless connection", peer("ann"), first)
		second, third := peer("bob"), peer(nil)
		equal(e, "another state gets it", second == first, false)
		equal(e, "no state gets a bound one", third == first || third == second, false)
		equal(e, "the first state again", peer("ann"), first)
		equal(e, "the second state again", peer("bob"), second)
		equal(e, "a third state", peer(7), third)
		peer(nil) // closes one to make room
		equal(e, "connections", o.accepted.Load(), 4)
	})
}

func TestAConnectionIsRetiredAfterMaxUses(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{Pool: PoolConfig{MaxUses: 3}})
		for i := range 9 {
			equal(e, "Reused", e.get(c, o.URL).Timing.Reused, i%3 != 0)
		}
		e.eventually("every connection closes", func() bool { return o.open.Load() == 0 })
	})
}

func TestIdleConnectionsAndTheirRouteExpire(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{Pool: PoolConfig{IdleTimeout: moment}})
		e.get(c, o.URL)
		e.statsReach(c, "no route", func(s asynchttp.Stats) bool { return s.Idle == 0 && s.Routes == 0 })
		e.eventually("the connection closes", func() bool { return o.open.Load() == 0 })
	})
}

func TestTheServersKeepAliveShortensTheIdleTimeout(t *testing.T) {
	over(t, plain, func(e *env) {
		s := e.script(faulty.Reply(statusOK + "Keep-Alive: max=5, timeout=1\r\n" + okLength))
		e.get(e.client(Config{Pool: PoolConfig{IdleTimeout: time.Hour}}), s.URL)
		e.eventually("the client closes", func() bool { return s.Open() == 0 })
	})
}

func TestMaxLifetimeNeverCutsAnExchange(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(http.ResponseWriter, *http.Request) { time.Sleep(2 * moment) })
		c := e.client(Config{Pool: PoolConfig{MaxLifetime: moment, IdleTimeout: time.Hour}})
		e.get(c, o.URL)
		e.eventually("the old connection closes", func() bool { return o.open.Load() == 0 })
	})
}

func TestMinIdleKeepsConnectionsReady(t *testing.T) {
	over(t, http1, func(e *env) {
		o, c := e.serve(site), e.client(Config{Pool: PoolConfig{MinIdle: 3, MaxUses: 1}})
		for range 2 {
			e.get(c, o.URL)
			e.idle(c, 3)
		}
	})
}

func TestPreconnectOpensConnectionsWithinTheLimits(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{Pool: PoolConfig{MaxPerRoute: 3}})
		e.check(c.Preconnect(e.Context(), o.URL, 1))
		equal(e, "Idle", c.Stats().Idle, 1)
		e.get(c, o.URL)
		equal(e, "connections", o.accepted.Load(), 1)
		if !e.http2 {
			e.check(c.Preconnect(e.Context(), o.URL, 10))
			equal(e, "Idle", c.Stats().Idle, 3)
		}
		equal(e, "requests", o.requests.Load(), 1)
	})
}

func TestPreconnectReportsWhyItCouldNot(t *testing.T) {
	over(t, all, func(e *env) {
		c := e.client(Config{})
		refusing, silent := e.scheme()+"://"+faulty.Refusing(e, faulty.AnyPort), e.scheme()+"://"+faulty.Silent(e, faulty.AnyPort)
		ctx, cancel := context.WithTimeout(e.Context(), moment)
		defer cancel()
		equal(e, "an ended context", errors.Is(c.Preconnect(ctx, silent, 2), context.DeadlineExceeded), true)
		equal(e, "a refusal", errors.Is(c.Preconnect(e.Context(), refusing, 2), syscall.ECONNREFUSED), true)
		equal(e, "a bad URL", errors.Is(c.Preconnect(e.Context(), "nonsense", 2), asynchttp.ErrInvalidRequest), true)
		e.check(c.Close())
		equal(e, "a closed client", errors.Is(c.Preconnect(e.Context(), refusing, 2), asynchttp.ErrClosed), true)
	})
}

func TestCloseIdleConnectionsSparesBusyOnes(t *testing.T) {
	over(t, all, func(e *env) {
		busy, g := e.gate()
		idle, c := e.serve(site), e.client(Config{})
		f := c.Execute(&Request{URL: busy.URL})
		receive(e, g.arrived)
		e.get(c, idle.URL)
		c.CloseIdleConnections()
		e.eventually("the idle connection closes", func() bool { return idle.open.Load() == 0 })
		close(g.pass)
		equal(e, "Attempts", e.succeeds(f).Timing.Attempts, 1)
	})
}

func TestConnectsThatHangCountTowardTheLimitAndTimeOut(t *testing.T) {
	over(t, encrypted, func(e *env) {
		s, _ := e.mute()
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 2}, Timeouts: Timeouts{Connect: moment}})
		for _, f := range e.start(c, "https://"+s.Addr, 6) {
			atMost(e, "Connecting", c.Stats().Connecting, 2)
			e.endsIn(f, asynchttp.ErrConnectTimeout)
		}
		e.eventually("every socket closes", func() bool { return s.Open() == 0 && c.Stats().Connecting == 0 })
	})
}

func TestCancelsRacingWithLeasesAndConnectsLeakNoSlot(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.RawQuery) })
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 3, MaxInFlightPerRoute: 4, MaxUses: 20}})
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(caller)))
				for i := range 250 {
					id := strconv.Itoa(caller*1000 + i)
					f := c.Execute(&Request{URL: o.URL + "/?" + id, Timeouts: Timeouts{Total: patience}})
					time.Sleep(time.Duration(random.IntN(2) * random.IntN(200_000)))
					cancelled := f.Cancel()
					resp, err := f.Wait(e.Context())
					if cancelled != errors.Is(err, context.Canceled) || !cancelled && (err != nil || string(resp.Body) != id) {
						e.Errorf("request %s: Cancel gave %v, and the outcome is %v, %v", id, cancelled, resp, err)
					}
				}
			})
		}
		callers.Wait()
		e.settled(c)
		e.statsReach(c, "no connect", func(s asynchttp.Stats) bool { return s.Connecting == 0 })
		c.CloseIdleConnections()
		e.eventually("every connection closes", func() bool { return o.open.Load() == 0 })
		e.check(c.Preconnect(e.Context(), o.URL, 1))
	})
}
