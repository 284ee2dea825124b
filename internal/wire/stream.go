package wire

import (
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/trace"
	"github.com/asynchttp/asynchttp/reactor"
)

// continueWait is how long a body waits for a 100, as in curl and net/http.
const continueWait = time.Second

// Stream is one attempt at a request, on one lease. It is used once. It holds
// what both protocols need alike: the timeouts, Expect, and how far things got.
type Stream struct {
	// The exchange sets these before Start.
	Exchange     Exchange
	Request      *codec.Request
	Trace        *trace.Trace
	StallTimeout time.Duration
	HeadTimeout  time.Duration
	Deadline     clock.Time  // of the attempt
	GiveUpAt     clock.Time  // of the whole request; needed only on a forwarded connection
	Pipelining   *Pipelining // set if it allows the request, whose lease is otherwise exclusive
	Reused       bool        // the connection has lain idle, or served another request
	Hijack       bool        // hand over a connection that switches protocol

	// The exchange may read these in its methods, and after End.
	Sent  bool // the server may have acted on the request
	Phase fault.Phase
	// Displaced says that the request lost its place through no fault of its own,
	// and should be sent again: the connection took its share of other requests and
	// ended, or its pipeline was cut. The request is safe, or Result.Refused is set.
	Displaced bool
	// HeldUp adds that it waited behind a slow response, and should not risk another.
	HeldUp      bool
	FirstByteAt clock.Time

	conn        atomic.Pointer[connmgr.Connection[Driver]] // Go 1.26 cannot compile the alias in this cycle of types
	http2       atomic.Pointer[http2Stream]                // once an HTTP/2 driver has taken it
	nextArrival *Stream

	progress
}

// progress is how far a Stream has come. It belongs to the turns.
type progress struct {
	progressAt clock.Time
	wroteAt    clock.Time   // what arrives may be the answer to that write
	timer      clock.Time   // the wait for a 100 while bodyHeld, and afterwards for the head
	sentTo     int64        // the offset in the session behind the last byte written
	upload     *uploadWatch // nil unless the body is large

	status        uint16 // of the final head, or 0
	written       bool   // the whole request is
	bodyHeld      bool   // waiting for a 100, or refused
	starved       bool   // waiting for the caller's body
	excused       bool   // at the last check, the wait was the caller's doing
	outlivesReply bool   // the response is whole, and the upload goes on
}

// Start runs the stream on a leased connection, and takes over the lease.
func (s *Stream) Start(c *Connection) {
	s.Phase, s.timer = fault.PhaseSend, clock.Never
	s.conn.Store(c)
	c.Driver.start(s)
}

// Wake has the driver consult the exchange again. It is safe from any goroutine
// at any time, and never blocks, but may run a turn.
func (s *Stream) Wake() {
	if c := s.conn.Load(); c != nil {
		c.Driver.wake(s)
	}
}

// Uploading reports that the request has not all gone, and that the rest is not
// being held back. It is for the exchange's methods.
func (s *Stream) Uploading() bool { return !s.written && !s.bodyHeld }

// A driver reports what happens through the methods below.

// taken records that the driver of c has begun on the stream.
func (s *Stream) taken(now clock.Time, c *Connection) {
	s.progressAt = now
	s.Trace.GotConn(func() httptrace.GotConnInfo {
		return httptrace.GotConnInfo{Conn: c.Session.Endpoints(), Reused: s.Reused, WasIdle: s.Reused && !c.HTTP2}
	})
}

// wrote records that bytes of the request have gone to the session, or will have
// by the time that its Written reaches end.
func (s *Stream) wrote(now clock.Time, end int64) {
	s.Sent, s.progressAt, s.wroteAt, s.sentTo = true, now, now, end
	if length := s.Request.Length; length > watchedUpload || length == codec.UnknownLength {
		if s.upload == nil {
			s.upload = new(uploadWatch)
		}
		s.upload.sampleAt = now.Deadline(s.StallTimeout / samplesPerStall)
	}
}

// wroteHead must come before the first call of nextBody.
func (s *Stream) wroteHead(now clock.Time) {
	s.Trace.WroteHeaders(func() textproto.MIMEHeader {
		fields := codec.Map(s.Request.Header, s.Request.Added)
		fields["Host"] = []string{s.Request.Authority}
		if s.Request.AnnouncesLength() {
			fields["Content-Length"] = []string{strconv.FormatInt(s.Request.Length, 10)}
		}
		return fields
	})
	if s.Request.ExpectContinue {
		s.bodyHeld, s.timer = true, now.Deadline(continueWait)
		s.Trace.Wait100Continue()
	}
}

