package test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp"
)

// h2CountPings answers PINGs and counts them, until a request for /last comes. It
// returns that request's stream, and tells of every other.
func h2CountPings(p *h2Peer, pings *atomic.Int32, arrived chan<- uint32) uint32 {
	for {
		switch f := h2Next[http2.Frame](p).(type) {
		case *http2.PingFrame:
			pings.Add(1)
			p.step(p.WritePing(true, f.Data))
		case *http2.MetaHeadersFrame:
			if f.PseudoValue("path") == "/last" {
				return f.StreamID
			}
			arrived <- f.StreamID
		}
	}
}

func TestHTTP2SendsOnePingUntilTheServerSendsAHeadOrData(t *testing.T) {
	over(t, h2Only, func(e *env) {
		var pings atomic.Int32
		arrived := make(chan uint32, 1)
		server := h2FirstScript(e, func(p *h2Peer) {
			for {
				p.reply(h2CountPings(p, &pings, arrived), "ok")
			}
		})
		c := h2Warm(e, server.URL+"/last")
		for round := range int32(2) {
			for range 20 {
				f := c.Execute(&Request{URL: server.URL})
				receive(e, arrived)
				f.Cancel()
				e.endsIn(f, context.Canceled)
			}
			e.get(c, server.URL+"/last")
			equal(e, "PINGs", pings.Load(), round+1)
		}
		equal(e, "connections", server.Accepted(), 1)
	})
}

func TestHTTP2AQuietStreamCostsOnePing(t *testing.T) {
	over(t, h2Only, func(e *env) {
		pings := make(chan struct{}, 10)
		server := h2FirstScript(e, func(p *h2Peer) {
			for {
				ping := h2Next[*http2.PingFrame](p)
				pings <- struct{}{}
				p.step(p.WritePing(true, ping.Data))
			}
		})
		// A short stall timeout brings PINGs forward, and does not run while the body is awaited.
		f := e.client(Config{}).Execute(&Request{Method: "POST", URL: server.URL, BodyReader: e.blocked(), Timeouts: Timeouts{Stall: 4 * moment}})
		defer f.Cancel()
		receive(e, pings)
		for range 10 {
			never(e, "a second PING", pings)
		}
	})
}

func TestHTTP2AnUnansweredPingStopsNewRequestsAndFailsNone(t *testing.T) {
	over(t, h2Only, func(e *env) {
		thaw := make(chan struct{})
		server := h2FirstScript(e, func(p *h2Peer) {
			p.reply(p.request(), "ok")
			patient := p.request()
			p.Await(thaw)
			p.reply(patient, "late")
		})
		c := h2Warm(e, server.URL)
		patient := c.Execute(&Request{Method: "POST", URL: server.URL})
		e.eventually("a request succeeds", func() bool {
			_, err := e.outcome(c.Execute(&Request{URL: server.URL, Timeouts: Timeouts{Total: 5 * moment}}))
			return err == nil
		})
		close(thaw)
		h2Body(e, patient, "late")
		e.eventually("the silent connection closes", func() bool { return server.Open() < server.Accepted() })
	})
}

func TestHTTP2LeavesAPathThatDiesAfterItsOnePing(t *testing.T) {
	over(t, h2Only, func(e *env) {
		server := h2FirstScript(e, func(p *h2Peer) {
			p.reply(p.request(), "ok")
			p.step(p.WritePing(true, h2Next[*http2.PingFrame](p).Data))
		})
		c := h2Warm(e, server.URL)
		e.endsIn(c.Execute(&Request{URL: server.URL, Timeouts: Timeouts{Head: time.Millisecond}}), asynchttp.ErrHeadTimeout)
		e.eventually("a request succeeds", func() bool {
			_, err := e.outcome(c.Execute(&Request{URL: server.URL, Timeouts: Timeouts{Total: 5 * moment}}))
			return err == nil
		})
	})
}

func TestHTTP2AnIdleConnectionAnswersPingsAndSendsNone(t *testing.T) {
	over(t, h2Only, func(e *env) {
		frames := make(chan http2.FrameHeader, 10)
		server := h2FirstScript(e, func(p *h2Peer) {
			p.reply(p.request(), "ok")
			p.step(p.WritePing(false, [8]byte{}))
			for !h2Next[*http2.PingFrame](p).IsAck() {
			}
			for frames <- (http2.FrameHeader{}); ; {
				frames <- h2Next[*http2.PingFrame](p).FrameHeader
			}
		})
		c := e.client(Config{Timeouts: Timeouts{Stall: 10 * moment}})
		e.get(c, server.URL)
		receive(e, frames)
		for range 10 {
			never(e, "a PING", frames)
		}
		e.idle(c, 1)
	})
}
