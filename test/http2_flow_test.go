package test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"testing"

	"golang.org/x/net/http2"
)

func TestHTTP2AnUnreadBodyHoldsBackOnlyItself(t *testing.T) {
	over(t, h2Only, func(e *env) {
		var endless pattern
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/endless" {
				_, _ = io.Copy(w, &endless)
			} else {
				_, _ = io.CopyN(w, new(pattern), 3<<20)
			}
		})
		c := e.client(Config{})
		_, body, err := c.Open(&Request{URL: o.URL + "/endless"})
		e.check(err)
		defer body.Close()
		endless.stopsAt(e)

		want := patterned(3 << 20)
		equal(e, "another body is whole", bytes.Equal(e.get(c, o.URL).Body, want), true)
		atMost(e, "bytes of the unread body", endless.stopsAt(e), 4<<20)
		equal(e, "the body resumes", bytes.Equal(must(io.ReadAll(io.LimitReader(body, 3<<20))), want), true)
		equal(e, "connections", o.accepted.Load(), 1)
	})
}

func TestHTTP2UploadsShareANarrowWindowFairly(t *testing.T) {
	over(t, h2Only, func(e *env) {
		const uploads, rounds, grant = 3, 4, 1000
		shares := make(chan map[uint32]int, 1)
		server := h2Script(e, func(p *h2Peer) {
			p.greet(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
			for heads, received := 0, 0; heads < uploads || received < 1<<16-1; {
				switch f := h2Next[http2.Frame](p).(type) {
				case *http2.MetaHeadersFrame:
					heads++
				case *http2.DataFrame:
					received += len(f.Data())
				}
			}
			got := make(map[uint32]int)
			for range uploads * rounds {
				p.step(p.WriteWindowUpdate(0, grant))
				f := h2Next[*http2.DataFrame](p)
				got[f.StreamID] += len(f.Data())
			}
			shares <- got
		})
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 1}})
		futures := h2Burst(c, uploads, &Request{Method: "PUT", URL: server.URL, Body: make([]byte, 1<<20)})
		for _, share := range receive(e, shares) {
			equal(e, "share", share, rounds*grant)
		}
		for _, f := range futures {
			f.Cancel()
			e.endsIn(f, context.Canceled)
		}
	})
}

func TestHTTP2UploadsRunWhileTheResponseIsRead(t *testing.T) {
	over(t, h2Only, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
		c, want := e.client(Config{}), patterned(3<<20)
		for _, f := range []*Future{
			c.Execute(&Request{Method: "POST", URL: o.URL, Body: want}),
			c.Execute(&Request{Method: "POST", URL: o.URL, BodyReader: oneShot(bytes.NewReader(want))}),
		} {
			equal(e, "the echo is whole", bytes.Equal(e.succeeds(f).Body, want), true)
		}
	})
}

func TestHTTP2AnEarlyResponseStandsIfTheServerWantsNoMore(t *testing.T) {
	for name, tc := range map[string]struct {
		status string
		then   func(*h2Peer, uint32)
	}{
		"refused":  {"413", func(p *h2Peer, _ uint32) { h2Next[*http2.RSTStreamFrame](p) }},
		"NO_ERROR": {"200", func(p *h2Peer, id uint32) { p.step(p.WriteRSTStream(id, http2.ErrCodeNo)) }},
		"CANCEL":   {"200", func(p *h2Peer, id uint32) { p.step(p.WriteRSTStream(id, http2.ErrCodeCancel)) }},
	} {
		t.Run(name, func(t *testing.T) {
			over(t, h2Only, func(e *env) {
				server := h2FirstScript(e, func(p *h2Peer) {
					id := p.request()
					p.head(id, false, ":status", tc.status)
					p.step(p.WriteData(id, true, []byte("early")))
					tc.then(p, id)
					p.serve()
				})
				c := e.client(Config{})
				h2Body(e, c.Execute(&Request{Method: "POST", URL: server.URL, Body: make([]byte, 1<<20)}), "early")
				e.get(c, server.URL)
				equal(e, "connections", server.Accepted(), 1)
			})
		})
	}
}

func TestHTTP2FinishesAnUploadThatTheServerAcceptedEarly(t *testing.T) {
	over(t, h2Only, func(e *env) {
		const size = 80 << 10 // more than the first window
		total := make(chan int, 1)
		server := h2FirstScript(e, func(p *h2Peer) {
			id := p.request()
			p.head(id, false, ":status", "202")
			// One write, so that the client has room as soon as it has the response.
			var frames bytes.Buffer
			f := http2.NewFramer(&frames, nil)
			_, _, _ = f.WriteData(id, true, nil), f.WriteWindowUpdate(0, size), f.WriteWindowUpdate(id, size)
			p.Send(frames.String())
			for received := 0; ; {
				data := h2Next[*http2.DataFrame](p)
				if received += len(data.Data()); data.StreamEnded() {
					total <- received
				}
			}
		})
		c := e.client(Config{})
		equal(e, "status", e.succeeds(c.Execute(&Request{Method: "PUT", URL: server.URL, Body: make([]byte, size)})).StatusCode, 202)
		equal(e, "bytes uploaded", receive(e, total), size)
	})
}

func TestHTTP2AStreamCanEndWhileTheConnectionsWindowIsShut(t *testing.T) {
	over(t, h2Only, func(e *env) {
		shut := make(chan struct{})
		server := h2Script(e, func(p *h2Peer) {
			p.greet(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
			for received := 0; received < 1<<16-1; {
				received += len(h2Next[*http2.DataFrame](p).Data())
			}
			close(shut)
			p.reply(h2Next[*http2.DataFrame](p).StreamID, "ok")
		})
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 1}})
		blocked := c.Execute(&Request{Method: "PUT", URL: server.URL, Body: make([]byte, 1<<20)})
		defer blocked.Cancel()
		receive(e, shut)
		h2Body(e, c.Execute(&Request{Method: "PUT", URL: server.URL, BodyReader: oneShot(http.NoBody)}), "ok")
	})
}

func TestHTTP2UploadsResumeWhenSettingsWidenTheirWindows(t *testing.T) {
	over(t, h2Only, func(e *env) {
		const uploads = 3
		server := h2Script(e, func(p *h2Peer) {
			p.greet(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1})
			p.reply(p.request(), "ok")
			for range uploads {
				h2Next[*http2.DataFrame](p)
			}
			p.step(p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 100}))
			for range uploads {
				rest := h2Next[*http2.DataFrame](p)
				p.reply(rest.StreamID, string(rest.Data()))
			}
		})
		for _, f := range h2Burst(h2Warm(e, server.URL), uploads, &Request{Method: "PUT", URL: server.URL, Body: []byte("body")}) {
			h2Body(e, f, "ody")
		}
	})
}
