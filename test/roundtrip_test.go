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
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

func (e *env) request(method, url string, body io.Reader) *http.Request {
	ctx, cancel := context.WithTimeout(e.Context(), patience)
	e.Cleanup(cancel)
	return must(http.NewRequestWithContext(ctx, method, url, body))
}

func (e *env) roundTrip(c *Client, req *http.Request) (*http.Response, []byte) {
	e.Helper()
	resp, err := c.RoundTrip(req)
	e.check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	e.check(err)
	return resp, body
}

func TestRoundTripFillsInTheResponseAndLeavesTheRequestAlone(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		req := e.request("POST", o.URL+"/a%2Fb?c", strings.NewReader("body"))
		req.Host, req.Header["X-Many"] = "virtual.invalid", []string{"1", "2"}
		before := fmt.Sprint(req.Header, req.URL)
		resp, body := e.roundTrip(c, req)
		equal(e, "the request", fmt.Sprint(req.Header, req.URL), before)
		equal(e, "Request", resp.Request, req)
		equal(e, "Status", resp.Status, "200 OK")
		equal(e, "Proto", resp.Proto, e.proto())
		equal(e, "its numbers", fmt.Sprintf("HTTP/%d.%d", resp.ProtoMajor, resp.ProtoMinor), e.proto())
		equal(e, "ContentLength", resp.ContentLength, int64(len(body)))
		equal(e, "a canonical name", fmt.Sprint(resp.Header["X-Method"]), "[POST]")
		equal(e, "TLS", resp.TLS != nil && resp.TLS.HandshakeComplete && len(resp.TLS.VerifiedChains) > 0, e.tls)

		saw := e.sighting(body)
		equal(e, "request", fmt.Sprintln(saw.Host, saw.Target, saw.Header["X-Many"], saw.ContentLength, string(saw.Body)), "virtual.invalid /a%2Fb?c [1 2] 4 body\n")

		resp, body = e.roundTrip(c, e.request("HEAD", o.URL+"/bytes?n=7", nil))
		equal(e, "HEAD", fmt.Sprint(resp.ContentLength, len(body)), "7 0")
		equal(e, "connections", o.accepted.Load(), 1)
	})
}

func TestRoundTripFollowsNoRedirectAndTouchesNoJar(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(bakery), e.client(Config{Jar: must(cookiejar.New(nil)), Hooks: answering("Key right", nil), MaxBodyBytes: 1000})
		e.get(c, o.URL+"/?set=a=1")
		resp, _ := e.roundTrip(c, e.request("GET", o.URL+redirect(302, "/")+"&set=b=2", nil))
		equal(e, "StatusCode", resp.StatusCode, 302)
		_, body := e.roundTrip(c, e.request("GET", o.URL, nil))
		equal(e, "cookies sent", e.sighting(body).Header.Get("Cookie"), "")
		equal(e, "cookies kept", e.cookies(c, &Request{URL: o.URL}), "a=1")
		resp, _ = e.roundTrip(c, e.request("GET", e.serve(guarded).URL, nil))
		equal(e, "StatusCode", resp.StatusCode, 401)
		_, body = e.roundTrip(c, e.request("GET", o.URL+"/bytes?n=1000000", nil))
		equal(e, "a body past MaxBodyBytes is intact", bytes.Equal(body, patterned(1000000)), true)
	})
}

func TestRoundTripCarriesTrailersBothWays(t *testing.T) {
	over(t, all, func(e *env) {
		c := e.client(Config{})
		resp, _ := e.roundTrip(c, e.request("GET", e.serve(withTrailer).URL, nil))
		equal(e, "the response's", resp.Trailer.Get("X-Sum"), "42")
		equal(e, "ContentLength", resp.ContentLength, -1)

		trailer := http.Header{"X-Sum": nil}
		req := e.request("POST", e.serve(site).URL, io.MultiReader(strings.NewReader("body"), readerFunc(func([]byte) (int, error) {
			trailer.Set("X-Sum", "7")
			return 0, io.EOF
		})))
		req.Trailer = trailer
		_, body := e.roundTrip(c, req)
		equal(e, "the request's", e.sighting(body).Trailer.Get("X-Sum"), "7")
	})
}

