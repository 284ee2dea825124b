package exchange

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// signPatience is how long a hook may keep a connection waiting. A signature
// takes microseconds, and a hook that fetches something takes a round trip.
const signPatience = 10 * time.Millisecond

var errSlowHook = errors.New("the connection was given back while BeforeSend ran")

// Outgoing is an attempt that is about to be sent.
type Outgoing struct {
	Context context.Context
	Method  string
	URL     string
	Body    []byte
	Attempt int
	Header  field.List
}

// Signing lets hook change the header of each attempt. The hook runs once the
// attempt has its connection, so that no time in a queue ages a signature. If it
// is slow, the connection goes back to the pool, and the attempt asks for
// another when the hook has returned.
func Signing(hook func(*Outgoing) error) Layer {
	if hook == nil {
		return nil
	}
	return func(next Sender) Sender { return &signer{next: next, hook: hook} }
}

type signer struct {
	next Sender
	hook func(*Outgoing) error
	slow atomic.Int32 // calls that have outlasted signPatience and are still running
}

func (l *signer) Send(req *Request, to Receiver) {
	s := &signing{Receiver: to, layer: l, req: *req}
	s.req.onConnection = s.sign
	if req.Policy.Proxy != nil {
		s.req.Policy = withOneProxy(*req.Policy)
	}
	l.next.Send(&s.req, s)
}

// withOneProxy returns a policy that keeps to the first proxy that it chooses. The
// header that a slow hook leaves holds that proxy's credentials.
func withOneProxy(policy Policy) *Policy {
	choose := policy.Proxy
	policy.Proxy = func(target *url.URL) (*url.URL, error) {
		proxy, err := choose(target)
		policy.Proxy = func(*url.URL) (*url.URL, error) { return proxy, err }
		return proxy, err
	}
	return &policy
}

// signing is one attempt with its call of the hook.
type signing struct {
	Receiver
	layer  *signer
	req    Request
	header field.List // as the hook left it

	gaveBack bool        // the hook was slow
	halfDone atomic.Bool // one of the two calls of resume has come
}

func (s *signing) sign(head *codec.Request, proto string, proceed func(error)) {
	x := s.req.Exchange
	out := &Outgoing{Context: x.Context(), Method: head.Method, URL: s.req.URL.String(), Body: s.req.Body, Attempt: x.attempts, Header: wholeHeader(head)}
	patience := signPatience
	if s.layer.slow.Load() > 0 { // this call will probably wait for the same thing
		patience /= 100
	}
	timer := time.AfterFunc(patience, func() {
		s.layer.slow.Add(1)
		s.gaveBack = true
		proceed(errSlowHook)
	})
	x.Hook(func() error { return s.layer.hook(out) }, func(err error) {
		s.header = out.Header
		inTime := timer.Stop()
		if err != nil {
			x.Abort(err)
		}
		if inTime {
			s.apply(head, proto, proceed)
			return
		}
		s.layer.slow.Add(-1)
		s.resume()
	})
}

func (s *signing) apply(head *codec.Request, _ string, proceed func(error)) {
	length, upgrade := head.Length, head.Upgrade
	head.Added = field.List{}
	err := adoptHeader(head, s.header)
	head.Idempotent = head.Idempotent || s.req.Idempotent
	if err == nil && (head.Length != length || head.Upgrade != upgrade) {
		err = fault.Invalid("BeforeSend cannot add Content-Length or Upgrade")
	}
	proceed(err)
}

func (s *signing) Head(head *Head) error {
	if head.rewriter == nil {
		head.rewriter = s
	}
	return s.Receiver.Head(head)
}

func (s *signing) sentAs() (site string, header field.List) {
	return cmp.Or(s.header.Get("Host"), s.req.URL.Authority), s.header
}

func (s *signing) End(result *Result) {
	if s.gaveBack {
		s.resume()
	} else {
		s.Receiver.End(result)
	}
}

// resume is called by the hook's end and by the attempt's. The second call sends.
func (s *signing) resume() {
	if !s.halfDone.Swap(true) {
		return
	}
	s.req.Exchange.Go(func() {
		req := s.req
		req.onConnection = s.apply
		req.Exchange.attempts-- // it is still the same one
		s.gaveBack = false
		s.layer.next.Send(&req, s)
	})
}
