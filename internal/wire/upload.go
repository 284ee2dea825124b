package wire

import (
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/reactor"
)

// This file follows a request's body to the server. A server may send a whole
// success and then go on reading, so such a stream ends only when the server has
// acknowledged the last byte or has stopped the upload. Until then a close on our
// side could discard what the system still holds.

const (
	// A body above watchedUpload can sit long in the system's buffer, so the
	// peer's acknowledgements are sampled, this many times in a stall timeout.
	watchedUpload   = 16 << 10
	samplesPerStall = 4

	// No event tells of the last acknowledgement. It is polled for, at a quarter
	// of the time waited so far, within these bounds.
	minDeliveryPoll = time.Millisecond
	maxDeliveryPoll = 100 * time.Millisecond
)

// uploadWatch is how far the server has acknowledged a large body.
type uploadWatch struct {
	delivered int64 // an offset in the session
	sampleAt  clock.Time
}

// sampleUpload counts acknowledged bytes as progress, and returns when to look again.
func (s *Stream) sampleUpload(now clock.Time, session *reactor.Session) clock.Time {
	u := s.upload
	if u == nil {
		return clock.Never
	}
	if now >= u.sampleAt {
		delivered := min(session.Delivered(), s.sentTo)
		if delivered != u.delivered {
			u.delivered, s.progressAt = delivered, now
		}
		u.sampleAt = clock.Never
		if delivered < s.sentTo {
			u.sampleAt = now.Deadline(s.StallTimeout / samplesPerStall)
		}
	}
	return u.sampleAt
}

// wantsUpload reports whether the response leaves the server reading the body.
func (s *Stream) wantsUpload() bool {
	return s.Request.Length != 0 && s.status/100 == 2
}

// uploaded reports whether the whole request is safe from a close. A small body
// that was written before the answer came is taken to be, to spare a system call.
func (s *Stream) uploaded(session *reactor.Session) bool {
	return s.written && (s.upload == nil && !s.outlivesReply || session.Delivered() >= s.sentTo)
}

// uploadGoesOn tells the exchange, once, that only the upload is left.
func (s *Stream) uploadGoesOn(trailer field.List) {
	if !s.outlivesReply {
		s.outlivesReply = true
		s.Exchange.Answered(trailer)
	}
}

// nextDeliveryPoll returns when to ask uploaded again.
func (s *Stream) nextDeliveryPoll(now clock.Time) clock.Time {
	if !s.outlivesReply || !s.written {
		return clock.Never
	}
	return now.Deadline(min(max(now.Sub(s.wroteAt)/4, minDeliveryPoll), maxDeliveryPoll))
}

// endedByServer tells the server's close or reset of a connection from our own
// close and from a failure of the path.
func endedByServer(err error) bool {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return false
	}
	return !errors.Is(err, reactor.ErrClosed) && !errors.Is(err, fault.ErrProtocol) &&
		!errors.Is(err, syscall.EHOSTUNREACH) && !errors.Is(err, syscall.ENETUNREACH)
}