func TestRoundTripDecodesOnlyTheGzipThatItOffered(t *testing.T) {
	encoded := gzipped.encode([]byte("text"))
	over(t, all, func(e *env) {
		o, c := e.serveCoded("gzip", encoded), e.client(Config{})
		req := e.request("GET", o.URL, nil)
		resp, body := e.roundTrip(c, req)
		equal(e, "offered", resp.Header.Get("X-Offered"), "gzip")
		equal(e, "decoded", fmt.Sprintln(string(body), resp.Uncompressed, resp.ContentLength, resp.Header["Content-Encoding"]), "text true -1 []\n")

		req.Header.Set("Accept-Encoding", "gzip")
		resp, body = e.roundTrip(c, req)
		equal(e, "left alone", bytes.Equal(body, encoded) && !resp.Uncompressed, true)
		_, body = e.roundTrip(c, e.request("GET", e.serveCoded("br", encoded).URL, nil))
		equal(e, "another coding is left alone", bytes.Equal(body, encoded), true)
	})
}

func TestRoundTripClosesTheRequestBodyOnEveryPath(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		for name, spoil := range map[string]func(*http.Request){
			"success":    func(*http.Request) {},
			"nil URL":    func(r *http.Request) { r.URL = nil },
			"bad scheme": func(r *http.Request) { r.URL.Scheme = "ftp" },
			"bad field":  func(r *http.Request) { r.Header.Set("X-A", "\n") },
			"refused":    func(r *http.Request) { r.URL.Host = faulty.Refusing(e, faulty.AnyPort) },
		} {
			body := newFile("body")
			req := e.request("POST", o.URL, body)
			spoil(req)
			resp, err := c.RoundTrip(req)
			if equal(e, name+": it succeeds", err == nil, name == "success"); err == nil {
				resp.Body.Close()
			}
			e.eventually(name+": the body is closed once", func() bool { return body.closes.Load() == 1 })
		}
	})
}

func TestRoundTripResendsThroughGetBody(t *testing.T) {
	over(t, http1, func(e *env) {
		s, c := e.script(goesStale((*faulty.Conn).Drop)), e.client(Config{})
		e.get(c, s.URL)
		first, second := newFile("body"), newFile("body")
		req := e.request("PUT", s.URL, struct{ io.ReadCloser }{first})
		req.GetBody = func() (io.ReadCloser, error) { return second, nil }
		_, body := e.roundTrip(c, req)
		equal(e, "body", string(body), "body")
		e.eventually("each is closed once", func() bool { return first.closes.Load() == 1 && second.closes.Load() == 1 })
	})
}

func TestRoundTripRetriesPastABodyWhoseReadIsBlocked(t *testing.T) {
	over(t, all, func(e *env) {
		source, _ := io.Pipe()
		reading := make(chan struct{})
		var refused atomic.Bool
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			if refused.Swap(true) {
				echo(w, r)
				return
			}
			<-reading
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		req := e.request("PUT", o.URL, struct {
			io.Reader
			io.Closer
		}{readerFunc(func(p []byte) (int, error) { close(reading); return source.Read(p) }), source})
		req.GetBody = func() (io.ReadCloser, error) { return newFile("body"), nil }
		_, echoed := e.roundTrip(e.client(Config{Retry: quickRetries}), req)
		equal(e, "body", string(e.sighting(echoed).Body), "body")
	})
}

func TestRoundTripObeysClose(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		req := e.request("GET", o.URL, nil)
		req.Close = true
		e.roundTrip(e.client(Config{}), req)
		e.eventually("the connection closes", func() bool { return o.open.Load() == 0 })
	})
}

func TestAnHTTPClientCancelsAndTimesOutThroughRoundTrip(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		_, err := (&http.Client{Transport: c, Timeout: moment}).Get(o.URL + "/hang")
		equal(e, "a timeout", errors.Is(err, context.DeadlineExceeded), true)

		ctx, cancel := context.WithCancel(e.Context())
		defer cancel()
		resp, err := (&http.Client{Transport: c}).Do(e.request("GET", o.URL+redirect(302, "/partial"), nil).WithContext(ctx))
		e.check(err)
		defer resp.Body.Close()
		cancel()
		_, err = io.ReadAll(resp.Body)
		equal(e, "a cancel in the body", errors.Is(err, context.Canceled), true)
		e.settled(c)
	})
}

