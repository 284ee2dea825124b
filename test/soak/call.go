package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

// errAbandoned is the outcome of a request whose caller stops reading.
var errAbandoned = errors.New("the caller wants no more of the body")

// outcome is what a caller has learnt of its request.
type outcome struct {
	err           error
	cancelled     bool // Future.Cancel returned true
	status        int  // 0 without a head
	echo, version string
	cached        bool
	body          matcher
}

func (o *outcome) setHead(r *asynchttp.Response) {
	o.status, o.echo, o.version, o.cached = r.StatusCode, r.Header.Get(idHeader), r.Header.Get(versionHeader), r.Cached
}

// send plays the caller's part in a plan.
func (s *soak) send(p *plan) *outcome {
	ctx, release := p.context()
	defer release()
	client, url := s.clients[p.client], s.urls[p.protocol]+startPath+p.echo
	if p.document != nil {
		url = s.urls[p.protocol] + p.name()
	}
	o := &outcome{body: matcher{want: p.replyBody}}
	switch p.call {
	case execute:
		o.await(p, client.Execute(s.request(ctx, p, url)))
	case callbacks, onData:
		s.executeWith(client, s.request(ctx, p, url), p, o)
	case open:
		r, body, err := client.Open(s.request(ctx, p, url))
		if o.err = err; err == nil {
			o.setHead(r)
			o.read(p, body)
		}
	case do:
		o.take(client.Do(ctx, s.request(context.Background(), p, url)))
	case roundTrip:
		r, err := s.roundTrip(ctx, client, p, url)
		if o.err = err; err == nil {
			o.status, o.echo, o.version = r.StatusCode, r.Header.Get(idHeader), r.Header.Get(versionHeader)
			o.cached = r.Header["Age"] != nil
			o.read(p, r.Body)
		}
	}
	return o
}

func (p *plan) context() (_ context.Context, release func()) {
	ctx := context.WithValue(context.Background(), planKey{}, p)
	switch p.meddling {
	case cancelContext:
		ctx, cancel := context.WithCancel(ctx)
		timer := time.AfterFunc(p.delay, cancel)
		return ctx, func() { timer.Stop(); cancel() }
	case contextDeadline:
		return context.WithTimeout(ctx, p.delay)
	}
	return ctx, func() {}
}

// setFields gives add the fields of p's request.
func (s *soak) setFields(p *plan, add func(name, value string)) {
	if p.document != nil {
		add(requestIDHeader, strconv.Itoa(p.id))
	}
	if s.namesItsUser(p) {
		add(userHeader, p.user)
	}
}

func (s *soak) request(ctx context.Context, p *plan, url string) *asynchttp.Request {
	r := &asynchttp.Request{Context: ctx, Method: p.method, URL: url}
	s.setFields(p, r.Header.Add)
	switch p.upload {
	case buffered:
		r.Body = p.requestBody
	case replayable:
		r.BodyReader, r.ContentLength = s.newReader(p), int64(len(p.requestBody))
	case oneShot:
		r.BodyReader = s.newReader(p)
	}
	switch p.meddling {
	case totalTimeout:
		r.Timeouts.Total = p.delay
	case attemptTimeout:
		r.Timeouts.Attempt = p.delay
	case stallTimeout:
		r.Timeouts.Stall = p.delay
	case headTimeout:
		r.Timeouts.Head = p.delay
	case leaseTimeout:
		r.Timeouts.Lease = p.delay
	case connectTimeout:
		r.Timeouts.Connect = p.delay
	}
	return r
}

func (s *soak) roundTrip(ctx context.Context, client http.RoundTripper, p *plan, url string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, p.method, url, nil)
	if err != nil {
		return nil, err
	}
	s.setFields(p, r.Header.Add)
	if p.upload != noBody {
		r.Body = s.newReader(p)
	}
	if p.upload == buffered || p.upload == replayable {
		r.ContentLength = int64(len(p.requestBody))
		r.GetBody = func() (io.ReadCloser, error) { return s.newReader(p), nil }
	}
	return client.RoundTrip(r)
}

// await takes the outcome from a future, and cancels it first if that is the plan.
func (o *outcome) await(p *plan, pending *future.Future[*asynchttp.Response]) *asynchttp.Response {
	if p.meddling == cancelFuture {
		select {
		case <-pending.Done():
		case <-time.After(p.delay):
		}
		o.cancelled = pending.Cancel()
	}
	return o.take(pending.Wait(context.Background()))
}

// take notes a response whose body was buffered, or a failure.
func (o *outcome) take(r *asynchttp.Response, err error) *asynchttp.Response {
	if o.err = err; err == nil {
		o.setHead(r)
		_, _ = o.body.Write(r.Body)
		r.Release()
	} else if failure, ok := errors.AsType[*asynchttp.Error](err); ok && failure.Response != nil {
		o.setHead(failure.Response)
	}
	return r
}

func (o *outcome) read(p *plan, body io.ReadCloser) {
	defer body.Close()
	if p.meddling != abandonBody {
		o.err = o.body.readAll(body)
	} else if o.err = o.body.readAll(io.LimitReader(body, 1)); o.err == nil {
		o.err = errAbandoned
	}
}

// executeWith checks the callbacks against each other and against the future.
// They write to o without a lock, so the race detector sees any that overlap.
func (s *soak) executeWith(client *asynchttp.Client, req *asynchttp.Request, p *plan, o *outcome) {
	var (
		ended    atomic.Bool
		response *asynchttp.Response
		failure  error
	)
	end := func(r *asynchttp.Response, err error) {
		if ended.Swap(true) {
			s.fail(completesOnce.broken("OnComplete and OnError ran twice between them for %v", p))
			return
		}
		response, failure = r, err
	}
	expect := func(name string, afterHead bool) {
		if ended.Load() || afterHead != (o.status != 0) {
			s.fail(inOrder.broken("%s came out of turn for %v", name, p))
		}
	}
	handler := asynchttp.Handler{
		OnComplete: func(r *asynchttp.Response) { end(r, nil) },
		OnError:    func(err error) { end(nil, err) },
	}
	if p.call == onData || p.id%2 == 0 {
		handler.OnHead = func(r *asynchttp.Response) error {
			expect("OnHead", false)
			o.setHead(r)
			return nil
		}
	}
	if p.call == onData {
		handler.OnData = func(piece []byte) error {
			expect("OnData", true)
			_, _ = o.body.Write(piece)
			if p.meddling == abandonBody {
				return errAbandoned
			}
			return nil
		}
	}

	pending := client.ExecuteWith(req, handler)
	if p.call == callbacks {
		pending.OnComplete(func(*asynchttp.Response, error) { s.recordOnce(p.id, notified, "the future's callback") })
	}
	if r := o.await(p, pending); !ended.Load() || r != response || !errors.Is(o.err, failure) {
		s.fail(inOrder.broken("the future of %v ended with %v, and its handler with %v", p, o.err, failure))
	}
}
