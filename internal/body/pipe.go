package body

import (
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/dispatch"
)

const (
	// HighWater is the streamed body that waits for its consumer before the
	// download pauses. The consumer holds as much again.
	HighWater = 192 << 10

	// A reader with at least minPull of room takes a long body straight from the
	// socket, and the system's buffer does the reading ahead.
	minPull = 16 << 10
)

// ErrDiscarded is what Read returns after Discard.
var ErrDiscarded = errors.New("the rest of the response is not wanted")

// Producer writes to a Pipe, and is woken when the pipe stops being full.
type Producer interface{ Wake() }

// Pipe carries a response's body from a producer that never blocks to one
// consumer, which either calls Read or calls Take.
type Pipe struct {
	producer Producer
	mayPull  bool

	mu         sync.Mutex
	changed    sync.Cond
	pieces     []*buffer.Buffer // full ones, which come before newest
	newest     Collector
	remaining  int64  // still to be written; negative: unknown
	target     []byte // the slice of a Read that waits; once filled, just its bytes
	filled     bool
	pulled     bool // the producer moves only while a Read waits
	discarding bool
	end        error         // io.EOF or the failure, once the producer has finished
	notify     dispatch.Task // of a Take that found nothing

	// These belong to Read.
	current *buffer.Buffer
	offset  int
}

// Open readies p for a body of that length, or of codec.UnknownLength. With
// mayPull, the producer can be made to wait for each Read.
func (p *Pipe) Open(producer Producer, length int64, mayPull bool) {
	p.producer, p.remaining, p.mayPull, p.changed.L = producer, length, mayPull, &p.mu
}

// Space returns the slice of a waiting Read, or nil. The producer may fill it
// and pass it to Write.
func (p *Pipe) Space() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pulled && p.awaited() {
		return p.target[:min(int64(len(p.target)), p.remaining)]
	}
	return nil
}

// Write adds a copy of b, even to a pipe that is full.
func (p *Pipe) Write(b []byte) {
	p.mu.Lock()
	p.remaining -= int64(len(b))
	if p.awaited() && len(b) > 0 {
		n := place(p.target, b)
		p.target, p.filled, b = p.target[:n], true, b[n:]
	}
	// An HTTP/2 window's worth can arrive after a pause. One buffer would have
	// to double for it, and the consumer would then hold that beside the next.
	if p.newest.Len() >= HighWater {
		p.pieces = append(p.pieces, p.newest.Take())
	}
	if !p.discarding {
		p.newest.Expect = min(int64(p.newest.Len()+len(b))+max(p.remaining, -1), HighWater)
		p.newest.Write(b)
	}
	p.unlockAndNotify()
}

// Full reports that the producer should pause.
func (p *Pipe) Full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.full()
}

// End is the producer's last call. The consumer gets err, or io.EOF for nil,
// after the bytes that were written.
func (p *Pipe) End(err error) {
	p.mu.Lock()
	p.end = cmp.Or(err, io.EOF)
	p.unlockAndNotify()
}

func (p *Pipe) awaited() bool { return p.target != nil && !p.filled }

func (p *Pipe) full() bool {
	return !p.discarding && (len(p.pieces) > 0 || p.newest.Len() >= HighWater || p.pulled && !p.awaited())
}

func (p *Pipe) unlockAndNotify() {
	notify := p.notify
	p.notify = nil
	p.mu.Unlock()
	p.changed.Broadcast()
	if notify != nil {
		notify.Run()
	}
}

// unlockAndResume follows a change that may have ended a pause.
func (p *Pipe) unlockAndResume(wasFull bool) {
	resume := wasFull && !p.full()
	p.mu.Unlock()
	if resume {
		p.producer.Wake()
	}
}

// next removes the oldest piece, if there is one.
func (p *Pipe) next() (piece *buffer.Buffer) {
	if len(p.pieces) == 0 {
		return p.newest.Take()
	}
	piece, p.pieces[0] = p.pieces[0], nil
	p.pieces = p.pieces[1:]
	return piece
}

// Take returns the next bytes, which are then the caller's, or else the pipe's
// end. With neither, it has notify run, perhaps on a worker, when that changes.
func (p *Pipe) Take(notify dispatch.Task) (piece *buffer.Buffer, end error) {
	p.mu.Lock()
	defer p.unlockAndResume(p.full())
	piece = p.next()
	if piece != nil {
		return piece, nil
	}
	if p.end == nil {
		p.notify = notify
	}
	return nil, p.end
}

// Read waits for bytes. Only Discard may overlap it.
func (p *Pipe) Read(dst []byte) (int, error) {
	if len(dst) == 0 {
		return 0, nil
	}
	for p.current == nil {
		if n, err := p.await(dst); n > 0 || err != nil {
			return n, err
		}
	}
	n := copy(dst, p.current.B[p.offset:])
	p.offset += n
	if p.offset == len(p.current.B) {
		buffer.Put(p.current)
		p.current, p.offset = nil, 0
	}
	return n, nil
}

// await makes the next piece current. If there is none, it waits for bytes and
// has them written straight to dst.
func (p *Pipe) await(dst []byte) (n int, err error) {
	p.mu.Lock()
	if p.discarding {
		p.mu.Unlock()
		return 0, ErrDiscarded
	}
	wasFull := p.full()
	p.pulled = p.mayPull && len(dst) >= minPull && p.remaining > HighWater
	p.current = p.next()
	if p.current == nil {
		err = p.end
	}
	if p.current != nil || err != nil {
		p.unlockAndResume(wasFull)
		return 0, err
	}
	p.target = dst
	p.unlockAndResume(wasFull)

	p.mu.Lock()
	defer p.mu.Unlock()
	// A producer that is pulled may be filling dst, so even Discard must wait for it.
	for !p.filled && p.end == nil && (p.pulled || !p.discarding) {
		p.changed.Wait()
	}
	if p.filled {
		n = len(p.target)
	}
	p.target, p.filled = nil, false
	return n, nil
}

// Discard drops what is there and what comes. It returns how much is still to
// come, or a negative number if that is unknown, and whether the pipe has ended.
func (p *Pipe) Discard() (remaining int64, ended bool) {
	defer p.changed.Broadcast()
	p.mu.Lock()
	defer p.unlockAndResume(p.full())
	buffer.Put(p.newest.Take())
	p.discarding, p.pieces = true, nil
	return p.remaining, p.end != nil
}

// AwaitEnd returns once the producer has called End.
func (p *Pipe) AwaitEnd() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.end == nil {
		p.changed.Wait()
	}
}
