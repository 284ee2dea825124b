package exchange

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// attempt is one try at a request on a pooled connection: a lease, then a stream.
// Each try has its own, so a late abort cannot reach the wrong one.
type attempt struct {
	manager  *connmgr.Manager[wire.Driver]
	req      *Request
	to       Receiver
	timeouts *Timeouts
	reason   atomic.Pointer[error] // why this attempt alone was aborted

	lease   connmgr.Request[wire.Driver]
	conn    *wire.Connection // nil until leased
	stream  wire.Stream
	request codec.Request
	unsent  []byte       // of a body in memory
	writer  *body.Writer // of a streamed one

	began, leasedAt clock.Time
	received        int64
	upload          *future.Promise[struct{}] // once the receiver has had its End, and the stream has not
}

// What a receiver is given lasts for the call only, so no attempt keeps room for it.
var (
	heads   = sync.Pool{New: func() any { return new(Head) }}
	results = sync.Pool{New: func() any { return new(Result) }}
)

func (c *Connections) attempt(req *Request, route connmgr.Route, to Receiver) {
	x := req.Exchange
	first := !x.spare.attempt.taken
	a := x.spare.attempt.take()
	if err := req.makeHead(&a.request); err != nil {
		fail(to, fault.PhasePrepare, err)
		return
	}
	if err := x.Aborted(); err != nil {
		fail(to, fault.PhaseLease, err)
		return
	}
	if route.Proxy.IsSet() {
		if err := addressProxy(&a.request, req, route); err != nil {
			fail(to, fault.PhasePrepare, err)
			return
		}
	}
	a.manager, a.req, a.to, a.timeouts, a.unsent, a.began = c.Manager, req, to, req.timeouts(&c.Timeouts), req.Body, x.began
	x.attempts++
	x.refs.Add(2) // for the rest of this call, and for the stream
	if !first || req.Source != nil {
		x.pinned.Store(true)
	}
	if x.pinned.Load() { // time may have passed in the layers above
		a.began = clock.Now()
	}
	if req.Source != nil {
		a.writer = req.Source.NewWriter(a.request.Length, a, &x.host.group.tasks)
		if !a.request.ExpectContinue {
			a.writer.Prime()
		}
	}

	a.lease.Context, a.lease.Trace = x.ctx, x.trace
	a.lease.Fresh, a.lease.HTTP1 = req.choice.fresh, req.choice.http1 || a.request.Upgrade
	if s := req.choice.server; s != nil {
		a.lease.Endpoint, a.lease.Withdraw = s.endpoint, s.withdraw
	}
	// A request is resent only once for a dead connection, so that try waits behind no other.
	if route.Pipeline > 1 && !req.choice.alone && !req.choice.fresh && c.pipelining.Allows(&route, &a.request) {
		a.stream.Pipelining = &c.pipelining
	}
	a.lease.Exclusive = a.stream.Pipelining == nil
	if x.trace != nil {
		x.trace.GetConn(route.Addr)
	}
	c.Manager.RequestConnection(&a.lease, route, req.PoolState, a.timeouts.Connect, a.timeouts.Lease, a)
	x.onAbort(a)
	x.Release()
}

// Abort and Wake implement Control.

func (a *attempt) Abort(reason error) {
	a.reason.CompareAndSwap(nil, &reason)
	if a.manager.Cancel(&a.lease) {
		a.LeaseFailed(a.lease.Phase(), reason)
	} else {
		a.stream.Wake()
	}
}

func (a *attempt) Wake() { a.stream.Wake() }

// BodyFailed aborts the whole exchange, since no other attempt could do better.
func (a *attempt) BodyFailed(err error) { a.req.Exchange.Abort(err) }

// LeaseFailed and Leased implement connmgr.Callback.

func (a *attempt) LeaseFailed(phase fault.Phase, err error) {
	if a.writer != nil {
		a.writer.Stop()
	}
	a.req.Exchange.pinned.Store(true)
	a.to.End(&Result{Err: cmp.Or(a.Aborted(), err), Phase: phase, Timing: a.timing(clock.Now()), loss: loss{safe: true}})
}

