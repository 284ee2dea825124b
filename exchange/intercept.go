package exchange

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// intercept makes x wait for the interceptors' future, so that callbacks,
// cancellation, Shutdown and Close keep their meaning whatever those do.
func (x *exchange) intercept(original *Request) {
	req := *original
	if req.Policy != nil {
		req.Policy = new(*req.Policy)
	}
	x.role, x.ctx, x.timeouts = wrapping, req.Context, new(Timeouts) // the inner exchanges have the timeouts
	x.location, _, _ = parseLocation(req.URL)                        // for errors only: an interceptor may mend the request
	_ = x.setMethod(req.Method)
	if req.BodyReader != nil {
		x.source = newSource(req.BodyReader, req.ContentLength) // to close, if no exchange takes it
	}
	if !x.start(nil) {
		return
	}

	var lent borrowers
	engine, consumer := x.engine, x.consumer
	next := func(req *Request) *future.Future[*message.Response] {
		inner := engine.newExchange()
		inner.role, inner.consumer = intercepted, consumer
		var refusal error
		if req != nil && (req.BodyReader != nil || len(req.Body) > 0) {
			refusal = lent.add(inner, req)
		}
		if inner.start(cmp.Or(inner.adopt(req), refusal)) {
			inner.send()
		}
		return inner.receipt.promise.Future()
	}
	for _, interceptor := range slices.Backward(engine.config.Hooks.Interceptors) {
		inner := next
		next = func(req *Request) *future.Future[*message.Response] { return interceptor(req, inner) }
	}
	finish := func(r *message.Response, err error) {
		for _, s := range lent.reclaim() {
			x.source = nil // it is one of them, or the interceptor has replaced it
			s.close(engine)
		}
		x.finishIntercepted(r, err)
	}

	var result *future.Future[*message.Response]
	err := dispatch.Guard(func() error {
		if result = next(&req); result == nil {
			return errors.New("an interceptor returned no future")
		}
		return nil
	})
	if err != nil {
		engine.offWorker(func() { finish(nil, err) })
		return
	}
	x.await(func() { result.Cancel() })
	result.OnComplete(finish)
}

// borrowers are the exchanges that interceptors have started with a body.
type borrowers struct {
	mu        sync.Mutex
	exchanges []*exchange
	sources   []*source // the latest of each BodyReader, held open for another call of next
	reclaimed bool
}

// add gives x the source of req's BodyReader, or says why it cannot be sent.
func (b *borrowers) add(x *exchange, req *Request) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.exchanges = append(b.exchanges, x)
	if req.BodyReader == nil {
		return nil
	}
	i := slices.IndexFunc(b.sources, func(s *source) bool { return s.reads(req.BodyReader) })
	if i < 0 {
		if x.source = newSource(req.BodyReader, req.ContentLength); !b.reclaimed {
			x.source.holders = new(atomic.Int32)
			x.source.holders.Store(2)
		}
		b.sources = append(b.sources, x.source)
		return nil
	}
	x.source = newSource(nil, req.ContentLength) // if it is refused, it has nothing to close
	switch earlier := b.sources[i]; {
	case b.reclaimed:
		return invalid("an interceptor sent BodyReader again after the request's end")
	case earlier.holders.Load() > 1:
		return invalid("an interceptor sent BodyReader again while it was in use")
	case !earlier.canReplay():
		return invalid("an interceptor sent BodyReader again, but it cannot Seek")
	default:
		x.source.takeOver(earlier)
		b.sources[i] = x.source
		return nil
	}
}

// reclaim waits for those that are ending, since a combined future completes as
// soon as it has told its sources to stop. One left running is its interceptor's.
// The caller must close the sources.
func (b *borrowers) reclaim() []*source {
	b.mu.Lock()
	exchanges, sources := b.exchanges, b.sources
	b.reclaimed = true
	b.mu.Unlock()
	for _, x := range exchanges {
		x.mu.Lock()
		ending := x.settled || x.aborted() != nil
		x.mu.Unlock()
		if ending {
			_, _ = x.wait()
		}
	}
	return sources
}

// finishIntercepted runs off the workers.
func (x *exchange) finishIntercepted(r *message.Response, err error) {
	if err == nil && r == nil {
		err = errors.New("an interceptor returned no response")
	}
	x.response, x.err, x.sent = r, err, true // what an interceptor did is unknown
	if c := x.consumer; c != nil {
		if err == nil && !c.pulls && x.aborted() == nil {
			x.response, err = c.replay(r)
		}
		c.stopCalls()
	}
	x.finish(fault.PhasePrepare, err)
}

// replay streams a response that an interceptor made, unless one has been
// streamed already. It returns the response as the last callback should see it.
func (c *consumer) replay(r *message.Response) (*message.Response, error) {
	head := *r
	head.Body = nil
	if err := c.deliverHead(&head, nil); errors.Is(err, errDeliveredOnce) {
		return r, nil
	} else if err != nil || c.onData == nil {
		return r, err
	}
	if len(r.Body) == 0 {
		return &head, nil
	}
	return &head, c.call(func() error { return c.onData(r.Body) })
}
