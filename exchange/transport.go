package exchange

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/wire"
)

const (
	// transportRead is the most that is read from a Transport's body at once.
	transportRead = 32 << 10

	// closeGrace is how long a Read may outlast its attempt before the body is
	// closed under it. That ends one which knows nothing of the context, but not
	// every body is safe to close during a Read.
	closeGrace = 50 * time.Millisecond
)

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
	ctx       context.Context // does not end at a success, since an upload may go on
	cancel    context.CancelCauseFunc
	woken     chan struct{}
	ended     atomic.Bool

	began     clock.Time
	whole     countdown     // for the attempt
	stall     countdown     // for progress in either direction
	wait      countdown     // for the head
	upload    *tripStream   // nil without a streamed body
	sent      *http.Request // as far as the Transport tells
	status    int
	content   io.ReadCloser // the response's, while it is ours to close
	closeOnce sync.Once
	result    Result
}

func (t *trip) Abort(reason error) {
	if !t.ended.Load() {
		t.cancel(reason)
	}
}

func (t *trip) Wake() { nudge(t.woken) }

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (t *trip) start(refusal error) {
	t.began, t.result.Phase = clock.Now(), fault.PhaseSend
	t.whole.init(t.timeouts.Attempt, func() { t.cancel(fault.ErrAttemptTimeout) })
	t.stall.init(t.timeouts.Stall, func() { t.cancel(fault.ErrStallTimeout) })
	t.wait.init(t.timeouts.Head, func() { t.cancel(fault.ErrHeadTimeout) })
	t.req.Exchange.Hook(func() error {
		if refusal != nil {
			return refusal
		}
		return t.run()
	}, t.end)
}

func (t *trip) run() error {
	resp, err := t.roundTrip()
	if err != nil {
		return err
	}
	t.status, t.result.Phase = resp.StatusCode, fault.PhaseBody
	head := t.head(resp)
	if conn, duplex := t.content.(io.ReadWriteCloser); duplex && t.req.Hijack && t.request.SwitchedBy(head.Status) {
		head.Switched, head.Length, t.result.Upgraded, t.content = true, 0, halfCloser{conn}, nil
	}
	empty := head.Length == 0
	err = t.to.Head(head)
	if err == nil && !empty {
		err = t.receive()
	}
	if err == nil {
		t.result.Trailer = codec.List(resp.Trailer)
	}
	return err
}

// roundTrip assumes that a request reaches a server, unless its connect fails.
func (t *trip) roundTrip() (*http.Response, error) {
	x, req := t.req.Exchange, t.standardRequest()
	sentBefore := x.sent
	x.sent, t.result.Phase, t.result.loss.safe = true, fault.PhaseHead, t.request.Idempotent
	t.whole.restart()
	t.stall.restart()
	t.wait.restart()
	resp, err := t.transport.RoundTrip(req)
	t.wait.cancel()
	if resp != nil {
		t.content, t.sent = resp.Body, cmp.Or(resp.Request, req)
	}
	if phase, unsent := connectPhase(err); unsent {
		x.sent, t.result.Phase, t.result.loss.safe = sentBefore, phase, true
	}
	if err == nil && resp == nil {
		err = errors.New("Origin.Transport returned no response and no error")
	}
	return resp, cmp.Or(err, t.ctx.Err())
}

func connectPhase(err error) (_ fault.Phase, ok bool) {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return fault.PhaseDNS, true
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.PhaseTLS, true
	}
	op, ok := errors.AsType[*net.OpError](err)
	return fault.PhaseConnect, ok && op.Op == "dial"
}

func (t *trip) standardRequest() *http.Request {
	head := &t.request
	req := &http.Request{
		Method: head.Method, URL: t.req.URL.Standard(), Host: head.Authority, Proto: protoHTTP1, ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header(codec.Map(head.Header, head.Added)), ContentLength: head.Length, Close: head.Close,
	}
	if !head.Header.Has(field.HasUserAgent) && !head.Added.Has(field.HasUserAgent) {
		req.Header.Set("User-Agent", "") // net/http's way to send none
	}
	switch {
	case head.Length == 0:
	case t.req.Source != nil:
		t.upload = newTripStream(t, req)
		req.Body = t.upload
	default:
		content := bytes.Clone(t.req.Body) // a Transport may keep it after the caller has it back
		req.GetBody = func() (io.ReadCloser, error) { return newTripBytes(t, content), nil }
		req.Body = newTripBytes(t, content)
	}
	return req.WithContext(t.ctx)
}

