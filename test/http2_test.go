package test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp"
)

func TestHTTP2ReadsEveryLegalShapeOfResponse(t *testing.T) {
	over(t, h2Only, func(e *env) {
		large := strings.Repeat("~", 40<<10)
		server := h2FirstScript(e, func(p *h2Peer) {
			id := p.request()
			p.head(id, false, ":status", "103", "link", "</a>")
			p.step(p.WriteRawFrame(0xfa, 0xff, id, []byte("unknown")))
			p.head(id, false, ":status", "200", "x-large", large, "content-length", "2")
			p.step(p.WritePriority(id, http2.PriorityParam{Weight: 1}))
			p.step(p.WriteDataPadded(id, false, []byte("ok"), make([]byte, 200)))
			p.head(id, true, "x-sum", "1")
		})
		resp := e.get(e.client(Config{}), server.URL)
		equal(e, "Proto", resp.Proto, "HTTP/2.0")
		equal(e, "body", string(resp.Body), "ok")
		equal(e, "the large field", resp.Header.Get("X-Large"), large)
		equal(e, "the interim field", resp.Header.Get("Link"), "")
		equal(e, "trailer", resp.Trailer.Get("X-Sum"), "1")
	})
}

func TestHTTP2SendsNoConnectionSpecificField(t *testing.T) {
	over(t, h2Only, func(e *env) {
		server := h2FirstScript(e, func(p *h2Peer) {
			request := h2Next[*http2.MetaHeadersFrame](p)
			var names []string
			for _, field := range request.RegularFields() {
				names = append(names, field.Name)
			}
			p.reply(request.StreamID, strings.Join(names, " "))
		})
		header := asynchttp.NewHeader("Connection", "keep-alive", "Keep-Alive", "timeout=5", "TE", "gzip", "X-Kept", "1")
		names := string(e.succeeds(e.client(Config{}).Execute(&Request{URL: server.URL, Header: header})).Body)
		equal(e, "the first of "+names, strings.Fields(names)[0], "x-kept")
	})
}

func TestHTTP2GoAwayFinishesAcceptedStreamsAndResendsTheRest(t *testing.T) {
	over(t, h2Only, func(e *env) {
		server := h2FirstScript(e, func(p *h2Peer) {
			p.reply(p.request(), "ok")
			accepted, _, _ := p.request(), p.request(), p.request()
			p.step(p.WriteGoAway(1<<31-1, http2.ErrCodeNo, nil))
			p.step(p.WriteGoAway(accepted, http2.ErrCodeNo, nil))
			p.reply(accepted, "accepted")
		})
		c := h2Warm(e, server.URL)
		for i, f := range h2Burst(c, 3, &Request{Method: "POST", URL: server.URL, Body: []byte("once")}) {
			h2Body(e, f, [...]string{"accepted", "ok", "ok"}[i])
		}
		equal(e, "resends", c.Stats().Resends, 2)
		e.eventually("the first connection closes", func() bool { return server.Open() < server.Accepted() })
	})
}

func TestHTTP2NeverResendsAPOSTThatTheServerMayHaveRead(t *testing.T) {
	for name, fault := range map[string]func(*h2Peer, uint32){
		"close":  func(p *h2Peer, _ uint32) { p.Drop() },
		"reset":  func(p *h2Peer, id uint32) { p.step(p.WriteRSTStream(id, http2.ErrCodeInternal)) },
		"GOAWAY": func(p *h2Peer, id uint32) { p.step(p.WriteGoAway(id, http2.ErrCodeNo, nil)); p.Drop() },
	} {
		t.Run(name, func(t *testing.T) {
			over(t, h2Only, func(e *env) {
				server := h2FirstScript(e, func(p *h2Peer) {
					p.reply(p.request(), "ok")
					fault(p, p.request())
				})
				c := h2Warm(e, server.URL)
				e.failedIn(e.fails(c.Execute(&Request{Method: "POST", URL: server.URL}), nil), asynchttp.PhaseHead, true)
				equal(e, "connections", server.Accepted(), 1)
			})
		})
	}
}