// nextBody is Exchange.Peek, but for a body that is absent or held back.
func (s *Stream) nextBody() (p []byte, last bool) {
	if s.Request.Length == 0 || s.bodyHeld {
		return nil, !s.bodyHeld
	}
	p, last = s.Exchange.Peek()
	s.starved = len(p) == 0 && !last
	return p, last
}

// wroteRequest records that the last byte has gone. It is harmless twice.
func (s *Stream) wroteRequest(now clock.Time) {
	if s.written {
		return
	}
	s.written = true
	if s.Phase == fault.PhaseSend {
		s.Phase, s.timer = fault.PhaseHead, now.Deadline(s.HeadTimeout)
	}
	s.Trace.WroteRequest(nil)
}

// cameFirst restarts the timeouts of a pipelined stream whose response is now next.
func (s *Stream) cameFirst(now clock.Time) {
	s.progressAt, s.timer = now, now.Deadline(s.HeadTimeout)
}

// received records that bytes of the reply have arrived.
func (s *Stream) received(now clock.Time, session *reactor.Session) {
	if s.FirstByteAt == 0 {
		s.FirstByteAt = now
		session.Answered(s.latency(now))
		s.Trace.GotFirstResponseByte()
	}
	s.progressAt = now
}

// flowing records that n bytes have come, and that the driver awaits more.
func (s *Stream) flowing(now clock.Time, session *reactor.Session, n int) {
	session.Continued(n, s.latency(now))
}

// latency is what the worker's pacing is told. Where requests share a write, a
// longer cycle saves writes as well as wake-ups, so the wait counts double.
func (s *Stream) latency(now clock.Time) time.Duration {
	if s.Pipelining != nil || s.http2.Load() != nil {
		return 2 * now.Sub(s.wroteAt)
	}
	return now.Sub(s.wroteAt)
}

// gotInterim may release the body, so the driver should try to send afterwards.
func (s *Stream) gotInterim(head *codec.Response) {
	if head.Status == http.StatusContinue && s.bodyHeld {
		s.bodyHeld, s.timer = false, clock.Never
	}
	s.Trace.Got1xxResponse(head.Status, func() textproto.MIMEHeader { return codec.Map(head.Header) })
}

// gotHead delivers the final head. A success releases a held body, since the
// rest of the reply may depend on it.
func (s *Stream) gotHead(head *codec.Response) error {
	s.Phase, s.timer, s.status = fault.PhaseBody, clock.Never, uint16(head.Status)
	s.bodyHeld = s.bodyHeld && head.Status >= http.StatusMultipleChoices
	return s.Exchange.Head(head)
}

// check applies the timeouts, and returns when it should next be called. The
// driver calls it after the stream's work in a turn. When the wait for a 100
// runs out it releases the body and returns now, so that a turn comes to send it.
func (s *Stream) check(now clock.Time, session *reactor.Session) (next clock.Time, err error) {
	// Once the response is whole, the caller's Read may be waiting for the outcome.
	excused := !s.outlivesReply && (s.starved || s.Phase == fault.PhaseBody && s.Exchange.Paused())
	if excused || s.excused {
		s.progressAt = now
	}
	s.excused = excused
	next = min(s.Deadline, s.timer)
	if !excused && (!s.bodyHeld || s.Phase != fault.PhaseSend) {
		sampleAt := s.sampleUpload(now, session)
		stallAt := s.progressAt.Deadline(s.StallTimeout)
		next = min(next, sampleAt, stallAt)
	}
	switch {
	case now < next:
		return min(next, s.nextDeliveryPoll(now)), nil
	case next == s.Deadline:
		return next, fault.ErrAttemptTimeout
	case next != s.timer:
		return next, fault.ErrStallTimeout
	case s.bodyHeld:
		s.bodyHeld, s.timer, s.progressAt = false, clock.Never, now
		return now, nil
	}
	return next, fault.ErrHeadTimeout
}

// end comes after the lease is released, and is the driver's last use of s.
func (s *Stream) end(now clock.Time, result Result) {
	s.conn.Store(nil)
	s.Sent = s.Sent && !result.Refused && !result.HTTP1Required
	if s.Phase == fault.PhaseSend && s.Sent && result.Err != nil {
		s.Trace.WroteRequest(result.Err)
	}
	result.At = now
	s.Exchange.End(result)
}
