package test

import (
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp"
)

// bakery is site, and also sets the cookie that the query names.
func bakery(w http.ResponseWriter, r *http.Request) {
	for _, cookie := range r.URL.Query()["set"] {
		w.Header().Add("Set-Cookie", cookie)
	}
	site(w, r)
}

// cookies lists the cookies that reach the end of req, sorted.
func (e *env) cookies(c *Client, req *Request) string {
	e.Helper()
	sent := strings.Split(strings.Join(e.echoed(c, req).Header["Cookie"], "; "), "; ")
	slices.Sort(sent)
	return strings.Join(sent, " ")
}

func TestCookiesAreKeptOnlyInAJar(t *testing.T) {
	over(t, all, func(e *env) {
		url := named(e.serve(bakery).URL, "a.test")
		with, without := e.client(Config{Jar: must(cookiejar.New(nil))}), e.client(Config{})
		e.get(with, url+"/?set=a=1&set=b=2")
		e.get(without, url+"/?set=a=1")
		equal(e, "with a jar", e.cookies(with, &Request{URL: url}), "a=1 b=2")
		equal(e, "beside the caller's", e.cookies(with, &Request{URL: url, Header: asynchttp.NewHeader("Cookie", "c=3")}), "a=1 b=2 c=3")
		equal(e, "at another host", e.cookies(with, &Request{URL: strings.Replace(url, "a.test", "b.test", 1)}), "")
		equal(e, "without a jar", e.cookies(without, &Request{URL: url}), "")
	})
}

func TestCookiesBelongToTheHostHeader(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(bakery), e.client(Config{Jar: must(cookiejar.New(nil))})
		e.succeeds(c.Execute(&Request{URL: o.URL + "/?set=a=1", Header: asynchttp.NewHeader("Host", "a.test")}))
		for host, want := range map[string]string{"a.test": "a=1", "b.test": "", "": ""} {
			equal(e, "at Host "+host, e.cookies(c, &Request{URL: o.URL, Header: asynchttp.NewHeader("Host", host)}), want)
		}
	})
}

func TestACookieSetByARedirectReplacesTheOneThatWasSent(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(bakery), e.client(Config{Jar: must(cookiejar.New(nil))})
		url := o.URL + redirect(302, "/") + "&set=id="
		equal(e, "the caller's", e.cookies(c, &Request{URL: url + "2", Header: asynchttp.NewHeader("Cookie", "id=1; k=v")}), "id=2 k=v")
		equal(e, "the jar's", e.cookies(c, &Request{URL: url + "3"}), "id=3")
	})
}

func TestAPolicyChoosesAnotherJarOrNone(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(bakery), e.client(Config{Jar: must(cookiejar.New(nil))})
		mine := &Policy{Jar: must(cookiejar.New(nil))}
		e.get(c, o.URL+"/?set=a=1")
		equal(e, "no jar", e.cookies(c, &Request{URL: o.URL + "/?set=b=2", Policy: &Policy{Jar: asynchttp.NoCookies}}), "")
		equal(e, "a new jar", e.cookies(c, &Request{URL: o.URL + "/?set=c=3", Policy: mine}), "")
		equal(e, "that jar again", e.cookies(c, &Request{URL: o.URL, Policy: mine}), "c=3")
		equal(e, "the client's jar", e.cookies(c, &Request{URL: o.URL, Policy: &Policy{}}), "a=1")
		equal(e, "connections", o.accepted.Load(), 1)
	})
}

func TestAnOriginsHeaderCountsAsTheRequestsForCookies(t *testing.T) {
	over(t, plain, func(e *env) {
		o, jar := e.serve(bakery), must(cookiejar.New(nil))
		c := e.client(Config{Jar: jar, Origins: origins{o.URL: {Header: asynchttp.NewHeader("Cookie", "id=1; k=v", "Host", "a.test")}}})
		equal(e, "at first", e.cookies(c, &Request{URL: o.URL + "/?set=a=1"}), "id=1 k=v")
		equal(e, "beside the jar's", e.cookies(c, &Request{URL: o.URL + "/?set=id=2"}), "a=1 id=1 k=v")
		equal(e, "once one is replaced", e.cookies(c, &Request{URL: o.URL}), "a=1 id=2 k=v")
		equal(e, "under the request's own", e.cookies(c, &Request{URL: o.URL, Header: asynchttp.NewHeader("Cookie", "c=3")}), "a=1 c=3 id=2")
		equal(e, "at another Host", e.cookies(c, &Request{URL: o.URL, Header: asynchttp.NewHeader("Host", "b.test")}), "id=1 k=v")
	})
}

func TestACookieThatComesWithARefusedTokenIsKept(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Set-Cookie", "id=2")
			refusingFirstToken(w, r)
		})
		c := e.client(Config{Jar: must(cookiejar.New(nil)), Origins: origins{o.URL: {Token: numberedTokens()}}})
		equal(e, "cookies", e.cookies(c, &Request{URL: o.URL, Header: asynchttp.NewHeader("Cookie", "id=1; k=v")}), "id=2 k=v")
	})
}
