package test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

// byEveryWay runs test with each way to send a GET, RoundTrip included.
func (e *env) byEveryWay(test func(*env, consumer)) {
	ways := maps.Clone(nativeWays)
	ways["RoundTrip"] = byRoundTrip
	for way, consume := range ways {
		e.run(way, func(e *env) { test(e, consume) })
	}
}

// fetch is a GET that must not fail.
func (e *env) fetch(consume consumer, c *Client, url string) (status int, body []byte) {
	e.Helper()
	resp, body, err := consume(e, c, &Request{Context: e.Context(), URL: url})
	e.check(err)
	return resp.StatusCode, body
}

// bothVersions is one transport for each version of HTTP.
func bothVersions(tr transport) bool {
	return plain(tr) || tr.http2 && tr.tls && !tr.portable
}

func TestAPathGoesUnderTheBaseURLInEveryNativeWay(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		o := e.serve(site)
		c := e.client(Config{BaseURL: o.URL + "/v2"})
		e.byEachNativeWay(func(e *env, consume consumer) {
			req := &Request{URL: "/users/7?a=1&b=2"}
			req.SetQuery(url.Values{"a": {"x&y"}})
			resp, body, err := consume(e, c, req)
			e.check(err)
			equal(e, "target", e.sighting(body).Target, "/v2/users/7?b=2&a=x%26y")
			equal(e, "Response.URL", resp.URL, o.URL+"/v2/users/7?b=2&a=x%26y")

			_, _, err = consume(e, c, &Request{URL: "%2e%2e/admin"})
			e.failedIn(e.failure(err, asynchttp.ErrInvalidRequest), asynchttp.PhasePrepare, false)
			e.mentions(err, "BaseURL")
		})
		equal(e, "a whole URL", e.echoed(c, &Request{URL: o.URL + "/other"}).Target, "/other")
	})
}

func TestInterceptorsSeeTheWholeURLAndMayGiveAPath(t *testing.T) {
	over(t, plain, func(e *env) {
		o := e.serve(site)
		cfg := intercepting(func(req *Request, next func(*Request) *Future) *Future {
			equal(e, "the interceptor's URL", req.URL, o.URL+"/v2/old")
			req.URL = "new"
			return next(req)
		})
		cfg.BaseURL = o.URL + "/v2/"
		equal(e, "target", e.echoed(e.client(cfg), &Request{URL: "old"}).Target, "/v2/new")
	})
}

func TestThePoolsCallsTakeAPathUnderTheBaseURL(t *testing.T) {
	over(t, plain, func(e *env) {
		c := e.client(Config{BaseURL: e.serve(site).URL})
		e.check(c.SetRouteLimit("", 2))
		e.check(c.Preconnect(e.Context(), "/users", 5))
		e.idle(c, 2)
		e.matches(c.Preconnect(e.Context(), "//b.test", 1), asynchttp.ErrInvalidRequest)
	})
}

func TestNewNamesTheEverydaySettingThatIsWrong(t *testing.T) {
	token := func(context.Context) (string, time.Time, error) { return "", time.Time{}, nil }
	over(t, plain, func(e *env) {
		for cfg, field := range map[*Config]string{
			{BaseURL: "a.test/secret"}:              "BaseURL",
			{BaseURL: "https://a.test/?key=secret"}: "BaseURL",
			{BaseURL: "https://me:secret@/"}:        "BaseURL",
			{Origins: origins{"*": {Token: token}}}: "Token",
			{Origins: origins{"https://a.test": {Token: token, Header: asynchttp.NewHeader("Authorization", "secret")}}}: "Token",
		} {
			_, err := asynchttp.New(*cfg)
			e.mentions(err, field)
			equal(e, "it quotes a secret", strings.Contains(fmt.Sprint(err), "secret"), false)
		}
	})
}

func TestAResponseNamesItsServerAndItsTLS(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		for _, cfg := range []Config{{}, intercepting(func(req *Request, next func(*Request) *Future) *Future { return next(req) })} {
			c := e.client(cfg)
			e.byEachNativeWay(func(e *env, consume consumer) {
				resp, _, err := consume(e, c, &Request{URL: named(o.URL, "a.test")})
				e.check(err)
				equal(e, "RemoteAddr", resp.RemoteAddr.String(), o.Addr)
				equal(e, "TLS", resp.TLS != nil && resp.TLS.HandshakeComplete && resp.TLS.ServerName == "a.test", e.tls)
			})
		}
	})
}

func TestEveryWayToSendIsTraced(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		o := e.serve(site)
		e.byEveryWay(func(e *env, consume consumer) {
			var events []string
			note := func(event string) { events = append(events, event) }
			ctx := httptrace.WithClientTrace(e.Context(), &httptrace.ClientTrace{
				GetConn:              func(string) { note("get") },
				ConnectDone:          func(_, _ string, _ error) { note("connected") },
				GotConn:              func(httptrace.GotConnInfo) { note("got") },
				WroteRequest:         func(httptrace.WroteRequestInfo) { note("wrote") },
				GotFirstResponseByte: func() { note("answered") },
			})
			_, _, err := consume(e, e.client(Config{}), &Request{Context: ctx, URL: o.URL})
			e.check(err)
			equal(e, "events", fmt.Sprint(events), "[get connected got wrote answered]")
		})
	})
}

