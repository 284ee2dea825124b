package exchange

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// finish decides the outcome: an abort's reason, else err, else x.response. The
// last owner calls it, on any goroutine, holding no lease.
func (x *exchange) finish(phase fault.Phase, err error) {
	x.mu.Lock()
	x.settled = true
	x.mu.Unlock()
	if reason := x.aborted(); reason != nil {
		err = reason
	}
	if x.stopWatch != nil && !x.stopWatch() {
		x.pinned = true
	}
	if x.timeouts.Total > 0 && x.total != nil && !x.total.Stop() {
		x.pinned = true
	}
	if err != nil {
		x.err = x.failure(phase, err)
		if a := x.attempt; a != nil && a.inbox.result.Upgraded != nil {
			_ = a.inbox.result.Upgraded.Close() // it has left the pool, and no caller will get it
		}
	}

	if x.onComplete != nil || x.onError != nil || x.source != nil || x.engine.config.Hooks.Observe != nil {
		x.engine.dispatcher.Go((*lastCalls)(x))
	} else {
		x.complete()
	}
}

func (x *exchange) failure(phase fault.Phase, cause error) *message.Error {
	failure := &message.Error{
		Method:   x.head.Method,
		URL:      x.location.redacted(),
		Phase:    phase,
		Sent:     x.sent,
		Response: x.response,
		Err:      withoutURL(cause),
	}
	if x.role == wrapping {
		return x.wrappedFailure(failure)
	}
	x.engine.Counters.Failures.Add(1)
	return failure
}

// withoutURL unwraps a *url.Error, whose text repeats a URL with its secrets.
func withoutURL(err error) error {
	if quoting, ok := err.(*url.Error); ok { //nolint:errorlint // one that is wrapped is part of a text already
		return fmt.Errorf("%s URL: %w", quoting.Op, quoting.Err)
	}
	return err
}

// lastCalls is an exchange as the task that runs the user's code at its end.
type lastCalls exchange

func (c *lastCalls) Run() {
	x := (*exchange)(c)
	defer x.complete() // also if a callback ends its goroutine, as t.Fatal does
	e := x.engine
	if x.source != nil {
		x.source.close(e)
	}
	if observe := e.config.Hooks.Observe; observe != nil && x.role != wrapping {
		e.callback(func() { observe(x.outcome()) })
	}
	if x.err == nil && x.onComplete != nil {
		e.callback(func() { x.onComplete(x.response) })
	} else if x.err != nil && x.onError != nil {
		e.callback(func() { x.onError(x.err) })
	}
}

func (x *exchange) outcome() Outcome {
	o := Outcome{Context: x.context(), Method: x.head.Method, URL: x.location.redacted(), Err: x.err}
	if o.URL != "" {
		o.Origin = x.location.origin().Origin()
	}
	switch {
	case x.response != nil:
		o.StatusCode, o.Received, o.Timing = x.response.StatusCode, x.response.Received, x.response.Timing
	case x.attempt != nil:
		o.Timing = x.attempt.timing(clock.Now())
	default:
		o.Timing.Total = clock.Now().Sub(x.began)
	}
	return o
}

func (x *exchange) complete() {
	x.receipt.complete(x.response, x.err)
	if x.consumer != nil && x.role != intercepted {
		x.consumer.finished()
	}
	if x.engine.dismiss(x); x.leftAlone() {
		x.letGo()
	}
}

// wrappedFailure prefers the account of the exchange that did the work.
func (x *exchange) wrappedFailure(own *message.Error) *message.Error {
	inner, ok := errors.AsType[*message.Error](x.err)
	if !ok {
		return own
	}
	if error(inner) == x.err && errors.Is(inner, own.Err) { //nolint:errorlint // whether an interceptor wrapped it
		return inner
	}
	own.Method, own.URL, own.Phase, own.Sent, own.Response = inner.Method, inner.URL, inner.Phase, inner.Sent, inner.Response
	return own
}