// uploaded is told that the Transport has read some of the request's body.
func (t *trip) uploaded(all bool) {
	t.stall.restart()
	if all {
		t.wait.restart()
	} else {
		t.wait.stop()
	}
}

func (t *trip) head(resp *http.Response) *Head {
	t.result.Timing.FirstByte = clock.Now().Sub(t.began)
	head := &Head{Control: t, Timing: t.timing(), TLS: resp.TLS, Early: t.upload.underway(), idempotent: t.request.Idempotent}
	head.Status, head.Proto = resp.StatusCode, cmp.Or(resp.Proto, protoHTTP1)
	_, head.Reason, _ = strings.Cut(resp.Status, " ")
	head.Header, head.Encoded = codec.List(resp.Header), resp.Header.Get("Content-Encoding") != ""
	head.rewriter, head.framed = t, !resp.Close || len(resp.TransferEncoding) > 0
	head.Length = cmp.Or(resp.ContentLength, codec.UnknownLength) // a mock often leaves it at 0 beside a body
	if t.content == nil || t.content == http.NoBody || t.request.Method == "HEAD" || !allowsBody(head.Status) {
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

func allowsBody(status int) bool {
	return status/100 != 1 && status != http.StatusNoContent && status != http.StatusNotModified
}

func (t *trip) receive() error {
	scratch := buffer.Get(transportRead)
	defer buffer.Put(scratch)
	defer context.AfterFunc(t.ctx, func() { time.AfterFunc(closeGrace, t.closeContent) })()
	t.stall.restart()
	for t.awaitRoom() {
		n, err := t.content.Read(scratch.B[:transportRead])
		if t.ctx.Err() != nil { // the body may have been closed, which some report as their end
			break
		}
		if n > 0 {
			t.stall.restart()
			t.result.Received += int64(n)
			err = cmp.Or(t.to.Data(scratch.B[:n]), err)
		}
		if err == io.EOF { //nolint:errorlint // an EOF that is wrapped is a failure
			return nil
		} else if err != nil {
			return err
		}
	}
	return t.ctx.Err()
}

// awaitRoom returns true once the receiver is not paused, or false after an abort.
func (t *trip) awaitRoom() bool {
	for t.ctx.Err() == nil && t.to.Paused() {
		t.stall.pause()
		select {
		case <-t.woken:
		case <-t.ctx.Done():
		}
		t.stall.resume()
	}
	return t.ctx.Err() == nil
}

// end runs a user's code on the way, so it defers what a Goexit must not skip.
func (t *trip) end(err error) {
	t.ended.Store(true)
	t.result.Timing = t.timing()
	if err == nil && t.status/100 == 2 && t.upload.underway() {
		t.endBeforeUpload()
		return
	}
	if err != nil {
		t.result.Err, t.result.Unfinished = cmp.Or(context.Cause(t.ctx), err), t.upload.underway()
		t.cancel(err)
	}
	defer t.to.End(&t.result)
	t.release()
}

// endBeforeUpload gives the receiver a success that the server sent while it was still reading.
func (t *trip) endBeforeUpload() {
	upload := new(future.Promise[struct{}])
	t.result.Upload = upload.Future()
	t.to.End(&t.result)
	if err := t.upload.awaitEnd(); err != nil {
		defer upload.Reject(err)
	} else {
		defer upload.Resolve(struct{}{})
	}
	t.release()
}

func (t *trip) release() {
	t.upload.stop()
	t.whole.cancel()
	t.stall.cancel()
	t.wait.cancel()
	t.closeContent()
}

func (t *trip) closeContent() {
	t.closeOnce.Do(func() {
		if t.content != nil {
			t.req.Exchange.host.group.Callback(func() { _ = t.content.Close() })
		}
	})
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
