package exchange

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/coding"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// attempt is one try at a request: a lease, then a stream. Each try has its own,
// so a late interrupt cannot reach the wrong one.
//
// The pool owns the exchange until the lease ends, and the stream then until End.
// But a head that needs a user's code passes it to review, off the workers, and
// from then on the stream only fills the inbox.
type attempt struct {
	x      *exchange
	lease  connmgr.Request[wire.Driver]
	stream wire.Stream
	inbox  inbox

	unsent []byte // of a body in memory
	pump   *pump  // of a streamed one

	began, leasedAt clock.Time
	link            *connmgr.Link // nil until leased
	codings         coding.Chain  // to undo
	reviewed        bool
	early           bool        // the head came during the upload
	dropped         atomic.Bool // nobody wants the rest of the response
}

var errDropped = errors.New("the rest of the response is not wanted")

func (a *attempt) init(x *exchange, fresh bool) {
	a.x, a.unsent, a.began, a.lease.Fresh = x, x.body, x.began, fresh
	if x.attempt != nil {
		a.began = clock.Now()
	}
	if x.streamsBody() {
		a.pump = &pump{source: x.source, attempt: a}
		if body, renews := x.source.reader.(*renewableBody); renews && x.source.touched.Load() {
			body.retire(x.engine)
		}
	}
	if x.transport != nil {
		a.lease.Trace = x.transport.trace
	}
}

func (a *attempt) requestConnection(route connmgr.Route) {
	x := a.x
	if a.lease.Trace != nil {
		a.lease.Trace.GetConn(route.Addr)
	}
	a.lease.HTTP1, a.lease.Context = x.head.Upgrade, x.context()
	x.engine.Connections.RequestConnection(&a.lease, route, x.state, x.timeouts.Connect, x.timeouts.Lease, a)
}

func (a *attempt) interrupt() {
	if a.x.engine.Connections.Cancel(&a.lease) {
		a.x.finish(a.lease.Phase(), a.x.aborted())
	} else {
		a.stream.Wake()
	}
}

// LeaseFailed implements connmgr.Callback.
func (a *attempt) LeaseFailed(phase fault.Phase, err error) {
	a.x.afterFailure(failure{phase: phase, Result: wire.Result{Err: err}})
}

// Leased implements connmgr.Callback.
func (a *attempt) Leased(c *wire.Connection) {
	x, s := a.x, &a.stream
	a.link, a.leasedAt = &c.Link, clock.Now()
	s.Exchange, s.Request, s.Trace = a, &x.head, a.lease.Trace
	s.StallTimeout, s.HeadTimeout, s.Deadline = x.timeouts.Stall, x.timeouts.Head, a.leasedAt.Deadline(x.timeouts.Attempt)
	s.Reused = a.lease.Reused() || c.ReadyAt < a.began
	if c.Forwarded {
		s.GiveUpAt = a.leasedAt.Deadline(max(x.timeLeft(), 1))
	}
	s.Hijack = x.consumer != nil && x.consumer.pulls
	if x.engine.config.Hooks.BeforeSend == nil {
		s.Start(c)
		return
	}
	x.engine.offWorker(func() {
		if head, err := x.sign(); err != nil {
			x.markAborted(err) // the driver gives the lease back unused
		} else {
			s.Request = head
		}
		s.Start(c)
	})
}

// The methods from here to End implement wire.Exchange.

func (a *attempt) Aborted() error {
	if a.dropped.Load() {
		return errDropped
	}
	return a.x.aborted()
}

func (a *attempt) Answered(field.List) {}

func (a *attempt) Peek() (p []byte, last bool) {
	if a.pump != nil {
		return a.pump.peek()
	}
	return a.unsent, true
}

func (a *attempt) Advance(n int) {
	if a.pump != nil {
		a.pump.advance(n)
	} else {
		a.unsent = a.unsent[n:]
	}
}

func (a *attempt) RequestTrailer() field.List { return a.pump.trailer }

func (a *attempt) Head(head *codec.Response) error {
	x := a.x
	r := &x.receipt.response
	if r.StatusCode != 0 {
		r = new(message.Response)
	}
	r.StatusCode, r.Proto, r.Header, r.URL = head.Status, head.Proto, head.Header, x.url
	x.response, a.inbox.announced = r, head.Length
	if a.early = a.stream.Uploading(); a.early && a.pump != nil {
		a.pump.claim()
	}
	if x.transport != nil {
		x.transport.reason = head.Reason
	}
	if x.decodes && head.Encoded && head.Length != 0 {
		a.chooseCodings(r)
	}
	final := !x.needsReview(r)
	if final && x.consumer == nil {
		return a.keepBody()
	}
	r.Timing, a.reviewed = a.timing(a.stream.FirstByteAt), true
	if final && x.consumer.pulls {
		x.consumer.consume(a) // handing Open its reader runs no user's code
	} else {
		x.pinned = true
		x.engine.dispatcher.Go((*review)(a))
	}
	return nil
}

