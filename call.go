package asynchttp

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// Of a body that is announced as too large, the first part is kept for the
// error: up to firstPart bytes, as far as they come within firstPartWait.
const (
	firstPart     = 64 << 10
	firstPartWait = 50 * time.Millisecond
)

// call is the top of the chain for one request: its future and its response, in
// one allocation that is never recycled. As a receiver it buffers the body. The
// receivers that stream embed it.
type call struct {
	promise  future.Promise[*Response]
	response Response
	client   *Client
	host     *exchange.Host

	// The exchange's owner reads these freely, and takes mu to change them.
	mu       sync.Mutex
	exchange *exchange.Exchange // nil once the call is complete
	resolved bool               // the future has an outcome, though the exchange goes on

	hasHead bool
	nested  bool // an interceptor made it
	sent    bool // by the calls that interceptors made for it

	settings   *settings
	body       body.Collector
	borrowed   borrowed      // may be nil
	waiter     chan struct{} // of a caller who blocks; may be nil
	onComplete func(*Response)
	onError    func(error)
	err        *Error
}

// borrowed is what a call must give back before it completes: a body.Source,
// or those of its interceptors.
type borrowed interface{ Close(guard func(func())) }

// begin gives c its exchange. Ctx may be nil. Then come send or start, the
// receiver's methods up to End, finish, lastCalls if there are any, and complete.
func (c *call) begin(client *Client, ctx context.Context) *exchange.Exchange {
	if ctx == nil {
		ctx = context.Background()
	}
	x := client.group.New(ctx)
	c.client, c.exchange, c.host, c.settings = client, x, x.Host(), client.settings
	c.promise.Bind(c)
	return x
}

// send takes a caller's request as far as it can go without waiting.
func (c *call) send(req *Request, how exchange.StartMode, to exchange.Receiver) {
	if req != nil && len(c.client.interceptors) > 0 {
		c.intercept(req, how, to)
		return
	}
	if req != nil && req.BodyReader != nil {
		source := body.NewSource(req.BodyReader)
		c.exchange.Request.Source, c.borrowed = source, source
	}
	c.start(how, c.adopt(req), c.client.requests, to)
}

// adopt copies req into the exchange.
func (c *call) adopt(req *Request) error {
	if req == nil {
		return errNilRequest
	}
	if req.Policy != nil {
		c.settings = c.settings.with(req.Policy)
		c.exchange.Request.OwnProxy = req.Policy.Proxy != nil
	}
	c.exchange.Request.Policy = &c.settings.Policy
	return req.copyTo(&c.exchange.Request, c.client.base)
}

// start sends the exchange's request down chain, unless it is invalid or refused.
func (c *call) start(how exchange.StartMode, invalid error, chain exchange.Sender, to exchange.Receiver) {
	req := &c.exchange.Request
	var total time.Duration
	if req.Timeouts != nil {
		total = req.Timeouts.Total
	}
	if total == 0 && !c.nested {
		total = c.client.originOf(req.URL.Origin).pool.Timeouts.Total
	}
	if err := cmp.Or(c.exchange.Start(how, total), invalid); err != nil {
		to.End(&exchange.Result{Err: err, Phase: fault.PhasePrepare})
		return
	}
	chain.Send(req, to)
}

// Cancel, Go and Returned make c the work of its future, and the host of its callbacks.

func (c *call) Cancel() bool              { return c.abort(context.Canceled) }
func (c *call) Go(callback dispatch.Task) { c.host.Go(callback) }
func (c *call) Returned(panicked error)   { c.host.Returned(panicked) }

// abort is safe at any time, also after the exchange has been recycled.
func (c *call) abort(reason error) bool {
	c.mu.Lock()
	x := c.exchange
	marked := x != nil && !c.resolved && x.Mark(reason)
	c.mu.Unlock()
	if marked {
		x.Interrupt()
	}
	return marked
}

// The methods from here to End implement exchange.Receiver.

func (c *call) Head(head *exchange.Head) error {
	c.response.setHead(head, c.exchange.Request.URLText)
	c.hasHead = true
	c.expectBody(head.Length)
	return nil
}

func (c *call) expectBody(length int64) {
	c.body.Expect = length
	if c.settings.bodyMode == Discard {
		return
	}
	c.response.Body = []byte{}
	if c.tooLarge(length) {
		time.AfterFunc(firstPartWait, func() { c.abort(c.errTooLarge()) })
	}
}

func (c *call) tooLarge(size int64) bool {
	return c.settings.maxBodyBytes >= 0 && size > c.settings.maxBodyBytes
}

func (c *call) errTooLarge() error {
	return fmt.Errorf("%w (%d)", ErrBodyTooLarge, c.settings.maxBodyBytes)
}

func (c *call) Space() []byte { return c.body.Space() }
func (c *call) Paused() bool  { return false }

