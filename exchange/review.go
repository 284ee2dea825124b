package exchange

import (
	"net/http"
	"time"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// An unwanted body is read to its end, to keep the connection, only where that
// is quicker than a new connection would be.
const (
	maxDrain  = 64 << 10
	drainWait = 50 * time.Millisecond
)

// needsReview reports whether r may call for more than delivering it.
func (x *exchange) needsReview(r *message.Response) bool {
	if x.hasJar() && r.Header.Get("Set-Cookie") != "" {
		return true
	}
	return r.StatusCode >= http.StatusMultipleChoices &&
		(x.mayRedirect(r) || x.mayAuthenticate(r) || x.mayRetry(r) || x.refusedByProxy(r))
}

// review is an attempt as the task that takes its response head off the worker,
// and decides whether the response is final.
type review attempt

func (v *review) Run() {
	a := (*attempt)(v)
	x := a.x
	var next func()
	err := x.aborted()
	if err == nil && x.needsReview(x.response) {
		err = dispatch.Guard(func() (err error) {
			next, err = x.followUp(x.response)
			return err
		})
	}
	switch {
	case err != nil:
		a.fail(err)
	case next != nil:
		a.skipBody()
		a.afterEnd(func() {
			x.response.Timing = a.timing(a.inbox.result.At)
			next()
		})
	case x.consumer != nil:
		x.consumer.consume(a)
	default:
		a.buffer()
	}
}

// followUp returns the step that replaces r with another response, or nil if r
// is final. The step runs once the attempt has ended.
func (x *exchange) followUp(r *message.Response) (next func(), err error) {
	x.storeCookies(r)
	switch {
	case x.mayRedirect(r):
		return x.redirect(r)
	case x.mayRetry(r):
		return x.retryStatus(r), nil
	case x.mayAuthenticate(r):
		if next, err = x.authenticate(r); next != nil || err != nil {
			return next, err
		}
	}
	if x.refusedByProxy(r) {
		return nil, &fault.ProxyError{Proxy: x.route().Proxy.Addr(), Status: r.StatusCode, Reason: http.StatusText(r.StatusCode)}
	}
	return nil, nil
}

// refusedByProxy is true of the one status that only a proxy sends. RoundTrip
// must return even that as a response.
func (x *exchange) refusedByProxy(r *message.Response) bool {
	return r.StatusCode == http.StatusProxyAuthRequired && x.transport == nil && x.route().Forwarded()
}

// The methods below are for whoever owns the exchange after a review.

// buffer collects the body and concludes.
func (a *attempt) buffer() {
	if err := a.keepBody(); err != nil {
		a.fail(err)
		return
	}
	a.stream.Wake() // it may have paused
	a.afterEnd(a.conclude)
}

// fail stops the stream and concludes with err, or with an earlier abort.
func (a *attempt) fail(err error) {
	a.x.markAborted(err)
	a.inbox.discard()
	a.stream.Wake()
	a.afterEnd(a.conclude)
}

// skipBody ends the stream soon, without its body.
func (a *attempt) skipBody() {
	remaining, ended := a.inbox.discard()
	// After a whole success, the stream can only be finishing an upload that has an end.
	accepted := remaining == 0 && a.stream.Request.Length > 0 && a.x.response.StatusCode < http.StatusMultipleChoices
	switch {
	case ended || accepted:
	case remaining > maxDrain:
		a.drop()
	default:
		time.AfterFunc(drainWait, a.drop)
		a.stream.Wake()
	}
}

// afterEnd runs next, off the workers, once the stream has ended.
func (a *attempt) afterEnd(next func()) {
	if !a.inbox.onEnd(func() { a.x.engine.offWorker(next) }) {
		next()
	}
}