func TestHTTP2ResendsAGETWhoseConnectionDies(t *testing.T) {
	over(t, h2Only, func(e *env) {
		server := h2FirstScript(e, func(p *h2Peer) {
			p.reply(p.request(), "ok")
			p.request()
			p.Reset()
		})
		equal(e, "attempts", e.get(h2Warm(e, server.URL), server.URL).Timing.Attempts, 2)
	})
}

func TestHTTP2ObeysTheStreamLimitOnceItIsKnown(t *testing.T) {
	over(t, h2Only, func(e *env) {
		const burst, limit = 20, 2
		var lateExcess atomic.Int32
		server := h2Script(e, func(p *h2Peer) {
			for range burst { // all of it comes before SETTINGS
				p.request()
			}
			p.greet(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: limit})
			for id := uint32(1); id < 2*burst; id += 2 {
				p.step(p.WriteRSTStream(id, http2.ErrCodeRefusedStream))
			}
			for range burst / limit {
				first, second := p.request(), p.request()
				// A request ahead of this answer would be one too many.
				p.step(p.WritePing(false, [8]byte{}))
				for answered := false; !answered; {
					switch h2Next[http2.Frame](p).(type) {
					case *http2.MetaHeadersFrame:
						lateExcess.Add(1)
					case *http2.PingFrame:
						answered = true
					}
				}
				p.reply(first, "ok")
				p.reply(second, "ok")
			}
		})
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 1}})
		for _, f := range h2Burst(c, burst, &Request{Method: "POST", URL: server.URL}) {
			h2Body(e, f, "ok")
		}
		equal(e, "streams over the limit", lateExcess.Load(), 0)
	})
}

func TestHTTP2WaitsOutAStreamLimitOfZero(t *testing.T) {
	over(t, h2Only, func(e *env) {
		lift := make(chan struct{})
		server := h2FirstScript(e, func(p *h2Peer) {
			id := p.request()
			p.step(p.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams}))
			p.reply(id, "ok")
			p.Await(lift)
			p.step(p.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1}))
			p.serve()
		})
		f := h2Warm(e, server.URL).Execute(&Request{URL: server.URL})
		never(e, "the request is over", f.Done())
		close(lift)
		equal(e, "attempts", e.succeeds(f).Timing.Attempts, 1)
	})
}

func TestHTTP2OpensAnotherConnectionWhenAllAreFull(t *testing.T) {
	over(t, h2Only, func(e *env) {
		server := h2Script(e, func(p *h2Peer) {
			if p.greet(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1}); p.Number > 1 {
				p.serve()
			}
			p.reply(p.request(), "ok")
		})
		c := h2Warm(e, server.URL)
		stuck := c.Execute(&Request{URL: server.URL})
		defer stuck.Cancel()
		e.get(c, server.URL)
		equal(e, "connections", server.Accepted(), 2)
	})
}

func TestHTTP2GivesUpOnEndlessRefusals(t *testing.T) {
	for name, refuse := range map[string]func(*h2Peer, uint32) error{
		"REFUSED_STREAM": func(p *h2Peer, id uint32) error { return p.WriteRSTStream(id, http2.ErrCodeRefusedStream) },
		"GOAWAY":         func(p *h2Peer, _ uint32) error { return p.WriteGoAway(0, http2.ErrCodeNo, nil) },
		"REFUSED_STREAM after a graceful GOAWAY": func(p *h2Peer, id uint32) error {
			p.step(p.WriteGoAway(1<<31-1, http2.ErrCodeNo, nil))
			return p.WriteRSTStream(id, http2.ErrCodeRefusedStream)
		},
	} {
		t.Run(name, func(t *testing.T) {
			over(t, h2Once, func(e *env) {
				server := h2Script(e, func(p *h2Peer) {
					for p.greet(); ; {
						p.step(refuse(p, p.request()))
					}
				})
				c := e.client(Config{})
				failure := e.fails(c.Execute(&Request{Method: "POST", URL: server.URL}), nil)
				e.mentions(failure, strings.Fields(name)[0])
				equal(e, "Sent", failure.Sent, false)
				atMost(e, "resends", int(c.Stats().Resends), 50)
			})
		})
	}
}

