package exchange

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp/internal/cache"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

// maxUnannounced bounds what is kept of a body of unknown length, which may never end.
const maxUnannounced = 32 << 20

// fetch is a request that the cache sends. It passes the response up as it comes,
// and stores it once it is whole.
type fetch struct {
	layer     *caching
	req       *Request
	above     Receiver
	query     cache.Query
	variant   cache.Variant // that the response is expected to have
	stored    *cache.Entry  // what the cache had, or nil
	refreshes *cache.Entry  // stored, if it is fetched again for no caller

	// These are the owner's.
	facts       cache.Fetch
	conditional bool
	notModified *Head        // a 304, which stays here
	entry       *cache.Entry // being filled, or nil
	reserved    int64        // its part of Cache.filling

	sharing // under the cache's lock
}

func (f *fetch) send() {
	req := *f.req
	req.Header, f.conditional = f.stored.Conditional(req.Header)
	f.facts.Asked = time.Now()
	f.layer.next.Send(&req, f)
}

func (f *fetch) Head(head *Head) error {
	f.facts.Answered, head.missed = time.Now(), f.missed()
	// The time that a request spent in our own queues does not age its response.
	f.facts.Asked = f.facts.Asked.Add(min(head.Timing.Lease, f.facts.Answered.Sub(f.facts.Asked)))
	if head.rewriter != nil {
		f.facts.Sent = f.query.SentAs(head.rewriter.sentAs())
	}
	if f.conditional && head.Status == http.StatusNotModified {
		f.notModified = new(*head)
		return nil
	}
	response := cache.Response{Response: head.Response, Decoded: head.Decoded, RemoteAddr: head.RemoteAddr, TLS: head.TLS}
	entry, storable := cache.NewEntry(&f.query, response, f.facts)
	storable = storable && showsItsEnd(head) && head.Length <= f.layer.maxBytes/2 &&
		!field.HasPrefix(head.Header.Get("Content-Type"), "text/event-stream")

	c := f.layer
	c.mu.Lock()
	if head.Status < http.StatusInternalServerError && head.Status != http.StatusTooManyRequests {
		f.supersede(entry, storable)
	}
	if storable && f.reserve(max(head.Length, 0)) {
		f.entry = entry
	}
	f.answered(head, f.entry != nil && entry.ServesOthers(f.facts.Answered))
	c.mu.Unlock()
	return f.above.Head(head)
}

// showsItsEnd is false of a body that ends with its connection, as one that is cut off does.
func showsItsEnd(head *Head) bool {
	return head.Length != codec.UnknownLength || head.framed || head.Decoded || head.Proto == "HTTP/2.0" ||
		slices.ContainsFunc(head.Header.Values("Transfer-Encoding"), namesChunked)
}

func namesChunked(codings string) bool { return strings.Contains(strings.ToLower(codings), "chunked") }

// supersede is told of the server's new answer. It needs the lock.
func (f *fetch) supersede(entry *cache.Entry, storable bool) {
	c := f.layer
	if f.stored != nil && !storable {
		c.store.Remove(f.stored)
	}
	switch slot, hash := c.unsharedSlot(f.query.Key); {
	case !storable || !entry.ServesOthers(f.facts.Answered):
		*slot = hash
	case *slot == hash:
		*slot = 0
	}
}

// reserve sets size bytes aside for the body in all, if there is room. It needs the lock.
func (f *fetch) reserve(size int64) bool {
	c := f.layer
	fits := c.filling-f.reserved+size <= c.maxBytes
	if fits {
		c.filling, f.reserved = c.filling-f.reserved+size, size
	}
	return fits
}

func (f *fetch) Space() []byte { return f.above.Space() }

func (f *fetch) Data(p []byte) error {
	if f.notModified != nil {
		return nil
	}
	if e := f.entry; e != nil && (len(p) <= cap(e.Body)-len(e.Body) || f.grow(int64(len(e.Body)+len(p)))) {
		e.Body = append(e.Body, p...)
	}
	return f.above.Data(p)
}

// grow makes room for a body of that size, or gives up on storing it.
func (f *fetch) grow(size int64) bool {
	c, e := f.layer, f.entry
	room := e.Length
	if room == codec.UnknownLength {
		room = min(2*size, c.maxBytes/2, maxUnannounced)
	}
	c.mu.Lock()
	fits := size <= room && f.reserve(room)
	if !fits {
		f.entry = nil
		f.reserve(0)
		f.supersede(e, false)
		f.dismiss(false)
	}
	c.mu.Unlock()
	if fits {
		e.Body = append(make([]byte, 0, room), e.Body...)
	}
	return fits
}

// Paused lets no caller hold up the others. What it is sent meanwhile is no more
// than the cache would keep.
func (f *fetch) Paused() bool { return f.above.Paused() && !f.awaited() }

func (f *fetch) End(result *Result) {
	if f.notModified != nil && result.Err == nil {
		timing := result.Timing
		f.req.Exchange.Go(func() { f.confirm(timing) })
		return
	}
	e := f.entry
	if e == nil || result.Err != nil || e.Length != codec.UnknownLength && e.Length != int64(len(e.Body)) {
		f.finish(nil, result.loss.kind != other)
	} else {
		if cap(e.Body) > len(e.Body) {
			e.Body = bytes.Clone(e.Body)
		}
		e.Trailer = result.Trailer
		f.finish(e, true)
	}
	result.missed = f.missed()
	f.above.End(result)
}

// missed returns what StaleIfError needs, or nil if there is nothing to fall back on.
func (f *fetch) missed() *cache.Query {
	if f.stored == nil {
		return nil
	}
	return &f.query
}

// confirm gives the stored response in the place of a 304.
func (f *fetch) confirm(timing Timing) {
	head, c := f.notModified, f.layer
	response, ok := f.stored.Confirmed(head.Header)
	if !ok {
		c.mu.Lock()
		c.store.Remove(f.stored)
		c.mu.Unlock()
		f.stored, f.notModified = nil, nil
		f.send()
		return
	}
	response.RemoteAddr, response.TLS = head.RemoteAddr, head.TLS
	entry, storable := cache.NewEntry(&f.query, response, f.facts)
	c.mu.Lock()
	f.supersede(entry, storable)
	c.mu.Unlock()
	if storable {
		f.finish(entry, true)
	} else {
		f.finish(nil, false)
	}
	header := entry.HeaderAt(f.facts.Answered)
	for _, cookie := range head.Header.Values("Set-Cookie") {
		header.Add("Set-Cookie", cookie)
	}
	replayEntry(f.req.Exchange, entry, header, timing, f.above)
}

// finish stores entry, unless that is nil or its resource has changed meanwhile.
// Again says whether the waiters have reason to share another fetch.
func (f *fetch) finish(entry *cache.Entry, again bool) {
	c := f.layer
	c.mu.Lock()
	defer c.mu.Unlock()
	f.reserve(0)
	if entry != nil && c.underWay[f.query.Key] == f.siblings {
		if f.stored != nil {
			c.store.Remove(f.stored)
		}
		c.store.Put(entry)
	}
	f.unregister(again)
}
