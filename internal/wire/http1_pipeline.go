package wire

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/http1"
	"github.com/asynchttp/asynchttp/reactor"
)

// This file looks after the streams behind the first in an http1Driver's line.
//
//   - Responses come in the order of the requests, so line[:sent] is exactly the
//     requests whose responses are awaited.
//   - A request that was written cannot be taken back. If it leaves, all behind it
//     are displaced, and the connection closes when those ahead are answered.
//   - A displaced stream has had no byte of a response, and is sent again elsewhere.

// maxHoldUp is how long one response may keep others waiting. It may be a long
// poll, be endless, or have a reader that has stopped.
const maxHoldUp = 2 * time.Second

var errDisplaced = errors.New("the request lost its place in an HTTP/1.1 pipeline")

// pipelineState is one connection's part in pipelining.
type pipelineState struct {
	depth      int // the most streams in the line
	sent       int // streams at the front of the line that are written, or being written
	out        outgoing
	answered   int        // responses to requests that were written behind another
	firstSince clock.Time // when the first stream became that
	behind     bool       // the first stream was written behind another
	closing    bool       // no more requests are written
	heldUp     bool       // it is closing because a response was slow
}

// onTrial reports whether the server is yet to show that it answers a request
// behind another. Some answer the first request of a read and forget the rest. A
// request that we added then would be answered in a forgotten one's place.
func (p *pipelineState) onTrial() bool { return p.behind && p.answered == 0 }

// proof is the answers by which a connection shows that its server bears
// pipelining. A deep pipeline may be longer than a healthy server lets one live.
func (p *pipelineState) proof() int { return min(p.depth, 16) }

// writeAhead sends all the requests that may go now, in one write.
func (d *http1Driver) writeAhead(now clock.Time) {
	p := &d.pipeline
	if !d.served || p.closing || p.onTrial() || d.line[0].Pipelining == nil {
		return
	}
	for _, s := range d.line[p.sent:] {
		if s.Pipelining == nil || s.Exchange.Aborted() != nil {
			break
		}
		if p.out.staged == nil {
			p.out.staged = buffer.Get(stageSize)
		}
		s.taken(now, d.conn)
		p.out.staged.B = http1.AppendRequest(p.out.staged.B, s.Request)
		s.wroteHead(now)
		s.wrote(now, 0)
		s.wroteRequest(now)
		p.sent++
	}
	d.flushAhead(now)
}

// flushAhead writes what writeAhead has staged, but never ahead of the end of the
// first request. A failure is the first stream's.
func (d *http1Driver) flushAhead(now clock.Time) {
	if d.pipeline.out.staged == nil || !d.sender.done || d.sender.err != nil {
		return
	}
	err := d.pipeline.out.flush(d.conn.Session)
	if err != nil && !errors.Is(err, reactor.ErrWouldBlock) {
		d.sender.fail(now, err, d.conn.Session)
	}
}

// limitHoldUp displaces the streams that have waited too long for the first. It
// displaces that one too if the server may have forgotten it.
func (d *http1Driver) limitHoldUp(now clock.Time) {
	p, first := &d.pipeline, d.line[0]
	if due := p.firstSince.Deadline(maxHoldUp); now < due {
		d.conn.Session.WakeAt(due)
		return
	}
	if p.onTrial() && first.FirstByteAt == 0 {
		p.heldUp, first.Displaced, first.HeldUp = true, true, true
		d.finish(now, first, errDisplaced)
	} else if len(d.line) > 1 {
		p.heldUp = true
		d.cutLine(now, 1)
	}
}

// checkWaiting ends the streams behind the first that are aborted or out of time.
// Their Head and Stall timeouts do not run, since the wait is another's doing.
func (d *http1Driver) checkWaiting(now clock.Time) {
	p := &d.pipeline
	for i := 1; i < len(d.line); {
		switch s := d.line[i]; {
		case now < s.Deadline && s.Exchange.Aborted() == nil && (i < p.sent || !p.closing):
			d.conn.Session.WakeAt(s.Deadline)
			i++
		case i < p.sent:
			d.cutLine(now, i)
		default:
			d.dismiss(now, i)
			d.conn.Session.Wake() // to write those that it kept back
		}
	}
}

// cutLine ends the streams from line[i] on, and lets no more be written.
func (d *http1Driver) cutLine(now clock.Time, i int) {
	p := &d.pipeline
	p.closing, p.sent = p.depth > 1, min(p.sent, i)
	if i == 0 {
		p.out.release()
	}
	for len(d.line) > i {
		d.dismiss(now, i)
	}
}

// dismiss ends line[i], whose response is not awaited. Unless it has a failure of
// its own, it is displaced.
func (d *http1Driver) dismiss(now clock.Time, i int) {
	s, p := d.line[i], &d.pipeline
	d.line = slices.Delete(d.line, i, i+1)
	err := s.Exchange.Aborted()
	if err == nil && now >= s.Deadline {
		err = fault.ErrAttemptTimeout
	}
	result := Result{Err: err}
	if err == nil {
		result = Result{Err: errDisplaced, Refused: !s.Sent}
		s.Displaced, s.HeldUp = true, p.heldUp
	}
	d.conn.ReleaseConnection(!p.closing, d.receiver.parser.KeepAlive())
	s.end(now, result)
}

// judgePipeline learns from the end of s, the first stream, whether its origin
// bears pipelining. A connection that has answered a full pipeline may then end as
// it likes: most servers limit the requests on one.
func (d *http1Driver) judgePipeline(now clock.Time, s *Stream, reusable bool, err error) {
	if s.Pipelining == nil {
		return
	}
	p := &d.pipeline
	if p.behind && err == nil {
		p.answered++
		if p.answered == p.proof() {
			s.Pipelining.worked(d.conn.Route())
		}
	}
	if !reusable && !p.closing {
		timedOut := errors.Is(err, context.DeadlineExceeded)
		p.heldUp = p.heldUp || timedOut
		lost := p.behind && err != nil || len(d.line) > 1
		if lost && !timedOut && s.Exchange.Aborted() == nil && p.answered < p.proof() {
			s.Pipelining.dropped(now, d.conn.Route())
		}
	}
	p.behind = p.sent > 1
}
