package cache

import (
	"crypto/tls"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

// entryOverhead is about what an entry's structures take, with its place in a Store.
const entryOverhead = 1200

// Response is what is kept of a response, and how it came.
type Response struct {
	codec.Response
	Decoded    bool
	RemoteAddr netip.AddrPort
	TLS        *tls.ConnectionState

	Body    []byte
	Trailer field.List
}

// Entry is a response with what the rules make of it. Once it is in a Store
// nothing may change it.
type Entry struct {
	Response

	key     Key
	variant Variant
	vary    []string

	asked                time.Time // when its request was sent
	born                 time.Time // when its age was 0
	lifetime             time.Duration
	neverStale           bool
	staleWhileRevalidate span
	staleIfError         span

	shown atomic.Pointer[agedHeader]
}

type agedHeader struct {
	seconds int64
	header  field.List
}

// Fetch is the facts of one request to a server.
type Fetch struct {
	Sent            Sent
	Asked, Answered time.Time
}

// NewEntry returns the entry for a response to q, and whether it may be stored
// (RFC 9111, section 3). Its Body and Trailer can be set later.
func NewEntry(q *Query, r Response, f Fetch) (e *Entry, storable bool) {
	var d directives
	for _, line := range r.Header.Values("Cache-Control") {
		d.add(line)
	}
	vary := slices.DeleteFunc(namesIn(r.Header, "Vary"), func(name string) bool { return name == "accept-encoding" })
	slices.Sort(vary)
	e = &Entry{
		Response: r, key: q.Key, vary: slices.Compact(vary), asked: f.Asked,
		staleWhileRevalidate: d.staleWhileRevalidate, staleIfError: d.staleIfError,
		neverStale: d.noCache || d.mustRevalidate || !q.private && (d.proxyRevalidate || d.sharedMaxAge.given),
	}
	explicit := e.setAge(&d, q.private, f)
	useful := e.ServesOthers(f.Answered) || e.hasValidator() || !e.neverStale && (explicit || d.staleIfError.given)
	storable = useful && !d.noStore && isStorableStatus(r.Status, explicit) && !f.Sent.elsewhere &&
		!slices.Contains(e.vary, "*") && q.canSelect(e.vary) && !f.Sent.changes(q, e.vary) &&
		(q.private || mayShare(q, &d, r.Header, f.Sent))

	// The key's strings are parts of a URL, whose text may hold a password.
	e.key.Origin.Host, e.key.Site, e.key.Target = strings.Clone(q.Key.Origin.Host), strings.Clone(q.Key.Site), strings.Clone(q.Key.Target)
	e.variant, e.Header = q.variant(e.vary, d.public), lasting(r.Header)
	return e, storable
}

// isStorableStatus leaves out partial content, and the failures that a retry could mend.
func isStorableStatus(status int, explicit bool) bool {
	switch status {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusNoContent, http.StatusMultipleChoices,
		http.StatusMovedPermanently, http.StatusPermanentRedirect, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusGone, http.StatusRequestURITooLong:
		return true
	case http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect:
		return explicit
	}
	return false
}

// mayShare holds the rules for a cache of many users.
func mayShare(q *Query, d *directives, response field.List, sent Sent) bool {
	_, setsCookie := response.Lookup("Set-Cookie") // its body may be for that new session
	switch {
	case d.private:
		return false
	case d.public:
		return true
	case q.hidden || sent.withOthers || setsCookie:
		return false
	}
	return !q.authorized || d.mustRevalidate || d.sharedMaxAge.given // section 3.5
}

// setAge follows sections 4.2.1 and 4.2.3, and reports whether the server gave a
// lifetime. None is guessed.
func (e *Entry) setAge(d *directives, private bool, f Fetch) (explicit bool) {
	date, err := http.ParseTime(e.Header.Get("Date"))
	if err != nil {
		date = f.Answered
	}
	first, _, _ := strings.Cut(e.Header.Get("Age"), ",")
	// A Date has whole seconds, so a fraction of one is no sign of age.
	apparent := min(f.Asked.Sub(date).Truncate(time.Second), forever)
	e.born = f.Asked.Add(-max(apparent, seconds(strings.TrimSpace(first))))

	expires, hasExpires := e.Header.Lookup("Expires")
	switch {
	case d.noCache:
	case d.sharedMaxAge.given && !private:
		e.lifetime = d.sharedMaxAge.Duration
	case d.maxAge.given:
		e.lifetime = d.maxAge.Duration
	case hasExpires:
		if at, err := http.ParseTime(expires); err == nil {
			e.lifetime = min(max(at.Sub(date), 0), forever)
		}
	default:
		return false
	}
	return true
}

// lasting leaves out what was meant for one connection, one moment or one caller.
func lasting(header field.List) field.List {
	perHop := make(map[string]bool)
	for _, name := range namesIn(header, "Connection") {
		perHop[name] = true
	}
	return header.Filter(func(name, _ string) bool {
		name = strings.ToLower(name)
		switch name {
		case "connection", "keep-alive", "transfer-encoding", "upgrade", "age", "set-cookie", "authentication-info":
			return false
		}
		return !strings.HasPrefix(name, "proxy-") && !perHop[name]
	})
}

func (e *Entry) size() int64 {
	size := entryOverhead + cap(e.Body) + len(e.key.Origin.Host) + len(e.key.Site) + len(e.key.Target) +
		len(e.variant.selectors) + len(e.variant.credentials)
	return int64(size + 2*e.Header.Size() + e.Trailer.Size()) // HeaderAt keeps a copy
}

// HeaderAt returns the header with the Age that it has then.
func (e *Entry) HeaderAt(now time.Time) field.List {
	age := int64(min(now.Sub(e.born), forever) / time.Second)
	shown := e.shown.Load()
	if shown == nil || shown.seconds != age {
		shown = &agedHeader{age, e.Header.WithDefaults(field.NewList("Age", strconv.FormatInt(age, 10)))}
		e.shown.Store(shown)
	}
	return shown.header
}
