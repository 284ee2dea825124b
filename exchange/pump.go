package exchange

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/dispatch"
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

// pump feeds a source to one attempt's stream, a piece at a time. It reads off
// the workers, and holds no goroutine while the stream is sending.
type pump struct {
	source  *source
	attempt *attempt

	// These belong to Run.
	rewind  bool
	total   int64
	trailer field.List

	mu      sync.Mutex
	piece   *buffer.Buffer // the stream's, until it has sent all of it
	sent    int
	started bool
	running bool
	last    bool
	stopped bool
}

func (p *pump) peek() (unsent []byte, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.begin()
	if p.piece != nil {
		return p.piece.B[p.sent:], p.last
	}
	p.demand()
	return nil, p.last
}

// claim counts the source as touched ahead of the stream's first peek, which may
// come after a review has asked whether it can be replayed.
func (p *pump) claim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.begin()
}

// begin needs the lock, or a pump that is not yet shared.
func (p *pump) begin() {
	if !p.started {
		p.started, p.rewind = true, p.source.touched.Swap(true)
	}
}

// prime reads a short body on the caller's goroutine, so that it leaves in the
// same write as the head.
func (p *pump) prime() {
	if length := p.source.length; length != codec.UnknownLength && length <= maxPrimed {
		p.begin()
		p.Run()
	}
}

func (p *pump) advance(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sent += n; p.piece != nil && p.sent == len(p.piece.B) {
		buffer.Put(p.piece)
		p.piece, p.sent = nil, 0
		p.demand()
	}
}

// demand has the next piece read. It needs the lock.
func (p *pump) demand() {
	if !p.running && !p.last {
		p.running = true
		p.attempt.x.engine.dispatcher.Go(p)
	}
}

// stop lets no further Read begin.
func (p *pump) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	buffer.Put(p.piece)
	p.piece, p.stopped = nil, true
}

func (p *pump) isStopped() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stopped
}

// Run reads pieces for as long as the stream takes each at once.
func (p *pump) Run() {
	for {
		piece, last, err := p.read()
		p.mu.Lock()
		if p.stopped || err != nil {
			stopped := p.stopped
			p.mu.Unlock()
			if buffer.Put(piece); !stopped {
				p.attempt.x.abort(err)
			}
			return
		}
		if p.last = last; len(piece.B) > 0 {
			p.piece = piece
		} else {
			buffer.Put(piece)
		}
		p.mu.Unlock()

		p.attempt.stream.Wake()
		p.mu.Lock()
		p.running = p.piece == nil && !p.last && !p.stopped
		again := p.running
		p.mu.Unlock()
		if !again {
			return
		}
	}
}

func (p *pump) read() (piece *buffer.Buffer, last bool, err error) {
	s := p.source
	select {
	case s.inUse <- struct{}{}:
	case <-p.attempt.x.receipt.promise.Future().Done(): // close keeps inUse for good
		return nil, false, nil
	}
	defer func() { <-s.inUse }()
	if p.isStopped() {
		return nil, false, nil
	}

	size := int64(pieceSize)
	if s.length != codec.UnknownLength {
		size = min(size, s.length-p.total+1) // one more shows a body that is too long
	}
	piece = buffer.Get(int(size))
	err = dispatch.Guard(func() error {
		if p.rewind {
			if s.rewind == nil {
				return errors.New("it cannot be sent a second time")
			}
			// Once stopped, it must not block in a body that the next attempt has not retired.
			if err := s.rewind(); err != nil || p.isStopped() {
				return err
			}
			p.rewind = false
		}
		last, err = p.fill(piece, int(size))
		if last && s.trailer != nil {
			p.trailer, err = s.trailer()
		}
		return err
	})
	if err != nil {
		return piece, false, fmt.Errorf("request body: %w", withoutURL(err))
	}
	return piece, last, nil
}

// fill reads into piece until there is something to send. The end of a body of
// known length is held until the reader confirms it, so that the server never
// gets a wrong body as a whole one.
func (p *pump) fill(piece *buffer.Buffer, size int) (last bool, err error) {
	reader, length := p.source.reader, p.source.length
	for range maxEmptyReads {
		if len(piece.B) == size {
			size++ // pieceSize leaves the room
		}
		n, err := reader.Read(piece.B[len(piece.B):size])
		piece.B = piece.B[:len(piece.B)+n]
		p.total += int64(n)
		switch known := length != codec.UnknownLength; {
		case known && p.total > length:
			return false, invalid("more bytes than ContentLength (%d)", length)
		case err == io.EOF && known && p.total < length:
			return false, invalid("%d bytes, but ContentLength is %d", p.total, length)
		case err == io.EOF:
			return true, nil
		case err != nil:
			return false, err
		case n > 0 && p.total != length:
			return false, nil
		}
	}
	return false, io.ErrNoProgress
}
