package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

func TestARequestArrivesAsItWasGiven(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		resp := e.succeeds(c.Execute(&Request{
			Method: "PUT", URL: o.URL + "/a/b?c=d", Body: []byte("body"),
			Header: asynchttp.NewHeader("X-Many", "1", "X-One", "one", "x-many", "2"),
		}))
		equal(e, "StatusCode", resp.StatusCode, 200)
		equal(e, "Proto", resp.Proto, e.proto())
		equal(e, "URL", resp.URL, o.URL+"/a/b?c=d")
		equal(e, "Received", resp.Received, int64(len(resp.Body)))
		equal(e, "a field, in any case", resp.Header.Get("x-METHOD"), "PUT")

		saw := e.sighting(resp.Body)
		equal(e, "request", saw.Method+" "+saw.Host+saw.Target, "PUT "+o.Addr+"/a/b?c=d")
		equal(e, "body", string(saw.Body), "body")
		equal(e, "Content-Length", saw.ContentLength, 4)
		equal(e, "repeats", fmt.Sprint(saw.Header["X-Many"]), "[1 2]")
	})
}

func TestEmptyFieldsOfARequestHaveDefaults(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		saw := e.echoed(c, &Request{URL: o.URL})
		equal(e, "request", saw.Method+" "+saw.Target, "GET /")
		equal(e, "User-Agent", saw.Header.Get("User-Agent"), "asynchttp")
		equal(e, "a GET's length", saw.Header.Get("Content-Length"), "")
		equal(e, "an empty POST's length", e.echoed(c, &Request{Method: "POST", URL: o.URL}).Header.Get("Content-Length"), "0")

		for agent, want := range map[string]string{"mine": `["mine"]`, "": "[]"} {
			saw := e.echoed(c, &Request{URL: o.URL, Header: asynchttp.NewHeader("user-agent", agent)})
			equal(e, "User-Agent", fmt.Sprintf("%q", saw.Header["User-Agent"]), want)
		}
	})
}

func TestBodiesOfEverySizeArriveIntact(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		for _, size := range []int{0, 1, 4095, 16 << 10, 64<<10 + 1, 1 << 20} {
			want := patterned(size)
			equal(e, "download", bytes.Equal(e.get(c, o.URL+"/bytes?n="+strconv.Itoa(size)).Body, want), true)
			equal(e, "upload", bytes.Equal(e.echoed(c, &Request{Method: "POST", URL: o.URL, Body: want}).Body, want), true)
		}
		equal(e, "connections", o.accepted.Load(), 1)
	})
}

func TestAnErrorStatusIsAResponse(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		for _, status := range []int{204, 304, 401, 404, 429, 500, 503} {
			equal(e, "StatusCode", e.get(c, o.URL+"/status?n="+strconv.Itoa(status)).StatusCode, status)
		}
		equal(e, "requests", o.requests.Load(), 7)
	})
}

func TestTrailersFollowTheBody(t *testing.T) {
	over(t, all, func(e *env) {
		resp := e.get(e.client(Config{}), e.serve(withTrailer).URL)
		equal(e, "body", string(resp.Body), "body")
		equal(e, "trailer", resp.Trailer.Get("X-Sum"), "42")
		equal(e, "the trailer among the headers", resp.Header.Get("X-Sum"), "")
	})
}

func withTrailer(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Trailer", "X-Sum")
	flush(w, "body")
	w.Header().Set("X-Sum", "42")
}

func TestExecuteCopiesTheRequestAndDoesNotWait(t *testing.T) {
	over(t, all, func(e *env) {
		o, g := e.gate()
		c := e.client(Config{Pool: oneAtATime})
		req := &Request{Method: "PUT", Policy: &Policy{}}
		var futures []*Future
		for i := range 5 {
			req.URL = o.URL + "/" + strconv.Itoa(i)
			req.Header.Set("X-N", strconv.Itoa(i))
			futures = append(futures, c.Execute(req))
		}
		req.Policy.MaxBodyBytes = 1
		*req = Request{}
		close(g.pass)
		for i, f := range futures {
			saw := e.sighting(e.succeeds(f).Body)
			equal(e, "request", saw.Method+saw.Target+" "+saw.Header.Get("X-N"), fmt.Sprintf("PUT/%d %d", i, i))
		}
	})
}

