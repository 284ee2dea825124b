package test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// mock is a Transport that a test scripts.
type mock func(*http.Request) (*http.Response, error)

func (m mock) RoundTrip(req *http.Request) (*http.Response, error) { return m(req) }

func mockWithBody(body io.ReadCloser) mock {
	return func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: 200, Body: body}, nil }
}

func (e *env) clientOn(transport http.RoundTripper, cfg Config) *Client {
	cfg.Origins = origins{"*": {Transport: transport}}
	c := e.client(cfg)
	e.Cleanup(func() { equal(e, "the pool's connects", c.Stats().Connects+c.Stats().ConnectFailures, 0) })
	return c
}

// standard returns net/http's transport for the test's servers.
func (e *env) standard() *http.Transport {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trustAll}, ForceAttemptHTTP2: true}
	e.Cleanup(transport.CloseIdleConnections)
	return transport
}

// scriptedBody is a response's body with a Close that a test scripts.
type scriptedBody struct {
	io.Reader
	close func()
}

func (b scriptedBody) Close() error { b.close(); return nil }

func TestATransportCarriesEveryWayToSend(t *testing.T) {
	want := patterned(1 << 20)
	over(t, bothVersions, func(e *env) {
		c := e.clientOn(e.standard(), Config{Retry: quickRetries})
		o, coded := e.serve(site), e.serveCoded(codings[0].name, codings[0].encode(want))
		e.byEveryWay(func(e *env, consume consumer) {
			for _, url := range []string{o.URL + "/bytes?n=1048576", e.announcing(len(want), want).URL, coded.URL} {
				_, body := e.fetch(consume, c, url)
				equal(e, "the body is intact", bytes.Equal(body, want), true)
			}
			for _, o := range []*origin{e.flaky(503, ""), e.stumbling(drop)} {
				status, _ := e.fetch(consume, c, o.URL)
				equal(e, "status after a retry", status == 200, true)
			}
		})
		resp := e.get(c, o.URL)
		equal(e, "Proto and TLS", fmt.Sprint(resp.Proto, resp.TLS != nil), fmt.Sprint(e.proto(), e.tls))
		e.check(c.Preconnect(e.Context(), o.URL, 1))
	})
}

func TestRedirectsCookiesAndHooksApplyOverATransport(t *testing.T) {
	content := patterned(300_000)
	over(t, bothVersions, func(e *env) {
		o := e.serve(bakery)
		c := e.clientOn(e.standard(), Config{Jar: must(cookiejar.New(nil)), Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) error {
			out.Header.Set("X-Signed", out.Method)
			return nil
		}}})
		e.get(c, o.URL+"/?set=a=1")
		for _, req := range []*Request{{Body: content}, {BodyReader: bytes.NewReader(content)}, {BodyReader: newFile(string(content))}} {
			req.Method, req.URL, req.Header = "POST", o.URL+redirect(307, "/a%2Fb?c"), asynchttp.NewHeader("User-Agent", "")
			saw := e.echoed(c, req)
			equal(e, "the body is intact", bytes.Equal(saw.Body, content), true)
			equal(e, "head", fmt.Sprint(saw.Target, saw.Header["Cookie"], saw.Header["X-Signed"], saw.Header["User-Agent"]), "/a%2Fb?c[a=1] [POST] []")
		}
	})
}

func TestTrailersCrossATransportBothWays(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			flush(w, "body")
			w.Header().Set(http.TrailerPrefix+"Sum", r.Trailer.Get("A")+r.Trailer.Get("B"))
		})
		req := e.request("POST", o.URL, oneShot(strings.NewReader("body")))
		req.Trailer = http.Header{"A": {"1"}, "B": {"2"}}
		resp, _ := e.roundTrip(e.clientOn(e.standard(), Config{}), req)
		equal(e, "Sum", resp.Trailer.Get("Sum"), "12")
	})
}

