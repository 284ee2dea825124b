package exchange

import (
	"context"
	"io"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/fault"
)

const guardedURL = "http://a.test/"

func onBreaker(t *testing.T, failures int, test func(*rig)) {
	t.Helper()
	onLayer(t, NewBreakers(BreakerPolicy{Failures: failures, Cooldown: time.Second}).Layer(), test)
}

// answerWith sends a request for each status, and answers it with that.
func (r *rig) answerWith(statuses ...int) {
	r.Helper()
	for _, status := range statuses {
		o := r.get(guardedURL)
		r.next().reply(status, "")
		o.is(status, "")
	}
}

func (r *rig) wantCircuitOpen() {
	r.Helper()
	r.get(guardedURL).fails(fault.ErrCircuitOpen)
	expect(r, "sends", r.waiting(), 0)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestOnlyFailuresInARowOpenTheCircuitOfTheirOwnOrigin(t *testing.T) {
	onBreaker(t, 3, func(r *rig) {
		r.answerWith(500, 503, 404, 500, 502, 429, 500, 500, 599)
		r.wantCircuitOpen()
		other := r.get("http://a.test:81/")
		r.next().reply(200, "ok")
		other.is(200, "ok")
	})
}

func TestOneProbeAfterTheCooldownDecides(t *testing.T) {
	onBreaker(t, 1, func(r *rig) {
		r.answerWith(500)
		for _, status := range []int{500, 200} {
			time.Sleep(time.Second - 1)
			r.wantCircuitOpen()
			time.Sleep(time.Nanosecond)
			r.get(guardedURL)
			probe := r.next()
			time.Sleep(2 * time.Second)
			r.wantCircuitOpen()
			probe.head(status, -1) // and its body never ends
		}
		r.answerWith(200, 200)
	})
}

func TestAProbeThatIsCancelledOrHangsDoesNotKeepTheCircuitOpen(t *testing.T) {
	for _, lose := range []func(*outcome){
		func(o *outcome) { o.x.Abort(context.Canceled); o.fails(context.Canceled) },
		func(*outcome) { time.Sleep(probePatience) },
	} {
		onBreaker(t, 1, func(r *rig) {
			r.answerWith(500)
			time.Sleep(time.Second)
			probe := r.get(guardedURL)
			r.next()
			lose(probe)
			r.answerWith(200, 200)
		})
	}
}

func TestAttemptsFromBeforeTheCircuitOpenedChangeNothingAndThoseQueuedStayHome(t *testing.T) {
	onBreaker(t, 1, func(r *rig) {
		slow, queued := r.get(guardedURL), r.get(guardedURL)
		slowSend, queuedSend := r.next(), r.next()
		expect(r, "withdrawn", isClosed(queuedSend.req.choice.server.withdraw), false)
		r.answerWith(500)
		expect(r, "withdrawn", isClosed(queuedSend.req.choice.server.withdraw), true)
		queuedSend.end(Result{Err: connmgr.ErrWithdrawn, Phase: fault.PhaseLease})
		queued.fails(fault.ErrCircuitOpen)
		slowSend.reply(200, "late")
		slow.is(200, "late")
		r.wantCircuitOpen()
	})
}

func TestWhatCountsAsAFailure(t *testing.T) {
	ends := func(phase fault.Phase, err error) func(*outcome, *fakeSend) {
		return func(_ *outcome, s *fakeSend) { s.end(Result{Err: err, Phase: phase}) }
	}
	aborted := func(reason error) func(*outcome, *fakeSend) {
		return func(o *outcome, _ *fakeSend) { time.Sleep(time.Second); o.x.Abort(reason) }
	}
	for name, c := range map[string]struct {
		counts bool
		happen func(*outcome, *fakeSend)
	}{
		"refused":         {true, ends(fault.PhaseConnect, syscall.ECONNREFUSED)},
		"no head in time": {true, ends(fault.PhaseHead, fault.ErrHeadTimeout)},
		"total timeout":   {true, aborted(fault.ErrTotalTimeout)},
		"body cut off": {true, func(_ *outcome, s *fakeSend) {
			s.head(200, 10)
			s.end(Result{Err: io.ErrUnexpectedEOF, Phase: fault.PhaseBody})
		}},
		"cancel":           {false, aborted(context.Canceled)},
		"context deadline": {false, aborted(context.DeadlineExceeded)},
		"body reader":      {false, aborted(errTest)},
		"bad request":      {false, ends(fault.PhasePrepare, fault.ErrInvalidRequest)},
		"full pool":        {false, ends(fault.PhaseLease, fault.ErrLeaseTimeout)},
		"no descriptor":    {false, ends(fault.PhaseConnect, syscall.EMFILE)},
		"address filter":   {false, ends(fault.PhaseConnect, fault.ErrAddrRefused)},
		"head too large":   {false, ends(fault.PhaseHead, fault.ErrHeaderTooLarge)},
		"stale connection": {false, func(_ *outcome, s *fakeSend) {
			s.end(Result{Err: io.EOF, Phase: fault.PhaseHead, loss: loss{kind: staleConn}})
		}},
		"total timeout spent in the queue": {false, func(o *outcome, s *fakeSend) {
			time.Sleep(time.Second)
			o.x.Mark(fault.ErrTotalTimeout)
			s.end(Result{Err: fault.ErrTotalTimeout, Phase: fault.PhaseHead, Timing: Timing{Lease: 990 * time.Millisecond}})
		}},
		"body closed early": {false, func(o *outcome, s *fakeSend) {
			s.head(200, 10)
			o.head.Control.Abort(errTest)
		}},
		"slow reader": {false, func(o *outcome, s *fakeSend) {
			s.head(200, 10)
			o.pause.Store(true)
			s.paused()
			s.end(Result{Err: fault.ErrAttemptTimeout, Phase: fault.PhaseBody})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onBreaker(t, 1, func(r *rig) {
				o := r.get(guardedURL)
				c.happen(o, r.next())
				synctest.Wait()
				expect(r, "ends", o.ends, 1)
				r.get(guardedURL)
				expect(r, "the circuit is open", r.waiting() == 0, c.counts)
			})
		})
	}
}
