package asynchttp

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/location"
)

// interception is the layer that takes one call through the interceptors. Each
// time that they call next, it makes a nested call. Their verdict then goes to
// the outer call's receiver, so callbacks, Cancel, Observe and Shutdown keep
// their meaning whatever the interceptors do.
type interception struct {
	outer    *call
	request  Request
	original io.Reader   // the caller's BodyReader
	streamed bool        // the caller takes the body as it comes
	passed   *nestedCall // whose stream the caller was given, if any

	mu      sync.Mutex
	nested  []*nestedCall
	sources []*body.Source // one for each BodyReader, held open for another call of next
	shared  int            // those of them that came before the verdict
	decided bool
}

// nestedCall is one call of next.
type nestedCall struct {
	call
	x      *exchange.Exchange // never recycled
	source *body.Source
	ended  chan struct{} // has a value once the call is complete
	held   *heldResponse // under the interception's lock
}

// awaitEnd returns once n is complete. Its future cannot tell, since for a stream
// that is done with the head.
func (n *nestedCall) awaitEnd() { n.ended <- <-n.ended }

func (c *call) intercept(req *Request, how exchange.StartMode, to exchange.Receiver) {
	p, pushes := to.(*pusher)
	i := &interception{outer: c, request: *req, original: req.BodyReader}
	i.streamed = c.exchange.Request.Hijack || pushes && p.onData != nil
	if req.BodyReader != nil || len(req.Body) > 0 {
		c.borrowed = i
	}
	_ = c.adopt(req)                                        // for errors and Total only: an interceptor may mend the request
	c.settings = c.settings.with(&Policy{MaxBodyBytes: -1}) // the nested calls have the limit
	c.start(how, nil, i, to)
}

// Send runs the interceptors on the caller's goroutine.
func (i *interception) Send(outer *exchange.Request, to exchange.Receiver) {
	x, req := outer.Exchange, &i.request
	req.Context, req.Method = x.Context(), cmp.Or(req.Method, "GET")
	if whole, err := i.outer.client.base.Join(req.URL); err == nil {
		req.URL = whole
	}
	if req.Policy != nil {
		req.Policy = new(*req.Policy)
	}
	next := func(req *Request) *future.Future[*Response] { return i.next(x, req) }
	for _, interceptor := range slices.Backward(i.outer.client.interceptors) {
		inner := next
		next = func(req *Request) *future.Future[*Response] { return interceptor(req, inner) }
	}
	x.OnAbort(func(reason error) {
		for _, n := range i.calls() {
			n.x.Abort(reason)
		}
	})

	var verdict *future.Future[*Response]
	dispatch.Try(func() error {
		verdict = next(req)
		if verdict == nil {
			return errors.New("an interceptor returned no future")
		}
		return nil
	}, func(err error) {
		if err != nil {
			verdict = future.Failed[*Response](err)
		}
		x.OnAbort(func(error) { verdict.Cancel() })
		verdict.OnComplete(func(r *Response, err error) { i.conclude(r, err, to) })
	})
}

func (i *interception) calls() []*nestedCall {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.nested
}

func (i *interception) next(outer *exchange.Exchange, req *Request) *future.Future[*Response] {
	n := &nestedCall{ended: make(chan struct{}, 1)}
	n.x = n.begin(i.outer.client, contextOf(req))
	n.nested, n.waiter, n.x.Request.Hijack = true, n.ended, outer.Request.Hijack
	refusal := i.add(n, req)
	var to exchange.Receiver = &n.call
	if i.streamed {
		to = &heldResponse{Receiver: to, interception: i, call: n}
	}
	n.start(exchange.Nested, cmp.Or(n.adopt(req), refusal, outer.Aborted()), n.client.requests, to)
	return n.promise.Future()
}

