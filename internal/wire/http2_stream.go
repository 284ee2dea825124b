package wire

import (
	"net/http"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/http2"
)

const (
	// promptPause is the longest pause of a consumer that still counts as keeping
	// up: a few of the scheduler's time slices.
	promptPause = 30 * time.Millisecond

	// uploadLinger is how long an upload may stand still after an early success.
	// It allows for a window update over a long path; a server that wants no more
	// says so at once, with RST_STREAM.
	uploadLinger = 2 * time.Second
)

// http2Stream is a Stream on an http2Driver, from take to finish.
type http2Stream struct {
	*Stream
	state   http2.Stream[*http2Stream]
	checkAt clock.Time

	openedAt  clock.Time // 0 while it is among the sender's heads
	offset    int64      // of its head in the session
	movedAt   clock.Time // when the body last moved, or the response was complete
	uploading bool       // the body has not all gone
	queued    bool       // it is among the sender's bodies

	status   int // of the final head, or 0
	held     int // bytes of body for which the server has had no credit
	heldAt   clock.Time
	answered bool // the response is complete
	trailer  field.List
}

var http2Streams = sync.Pool{New: func() any { return new(http2Stream) }}

// take begins s, whose head goes when the sender has room.
func (d *http2Driver) take(now clock.Time, s *Stream) {
	idle := len(d.streams) == 0
	if idle && s.Reused && !s.Request.Idempotent {
		d.conn.Session.Probe() // it cannot be resent, so a GOAWAY on its way is worth a system call
	}
	d.pulse.expect(now, idle, s.StallTimeout)
	st := http2Streams.Get().(*http2Stream)
	st.Stream, st.state.Owner = s, st
	d.streams[s] = st
	d.taken++
	d.sender.heads = append(d.sender.heads, st)
	s.taken(now, d.conn)
	d.attend(now, st)
}

// deliver passes on an event of st.
func (d *http2Driver) deliver(now clock.Time, st *http2Stream, event *http2.Event[*http2Stream]) {
	err := event.Err
	if err == nil {
		st.received(now, d.conn.Session)
	}
	switch event.Kind {
	case http2.Interim:
		st.gotInterim(event.Head)
	case http2.Head:
		st.status = event.Head.Status
		err = st.gotHead(event.Head)
	case http2.Data:
		if st.held == 0 {
			st.heldAt = now
		}
		if st.held += len(event.Data); len(event.Data) > 0 {
			err = st.Exchange.Data(event.Data)
		}
		if !event.End {
			st.flowing(now, d.conn.Session, len(event.Data))
		}
	case http2.Trailer:
		st.trailer = event.Head.Header
	}
	if event.End && err == nil {
		st.answered, st.movedAt = true, now
	}
	if err != nil || st.answered && !st.worthFinishingUpload() {
		d.finish(now, st, Result{Err: err, Refused: event.Kind == http2.Refused})
	} else {
		d.attend(now, st)
	}
}

// worthFinishingUpload reports that the server accepted the request early, and
// is presumably still reading a body that has an end.
func (st *http2Stream) worthFinishingUpload() bool {
	return st.uploading && st.status < http.StatusMultipleChoices && st.Request.Length != codec.UnknownLength
}

// attend consults the exchange and the timeouts, after anything has happened to st.
func (d *http2Driver) attend(now clock.Time, st *http2Stream) {
	if err := st.Exchange.Aborted(); err != nil {
		st.answered = false
		d.giveUp(now, st, err)
		return
	}
	if st.held > 0 && !st.Exchange.Paused() {
		d.codec.Consume(&st.state, st.held, now.Sub(st.heldAt) <= promptPause)
		st.held = 0
	}
	if d.review(now, st) && st.uploading && !st.queued && !st.bodyHeld {
		st.queued = true
		d.sender.bodies = append(d.sender.bodies, st)
	}
}

// review applies st's timeouts, and reports whether it is still running.
func (d *http2Driver) review(now clock.Time, st *http2Stream) bool {
	next, err := st.check(now, d.conn.Session)
	if st.answered {
		next = min(next, st.lingersUntil(st.movedAt, uploadLinger))
	}
	if err != nil || st.answered && (now >= next || !st.uploading) {
		d.giveUp(now, st, err)
		return false
	}
	st.checkAt, d.checkAt = next, min(d.checkAt, next)
	return true
}

// giveUp ends st from our side. If the server has said nothing at all since
// the request went, the path may be dead.
func (d *http2Driver) giveUp(now clock.Time, st *http2Stream, err error) {
	unheard := st.FirstByteAt == 0 && st.openedAt >= d.pulse.heardAt
	d.finish(now, st, Result{Err: err})
	if unheard {
		d.ping(now)
	}
}

// finish resets st if it is open, and ends it. A complete response stands,
// whatever became of the upload.
func (d *http2Driver) finish(now clock.Time, st *http2Stream, result Result) {
	s := st.Stream
	if st.answered {
		result = Result{Trailer: st.trailer}
	}
	if result.Refused && http2.RequiresHTTP1(result.Err) {
		result.Refused, result.HTTP1Required = false, true
	}
	s.Displaced = result.Refused && d.codec.Retired()
	d.codec.Cancel(&st.state)
	d.sender.forget(st)
	delete(d.streams, s)
	*st = http2Stream{}
	http2Streams.Put(st)
	if len(d.streams) == 0 {
		d.lone.Store(d.taken == 1)
		d.taken = 0
	}
	d.conn.ReleaseConnection(!s.Request.Close, 0)
	s.end(now, result)
}
