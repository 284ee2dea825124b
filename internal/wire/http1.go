package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/reactor"
)

// linger is how long a reply may take to follow a failed write, and a session to
// confirm a write that a reply has outrun.
const linger = 250 * time.Millisecond

var (
	errUnsolicited  = fmt.Errorf("%w: bytes on an idle connection", fault.ErrProtocol)
	errClosedByPeer = fmt.Errorf("the server closed the connection without a reply: %w (%w)", io.ErrUnexpectedEOF, io.EOF)
)

// http1Driver serves a line of streams, one after another. It reads while it
// writes, so that a reply which comes early is never lost, and watches the
// connection when idle. Only pipelining makes the line longer than one.
type http1Driver struct {
	conn           *Connection
	maxHeaderBytes int64
	arrivals       arrivals
	// busy says that the last turn left requests in a pipeline, or answered
	// several, so a new one is likely to find company by waiting for the worker.
	busy atomic.Bool

	// The rest belongs to the turns.
	line     []*Stream
	begun    bool // sender and receiver are at work on line[0]
	sender   http1Sender
	receiver http1Receiver
	pipeline pipelineState
	served   bool       // a stream has finished on the connection
	provenAt clock.Time // when its probation ends
}

func (d *http1Driver) Capacity() int { return d.pipeline.depth }

func (d *http1Driver) start(s *Stream) {
	d.arrivals.add(s)
	if s.Pipelining != nil && d.busy.Load() {
		d.conn.Session.Schedule()
	} else {
		d.conn.Session.Wake()
	}
}

func (d *http1Driver) wake(*Stream) { d.conn.Session.Wake() }

func (d *http1Driver) Turn(now clock.Time) {
	for s := range d.arrivals.take {
		d.line = append(d.line, s)
	}
	if len(d.line) == 0 {
		d.watchIdle()
		return
	}
	waiting := len(d.line)
	for len(d.line) > 0 && d.serveFirst(now) {
	}
	if len(d.line) > 1 {
		d.writeAhead(now)
		d.checkWaiting(now)
	}
	if d.begun && (len(d.line) > 1 || d.pipeline.onTrial()) {
		d.limitHoldUp(now)
	}
	d.receiver.dropInput()
	if busy := waiting > 1 || len(d.line) > 0 && d.line[0].Pipelining != nil; busy != d.busy.Load() {
		d.busy.Store(busy)
	}
}

func (d *http1Driver) watchIdle() {
	if err := disturbance(d.conn.Session); err != nil {
		d.conn.Session.CloseWith(err) // for a lease that is already on its way
		d.conn.SetCapacity(0)
	}
}

// serveFirst moves the first stream as far as it can go, and reports whether it has ended.
func (d *http1Driver) serveFirst(now clock.Time) (ended bool) {
	s := d.line[0]
	if !d.begun {
		if d.holdsBack(now, s) {
			return false
		}
		if !s.Sent && d.turnsAway(now, s) {
			return true
		}
		d.begin(now, s)
	}
	done, err := d.advance(now, s)
	if done || err != nil {
		d.finish(now, s, err)
		return true
	}
	return false
}

// turnsAway ends s, with nothing sent, if it or the connection is no longer fit.
func (d *http1Driver) turnsAway(now clock.Time, s *Stream) bool {
	session := d.conn.Session
	if s.Exchange.Aborted() != nil || d.pipeline.closing {
		session.Wake() // to look at the idle connection
		d.dismiss(now, 0)
		return true
	}
	if !s.Reused && !d.served {
		return false
	}
	if !s.Request.Idempotent {
		session.Probe() // it cannot be resent, so a close on its way is worth a system call
	}
	err := disturbance(session)
	if err != nil {
		d.leave(now, s, false, Result{Err: err, Unanswered: true})
	}
	return err != nil
}

