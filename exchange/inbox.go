package exchange

import (
	"sync"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/wire"
)

const (
	// highWater is the streamed body that waits for its consumer before the
	// download pauses. The consumer holds as much again.
	highWater = 192 << 10

	// A buffer is sized by the announced length only as far as the bytes received
	// make that believable: trustedLength at first, then trustFactor times them. It
	// grows in steps of that factor which end at the length, so little is copied.
	trustedLength = 64 << 10
	trustFactor   = 32
)

// inbox holds a response's body between a session's turns and its consumer.
type inbox struct {
	mu        sync.Mutex
	body      *buffer.Buffer
	backlog   []*buffer.Buffer // full pieces of a stream, which come before body
	announced int64            // the body's length, or codec.UnknownLength
	received  int64
	limit     int64  // while collecting; negative: none
	lent      []byte // by a waiting reader; once filled, just the bytes that it got
	notify    func() // called once, when there are bytes to take or the stream ends
	atEnd     func()
	mode      inboxMode
	filled    bool // lent is
	pulled    bool // the stream moves only while a reader waits
	ended     bool
	result    wire.Result
}

type inboxMode uint8

const (
	streaming  inboxMode = iota // up to highWater, until the consumer takes it
	collecting                  // all of it, up to the limit
	discarding
)

// collect switches from streaming to keeping the whole body.
func (b *inbox) collect(limit int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if limit >= 0 && max(b.announced, b.received) > limit {
		return fault.ErrBodyTooLarge
	}
	b.mode, b.limit = collecting, limit
	if len(b.backlog) > 0 {
		whole := buffer.Get(int(b.received))
		for _, piece := range append(b.backlog, b.body) {
			whole.B = append(whole.B, piece.B...)
			buffer.Put(piece)
		}
		b.backlog, b.body = nil, whole
	}
	return nil
}

// discard drops what is there and what comes. It returns how much is still to
// come, or codec.UnknownLength.
func (b *inbox) discard() (remaining int64, ended bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	buffer.Put(b.body)
	b.mode, b.backlog, b.body = discarding, nil, nil
	if b.announced == codec.UnknownLength {
		return codec.UnknownLength, b.ended
	}
	return b.announced - b.received, b.ended
}

func (b *inbox) put(p []byte) error {
	b.mu.Lock()
	b.received += int64(len(p))
	if b.mode == collecting && b.limit >= 0 && b.received > b.limit {
		b.mu.Unlock()
		return fault.ErrBodyTooLarge
	}
	if b.awaited() {
		n := place(b.lent, p)
		b.lent, b.filled, p = b.lent[:n], true, p[n:]
	}
	// An HTTP/2 window's worth can arrive after a pause. One buffer would have
	// to double for it, and the consumer would then hold that beside the next.
	if b.pieceIsFull() {
		b.backlog, b.body = append(b.backlog, b.body), nil
	}
	if b.mode != discarding && len(p) > 0 {
		b.reserve(len(p))
		held := len(b.body.B)
		b.body.B = b.body.B[:held+len(p)]
		place(b.body.B[held:], p)
	}
	if b.mode == streaming {
		b.unlockAndNotify()
	} else {
		b.mu.Unlock()
	}
	return nil
}

// reserve makes room for n more bytes, which received already counts.
func (b *inbox) reserve(n int) {
	size := int64(n)
	if b.body != nil {
		if size += int64(len(b.body.B)); size <= int64(cap(b.body.B)) {
			return
		}
	}
	want := size
	if b.announced != codec.UnknownLength {
		believable := max(trustedLength, trustFactor*b.received)
		want = size + b.announced - b.received
		for want > believable {
			want = (want + trustFactor - 1) / trustFactor
		}
		if b.mode == streaming {
			want = min(want, highWater)
		}
		want = max(want, size)
	}
	if b.body != nil && (b.announced == codec.UnknownLength || b.mode == streaming) {
		want = max(want, 2*int64(cap(b.body.B)))
	}
	b.body = buffer.Grow(b.body, int(want))
}

func (b *inbox) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.backlog) > 0 || b.pieceIsFull() || b.pulled && b.mode == streaming && !b.awaited()
}

func (b *inbox) pieceIsFull() bool {
	return b.mode == streaming && b.body != nil && len(b.body.B) >= highWater
}

func (b *inbox) end(result wire.Result) {
	b.mu.Lock()
	atEnd := b.atEnd
	b.ended, b.result, b.atEnd = true, result, nil
	if b.unlockAndNotify(); atEnd != nil {
		atEnd()
	}
}

// onEnd has next called when the stream ends, perhaps on a worker. If it has
// ended already, onEnd returns false instead.
func (b *inbox) onEnd(next func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended {
		b.atEnd = next
	}
	return !b.ended
}

func (b *inbox) unlockAndNotify() {
	notify := b.notify
	b.notify = nil
	b.mu.Unlock()
	if notify != nil {
		notify()
	}
}

// take returns the next bytes that wait, which are then the caller's. With none it
// reports whether the stream has ended, and if not has notify called, perhaps on
// a worker, when either changes.
func (b *inbox) take(notify func()) (body *buffer.Buffer, ended bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backlog) > 0 {
		body, b.backlog[0] = b.backlog[0], nil
		b.backlog = b.backlog[1:]
		return body, false
	}
	if b.body != nil {
		body, b.body = b.body, nil
		return body, false
	}
	if !b.ended {
		b.notify = notify
	}
	return nil, b.ended
}

// collected hands over the whole body, which may be nil, if it was being kept.
func (b *inbox) collected() (body *buffer.Buffer, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.mode != collecting {
		return nil, false
	}
	body, b.body = b.body, nil
	return body, true
}