func TestOnlyATransportsFailedConnectCountsAsUnsent(t *testing.T) {
	over(t, func(tr transport) bool { return bothVersions(tr) && tr.tls }, func(e *env) {
		post := func(transport http.RoundTripper, url string) *asynchttp.Error {
			return e.fails(e.clientOn(transport, Config{}).Execute(&Request{Method: "POST", URL: url}), nil)
		}
		e.failedIn(post(e.standard(), "http://"+faulty.Refusing(e, faulty.AnyPort)), asynchttp.PhaseConnect, false)
		e.failedIn(post(new(http.Transport), e.serve(site).URL), asynchttp.PhaseTLS, false)
		e.failedIn(post(e.standard(), e.serve(drop).URL), asynchttp.PhaseHead, true)
		e.failedIn(post(mock(func(*http.Request) (*http.Response, error) { panic(errMine) }), "http://a.test"), asynchttp.PhaseHead, true)
		e.mentions(post(mock(func(*http.Request) (*http.Response, error) { return nil, nil }), "http://a.test"), "no response")
	})
}

func TestAMocksLooseResponseIsTakenAsItIsMeant(t *testing.T) {
	inBubble(t, func(e *env) {
		for _, c := range []struct {
			method string
			status int
			length int64
			want   string
		}{{"GET", 200, 0, "body"}, {"GET", 200, 2, "body"}, {"GET", 200, 99, "body"}, {"HEAD", 200, 4, ""}, {"GET", 304, 4, ""}} {
			for _, consume := range nativeWays {
				var closes atomic.Int32
				client := e.clientOn(mock(func(*http.Request) (*http.Response, error) {
					return &http.Response{StatusCode: c.status, ContentLength: c.length, Body: scriptedBody{strings.NewReader("body"), func() { closes.Add(1) }}}, nil
				}), Config{})
				_, body, err := consume(e, client, &Request{Method: c.method, URL: "http://a.test", BodyReader: e.blocked()})
				e.check(err)
				equal(e, fmt.Sprint(c), string(body), c.want)
				equal(e, "closes", closes.Load(), 1)
			}
		}
	})
}

func TestABodyThatEndsBecauseItWasClosedIsNoSuccess(t *testing.T) {
	inBubble(t, func(e *env) {
		for want, limits := range map[error]Timeouts{
			asynchttp.ErrStallTimeout: {Stall: time.Second}, asynchttp.ErrAttemptTimeout: {Attempt: time.Second}, asynchttp.ErrTotalTimeout: {Total: time.Second},
		} {
			for _, consume := range nativeWays {
				r, w := io.Pipe()
				c := e.clientOn(mockWithBody(scriptedBody{io.MultiReader(strings.NewReader("part"), r), func() { w.Close() }}), Config{Timeouts: limits})
				_, _, err := consume(e, c, &Request{URL: "http://a.test"})
				e.failedIn(e.failure(err, want), asynchttp.PhaseBody, true)
			}
		}
	})
}

func TestAPanicOrAGoexitInATransportsBodyLosesNoRequest(t *testing.T) {
	inBubble(t, func(e *env) {
		for _, exit := range []func(){func() { panic(errMine) }, runtime.Goexit} {
			cfg := Config{Logger: zap.NewNop()}
			inRead := io.NopCloser(readerFunc(func([]byte) (int, error) { exit(); return 0, nil }))
			e.mentions(e.fails(e.clientOn(mockWithBody(inRead), cfg).Execute(&Request{URL: "http://a.test"}), nil), "panic")
			inClose := scriptedBody{strings.NewReader("whole"), exit}
			equal(e, "body", string(e.get(e.clientOn(mockWithBody(inClose), cfg), "http://a.test").Body), "whole")
		}
	})
}

func TestATransportsBodyIsReadNoFasterThanTheCallerReads(t *testing.T) {
	inBubble(t, func(e *env) {
		endless, closed := new(pattern), make(chan struct{})
		c := e.clientOn(mockWithBody(scriptedBody{endless, func() { close(closed) }}), Config{Timeouts: Timeouts{Stall: time.Second}})
		_, body, err := c.Open(&Request{URL: "http://a.test"})
		e.check(err)
		time.Sleep(time.Hour) // the caller's own delay is no stall
		atMost(e, "bytes read ahead", endless.offset.Load(), 256<<10)
		must(io.CopyN(io.Discard, body, 1<<20))
		endless.offset.Store(0)
		c.Close()
		receive(e, closed)
		_, err = io.Copy(io.Discard, body)
		e.matches(err, asynchttp.ErrClosed)
	})
}

