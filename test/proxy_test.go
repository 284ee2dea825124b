package test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
	"github.com/asynchttp/asynchttp/test/internal/pki"
	"github.com/asynchttp/asynchttp/test/internal/proxy"
)

var proxyUser = url.UserPassword("ann", "p@ss:"+secret)

func fixedProxy(rawURL string) func(*url.URL) (*url.URL, error) {
	return func(*url.URL) (*url.URL, error) { return url.Parse(rawURL) }
}

// throughEachProxy runs test with each kind of proxy. An HTTP proxy forwards
// HTTP/1.1 in clear, and everything else is tunnelled.
func throughEachProxy(t *testing.T, user *url.Userinfo, test func(e *env, p *proxy.Proxy, tunnelled bool)) {
	over(t, all, func(e *env) {
		e.run("http", func(e *env) { test(e, proxy.HTTP(e, nil, user), e.tls || e.http2) })
		e.run("https", func(e *env) { test(e, proxy.HTTP(e, serverTLS(), user), e.tls || e.http2) })
		e.run("socks5", func(e *env) { test(e, proxy.SOCKS5(e, user), true) })
	})
}

func TestAProxyCarriesRequestsAndKeepsItsCredentials(t *testing.T) {
	throughEachProxy(t, proxyUser, func(e *env, p *proxy.Proxy, tunnelled bool) {
		// The client's own resolver does not know this name: the proxy must be given it.
		o := e.serve(site)
		target := named(o.URL, "behind.invalid")
		c := e.client(Config{Proxy: p.As(proxyUser)})
		body := patterned(300_000)
		for range 2 {
			resp := e.succeeds(c.Execute(&Request{Method: "POST", URL: target + "/a?b#c", Body: body}))
			saw := e.sighting(resp.Body)
			equal(e, "Proto", resp.Proto, e.proto())
			equal(e, "the body is intact", bytes.Equal(saw.Body, body), true)
			equal(e, "request", e.scheme()+"://"+saw.Host+saw.Target, target+"/a?b")
			equal(e, "the origin sees Proxy-Authorization", saw.Header.Get("Proxy-Authorization"), "")
		}
		want := fmt.Sprintf("[POST %s/a?b POST %[1]s/a?b]", target)
		if tunnelled {
			want = "[CONNECT " + named(o.Addr, "behind.invalid") + "]"
		}
		equal(e, "asked", fmt.Sprint(p.Asked()), want)
		equal(e, "connections", p.Accepted(), 1)
	})
}

func TestTheProxyIsPartOfTheRoute(t *testing.T) {
	throughEachProxy(t, nil, func(e *env, p *proxy.Proxy, _ bool) {
		o, c := e.serve(site), e.client(Config{Proxy: p.As(nil)})
		for _, policy := range []*Policy{nil, {Proxy: asynchttp.NoProxy}, {Proxy: proxy.SOCKS5(e, nil).As(nil)}} {
			for _, reused := range []bool{false, true} {
				equal(e, "Reused", e.succeeds(c.Execute(&Request{URL: o.URL, Policy: policy})).Timing.Reused, reused)
			}
		}
		equal(e, "Routes", c.Stats().Routes, 3)
		equal(e, "connections to the client's proxy", p.Accepted(), 1)
	})
}

func TestARefusalNamesTheProxyAndItsStatus(t *testing.T) {
	throughEachProxy(t, proxyUser, func(e *env, p *proxy.Proxy, tunnelled bool) {
		o, refusing := e.serve(site), e.scheme()+"://"+faulty.Refusing(e, faulty.AnyPort)
		c := e.client(Config{Proxy: p.As(proxyUser)})
		e.get(c, o.URL) // leaves a connection that another user must not get
		for status, req := range map[int]*Request{
			502: {URL: refusing},
			407: {URL: o.URL, Policy: &Policy{Proxy: p.As(url.UserPassword("bob", secret))}},
		} {
			f := c.Execute(req)
			if !tunnelled && status == http.StatusBadGateway { // which the origin could have sent
				equal(e, "StatusCode", e.succeeds(f).StatusCode, status)
				continue
			}
			failure := e.fails(f, nil)
			if tunnelled {
				e.failedIn(failure, asynchttp.PhaseProxy, false)
			}
			e.mentions(failure, p.Addr)
			e.mentions(failure, strconv.Itoa(causedBy[*asynchttp.ProxyError](e, failure).Status))
			equal(e, "the error holds the password", strings.Contains(spellOut(failure), secret), false)
		}
		equal(e, "requests", o.requests.Load(), 1)
	})
}

