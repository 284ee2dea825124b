package wire

import (
	"cmp"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/http2"
)

// promptPause is the longest pause of a consumer that still counts as keeping
// up: a few of the scheduler's time slices.
const promptPause = 30 * time.Millisecond

// http2Stream is a Stream on an http2Driver, from take to finish.
type http2Stream struct {
	*Stream // nil while the record is spare
	state   http2.Stream[*http2Stream]
	index   int // in the streamTable
	queuePlace
	http2Progress
}

// http2Progress starts at zero for each Stream.
type http2Progress struct {
	checkAt  clock.Time
	openedAt clock.Time // 0 until its head is queued
	offset   int64      // of its head in the session

	held     int // bytes of body for which the server has had no credit
	heldAt   clock.Time
	pingedAt clock.Time // behind an upload that outlived the response
	answered bool       // the response is complete
	trailer  field.List
}

// take begins s, whose head goes when the sender has room.
func (d *http2Driver) take(now clock.Time, s *Stream) {
	idle := d.streams.active == 0
	if idle && s.Reused && !s.Request.Idempotent {
		d.conn.Session.Probe() // it cannot be resent, so a GOAWAY on its way is worth a system call
	}
	d.health.expect(now, idle, s.StallTimeout)
	st := d.streams.add(s)
	s.http2.Store(st)
	d.taken++
	d.sender.heads.push(st)
	s.taken(now, d.conn)
	d.update(now, st)
}

// deliver passes on an event of st.
func (d *http2Driver) deliver(now clock.Time, st *http2Stream, event *http2.Event[*http2Stream]) {
	if event.Err != nil {
		var err error
		if len(event.Data) > 0 { // the last of a body that is too short
			err = st.Exchange.Data(event.Data)
		}
		d.finish(now, st, st.resultOf(cmp.Or(err, event.Err), event.Kind == http2.Refused))
		return
	}
	session := d.conn.Session
	d.health.pinged = false
	st.received(now, session)
	var err error
	switch event.Kind {
	case http2.Interim:
		st.gotInterim(event.Head)
	case http2.Head:
		err = st.gotHead(event.Head)
	case http2.Data:
		if st.held == 0 {
			st.heldAt = now
		}
		st.held += len(event.Data)
		if len(event.Data) > 0 {
			err = st.Exchange.Data(event.Data)
		}
		if !event.End {
			st.flowing(now, session, len(event.Data))
		}
	case http2.Trailer:
		st.trailer = event.Head.Header
	}
	st.answered = event.End && err == nil
	if err != nil || st.answered && (!st.wantsUpload() || st.uploaded(session)) {
		d.finish(now, st, Result{Err: err})
		return
	}
	if st.answered {
		st.uploadGoesOn(st.trailer)
	}
	d.update(now, st)
}

// resultOf returns what a reset or a lost connection means for st. A whole
// response stands if it was the server that ended the upload.
func (st *http2Stream) resultOf(err error, unprocessed bool) Result {
	switch {
	case st.answered && endedByServer(err):
		return Result{}
	case unprocessed && http2.RequiresHTTP1(err):
		return Result{Err: err, HTTP1Required: true}
	}
	return Result{Err: err, Refused: unprocessed}
}

// update consults the exchange and the timeouts, after anything has happened to st.
func (d *http2Driver) update(now clock.Time, st *http2Stream) {
	if err := st.Exchange.Aborted(); err != nil {
		d.giveUp(now, st, err)
		return
	}
	if st.held > 0 && !st.Exchange.Paused() {
		d.codec.Consume(&st.state, st.held, now.Sub(st.heldAt) <= promptPause)
		st.held = 0
	}
	running := d.checkTimeouts(now, st)
	if running && !st.written && !st.bodyHeld && (st.queue == nil || st.queue == &d.sender.parked) {
		d.sender.bodies.push(st)
	}
}

// checkTimeouts reports whether st is still running.
func (d *http2Driver) checkTimeouts(now clock.Time, st *http2Stream) (running bool) {
	if st.answered && st.uploaded(d.conn.Session) && d.hasReadUpload(now, st) {
		d.finish(now, st, Result{})
		return false
	}
	next, err := st.check(now, d.conn.Session)
	if err != nil && st.pingedAt != 0 { // the server has all of it
		d.finish(now, st, Result{})
		return false
	}
	if err != nil {
		d.giveUp(now, st, err)
		return false
	}
	st.checkAt, d.checkAt = next, min(d.checkAt, next)
	return true
}

// hasReadUpload waits briefly for the server to read an upload that its system has
// acknowledged. It writes credit as it reads, so a close of ours could still make it
// drop the rest. The answer to a PING comes behind all of that.
func (d *http2Driver) hasReadUpload(now clock.Time, st *http2Stream) bool {
	if st.pingedAt == 0 && !d.health.pinged {
		d.codec.Ping()
		d.health.pinged, st.pingedAt = true, now
	}
	return st.pingedAt == 0 || !d.codec.AwaitsPong() || now >= st.pingedAt.Deadline(pongWait)
}

// giveUp ends st from our side. If the server has said nothing at all since
// the request went, the path may be dead.
func (d *http2Driver) giveUp(now clock.Time, st *http2Stream, err error) {
	if st.FirstByteAt == 0 && st.openedAt >= d.health.heardAt {
		d.codec.Cancel(&st.state) // ahead of the PING
		d.suspect(now, err)
	}
	d.finish(now, st, Result{Err: err})
}

// finish resets st if it is open, and ends it.
func (d *http2Driver) finish(now clock.Time, st *http2Stream, result Result) {
	s := st.Stream
	result.Trailer = st.trailer
	s.Displaced = result.Refused && d.codec.Retired()
	d.codec.Cancel(&st.state)
	st.leaveQueue()
	d.streams.remove(st)
	if d.streams.active == 0 {
		d.lone.Store(d.taken == 1)
		d.taken = 0
	}
	d.conn.ReleaseConnection(!s.Request.Close, 0)
	s.end(now, result)
}
