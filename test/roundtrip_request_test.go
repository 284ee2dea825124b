package test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// reference returns net/http's transport, set up as e's clients are.
func (e *env) reference() *http.Transport {
	t := &http.Transport{DialContext: dialLoopback, TLSClientConfig: &tls.Config{RootCAs: trustAll}, Protocols: new(http.Protocols)}
	t.Protocols.SetHTTP1(!e.http2)
	t.Protocols.SetHTTP2(e.http2 && e.tls)
	t.Protocols.SetUnencryptedHTTP2(e.http2 && !e.tls)
	e.Cleanup(t.CloseIdleConnections)
	return t
}

func TestRoundTripSendsARequestAsNetHTTPDoes(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "%s %s host=%s %q body=%q", r.Method, r.RequestURI, r.Host, r.Header, must(io.ReadAll(r.Body)))
			if r.ProtoMajor == 1 {
				fmt.Fprint(w, r.TransferEncoding)
			}
		})
		c, reference := e.client(Config{}), e.reference()
		unsized := func(text string) io.ReadCloser { return io.NopCloser(oneShot(strings.NewReader(text))) }
		for name, change := range map[string]func(*http.Request){
			"opaque with a host": func(r *http.Request) { r.URL.Opaque = "//" + r.Host + "/a%2Fb" },
			"opaque path":        func(r *http.Request) { r.URL.Opaque = "/a%2fb/{c}" },
			"raw query":          func(r *http.Request) { r.URL.RawQuery = `q="<é>"&%zz` },
			"empty query":        func(r *http.Request) { r.URL.ForceQuery = true },
			"Host as spelled":    func(r *http.Request) { r.Host = "Store.test:80" },
			"URL's host as spelled": func(r *http.Request) {
				r.URL.Host = named(r.URL.Host, "Store.test")
				r.Host = r.URL.Host
			},
			"no Host":            func(r *http.Request) { r.URL.Host, r.Host = named(r.URL.Host, "Store.test"), "" },
			"Host in the header": func(r *http.Request) { r.Header.Set("Host", "ignored.test") },
			"several agents":     func(r *http.Request) { r.Header["User-Agent"] = []string{"a", "b"} },
			"no agent":           func(r *http.Request) { r.Header["User-Agent"] = nil },
			"a key of no value":  func(r *http.Request) { r.Header["Idempotency-Key"] = nil },
			"closing twice":      func(r *http.Request) { r.Close, r.Header["Connection"] = true, []string{"close"} },
			"GET, empty body":    func(r *http.Request) { r.Body = unsized("") },
			"GET with a body":    func(r *http.Request) { r.Body = unsized("body") },
			"POST, empty body":   func(r *http.Request) { r.Method, r.Body = "POST", unsized("") },
		} {
			seenThrough := func(transport http.RoundTripper) string {
				req := e.request("GET", o.URL, nil)
				req.Header.Set("User-Agent", "test")
				change(req)
				resp, err := transport.RoundTrip(req)
				e.check(err)
				defer resp.Body.Close()
				return string(must(io.ReadAll(resp.Body)))
			}
			equal(e, name, seenThrough(c), seenThrough(reference))
		}
	})
}

func TestRoundTripSendsAGETWhoseBodyWaitsForTheResponse(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			flush(w, "got ")
			_, _ = io.Copy(w, r.Body)
		})
		source, feed := io.Pipe()
		resp, err := e.client(Config{}).RoundTrip(e.request("GET", o.URL, source))
		e.check(err)
		defer resp.Body.Close()
		must(io.WriteString(feed, "late"))
		e.check(feed.Close())
		equal(e, "echo", string(must(io.ReadAll(resp.Body))), "got late")
	})
}

func TestRoundTripReturnsAWholeReplyWhileTheRequestsBodyBlocks(t *testing.T) {
	over(t, all, func(e *env) {
		for _, status := range []int{200, 204, 403} {
			o, c := e.serve(func(w http.ResponseWriter, _ *http.Request) {
				_ = http.NewResponseController(w).EnableFullDuplex()
				w.WriteHeader(status)
				_, _ = io.WriteString(w, "done")
			}), e.client(Config{})
			release := make(chan struct{})
			e.Cleanup(func() { close(release) })
			req := e.request("POST", o.URL, readerFunc(func([]byte) (int, error) { <-release; return 0, io.EOF }))
			resp, body := e.roundTrip(c, req)
			equal(e, "status", resp.StatusCode, status)
			equal(e, "the body came", string(body) == "done", status != 204)
		}
	})
}

func TestRoundTripCarriesATunnelInTheBodiesOfACONNECT(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			in, out := io.Reader(r.Body), func(text string) { flush(w, text) }
			if r.ProtoMajor == 1 {
				conn, buffered, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				in, out = buffered, func(text string) { fmt.Fprint(conn, text) }
				out("HTTP/1.1 200 OK\r\n\r\n")
			}
			out(r.Method + " " + r.RequestURI + "\n")
			line, _ := bufio.NewReader(in).ReadString('\n')
			out(strings.ToUpper(line))
		})
		source, feed := io.Pipe()
		defer feed.Close()
		req := e.request("CONNECT", o.URL, source)
		if e.http2 {
			req.Host = "behind.test:443"
		} else {
			req.URL.Opaque = "behind.test:443"
		}
		resp, err := e.client(Config{}).RoundTrip(req)
		e.check(err)
		defer resp.Body.Close()
		lines := bufio.NewReader(resp.Body)
		equal(e, "request", must(lines.ReadString('\n')), "CONNECT behind.test:443\n")
		must(io.WriteString(feed, "hello\n"))
		equal(e, "answer", must(lines.ReadString('\n')), "HELLO\n")
	})
}

