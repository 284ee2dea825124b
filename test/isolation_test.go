package test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// These tests show that what is stuck, slow or dead holds up nothing else.

// deafAtFirst accepts its first connections and never reads them.
type deafAtFirst struct {
	net.Listener
	e       *env
	deaf    int
	ignored chan struct{}
}

func (e *env) serveDeafAtFirst(deaf int) (*origin, <-chan struct{}) {
	l := &deafAtFirst{faulty.Listen(e, faulty.AnyPort), e, deaf, make(chan struct{}, deaf)}
	return e.serveOn(l, serverTLS(), site), l.ignored
}

func (l *deafAtFirst) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.deaf == 0 {
			return conn, err
		}
		l.deaf--
		context.AfterFunc(l.e.Context(), func() { conn.Close() })
		l.ignored <- struct{}{}
	}
}

func TestLaterRequestsConnectForThemselvesWhenTheFirstHandshakesHang(t *testing.T) {
	over(t, encrypted, func(e *env) {
		for _, abandoned := range []bool{false, true} {
			o, ignored := e.serveDeafAtFirst(2)
			c := e.client(Config{Timeouts: Timeouts{Connect: time.Hour}})
			first := e.start(c, o.URL, 2)
			receive(e, ignored)
			receive(e, ignored)
			if abandoned {
				first[0].Cancel()
				first[1].Cancel()
			}
			e.allSucceed(e.start(c, o.URL, 2))
			if !abandoned {
				e.allSucceed(first)
			}
		}
	})
}

func TestARequestsOwnTimeoutsHoldBehindAHandshakeThatHangs(t *testing.T) {
	over(t, encrypted, func(e *env) {
		for limit, want := range map[int]error{1: asynchttp.ErrLeaseTimeout, 100: asynchttp.ErrConnectTimeout} {
			o, ignored := e.serveDeafAtFirst(1000)
			c := e.client(Config{Pool: PoolConfig{MaxPerRoute: limit}, Timeouts: Timeouts{Connect: time.Hour}})
			first := c.Execute(&Request{URL: o.URL})
			receive(e, ignored)
			first.Cancel()
			hasty := &Request{URL: o.URL, Timeouts: Timeouts{Connect: 10 * moment, Lease: moment}}
			for _, f := range h2Burst(c, 20, hasty) {
				equal(e, "Sent", e.fails(f, want).Sent, false)
			}
		}
	})
}

func TestARouteRemembersHowManyStreamsItsServerAllows(t *testing.T) {
	over(t, h2Only, func(e *env) {
		const requests = 300
		s := h2Script(e, func(p *h2Peer) {
			p.greet(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1})
			first, refusing := p.request(), true
			p.step(p.WritePing(false, [8]byte{}))
			for refusing { // the answer to the PING follows every stream that was opened too early
				switch f := h2Next[http2.Frame](p).(type) {
				case *http2.MetaHeadersFrame:
					p.step(p.WriteRSTStream(f.StreamID, http2.ErrCodeRefusedStream))
				case *http2.PingFrame:
					refusing = !f.IsAck()
				}
			}
			p.reply(first, "ok")
			p.serve()
		})
		c := e.client(Config{})
		e.allSucceed(e.start(c, s.URL, requests))
		atMost(e, "connections", s.Accepted(), 2*requests)
		atMost(e, "resends", int(c.Stats().Resends), 2*requests)
	})
}

func TestARouteOfOneConnectionKeepsServingBesideAStreamThatOutlivesIt(t *testing.T) {
	over(t, h2Only, func(e *env) {
		o := e.serve(site)
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 1, MaxLifetime: 10 * moment}})
		stream := e.occupy(c, o)
		defer stream.Cancel()
		e.eventually("a new connection serves", func() bool { return e.get(c, o.URL) != nil && o.accepted.Load() > 1 })
		never(e, "the end of the stream", stream.Done())
	})
}

func TestARouteOfOneConnectionKeepsServingBesideAStreamThatOutlivesAGoAway(t *testing.T) {
	over(t, h2Only, func(e *env) {
		toldToGo := make(chan struct{})
		s := h2FirstScript(e, func(p *h2Peer) {
			p.step(p.WriteGoAway(p.request(), http2.ErrCodeNo, nil))
			close(toldToGo)
		})
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 1}})
		stream := c.Execute(&Request{URL: s.URL})
		defer stream.Cancel()
		receive(e, toldToGo)
		e.allSucceed(e.start(c, s.URL, 10))
		equal(e, "connections", s.Accepted(), 2)
	})
}

