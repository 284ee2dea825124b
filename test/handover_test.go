package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
	"github.com/asynchttp/asynchttp/test/internal/proxy"
)

// onCookies is a jar that only reports being given some.
type onCookies func()

func (f onCookies) SetCookies(*url.URL, []*http.Cookie) { f() }
func (onCookies) Cookies(*url.URL) []*http.Cookie       { return nil }

func TestARequestThatFailsAfterItsUpgradeClosesTheConnection(t *testing.T) {
	over(t, http1, func(e *env) {
		closed := make(chan struct{})
		o := e.serve(func(w http.ResponseWriter, _ *http.Request) {
			conn, rw, err := http.NewResponseController(w).Hijack()
			if err != nil {
				return
			}
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\nSet-Cookie: a=b\r\n\r\n")
			_, _ = io.Copy(io.Discard, rw)
			close(closed)
		})
		c := e.client(Config{})
		jar := onCookies(func() {
			poll(func() bool { return c.Stats().Leased == 0 })
			panic(errMine)
		})
		_, _, err := c.Open(&Request{URL: o.URL, Header: asynchttp.NewHeader("Connection", "Upgrade", "Upgrade", "echo"), Policy: &Policy{Jar: jar}})
		e.matches(err, errMine)
		receive(e, closed)
	})
}

func TestAnAnswerGoesToTheProxyThatAskedForIt(t *testing.T) {
	over(t, plain, func(e *env) {
		o, asking, other := e.serve(site), proxy.HTTP(e, nil, proxyUser), proxy.HTTP(e, nil, nil)
		var chosen atomic.Bool
		c := e.client(Config{Hooks: answering(proxy.Basic(proxyUser), nil), Proxy: func(*url.URL) (*url.URL, error) {
			if chosen.Swap(true) {
				return url.Parse(other.URL)
			}
			return url.Parse(asking.URL)
		}})
		equal(e, "StatusCode", e.get(c, o.URL).StatusCode, http.StatusOK)
		equal(e, "connections to the other proxy", other.Accepted(), 0)
	})
}

func TestAnInterceptedFutureIsNotDoneWhileItsBodyIsInUse(t *testing.T) {
	over(t, plain, func(e *env) {
		inUse, finished := make(chan struct{}), make(chan struct{})
		c := e.client(Config{Hooks: Hooks{
			Interceptors: []asynchttp.Interceptor{func(req *Request, next func(*Request) *Future) *Future {
				return future.Then(next(req), func(r *Response) (*Response, error) { return r, nil })
			}},
			BeforeSend: func(*asynchttp.Outgoing) error {
				close(inUse)
				<-finished
				return nil
			},
		}})
		f := c.Execute(&Request{Method: "POST", URL: e.serve(site).URL, Body: []byte("borrowed")})
		receive(e, inUse)
		f.Cancel()
		never(e, "the future is done", f.Done())
		close(finished)
		e.endsIn(f, context.Canceled)
	})
}

func TestASlowBeforeSendKeepsItsAttemptsProxy(t *testing.T) {
	over(t, plain, func(e *env) {
		o, p := e.serve(site), proxy.HTTP(e, nil, proxyUser)
		var c *Client
		var chosen atomic.Bool
		c = e.client(Config{
			Proxy: func(u *url.URL) (*url.URL, error) {
				if chosen.Swap(true) {
					return asynchttp.NoProxy(u)
				}
				return p.As(proxyUser)(u)
			},
			Hooks: Hooks{BeforeSend: func(*asynchttp.Outgoing) error {
				poll(func() bool { return c.Stats().Leased == 0 })
				return nil
			}},
		})
		equal(e, "the origin sees Proxy-Authorization", e.echoed(c, &Request{URL: o.URL}).Header.Get("Proxy-Authorization"), "")
		equal(e, "requests to the proxy", len(p.Asked()), 1)
	})
}

func TestProxyCredentialsFromBeforeSendStayOutOfATunnel(t *testing.T) {
	over(t, all, func(e *env) {
		c := e.client(Config{Proxy: proxy.SOCKS5(e, nil).As(nil), Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) error {
			out.Header.Set("Proxy-Authorization", proxy.Basic(proxyUser))
			return nil
		}}})
		equal(e, "the origin sees Proxy-Authorization", e.echoed(c, &Request{URL: e.serve(site).URL}).Header.Get("Proxy-Authorization"), "")
	})
}

func TestAnUpgradeThatAnInterceptorLeavesRunningIsClosed(t *testing.T) {
	over(t, plain, func(e *env) {
		answered, closed := make(chan struct{}), make(chan struct{})
		s := e.script(func(c *faulty.Conn) {
			c.Head()
			c.Await(answered)
			c.Send("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(io.Discard, c)
			close(closed)
		})
		c := e.client(intercepting(func(req *Request, next func(*Request) *Future) *Future {
			next(req)
			return future.Resolved(&Response{StatusCode: http.StatusForbidden})
		}))
		_, body, err := c.Open(&Request{URL: s.URL, Header: asynchttp.NewHeader("Connection", "Upgrade", "Upgrade", "echo")})
		e.check(err)
		e.check(body.Close())
		close(answered)
		receive(e, closed)
	})
}

func TestAnInterceptedStreamEndsOnlyOnceItsUploadIsClosed(t *testing.T) {
	over(t, plain, func(e *env) {
		c := e.client(intercepting(func(req *Request, next func(*Request) *Future) *Future { return next(req) }))
		for range 100 {
			url, _ := e.acceptsEarly(okReply, readAtOnce)
			source, sink := io.Pipe()
			var closed atomic.Bool
			_, body, err := c.Open(&Request{Method: "PUT", URL: url, BodyReader: struct {
				io.Reader
				onClose
			}{source, func() { runtime.Gosched(); closed.Store(true) }}})
			e.check(err)
			must(io.ReadAll(body))
			e.check(sink.Close())
			e.check(body.Close())
			equal(e, "the BodyReader is closed", closed.Load(), true)
		}
	})
}

type onClose func()

func (f onClose) Close() error { f(); return nil }
