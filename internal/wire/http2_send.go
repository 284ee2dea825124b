package wire

import (
	"cmp"
	"errors"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/reactor"
)

// batchSize is where a write stops collecting frames. With the frame that
// crosses it, a batch is still sealed and sent in one system call.
const batchSize = 95 << 10

var errNoStreams = errors.New("the HTTP/2 connection has no room for another stream")

// http2Sender decides whose frames go next: heads in their order, and then one
// frame of each body in turn.
type http2Sender struct {
	heads   sendQueue
	bodies  sendQueue
	blocked sendQueue // bodies that wait for the connection's window
	parked  sendQueue // bodies that wait for their own window
	offset  int       // of the first unwritten byte in the codec's output

	err      error // a failed write; what has arrived may still say why
	giveUpAt clock.Time
}

// send writes one batch, and reports whether there may be more to write now.
func (d *http2Driver) send(now clock.Time) bool {
	w := &d.sender
	if w.err != nil {
		return false
	}
	for d.headIsDue() && d.hasRoom() {
		d.open(now, w.heads.first)
	}
	for st := d.nextBody(); st != nil && d.hasRoom(); st = d.nextBody() {
		d.upload(now, st)
	}
	return d.flush(now) && (d.headIsDue() || d.nextBody() != nil)
}

func (d *http2Driver) headIsDue() bool {
	return d.sender.heads.first != nil && (d.codec.MaxStreams() > 0 || d.codec.Draining())
}

// nextBody returns the stream whose turn it is to upload, or nil.
func (d *http2Driver) nextBody() *http2Stream {
	if st := d.sender.blocked.first; st != nil && d.codec.HasWindow() {
		return st
	}
	return d.sender.bodies.first
}

// resumeUploads follows SETTINGS, which may have widened every stream's window.
func (d *http2Driver) resumeUploads() {
	for w := &d.sender; w.parked.first != nil; {
		w.bodies.push(w.parked.first)
	}
}

func (d *http2Driver) hasRoom() bool { return len(d.codec.Output()) < batchSize }

// queuedTo returns where in the session the next frame will start.
func (d *http2Driver) queuedTo() int64 {
	return d.conn.Session.Written() + int64(len(d.codec.Output())-d.sender.offset)
}

// open queues the head of st. The pool may have leased it before it heard of a
// lower limit or a GOAWAY; then another connection serves it better than a wait.
func (d *http2Driver) open(now clock.Time, st *http2Stream) {
	st.leaveQueue()
	st.openedAt, st.offset = now, d.queuedTo()
	if !d.codec.CanOpen() {
		d.finish(now, st, st.resultOf(cmp.Or(d.codec.GoAway(), errNoStreams), true))
		return
	}
	if err := d.codec.Open(&st.state, st.Request); err != nil {
		d.finish(now, st, Result{Err: err})
		return
	}
	if d.codec.Draining() { // that was the last stream id
		d.announceCapacity()
	}
	st.wrote(now, d.queuedTo())
	st.wroteHead(now)
	if st.Request.Length == 0 {
		st.wroteRequest(now)
	}
	d.update(now, st)
}

// upload queues one frame for st, and finds it its next place.
func (d *http2Driver) upload(now clock.Time, st *http2Stream) {
	w := &d.sender
	p, last := st.nextBody()
	sized := st.Request.Length != codec.UnknownLength
	n := d.codec.Write(&st.state, p, last && sized)
	if n > 0 {
		st.Exchange.Advance(n)
	}
	ended := last && n == len(p)
	if ended && !sized {
		d.codec.WriteTrailer(&st.state, st.Exchange.RequestTrailer())
	}
	if n > 0 || ended {
		st.wrote(now, d.queuedTo())
	}
	if ended {
		st.wroteRequest(now)
	}

	switch {
	case ended || len(p) == 0: // the exchange wakes it when it has more
		st.leaveQueue()
	case n > 0:
		w.bodies.push(st)
	case d.codec.HasWindow():
		w.parked.push(st)
	default:
		w.blocked.push(st)
	}
	d.checkTimeouts(now, st)
}

// flush reports whether the session has taken all of the codec's output.
func (d *http2Driver) flush(now clock.Time) bool {
	w, session := &d.sender, d.conn.Session
	out := d.codec.Output()
	if len(out) == 0 {
		return true
	}
	n, err := session.Write(out[w.offset:])
	w.offset += n
	if err == nil {
		w.offset = 0
		d.codec.Sent()
		err = session.Flush()
	}
	if err != nil && !errors.Is(err, reactor.ErrWouldBlock) {
		w.err, w.giveUpAt = err, now.Deadline(linger)
		d.conn.SetCapacity(0)
		session.Wake() // to read what the failure left behind
	}
	return err == nil
}