func (a *attempt) Leased(c *wire.Connection) {
	s, t := &a.stream, a.timeouts
	a.conn, a.leasedAt = c, clock.Now()
	s.Exchange, s.Request, s.Trace, s.Hijack = a, &a.request, a.lease.Trace, a.req.Hijack
	s.StallTimeout, s.HeadTimeout, s.Deadline = t.Stall, t.Head, a.leasedAt.Deadline(t.Attempt)
	s.Reused = a.lease.Reused() || c.ReadyAt < a.began
	if c.Forwarded {
		s.GiveUpAt = a.req.Exchange.deadline()
	}
	if a.req.onConnection == nil {
		s.Start(c)
		return
	}
	proto := protoHTTP1
	if c.HTTP2 {
		proto = protoHTTP2
	}
	a.req.onConnection(&a.request, proto, func(err error) {
		if err != nil {
			a.reason.Store(&err) // the driver gives the lease back unused
		}
		if c.Route().Proxy.IsSet() && !c.Forwarded { // past a tunnel, the server would get it
			a.request.Header.Del("Proxy-Authorization")
		}
		s.Start(c)
	})
}

// The methods from here to End implement wire.Exchange.

func (a *attempt) Aborted() error {
	if reason := a.reason.Load(); reason != nil && a.upload == nil {
		return *reason
	}
	return a.req.Exchange.Aborted()
}

func (a *attempt) Peek() (p []byte, last bool) {
	if a.writer != nil {
		return a.writer.Peek()
	}
	return a.unsent, true
}

func (a *attempt) Advance(n int) {
	if a.writer != nil {
		a.writer.Advance(n)
	} else {
		a.unsent = a.unsent[n:]
	}
}

func (a *attempt) RequestTrailer() field.List { return a.writer.Trailer() }

func (a *attempt) Head(response *codec.Response) error {
	c, h := a.conn, heads.Get().(*Head)
	h.Response, h.Control, h.Timing = *response, a, a.timing(a.stream.FirstByteAt)
	h.RemoteAddr, h.TLS, h.idempotent = c.RemoteAddr, c.TLS, a.request.Idempotent
	h.Early, h.Switched = a.stream.Uploading(), a.req.Hijack && !c.HTTP2 && a.request.SwitchedBy(h.Status)
	if c.Forwarded {
		h.proxy = a.lease.Route().Proxy
	}
	if h.Early && a.writer != nil {
		a.writer.Claim()
	}
	err := a.to.Head(h)
	*h = Head{}
	heads.Put(h)
	return err
}

func (a *attempt) Space() []byte { return a.to.Space() }
func (a *attempt) Paused() bool  { return a.upload == nil && a.to.Paused() }

func (a *attempt) Data(p []byte) error {
	a.received += int64(len(p))
	return a.to.Data(p)
}

func (a *attempt) Answered(trailer field.List) {
	x := a.req.Exchange
	x.sent = true
	x.pinned.Store(true)
	a.upload = new(future.Promise[struct{}])
	a.to.End(&Result{Trailer: trailer, Received: a.received, Timing: a.timing(clock.Now()), Upload: a.upload.Future()})
}

func (a *attempt) End(end wire.Result) {
	if a.writer != nil {
		a.writer.Stop()
	}
	if a.upload != nil {
		if end.Err != nil {
			a.upload.Reject(end.Err)
		}
		a.upload.Resolve(struct{}{})
		return
	}
	x, s, r := a.req.Exchange, &a.stream, results.Get().(*Result)
	x.sent = x.sent || s.Sent
	r.Err, r.Phase, r.Upgraded = end.Err, s.Phase, end.Upgraded
	r.Trailer, r.Received, r.Timing = end.Trailer, a.received, a.timing(end.At)
	if end.Err != nil {
		r.Unfinished, r.loss = s.Uploading(), loss{a.lossKind(&end), !s.Sent || a.request.Idempotent}
	}
	if a.lease.InUse() {
		x.pinned.Store(true)
	}
	a.to.End(r)
	*r = Result{}
	results.Put(r)
	x.Release()
}

func (a *attempt) lossKind(end *wire.Result) lossKind {
	switch s := &a.stream; {
	case end.HTTP1Required:
		return http1Required
	case s.HeldUp:
		return heldUp
	case s.Displaced:
		return displaced
	case end.Refused:
		return refused
	case end.Unanswered && (a.conn.RefusedResumption(end.Err) || s.Reused || !s.Sent):
		return staleConn
	}
	return other
}

func (a *attempt) timing(end clock.Time) Timing {
	x := a.req.Exchange
	t := Timing{Total: end.Sub(x.began), Attempts: x.attempts, Lease: end.Sub(a.began), Reused: a.stream.Reused}
	if a.conn == nil {
		return t
	}
	if !t.Reused {
		t.DNS, t.Connect, t.TLS = a.conn.DNSTime, a.conn.ConnectTime, a.conn.TLSTime
	}
	t.Lease = max(0, a.leasedAt.Sub(a.began)-t.DNS-t.Connect-t.TLS)
	if a.stream.FirstByteAt != 0 {
		t.FirstByte = a.stream.FirstByteAt.Sub(a.leasedAt)
	}
	return t
}
