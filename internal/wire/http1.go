package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/http1"
	"github.com/asynchttp/asynchttp/reactor"
)

// linger is how long one direction of an exchange may stand still once the
// other is over: an upload after an early success, or a reply after a failed write.
const linger = 250 * time.Millisecond

var (
	errUnsolicited  = fmt.Errorf("%w: bytes on an idle connection", fault.ErrProtocol)
	errClosedByPeer = fmt.Errorf("the server closed the connection without a reply: %w (%w)", io.ErrUnexpectedEOF, io.EOF)
)

// http1Driver carries one stream at a time. It reads while it writes, so that a
// reply which comes early is never lost, and watches the connection when idle.
type http1Driver struct {
	conn           *Connection
	maxHeaderBytes int64
	next           atomic.Pointer[Stream]

	// The rest belongs to the turns.
	stream   *Stream
	parser   http1.Parser
	sender   http1Sender
	status   int  // of the final head, or 0
	sized    bool // the body's length is known, so it arrives unframed
	answered bool // the response is complete
	served   bool // a stream has finished on the connection
	surplus  []byte
	provenAt clock.Time // when its probation ends
}

func (d *http1Driver) Capacity() int { return 1 }

func (d *http1Driver) start(s *Stream) {
	d.next.Store(s)
	d.conn.Session.Wake()
}

func (d *http1Driver) wake(*Stream) { d.conn.Session.Wake() }

func (d *http1Driver) Turn(now clock.Time) {
	if d.stream == nil {
		s := d.next.Swap(nil)
		if s == nil {
			if err := d.disturbance(); err != nil {
				d.conn.Session.CloseWith(err) // for a lease that is already on its way
				d.conn.SetCapacity(0)
			}
			return
		}
		if d.holdsBack(now, s) {
			d.next.Store(s)
			return
		}
		if !d.begin(now, s) {
			return
		}
	}
	if done, err := d.advance(now); done || err != nil {
		d.finish(now, err)
	}
}

// disturbance returns an error if anything arrives when nothing should.
func (d *http1Driver) disturbance() error {
	session := d.conn.Session
	if !session.MayRead() {
		return nil
	}
	b := buffer.Get(1)
	defer buffer.Put(b)
	switch _, err := session.Read(b.B[:1]); {
	case err == nil:
		return errUnsolicited
	case errors.Is(err, reactor.ErrWouldBlock):
		return nil
	case errors.Is(err, io.EOF):
		return errClosedByPeer
	default:
		return err
	}
}

// begin takes s, or ends it with nothing sent.
func (d *http1Driver) begin(now clock.Time, s *Stream) bool {
	if err := s.Exchange.Aborted(); err != nil {
		d.conn.ReleaseConnection(true, d.parser.KeepAlive())
		d.conn.Session.Wake() // to look at the idle connection
		s.end(now, Result{Err: err})
		return false
	}
	if s.Reused {
		if !s.Request.Idempotent {
			d.conn.Session.Probe() // it cannot be resent, so a close on its way is worth a system call
		}
		if err := d.disturbance(); err != nil {
			d.conn.Session.Close()
			d.conn.ReleaseConnection(false, 0)
			s.end(now, Result{Err: err, Unanswered: true})
			return false
		}
	}
	s.taken(now, d.conn)
	d.stream, d.sender, d.status, d.sized, d.answered = s, http1Sender{}, 0, false, false
	d.parser.Reset(s.Request, d.maxHeaderBytes)
	return true
}

// advance moves the stream as far as it can go now.
func (d *http1Driver) advance(now clock.Time) (done bool, err error) {
	s, session := d.stream, d.conn.Session
	if err := s.Exchange.Aborted(); err != nil {
		return false, err
	}
	// After the head has gone, reading comes first, so that an upload which uses
	// up every turn cannot hide a refusal.
	if !s.Sent {
		d.sender.send(now, s, session)
	}
	if err := d.receive(now); err != nil {
		return false, err
	}
	if d.answered && !d.worthFinishingUpload() {
		return true, nil
	}
	d.sender.send(now, s, session)
	if d.answered && d.sender.done {
		return true, nil
	}

	next, err := s.check(now, session)
	if d.answered {
		// With nothing to write, only a read shows that the server has gone.
		giveUpAt := s.lingersUntil(d.sender.movedAt, linger)
		if now >= giveUpAt || err != nil || d.sender.err != nil || s.starved && d.disturbance() != nil {
			return true, nil
		}
		next = min(next, giveUpAt)
	} else if d.sender.err != nil && s.FirstByteAt == 0 {
		giveUpAt := d.sender.movedAt.Deadline(linger)
		if now >= giveUpAt {
			return false, d.sender.err
		}
		next = min(next, giveUpAt)
	}
	session.WakeAt(next)
	return false, err
}

