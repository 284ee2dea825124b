package test

import (
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

var roomyCache = asynchttp.Cache{MaxBytes: 8 << 20}

// cacheable has handler's responses carry the Cache-Control of the query's cc, or a minute's life.
func cacheable(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", cmp.Or(r.URL.Query().Get("cc"), "max-age=60"))
		handler(w, r)
	}
}

func TestEveryWayToSendFillsTheCacheAndIsServedFromIt(t *testing.T) {
	over(t, all, func(e *env) {
		for name, fetch := range fetchers {
			for _, size := range []int{0, 10, 1 << 20} {
				o, c := e.serve(cacheable(site)), e.client(Config{Cache: roomyCache})
				for range 3 {
					content, err := fetch(e.Context(), c, fmt.Sprint(o.URL, "/bytes?n=", size))
					e.check(err)
					equal(e, name+" gets the body", content == string(patterned(size)), true)
				}
				equal(e, name+": requests served", o.requests.Load(), 1)
			}
		}
	})
}

func TestCachedSurvivesRedirectsInterceptorsAndACallersChanges(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(cacheable(site))
		pass := func(req *Request, next func(*Request) *Future) *Future { return next(req) }
		for _, hooks := range []Hooks{{}, {Interceptors: []asynchttp.Interceptor{pass}}} {
			c, url := e.client(Config{Cache: roomyCache, Hooks: hooks}), o.URL+redirect(301, "/bytes?n=100")
			for i := range 3 {
				r := e.get(c, url)
				equal(e, "Cached", r.Cached, i > 0)
				equal(e, "body", string(r.Body), string(patterned(100)))
				equal(e, "Cache-Control", r.Header.Get("Cache-Control"), "max-age=60")
				equal(e, "TLS", r.TLS != nil, e.tls)
				clear(r.Body)
				r.Header.Set("Cache-Control", "changed")
				r.Release()
			}
			r, body, err := c.Open(&Request{URL: url})
			e.check(err)
			e.check(body.Close())
			equal(e, "Cached from Open", r.Cached, true)
		}
		equal(e, "requests served", o.requests.Load(), 4)
	})
}

func TestEachWayOfDecodingGetsItsOwnFormOfABody(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(cacheable(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("ETag", `"1"`)
			if r.Header.Get("If-None-Match") != "" {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			zipper := gzip.NewWriter(w)
			fmt.Fprint(zipper, "plain")
			zipper.Close()
		}))
		c := e.client(Config{Cache: roomyCache})
		for _, url := range []string{o.URL, o.URL, o.URL + "?cc=no-cache", o.URL + "?cc=no-cache"} {
			decoded := e.get(c, url)
			equal(e, "decoded", string(decoded.Body)+decoded.Header.Get("Content-Encoding"), "plain")
			equal(e, "through RoundTrip", must(fetchers["RoundTrip"](e.Context(), c, url)), "plain")
			raw := e.succeeds(c.Execute(&Request{URL: url, Policy: &Policy{BodyMode: asynchttp.Raw}}))
			equal(e, "raw", string(raw.Body[:2])+raw.Header.Get("Content-Encoding"), "\x1f\x8bgzip")
		}
		equal(e, "requests served", o.requests.Load(), 3+6)
	})
}

type userKey struct{}

type signingTransport struct{ next http.RoundTripper }

func (t signingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("X-User", req.Context().Value(userKey{}).(string))
	return t.next.RoundTrip(req)
}

