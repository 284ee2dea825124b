package wire

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
)

var (
	direct    = connmgr.Route{Protocol: connmgr.HTTP1}
	pipelined = connmgr.Route{Protocol: connmgr.HTTP1, Pipeline: 4}
)

func TestEachTimeoutComesOnTime(t *testing.T) {
	for want, set := range map[error]func(*Stream){
		fault.ErrHeadTimeout:    func(s *Stream) { s.HeadTimeout = time.Minute },
		fault.ErrStallTimeout:   func(s *Stream) { s.StallTimeout = time.Minute },
		fault.ErrAttemptTimeout: func(s *Stream) { s.Deadline = clock.Now().Deadline(time.Minute) },
	} {
		inRig(t, direct, func(r *rig) {
			x := get()
			set(&x.Stream)
			r.start(x)
			(<-r.accepted).head()
			equal(r, "Unanswered", x.endsIn(want, time.Minute).Unanswered, false)
			equal(r, "Phase", x.Phase, fault.PhaseHead)
		})
	}
}

func TestAPausedConsumerIsNoStall(t *testing.T) {
	inRig(t, direct, func(r *rig) {
		x := get()
		x.StallTimeout, x.paused = time.Minute, true
		r.start(x)
		p := <-r.accepted
		p.head()
		p.send(strings.TrimSuffix(okReply, "k"))
		time.Sleep(time.Hour)
		x.change(func() { x.paused = false })
		x.endsIn(fault.ErrStallTimeout, time.Hour+time.Minute)
	})
}

func TestABodyWaitsOneSecondForA100(t *testing.T) {
	inRig(t, direct, func(r *rig) {
		x := post("body")
		x.request.ExpectContinue = true
		r.start(x)
		p := <-r.accepted
		_, err := io.ReadAll(p.head().Body)
		r.check(err)
		p.send(okReply)
		x.endsIn(nil, continueWait)
	})
}

// uploadStall is a timeout of a minute, from the sample that last saw progress.
const uploadStall = time.Minute + time.Minute/samplesPerStall

func TestAnUploadOutlastsAnEarlySuccessUntilItStalls(t *testing.T) {
	for _, pause := range []time.Duration{59 * time.Second, time.Hour} {
		inRig(t, direct, func(r *rig) {
			x := post(strings.Repeat("x", 1<<20))
			x.StallTimeout = time.Minute
			r.start(x)
			p := <-r.accepted
			req := p.head()
			p.send(okReply)
			equal(r, "Answered was called", x.answered, true)
			time.Sleep(pause)
			n, _ := io.Copy(io.Discard, req.Body)
			if pause > x.StallTimeout {
				x.endsIn(fault.ErrStallTimeout, uploadStall)
				return
			}
			x.succeeds()
			equal(r, "bytes uploaded", n, 1<<20)
		})
	}
}

func TestAnEarlyFailureEndsTheUploadAtOnce(t *testing.T) {
	inRig(t, direct, func(r *rig) {
		x := r.start(streamed())
		p := <-r.accepted
		p.head()
		p.send(strings.Replace(okReply, "200", "413", 1))
		x.endsIn(nil, 0)
		equal(r, "Answered was called", x.answered, false)
	})
}

func TestAConnectWithABodyIsATunnelOfPlainBytes(t *testing.T) {
	inRig(t, direct, func(r *rig) {
		x := streamed()
		x.request.Method, x.request.Target, x.Hijack = "CONNECT", "far.test:443", true
		r.start(x)
		p := <-r.accepted
		equal(r, "transfer codings", len(p.head().TransferEncoding), 0)
		p.send("HTTP/1.1 200 OK\r\n\r\n")
		x.change(func() { x.unsent, x.more = []byte("ping\n"), false })
		line, err := p.in.ReadString('\n')
		r.check(err)
		p.send(strings.ToUpper(line))
		r.check(p.Close())
		equal(r, "Upgraded", x.endsIn(nil, 0).Upgraded, nil)
		equal(r, "body", string(x.body), "PING\n")
	})
}

func behindProxy(t *testing.T, test func(*rig, *peer)) {
	proxy, err := connmgr.ProxyAt(&url.URL{Scheme: "http", Host: "proxy.test:3128"})
	if err != nil {
		t.Fatal(err)
	}
	inRig(t, connmgr.Route{Protocol: connmgr.HTTP1, Proxy: proxy}, func(r *rig) { test(r, r.warm()) })
}

func TestAPostWaitsToSeeWhetherAProxyCloses(t *testing.T) {
	behindProxy(t, func(r *rig, p *peer) {
		x := r.start(post("once"))
		time.Sleep(probation / 2)
		r.check(p.Close())
		equal(r, "Unanswered", x.endsIn(io.EOF, probation/2).Unanswered, true)
		equal(r, "Sent", x.Sent, false)
	})
}

func TestTheWaitOnAProxyTakesATenthOfTheTimeLeftAtMost(t *testing.T) {
	const short = 90 * time.Millisecond
	for _, tc := range []struct {
		attempt, total, want time.Duration
	}{{0, 0, probation}, {short, 0, short / 10}, {0, short, short / 10}} {
		behindProxy(t, func(r *rig, p *peer) {
			x := post("")
			x.Deadline, x.GiveUpAt = clock.Now().Deadline(tc.attempt), clock.Now().Deadline(tc.total)
			r.start(x)
			p.head()
			p.send(okReply)
			x.endsIn(nil, tc.want)
		})
	}
}

