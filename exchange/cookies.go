package exchange

import (
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/cookie"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Cookies sends the cookies of Policy.Jar, and gives it those of each response.
// Defaults is the header that a layer below adds, for its Host and Cookie.
func Cookies(defaults field.List) Layer {
	host, standing := defaults.Get("Host"), defaults.Values("Cookie")
	return func(next Sender) Sender { return &cookies{next, host, standing} }
}

type cookies struct {
	next     Sender
	host     string
	standing []string // the Cookie values of a request that has none
}

func (l *cookies) Send(req *Request, to Receiver) {
	if req.Policy.Jar == nil {
		l.next.Send(req, to)
		return
	}
	s := &storing{relay: newRelay(req, to), site: l.site(req)}
	var stored []*http.Cookie
	dispatch.Try(func() error {
		stored = req.Policy.Jar.Cookies(s.site)
		return nil
	}, func(err error) {
		if err != nil {
			fail(to, fault.PhasePrepare, err)
		} else {
			l.next.Send(l.withCookies(req, stored), s)
		}
	})
}

// site is what the jar is told. As in net/http, a Host header names the site.
func (l *cookies) site(req *Request) *url.URL {
	site := req.URL.Standard()
	host, given := req.Header.Lookup("Host")
	if !given {
		host = l.host
	}
	if host, err := httpguts.PunycodeHostPort(host); err == nil && host != "" {
		site.Host = host
	}
	return site
}

// withCookies joins the jar's cookies to the caller's, in the one Cookie header
// that RFC 6265 allows.
func (l *cookies) withCookies(req *Request, stored []*http.Cookie) *Request {
	req = new(*req) // also with no cookies, since store changes the original while this is in use
	if len(stored) == 0 {
		return req
	}
	pairs := req.Header.Values("Cookie")
	if len(pairs) == 0 {
		pairs = unreplaced(l.standing, stored)
	}
	for _, c := range stored {
		if pair := cookie.Pair(c); pair != "" {
			pairs = append(pairs, pair)
		}
	}
	req.Header.Set("Cookie", strings.Join(pairs, "; "))
	return req
}

// unreplaced returns the pairs in some Cookie values whose names none of newer has.
func unreplaced(values []string, newer []*http.Cookie) (kept []string) {
	if len(values) == 0 {
		return nil
	}
	replaced := make(map[string]bool, len(newer))
	for _, c := range newer {
		replaced[c.Name] = true
	}
	for pair := range strings.SplitSeq(strings.Join(values, ";"), ";") {
		pair = strings.Trim(pair, " \t")
		if name, _, _ := strings.Cut(pair, "="); pair != "" && !replaced[strings.TrimRight(name, " \t")] {
			kept = append(kept, pair)
		}
	}
	return kept
}

// storing gives a response's cookies to the jar before anyone else sees it.
type storing struct {
	relay
	site *url.URL
}

func (s *storing) Head(head *Head) error {
	if _, sets := head.Header.Lookup("Set-Cookie"); !sets {
		return s.above.Head(head)
	}
	s.followUp(head, func(head *Head) (sendAgain, error) {
		s.store(head.Header.Values("Set-Cookie"))
		return nil, nil
	})
	return nil
}

// store also has the cookies replace the caller's of the same names, in anything
// that is sent next.
func (s *storing) store(lines []string) {
	var set []*http.Cookie
	for _, line := range lines {
		if c := cookie.Parse(line); c != nil {
			set = append(set, c)
		}
	}
	if len(set) == 0 {
		return
	}
	s.req.Policy.Jar.SetCookies(s.site, set)

	header := &s.req.Exchange.Request.Header // s.req may be a copy for this send
	if !header.Has(field.HasCookie) {
		return
	}
	kept := unreplaced(header.Values("Cookie"), set)
	header.Del("Cookie")
	if len(kept) > 0 {
		header.Add("Cookie", strings.Join(kept, "; "))
	}
}