// add lists n and gives it the source of req's BodyReader, or says why it cannot be sent.
func (i *interception) add(n *nestedCall, req *Request) error {
	for _, earlier := range i.heldResponses() {
		earlier.hold.Keep(earlier.call.settings.maxBodyBytes) // or it might keep the connection that n needs
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	earlier := i.nested
	i.nested = append(i.nested, n)
	if req == nil || req.BodyReader == nil {
		return nil
	}
	known := slices.IndexFunc(i.sources, func(s *body.Source) bool { return s.Reads(req.BodyReader) })
	if known < 0 {
		n.source = body.NewSource(req.BodyReader)
		i.sources = append(i.sources, n.source)
	} else if err := i.mayResend(i.sources[known], earlier); err != nil {
		return err
	} else {
		n.source = i.sources[known]
	}
	if !i.decided {
		n.source.Share()
		i.shared = len(i.sources)
	}
	n.x.Request.Source, n.borrowed = n.source, n.source
	return nil
}

func (i *interception) mayResend(source *body.Source, earlier []*nestedCall) error {
	inUse := func(n *nestedCall) bool { return n.source == source && n.held == nil && !n.x.Ending() }
	switch {
	case i.decided:
		return fault.Invalid("an interceptor sent BodyReader again after the request's end")
	case slices.ContainsFunc(earlier, inUse):
		return fault.Invalid("an interceptor sent BodyReader again while it was in use")
	case !source.CanReplay():
		return fault.Invalid("an interceptor sent BodyReader again, but it cannot Seek")
	}
	return nil
}

// conclude gives the interceptors' verdict to the receiver. It runs off the workers.
func (i *interception) conclude(r *Response, err error, to exchange.Receiver) {
	i.mu.Lock()
	i.decided = true
	i.mu.Unlock()
	if err == nil && r == nil {
		err = errors.New("an interceptor returned no response")
	}
	err = cmp.Or(err, i.outer.exchange.Aborted())
	chosen, err := i.choose(r, err)
	last := i.awaitEnding(chosen)
	if err != nil {
		i.fail(err, last, to)
		return
	}

	req := &i.outer.exchange.Request
	req.URLText = r.URL
	if u, _, err := location.Parse(r.URL); err == nil {
		req.URL = u
	}
	if chosen != nil {
		i.passed = chosen.call
		chosen.pass(r, to)
		return
	}
	head := &exchange.Head{Control: finished{}}
	r.copyHeadTo(head)
	head.Length = int64(len(r.Body))
	if err = to.Head(head); err == nil && len(r.Body) > 0 {
		err = to.Data(r.Body)
	}
	to.End(&exchange.Result{Err: err, Phase: fault.PhaseBody, Trailer: r.Trailer.list, Received: r.Received, Timing: head.Timing})
}

// finished is the producer of a response that is whole.
type finished struct{}

func (finished) Abort(error) {}
func (finished) Wake()       {}

// awaitEnding waits for the nested calls that are ending, since a combined future
// completes as soon as it has told its sources to stop. One that is left running
// is its interceptor's. It returns the last that has ended, or nil.
func (i *interception) awaitEnding(chosen *heldResponse) (last *nestedCall) {
	for _, n := range i.calls() {
		if !n.x.Ending() || chosen != nil && n == chosen.call {
			i.outer.sent = true // for all we know
			continue
		}
		n.awaitEnd()
		i.outer.sent, last = i.outer.sent || n.x.Sent(), n
		i.outer.exchange.Request.Method = n.x.Request.Method
	}
	return last
}

// fail takes the account of the nested call that failed, or else of the last one.
func (i *interception) fail(err error, last *nestedCall, to exchange.Receiver) {
	result := &exchange.Result{Err: err}
	account, isOurs := errors.AsType[*Error](err)
	if err == error(account) { //nolint:errorlint // whether an interceptor wrapped it
		result.Err = account.Err
	}
	switch {
	case isOurs:
	case last != nil && last.err != nil:
		account = last.err
	case last != nil:
		account = &Error{Phase: PhaseBody, Response: &last.response}
	default:
		account = new(Error)
	}
	c := i.outer
	result.Phase, c.sent = fault.Phase(account.Phase), c.sent || account.Sent
	if last != nil {
		c.exchange.Request.URL, c.exchange.Request.URLText = last.x.Request.URL, last.x.Request.URLText
		result.Timing = exchange.Timing(last.response.Timing)
	}
	if r := account.Response; r != nil {
		result.Head, result.Received = new(exchange.Head), r.Received
		r.copyHeadTo(result.Head)
		c.response.Body = bytes.Clone(r.Body)
	}
	to.End(result)
}

// Close implements borrowed.
func (i *interception) Close(guard func(func())) {
	if i.passed != nil { // it waits for the same upload as the outer call, and may hear later
		i.passed.awaitEnd()
	}
	i.awaitEnding(nil)
	i.mu.Lock()
	sources, closing := i.sources[:i.shared], slices.ContainsFunc(i.sources, (*body.Source).Closes)
	i.mu.Unlock()
	if !closing && i.original != nil { // otherwise it is one of them, or closing it is its wrapper's job
		body.NewSource(i.original).Close(guard)
	}
	for _, s := range sources {
		s.Close(guard)
	}
}
