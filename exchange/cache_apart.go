package exchange

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// refreshTimeout bounds a fetch that no caller waits for, and so could cancel.
const refreshTimeout = 30 * time.Second

// startApart sends f on an exchange of its own, so that it can outlast its
// caller. To is nil for a refresh.
func (f *fetch) startApart(to Receiver) {
	caller := f.req.Exchange
	f.req = caller.host.group.Detach(f.req)
	own := f.req.Exchange
	own.pinned.Store(true)
	a := &apart{fetch: f, caller: caller, own: own, to: to}
	f.above = a
	f.layer.mu.Lock()
	f.apart = own
	f.layer.mu.Unlock()

	var timeout time.Duration
	if f.refreshes != nil {
		own.trace, timeout = nil, refreshTimeout
	} else {
		own.trace, own.began, own.attempts = caller.trace, caller.began, caller.attempts
		own.why, own.failedAt = caller.why, caller.failedAt
		caller.OnAbort(a.Abort)
	}
	if err := own.Start(Nested, timeout); err != nil {
		fail(f, fault.PhaseLease, err)
	} else {
		f.send()
	}
}

// apart is the top receiver of a fetch with its own exchange, and the caller's
// Control. It passes the response on for as long as the caller stays.
type apart struct {
	fetch       *fetch
	caller, own *Exchange
	producer    Control               // set with the head
	stopped     atomic.Pointer[error] // why the caller wants no more

	mu sync.Mutex // held during each call of to
	to Receiver   // nil once it has had its End
}

func (a *apart) Wake() { a.producer.Wake() }

func (a *apart) Abort(reason error) {
	a.stopped.CompareAndSwap(nil, &reason)
	if !a.fetch.goesOn(reason) {
		a.own.Abort(reason)
		return
	}
	a.own.Go(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.to != nil {
			a.leave(reason)
		}
	})
}

// leave ends the caller's part in a fetch that goes on. It needs the lock.
func (a *apart) leave(reason error) {
	phase := fault.PhaseHead
	if a.producer != nil {
		phase = fault.PhaseBody
		a.own.Go(a.producer.Wake)
	}
	to := a.to
	a.to, a.caller.sent = nil, true
	a.caller.attempts++
	to.End(&Result{Err: reason, Phase: phase, Timing: Timing{Attempts: a.caller.attempts}})
}

// pass calls the caller's receiver. An error stops the response only if nobody else wants it.
func (a *apart) pass(call func(Receiver) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.to == nil {
		if a.fetch.entry == nil {
			return body.ErrDiscarded
		}
		return nil
	}
	err := call(a.to)
	if err != nil && a.fetch.goesOn(err) {
		a.leave(err)
		return nil
	}
	return err
}

func (a *apart) Head(head *Head) error {
	return a.pass(func(to Receiver) error {
		a.producer, head.Control = head.Control, a
		return to.Head(head)
	})
}

// Space lends nothing, since the caller might leave while it was being filled.
func (a *apart) Space() []byte { return nil }

func (a *apart) Data(p []byte) error { return a.pass(func(to Receiver) error { return to.Data(p) }) }

func (a *apart) Paused() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.to != nil && a.to.Paused()
}

func (a *apart) End(result *Result) {
	reason := a.own.Settle()
	defer a.own.Finish()
	a.mu.Lock()
	to := a.to
	a.to = nil
	a.mu.Unlock()
	if to == nil {
		return
	}
	if stopped := a.stopped.Load(); stopped != nil {
		reason = *stopped
	} else if reason != nil { // a hook's error, which is final
		a.caller.Abort(reason)
	}
	a.caller.sent, a.caller.attempts, a.caller.failedAt = a.caller.sent || a.own.sent, a.own.attempts, a.own.failedAt
	if result.Err != nil {
		result.Err = cmp.Or(reason, result.Err)
	}
	to.End(result)
}
