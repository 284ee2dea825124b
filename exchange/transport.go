package exchange

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// transportRead is the most that is read from a Transport's body at once.
const transportRead = 32 << 10

// Transport returns the Sender that makes each attempt through a RoundTripper of
// the user's, on a goroutine. Of the timeouts, Stall, Head and Attempt apply.
func Transport(transport http.RoundTripper, timeouts Timeouts) Sender {
	return SenderFunc(func(req *Request, to Receiver) {
		x := req.Exchange
		t := &trip{transport: transport, req: req, to: to, timeouts: req.timeouts(&timeouts), woken: make(chan struct{}, 1)}
		if err := req.makeHead(&t.request); err != nil {
			fail(to, fault.PhasePrepare, err)
			return
		}
		t.ctx, t.cancel = context.WithCancelCause(x.Context())
		x.attempts++
		if req.onConnection == nil {
			t.start(nil)
		} else {
			req.onConnection(&t.request, protoHTTP1, t.start)
		}
	})
}

// trip is one attempt through a Transport.
type trip struct {
	transport http.RoundTripper
	req       *Request
	to        Receiver
	timeouts  *Timeouts
	request   codec.Request
	ctx       context.Context
	cancel    context.CancelCauseFunc
	woken     chan struct{}

	began  clock.Time
	stall  countdown     // for progress in either direction
	wait   countdown     // for the head
	upload *tripBody     // nil without a streamed body
	sent   *http.Request // as far as the Transport tells
	result Result
}

func (t *trip) Abort(reason error) { t.cancel(reason) }
func (t *trip) Wake()              { nudge(t.woken) }

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (t *trip) start(refusal error) {
	t.began, t.result.Phase = clock.Now(), fault.PhaseSend
	t.stall.init(t.timeouts.Stall, func() { t.cancel(fault.ErrStallTimeout) })
	t.wait.init(t.timeouts.Head, func() { t.cancel(fault.ErrHeadTimeout) })
	var whole countdown
	whole.init(t.timeouts.Attempt, func() { t.cancel(fault.ErrAttemptTimeout) })
	whole.restart()
	t.req.Exchange.Hook(func() error {
		if refusal != nil {
			return refusal
		}
		return t.run()
	}, func(err error) {
		whole.cancel()
		t.end(err)
	})
}

func (t *trip) run() error {
	req := t.standardRequest()
	t.stall.restart()
	if t.upload == nil {
		t.wait.restart()
	}
	resp, err := t.transport.RoundTrip(req)
	t.wait.cancel()
	if err == nil && resp == nil {
		err = errors.New("Origin.Transport returned no response and no error")
	}
	t.noteSent(err)
	if err != nil {
		return err
	}
	t.result.Phase = fault.PhaseBody
	resp.Body = cmp.Or[io.ReadCloser](resp.Body, http.NoBody)
	t.sent = cmp.Or(resp.Request, req)
	head := t.head(resp)
	if conn, duplex := resp.Body.(io.ReadWriteCloser); duplex && t.req.Hijack && t.request.SwitchedBy(head.Status) {
		head.Switched, head.Length, t.result.Upgraded = true, 0, halfCloser{conn}
		return t.to.Head(head)
	}

	// Closing is what ends a Read of a body that does not know of the context.
	closeBody := sync.OnceFunc(func() { t.req.Exchange.host.group.Callback(func() { _ = resp.Body.Close() }) })
	defer closeBody()
	defer context.AfterFunc(t.ctx, closeBody)()
	if err := t.to.Head(head); err != nil {
		return err
	}
	err = t.receive(resp.Body)
	t.result.Trailer = codec.List(resp.Trailer)
	return err
}

// noteSent assumes that a request has reached a server, unless its connect failed.
func (t *trip) noteSent(err error) {
	op, failedOp := errors.AsType[*net.OpError](err)
	if failedOp && op.Op == "dial" {
		t.result.Phase, t.result.loss.safe = fault.PhaseConnect, true
		return
	}
	t.result.Phase, t.result.loss.safe, t.req.Exchange.sent = fault.PhaseHead, t.request.Idempotent, true
}

func (t *trip) standardRequest() *http.Request {
	head := &t.request
	req := &http.Request{
		Method: head.Method, URL: t.req.URL.Standard(), Host: head.Authority, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header(codec.Map(head.Header, head.Added)), ContentLength: head.Length, Close: head.Close,
	}
	switch {
	case head.Length == 0:
	case t.req.Source != nil:
		t.upload = newTripBody(t, req)
		req.Body = t.upload
	default:
		content := bytes.Clone(t.req.Body) // a Transport may keep it after the caller has it back
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
		req.Body, _ = req.GetBody()
	}
	return req.WithContext(t.ctx)
}

func (t *trip) head(resp *http.Response) *Head {
	t.result.Timing.FirstByte = clock.Now().Sub(t.began)
	_, reason, _ := strings.Cut(resp.Status, " ")
	head := &Head{Control: t, Timing: t.timing(), TLS: resp.TLS, idempotent: t.request.Idempotent}
	head.Status, head.Reason, head.Proto = resp.StatusCode, reason, cmp.Or(resp.Proto, "HTTP/1.1")
	head.Header, head.Encoded = codec.List(resp.Header), resp.Header.Get("Content-Encoding") != ""
	head.rewriter, head.framed = t, !resp.Close || len(resp.TransferEncoding) > 0
	// A mock often leaves ContentLength at 0 beside a body.
	head.Length = cmp.Or(resp.ContentLength, codec.UnknownLength)
	if resp.Body == http.NoBody || t.request.Method == "HEAD" {
		head.Length = 0
	}
	if t.upload != nil {
		t.upload.writer.Claim()
	}
	return head
}

func (t *trip) sentAs() (site string, header field.List) {
	return cmp.Or(t.sent.Host, t.request.Authority), codec.List(t.sent.Header)
}

func (t *trip) receive(content io.Reader) error {
	scratch := buffer.Get(transportRead)
	defer buffer.Put(scratch)
	for {
		t.stall.stop()
		for t.to.Paused() && t.ctx.Err() == nil {
			select {
			case <-t.woken:
			case <-t.ctx.Done():
			}
		}
		if err := t.ctx.Err(); err != nil {
			return err
		}
		t.stall.restart()
		n, err := content.Read(scratch.B[:transportRead])
		if n > 0 {
			t.result.Received += int64(n)
			err = cmp.Or(t.to.Data(scratch.B[:n]), err)
		}
		if err == io.EOF { //nolint:errorlint // an EOF that is wrapped is a failure
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (t *trip) end(err error) {
	if err != nil {
		t.result.Err = cmp.Or(context.Cause(t.ctx), err)
	}
	if t.result.Upgraded == nil {
		t.cancel(nil)
	}
	if t.upload != nil {
		t.upload.writer.Stop()
	}
	t.stall.cancel()
	t.wait.cancel()
	t.result.Timing = t.timing()
	t.to.End(&t.result)
}

func (t *trip) timing() Timing {
	x := t.req.Exchange
	return Timing{FirstByte: t.result.Timing.FirstByte, Total: x.Elapsed(), Attempts: x.attempts}
}

// halfCloser is an upgraded connection of a Transport's.
type halfCloser struct{ io.ReadWriteCloser }

func (c halfCloser) CloseWrite() error {
	if conn, ok := c.ReadWriteCloser.(wire.Upgraded); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