func (c *call) Data(p []byte) error {
	if c.settings.bodyMode == Discard {
		return nil
	}
	held := int64(c.body.Len())
	if !c.tooLarge(max(c.body.Expect, held+int64(len(p)))) {
		c.body.Write(p)
		return nil
	}
	room := c.settings.maxBodyBytes - held
	if c.tooLarge(c.body.Expect) {
		room = min(room, firstPart-held)
	}
	if int64(len(p)) < room {
		c.body.Write(p)
		return nil
	}
	c.body.Write(p[:room])
	return c.errTooLarge()
}

func (c *call) End(result *exchange.Result) {
	r := &c.response
	if result.Head != nil && !c.hasHead {
		r.setHead(result.Head, c.exchange.Request.URLText)
		c.hasHead = true
	}
	r.Trailer, r.Received, r.Timing = Header{result.Trailer}, result.Received, Timing(result.Timing)
	if r.Timing.Total == 0 {
		r.Timing.Total = c.exchange.Elapsed()
	}
	if pooled := c.body.Take(); pooled != nil {
		r.setBody(pooled)
	}
	if result.Upload != nil {
		c.finishAfter(result.Upload, result.Err)
		return
	}
	failed := c.finish(result.Phase, result.Err) != nil
	if result.Upgraded != nil && (failed || c.nested) {
		_ = result.Upgraded.Close() // it has left the pool, and no caller will get it
	}
}

// finishAfter waits for an upload that outlasts its response.
func (c *call) finishAfter(upload *future.Future[struct{}], err error) {
	phase := fault.PhaseSend
	if err != nil {
		phase = fault.PhaseBody
		c.exchange.Abort(err)
	}
	upload.OnComplete(func(_ struct{}, cut error) { _ = c.finish(phase, cut) })
}

// finish decides the outcome and returns it: an abort's reason, else err, else
// the response. It may run on a worker.
func (c *call) finish(phase fault.Phase, err error) error {
	x := c.exchange
	err = cmp.Or(x.Settle(), err)
	if err != nil {
		c.fail(Phase(phase), err)
	}
	observed := c.client.observe != nil && !c.nested
	if observed || c.onComplete != nil || c.onError != nil || c.borrowed != nil || x.Traced() {
		c.client.group.Go((*lastCalls)(c))
	} else {
		c.complete()
	}
	return err
}

func (c *call) fail(phase Phase, cause error) {
	x := c.exchange
	c.err = &Error{Method: x.Request.Method, URL: x.Request.URL.Redacted(), Phase: phase, Sent: c.sent || x.Sent(), Err: publicCause(cause)}
	if c.hasHead {
		c.err.Response = &c.response
	}
	if !c.nested {
		c.client.group.CountError(cause)
	}
}

// lastCalls is a call as the task that runs the user's code at its end.
type lastCalls call

// Run defers each step, so that none is lost if the one before ends the goroutine.
func (l *lastCalls) Run() {
	c := (*call)(l)
	guard := c.client.group.Callback
	defer c.complete()
	if c.err == nil && c.onComplete != nil {
		defer guard(func() { c.onComplete(&c.response) })
	} else if c.err != nil && c.onError != nil {
		defer guard(func() { c.onError(c.err) })
	}
	if observe := c.client.observe; observe != nil && !c.nested {
		defer guard(func() { observe(outcomeOf(&c.exchange.Request, &c.response, c.err)) })
	}
	c.exchange.AwaitTrace()
	if c.borrowed != nil {
		c.borrowed.Close(c.client.guard)
	}
}

func (c *call) complete() {
	c.mu.Lock()
	x := c.exchange
	c.exchange = nil
	c.mu.Unlock()
	if c.err != nil {
		c.promise.Reject(c.err)
	} else {
		c.promise.Resolve(&c.response)
	}
	c.wakeWaiter()
	x.Finish()
}

// wait returns the outcome.
func (c *call) wait() (*Response, error) { return c.promise.Future().Wait(context.Background()) }

// expectWaiter returns the channel to pass to await. It comes before start.
func (c *call) expectWaiter() chan struct{} {
	waiter, ok := c.client.waiters.Get().(chan struct{})
	if !ok {
		waiter = make(chan struct{}, 1)
	}
	c.waiter = waiter
	return waiter
}

func (c *call) wakeWaiter() {
	if waiter := c.waiter; waiter != nil {
		c.waiter = nil
		waiter <- struct{}{}
	}
}

// await blocks until wakeWaiter. It aborts the call if ctx ends meanwhile, or
// cancel is closed. That may be nil.
func (c *call) await(ctx context.Context, cancel <-chan struct{}, ready chan struct{}) {
	if done := ctx.Done(); done == nil && cancel == nil {
		<-ready
	} else {
		select {
		case <-ready:
		case <-done:
			c.abort(fault.OfContext(ctx))
			<-ready
		case <-cancel:
			c.abort(cancelReason(ctx))
			<-ready
		}
	}
	c.client.waiters.Put(ready)
}
