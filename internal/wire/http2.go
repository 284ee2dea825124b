package wire

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/http2"
	"github.com/asynchttp/asynchttp/reactor"
)

var errClosedEarly = fmt.Errorf("the server closed the connection in the middle of a reply: %w", io.ErrUnexpectedEOF)

// scanGap, for each stream, is the least time between two scans of a connection's
// timeouts. It keeps the scans linear when many fall due one after another.
const scanGap = time.Microsecond

// http2Driver carries many streams at once. A turn takes all that have arrived,
// so their frames share a write. It never stops reading: a slow consumer is held
// back by its stream's window.
type http2Driver struct {
	conn     *Connection
	arrivals arrivals
	// lone says that the connection is idle and last carried a single stream, so
	// the next is unlikely to find company by waiting for the worker.
	lone atomic.Bool

	mu       sync.Mutex
	woken    []*http2Stream
	anyWoken atomic.Bool // spares a turn the lock

	// The rest belongs to the turns.
	codec    *http2.Conn[*http2Stream]
	streams  streamTable
	updating []*http2Stream // woken's other half, kept for its capacity
	taken    int            // streams since the connection was last idle
	checkAt  clock.Time     // no stream's timeouts need a look before this
	sender   http2Sender
	health   healthCheck
	err      error // why the connection is over
}

func newHTTP2(c *Connection, maxHeaderBytes int64) Driver {
	return &http2Driver{conn: c, codec: http2.NewConn[*http2Stream](maxHeaderBytes), checkAt: clock.Never}
}

// Capacity is called before the first turn.
func (d *http2Driver) Capacity() int { return d.codec.MaxStreams() }

func (d *http2Driver) start(s *Stream) {
	if first := d.arrivals.add(s); first {
		d.askForTurn()
	}
}

func (d *http2Driver) wake(s *Stream) {
	st := s.http2.Load()
	if st == nil { // take is still to consult the exchange
		return
	}
	d.mu.Lock()
	d.woken = append(d.woken, st)
	first := !d.anyWoken.Swap(true)
	d.mu.Unlock()
	if first {
		d.askForTurn()
	}
}

func (d *http2Driver) askForTurn() {
	if d.lone.Swap(false) {
		d.conn.Session.Wake()
	} else {
		d.conn.Session.Schedule()
	}
}

func (d *http2Driver) Turn(now clock.Time) {
	d.updateWoken(now)
	for s := range d.arrivals.take {
		d.take(now, s)
	}
	if d.err == nil {
		d.err = d.run(now)
	}
	if d.err != nil {
		d.fail(now)
	}
	d.codec.Trim()
}

func (d *http2Driver) updateWoken(now clock.Time) {
	if !d.anyWoken.Load() {
		return
	}
	d.mu.Lock()
	d.updating, d.woken = d.woken, d.updating[:0]
	d.anyWoken.Store(false)
	d.mu.Unlock()
	for _, st := range d.updating {
		if st.Stream != nil {
			d.update(now, st)
		}
	}
	clear(d.updating)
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
		d.checkHealth(now)
		moved = d.send(now) || heard
	}
	next := d.healthDue()
	if d.streams.active > 0 {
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
		event, in, err = d.codec.Next(in)
		if event == nil {
			return true, err
		}
		switch {
		case event.Kind == http2.Limits:
			d.announceCapacity()
			d.resumeUploads()
		case event.Kind != http2.Window:
			d.deliver(now, event.Stream.Owner, event)
		case event.Stream != nil:
			d.update(now, event.Stream.Owner)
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
	for st := range d.streams.all {
		if now >= st.checkAt {
			d.update(now, st)
		} else {
			d.checkAt = min(d.checkAt, st.checkAt)
		}
	}
	d.checkAt = max(d.checkAt, now+clock.Time(d.streams.active)*clock.Time(scanGap))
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
	d.sender.offset = 0

	for st := range d.streams.all {
		st.Sent = st.Sent && session.Written() > st.offset
		d.finish(now, st, d.lossOf(st, violated))
	}
}

// lossOf returns what the end of the connection means for st.
func (d *http2Driver) lossOf(st *http2Stream, violated bool) Result {
	if err := st.Exchange.Aborted(); err != nil {
		return Result{Err: err}
	}
	err, unanswered := d.err, st.FirstByteAt == 0 && !violated
	if errors.Is(err, io.EOF) {
		err = errClosedEarly
		if unanswered {
			err = errClosedByPeer
		}
	}
	goAway := d.codec.GoAway()
	if goAway != nil {
		err = fmt.Errorf("%w: %w", goAway, err)
	}
	result := st.resultOf(err, goAway != nil && !st.Sent)
	result.Unanswered = unanswered
	return result
}
