package exchange

import (
	"context"
	"sync"

	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// Host is one share of a Group's exchanges, so that no lock is taken by all of
// them. It also runs their futures' callbacks, which Drain waits for.
type Host struct {
	group *Group

	mu        sync.Mutex
	unwatched roster
	watched   map[<-chan struct{}]*roster // by the Done channel of their context
	requests  uint64
	busy      int           // exchanges and callbacks
	idle      chan struct{} // closed when busy falls to 0, if Drain waits

	_ [64]byte // keeps neighbours off one cache line
}

// roster holds unfinished exchanges. Those of one context share a roster and one
// watch, so ending that context costs what Close does.
type roster struct {
	first     *Exchange
	stopWatch func() bool
}

// entry is an exchange's place in a list, under its host's lock.
type entry struct {
	list           *roster
	previous, next *Exchange
}

// Host returns x's host, which stays valid after x has finished.
func (x *Exchange) Host() *Host { return x.host }

// Watch has the end of the context abort an exchange that was started Unwatched.
func (x *Exchange) Watch() {
	if x.done == nil || x.reason.Load() != nil {
		return
	}
	h := x.host
	h.mu.Lock()
	if x.entry.list == &h.unwatched {
		h.unlink(x)
		h.link(x, h.listFor(x))
	}
	h.mu.Unlock()
	if err := x.Aborted(); err != nil { // the list's watch may have fired already
		x.Abort(err)
	}
}

// add counts x as busy, even if it refuses it.
func (h *Host) add(x *Exchange, how StartMode) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busy++
	if how != Nested {
		h.requests++
	}
	switch {
	case h.group.refusing.Load() && (how != Nested && !x.servesAnother() || h.group.closed.Load()):
		return fault.ErrClosed
	case how == Unwatched || x.done == nil:
		h.link(x, &h.unwatched)
	default:
		h.link(x, h.listFor(x))
	}
	return nil
}

func (h *Host) remove(x *Exchange) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := x.entry.list; l != nil {
		h.unlink(x)
		if l.first == nil && l.stopWatch != nil {
			l.stopWatch()
			delete(h.watched, x.done)
		}
	}
	h.addBusy(-1)
}

// listFor returns the list of x's context, and starts its watch if it is new.
func (h *Host) listFor(x *Exchange) *roster {
	l := h.watched[x.done]
	if l == nil {
		if h.watched == nil {
			h.watched = make(map[<-chan struct{}]*roster)
		}
		l = new(roster)
		ctx := x.ctx
		l.stopWatch = context.AfterFunc(ctx, func() { h.abort(l, fault.OfContext(ctx)) })
		h.watched[x.done] = l
	}
	return l
}

func (h *Host) link(x *Exchange, l *roster) {
	x.entry = entry{list: l, next: l.first}
	if l.first != nil {
		l.first.entry.previous = x
	}
	l.first = x
}

func (h *Host) unlink(x *Exchange) {
	e := x.entry
	if e.next != nil {
		e.next.entry.previous = e.previous
	}
	if e.previous != nil {
		e.previous.entry.next = e.next
	} else {
		e.list.first = e.next
	}
	x.entry = entry{}
}

func (h *Host) abort(l *roster, reason error) {
	h.mu.Lock()
	marked := l.mark(reason, nil)
	h.mu.Unlock()
	for _, x := range marked {
		x.Interrupt()
	}
}

// markAll marks every exchange as closed, and appends those that it was first to.
func (h *Host) markAll(marked []*Exchange) []*Exchange {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.watched {
		marked = l.mark(fault.ErrClosed, marked)
	}
	return h.unwatched.mark(fault.ErrClosed, marked)
}

func (l *roster) mark(reason error, marked []*Exchange) []*Exchange {
	for x := l.first; x != nil; x = x.entry.next {
		if x.Mark(reason) {
			marked = append(marked, x)
		}
	}
	return marked
}

func (h *Host) started() uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests
}

// whenIdle returns nil if h is idle now.
func (h *Host) whenIdle() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.busy > 0 && h.idle == nil {
		h.idle = make(chan struct{})
	}
	return h.idle
}

func (h *Host) addBusy(n int) {
	h.busy += n
	if h.busy == 0 && h.idle != nil {
		close(h.idle)
		h.idle = nil
	}
}

// Go runs a future's callback, which must be followed by Returned.
func (h *Host) Go(callback dispatch.Task) {
	h.mu.Lock()
	h.addBusy(1)
	h.mu.Unlock()
	h.group.tasks.Go(callback)
}

// Returned is told of the end of a callback, and of its panic if it had one.
func (h *Host) Returned(panicked error) {
	h.group.logPanic(panicked)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.addBusy(-1)
}
