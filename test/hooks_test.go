package test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

type contextKey struct{}

func intercepting(interceptors ...asynchttp.Interceptor) Config {
	return Config{Hooks: Hooks{Interceptors: interceptors}, Logger: zap.NewNop()}
}

func TestInterceptorsWrapEveryWayToSendInOrder(t *testing.T) {
	tag := func(name string) asynchttp.Interceptor {
		return func(req *Request, next func(*Request) *Future) *Future {
			req.Header.Add("X-Via", name)
			return future.Then(next(req), func(resp *Response) (*Response, error) { return resp, nil })
		}
	}
	over(t, all, func(e *env) {
		c, req := e.client(intercepting(tag("outer"), tag("inner"))), &Request{URL: e.serve(site).URL}
		for way, consume := range consumers {
			_, body, err := consume(e, c, req)
			e.check(err)
			equal(e, way, fmt.Sprint(e.sighting(body).Header["X-Via"]), "[outer inner]")
		}
		equal(e, "the caller's header", req.Header.String(), "")
	})
}

func TestAnInterceptorMayAnswerOrRefuseByItself(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(site)
		c := e.client(intercepting(func(req *Request, _ func(*Request) *Future) *Future {
			var p future.Promise[*Response]
			if strings.HasSuffix(req.URL, "/cached") {
				p.Resolve(&Response{StatusCode: 203, Body: []byte("cached")})
			} else {
				p.Reject(errMine)
			}
			return p.Future()
		}))
		for way, consume := range consumers {
			e.run(way, func(e *env) {
				resp, body, err := consume(e, c, &Request{URL: o.URL + "/cached"})
				e.check(err)
				equal(e, "response", fmt.Sprint(resp.StatusCode, " ", string(body)), "203 cached")
				_, _, err = consume(e, c, &Request{URL: o.URL})
				e.matches(err, errMine)
			})
		}
		for path, want := range map[string]string{"/cached": "head data complete", "/": "error"} {
			var j journal
			body := newFile("body")
			receive(e, c.ExecuteWith(&Request{URL: o.URL + path, BodyReader: body}, j.handler(e, carryOn)).Done())
			equal(e, "calls", j.String(), want)
			e.eventually("the unsent body is closed", func() bool { return body.closes.Load() == 1 })
		}
		equal(e, "connections", o.accepted.Load(), 0)
	})
}

func TestAnInterceptorsVerdictIsTheOutcome(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(site)
		c := e.client(intercepting(func(req *Request, next func(*Request) *Future) *Future {
			return future.Then(next(req), func(*Response) (*Response, error) { return nil, errMine })
		}))
		var j journal
		e.endsIn(c.ExecuteWith(&Request{URL: o.URL}, j.handler(e, carryOn)), errMine)
		equal(e, "calls", j.String(), "error")

		f := e.occupy(c, o)
		equal(e, "Cancel", f.Cancel(), true)
		e.endsIn(f, context.Canceled)
		e.settled(c)
	})
}

func TestAnInterceptorThatSendsTwiceReplaysTheBodyOrFails(t *testing.T) {
	inTurn := func(req *Request, next func(*Request) *Future) *Future {
		<-next(req).Done()
		return next(req)
	}
	atOnce := func(req *Request, next func(*Request) *Future) *Future {
		defer next(req).Cancel()
		return next(req)
	}
	over(t, all, func(e *env) {
		o, c, body := e.serve(site), e.client(intercepting(inTurn)), newFile("skip:body")
		must(body.Seek(5, io.SeekStart))
		equal(e, "body", string(e.echoed(c, &Request{Method: "PUT", URL: o.URL, BodyReader: body}).Body), "body")
		equal(e, "closes", body.closes.Load(), 1)

		f := c.Execute(&Request{Method: "PUT", URL: o.URL, BodyReader: oneShot(strings.NewReader("body"))})
		e.mentions(e.fails(f, asynchttp.ErrInvalidRequest), "cannot Seek")

		body = newFile("body")
		f = e.client(intercepting(atOnce)).Execute(&Request{Method: "PUT", URL: o.URL + "/hang", BodyReader: body})
		e.mentions(e.fails(f, asynchttp.ErrInvalidRequest), "in use")
		e.eventually("the body is closed once", func() bool { return body.closes.Load() == 1 })
	})
}

func TestBeforeSendSignsEachAttemptAfresh(t *testing.T) {
	over(t, all, func(e *env) {
		target := e.flaky(503, "")
		start := e.serve(site).URL + redirect(307, target.URL+"/end")
		var signed []string
		c := e.client(Config{Retry: quickRetries, Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) error {
			signed = append(signed, fmt.Sprintln(out.Context.Value(contextKey{}), out.Method, out.URL, string(out.Body), out.Attempt))
			out.Header.Add("X-Signature", strconv.Itoa(len(signed)))
			out.Header.Del("Accept")
			return nil
		}}})
		saw := e.echoed(c, &Request{
			Context: context.WithValue(e.Context(), contextKey{}, "ctx"),
			Method:  "PUT", URL: start, Body: []byte("body"), Header: asynchttp.NewHeader("Accept", "x"),
		})
		equal(e, "signatures", fmt.Sprint(saw.Header["X-Signature"]), "[3]")
		equal(e, "a deleted field", saw.Header.Get("Accept"), "")
		equal(e, "attempts", strings.Join(signed, ""), fmt.Sprintf("ctx PUT %s body 1\nctx PUT %[2]s/end body 1\nctx PUT %[2]s/end body 2\n", start, target.URL))
	})
}