func TestHTTP2FirstRequestsShareAFewConnects(t *testing.T) {
	over(t, h2Only, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		for _, f := range h2Burst(c, 100, &Request{URL: o.URL}) {
			e.succeeds(f)
		}
		atMost(e, "connects", int(o.accepted.Load()), 3)
		e.statsReach(c, "one connection", func(s asynchttp.Stats) bool { return s.Idle == 1 && s.Connecting == 0 })
	})
}

func TestHTTP2CancelAndTimeoutResetOneStream(t *testing.T) {
	over(t, h2Only, func(e *env) {
		arrived, resets := make(chan uint32, 2), make(chan http2.ErrCode, 2)
		server := h2FirstScript(e, func(p *h2Peer) {
			patient := p.request()
			for range 2 {
				id := p.request()
				p.head(id, false, ":status", "200")
				arrived <- id
				resets <- h2Next[*http2.RSTStreamFrame](p).ErrCode
				p.step(p.WriteData(id, false, []byte("was on its way")))
				p.head(id, true, "x-late", "enters the table")
			}
			p.head(patient, true, ":status", "200", "x-late", "enters the table")
		})
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 1}})
		patient, cancelled := c.Execute(&Request{URL: server.URL}), c.Execute(&Request{URL: server.URL})
		receive(e, arrived)
		cancelled.Cancel()
		e.endsIn(cancelled, context.Canceled)
		equal(e, "code", receive(e, resets), http2.ErrCodeCancel)
		e.endsIn(c.Execute(&Request{URL: server.URL, Timeouts: Timeouts{Stall: moment}}), asynchttp.ErrStallTimeout)
		equal(e, "code", receive(e, resets), http2.ErrCodeCancel)
		equal(e, "the field", e.succeeds(patient).Header.Get("X-Late"), "enters the table")
		equal(e, "connections", server.Accepted(), 1)
	})
}

func TestHTTP2ABadResponseCostsOnlyItsStream(t *testing.T) {
	over(t, h2Only, func(e *env) {
		cases := []struct {
			head []string
			want error
		}{
			{[]string{":status", "200", "content-length", "3"}, asynchttp.ErrProtocol},
			{[]string{":status", "200", "content-length", "1"}, asynchttp.ErrProtocol},
			{[]string{"x-status", "200"}, asynchttp.ErrProtocol},
			{[]string{":status", "200", "x-large", strings.Repeat("~", 2000)}, asynchttp.ErrHeaderTooLarge},
		}
		server := h2FirstScript(e, func(p *h2Peer) {
			for _, tc := range cases {
				id := p.request()
				p.head(id, false, tc.head...)
				p.step(p.WriteData(id, true, []byte("ok")))
			}
			p.serve()
		})
		c := e.client(Config{MaxHeaderBytes: 1000})
		for _, tc := range cases {
			e.endsIn(c.Execute(&Request{URL: server.URL}), tc.want)
		}
		e.get(c, server.URL)
		equal(e, "connections", server.Accepted(), 1)
	})
}