// worthFinishingUpload is asked once the response is complete. It is true if the
// session has the whole request and has only to say that it left, or if the
// server accepted early, and is presumably still reading, a body with an end.
func (d *http1Driver) worthFinishingUpload() bool {
	if d.sender.done || !d.parser.Reusable() || d.surplus != nil {
		return false
	}
	return d.sender.handedOver() || d.status < http.StatusMultipleChoices && d.stream.Request.Length != codec.UnknownLength
}

// receive reads until the session would block, the consumer falls behind, or the
// response is complete.
func (d *http1Driver) receive(now clock.Time) error {
	s, session := d.stream, d.conn.Session
	if d.answered || !session.MayRead() {
		return nil
	}
	scratch := buffer.Get(readSize)
	defer buffer.Put(scratch)
	for !d.answered && (d.status == 0 || !s.Exchange.Paused()) {
		var into []byte
		if d.sized {
			into = s.Exchange.Space()
		}
		if len(into) == 0 {
			into = scratch.B[:readSize]
		}
		n, err := session.Read(into)
		switch {
		case err == nil:
			if d.sender.handedOver() && d.sender.err == nil { // a reply can outrun the news that the request left
				s.wroteRequest(now)
			}
			s.received(now, session)
			if err = d.parse(into[:n]); !d.answered && !s.Exchange.Paused() {
				s.flowing(now, session, n)
			}
		case errors.Is(err, reactor.ErrWouldBlock):
			return nil
		case errors.Is(err, io.EOF) && s.FirstByteAt == 0:
			err = errClosedByPeer
		case errors.Is(err, io.EOF):
			err = d.parser.Finish()
			d.answered = err == nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *http1Driver) parse(in []byte) error {
	for s := d.stream; ; {
		event, data, rest, err := d.parser.Next(in)
		if in = rest; err != nil {
			return err
		}
		switch event {
		case http1.NeedMore:
			return nil
		case http1.Interim:
			s.gotInterim(d.parser.Head())
		case http1.Head:
			head := d.parser.Head()
			d.status, d.sized = head.Status, head.Length != codec.UnknownLength
			err = s.gotHead(head)
		case http1.Data:
			err = s.Exchange.Data(data)
		case http1.End:
			if d.answered, d.sender.movedAt = true, s.progressAt; len(rest) > 0 {
				d.surplus = bytes.Clone(rest)
			}
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (d *http1Driver) finish(now clock.Time, err error) {
	s, session, surplus := d.stream, d.conn.Session, d.surplus
	result := Result{Err: err}
	reusable := false
	if err == nil {
		result.Trailer = d.parser.Trailer()
		reusable = d.sender.done && d.parser.Reusable() && surplus == nil && d.disturbance() == nil
	} else {
		result.Unanswered = s.FirstByteAt == 0 && connectionDied(err)
		if d.sender.handedOver() && d.sender.err == nil { // a failure too can outrun the news that the request left
			s.Phase = max(s.Phase, fault.PhaseHead)
		}
	}
	keepAlive := d.parser.KeepAlive()
	d.watchProxy(now)
	d.stream, d.surplus, d.served = nil, nil, true
	d.parser.Release()
	d.sender.release()

	if err == nil && s.Hijack && s.Request.SwitchedBy(d.status) {
		conn := reactor.NewConn(session)
		result.Upgraded = upgraded{io.MultiReader(bytes.NewReader(surplus), conn), conn}
		d.conn.Detach()
	} else {
		if reusable {
			s.Trace.PutIdleConn()
		} else {
			session.Close()
		}
		d.conn.ReleaseConnection(reusable, keepAlive)
	}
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
