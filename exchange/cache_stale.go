package exchange

import (
	"errors"
	"time"

	"github.com/asynchttp/asynchttp/internal/cache"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// StaleIfError gives a stored response in the place of a failure, where the
// response or the request allows that (RFC 5861, section 4).
func (c *Cache) StaleIfError() Layer {
	if c == nil {
		return nil
	}
	return func(next Sender) Sender {
		return SenderFunc(func(req *Request, to Receiver) {
			next.Send(req, &rescuing{relay: newRelay(req, to), cache: c})
		})
	}
}

// rescuing receives a request's outcome after all its resends and retries.
type rescuing struct {
	relay
	cache    *Cache
	answered bool
}

func (r *rescuing) Head(head *Head) error {
	r.answered = true
	if step := r.rescue(head.missed, cache.IsFailure(head.Status)); step != nil {
		r.followUp(head, func(*Head) (sendAgain, error) { return step, nil })
		return nil
	}
	return r.above.Head(head)
}

func (r *rescuing) End(result *Result) {
	// A request that we refuse is not the server's failure.
	failed := !r.answered && result.Phase != fault.PhasePrepare && !errors.Is(result.Err, fault.ErrAddrRefused)
	if step := r.rescue(result.missed, failed); step != nil {
		last := *result
		r.req.Exchange.Go(func() { step(&last) })
		return
	}
	r.Receiver.End(result)
}

// rescue returns the step that gives the stored response, or nil.
func (r *rescuing) rescue(q *cache.Query, failed bool) sendAgain {
	if !failed || q == nil || r.req.Exchange.Aborted() != nil {
		return nil
	}
	now := time.Now()
	r.cache.mu.Lock()
	stored, _ := r.cache.store.Find(q)
	r.cache.mu.Unlock()
	if !stored.StandsIn(q, now) {
		return nil
	}
	return func(last *Result) { replayEntry(r.req.Exchange, stored, stored.HeaderAt(now), last.Timing, r.above) }
}
