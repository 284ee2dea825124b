package exchange

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynchttp/asynchttp/internal/fault"
)

func TestAnAttemptIsObservedBeforeItsEndGoesUp(t *testing.T) {
	var seen chan string
	onLayer(t, Observing(func(req *Request, r *Result) {
		seen <- fmt.Sprint(req.Method, " ", r.Head.Status, r.Timing.Attempts, r.Timing.Total, r.Received, r.Err)
	}, nil), func(r *rig) {
		seen = make(chan string)
		o := r.get("http://a.test/")
		time.Sleep(time.Second)
		r.next().reply(200, "ok")
		synctest.Wait()
		expect(r, "ends while the hook runs", o.ends, 0)
		expect(r, "seen", <-seen, "GET 200 1 1s 2 <nil>")
		o.is(200, "ok")
	})
}

func TestACancelledAttemptIsObservedAndOneNeverMadeIsNot(t *testing.T) {
	var seen []error
	onLayer(t, Observing(func(_ *Request, r *Result) { seen = append(seen, r.Err) }, nil), func(r *rig) {
		o := r.get("http://a.test/")
		r.next().end(Result{Err: errTest, Phase: fault.PhasePrepare})
		o.fails(errTest)
		o = r.get("http://a.test/")
		o.x.Abort(context.Canceled)
		o.fails(context.Canceled)
		expect(r, "seen", fmt.Sprint(seen), "[context canceled]")
	})
}

func TestWhenReplacesTheListButNotTheRuleOfSafety(t *testing.T) {
	onLayer(t, Retries, func(r *rig) {
		asked := 0
		r.policy.Retry = RetryPolicy{MaxAttempts: 3, When: func(_ *Request, result *Result) bool {
			asked++
			return result.Head == nil || result.Head.Status == 202
		}}
		o := r.get("http://a.test/")
		r.next().reply(202, "")
		r.next().end(Result{Err: errTest, Phase: fault.PhaseHead, loss: loss{safe: true}})
		r.next().reply(202, "last")
		o.is(202, "last")
		o = r.get("http://a.test/")
		r.next().reply(503, "listed")
		o.is(503, "listed")
		expect(r, "questions", asked, 3)

		o = r.send("http://a.test/", func(req *Request) { req.Method = "POST" })
		r.next().reply(202, "unsafe")
		o.is(202, "unsafe")
		o = r.get("http://a.test/")
		r.next().end(Result{Err: errTest, Phase: fault.PhaseHead})
		o.fails(errTest)
		expect(r, "questions", asked, 3)
	})
}

func TestOnlyADropOrAnAttemptTimeoutIsRetriedAfterTheConnect(t *testing.T) {
	for err, retried := range map[error]bool{
		io.ErrUnexpectedEOF: true, fault.ErrAttemptTimeout: true, fault.ErrProtocol: false, fault.ErrHeadTimeout: false, errTest: false,
	} {
		onLayer(t, Retries, func(r *rig) {
			r.policy.Retry.MaxAttempts = 2
			r.get("http://a.test/")
			r.next().end(Result{Err: err, Phase: fault.PhaseHead, loss: loss{safe: true}})
			expect(r, "retried after "+err.Error(), r.waiting() == 1, retried)
		})
	}
}

func TestADumpMasksSecretsAndKeepsAServersTextAsText(t *testing.T) {
	var out strings.Builder
	onLayer(t, Dumping(&out, false), func(r *rig) {
		r.policy.Codings = NoCodings
		o := r.get("http://a.test/x?key=secret", "X-Key", "secret", "Accept", "*/*")
		s := r.next()
		<-s.connect()
		s.head(302, 1, "Location", "/y?code=secret", "Server", "\x1b[2J\u009b\xff\n> é")
		s.end(Result{Err: io.ErrUnexpectedEOF, Phase: fault.PhaseBody})
		o.fails(io.ErrUnexpectedEOF)
		expect(r, "the dump", out.String(), `* #1 GET http://a.test/x: first
> GET /x?key=*** HTTP/1.1
> Host: a.test
> X-Key: ***
> Accept: */*
> User-Agent: asynchttp
>
* #1 GET http://a.test/x: answered
< HTTP/1.1 302 Found
< Location: /y?code=***
< Server: \x1b[2J\u009b\xff\n> é
<
* #1 GET http://a.test/x: failed: body: unexpected EOF
`)
	})
}
