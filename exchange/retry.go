package exchange

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// maxRefusals bounds the resends of a request that servers turn away unread. A
// graceful GOAWAY after other requests were served does not count: that is
// progress, and under load one request can meet many in a row.
const maxRefusals = 20

// RetryPolicy says how often a request is repeated, and after what wait.
type RetryPolicy struct {
	MaxAttempts         int
	BaseDelay, MaxDelay time.Duration
	// When, if set, says what is worth a retry. It is a user's code, and is given
	// a failure or a Result with a Head.
	When   func(*Request, *Result) bool
	Budget float64
}

// loss is what an attempt that failed knows about sending again.
type loss struct {
	kind lossKind
	safe bool // nothing was sent, or the request is idempotent
}

type lossKind uint8

const (
	other         lossKind = iota
	staleConn              // a kept connection died before any reply
	refused                // the server turned the request away unread
	displaced              // it lost its place when a connection that served others ended
	heldUp                 // it waited in a pipeline behind a slow response
	http1Required          // the server wants it over HTTP/1.1
)

// Retries sends a request again: at once where it was lost on the way or asked
// for in another form, and after a wait where Policy.Retry says so.
func Retries(next Sender) Sender { return &retries{next, newBudgets()} }

type retries struct {
	next    Sender
	budgets *budgets
}

func (l *retries) Send(req *Request, to Receiver) {
	l.budgets.earn(req)
	l.send(req, to, resends{})
}

func (l *retries) send(req *Request, to Receiver, past resends) {
	r := req.Exchange.spare.retry.take()
	r.relay, r.layer, r.past = newRelay(req, to), l, past
	if past.fresh {
		req = new(*req)
		req.choice.fresh = true
	}
	l.next.Send(req, r)
}

// retrying receives the outcome of one attempt.
type retrying struct {
	relay
	layer    *retries
	past     resends
	answered bool
}

// resends counts what has been made up for since the last redirect, challenge or retry.
type resends struct {
	refusals uint8
	stale    bool
	fresh    bool // this attempt makes up for a stale connection, so it takes a new one
}

func (r *retrying) Head(head *Head) error {
	r.answered = true
	if !r.mayMend(head) {
		return r.above.Head(head)
	}
	r.followUp(head, func(head *Head) (sendAgain, error) {
		return r.decide(&Result{Head: head, Timing: head.Timing, loss: loss{safe: head.idempotent}}), nil
	})
	return nil
}

// mayMend spares most responses the trip off the worker that decide takes.
func (r *retrying) mayMend(head *Head) bool {
	if r.refusesExpect(head.Status) {
		return true
	}
	goesOn := head.Switched || head.Early && head.Status < http.StatusMultipleChoices // the server has taken it up
	return r.hasAttemptsLeft() && head.idempotent && !goesOn && (r.req.Policy.Retry.When != nil || isRetryStatus(head.Status))
}

func (r *retrying) hasAttemptsLeft() bool {
	return r.req.Exchange.retries+1 < r.req.Policy.Retry.MaxAttempts
}

func (r *retrying) refusesExpect(status int) bool {
	return status == http.StatusExpectationFailed && r.req.Header.Has(field.HasExpect)
}

func (r *retrying) End(result *Result) {
	if r.answered || result.Head != nil {
		r.Receiver.End(result)
		return
	}
	x, failed := r.req.Exchange, *result
	var step sendAgain
	decide := func() error {
		step = r.decide(&failed)
		return nil
	}
	carryOut := func(err error) {
		if step != nil {
			x.Go(func() { step(&failed) })
			return
		}
		failed.Err = cmp.Or(err, failed.Err)
		r.above.End(&failed)
	}
	if r.req.Policy.Retry.When == nil {
		carryOut(decide())
	} else {
		x.Hook(decide, carryOut)
	}
}

// decide is the one place that says whether a request goes out again. It is
// given a failure, or a Result with only a Head.
func (r *retrying) decide(result *Result) sendAgain {
	req, past := r.req, r.past
	if req.Exchange.Aborted() != nil || !req.Source.CanReplay() {
		return nil
	}
	past.fresh = false
	switch kind := result.loss.kind; {
	case result.Head != nil && r.refusesExpect(result.Head.Status):
		return r.resend(past, forExpect, func() { req.Header.Del("Expect") })
	case !result.loss.safe:
		return nil
	case kind == http1Required && !req.choice.http1:
		return r.resend(past, forHTTP1, func() { req.choice.http1 = true })
	case kind == displaced:
		return r.resend(past, forRefusal, nil)
	case kind == heldUp:
		return r.resend(past, forHoldUp, func() { req.choice.alone = true })
	case kind == refused && past.refusals < maxRefusals:
		past.refusals++
		return r.resend(past, forRefusal, nil)
	case kind == staleConn && !past.stale:
		past.stale, past.fresh = true, true
		return r.resend(past, forStaleConn, nil)
	case !r.hasAttemptsLeft() || !req.Policy.Retry.wants(req, result):
		return nil
	}
	return r.retry(askedWait(result))
}

// resend returns the step that sends again at once, after any change to the request.
func (r *retrying) resend(past resends, why why, change func()) sendAgain {
	return func(*Result) {
		if change != nil {
			change()
		}
		r.req.Exchange.why = why
		r.req.Exchange.host.group.resends.Add(1)
		r.layer.send(r.req, r.above, past)
	}
}

// retry returns the step that sends again after a wait, or nil if the policy,
// the time left or the budget allows none. No connection is held meanwhile.
func (r *retrying) retry(asked time.Duration) sendAgain {
	x, policy := r.req.Exchange, &r.req.Policy.Retry
	delay, ok := policy.delay(x.retries, asked)
	if !ok || clock.Now()+clock.Time(delay) >= x.deadline() || !r.layer.budgets.spend(r.req) {
		return nil
	}
	return func(last *Result) {
		x.retries, x.why = x.retries+1, forRetry
		x.host.group.retries.Add(1)
		x.After(delay, func(err error) {
			if err == nil {
				r.layer.send(r.req, r.above, resends{})
				return
			}
			last.Err, last.Phase = err, fault.PhaseLease
			r.above.End(last)
		})
	}
}

// askedWait returns the Retry-After of a response or of a refused tunnel, or 0.
func askedWait(result *Result) time.Duration {
	if result.Head != nil {
		return field.RetryAfter(result.Head.Header)
	}
	if refusal, ok := errors.AsType[*fault.ProxyError](result.Err); ok {
		return refusal.RetryAfter
	}
	return 0
}

// delay returns the wait before a retry, given how many came before it. It is
// not ok if the wait that was asked for is more than MaxDelay.
func (p *RetryPolicy) delay(retries int, asked time.Duration) (_ time.Duration, ok bool) {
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