func TestAnUpgradedConnectionLeavesThePoolAndItsTimeouts(t *testing.T) {
	overAtOnce(t, func(tr transport) bool { return tr.tls || !tr.http2 }, func(e *env) {
		ended := make(chan struct{}, 16)
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			conn, rw, err := http.NewResponseController(w).Hijack()
			if err != nil || r.Header.Get("Upgrade") == "" {
				return
			}
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nhello")
			_, _ = io.Copy(conn, rw)
			ended <- struct{}{}
		})
		c := e.client(Config{Timeouts: Timeouts{Stall: roomy, Total: roomy}, Pool: PoolConfig{IdleTimeout: roomy, MaxLifetime: roomy}})
		req := e.request("GET", o.URL, nil)
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
		resp, err := c.RoundTrip(req)
		e.check(err)
		defer resp.Body.Close()
		equal(e, "status", resp.Proto+" "+resp.Status, "HTTP/1.1 101 Switching Protocols")
		e.statsReach(c, "no connection", func(s asynchttp.Stats) bool { return s.Leased+s.Idle == 0 })
		time.Sleep(roomy + moment)

		sent := patterned(1 << 20)
		written := background(func() error {
			_, err := resp.Body.(io.ReadWriteCloser).Write(sent)
			return err
		})
		got, err := io.ReadAll(io.LimitReader(resp.Body, int64(len("hello")+len(sent))))
		e.check(errors.Join(err, receive(e, written)))
		equal(e, "the stream is intact", string(got) == "hello"+string(sent), true)
		e.check(resp.Body.Close())
		receive(e, ended)
	})
}

func TestRoundTripReportsToHTTPTrace(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusOK)
		})
		c := e.client(Config{})
		traced := func() string {
			var mu sync.Mutex
			var events []string
			note := func(event ...any) {
				mu.Lock()
				defer mu.Unlock()
				events = append(events, fmt.Sprint(event...))
			}
			req := e.request("GET", named(o.URL, "a.test"), nil)
			e.roundTrip(c, req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
				GetConn:              func(addr string) { note("get ", addr) },
				DNSStart:             func(info httptrace.DNSStartInfo) { note("dns ", info.Host) },
				DNSDone:              func(info httptrace.DNSDoneInfo) { note("found ", info.Addrs) },
				ConnectStart:         func(string, string) { note("connect") },
				ConnectDone:          func(_, _ string, err error) { note("connected ", err) },
				TLSHandshakeStart:    func() { note("tls") },
				TLSHandshakeDone:     func(s tls.ConnectionState, _ error) { note("secured ", s.HandshakeComplete) },
				GotConn:              func(info httptrace.GotConnInfo) { note("got ", info.Conn.RemoteAddr(), " ", info.Reused) },
				WroteHeaders:         func() { note("headers") },
				WroteRequest:         func(httptrace.WroteRequestInfo) { note("wrote") },
				GotFirstResponseByte: func() { note("first byte") },
				Got1xxResponse:       func(status int, _ textproto.MIMEHeader) error { note(status); return nil },
			})))
			mu.Lock()
			defer mu.Unlock()
			return strings.Join(events, ", ")
		}
		get, connect := "get "+named(o.Addr, "a.test")+", ", "connect, connected <nil>, "
		if !e.portable {
			connect = "dns a.test, found [{127.0.0.1 }], " + connect
		}
		if e.tls {
			connect += "tls, secured true, "
		}
		const exchange = ", headers, wrote, first byte, 103"
		equal(e, "cold", traced(), get+connect+"got "+o.Addr+" false"+exchange)
		equal(e, "warm", traced(), get+"got "+o.Addr+" true"+exchange)
	})
}

func TestABlockedTraceHookHoldsUpNoOtherRequest(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{Workers: 1})
		entered, release := make(chan struct{}), make(chan struct{})
		req := e.request("GET", o.URL+"/status?n=204", nil)
		req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{GotFirstResponseByte: func() {
			close(entered)
			<-release
		}}))
		traced := background(func() error {
			resp, err := c.RoundTrip(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		})
		receive(e, entered)
		e.get(c, o.URL)
		close(release)
		e.check(receive(e, traced))
	})
}
