package exchange

import (
	"hash/maphash"
	"net/http"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/cache"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Cache keeps responses for all the origins of a client. It has two layers.
// [Cache.Layer] stands where a request has its credentials and its body is still
// to be decoded. [Cache.StaleIfError] stands above the retries, where a failure is
// final. Both are absent for a nil Cache.
type Cache struct {
	private  bool
	maxBytes int64

	mu         sync.Mutex // also guards what fetches share
	store      *cache.Store
	underWay   map[cache.Key]*fetches
	refreshing map[*cache.Entry]bool
	filling    int64 // bytes set aside for bodies that are arriving

	// unshared remembers the hashes of URLs whose last response served nobody else,
	// so that their requests do not wait for each other in vain.
	unshared [4096]uint64
	seed     maphash.Seed
}

// NewCache returns nil unless maxBytes is positive. A private cache is for one user.
func NewCache(maxBytes int64, private bool) *Cache {
	if maxBytes <= 0 {
		return nil
	}
	return &Cache{
		private: private, maxBytes: maxBytes, store: cache.NewStore(maxBytes),
		underWay: make(map[cache.Key]*fetches), refreshing: make(map[*cache.Entry]bool), seed: maphash.MakeSeed(),
	}
}

// Layer answers requests from the cache, and fills it. Signed says that a layer
// below may add credentials.
func (c *Cache) Layer(signed bool) Layer {
	if c == nil {
		return nil
	}
	return func(next Sender) Sender { return &caching{c, next, signed} }
}

type caching struct {
	*Cache
	next   Sender
	signed bool
}

// maxWaits is how often a request waits for another's fetch. The first may turn
// out to be for another variant, or be lost with its connection.
const maxWaits = 2

func (l *caching) Send(req *Request, to Receiver) {
	switch req.Method {
	case "GET":
		l.get(req, to, maxWaits)
	case "HEAD", "OPTIONS", "TRACE", "CONNECT":
		l.next.Send(req, to)
	default:
		l.next.Send(req, &invalidating{Receiver: to, cache: l.Cache, req: req})
	}
}

func (l *caching) get(req *Request, to Receiver, waits int) {
	q := cache.NewQuery(&req.URL, req.Header, cache.Circumstances{
		Private: l.private, Codings: uint8(req.codings()),
		Hidden: l.signed || req.PoolState != nil || req.access.proxyAnswer != "",
	})
	// Another proxy may lead to another site, or speak for another user.
	q.Bypass = q.Bypass || req.Length != 0 || req.Source != nil || req.OwnProxy
	if q.Bypass && !q.OnlyIfCached() {
		l.next.Send(req, to)
		return
	}

	now := time.Now()
	l.mu.Lock()
	stored, variant := l.store.Find(&q)
	use := stored.UseFor(&q, now)
	if use == cache.Ask && !q.OnlyIfCached() {
		l.missAndUnlock(&fetch{layer: l, req: req, query: q, variant: variant, stored: stored}, to, waits)
		return
	}
	var refresh *fetch
	if use == cache.ServeAndRefresh && !q.OnlyIfCached() && !l.refreshing[stored] && l.shared(q.Key, variant) == nil {
		refresh = &fetch{layer: l, req: req, query: q, variant: variant, stored: stored, refreshes: stored}
		l.refreshing[stored] = true
		refresh.register(true)
	}
	l.mu.Unlock()

	if refresh != nil {
		refresh.startApart(nil)
	}
	if use == cache.Ask || q.Bypass {
		answerUncached(req, to)
	} else {
		replayEntry(req.Exchange, stored, stored.HeaderAt(now), Timing{}, to)
	}
}

// missAndUnlock waits for a fetch that is under way, or starts f.
func (l *caching) missAndUnlock(f *fetch, to Receiver, waits int) {
	slot, hash := l.unsharedSlot(f.query.Key)
	share := waits > 0 && *slot != hash && !f.query.WantsOwnAnswer()
	if own := f.req.Timeouts; own != nil {
		f.timeouts = *own
		f.timeouts.Total = 0 // it covers a wait too
	}
	other := l.shared(f.query.Key, f.variant)
	if share && other != nil && other.timeouts == f.timeouts {
		other.joinAndUnlock(&cacheWaiter{req: f.req, to: to, waits: waits - 1})
		return
	}
	share = share && other == nil
	f.register(share)
	l.mu.Unlock()
	if share {
		f.startApart(to)
	} else {
		f.above = to
		f.send()
	}
}

func (c *Cache) unsharedSlot(key cache.Key) (slot *uint64, hash uint64) {
	hash = maphash.Comparable(c.seed, key)
	return &c.unshared[hash%uint64(len(c.unshared))], hash
}

// answerUncached is the answer to only-if-cached (RFC 9111, section 5.2.1.7).
func answerUncached(req *Request, to Receiver) {
	head := new(Head)
	head.Status, head.Proto = http.StatusGatewayTimeout, "HTTP/1.1"
	(&replay{exchange: req.Exchange, to: to}).start(head)
}

// invalidating receives the response to a request that may change its resource.
type invalidating struct {
	Receiver
	cache    *Cache
	req      *Request
	answered bool
}

func (i *invalidating) Head(head *Head) error {
	i.answered = true
	if head.Status < http.StatusBadRequest {
		i.invalidate(head.Header)
	}
	return i.Receiver.Head(head)
}

func (i *invalidating) End(result *Result) {
	if !i.answered && i.req.Exchange.sent { // the server may have acted on it
		i.invalidate(field.List{})
	}
	i.Receiver.End(result)
}

func (i *invalidating) invalidate(response field.List) {
	c, keys := i.cache, cache.Changed(&i.req.URL, i.req.Header, response)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		c.store.Invalidate(key)
		delete(c.underWay, key) // what they bring may be from before the change
	}
}
