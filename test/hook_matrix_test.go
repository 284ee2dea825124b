package test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

// hookCase puts a user's code in one hook. Hooks that have no context pass nil.
type hookCase struct {
	config     func(code func(context.Context) error) Config
	path       string // of bakery, that reaches the hook
	hasContext bool   // and can return an error
	inline     bool   // it runs on the caller's goroutine
	roundTrip  bool   // RoundTrip calls it too
}

var noContext context.Context

var hookCases = map[string]hookCase{
	"Interceptor": {hasContext: true, inline: true, config: func(code func(context.Context) error) Config {
		return intercepting(func(req *Request, next func(*Request) *Future) *Future {
			if err := code(req.Context); err != nil {
				return future.Failed[*Response](err)
			}
			return next(req)
		})
	}},
	"Interceptor after next": {hasContext: true, config: func(code func(context.Context) error) Config {
		return intercepting(func(req *Request, next func(*Request) *Future) *Future {
			return future.Then(next(req), func(r *Response) (*Response, error) { return r, code(req.Context) })
		})
	}},
	"BeforeSend": {hasContext: true, roundTrip: true, config: func(code func(context.Context) error) Config {
		return Config{Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) error { return code(out.Context) }}}
	}},
	"Authenticate": {path: "/status?n=401", hasContext: true, config: func(code func(context.Context) error) Config {
		return Config{Hooks: Hooks{Authenticate: func(c asynchttp.Challenge) (string, error) { return "", code(c.Context) }}}
	}},
	"Transport": {hasContext: true, roundTrip: true, config: func(code func(context.Context) error) Config {
		return Config{Origins: map[string]asynchttp.Origin{"*": {Transport: hookedTransport(code)}}}
	}},
	"AllowRedirect": {path: redirect(302, "/"), config: func(code func(context.Context) error) Config {
		return Config{Hooks: Hooks{AllowRedirect: func(*Response, string) bool { return code(noContext) == nil }}}
	}},
	"Retry.When": {roundTrip: true, config: func(code func(context.Context) error) Config {
		return Config{Retry: asynchttp.RetryPolicy{MaxAttempts: 2, When: func(asynchttp.Outcome) bool { return code(noContext) != nil }}}
	}},
	"Jar.SetCookies": {path: "/?set=a=1", config: func(code func(context.Context) error) Config {
		return Config{Jar: hookedJar(func() { _ = code(noContext) })}
	}},
	"Jar.Cookies": {inline: true, config: func(code func(context.Context) error) Config {
		return Config{Jar: askedJar(func() { _ = code(noContext) })}
	}},
	"Proxy": {inline: true, roundTrip: true, config: func(code func(context.Context) error) Config {
		return Config{Proxy: func(*url.URL) (*url.URL, error) { return nil, code(noContext) }}
	}},
}

type hookedTransport func(context.Context) error

func (f hookedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := f(req.Context()); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK}, nil
}

// askedJar calls its function whenever it is asked for cookies.
type askedJar func()

func (askedJar) SetCookies(*url.URL, []*http.Cookie) {}
func (j askedJar) Cookies(*url.URL) []*http.Cookie   { j(); return nil }

func byRoundTrip(_ *env, c *Client, req *Request) (*Response, []byte, error) {
	resp, err := c.RoundTrip(must(http.NewRequestWithContext(req.Context, "GET", req.URL, nil)))
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return &Response{StatusCode: resp.StatusCode}, body, err
}

// hookEnding is one thing that a hook's code may do, and the error that it leads to.
type hookEnding struct {
	code         func(ctx context.Context, cancel func()) error
	needsContext bool
	total        time.Duration
	want         error
	mentions     string
}

var hookEndings = map[string]hookEnding{
	"success": {code: func(context.Context, func()) error { return nil }},
	"failure": {code: func(context.Context, func()) error { return errMine }, needsContext: true, want: errMine},
	"panic":   {code: func(context.Context, func()) error { panic(errMine) }, want: errMine},
	"Goexit":  {code: func(context.Context, func()) error { runtime.Goexit(); return nil }, mentions: "Goexit"},
	"cancel": {needsContext: true, want: context.Canceled, code: func(ctx context.Context, cancel func()) error {
		cancel()
		<-ctx.Done()
		return ctx.Err()
	}},
	"timeout": {needsContext: true, total: moment, want: asynchttp.ErrTotalTimeout, code: func(ctx context.Context, _ func()) error {
		<-ctx.Done()
		return ctx.Err()
	}},
}

