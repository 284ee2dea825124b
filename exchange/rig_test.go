package exchange

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// rig is one layer between a fake sender and a recording receiver. It runs in a
// synctest bubble, so synctest.Wait lets every task finish and time costs nothing.
type rig struct {
	*testing.T
	group  *Group
	sender Sender
	policy Policy

	mu    sync.Mutex
	sends []*fakeSend // that have reached the bottom, and that the test has yet to take
}

// inRig runs test on the layer that build returns.
func inRig(t *testing.T, build func(*Group) Layer, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, group: NewGroup(zap.NewNop()), policy: Policy{MaxRedirects: 2, Codings: AllCodings}}
		r.sender = Chain([]Layer{build(r.group)}, r)
		defer r.group.Close(func() {})
		test(r)
	})
}

// onLayer is inRig for a layer that needs no Group.
func onLayer(t *testing.T, layer Layer, test func(*rig)) {
	t.Helper()
	inRig(t, func(*Group) Layer { return layer }, test)
}

// get sends a GET with the given header names and values.
func (r *rig) get(url string, header ...string) *outcome {
	return r.send(url, func(req *Request) { req.Header = field.NewList(header...) })
}

// send starts a request as change leaves it.
func (r *rig) send(url string, change func(*Request)) *outcome {
	r.Helper()
	x := r.group.New(context.Background())
	req := &x.Request
	req.Method, req.Policy = "GET", &r.policy
	change(req)
	if err := cmp.Or(req.SetURL(url), x.Start(Watched, 0)); err != nil {
		r.Fatal(err)
	}
	o := &outcome{rig: r, x: x}
	r.sender.Send(req, o)
	return o
}

// Send makes the rig the bottom of the chain.
func (r *rig) Send(req *Request, to Receiver) {
	req.Exchange.attempts++
	s := &fakeSend{req: *req, to: to, attempt: req.Exchange.attempts}
	r.mu.Lock()
	r.sends = append(r.sends, s)
	r.mu.Unlock()
	req.Exchange.OnAbort(s.Abort)
}

// waiting returns how many sends have reached the bottom and not been taken.
func (r *rig) waiting() int {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.sends)
}

// next takes the oldest send that has reached the bottom.
func (r *rig) next() *fakeSend {
	r.Helper()
	if r.waiting() == 0 {
		r.Fatal("nothing was sent")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.sends[0]
	r.sends = r.sends[1:]
	return s
}

func expect[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// fakeSend is an attempt that the test answers.
type fakeSend struct {
	req     Request
	to      Receiver
	attempt int
	proxy   connmgr.Proxy // that forwards it
	wakes   atomic.Int32

	mu    sync.Mutex // keeps the receiver's calls apart
	ended bool
}

func (s *fakeSend) Wake() { s.wakes.Add(1) }

// Abort ends the send on another goroutine, as a session's turn would.
func (s *fakeSend) Abort(reason error) { go s.end(Result{Err: reason, Phase: fault.PhaseHead}) }

// reply gives a whole response.
func (s *fakeSend) reply(status int, content string, header ...string) {
	s.head(status, int64(len(content)), header...)
	s.data(content)
	s.end(Result{Received: int64(len(content))})
}

func (s *fakeSend) head(status int, length int64, header ...string) {
	h := &Head{Control: s, Timing: Timing{Attempts: s.attempt}, proxy: s.proxy, idempotent: isIdempotent(s.req.Method)}
	h.Status, h.Proto, h.Header, h.Length = status, "HTTP/1.1", field.NewList(header...), length
	h.Encoded = h.Header.Get("Content-Encoding") != ""
	s.call(func() error { s.req.Exchange.sent = true; return s.to.Head(h) })
}

func (s *fakeSend) data(content string) {
	if content != "" {
		s.call(func() error { return s.to.Data([]byte(content)) })
	}
}

func (s *fakeSend) paused() (paused bool) {
	synctest.Wait()
	s.call(func() error { paused = s.to.Paused(); return nil })
	return paused
}

func (s *fakeSend) end(result Result) {
	s.call(func() error {
		s.ended = true
		s.to.End(&result)
		return nil
	})
}

func (s *fakeSend) call(receive func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	if err := receive(); err != nil {
		s.ended = true
		s.to.End(&Result{Err: err, Phase: fault.PhaseBody})
	}
}

// outcome records what reaches the top. Read its fields after synctest.Wait, which
// its methods call.
type outcome struct {
	rig    *rig
	x      *Exchange
	head   Head
	body   []byte
	result Result
	ends   int
	pause  atomic.Bool
}

func (o *outcome) Head(h *Head) error  { o.head = *h; return nil }
func (o *outcome) Space() []byte       { return nil }
func (o *outcome) Data(p []byte) error { o.body = append(o.body, p...); return nil }
func (o *outcome) Paused() bool        { return o.pause.Load() }

func (o *outcome) End(result *Result) {
	o.result = *result
	o.result.Err = cmp.Or(o.x.Settle(), result.Err)
	o.ends++
	o.x.Finish()
}

// is checks that the request has ended once, with that response.
func (o *outcome) is(status int, content string) {
	o.rig.Helper()
	synctest.Wait()
	if o.ends != 1 || o.result.Err != nil || o.head.Status != status || string(o.body) != content {
		o.rig.Errorf("got %d ends, error %v, status %d and body %.80q; want %d and %.80q", o.ends, o.result.Err, o.head.Status, o.body, status, content)
	}
}

// fails checks that the request has ended once, with that error.
func (o *outcome) fails(want error) {
	o.rig.Helper()
	synctest.Wait()
	if o.ends != 1 || !errors.Is(o.result.Err, want) {
		o.rig.Errorf("got %d ends and error %v, want %v", o.ends, o.result.Err, want)
	}
}

var errTest = errors.New("the test's own error")
