package exchange

import (
	"container/list"
	"time"

	"github.com/asynchttp/asynchttp/internal/cache"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// Requests that miss together share one fetch. Its first caller gets the response
// as it comes. The others wait until it is stored and then ask the cache again, so
// the rules alone decide who gets what, and a failure is each one's own to mend.

const (
	// sharePatience is how long a fetch keeps others waiting, as nginx's
	// proxy_cache_lock_timeout does. Then each sends its own request.
	sharePatience = 5 * time.Second
	// streamPatience takes its place once a body of unknown length has begun,
	// since that may be a stream.
	streamPatience = 250 * time.Millisecond
)

// fetches is those under way for one resource since it last changed.
type fetches struct {
	count  int
	shared map[cache.Variant]*fetch // that others may wait for
}

// sharing is the part of a fetch that others see.
type sharing struct {
	siblings *fetches
	timeouts Timeouts    // the request's own, which a waiter must have too
	waiters  list.List   // of *cacheWaiter
	patience *time.Timer // may be nil
	producer Control     // once the head has come
	apart    *Exchange   // its own, if it is shared
	finished bool
	// orphaned is set once its first caller has left, to why the latest caller did.
	// If the fetch is stopped, that tells a breaker a timeout from a cancel.
	orphaned error
}

// cacheWaiter is a request that waits for another's fetch.
type cacheWaiter struct {
	req   *Request
	to    Receiver
	waits int           // that it has left
	place *list.Element // nil once it has left
}

// The methods from here to dismiss need the cache's lock.

// shared returns the fetch that a request for that variant can wait for, or nil.
func (c *Cache) shared(key cache.Key, variant cache.Variant) *fetch {
	if all := c.underWay[key]; all != nil {
		return all.shared[variant]
	}
	return nil
}

func (f *fetch) register(share bool) {
	c, key := f.layer, f.query.Key
	if c.underWay[key] == nil {
		c.underWay[key] = &fetches{shared: make(map[cache.Variant]*fetch)}
	}
	f.siblings = c.underWay[key]
	f.siblings.count++
	if share {
		f.siblings.shared[f.variant] = f
	}
}

func (f *fetch) unregister(again bool) {
	f.finished = true
	delete(f.layer.refreshing, f.refreshes)
	f.dismiss(again)
	f.siblings.count--
	if c := f.layer; f.siblings.count == 0 && c.underWay[f.query.Key] == f.siblings {
		delete(c.underWay, f.query.Key)
	}
}

func (f *fetch) joinAndUnlock(w *cacheWaiter) {
	w.place = f.waiters.PushBack(w)
	if f.patience == nil {
		f.losePatienceIn(sharePatience)
	}
	producer := f.producer
	w.req.Exchange.pinned.Store(true)
	x := w.req.Exchange
	f.layer.mu.Unlock()
	if producer != nil {
		producer.Wake()
	}
	x.OnAbort(func(reason error) { f.giveUp(w, reason) })
}

func (f *fetch) losePatienceIn(wait time.Duration) {
	f.patience = time.AfterFunc(wait, func() {
		f.layer.mu.Lock()
		defer f.layer.mu.Unlock()
		f.dismiss(false)
	})
}

// answered is told of the head, and whether the response will serve the waiters.
func (f *fetch) answered(head *Head, worthWaiting bool) {
	f.producer = head.Control
	if !worthWaiting {
		f.dismiss(false)
	} else if head.Length == codec.UnknownLength && f.siblings.shared[f.variant] == f {
		if f.patience != nil {
			f.patience.Stop()
		}
		f.losePatienceIn(streamPatience)
	}
}

// dismiss has the waiters ask the cache again, and takes no more. Unless again is
// set, those that miss send their own requests.
func (f *fetch) dismiss(again bool) {
	if f.siblings.shared[f.variant] == f {
		delete(f.siblings.shared, f.variant)
	}
	if f.patience != nil {
		f.patience.Stop()
	}
	for f.waiters.Len() > 0 {
		w := f.waiters.Remove(f.waiters.Front()).(*cacheWaiter)
		w.place = nil
		if !again {
			w.waits = 0
		}
		w.req.Exchange.Go(func() { f.layer.get(w.req, w.to, w.waits) })
	}
	if x, reason := f.apart, f.orphaned; reason != nil && !f.finished {
		x.Go(func() { x.Abort(reason) })
	}
}

func (f *fetch) giveUp(w *cacheWaiter, reason error) {
	f.layer.mu.Lock()
	defer f.layer.mu.Unlock()
	if w.place == nil {
		return
	}
	f.waiters.Remove(w.place)
	w.place = nil
	if f.orphaned != nil && f.waiters.Len() == 0 {
		f.orphaned = reason
		f.dismiss(false)
	}
	w.req.Exchange.Go(func() { fail(w.to, fault.PhaseLease, reason) })
}

func (f *fetch) awaited() bool {
	f.layer.mu.Lock()
	defer f.layer.mu.Unlock()
	return f.waiters.Len() > 0
}

// goesOn is told why the first caller wants no more. It reports whether others
// do. If not, none can join, and the caller must stop the fetch.
func (f *fetch) goesOn(reason error) bool {
	f.layer.mu.Lock()
	defer f.layer.mu.Unlock()
	if f.waiters.Len() > 0 {
		f.orphaned = reason
	} else if f.orphaned == nil {
		f.dismiss(false)
	}
	return f.orphaned != nil
}