func TestEachCallerGetsItsOwnResponse(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
		c := e.client(Config{Pool: PoolConfig{MaxPerRoute: 4}})
		var callers sync.WaitGroup
		for caller := range 16 {
			callers.Go(func() {
				for i := range 30 {
					path := fmt.Sprintf("/%d/%d", caller, i)
					resp, err := c.Execute(&Request{URL: o.URL + path, Timeouts: Timeouts{Total: patience}}).Wait(e.Context())
					if err != nil {
						e.Error(err)
						return
					}
					equal(e, "body", string(resp.Body), path)
					resp.Release()
				}
			})
		}
		callers.Wait()
		atMost(e, "connections", int(o.accepted.Load()), 4)
		equal(e, "Stats.Requests", c.Stats().Requests, 16*30)
	})
}

func TestAResponseIsNeverRecycled(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		kept := e.get(c, o.URL+"/kept")
		released := e.succeeds(c.Execute(&Request{Method: "PUT", URL: o.URL}))
		body := string(kept.Body)
		released.Release()
		released.Release()
		for range 20 {
			e.get(c, o.URL+"/bytes?n=300").Release()
		}
		equal(e, "a kept body", string(kept.Body), body)
		equal(e, "a released Body is nil", released.Body == nil, true)
		equal(e, "a released response's header", released.Header.Get("X-Method"), "PUT")
	})
}

func TestASmallBodyNeverPinsALargeBuffer(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		for range 3 {
			e.get(c, o.URL+"/bytes?n=500000").Release()
			atMost(e, "capacity", cap(e.get(c, o.URL+"/bytes?n=10").Body), 4<<10)
		}
	})
}

func TestTimingSaysWhereTheTimeWent(t *testing.T) {
	over(t, all, func(e *env) {
		const delay = 5 * time.Millisecond
		o := e.serve(func(http.ResponseWriter, *http.Request) { time.Sleep(delay) })
		c := e.client(Config{})
		cold := e.get(c, named(o.URL, "a.test")).Timing
		equal(e, "cold: Reused", cold.Reused, false)
		equal(e, "cold: Attempts", cold.Attempts, 1)
		if runtime.GOOS != "windows" { // whose clock can stand still through any of these
			equal(e, "cold: DNS is counted", cold.DNS > 0, !e.portable)
			equal(e, "cold: Connect is counted", cold.Connect > 0, true)
			equal(e, "cold: TLS is counted", cold.TLS > 0, e.tls)
		}
		equal(e, "cold: FirstByte covers the server's time", cold.FirstByte >= delay, true)
		equal(e, "cold: Total covers the parts", cold.Total >= cold.Lease+cold.DNS+cold.Connect+cold.TLS+cold.FirstByte, true)

		warm := e.get(c, named(o.URL, "a.test")).Timing
		equal(e, "warm: Reused", warm.Reused, true)
		equal(e, "warm: time to connect", warm.DNS+warm.Connect+warm.TLS, 0)
	})
}

func TestAnInvalidRequestFailsItsFutureAndSendsNothing(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		header := func(pairs ...string) *Request {
			return &Request{Method: "POST", URL: o.URL, Body: []byte("four"), Header: asynchttp.NewHeader(pairs...)}
		}
		invalid := map[string]*Request{
			"nil":                  nil,
			"no URL":               {},
			"no scheme":            {URL: o.Addr},
			"another scheme":       {URL: "ftp://" + o.Addr},
			"no host":              {URL: "http:///path"},
			"port out of range":    {URL: "http://a.test:65536"},
			"space in the method":  {Method: "GET /", URL: o.URL},
			"both bodies":          {Method: "POST", URL: o.URL, Body: []byte("a"), BodyReader: strings.NewReader("b")},
			"incomparable state":   {URL: o.URL, PoolState: []int{1}},
			"hidden incomparable":  {URL: o.URL, PoolState: struct{ key any }{[]int{1}}},
			"empty name":           header("", "x"),
			"colon in a name":      header("A:B", "x"),
			"short Content-Length": header("Content-Length", "3"),
			"long Content-Length":  header("Content-Length", "5"),
			"two Content-Lengths":  header("Content-Length", "4", "Content-Length", "5"),
			"both framings":        header("Content-Length", "4", "Transfer-Encoding", "chunked"),
			"unknown coding":       header("Transfer-Encoding", "gzip"),
			"length with no body":  {URL: o.URL, Header: asynchttp.NewHeader("Content-Length", "4")},
		}
		for name, bad := range map[string]string{"CR": "\r", "LF": "\n", "NUL": "\x00"} {
			invalid[name+" in the method"] = &Request{Method: "GET" + bad, URL: o.URL}
			invalid[name+" in the path"] = &Request{URL: o.URL + "/a" + bad + "b"}
			invalid[name+" in the query"] = &Request{URL: o.URL + "/?a" + bad + "b"}
			invalid[name+" in the host"] = &Request{URL: named(o.URL, "a"+bad+".test")}
			invalid[name+" in a name"] = header("X"+bad+"A", "x")
			invalid[name+" in a value"] = header("X-A", "x"+bad+"y")
			invalid[name+" in Host"] = header("Host", "x"+bad+"y")
		}
		for name, req := range invalid {
			e.run(name, func(e *env) {
				equal(e, "Validate finds it", errors.Is(req.Validate(), asynchttp.ErrInvalidRequest), !strings.Contains(name, "incomparable"))
				e.failedIn(e.fails(c.Execute(req), asynchttp.ErrInvalidRequest), asynchttp.PhasePrepare, false)
			})
		}
		equal(e, "connections", o.accepted.Load(), 0)
		e.check(header("Content-Length", "4").Validate())
		equal(e, "a length that agrees", string(e.echoed(c, header("Content-Length", "4")).Body), "four")
	})
}