func TestHTTP2ACutOffBodyIsNeverASuccess(t *testing.T) {
	over(t, h2Only, func(e *env) {
		server := h2FirstScript(e, func(p *h2Peer) {
			for _, cut := range []func(uint32){
				func(id uint32) { p.step(p.WriteRSTStream(id, http2.ErrCodeNo)) },
				func(uint32) { p.Close() },
			} {
				id := p.request()
				p.head(id, false, ":status", "200")
				p.step(p.WriteData(id, false, []byte("par")))
				cut(id)
			}
		})
		c := e.client(Config{})
		e.failedIn(e.fails(c.Execute(&Request{URL: server.URL}), nil), asynchttp.PhaseBody, true)
		e.failedIn(e.fails(c.Execute(&Request{URL: server.URL}), nil), asynchttp.PhaseBody, true)
	})
}

func TestHTTP2FloodsCloseTheConnection(t *testing.T) {
	filler := make([]byte, 16<<10)
	answer := func(p *h2Peer, id uint32) { p.head(id, false, ":status", "200") }
	begin := func(p *h2Peer, id uint32) { p.step(p.WriteRawFrame(http2.FrameHeaders, 0, id, nil)) }
	for name, tc := range map[string]struct {
		first func(*h2Peer, uint32)
		frame func(f *http2.Framer, id uint32) error
	}{
		"CONTINUATION":       {begin, func(f *http2.Framer, id uint32) error { return f.WriteContinuation(id, false, filler) }},
		"empty CONTINUATION": {begin, func(f *http2.Framer, id uint32) error { return f.WriteContinuation(id, false, nil) }},
		"PING":               {answer, func(f *http2.Framer, _ uint32) error { return f.WritePing(false, [8]byte{}) }},
		"SETTINGS":           {answer, func(f *http2.Framer, _ uint32) error { return f.WriteSettings() }},
		"empty DATA":         {answer, func(f *http2.Framer, id uint32) error { return f.WriteData(id, false, nil) }},
		"unknown frames":     {answer, func(f *http2.Framer, id uint32) error { return f.WriteRawFrame(0xfa, 0, id, filler[:9]) }},
		"1xx": {func(*h2Peer, uint32) {}, func(f *http2.Framer, id uint32) error {
			return f.WriteRawFrame(http2.FrameHeaders, http2.FlagHeadersEndHeaders, id, []byte("\x08\x03102"))
		}},
		"HPACK bomb": {func(p *h2Peer, id uint32) { p.head(id, false, ":status", "103", "x-a", strings.Repeat("a", 4000)) }, func(f *http2.Framer, id uint32) error {
			return f.WriteRawFrame(http2.FrameHeaders, http2.FlagHeadersEndHeaders, id, []byte(strings.Repeat("\xbe", 16<<10)))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			aloneOver(t, h2Only, func(e *env) {
				server := h2FirstScript(e, func(p *h2Peer) {
					id := p.request()
					tc.first(p, id)
					var frames strings.Builder
					for framer := http2.NewFramer(&frames, nil); frames.Len() < len(filler); {
						p.step(tc.frame(framer, id))
					}
					p.Flood(frames.String())
				})
				c := e.client(Config{})
				allocated := allocatedBy(func() { e.endsIn(c.Execute(&Request{URL: server.URL}), asynchttp.ErrProtocol) })
				atMost(e, "bytes allocated", allocated, 32<<20)
				e.eventually("the connection closes", func() bool { return server.Open() == 0 })
				e.get(c, server.URL)
			})
		})
	}
}

// The GOAWAY is a courtesy, which a portable session does not delay its close for.
func TestHTTP2TellsTheServerWhatItDidWrong(t *testing.T) {
	over(t, h2Once, func(e *env) {
		told := make(chan http2.ErrCode, 1)
		server := h2FirstScript(e, func(p *h2Peer) {
			p.step(p.WritePushPromise(http2.PushPromiseParam{StreamID: p.request(), PromiseID: 2, EndHeaders: true}))
			told <- h2Next[*http2.GoAwayFrame](p).ErrCode
		})
		e.endsIn(e.client(Config{}).Execute(&Request{URL: server.URL}), asynchttp.ErrProtocol)
		equal(e, "code", receive(e, told), http2.ErrCodeProtocol)
	})
}
