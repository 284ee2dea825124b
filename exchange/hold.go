package exchange

import (
	"errors"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// An unwanted body is read to its end, to keep the connection, only where that
// is quicker than a new connection would be.
const (
	maxDrain  = 64 << 10
	drainWait = 50 * time.Millisecond
)

// Drain ends a response whose receiver has begun to discard it. If the response
// has to be cut off, it ends in body.ErrDiscarded. Remaining is the bytes still
// to come, or negative if that is unknown.
func Drain(producer Control, remaining int64) {
	if remaining > maxDrain {
		producer.Abort(body.ErrDiscarded)
		return
	}
	time.AfterFunc(drainWait, func() { producer.Abort(body.ErrDiscarded) })
	producer.Wake()
}

// Hold is a Receiver that keeps a response back while its fate is decided. One
// call of Pass, Skip or Fail decides it, from any goroutine.
type Hold struct {
	head     Head // which the receivers above may change
	producer Control
	length   int64

	mu       sync.Mutex
	kept     *buffer.Buffer
	received int64
	limit    int64
	result   *Result  // if the response has ended while it was held
	next     Receiver // once the response flows
}

// NewHold returns the receiver for the rest of the response that head begins.
func NewHold(x *Exchange, head *Head) *Hold {
	x.pinned.Store(true)
	return &Hold{head: *head, producer: head.Control, length: head.Length, limit: body.HighWater}
}

// Keep lets up to limit bytes arrive before the response is paused. A negative
// limit is none.
func (h *Hold) Keep(limit int64) {
	h.mu.Lock()
	h.limit = limit
	h.mu.Unlock()
	h.producer.Wake()
}

// Pass gives next the response so far, and then the rest as it comes.
func (h *Hold) Pass(next Receiver) {
	err := next.Head(&h.head)
	for err == nil {
		h.mu.Lock()
		piece := h.kept
		if piece == nil {
			h.flowAndUnlock(next)
			h.producer.Wake()
			return
		}
		h.kept = nil
		h.mu.Unlock()
		err = next.Data(piece.B)
		buffer.Put(piece)
	}
	h.Fail(err, next)
}

// Fail stops the response, and ends next with err.
func (h *Hold) Fail(err error, next Receiver) {
	phase := fault.PhaseBody
	if _, byProxy := errors.AsType[*fault.ProxyError](err); byProxy {
		phase = fault.PhaseProxy
	}
	h.discard(func(result *Result) {
		result.Err, result.Phase = err, phase
		next.End(result)
	})
	h.producer.Abort(err)
}

// Skip ends the response soon, without its body. It then calls ended, perhaps
// on a worker, with a Result that stays valid.
func (h *Hold) Skip(ended func(*Result)) {
	if remaining, over := h.discard(ended); !over {
		Drain(h.producer, remaining)
	}
}

func (h *Hold) discard(ended func(*Result)) (remaining int64, over bool) {
	h.mu.Lock()
	buffer.Put(h.kept)
	h.kept = nil
	remaining, over = h.length-h.received, h.result != nil
	h.flowAndUnlock(discarder(func(result *Result) {
		kept := *result
		kept.Head = &h.head
		ended(&kept)
	}))
	return remaining, over
}

func (h *Hold) flowAndUnlock(next Receiver) {
	result := h.result
	h.next = next
	h.mu.Unlock()
	if result != nil {
		next.End(result)
	}
}

// flowing returns the receiver that the response flows to. If there is none yet
// it runs whileHeld under the lock.
func (h *Hold) flowing(whileHeld func()) Receiver {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.next == nil {
		whileHeld()
	}
	return h.next
}

// The rest implements Receiver.

// Head is never called: NewHold has had it.
func (h *Hold) Head(*Head) error { return nil }

func (h *Hold) Space() []byte {
	if next := h.flowing(func() {}); next != nil {
		return next.Space()
	}
	return nil
}

func (h *Hold) Data(p []byte) error {
	next := h.flowing(func() {
		h.kept = buffer.Append(h.kept, p)
		h.received += int64(len(p))
	})
	if next != nil {
		return next.Data(p)
	}
	return nil
}

func (h *Hold) Paused() (paused bool) {
	if next := h.flowing(func() { paused = h.limit >= 0 && h.received >= h.limit }); next != nil {
		return next.Paused()
	}
	return paused
}

func (h *Hold) End(result *Result) {
	if next := h.flowing(func() { h.result = new(*result) }); next != nil {
		next.End(result)
	}
}

// discarder is a Receiver that wants only the end.
type discarder func(*Result)

func (discarder) Head(*Head) error     { return nil }
func (discarder) Space() []byte        { return nil }
func (discarder) Data([]byte) error    { return nil }
func (discarder) Paused() bool         { return false }
func (d discarder) End(result *Result) { d(result) }
