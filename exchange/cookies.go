package exchange

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/cookie"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Cookies sends the cookies of Policy.Jar, and gives it those of each response.
func Cookies(next Sender) Sender {
	return SenderFunc(func(req *Request, to Receiver) {
		if req.Policy.Jar == nil {
			next.Send(req, to)
			return
		}
		s := &storing{relay: newRelay(req, to), site: cookieSite(req)}
		var cookies []*http.Cookie
		dispatch.Try(func() error {
			cookies = req.Policy.Jar.Cookies(s.site)
			return nil
		}, func(err error) {
			if err != nil {
				fail(to, fault.PhasePrepare, err)
			} else {
				next.Send(withCookies(req, cookies), s)
			}
		})
	})
}

// cookieSite is what the jar is told. As in net/http, a Host header names the site.
func cookieSite(req *Request) *url.URL {
	site := req.URL.Standard()
	if host, err := httpguts.PunycodeHostPort(req.Header.Get("Host")); err == nil && host != "" {
		site.Host = host
	}
	return site
}

// withCookies joins the jar's cookies to the caller's, in the one Cookie header
// that RFC 6265 allows.
func withCookies(req *Request, cookies []*http.Cookie) *Request {
	req = new(*req) // also with no cookies, since store changes the original while this is in use
	if len(cookies) == 0 {
		return req
	}
	pairs := req.Header.Values("Cookie")
	for _, c := range cookies {
		if pair := cookie.Pair(c); pair != "" {
			pairs = append(pairs, pair)
		}
	}
	req.Header.Set("Cookie", strings.Join(pairs, "; "))
	return req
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
	var cookies []*http.Cookie
	replaced := make(map[string]bool, len(lines))
	for _, line := range lines {
		if c := cookie.Parse(line); c != nil {
			cookies, replaced[c.Name] = append(cookies, c), true
		}
	}
	if len(cookies) == 0 {
		return
	}
	s.req.Policy.Jar.SetCookies(s.site, cookies)

	header := &s.req.Header
	if !header.Has(field.HasCookie) {
		return
	}
	kept := slices.DeleteFunc(strings.Split(strings.Join(header.Values("Cookie"), "; "), ";"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return replaced[strings.Trim(name, " \t")]
	})
	header.Del("Cookie")
	if len(kept) > 0 {
		header.Add("Cookie", strings.TrimSpace(strings.Join(kept, ";")))
	}
}
