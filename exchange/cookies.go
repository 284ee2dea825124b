package exchange

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/field"
)

func (x *exchange) hasJar() bool { return x.policy.Jar != nil && x.policy.Jar != NoCookies }

// cookieURL is what the jar is told. As in net/http, a Host header names the site.
func (x *exchange) cookieURL() *url.URL {
	u := x.location.url()
	if x.head.Authority != x.location.authority {
		u.Host = x.head.Authority
	}
	return u
}

// addCookies joins the jar's cookies to the caller's, in the one Cookie header
// that RFC 6265 allows.
func (x *exchange) addCookies(traits field.Traits) {
	cookies := x.policy.Jar.Cookies(x.cookieURL())
	if len(cookies) == 0 {
		return
	}
	var pairs []string
	if traits&field.HasCookie != 0 {
		pairs = x.head.Header.Values("Cookie")
		x.head.Header.Del("Cookie")
	}
	for _, cookie := range cookies {
		// String quotes and cleans the value, and is empty for a bad name.
		if pair := (&http.Cookie{Name: cookie.Name, Value: cookie.Value, Quoted: cookie.Quoted}).String(); pair != "" {
			pairs = append(pairs, pair)
		}
	}
	x.head.Added.Add("Cookie", strings.Join(pairs, "; "))
}

// storeCookies gives r's cookies to the jar. They replace the caller's of the
// same names in anything that is sent next.
func (x *exchange) storeCookies(r *message.Response) {
	if !x.hasJar() {
		return
	}
	var cookies []*http.Cookie
	for _, line := range r.Header.Values("Set-Cookie") {
		if cookie, err := http.ParseSetCookie(line); err == nil {
			cookies = append(cookies, cookie)
		}
	}
	if len(cookies) == 0 {
		return
	}
	x.policy.Jar.SetCookies(x.cookieURL(), cookies)

	own := x.header.Values("Cookie")
	if own == nil {
		return
	}
	replaced := make(map[string]bool, len(cookies))
	for _, cookie := range cookies {
		replaced[cookie.Name] = true
	}
	kept := slices.DeleteFunc(strings.Split(strings.Join(own, "; "), ";"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return replaced[trimSpace(name)]
	})
	if x.header.Del("Cookie"); len(kept) > 0 {
		x.header.Add("Cookie", strings.Join(kept, ";"))
	}
}