func TestABodyPastTheLimitLeavesItsFirstPartInTheError(t *testing.T) {
	over(t, all, func(e *env) {
		f := e.client(Config{MaxBodyBytes: 1000}).Execute(&Request{URL: e.serve(site).URL + "/bytes?n=50000"})
		equal(e, "the first part", bytes.Equal(e.fails(f, asynchttp.ErrBodyTooLarge).Response.Body, patterned(1000)), true)
	})
}

func TestABodyAnnouncedAsTooLargeLeavesWhatComesPromptly(t *testing.T) {
	inBubble(t, func(e *env) {
		for prompt, kept := range map[int]int{0: 0, 10: 10, 1 << 20: 64 << 10} {
			c := e.clientOn(mock(func(req *http.Request) (*http.Response, error) {
				rest := readerFunc(func([]byte) (int, error) { <-req.Context().Done(); return 0, req.Context().Err() })
				body := io.NopCloser(io.MultiReader(bytes.NewReader(patterned(prompt)), rest))
				return &http.Response{StatusCode: 200, ContentLength: 1 << 30, Body: body}, nil
			}), Config{})
			got := e.fails(c.Execute(&Request{URL: "http://a.test"}), asynchttp.ErrBodyTooLarge).Response
			equal(e, "the first part", bytes.Equal(got.Body, patterned(kept)), true)
		}
	})
}

func TestCancelsAreCountedApartFromFailures(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		loser := e.occupy(c, o)
		tries := func(try int) *Future {
			if try == 0 {
				return loser
			}
			return c.Execute(&Request{URL: o.URL})
		}
		e.succeeds(future.Hedge(2, time.Millisecond, tries, nil))
		e.endsIn(loser, context.Canceled)
		ctx, cancel := context.WithCancelCause(e.Context())
		cancel(errMine)
		e.endsIn(c.Execute(&Request{Context: ctx, URL: o.URL}), context.Canceled)
		e.endsIn(c.Execute(&Request{URL: o.URL + "/hang", Timeouts: Timeouts{Total: time.Millisecond}}), asynchttp.ErrTotalTimeout)
		equal(e, "Cancels", c.Stats().Cancels, 2)
		equal(e, "Failures", c.Stats().Failures, 1)
	})
}

// stumbling starts a server that meets its first request with stumble, and echoes the rest.
func (e *env) stumbling(stumble http.HandlerFunc) *origin {
	var recovered atomic.Bool
	return e.serve(func(w http.ResponseWriter, r *http.Request) {
		if recovered.Swap(true) {
			echo(w, r)
		} else {
			stumble(w, r)
		}
	})
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestASafeRequestIsRetriedAfterA408OrADrop(t *testing.T) {
	over(t, all, func(e *env) {
		c := e.client(Config{Retry: quickRetries})
		e.byEveryWay(func(e *env, consume consumer) {
			for _, o := range []*origin{e.flaky(408, ""), e.stumbling(drop)} {
				status, _ := e.fetch(consume, c, o.URL)
				equal(e, "status", status, 200)
			}
		})
		equal(e, "a POST after a 408", e.succeeds(c.Execute(&Request{Method: "POST", URL: e.flaky(408, "").URL})).StatusCode, 408)
		equal(e, "a dropped POST was Sent", e.fails(c.Execute(&Request{Method: "POST", URL: e.stumbling(drop).URL}), nil).Sent, true)
	})
}

func TestASafeRequestIsRetriedAfterAnAttemptTimeout(t *testing.T) {
	overAtOnce(t, bothVersions, func(e *env) {
		o := e.stumbling(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		c := e.client(Config{Retry: quickRetries, Timeouts: Timeouts{Attempt: roomy}})
		equal(e, "Attempts", e.get(c, o.URL).Timing.Attempts, 2)
	})
}

func TestWhenChoosesWhatIsRetriedInEveryWay(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		retry := quickRetries
		retry.When = func(o asynchttp.Outcome) bool { return o.StatusCode == 500 && o.Timing.Attempts == 1 }
		c := e.client(Config{Retry: retry})
		e.byEveryWay(func(e *env, consume consumer) {
			for first, final := range map[int]int{500: 200, 503: 503} {
				status, _ := e.fetch(consume, c, e.flaky(first, "").URL)
				equal(e, "status", status, final)
			}
		})

		own := &Policy{Retry: asynchttp.RetryPolicy{When: func(o asynchttp.Outcome) bool {
			equal(e, "the failure was Sent", causedBy[*asynchttp.Error](e, o.Err).Sent, true)
			panic(errMine)
		}}}
		e.endsIn(c.Execute(&Request{URL: e.stumbling(drop).URL, Policy: own}), errMine)
	})
}