func TestASlowUploadThroughATransportIsNoStallAndNoLateHead(t *testing.T) {
	inBubble(t, func(e *env) {
		c := e.clientOn(mock(func(req *http.Request) (*http.Response, error) {
			for range req.ContentLength {
				time.Sleep(2 * time.Second / 3)
				_, _ = req.Body.Read(make([]byte, 1))
			}
			<-req.Context().Done()
			return nil, req.Context().Err()
		}), Config{Timeouts: Timeouts{Stall: 2 * time.Second, Head: time.Second}})
		for _, req := range []*Request{{Body: []byte("sixsix")}, {BodyReader: strings.NewReader("sixsix")}} {
			began := time.Now()
			req.Method, req.URL = "PUT", "http://a.test"
			e.endsIn(c.Execute(req), asynchttp.ErrHeadTimeout)
			equal(e, "the time", time.Since(began).Round(time.Millisecond), 5*time.Second)
		}
	})
}

func TestAnUploadThroughATransportOutlastsAnEarlySuccess(t *testing.T) {
	inBubble(t, func(e *env) {
		for _, cancelled := range []bool{false, true} {
			got := make(chan string, 1)
			c := e.clientOn(mock(func(req *http.Request) (*http.Response, error) {
				go func() {
					defer req.Body.Close()
					all, _ := io.ReadAll(req.Body)
					got <- string(all)
				}()
				time.Sleep(time.Second)
				return &http.Response{StatusCode: http.StatusAccepted}, nil
			}), Config{})
			r, w := io.Pipe()
			f := c.Execute(&Request{Method: "POST", URL: "http://a.test", BodyReader: r})
			time.Sleep(time.Hour)
			must(io.WriteString(w, "late"))
			synctest.Wait()
			if cancelled {
				f.Cancel()
				e.endsIn(f, context.Canceled)
			} else {
				w.Close()
				e.succeeds(f)
			}
			equal(e, "the upload", receive(e, got), "late")
		}
	})
}

func TestATransportThatStopsHalfwayThroughABodyMustCloseItToSucceed(t *testing.T) {
	inBubble(t, func(e *env) {
		for _, closes := range []bool{true, false} {
			c := e.client(Config{Origins: origins{"*": {Transport: mock(func(req *http.Request) (*http.Response, error) {
				_, err := req.Body.Read(make([]byte, 1))
				if closes {
					time.AfterFunc(time.Minute, func() { req.Body.Close() })
				}
				return &http.Response{StatusCode: http.StatusOK}, err
			})}}})
			failing := readerFunc(func([]byte) (int, error) { return 0, errMine })
			e.endsIn(c.Execute(&Request{Method: "POST", URL: "http://a.test", BodyReader: failing}), errMine)
			f := c.Execute(&Request{Method: "PUT", URL: "http://a.test/", BodyReader: new(pattern)})
			time.Sleep(time.Hour)
			if closes {
				e.succeeds(f)
			} else {
				equal(e, "the error's status", e.fails(f, asynchttp.ErrStallTimeout).Response.StatusCode, http.StatusOK)
			}
		}
	})
}

func TestATransportsRequestIsCancelledInEveryWay(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		c := e.clientOn(e.standard(), Config{})
		e.byEveryWay(func(e *env, consume consumer) {
			for _, first := range []string{"", "partial"} {
				ctx, cancel := context.WithCancel(e.Context())
				gone := make(chan struct{})
				o := e.serve(func(w http.ResponseWriter, r *http.Request) {
					if first != "" {
						flush(w, first)
					}
					cancel()
					<-r.Context().Done()
					close(gone)
				})
				_, _, err := consume(e, c, &Request{Context: ctx, URL: o.URL})
				equal(e, "cancelled", errors.Is(err, context.Canceled), true)
				receive(e, gone)
			}
		})
	})
}

func TestAConnectionThatSwitchesProtocolComesThroughATransport(t *testing.T) {
	over(t, plain, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			c.Head()
			c.Send("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			word := make([]byte, 4)
			_, _ = io.ReadFull(c, word)
			c.Send(string(word))
			c.Drop()
		})
		_, conn, err := e.clientOn(e.standard(), Config{}).Open(&Request{URL: s.URL, Header: asynchttp.NewHeader("Connection", "Upgrade", "Upgrade", "echo")})
		e.check(err)
		defer conn.Close()
		must(io.WriteString(conn.(io.Writer), "ping"))
		equal(e, "echo", string(must(io.ReadAll(conn))), "ping")
	})
}
