package cache

import (
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Key names a resource.
type Key struct {
	Origin location.Origin
	Site   string // the Host header
	Target string
}

// KeyOf returns the key of u for a request with that header.
func KeyOf(u *location.URL, header field.List) Key {
	key := Key{u.Origin, u.Authority, u.Target}
	if header.Has(field.HasHost) {
		for _, site := range header.Values("Host") {
			if site != "" { // the last is the one that is sent
				key.Site = strings.ToLower(site)
			}
		}
	}
	return key
}

// Changed returns the resources that an unsafe request changes, given the header
// of its response (RFC 9111, section 4.4).
func Changed(u *location.URL, request, response field.List) []Key {
	keys := []Key{KeyOf(u, request)}
	for _, name := range []string{"Location", "Content-Location"} {
		if reference := response.Get(name); reference != "" {
			if _, other, err := u.Resolve(reference); err == nil && other.Origin == u.Origin {
				keys = append(keys, KeyOf(&other, request))
			}
		}
	}
	return keys
}

// Variant tells the entries of one resource apart.
type Variant struct {
	codings     uint8
	selectors   string // the request's values for what the response varies by
	owned       bool   // it is only for requests with these credentials
	credentials string
}

func (v Variant) forAll() Variant {
	v.owned, v.credentials = false, ""
	return v
}

// Circumstances is what the rules must know of a request beside its URL and header.
type Circumstances struct {
	Private bool  // the client acts for one user
	Hidden  bool  // it may gain fields, or a user's identity, after it has passed the cache
	Codings uint8 // differs between requests whose bodies are decoded differently
}

// Query is a GET as the rules see it.
type Query struct {
	Key Key
	// Bypass says that the cache has no part in it: it asks for that, or for a
	// range, or has conditions of its own.
	Bypass bool

	header                      field.List
	wants                       directives
	credentials                 string
	codings                     uint8
	private, hidden, authorized bool
}

// NewQuery describes a request.
func NewQuery(u *location.URL, header field.List, c Circumstances) Query {
	q := Query{Key: KeyOf(u, header), header: header, codings: c.Codings, private: c.Private, hidden: c.Hidden}
	controlled, pragma := false, false
	for name, value := range header.All() {
		switch {
		case field.Is(name, "Cache-Control"):
			controlled = true
			q.wants.add(value)
		case field.Is(name, "Pragma"):
			pragma = pragma || field.Is(value, "no-cache")
		case field.Is(name, "Authorization"):
			q.authorized = true
		case field.HasPrefix(name, "If-"), field.Is(name, "Range"), field.Is(name, "Upgrade"):
			q.Bypass = true
		}
	}
	q.wants.noCache = q.wants.noCache || pragma && !controlled
	q.Bypass = q.Bypass || q.wants.noStore
	if !q.private {
		q.credentials = credentialsIn(header)
	}
	return q
}

// OnlyIfCached reports whether the request must not be sent.
func (q *Query) OnlyIfCached() bool { return q.wants.onlyIfCached }

// WantsOwnAnswer reports whether no other request's answer could be new enough.
func (q *Query) WantsOwnAnswer() bool {
	return q.wants.noCache || q.wants.maxAge.given && q.wants.maxAge.Duration == 0
}

// variant treats every response as varying by Accept-Encoding, since one that
// fails to say so would be unreadable to the next request.
func (q *Query) variant(vary []string, public bool) Variant {
	v := Variant{codings: q.codings}
	if len(vary) > 0 || q.header.Has(field.HasEncodingChoice) {
		selectors := appendValues(make([]byte, 0, 256), q.header, "accept-encoding")
		for _, name := range vary {
			selectors = appendValues(selectors, q.header, name)
		}
		v.selectors = string(selectors)
	}
	if !public && !q.private {
		v.owned, v.credentials = true, q.credentials
	}
	return v
}

// appendValues is unambiguous, since no value holds a control character but tab.
func appendValues(dst []byte, header field.List, name string) []byte {
	dst = append(dst, name...)
	for n, value := range header.All() {
		if field.Is(n, name) {
			dst = append(append(dst, 0), value...)
		}
	}
	return append(dst, '\n')
}

// canSelect reports whether the values that q will be sent with are known for those fields.
func (q *Query) canSelect(vary []string) bool {
	return !q.hidden || !slices.ContainsFunc(vary, func(name string) bool {
		_, given := q.header.Lookup(name)
		return !q.private || !given && !namesTheUser(name)
	})
}

func namesTheUser(name string) bool { return name == "authorization" || name == "cookie" }

// SentAs takes note of the request as it really left, where it may have been changed
// after it passed the cache.
func (q *Query) SentAs(site string, header field.List) Sent {
	return Sent{
		known: true, header: header, elsewhere: !strings.EqualFold(site, q.Key.Site),
		withOthers: credentialsIn(header) != q.credentials,
	}
}

// Sent is how a request left. The zero value means as the cache saw it.
type Sent struct {
	header     field.List
	known      bool
	elsewhere  bool // to another site
	withOthers bool // other credentials
}

// changes reports whether any of those fields left with another value than q's.
func (s Sent) changes(q *Query, vary []string) bool {
	return s.known && slices.ContainsFunc(vary, func(name string) bool {
		given := q.header.Values(name)
		constant := name == "user-agent" && given == nil || q.private && namesTheUser(name)
		return !constant && !slices.Equal(given, s.header.Values(name))
	})
}