func TestEveryEndOfEveryHookIsObservedOnceInEveryWayToSend(t *testing.T) {
	ways := maps.Clone(nativeWays)
	ways["RoundTrip"] = byRoundTrip
	over(t, func(tr transport) bool { return !tr.tls && !tr.portable }, func(e *env) {
		o := e.serve(bakery)
		for hookName, hook := range hookCases {
			for endingName, ending := range hookEndings {
				for way, consume := range ways {
					// A Goexit in line ends ExecuteAll's own goroutine, which the loop reports by a panic.
					if ending.needsContext && !hook.hasContext || way == "RoundTrip" && !hook.roundTrip ||
						way == "ExecuteAll" && hook.inline && endingName == "Goexit" {
						continue
					}
					e.run(hookName+" "+endingName+" "+way, func(e *env) { e.endsHook(o.URL+hook.path, hook, ending, consume) })
				}
			}
		}
	})
}

func (e *env) endsHook(url string, hook hookCase, ending hookEnding, consume consumer) {
	ctx, cancel := context.WithCancel(e.Context())
	defer cancel()
	cfg, outcomes := observed(hook.config(func(ctx context.Context) error { return ending.code(ctx, cancel) }))
	cfg.Timeouts.Total, cfg.Logger = ending.total, zap.NewNop()
	c := e.client(cfg)

	var got error
	returned, gone := false, make(chan struct{})
	go func() {
		defer close(gone)
		_, _, got = consume(e, c, &Request{Context: ctx, URL: url})
		returned = true
	}()
	receive(e, gone)
	outcome := receive(e, outcomes)
	switch {
	case ending.mentions != "":
		e.mentions(outcome.Err, ending.mentions)
		equal(e, "the caller's goroutine went on", returned, !hook.inline)
	case ending.want != nil:
		e.matches(outcome.Err, ending.want)
		equal(e, "the caller's error matches", errors.Is(got, ending.want), true)
	default:
		e.check(cmp.Or(got, outcome.Err))
	}
	wait, stop := context.WithTimeout(e.Context(), patience)
	defer stop()
	e.check(c.Shutdown(wait))
	equal(e, "further outcomes", len(outcomes), 0)
}

func TestCancellingAFutureEndsItsHooksContext(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(bakery)
		for name, hook := range hookCases {
			if !hook.hasContext || hook.inline {
				continue
			}
			entered, left := make(chan struct{}), make(chan struct{})
			f := e.client(hook.config(func(ctx context.Context) error {
				close(entered)
				<-ctx.Done()
				close(left)
				return nil
			})).Execute(&Request{URL: o.URL + hook.path})
			receive(e, entered)
			equal(e, name+": Cancel", f.Cancel(), true)
			e.endsIn(f, context.Canceled)
			receive(e, left)
		}
	})
}

func TestGoexitInACallbackOrABodyActsAsAPanicThere(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		cfg := Config{Logger: zap.NewNop(), Hooks: Hooks{Observe: func(asynchttp.Outcome) { runtime.Goexit() }}}
		c, req := e.client(cfg), &Request{URL: o.URL}
		traced := httptrace.WithClientTrace(e.Context(), &httptrace.ClientTrace{GetConn: func(string) { runtime.Goexit() }})
		for _, f := range []*Future{
			c.ExecuteWith(req, Handler{OnHead: func(*Response) error { runtime.Goexit(); return nil }}),
			c.ExecuteWith(req, Handler{OnData: func([]byte) error { runtime.Goexit(); return nil }}),
			c.Execute(&Request{Method: "PUT", URL: o.URL, BodyReader: readerFunc(func([]byte) (int, error) { runtime.Goexit(); return 0, nil })}),
			c.Execute(&Request{Context: traced, URL: o.URL + "/hang"}),
		} {
			e.mentions(e.fails(f, nil), "Goexit")
		}
		completed := false
		e.succeeds(c.ExecuteWith(req, Handler{OnComplete: func(*Response) { completed = true; runtime.Goexit() }}))
		equal(e, "OnComplete ran after Observe's exit", completed, true)
		e.check(receive(e, background(func() error { return c.Shutdown(e.Context()) })))
	})
}

func TestBeforeSendMayFetchFromItsOwnOriginWithEveryConnectionTaken(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		var c *Client
		crowded := make(chan struct{})
		token := sync.OnceValues(func() (*Response, error) {
			<-crowded
			return c.Do(e.Context(), &Request{URL: o.URL + "/token"})
		})
		c = e.client(Config{Pool: PoolConfig{MaxPerRoute: 4, MaxInFlightPerRoute: 4}, Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) (err error) {
			if !strings.HasSuffix(out.URL, "/token") {
				_, err = token()
				out.Header.Set("X-Attempt", strconv.Itoa(out.Attempt))
			}
			return err
		}}})
		var futures []*Future
		for range 100 {
			futures = append(futures, c.Execute(&Request{Method: "POST", URL: o.URL, BodyReader: oneShot(strings.NewReader("body"))}))
		}
		e.settled(c)
		close(crowded)
		for _, f := range futures {
			resp := e.succeeds(f)
			saw := e.sighting(resp.Body)
			equal(e, "what was sent", fmt.Sprint(saw.Header["X-Attempt"], string(saw.Body), resp.Timing.Attempts), "[1]body1")
		}
	})
}
