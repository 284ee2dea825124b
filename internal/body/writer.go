package body

import (
	"errors"
	"io"
	"sync"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

const (
	// pieceSize is the most of a BodyReader that is held at once. With a chunk's
	// framing it still fits a 128 KiB buffer.
	pieceSize = 112 << 10

	// maxPrimed is the most that is copied for a request that may still queue.
	maxPrimed = 16 << 10

	// maxEmptyReads is bufio's bound on a reader that returns nothing.
	maxEmptyReads = 100
)

var errSuperseded = errors.New("it is being sent again")

// Consumer is what a Writer feeds. Neither method may block.
type Consumer interface {
	Wake() // Peek has more to give
	BodyFailed(error)
}

// Writer feeds a Source to one attempt, a piece at a time. It reads off the
// workers, and holds no goroutine while the attempt is sending.
type Writer struct {
	source   *Source
	consumer Consumer
	tasks    *dispatch.Dispatcher
	length   int64 // or codec.UnknownLength

	// These belong to Run.
	rewind  bool
	total   int64
	trailer field.List

	mu      sync.Mutex
	piece   *buffer.Buffer // the consumer's, until it has sent all of it
	sent    int
	started bool
	running bool
	last    bool
	stopped bool
}

// NewWriter returns the writer of one attempt at sending length bytes of s.
func (s *Source) NewWriter(length int64, to Consumer, tasks *dispatch.Dispatcher) *Writer {
	if body, renews := s.reader.(*renewable); renews && s.writer.Load() != nil {
		body.retire()
	}
	return &Writer{source: s, consumer: to, tasks: tasks, length: length}
}

// Peek returns the bytes that are ready, and whether the body ends with them.
// With none and more to come, the consumer is woken later.
func (w *Writer) Peek() (unsent []byte, last bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.peek()
}

func (w *Writer) peek() (unsent []byte, last bool) {
	w.begin()
	if w.piece != nil {
		return w.piece.B[w.sent:], w.last
	}
	w.demand()
	return nil, w.last
}

// Advance consumes the first n bytes from Peek.
func (w *Writer) Advance(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(n)
}

// Copy is Peek and Advance for a consumer whose reads may overlap Stop.
func (w *Writer) Copy(dst []byte) (n int, last bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return 0, false
	}
	unsent, last := w.peek()
	n = copy(dst, unsent)
	w.advance(n)
	return n, last && n == len(unsent)
}

func (w *Writer) advance(n int) {
	w.sent += n
	if w.piece != nil && w.sent == len(w.piece.B) {
		buffer.Put(w.piece)
		w.piece, w.sent = nil, 0
		w.demand()
	}
}

// Trailer returns the fields that follow the body, once Peek has given its end.
func (w *Writer) Trailer() field.List { return w.trailer }

// Claim counts the source as read before the first Peek, which may come after a
// layer has asked whether it can be replayed.
func (w *Writer) Claim() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.begin()
}

// Prime reads a short body that is in memory now, so that it leaves in the same
// write as the head. It must come before the writer is shared.
func (w *Writer) Prime() {
	if w.source.inMemory && w.source.writer.Load() == nil && w.length != codec.UnknownLength && w.length <= maxPrimed {
		w.begin()
		w.Run()
	}
}

// Stop lets no further Read begin.
func (w *Writer) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	buffer.Put(w.piece)
	w.piece, w.stopped = nil, true
}

func (w *Writer) begin() {
	if !w.started {
		w.started, w.rewind = true, w.source.writer.Swap(w) != nil
	}
}

// demand has the next piece read. It needs the lock.
func (w *Writer) demand() {
	if !w.running && !w.last {
		w.running = true
		w.tasks.Go(w)
	}
}

func (w *Writer) isStopped() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stopped
}

// Run reads pieces for as long as the consumer takes each at once.
func (w *Writer) Run() {
	dispatch.Try(func() error {
		for {
			piece, last, err := w.read()
			if err != nil {
				return err
			}
			if !w.offer(piece, last) {
				return nil
			}
		}
	}, func(err error) {
		if err != nil && !w.isStopped() {
			w.consumer.BodyFailed(&fault.RequestBodyError{Err: fault.WithoutURL(err)})
		}
	})
}

// offer gives a piece to the consumer, and reports whether it wants the next now.
func (w *Writer) offer(piece *buffer.Buffer, last bool) (more bool) {
	w.mu.Lock()
	w.last = last
	if w.stopped || len(piece.B) == 0 {
		buffer.Put(piece)
	} else {
		w.piece = piece
	}
	w.mu.Unlock()

	w.consumer.Wake()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = w.piece == nil && !w.last && !w.stopped
	return w.running
}

func (w *Writer) read() (piece *buffer.Buffer, last bool, err error) {
	s := w.source
	s.inUse <- struct{}{}
	defer func() { <-s.inUse }()
	if w.rewind && !w.isStopped() {
		if s.rewind == nil {
			return nil, false, errors.New("it cannot be sent a second time")
		}
		if err := s.rewind(); err != nil {
			return nil, false, err
		}
		w.rewind = false
	}
	if w.isStopped() || s.writer.Load() != w {
		return nil, false, errSuperseded
	}

	size := int64(pieceSize)
	if w.length != codec.UnknownLength {
		size = min(size, w.length-w.total+1) // one more shows a body that is too long
	}
	piece = buffer.Get(int(size))
	last, err = w.fill(piece, int(size))
	if last && s.Trailer != nil {
		w.trailer, err = s.Trailer()
	}
	return piece, last, err
}

// fill reads into piece until there is something to send. The end of a body of
// known length is held until the reader confirms it, so that the server never
// gets a wrong body as a whole one.
func (w *Writer) fill(piece *buffer.Buffer, size int) (last bool, err error) {
	reader, length := w.source.reader, w.length
	for range maxEmptyReads {
		if len(piece.B) == size {
			size++ // pieceSize leaves the room
		}
		n, err := reader.Read(piece.B[len(piece.B):size])
		piece.B = piece.B[:len(piece.B)+n]
		w.total += int64(n)
		switch known := length != codec.UnknownLength; {
		case known && w.total > length:
			return false, fault.Invalid("more bytes than ContentLength (%d)", length)
		case err == io.EOF && known && w.total < length:
			return false, fault.Invalid("%d bytes, but ContentLength is %d", w.total, length)
		case err == io.EOF:
			return true, nil
		case err != nil:
			return false, err
		case n > 0 && w.total != length:
			return false, nil
		}
	}
	return false, io.ErrNoProgress
}