func TestARequestThatWaitsOnAProxyIsCancelledUnsent(t *testing.T) {
	behindProxy(t, func(r *rig, _ *peer) {
		x := r.start(post(""))
		x.abort()
		x.endsIn(context.Canceled, 0)
		equal(r, "Sent", x.Sent, false)
	})
}

func (r *rig) startAll(n int) []*fakeExchange {
	xs := make([]*fakeExchange, n)
	for i := range xs {
		xs[i] = r.start(get())
	}
	return xs
}

func TestRequestsThatAreReadyTogetherLeaveInOneWrite(t *testing.T) {
	inRig(t, pipelined, func(r *rig) {
		r.startAll(4)
		p := <-r.accepted
		p.head()
		equal(r, "bytes ahead of the first reply", p.in.Buffered(), 0)
		p.send(okReply)
		written := make([]byte, 4096)
		n, err := p.Read(written) // a pipe's Read takes from one Write
		r.check(err)
		equal(r, "requests in the write", strings.Count(string(written[:n]), "GET /"), 3)
	})
}

// A portable session's write ends on another goroutine, so room can appear in the middle of a turn.
func TestARequestNeverOvertakesOneThatWaitsForRoom(t *testing.T) {
	inRig(t, pipelined, func(r *rig) {
		p := r.warm()
		first, second := get(), get()
		first.request.Target = "/" + strings.Repeat("x", 100<<10)
		second.gate = make(chan struct{})
		r.start(first)
		r.start(second)
		_, err := p.in.Peek(1)
		r.check(err)
		synctest.Wait()
		close(second.gate)
		for _, x := range []*fakeExchange{first, second} {
			req, err := http.ReadRequest(p.in)
			if err != nil || req.RequestURI != x.request.Target {
				r.Fatal("the requests were mixed up")
			}
			p.send(okReply)
			x.succeeds()
		}
	})
}

// Only a request that is Reused is sent again when its connection dies.
func TestTheFirstLeaseCountsAsReusedIfAnotherWasServedBeforeIt(t *testing.T) {
	inRig(t, pipelined, func(r *rig) {
		x := get()
		x.hook = make(chan struct{})
		r.start(x)
		p := r.warm()
		close(x.hook)
		p.head()
		r.check(p.Close())
		equal(r, "Unanswered", (<-x.ended).Unanswered, true)
		equal(r, "Reused", x.Reused, true)
	})
}

func TestACancelDisplacesOnlyTheRequestsBehindIt(t *testing.T) {
	inRig(t, pipelined, func(r *rig) {
		p := r.warm()
		xs := r.startAll(3)
		for range xs {
			p.head()
		}
		xs[1].abort()
		xs[1].endsIn(context.Canceled, 0)
		equal(r, "Refused", xs[2].endsIn(errDisplaced, 0).Refused, false)
		equal(r, "Displaced, Sent and not HeldUp", xs[2].Displaced && xs[2].Sent && !xs[2].HeldUp, true)
		p.send(okReply)
		xs[0].succeeds()
		_, err := p.in.ReadByte()
		equal(r, "the connection's end", err, io.EOF)
	})
}

func TestASlowResponseHoldsOthersForALimitedTime(t *testing.T) {
	inRig(t, pipelined, func(r *rig) {
		p := r.warm()
		xs := r.startAll(2)
		p.head()
		p.head()
		p.send(strings.TrimSuffix(okReply, "k"))
		xs[1].endsIn(errDisplaced, maxHoldUp)
		equal(r, "HeldUp", xs[1].HeldUp, true)
		p.send("k")
		xs[0].succeeds()
	})
}

func TestAServerThatForgetsARequestIsSentItAgain(t *testing.T) {
	inRig(t, pipelined, func(r *rig) {
		p := r.warm()
		xs := r.startAll(2)
		p.head()
		p.head()
		p.send(okReply)
		xs[1].endsIn(errDisplaced, maxHoldUp)
		equal(r, "HeldUp", xs[1].HeldUp, true)
	})
}

func TestTheHeadTimeoutRunsOnlyAtTheFrontOfTheLine(t *testing.T) {
	inRig(t, pipelined, func(r *rig) {
		p := r.warm()
		var xs []*fakeExchange
		for range 4 {
			x := get()
			x.HeadTimeout = time.Second
			xs = append(xs, r.start(x))
			p.head()
		}
		for _, x := range xs {
			time.Sleep(time.Second - 1)
			p.send(okReply)
			x.succeeds()
		}
	})
}

func TestARouteThatKeepsDroppingIsPipelinedAgainLater(t *testing.T) {
	inRig(t, pipelined, func(r *rig) {
		allowed := func() bool { return r.pipelining.Allows(&r.route, &get().request) }
		for range maxDrops {
			equal(r, "allowed", allowed(), true)
			p := r.warm()
			xs := r.startAll(2)
			p.head()
			r.check(p.Close())
			<-xs[0].ended
			<-xs[1].ended
		}
		equal(r, "allowed", allowed(), false)
		time.Sleep(dropMemory)
		equal(r, "allowed later", allowed(), true)
	})
}
