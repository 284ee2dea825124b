package wire

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/http2"
	"github.com/asynchttp/asynchttp/reactor"
)

var errClosedEarly = fmt.Errorf("the server closed the connection in the middle of a reply: %w", io.ErrUnexpectedEOF)

// http2Driver carries many streams at once. Other goroutines leave them in its
// inbox; a turn takes all that are there, so their frames share a write. It
// never stops reading: a slow consumer is held back by its stream's window.
type http2Driver struct {
	conn *Connection
	// lone says that the connection is idle and last carried a single stream, so
	// the next is unlikely to find company by waiting for the worker.
	lone atomic.Bool

	mu    sync.Mutex
	inbox []http2Notice

	// The rest belongs to the turns.
	codec   *http2.Conn[*http2Stream]
	streams map[*Stream]*http2Stream
	notices []http2Notice // the inbox's other half, kept for its capacity
	taken   int           // streams since the connection was last idle
	checkAt clock.Time    // no stream's timeouts need a look before this
	sender  http2Sender
	pulse   pulse
	err     error // why the connection is over
}

// http2Notice is a call of start or wake.
type http2Notice struct {
	stream *Stream
	start  bool
}

func newHTTP2(c *Connection, maxHeaderBytes int64) Driver {
	return &http2Driver{
		conn:    c,
		codec:   http2.NewConn[*http2Stream](maxHeaderBytes),
		streams: make(map[*Stream]*http2Stream),
		checkAt: clock.Never,
	}
}

// Capacity is called before the first turn.
func (d *http2Driver) Capacity() int { return d.codec.MaxStreams() }

func (d *http2Driver) start(s *Stream) { d.post(http2Notice{s, true}) }
func (d *http2Driver) wake(s *Stream)  { d.post(http2Notice{s, false}) }

func (d *http2Driver) post(n http2Notice) {
	d.mu.Lock()
	d.inbox = append(d.inbox, n)
	first := len(d.inbox) == 1
	d.mu.Unlock()
	switch {
	case !first: // a turn is on its way
	case d.lone.Swap(false):
		d.conn.Session.Wake()
	default:
		d.conn.Session.Schedule()
	}
}

func (d *http2Driver) Turn(now clock.Time) {
	d.readInbox(now)
	if d.err == nil {
		d.err = d.run(now)
	}
	if d.err != nil {
		d.fail(now)
	}
	d.codec.Trim()
}

func (d *http2Driver) readInbox(now clock.Time) {
	d.mu.Lock()
	d.notices, d.inbox = d.inbox, d.notices[:0]
	d.mu.Unlock()
	for _, n := range d.notices {
		if n.start {
			d.take(now, n.stream)
		} else if st := d.streams[n.stream]; st != nil {
			d.attend(now, st)
		}
	}
	clear(d.notices)
}

// run moves the connection as far as it can go now. Reads and writes alternate,
// so that neither uses up the turn, and reading comes first, so that no request
// is sent after a GOAWAY that has arrived.
func (d *http2Driver) run(now clock.Time) error {
	for moved := true; moved; {
		heard, err := d.receive(now)
		if err != nil {
			return err
		}
		d.expire(now)
		if err := d.checkPulse(now); err != nil {
			return err
		}
		moved = d.send(now) || heard
	}
	next := d.pulseDue()
	if len(d.streams) > 0 {
		next = min(next, d.checkAt)
	}
	if w := &d.sender; w.err != nil {
		if now >= w.giveUpAt {
			return w.err
		}
		next = min(next, w.giveUpAt)
	}
	d.conn.Session.WakeAt(next)
	return nil
}

// receive reads once, and reports whether anything came.
func (d *http2Driver) receive(now clock.Time) (heard bool, err error) {
	session := d.conn.Session
	if !session.MayRead() {
		return false, nil
	}
	scratch := buffer.Get(readSize)
	defer buffer.Put(scratch)
	n, err := session.Read(scratch.B[:readSize])
	if errors.Is(err, reactor.ErrWouldBlock) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	d.heard(now)
	for in := scratch.B[:n]; ; {
		var event *http2.Event[*http2Stream]
		if event, in, err = d.codec.Next(in); event == nil {
			return true, err
		}
		switch event.Kind {
		case http2.Limits:
			d.announceCapacity()
			d.sender.stuck = 0
		case http2.Window:
			d.sender.stuck = 0
		default:
			d.deliver(now, event.Stream.Owner, event)
		}
	}
}

// announceCapacity tells the pool what the server allows. A limit of zero is a
// short pause (RFC 9113, section 6.5.2), which streams wait out on the connection.
func (d *http2Driver) announceCapacity() {
	if d.codec.Draining() {
		d.conn.SetCapacity(0)
	} else if limit := d.codec.MaxStreams(); limit > 0 {
		d.conn.SetCapacity(limit)
	}
}

// expire applies the timeouts that are due. checkAt may be early, as it is not
// moved when a stream ends; so a busy connection scans once in a timeout's length.
func (d *http2Driver) expire(now clock.Time) {
	if now < d.checkAt {
		return
	}
	d.checkAt = clock.Never
	for _, st := range d.streams {
		if now >= st.checkAt {
			d.attend(now, st)
		} else {
			d.checkAt = min(d.checkAt, st.checkAt)
		}
	}
}

// fail closes the connection and ends its streams. It is repeated for those
// that were leased before the pool heard.
func (d *http2Driver) fail(now clock.Time) {
	session := d.conn.Session
	d.conn.SetCapacity(0)
	d.codec.Close(d.err)
	violated := errors.Is(d.err, fault.ErrProtocol)
	if violated {
		d.flush(now) // the GOAWAY says why, if there is room for it
	}
	session.Close()
	d.codec.Sent()
	d.sender = http2Sender{}

	goAway := d.codec.GoAway()
	for s, st := range d.streams {
		s.Sent = s.Sent && session.Written() > st.offset
		result := Result{Err: d.err, Unanswered: s.FirstByteAt == 0 && !violated}
		if errors.Is(d.err, io.EOF) {
			if result.Err = errClosedEarly; result.Unanswered {
				result.Err = errClosedByPeer
			}
		}
		if goAway != nil {
			result.Err, result.Refused = fmt.Errorf("%w: %w", goAway, result.Err), !s.Sent
		}
		if err := s.Exchange.Aborted(); err != nil {
			result = Result{Err: err}
		}
		d.finish(now, st, result)
	}
}
