package wire

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/fault"
)

var multiplexed = connmgr.Route{Protocol: connmgr.HTTP2}

// http2Peer reads every frame, and writes only what its test says.
type http2Peer struct {
	*http2.Framer
	rig   *rig
	pings chan time.Time
}

func (r *rig) acceptHTTP2() *http2Peer {
	conn := <-r.accepted
	p := &http2Peer{Framer: http2.NewFramer(conn, conn.in), rig: r, pings: make(chan time.Time, 100)}
	_, err := io.CopyN(io.Discard, conn.in, int64(len(http2.ClientPreface)))
	r.check(err)
	go func() {
		for frame, err := p.ReadFrame(); err == nil; frame, err = p.ReadFrame() {
			if frame.Header().Type == http2.FramePing {
				p.pings <- time.Now()
			}
		}
	}()
	p.sent(p.WriteSettings())
	return p
}

func (p *http2Peer) sent(err error) {
	p.rig.Helper()
	p.rig.check(err)
	synctest.Wait()
}

// ok sends the head of a 200 on the first stream.
func (p *http2Peer) ok(end bool) {
	p.sent(p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte{0x88}, EndHeaders: true, EndStream: end}))
}

func TestAQuietStreamGetsOnePingForEachHeadOrData(t *testing.T) {
	inRig(t, multiplexed, func(r *rig) {
		x := r.start(get())
		p := r.acceptHTTP2()
		for _, speak := range []func(){func() {}, func() { p.ok(false) }, func() { p.sent(p.WriteData(1, false, []byte("x"))) }} {
			speak()
			quietSince := time.Now()
			equal(r, "the silence before a PING", (<-p.pings).Sub(quietSince), pingAfter)
			p.sent(p.WritePing(true, [8]byte{}))
			time.Sleep(time.Hour)
			equal(r, "further PINGs", len(p.pings), 0)
		}
		equal(r, "the stream runs", x.running(), true)
	})
}

func TestAnUnansweredPingRetiresTheConnectionAndFailsNoStream(t *testing.T) {
	inRig(t, multiplexed, func(r *rig) {
		x := r.start(post(""))
		p := r.acceptHTTP2()
		time.Sleep(time.Hour)
		equal(r, "PINGs", len(p.pings), 1)
		p.ok(true)
		x.endsIn(nil, time.Hour)
		synctest.Wait()
		equal(r, "idle connections", r.manager.Pool.Stats().Idle, 0)
	})
}

func TestAResetHasTheTypeAndTextThatNetHTTPGivesIt(t *testing.T) {
	inRig(t, multiplexed, func(r *rig) {
		x := r.start(get())
		p := r.acceptHTTP2()
		p.sent(p.WriteRSTStream(1, http2.ErrCodeEnhanceYourCalm))
		reset, _ := errors.AsType[http2.StreamError]((<-x.ended).Err)
		equal(r, "text", reset.Error(), "stream error: stream ID 1; ENHANCE_YOUR_CALM; received from peer")
	})
}

func TestHTTP1RequiredIsReportedOnlyForAnUnprocessedRequest(t *testing.T) {
	for name, tc := range map[string]struct {
		refuse func(*http2Peer) error
		want   bool
	}{
		"RST_STREAM": {func(p *http2Peer) error { return p.WriteRSTStream(1, http2.ErrCodeHTTP11Required) }, true},
		"GOAWAY":     {func(p *http2Peer) error { return p.WriteGoAway(0, http2.ErrCodeHTTP11Required, nil) }, true},
		"after a head": {func(p *http2Peer) error {
			p.ok(false)
			return p.WriteRSTStream(1, http2.ErrCodeHTTP11Required)
		}, false},
	} {
		inRig(t, multiplexed, func(r *rig) {
			x := r.start(post(""))
			p := r.acceptHTTP2()
			p.sent(tc.refuse(p))
			result := <-x.ended
			equal(r, name+": HTTP1Required", result.HTTP1Required, tc.want)
			equal(r, name+": Refused", result.Refused, false)
			equal(r, name+": Sent", x.Sent, !tc.want)
		})
	}
}

func TestWhoeverEndsAnUploadAfterAnEarlySuccessDecidesTheOutcome(t *testing.T) {
	const pause = 50 * time.Second
	for _, tc := range []struct {
		end   func(*http2Peer, *fakeExchange)
		want  error
		after time.Duration
	}{
		{func(p *http2Peer, _ *fakeExchange) { p.sent(p.WriteRSTStream(1, http2.ErrCodeNo)) }, nil, pause},
		{func(_ *http2Peer, x *fakeExchange) { x.abort() }, context.Canceled, pause},
		{func(*http2Peer, *fakeExchange) {}, fault.ErrStallTimeout, uploadStall},
	} {
		inRig(t, multiplexed, func(r *rig) {
			x := streamed()
			x.StallTimeout = time.Minute
			r.start(x)
			p := r.acceptHTTP2()
			p.ok(true)
			equal(r, "Answered was called", x.answered, true)
			time.Sleep(pause)
			tc.end(p, x)
			x.endsIn(tc.want, tc.after)
		})
	}
}

// Each grant must cost the same however many bodies wait for one.
func TestAGrantOfWindowVisitsOnlyTheBodyThatUsesIt(t *testing.T) {
	const uploads, grants = 90, 1000
	inRig(t, multiplexed, func(r *rig) {
		var xs []*fakeExchange
		body := strings.Repeat("x", 1<<17)
		for range uploads {
			xs = append(xs, r.start(post(body)))
		}
		p := r.acceptHTTP2()
		peeks := func() (n int) {
			for _, x := range xs {
				n += x.peeks
			}
			return n
		}
		before := peeks()
		for range grants {
			p.sent(p.WriteWindowUpdate(0, 1))
		}
		if n := peeks() - before; n < grants || n > 3*grants {
			r.Errorf("%d grants took %d looks at a body", grants, n)
		}
	})
}
