package wire

import (
	"cmp"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// halfCloseWait is how long the caller's body may have nothing to send once the
// server has closed behind a response that needed no close. Only a write could
// show whether that server still reads, and nearly always it does not.
const halfCloseWait = time.Second

// finishSending decides what becomes of the request once the response is complete.
func (d *http1Driver) finishSending(now clock.Time, s *Stream) (done bool, err error) {
	switch {
	case !s.wantsUpload():
		return d.confirmSent(now, s), nil
	case d.sender.done && s.uploaded(d.conn.Session):
		return true, nil
	}
	return d.continueUpload(now, s)
}

// confirmSent keeps a connection reusable if its session has the whole request,
// and has only to say that it left.
func (d *http1Driver) confirmSent(now clock.Time, s *Stream) (done bool) {
	w, r, session := &d.sender, &d.receiver, d.conn.Session
	if w.done || !w.handedOver() || !r.parser.Reusable() || len(r.input) > 0 {
		return true
	}
	w.send(now, s, session)
	giveUpAt := s.progressAt.Deadline(linger)
	if w.done || w.err != nil || now >= giveUpAt {
		return true
	}
	session.WakeAt(giveUpAt)
	return false
}

// continueUpload sends the rest of a body after a success, even one that says
// Connection: close or ends in a close, since the server may still be reading.
func (d *http1Driver) continueUpload(now clock.Time, s *Stream) (done bool, err error) {
	w, r, session := &d.sender, &d.receiver, d.conn.Session
	readErr := r.discard(session)
	if readErr == nil {
		w.send(now, s, session)
	}
	if err := cmp.Or(readErr, w.err); err != nil {
		if endedByServer(err) {
			return true, nil
		}
		return true, err
	}
	// Once the server has closed nothing can arrive, so our close resets nothing.
	if w.done && (r.closed || s.uploaded(session)) {
		return true, nil
	}
	// A reply can outrun the news that a small request has left. Ending now would
	// send the caller's next request to another connection.
	if giveUpAt := s.progressAt.Deadline(linger); w.handedOver() && s.upload == nil && !s.outlivesReply && now < giveUpAt {
		session.WakeAt(giveUpAt)
		return false, nil
	}
	s.uploadGoesOn(r.parser.Trailer())
	next, err := s.check(now, session)
	if r.closed && !r.untilClose && s.starved {
		giveUpAt := s.progressAt.Deadline(halfCloseWait)
		if now >= giveUpAt || err != nil {
			return true, nil
		}
		next = min(next, giveUpAt)
	}
	session.WakeAt(next)
	return false, err
}
