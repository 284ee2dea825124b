package cache

import (
	"net/http"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp/internal/field"
)

// Use is what can be done with an entry.
type Use uint8

// The uses.
const (
	Ask             Use = iota // the server must be asked first
	Serve                      // as it is
	ServeAndRefresh            // and ask the server meanwhile
)

// UseFor says what e, which may be nil, can do for q (RFC 9111, sections 4.2 and 5.2.1).
func (e *Entry) UseFor(q *Query, now time.Time) Use {
	if e == nil || q.WantsOwnAnswer() {
		return Ask
	}
	wants, age := &q.wants, now.Sub(e.born)
	staleness := age + wants.minFresh.Duration - e.lifetime
	switch {
	case wants.maxAge.given && !wants.maxAge.covers(age):
		return Ask
	case staleness < 0:
		return Serve
	case e.neverStale:
		return Ask
	case wants.maxStale.covers(staleness):
		return Serve
	case wants.maxAge.given || wants.minFresh.given || wants.maxStale.given:
		return Ask
	case e.staleWhileRevalidate.covers(staleness):
		return ServeAndRefresh
	}
	return Ask
}

// ServesOthers reports whether a plain request could be given e without waiting for the server.
func (e *Entry) ServesOthers(now time.Time) bool { return e.UseFor(new(Query), now) != Ask }

// IsFailure reports whether stale-if-error covers a status (RFC 5861, section 4).
func IsFailure(status int) bool {
	return status == http.StatusInternalServerError || http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout
}

// StandsIn reports whether e, which may be nil, can take the place of a failure of q.
func (e *Entry) StandsIn(q *Query, now time.Time) bool {
	if e == nil || e.neverStale {
		return false
	}
	staleness := now.Sub(e.born) - e.lifetime
	return q.wants.staleIfError.covers(staleness) || e.staleIfError.covers(staleness) && !q.WantsOwnAnswer()
}

func (e *Entry) hasValidator() bool {
	return e.Header.Get("ETag") != "" || e.Header.Get("Last-Modified") != ""
}

// Conditional returns header with the fields that ask whether e, which may be nil,
// still holds. It reports whether there are any.
func (e *Entry) Conditional(header field.List) (field.List, bool) {
	if e == nil || !e.hasValidator() {
		return header, false
	}
	if tag := e.Header.Get("ETag"); tag != "" {
		header.Add("If-None-Match", tag)
	}
	if modified := e.Header.Get("Last-Modified"); modified != "" {
		header.Add("If-Modified-Since", modified)
	}
	return header, true
}

// Confirmed returns e's response as a 304 with that header leaves it (sections 3.2
// and 4.3.4). It is not ok if the 304 is about another.
func (e *Entry) Confirmed(notModified field.List) (_ Response, ok bool) {
	opaque := func(h field.List) string { return strings.TrimPrefix(h.Get("ETag"), "W/") }
	if theirs, ours := opaque(notModified), opaque(e.Header); theirs != "" && ours != "" && theirs != ours {
		return Response{}, false
	}
	updated := make(map[string]bool)
	update := notModified.Filter(func(name, _ string) bool {
		name = strings.ToLower(name)
		updated[name] = name != "content-length" && name != "content-encoding" && name != "content-range" // of the stored bytes
		return updated[name]
	})
	updated["date"] = true // the old one would age the response
	r := e.Response
	r.Header = e.Header.Filter(func(name, _ string) bool { return !updated[strings.ToLower(name)] })
	for name, value := range update.All() {
		r.Header.Add(name, value)
	}
	return r, true
}
