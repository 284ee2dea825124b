package wire

import (
	"errors"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/http1"
	"github.com/asynchttp/asynchttp/reactor"
)

const (
	// stageSize holds a usual head and a small body. A longer head grows it.
	stageSize = 4 << 10

	// maxStagedBody is the body that is copied behind the head to share its
	// write. Above it, the copy costs more than a second system call.
	maxStagedBody = 24 << 10
)

// outgoing is bytes on their way to a session.
type outgoing struct {
	staged *buffer.Buffer // nil when there are none
	offset int            // of the first unwritten byte
}

func (o *outgoing) flush(session *reactor.Session) error {
	if o.staged == nil {
		return nil
	}
	n, err := session.Write(o.staged.B[o.offset:])
	o.offset += n
	if err == nil {
		o.release()
	}
	return err
}

func (o *outgoing) release() {
	if o.staged != nil {
		buffer.Put(o.staged)
		*o = outgoing{}
	}
}

// http1Sender writes one request. Framing goes through a staging buffer, and a
// large body of known length straight from the caller's memory.
type http1Sender struct {
	outgoing
	movedAt   clock.Time // of the last write
	err       error      // a failed write; the reply may still say why
	headReady bool
	bodyEnded bool // staged holds all that is left
	done      bool
}

// send writes as much as it can.
func (w *http1Sender) send(now clock.Time, s *Stream, session *reactor.Session) {
	if w.done || w.err != nil {
		return
	}
	before := session.Written()
	err := w.write(now, s, session)
	if written := session.Written(); written > before {
		w.movedAt = now
		s.wrote(now, written)
	}
	if err == nil {
		w.done = true
		s.wroteRequest(now)
	} else if !errors.Is(err, reactor.ErrWouldBlock) {
		w.fail(now, err, session)
	}
}

func (w *http1Sender) fail(now clock.Time, err error, session *reactor.Session) {
	w.err, w.movedAt = err, now
	session.Wake() // to read what the failure left behind
}

// handedOver reports whether the session has the whole request.
func (w *http1Sender) handedOver() bool { return w.bodyEnded && w.staged == nil }

// write returns nil once the whole request has gone.
func (w *http1Sender) write(now clock.Time, s *Stream, session *reactor.Session) error {
	if !w.headReady {
		w.staged = buffer.Get(stageSize)
		w.staged.B = http1.AppendRequest(w.staged.B, s.Request)
		w.headReady = true
		s.wroteHead(now)
		w.stageBody(s, maxStagedBody)
	}
	for {
		if err := w.flush(session); err != nil {
			return err
		}
		if w.bodyEnded {
			return session.Flush()
		}
		direct := w.stageBody(s, 0)
		if w.staged == nil && len(direct) == 0 && !w.bodyEnded {
			return reactor.ErrWouldBlock
		}
		if len(direct) > 0 {
			n, err := session.Write(direct)
			s.Exchange.Advance(n)
			if err != nil {
				return err
			}
		}
	}
}

// stageBody stages the body that is ready, or returns it if it needs no framing
// and is longer than limit.
func (w *http1Sender) stageBody(s *Stream, limit int) (direct []byte) {
	p, last := s.nextBody()
	chunked := s.Request.Chunked()
	if !chunked && len(p) > limit {
		return p
	}
	if len(p) > 0 {
		if chunked {
			w.reserve(len(p))
			w.staged.B = http1.AppendChunk(w.staged.B, p)
		} else {
			w.staged = buffer.Append(w.staged, p)
		}
		s.Exchange.Advance(len(p))
	}
	w.bodyEnded = last
	if last && chunked {
		w.reserve(0)
		w.staged.B = http1.AppendLastChunk(w.staged.B, s.Exchange.RequestTrailer())
	}
	return nil
}

// reserve makes room in staged for a chunk of that size, with its framing.
func (w *http1Sender) reserve(size int) {
	const framing = 32
	if w.staged != nil {
		size += len(w.staged.B)
	}
	w.staged = buffer.Grow(w.staged, size+framing)
}