func (d *http1Driver) begin(now clock.Time, s *Stream) {
	if s.Sent {
		s.cameFirst(now)
	} else if len(d.line) > 1 {
		d.writeAhead(now)
	}
	if !s.Sent {
		s.taken(now, d.conn)
		d.pipeline.sent = 1
	}
	d.pipeline.firstSince = now
	d.begun, d.sender = true, http1Sender{bodyEnded: s.Sent, done: s.Sent}
	d.receiver.reset(s.Request, d.maxHeaderBytes)
}

// advance sends and receives for s, and applies its timeouts.
func (d *http1Driver) advance(now clock.Time, s *Stream) (done bool, err error) {
	session := d.conn.Session
	if err := s.Exchange.Aborted(); err != nil {
		return false, err
	}
	// After the head has gone, reading comes first, so that an upload which uses
	// up every turn cannot hide a refusal.
	if !s.Sent {
		d.sender.send(now, s, session)
	}
	if err := d.receive(now, s); err != nil {
		return false, err
	}
	if d.receiver.answered {
		return d.finishSending(now, s)
	}
	d.sender.send(now, s, session)
	d.flushAhead(now)

	next, err := s.check(now, session)
	if d.sender.err != nil && s.FirstByteAt == 0 {
		giveUpAt := d.sender.movedAt.Deadline(linger)
		if now >= giveUpAt {
			return false, d.sender.err
		}
		next = min(next, giveUpAt)
	}
	session.WakeAt(next)
	return false, err
}

// finish ends the first stream, which has begun.
func (d *http1Driver) finish(now clock.Time, s *Stream, err error) {
	r, session := &d.receiver, d.conn.Session
	result := Result{Err: err}
	if r.answered {
		result.Trailer = r.parser.Trailer()
	} else {
		s.Reused = s.Reused || d.served // in a pipeline, a later lease can be served first
		result.Unanswered = s.FirstByteAt == 0 && connectionDied(err)
		if d.sender.handedOver() && d.sender.err == nil { // a failure too can outrun the news that the request left
			s.Phase = max(s.Phase, fault.PhaseHead)
		}
	}
	reusable := err == nil && d.sender.done && r.parser.Reusable() && !r.spoiled &&
		(d.pipeline.sent > 1 || len(r.input) == 0 && disturbance(session) == nil)
	d.judgePipeline(now, s, reusable, err)
	d.watchProxy(now)
	d.begun, d.served = false, true
	r.parser.Release()
	d.sender.release()

	if err == nil && s.Hijack && s.Request.SwitchedBy(int(s.status)) {
		conn := reactor.NewConn(session)
		result.Upgraded = upgraded{io.MultiReader(bytes.NewReader(bytes.Clone(r.input)), conn), conn}
		d.line = nil // such a request has the connection to itself
		d.conn.Detach()
		s.end(now, result)
		return
	}
	d.leave(now, s, reusable, result)
}

// leave takes s from the front of the line, releases its lease and ends it.
func (d *http1Driver) leave(now clock.Time, s *Stream, reusable bool, result Result) {
	p := &d.pipeline
	d.line, p.sent = slices.Delete(d.line, 0, 1), max(p.sent-1, 0)
	if !reusable {
		d.conn.Session.Close()
		d.cutLine(now, 0)
	} else if len(d.line) == 0 && !p.closing {
		s.Trace.PutIdleConn()
	}
	d.conn.ReleaseConnection(reusable && !p.closing, d.receiver.parser.KeepAlive())
	s.end(now, result)
}

// connectionDied tells a failure of the connection from our giving up on it.
func connectionDied(err error) bool {
	return !errors.Is(err, fault.ErrStallTimeout) && !errors.Is(err, fault.ErrHeadTimeout) &&
		!errors.Is(err, fault.ErrAttemptTimeout)
}

// upgraded is a connection that has left HTTP, behind what was read past the head.
type upgraded struct {
	io.Reader
	conn *reactor.Conn
}

func (u upgraded) Write(p []byte) (int, error) { return u.conn.Write(p) }
func (u upgraded) CloseWrite() error           { return u.conn.CloseWrite() }
func (u upgraded) Close() error                { return u.conn.Close() }