func TestAuthenticateAnswersAProxy(t *testing.T) {
	over(t, all, func(e *env) {
		o, p := e.serve(site), proxy.HTTP(e, nil, proxyUser)
		c := e.client(Config{Proxy: p.As(nil), Hooks: Hooks{Authenticate: func(ch asynchttp.Challenge) (string, error) {
			equal(e, "challenge", fmt.Sprintln(ch.Proxy, ch.Origin, ch.Offers), "true "+p.URL+` [Basic realm="proxy"]`+"\n")
			return proxy.Basic(proxyUser), nil
		}}})
		saw := e.echoed(c, &Request{Method: "POST", URL: o.URL, Body: []byte("body")})
		equal(e, "body", string(saw.Body), "body")
		equal(e, "the origin sees Proxy-Authorization", saw.Header.Get("Proxy-Authorization"), "")
	})
}

func TestAnOriginCannotAskForTheProxysCredentials(t *testing.T) {
	over(t, encrypted, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Proxy-Authenticate", "Basic")
			w.WriteHeader(http.StatusProxyAuthRequired)
		})
		for _, via := range []func(*url.URL) (*url.URL, error){asynchttp.NoProxy, proxy.HTTP(e, nil, nil).As(nil)} {
			equal(e, "StatusCode", e.get(e.client(Config{Proxy: via, Hooks: answering(secret, nil)}), o.URL).StatusCode, 407)
		}
		equal(e, "requests", o.requests.Load(), 2)
	})
}

func TestABadProxyFailsTheRequestAndNothingGoesDirect(t *testing.T) {
	over(t, encrypted, func(e *env) {
		o := e.serve(site)
		stranger, _ := pki.SelfSigned("127.0.0.1")
		scripted := func(scheme string, script faulty.Script) func(*url.URL) (*url.URL, error) {
			return fixedProxy(scheme + "://" + faulty.Serve(e, nil, script).Addr)
		}
		endless := func(c *faulty.Conn) {
			c.Send(statusOK)
			c.Flood("X-A: 1\r\n")
		}
		for name, test := range map[string]struct {
			via  func(*url.URL) (*url.URL, error)
			want error
		}{
			"Proxy fails":    {func(*url.URL) (*url.URL, error) { return nil, errMine }, errMine},
			"unknown scheme": {via: fixedProxy("gopher://" + o.Addr)},
			"untrusted":      {via: proxy.HTTP(e, &tls.Config{Certificates: []tls.Certificate{stranger}}, nil).As(nil)},
			"hangs up":       {via: scripted("http", func(*faulty.Conn) {})},
			"not HTTP":       {scripted("http", faulty.Reply("nonsense\r\n\r\n")), asynchttp.ErrProtocol},
			"not SOCKS":      {scripted("socks5", endless), asynchttp.ErrProtocol},
			"endless head":   {scripted("http", endless), asynchttp.ErrHeaderTooLarge},
		} {
			e.run(name, func(e *env) {
				equal(e, "Sent", e.fails(e.client(Config{Proxy: test.via}).Execute(&Request{URL: o.URL}), test.want).Sent, false)
			})
		}
		equal(e, "connections", o.accepted.Load(), 0)
	})
}

func TestProxyIsAskedAgainForEachRedirect(t *testing.T) {
	over(t, all, func(e *env) {
		o, p := e.serve(site), proxy.SOCKS5(e, nil)
		c := e.client(Config{Proxy: func(u *url.URL) (*url.URL, error) {
			if u.Hostname() == "far.test" {
				return p.As(nil)(u)
			}
			return nil, nil
		}})
		e.get(c, o.URL+redirect(302, named(o.URL, "far.test")))
		equal(e, "asked", fmt.Sprint(p.Asked()), "[CONNECT "+named(o.Addr, "far.test")+"]")
	})
}

func TestTheEnvironmentNamesTheProxyUnlessDialIsSet(t *testing.T) {
	aloneOver(t, http1, func(e *env) {
		o := e.serve(site)
		proxies := map[string]*proxy.Proxy{"http": proxy.HTTP(e, nil, nil), "https": proxy.HTTP(e, nil, nil)}
		e.Setenv("HTTP_PROXY", proxies["http"].Addr)
		e.Setenv("HTTPS_PROXY", proxies["https"].URL)
		e.Setenv("NO_PROXY", "near.test")
		c := e.client(Config{})
		for _, host := range []string{"far.test", "near.test", "127.0.0.1"} {
			e.get(c, named(o.URL, host))
		}
		for scheme, p := range proxies {
			asked := strings.Join(p.Asked(), " ")
			equal(e, scheme+" proxy is used", asked != "", scheme == e.scheme() && !e.portable)
			equal(e, "an exempt host is proxied", strings.Contains(asked, "near.test") || strings.Contains(asked, "127.0.0.1"), false)
		}
	})
}
