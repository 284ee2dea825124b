package exchange

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/trace"
)

// Exchange is one request, from its start to its outcome, over all its sends.
//
// It has one owner at a time: the caller, the pool's queue, a session's turns, a
// task or a timer. Only the owner moves it on. Anyone else can only abort it,
// which records the reason and interrupts the owner.
type Exchange struct {
	// Request is the first that is sent, and follows redirects.
	Request Request

	host   *Host
	entry  entry // in the host's lists
	ctx    context.Context
	done   <-chan struct{} // ctx's
	began  clock.Time
	giveUp clock.Time  // when the total timeout passes
	total  *time.Timer // stopped and kept when x is recycled
	trace  *trace.Trace

	// These are the owner's.
	attempts, retries int             // at the current URL
	sent              bool            // a server may have acted on some attempt
	why               why             // what led to the latest attempt
	failedAt          *failedEndpoint // the latest, or nil

	reason atomic.Pointer[error] // of an abort, or settled
	refs   atomic.Int32          // see Release
	pinned atomic.Bool           // something may come back to it, so it is not recycled

	mu         sync.Mutex
	interrupts []aborter
	hooks      *hookContext

	spare spares
}

// spares is the state that the default layers need for the first send, so that
// it allocates nothing.
type spares struct {
	redirect   spare[redirecting]
	retry      spare[retrying]
	decode     spare[decoding]
	attempt    spare[attempt]
	interrupts [1]aborter
}

type spare[T any] struct {
	taken bool
	value T
}

func (s *spare[T]) take() *T {
	if s.taken {
		return new(T)
	}
	s.taken = true
	return &s.value
}

type aborter interface{ Abort(error) }

type abortFunc func(error)

func (f abortFunc) Abort(reason error) { f(reason) }

// settled stands in Exchange.reason once it is too late to abort.
var settled = new(error)

// Abort makes reason the outcome and reports true, unless one is decided. It
// never blocks.
func (x *Exchange) Abort(reason error) bool {
	marked := x.Mark(reason)
	if marked {
		x.Interrupt()
	}
	return marked
}

// Mark is the half of Abort that runs nothing, and so may be called under a
// lock. If it returns true, Interrupt must follow.
func (x *Exchange) Mark(reason error) bool { return x.reason.CompareAndSwap(nil, &reason) }

// Interrupt is the other half.
func (x *Exchange) Interrupt() {
	x.mu.Lock()
	interrupts := x.interrupts
	x.interrupts = nil
	x.mu.Unlock()
	for _, i := range interrupts {
		i.Abort(*x.reason.Load())
	}
}

// Aborted returns why x should stop, or nil. It sees the end of the context at
// once, so that nothing is sent while that news is on its way.
func (x *Exchange) Aborted() error {
	if reason := x.reason.Load(); reason != nil {
		return *reason
	}
	if x.done != nil {
		select {
		case <-x.done:
			return fault.OfContext(x.ctx)
		default:
		}
	}
	return nil
}

// Ending reports whether x has been aborted or settled.
func (x *Exchange) Ending() bool { return x.reason.Load() != nil }

// OnAbort has interrupt called once if x is aborted, or has been. It cannot be
// withdrawn, so it must be harmless when what it would stop is over. It must not block.
func (x *Exchange) OnAbort(interrupt func(reason error)) {
	x.pinned.Store(true)
	x.onAbort(abortFunc(interrupt))
}

func (x *Exchange) onAbort(i aborter) {
	x.mu.Lock()
	reason := x.reason.Load()
	if reason == nil {
		x.interrupts = append(x.interrupts, i)
	}
	x.mu.Unlock()
	if reason != nil && reason != settled {
		i.Abort(*reason)
	}
}

// Go runs step off the workers.
func (x *Exchange) Go(step func()) {
	x.pinned.Store(true)
	x.host.group.tasks.Go(dispatch.Func(step))
}

// Hook runs a user's code off the workers, and then passes its error to next. A
// panic or a Goexit is an error. Once x is aborted, the code is skipped.
func (x *Exchange) Hook(code func() error, next func(error)) {
	x.Go(func() {
		if err := x.Aborted(); err != nil {
			next(err)
		} else {
			dispatch.Try(code, next)
		}
	})
}

// After calls next off the workers: with nil once delay has passed, or sooner
// with the reason of an abort.
func (x *Exchange) After(delay time.Duration, next func(error)) {
	timer := time.AfterFunc(delay, func() { next(x.Aborted()) })
	x.OnAbort(func(reason error) {
		if timer.Stop() {
			x.Go(func() { next(reason) })
		}
	})
}

// deadline returns when the total timeout or the context's deadline passes.
func (x *Exchange) deadline() clock.Time {
	if at, ok := x.ctx.Deadline(); ok {
		return min(x.giveUp, clock.Now().Deadline(max(time.Until(at), 1)))
	}
	return x.giveUp
}

// Sent reports whether a server may have acted on the request. It is the owner's.
func (x *Exchange) Sent() bool { return x.sent }

// Elapsed returns the time since x was made.
func (x *Exchange) Elapsed() time.Duration { return clock.Now().Sub(x.began) }

// Traced reports whether httptrace hooks are being called for x.
func (x *Exchange) Traced() bool { return x.trace != nil }

// AwaitTrace returns once those hooks have had the events so far.
func (x *Exchange) AwaitTrace() { x.trace.Wait() }

// Settle ends the time in which x can be aborted, and returns the reason if it
// was. The top receiver calls it after End.
func (x *Exchange) Settle() error {
	if x.giveUp != clock.Never && !x.total.Stop() {
		x.pinned.Store(true)
	}
	x.reason.CompareAndSwap(nil, settled)
	return *x.reason.Load()
}

// Finish follows Settle, once the caller has its outcome. The finisher must
// not use x afterwards.
func (x *Exchange) Finish() {
	x.host.remove(x)
	x.Release()
}

// Release says that whoever made x has done with it. Calling it is optional.
//
// This is the one place that recycles an exchange. It does so once its maker,
// its finisher and its first attempt have all let go, the last only when End has
// come back through every layer. An exchange that has waited for anything but
// that attempt, or has been aborted, is left to the collector.
func (x *Exchange) Release() {
	if x.refs.Add(-1) > 0 || x.pinned.Load() || x.reason.Load() != settled {
		return
	}
	host, total := x.host, x.total
	*x = Exchange{}
	x.host, x.total = host, total
	host.group.recycled.Put(x)
}