func TestAURLIsNormalisedBeforeItIsSent(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		for given, want := range map[string]string{
			"?q":             "/?q",
			"/a b?c d":       "/a%20b?c%20d",
			"/ü?ü":           "/%C3%BC?%C3%BC",
			"/a%2Fb?c=%26+d": "/a%2Fb?c=%26+d",
			"/a?b#fragment":  "/a?b",
			"#fragment":      "/",
		} {
			equal(e, "target for "+given, e.echoed(c, &Request{URL: o.URL + given}).Target, want)
		}
		saw := e.echoed(c, &Request{URL: named(o.URL, "user:p%40ss@127.0.0.1")})
		equal(e, "Authorization", saw.Header.Get("Authorization"), "Basic dXNlcjpwQHNz")
		equal(e, "Host", saw.Host, o.Addr)
	})
}

func TestAnInternationalNameIsPunycodeInLookupHostAndSNI(t *testing.T) {
	over(t, onReactor, func(e *env) {
		const ascii = "xn--bcher-kva.test"
		o := e.serve(site)
		c := e.client(Config{Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			equal(e, "lookup", host, ascii)
			return resolveLoopback(ctx, host)
		}})
		saw := e.echoed(c, &Request{URL: named(o.URL, "bücher.test")})
		equal(e, "Host", saw.Host, named(o.Addr, ascii))
		if e.tls {
			equal(e, "SNI", saw.ServerName, ascii)
		}
	})
}

func TestSpellingsOfOneOriginShareARoute(t *testing.T) {
	over(t, func(tr transport) bool { return tr.portable && !tr.tls }, func(e *env) {
		o := e.serve(site)
		dialled := make(chan string, 8)
		c := e.client(Config{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			dialled <- addr
			return dialLoopback(ctx, network, o.Addr)
		}})
		equal(e, "Host", e.echoed(c, &Request{URL: "http://[::1]/"}).Host, "[::1]")
		equal(e, "address", <-dialled, "[::1]:80")
		for _, url := range []string{"http://host.test", "HTTP://Host.Test:80", "http://host.test:/"} {
			e.get(c, url)
		}
		equal(e, "address", <-dialled, "host.test:80")
		equal(e, "further dials", len(dialled), 0)
		equal(e, "Routes", c.Stats().Routes, 2)
	})
}

func TestAHostEntryChangesTheHeaderAlone(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		saw := e.echoed(c, &Request{URL: named(o.URL, "a.test"), Header: asynchttp.NewHeader("Host", "virtual.invalid")})
		equal(e, "Host", saw.Host, "virtual.invalid")
		if e.tls {
			equal(e, "SNI", saw.ServerName, "a.test")
		}
	})
}

func TestHeadersKeepTheirOrderAndSpelling(t *testing.T) {
	over(t, http1, func(e *env) {
		heads := make(chan string, 1)
		s := e.script(func(c *faulty.Conn) {
			head := make([]byte, 1024)
			n, _ := c.Read(head)
			heads <- string(head[:n])
			c.Send("HTTP/1.1 204 No Content\r\nz: 1\r\nA-b: 2\r\nZ: 3\r\n\r\n")
		})
		header := asynchttp.NewHeader("z", "1", "A-b", "2", "Z", "3")
		resp := e.succeeds(e.client(Config{}).Execute(&Request{URL: s.URL, Header: header}))
		equal(e, "sent in order", strings.Contains(<-heads, "\r\nz: 1\r\nA-b: 2\r\nZ: 3\r\n"), true)
		equal(e, "received", resp.Header.String(), header.String())
	})
}
