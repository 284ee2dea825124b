package exchange

import (
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

func lost(kind lossKind, safe bool) Result {
	return Result{Err: errTest, Phase: fault.PhaseHead, loss: loss{kind: kind, safe: safe}}
}

func TestEachKindOfLossIsMadeUpForABoundedNumberOfTimes(t *testing.T) {
	for kind, resends := range map[lossKind]int{other: 0, staleConn: 1, http1Required: 1, refused: maxRefusals} {
		onLayer(t, Retries, func(r *rig) {
			o := r.get("http://a.test/")
			for i := range resends + 1 {
				s := r.next()
				expect(r, "a new connection", s.req.choice.fresh, i > 0 && kind == staleConn)
				expect(r, "HTTP/1.1", s.req.choice.http1, i > 0 && kind == http1Required)
				s.end(lost(kind, true))
			}
			o.fails(errTest)
			expect(r, "Resends", r.group.Counts().Resends, uint64(resends))
		})
	}
}

func TestWhatAServerMayHaveActedOnIsNotSentAgain(t *testing.T) {
	onLayer(t, Retries, func(r *rig) {
		r.policy.Retry.MaxAttempts = 3
		post := func(req *Request) { req.Method = "POST" }
		o := r.send("http://a.test/", post)
		r.next().end(lost(staleConn, false))
		o.fails(errTest)
		o = r.send("http://a.test/", post)
		r.next().reply(503, "busy")
		o.is(503, "busy")
	})
}

func TestARefusedExpectIsSentOnceMoreWithoutIt(t *testing.T) {
	onLayer(t, Retries, func(r *rig) {
		o := r.send("http://a.test/", func(req *Request) { req.Method, req.Header = "POST", field.NewList("Expect", "100-continue") })
		r.next().reply(417, "")
		s := r.next()
		expect(r, "header", s.req.Header.String(), "")
		s.reply(417, "still")
		o.is(417, "still")
	})
}

func TestARetryWaitsAsLongAsItIsAskedToUnlessItIsAborted(t *testing.T) {
	onLayer(t, Retries, func(r *rig) {
		r.policy.Retry = RetryPolicy{MaxAttempts: 3, BaseDelay: time.Millisecond, MaxDelay: time.Minute}
		o := r.get("http://a.test/")
		r.next().reply(429, "", "Retry-After", "5")
		time.Sleep(5*time.Second - 1)
		expect(r, "sends before the time", r.waiting(), 0)
		time.Sleep(time.Nanosecond)
		r.next().reply(503, "", "Retry-After", "5")
		expect(r, "sends before the time", r.waiting(), 0)
		o.x.Abort(errTest)
		o.fails(errTest)
		expect(r, "the last status", o.result.Head.Status, 503)
	})
}