func TestAFailingBeforeSendSendsNothingAndKeepsTheClientWell(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		c := e.client(Config{Pool: oneAtATime, Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) error {
			switch strings.TrimPrefix(out.URL, o.URL) {
			case "/error":
				return errMine
			case "/inject":
				out.Header.Set("X-A", "1\r\nX-B: 2")
			case "/length":
				out.Header.Set("Content-Length", "9")
			}
			return nil
		}}})
		for path, want := range map[string]error{"/error": errMine, "/inject": asynchttp.ErrInvalidRequest, "/length": asynchttp.ErrInvalidRequest} {
			equal(e, "Sent", e.fails(c.Execute(&Request{URL: o.URL + path}), want).Sent, false)
		}
		e.get(c, o.URL)
		equal(e, "requests", o.requests.Load(), 1)
	})
}

// hookedJar calls its function whenever it is given cookies.
type hookedJar func()

func (j hookedJar) SetCookies(*url.URL, []*http.Cookie) { j() }
func (j hookedJar) Cookies(*url.URL) []*http.Cookie     { return nil }

// withEachHook calls test with configs in which one hook calls code, and a URL that reaches it.
func (e *env) withEachHook(code func(), test func(e *env, cfg Config, url string)) {
	o := e.serve(bakery)
	for name, hook := range map[string]struct {
		cfg  Config
		path string
	}{
		"BeforeSend": {Config{Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) error {
			if strings.HasSuffix(out.URL, "/sign") {
				code()
			}
			return nil
		}}}, "/sign"},
		"AllowRedirect": {Config{Hooks: Hooks{AllowRedirect: func(*Response, string) bool { code(); return true }}}, redirect(302, "/")},
		"Authenticate":  {Config{Hooks: Hooks{Authenticate: func(asynchttp.Challenge) (string, error) { code(); return "", nil }}}, "/challenge"},
		"Jar":           {Config{Jar: hookedJar(code)}, "/?set=a=1"},
	} {
		hook.cfg.Workers, hook.cfg.Logger = 1, zap.NewNop()
		url := o.URL + hook.path
		if name == "Authenticate" {
			url = e.serve(guarded).URL
		}
		e.run(name, func(e *env) { test(e, hook.cfg, url) })
	}
}

func TestABlockedHookHoldsUpNoOtherRequest(t *testing.T) {
	over(t, all, func(e *env) {
		entered, release := make(chan struct{}), make(chan struct{})
		e.withEachHook(func() { entered <- struct{}{}; <-release }, func(e *env, cfg Config, url string) {
			c := e.client(cfg)
			f := c.Execute(&Request{URL: url})
			receive(e, entered)
			e.get(c, e.serve(site).URL)
			release <- struct{}{}
			e.succeeds(f)
		})
	})
}

func TestAPanicInAHookFailsItsRequest(t *testing.T) {
	over(t, all, func(e *env) {
		e.withEachHook(func() { panic("in a hook") }, func(e *env, cfg Config, url string) {
			e.mentions(e.fails(e.client(cfg).Execute(&Request{URL: url}), nil), "in a hook")
		})
	})
}

func TestAPanicWhileConnectingFailsItsRequest(t *testing.T) {
	over(t, func(tr transport) bool { return tr.tls && !tr.portable }, func(e *env) {
		req := &Request{URL: named(e.serve(site).URL, "a.test")}
		for name, cfg := range map[string]Config{
			"Proxy":     {Proxy: func(*url.URL) (*url.URL, error) { panic("in Proxy") }},
			"ConnectTo": {ConnectTo: func(string) string { panic("in ConnectTo") }},
			"Resolve":   {Resolve: func(context.Context, string) ([]netip.Addr, error) { panic("in Resolve") }},
			"AllowAddr": {AllowAddr: func(netip.AddrPort) bool { panic("in AllowAddr") }},
			"Dial":      {Dial: func(context.Context, string, string) (net.Conn, error) { panic("in Dial") }},
			"TLS":       {TLS: &tls.Config{RootCAs: trustAll, VerifyConnection: func(tls.ConnectionState) error { panic("in TLS") }}},
		} {
			e.mentions(e.fails(e.client(cfg).Execute(req), nil), "in "+name)
		}
	})
}

func TestObserveGetsEachRequestOnceBeforeItsFutureCompletes(t *testing.T) {
	over(t, all, func(e *env) {
		outcomes := make(chan asynchttp.Outcome, 8)
		o := e.serve(site)
		c := e.client(Config{Hooks: Hooks{Observe: func(outcome asynchttp.Outcome) { outcomes <- outcome }}})
		ctx := context.WithValue(e.Context(), contextKey{}, "ctx")
		resp := e.succeeds(c.Execute(&Request{Context: ctx, URL: o.URL + redirect(302, "/bytes?n=7")}))
		equal(e, "outcomes", len(outcomes), 1)
		equal(e, "outcome", receive(e, outcomes), asynchttp.Outcome{
			Context: ctx, Method: "GET", URL: o.URL + "/bytes", Origin: o.URL, StatusCode: 200, Received: 7, Timing: resp.Timing,
		})

		failure := e.fails(c.Execute(&Request{URL: "nonsense"}), asynchttp.ErrInvalidRequest)
		equal(e, "outcomes", len(outcomes), 1)
		equal(e, "Err", receive(e, outcomes).Err, error(failure))
	})
}
