package exchange

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// exchange is one request, from Execute to its outcome.
//
// It has one owner at a time, and passes on like a baton: the caller, the pool's
// queue, a session's turns, a task off the workers, a retry's timer. Only the
// owner moves it forward, and the last one calls finish, so that happens once.
// Everyone else can only abort it, which records the reason and interrupts the
// owner. Each owner looks for a reason before it passes the exchange on.
type exchange struct {
	receipt        *receipt
	engine         *Engine
	previous, next *exchange // under the engine's lock

	// Fixed once it runs.
	ctx        context.Context // may be nil
	policy     *Policy
	timeouts   *Timeouts
	state      any
	began      clock.Time
	onComplete func(*message.Response)
	onError    func(error)
	consumer   *consumer  // nil where the body is simply buffered
	transport  *transport // nil unless it serves RoundTrip
	source     *source    // nil without a BodyReader
	stopWatch  func() bool
	total      *time.Timer // stopped and kept when x is recycled

	// The owner's.
	url      string
	location location
	header   field.List // the caller's, as far as it applies to location
	body     []byte
	head     codec.Request
	history  *history          // nil until something is sent again
	response *message.Response // of the current attempt, once its head has arrived
	err      error             // the outcome, set by finish
	attempts int               // for location
	role     role
	sent     bool
	decodes  bool
	pinned   bool        // something may come back to it after its end, so it is not recycled
	halfFree atomic.Bool // see letGo

	mu      sync.Mutex
	settled bool                  // too late to abort
	reason  atomic.Pointer[error] // why it was aborted; set under mu
	attempt *attempt              // the latest; set by the owner, under mu
	waitFor func()                // interrupts an owner that is not an attempt

	firstAttempt attempt
}

// role is an exchange's place around the interceptors.
type role uint8

const (
	direct      role = iota // there are none
	wrapping                // the caller's, which only waits for them
	intercepted             // started by the innermost
)

// run takes a caller's request as far as it can go without waiting.
func (x *exchange) run(req *Request) {
	if len(x.engine.config.Hooks.Interceptors) > 0 && req != nil {
		x.intercept(req)
	} else if x.start(x.adopt(req)) {
		x.send()
	}
}

// start admits x and sets its clocks going. If x is refused, or invalid is not
// nil, it finishes x and returns false.
func (x *exchange) start(invalid error) bool {
	if x.role != wrapping {
		x.engine.Counters.Requests.Add(1)
	}
	err := x.engine.admit(x)
	if err == nil {
		err = invalid
	}
	if err == nil && x.ctx != nil && x.ctx.Done() != nil {
		if err = contextError(x.ctx); err == nil {
			ctx := x.ctx
			x.stopWatch = context.AfterFunc(ctx, func() { x.abort(contextError(ctx)) })
		}
	}
	if err != nil {
		x.finish(fault.PhasePrepare, err)
		return false
	}
	switch {
	case x.timeouts.Total <= 0:
	case x.total == nil:
		x.total = time.AfterFunc(x.timeouts.Total, func() { x.abort(fault.ErrTotalTimeout) })
	default:
		x.total.Reset(x.timeouts.Total)
	}
	return true
}

// contextError returns ctx's error, with its cause if it was given one.
func contextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(cause, err) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return context.Cause(ctx)
}

func (x *exchange) context() context.Context {
	if x.ctx == nil {
		return context.Background()
	}
	return x.ctx
}

// send prepares the request for the current URL, and makes an attempt at it.
func (x *exchange) send() {
	if x.history != nil {
		x.history.resentStale = false
	}
	route, err := x.prepare()
	if err != nil {
		x.finish(fault.PhasePrepare, err)
		return
	}
	x.try(route, false)
}

// try passes x to a new attempt.
func (x *exchange) try(route connmgr.Route, fresh bool) {
	if err := x.aborted(); err != nil {
		x.finish(fault.PhaseLease, err)
		return
	}
	a := &x.firstAttempt
	if x.attempt != nil {
		a = new(attempt)
	}
	x.attempts++
	x.response = nil
	a.init(x, fresh)
	x.mu.Lock()
	x.attempt, x.waitFor = a, nil
	x.mu.Unlock()

	if a == &x.firstAttempt && a.pump != nil && x.source.inMemory && !x.head.ExpectContinue {
		a.pump.prime()
	}
	a.requestConnection(route)
	if x.aborted() != nil { // the abort may have come before there was a lease to cancel
		a.interrupt()
	}
}

// await says how to interrupt a wait that x is being passed to.
func (x *exchange) await(interrupt func()) {
	x.mu.Lock()
	x.waitFor = interrupt
	x.mu.Unlock()
	if x.aborted() != nil {
		interrupt()
	}
}

// abort makes reason the outcome, unless one is decided. It never blocks.
func (x *exchange) abort(reason error) {
	if x.markAborted(reason) {
		x.interrupt()
	}
}

func (x *exchange) markAborted(reason error) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return !x.settled && x.reason.CompareAndSwap(nil, &reason)
}

func (x *exchange) aborted() error {
	if reason := x.reason.Load(); reason != nil {
		return *reason
	}
	return nil
}

// interrupt has the owner notice an abort. It is harmless at any time.
func (x *exchange) interrupt() {
	x.mu.Lock()
	a, waitFor := x.attempt, x.waitFor
	x.mu.Unlock()
	if waitFor != nil {
		waitFor()
	} else if a != nil {
		a.interrupt()
	}
}