func TestRoundTripHandsASocketsPathAndTheContextsValuesToDial(t *testing.T) {
	over(t, plain, func(e *env) {
		type key struct{}
		o, dialed := e.serve(site), make(chan string, 1)
		c := e.client(Config{Proxy: fixedProxy("http://proxy.test"), Dial: func(ctx context.Context, _, addr string) (net.Conn, error) {
			dialed <- fmt.Sprint(addr, " ", ctx.Value(key{}))
			return dialLoopback(ctx, "tcp", o.Addr)
		}})
		req := e.request("GET", "/v1/info", nil)
		req = req.WithContext(context.WithValue(req.Context(), key{}, "value"))
		req.URL.Scheme, req.URL.Host = "http", "/Users/a b/Docker.sock"
		for host, want := range map[string]string{"": "localhost", "api.moby.localhost": "api.moby.localhost"} {
			req.Host = host
			_, body := e.roundTrip(c, req)
			equal(e, "Host", e.sighting(body).Host, want)
		}
		equal(e, "Dial got", receive(e, dialed), "/Users/a b/Docker.sock:80 value")

		_, err := e.tripFails(e.client(Config{}), req)
		e.wraps(err, asynchttp.ErrInvalidRequest)
	})
}

func TestAnIdempotencyKeyWithoutAValueLetsAPOSTBeResent(t *testing.T) {
	over(t, http1, func(e *env) {
		signing := Hooks{BeforeSend: func(*asynchttp.Outgoing) error { return nil }}
		for _, hooks := range []Hooks{{}, signing} {
			s, c := e.script(goesStale((*faulty.Conn).Drop)), e.client(Config{Hooks: hooks})
			e.get(c, s.URL)
			req := e.request("POST", s.URL, strings.NewReader("body"))
			req.Header["Idempotency-Key"] = nil
			_, body := e.roundTrip(c, req)
			equal(e, "body", string(body), "body")
		}
	})
}

func TestRoundTripObeysTheCancelChannel(t *testing.T) {
	over(t, all, func(e *env) {
		arrived, ended := make(chan struct{}, 3), make(chan struct{}, 3)
		o, c := e.serve(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/body" {
				flush(w, "some")
			}
			arrived <- struct{}{}
			<-r.Context().Done()
			ended <- struct{}{}
		}), e.client(Config{})
		cancellable := func(path string) (*http.Request, chan struct{}) {
			req, cancel := e.request("GET", o.URL+path, nil), make(chan struct{})
			req.Cancel = cancel //nolint:staticcheck // deprecated, but programs use it
			return req, cancel
		}

		req, cancel := cancellable("/head")
		failed := background(func() error { _, err := c.RoundTrip(req); return err })
		receive(e, arrived)
		close(cancel)
		e.wraps(receive(e, failed), context.Canceled)
		receive(e, ended)

		_, err := e.tripFails(c, req)
		equal(e, "cancelled beforehand", err.Error(), "net/http: request canceled")
		equal(e, "requests sent after the cancel", len(arrived), 0)

		req, cancel = cancellable("/body")
		resp, err := c.RoundTrip(req)
		e.check(err)
		defer resp.Body.Close()
		close(cancel)
		receive(e, ended) // with no Read waiting
		_, err = io.ReadAll(resp.Body)
		e.wraps(err, context.Canceled)
	})
}

func TestSmallUploadsThroughRoundTripShareOneConnection(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		c := e.client(Config{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dialLoopback(ctx, network, addr)
			return slowToConfirm{conn}, err
		}})
		for range 5 {
			e.roundTrip(c, e.request("POST", o.URL, strings.NewReader("body")))
		}
		equal(e, "connections", o.accepted.Load(), 1)
	})
}

// slowToConfirm is a connection on which a reply outruns the return of Write.
type slowToConfirm struct{ net.Conn }

func (c slowToConfirm) Write(p []byte) (int, error) {
	defer time.Sleep(2 * time.Millisecond)
	return c.Conn.Write(p)
}

func TestRoundTripWorksInOneSynctestBubbleAfterAnother(t *testing.T) {
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			e := &env{t, transports[0]}
			near, far := net.Pipe()
			go func() {
				defer far.Close()
				if _, err := http.ReadRequest(bufio.NewReader(far)); err == nil {
					_, _ = io.WriteString(far, okReply)
				}
			}()
			c := must(asynchttp.New(Config{Dial: func(context.Context, string, string) (net.Conn, error) { return near, nil }}))
			defer c.Close()
			var got net.Conn
			req := e.request("GET", "http://a.test", nil)
			resp, _ := e.roundTrip(c, req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
				GotConn: func(info httptrace.GotConnInfo) { got = info.Conn },
			})))
			equal(e, "status", resp.StatusCode, 200)
			equal(e, "GotConn has what Dial returned", got, near)
		})
	}
}