func (a *attempt) Space() []byte       { return a.inbox.space() }
func (a *attempt) Data(p []byte) error { return a.inbox.put(p) }
func (a *attempt) Paused() bool        { return a.inbox.full() }

func (a *attempt) End(result wire.Result) {
	if a.pump != nil {
		a.pump.stop()
	}
	// Once the inbox has ended, a reviewer may go on to the next attempt.
	x, reviewed := a.x, a.reviewed
	x.sent = x.sent || a.stream.Sent
	a.inbox.end(result)
	switch {
	case reviewed:
	case x.response == nil:
		x.afterFailure(failure{Result: result, phase: a.stream.Phase, sent: a.stream.Sent, reused: a.stream.Reused})
	case a.encoded():
		x.engine.offWorker(a.conclude)
	default:
		a.conclude()
	}
}

func (a *attempt) encoded() bool { return a.codings != 0 }

// chooseCodings decides what to decode, and makes r describe the result.
func (a *attempt) chooseCodings(r *message.Response) {
	codings := coding.Parse(r.Header)
	if a.x.transport != nil && codings != coding.Gzip {
		return
	}
	if a.codings = codings; a.encoded() {
		r.Header = filterHeader(r.Header, func(name, _ string) bool {
			return !is(name, "Content-Encoding") && !is(name, "Content-Length")
		})
	}
}

// keepBody has the inbox take the whole body, as the policy says.
func (a *attempt) keepBody() error {
	policy := a.x.policy
	if policy.BodyMode == Discard {
		a.inbox.discard()
		return nil
	}
	limit := policy.MaxBodyBytes
	if a.encoded() && limit > 0 {
		limit += limit/64 + 1024 // encoding can make a body a little larger
	}
	return a.inbox.collect(limit)
}

// conclude finishes the exchange with this attempt's response, once its stream
// has ended. It may run on a worker unless there is a body to decode.
func (a *attempt) conclude() {
	x, r := a.x, a.x.response
	result := &a.inbox.result
	err := result.Err
	if errors.Is(err, errDropped) {
		err = nil
	}
	r.Trailer, r.Received, r.Timing = result.Trailer, a.inbox.received, a.timing(result.At)
	if body, collected := a.inbox.collected(); collected {
		if body != nil && a.encoded() {
			body, err = decode(a.codings, body, x.policy.MaxBodyBytes, err)
		}
		if r.Body = []byte{}; body != nil {
			message.SetPooledBody(r, body)
		}
	}
	if errors.Is(err, fault.ErrBodyTooLarge) {
		err = fmt.Errorf("%w (%d)", fault.ErrBodyTooLarge, x.policy.MaxBodyBytes)
	}
	phase := fault.PhaseBody
	if err != nil && x.refusedByProxy(r) {
		phase = fault.PhaseProxy
	}
	x.finish(phase, err)
}

// decode trades a collected body for its decoded form. Of one that was cut off
// by failure, nothing is left.
func decode(codings coding.Chain, body *buffer.Buffer, limit int64, failure error) (*buffer.Buffer, error) {
	defer buffer.Put(body)
	if failure != nil {
		return nil, failure
	}
	return codings.Decode(body.B, limit)
}

// drop gives up on the rest of the response.
func (a *attempt) drop() {
	a.dropped.Store(true)
	a.stream.Wake()
}

func (a *attempt) timing(end clock.Time) message.Timing {
	t := message.Timing{Total: end.Sub(a.x.began), Attempts: a.x.attempts, Lease: end.Sub(a.began)}
	if a.link == nil {
		return t
	}
	if t.Reused = a.stream.Reused; !t.Reused {
		t.DNS, t.Connect, t.TLS = a.link.DNSTime, a.link.ConnectTime, a.link.TLSTime
	}
	t.Lease = max(0, a.leasedAt.Sub(a.began)-t.DNS-t.Connect-t.TLS)
	if a.stream.FirstByteAt != 0 {
		t.FirstByte = a.stream.FirstByteAt.Sub(a.leasedAt)
	}
	return t
}