func TestNoUserGetsAnothersBodyHoweverTheyAreIdentified(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(cacheable(func(w http.ResponseWriter, r *http.Request) {
			user, _, _ := r.BasicAuth()
			fmt.Fprint(w, user, r.Header.Get("X-User"), r.Header.Get("Cookie"), r.Host, r.RemoteAddr)
		}))
		fromContext := Hooks{BeforeSend: func(out *asynchttp.Outgoing) error {
			out.Header.Set("X-User", out.Context.Value(userKey{}).(string))
			return nil
		}}
		for name, c := range map[string]struct {
			cfg Config
			as  func(req *Request, user string)
		}{
			"header":    {as: func(req *Request, user string) { req.Header.Set("X-User", user) }},
			"Host":      {as: func(req *Request, user string) { req.Header.Set("Host", user) }},
			"userinfo":  {as: func(req *Request, user string) { req.URL = strings.Replace(req.URL, "//", "//"+user+"@", 1) }},
			"PoolState": {as: func(req *Request, user string) { req.PoolState = user }},
			"jar": {as: func(req *Request, user string) {
				req.Policy = &Policy{Jar: must(cookiejar.New(nil))}
				req.Policy.Jar.SetCookies(must(url.Parse(o.URL)), []*http.Cookie{{Name: "user", Value: user}})
			}},
			"own proxy":  {as: func(req *Request, _ string) { req.Policy = &Policy{Proxy: asynchttp.NoProxy} }},
			"BeforeSend": {cfg: Config{Hooks: fromContext}},
			"Transport":  {cfg: Config{Origins: limited(asynchttp.Origin{Transport: signingTransport{e.client(Config{})}})}},
		} {
			c.cfg.Cache = roomyCache
			client := e.client(c.cfg)
			for _, user := range []string{"ann", "bob"} {
				req := &Request{Context: context.WithValue(e.Context(), userKey{}, user), URL: o.URL + "?cc=s-maxage=60"}
				if c.as != nil {
					c.as(req, user)
				}
				equal(e, name+": Cached for "+user, e.succeeds(client.Execute(req)).Cached, false)
			}
		}
	})
}

func TestASharedMissSurvivesTheCancelOfAnyKindOfCaller(t *testing.T) {
	over(t, all, func(e *env) {
		for name, fetch := range fetchers {
			arrived, answer := make(chan struct{}, 9), make(chan struct{})
			o := e.serve(cacheable(func(w http.ResponseWriter, r *http.Request) {
				arrived <- struct{}{}
				<-answer
				fmt.Fprint(w, "shared")
			}))
			c := e.client(Config{Cache: roomyCache, BodyMode: asynchttp.Raw}) // RoundTrip then decodes as the rest do
			ctx, cancel := context.WithCancel(e.Context())
			first := background(func() error { _, err := fetch(ctx, c, o.URL); return err })
			receive(e, arrived)
			second := c.Execute(&Request{URL: o.URL})
			cancel()
			e.fetchFailed(name, receive(e, first), context.Canceled, asynchttp.PhaseHead, true)
			close(answer)
			equal(e, name+": body", string(e.succeeds(second).Body), "shared")
			equal(e, name+": requests served", o.requests.Load(), 1)
		}
	})
}

func TestAnEndlessStreamFlowsToEachOfItsCallers(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(cacheable(site)), e.client(Config{Cache: roomyCache})
		for range 2 {
			_, body, err := c.Open(&Request{URL: o.URL + "/partial"})
			e.check(err)
			defer body.Close()
			must(io.ReadFull(body, make([]byte, len("partial"))))
		}
	})
}

func TestACallerWhoDoesNotReadHoldsUpNoOther(t *testing.T) {
	over(t, all, func(e *env) {
		const size = 3 << 20
		o := e.serve(cacheable(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(size))
			_, _ = io.CopyN(w, new(pattern), size)
		}))
		c := e.client(Config{Cache: roomyCache})
		_, body, err := c.Open(&Request{URL: o.URL})
		e.check(err)
		equal(e, "the second body", string(e.get(c, o.URL).Body) == string(patterned(size)), true)
		equal(e, "the first body", must(readAndClose(body)) == string(patterned(size)), true)
	})
}

func TestADeadKeptConnectionIsResentBeforeAStaleResponseIsUsed(t *testing.T) {
	over(t, plain, func(e *env) {
		var version atomic.Int32
		s := e.script(func(c *faulty.Conn) {
			c.Request()
			if n := version.Add(1); n < 3 {
				c.Trickle(fmt.Sprint("HTTP/1.1 200 OK\r\nCache-Control: max-age=0, stale-if-error=60\r\nContent-Length: 1\r\n\r\n", n))
				c.Request()
			}
		})
		c := e.client(Config{Cache: roomyCache})
		for _, want := range []string{"1 false", "2 false", "2 true"} {
			r := e.get(c, s.URL)
			equal(e, "body and Cached", fmt.Sprint(string(r.Body), " ", r.Cached), want)
		}
	})
}

func TestAHitRespectsMaxBodyBytes(t *testing.T) {
	over(t, plain, func(e *env) {
		o, c := e.serve(cacheable(site)), e.client(Config{Cache: roomyCache})
		e.get(c, o.URL+"/bytes?n=100")
		e.endsIn(c.Execute(&Request{URL: o.URL + "/bytes?n=100", Policy: &Policy{MaxBodyBytes: 99}}), asynchttp.ErrBodyTooLarge)
	})
}