func TestAResendSharesABusyConnectionWhenThereIsNoRoomForANewOne(t *testing.T) {
	over(t, h2Only, func(e *env) {
		streaming, drop := make(chan struct{}), make(chan struct{})
		s := h2Script(e, func(p *h2Peer) {
			p.greet(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1})
			if p.Number == 1 {
				p.reply(p.request(), "ok")
				p.request()
				streaming <- struct{}{}
				p.Await(drop)
				p.Drop()
				return
			}
			p.request() // never answered
			p.step(p.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 10}))
			p.reply(p.request(), "ok")
			streaming <- struct{}{}
			p.serve()
		})
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 2}})
		e.get(c, s.URL)
		lost := c.Execute(&Request{URL: s.URL})
		receive(e, streaming)
		stream, other := c.Execute(&Request{URL: s.URL}), c.Execute(&Request{URL: s.URL})
		defer stream.Cancel()
		receive(e, streaming)
		e.succeeds(other)

		e.check(c.SetLimits(1, 0))
		close(drop)
		h2Body(e, lost, "ok")
		equal(e, "connections", s.Accepted(), 2)
	})
}

func TestAHealthyHostIsServedWhileSlowOnesWantEveryConnection(t *testing.T) {
	over(t, plain, func(e *env) {
		const hosts, perRoute = 16, 4
		o := e.serve(site)
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: perRoute, MaxTotal: hosts * perRoute}})
		for i := range hosts {
			e.start(c, named(o.URL, fmt.Sprintf("slow%d.test", i))+"/hang", 2*perRoute)
		}
		e.allSucceed(e.start(c, named(o.URL, "healthy.test"), 10))
		stats := c.Stats()
		atMost(e, "connections", stats.Leased+stats.Idle+stats.Connecting, hosts*perRoute)
	})
}

// A Unix socket is the hardest case: it refuses within the call that connects.
func TestAHealthyHostIsServedWhileAnotherRefusesALongQueue(t *testing.T) {
	over(t, plain, func(e *env) {
		const queued = 50_000
		folder := must(os.MkdirTemp("", "")) // TempDir's names are too long for a socket
		defer os.RemoveAll(folder)
		path := filepath.Join(folder, "s")
		healthy, dying := e.serve(site), must(net.Listen("unix", path))
		c := e.client(Config{Workers: 1, Pool: PoolConfig{MaxPerRoute: 1}, Origins: origins{
			"http://dying.test": {Endpoints: []string{"unix:" + path}, Breaker: asynchttp.Breaker{Failures: -1}},
		}})
		defer c.Close()
		e.get(c, healthy.URL)

		e.start(c, "http://dying.test", queued)
		last := must(dying.Accept())
		e.check(dying.Close())
		e.check(last.Close())
		e.statsReach(c, "a refusal", func(s asynchttp.Stats) bool { return s.ConnectFailures > 0 })
		e.get(c, healthy.URL)
		equal(e, "the healthy host answered before the queue was empty", c.Stats().Pending > 0, true)
	})
}

func TestEndingAContextStartsNoConnectForTheRequestsQueuedUnderIt(t *testing.T) {
	over(t, http1, func(e *env) {
		const limit = 16
		o := e.serve(site)
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: limit}})
		ctx, cancel := context.WithCancel(e.Context())
		futures := h2Burst(c, 5000, &Request{Context: ctx, Method: "POST", URL: o.URL + "/hang"})
		e.eventually("the route is full", func() bool { return o.requests.Load() == limit })
		cancel()
		for _, f := range futures {
			e.endsIn(f, context.Canceled)
		}
		stats := c.Stats()
		equal(e, "connects", int(stats.Connects+stats.ConnectFailures)+stats.Connecting, limit)
	})
}

func TestAnUpgradeOverTLSSharesItsRoutesLimit(t *testing.T) {
	over(t, encrypted, func(e *env) {
		var sawHTTP2 atomic.Bool
		g := &gate{arrived: make(chan *http.Request, 10), pass: make(chan struct{})}
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			sawHTTP2.CompareAndSwap(false, r.ProtoMajor == 2)
			g.arrived <- r
			<-g.pass
			site(w, r)
		})
		c := e.client(Config{})
		e.check(c.SetRouteLimit(o.URL, 1))
		upgrades := h2Burst(c, 6, &Request{URL: o.URL, Header: asynchttp.NewHeader("Connection", "Upgrade", "Upgrade", "websocket")})
		e.arrivals(g, 1)
		ordinary := c.Execute(&Request{URL: o.URL})
		e.arrivals(g, 0)
		equal(e, "routes", len(c.RouteStats()), 1)
		equal(e, "an upgrade went over HTTP/2", sawHTTP2.Load(), false)
		close(g.pass)
		e.allSucceed(upgrades)
		equal(e, "Proto", e.succeeds(ordinary).Proto, e.proto())
	})
}
