package exchange

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// maxRefusals bounds the resends of a request that servers turn away unread. A
// graceful GOAWAY after other requests were served does not count: that is
// progress, and under load one request can meet many in a row.
const maxRefusals = 20

// history is what an exchange remembers once it sends anything a second time.
type history struct {
	firstOrigin connmgr.Route
	redirects   int
	resentStale bool // since the last redirect, challenge or retry
	hop
}

// hop is the part of a history that starts afresh with each URL.
type hop struct {
	refusals, retries int
	answered          int           // challenges
	answers           [2]answer     // the latest to a 401 and to a 407
	challenger        connmgr.Proxy // whose 407 was answered
}

func (x *exchange) past() *history {
	if x.history == nil {
		x.history = &history{firstOrigin: x.location.origin()}
	}
	return x.history
}

func (x *exchange) route() connmgr.Route { return x.attempt.lease.Route() }

// failure is an attempt that brought no answer, or a status worth another try.
type failure struct {
	wire.Result
	phase        fault.Phase
	sent, reused bool
	response     *message.Response
}

// askedWait returns the Retry-After of a response or of a refused tunnel, or 0.
func (f failure) askedWait() time.Duration {
	if refusal, ok := errors.AsType[*fault.ProxyError](f.Err); ok {
		return refusal.RetryAfter
	}
	if f.response != nil {
		return connmgr.RetryAfter(f.response.Header)
	}
	return 0
}

// resend is the decision to try again.
type resend struct {
	fresh bool          // on a new connection
	retry bool          // by the retry policy, as opposed to making up for a lost connection
	delay time.Duration // of a retry
}

// decideResend is the one place that decides whether a request that has failed
// goes out again.
func (x *exchange) decideResend(f failure) (_ resend, again bool) {
	safe := !f.sent || x.attempt.stream.Request.Idempotent
	if x.aborted() != nil || !safe || !x.canReplayBody() {
		return resend{}, false
	}
	past := x.past()
	switch {
	case f.Refused && x.attempt.stream.Displaced:
		return resend{}, true
	case f.Refused && past.refusals < maxRefusals:
		past.refusals++
		return resend{}, true
	case f.Unanswered && (f.reused || !f.sent) && !past.resentStale:
		past.resentStale = true
		return resend{fresh: true}, true
	case past.retries+1 >= x.policy.Retry.MaxAttempts || f.response == nil && !connmgr.Transient(f.phase, f.Err):
		return resend{}, false
	}
	delay, ok := x.policy.Retry.delay(past.retries, f.askedWait())
	if !ok || delay >= x.timeLeft() {
		return resend{}, false
	}
	past.retries++
	return resend{retry: true, delay: delay}, true
}

func (x *exchange) canReplayBody() bool { return !x.streamsBody() || x.source.canReplay() }

// afterFailure resends or finishes. It may run on a worker.
func (x *exchange) afterFailure(f failure) {
	switch plan, again := x.decideResend(f); {
	case !again:
		x.finish(f.phase, f.Err)
	case plan.retry:
		x.retryAfter(plan.delay)
	default:
		x.engine.Counters.Resends.Add(1)
		x.try(x.route(), plan.fresh)
	}
}

func (x *exchange) mayRetry(r *message.Response) bool {
	return x.policy.Retry.MaxAttempts > 1 && isRetryStatus(r.StatusCode)
}

func isRetryStatus(status int) bool {
	return status == http.StatusTooManyRequests || http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout
}

// retryStatus returns the step that retries after r, or nil.
func (x *exchange) retryStatus(r *message.Response) func() {
	plan, again := x.decideResend(failure{sent: true, response: r})
	if !again {
		return nil
	}
	return func() { x.retryAfter(plan.delay) }
}

// retryAfter passes x to a timer. No connection is held meanwhile.
func (x *exchange) retryAfter(delay time.Duration) {
	x.engine.Counters.Retries.Add(1)
	armed := make(chan struct{})
	defer close(armed)
	timer := time.AfterFunc(delay, func() {
		<-armed // or await could displace the next attempt's interrupt
		x.send()
	})
	x.await(func() {
		if timer.Stop() {
			x.finish(fault.PhaseLease, x.aborted())
		}
	})
}

// timeLeft returns the time until the total timeout or the context's deadline.
func (x *exchange) timeLeft() time.Duration {
	left := x.began.Deadline(x.timeouts.Total).Sub(clock.Now())
	if deadline, ok := x.context().Deadline(); ok {
		return min(left, time.Until(deadline))
	}
	return left
}

// delay returns the wait before a retry, given how many came before it. It is
// not ok if the wait that was asked for is more than MaxDelay.
func (p RetryPolicy) delay(retries int, asked time.Duration) (_ time.Duration, ok bool) {
	limit := p.MaxDelay
	if limit < 0 {
		limit = 1 << 62
	}
	backoff := max(p.BaseDelay, 0)
	for ; retries > 0 && 0 < backoff && backoff < limit; retries-- {
		backoff *= 2
	}
	backoff = min(backoff, limit)
	backoff -= rand.N(backoff/2 + 1)
	return max(backoff, asked), asked <= limit
}
