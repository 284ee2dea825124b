package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// statusWays are all the ways to send a GET, each giving the response's status.
func statusWays() map[string]func(*env, *Client, string) (int, error) {
	ways := map[string]consumer{
		"Do": func(e *env, c *Client, req *Request) (*Response, []byte, error) {
			resp, err := c.Do(e.Context(), req)
			return resp, nil, err
		},
		"RoundTrip": func(e *env, c *Client, req *Request) (*Response, []byte, error) {
			resp, err := c.RoundTrip(must(http.NewRequestWithContext(e.Context(), "GET", req.URL, nil)))
			if err != nil {
				return nil, nil, err
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			return &Response{StatusCode: resp.StatusCode}, body, err
		},
	}
	maps.Copy(ways, consumers)
	statuses := map[string]func(*env, *Client, string) (int, error){}
	for name, consume := range ways {
		statuses[name] = func(e *env, c *Client, url string) (int, error) {
			resp, _, err := consume(e, c, &Request{URL: url})
			if err != nil {
				return 0, err
			}
			return resp.StatusCode, nil
		}
	}
	return statuses
}

func breaking(breaker asynchttp.Breaker) Config {
	return Config{Origins: map[string]asynchttp.Origin{"*": {Breaker: breaker}}}
}

// service returns the URL of an origin that exists only as its endpoints.
func (e *env) service() string { return e.scheme() + "://service.test" }

func (e *env) balancing(cfg Config, endpoints ...string) *Client {
	cfg.Origins = map[string]asynchttp.Origin{e.service(): {Endpoints: endpoints, Breaker: asynchttp.Breaker{Cooldown: time.Hour}}}
	return e.client(cfg)
}

func (e *env) serveStatus(status int) *origin {
	return e.serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

// breakerOf returns the state in RouteStats of an endpoint, or with "" of the only route.
func breakerOf(c *Client, endpoint string) string {
	for _, row := range c.RouteStats() {
		if row.Endpoint == endpoint {
			return row.Breaker
		}
	}
	return "no row"
}

func TestAnOpenBreakerFailsEveryWayOfSendingAtOnce(t *testing.T) {
	over(t, all, func(e *env) {
		for name, send := range statusWays() {
			e.run(name, func(e *env) {
				logs, logged := observer.New(zap.InfoLevel)
				cfg := breaking(asynchttp.Breaker{Failures: 2, Cooldown: time.Hour})
				cfg.Logger = zap.New(logs)
				o, c := e.serve(site), e.client(cfg)
				for range 2 {
					equal(e, "status", must(send(e, c, o.URL+"/status?n=500")), 500)
				}
				_, err := send(e, c, o.URL)
				equal(e, "the error is ErrCircuitOpen", errors.Is(err, asynchttp.ErrCircuitOpen), true)
				equal(e, "requests", o.requests.Load(), 2)
				equal(e, "state", breakerOf(c, ""), "open")
				equal(e, "log lines", logged.FilterMessage("circuit opened").Len(), 1)
				equal(e, "status elsewhere", must(send(e, c, named(o.URL, "other.test"))), 200)
			})
		}
	})
}

func TestABreakerEndsRetriesAndSaysWhetherAnyWasSent(t *testing.T) {
	over(t, all, func(e *env) {
		cfg := breaking(asynchttp.Breaker{Failures: 2, Cooldown: time.Hour})
		cfg.Retry = asynchttp.RetryPolicy{MaxAttempts: 10, BaseDelay: -1}
		o, c := e.serveStatus(503), e.client(cfg)
		equal(e, "Sent", e.fails(c.Execute(&Request{URL: o.URL}), asynchttp.ErrCircuitOpen).Sent, true)
		equal(e, "Sent", e.fails(c.Execute(&Request{URL: o.URL}), asynchttp.ErrCircuitOpen).Sent, false)
		equal(e, "requests", o.requests.Load(), 2)
	})
}

func TestAHungHostOpensItsBreakerAndItsQueueIsNotSent(t *testing.T) {
	over(t, all, func(e *env) {
		for _, timeouts := range []Timeouts{{Total: 10 * moment}, {Attempt: moment}, {Head: moment}, {Stall: moment}} {
			cfg := breaking(asynchttp.Breaker{Failures: 1, Cooldown: time.Hour})
			cfg.Pool = oneAtATime
			o, c := e.serve(site), e.client(cfg)
			e.get(c, o.URL)
			hung := c.Execute(&Request{URL: o.URL + "/hang", Timeouts: timeouts})
			queued := e.start(c, o.URL+"/hang", 50)
			e.endsIn(hung, context.DeadlineExceeded)
			queued[0].Cancel() // it may have had the connection before the failure was known
			for _, f := range queued[1:] {
				equal(e, "Sent", e.fails(f, asynchttp.ErrCircuitOpen).Sent, false)
			}
		}
	})
}

func TestTheCallersOwnFailuresLeaveABreakerClosed(t *testing.T) {
	over(t, all, func(e *env) {
		cfg := breaking(asynchttp.Breaker{Failures: 1, Cooldown: time.Hour})
		cfg.MaxBodyBytes = 1000
		o, c := e.serve(site), e.client(cfg)
		own := errors.New("the caller's own")

		e.occupy(c, o).Cancel()
		ctx, cancel := context.WithTimeout(e.Context(), moment)
		defer cancel()
		e.endsIn(c.Execute(&Request{Context: ctx, URL: o.URL + "/hang"}), context.DeadlineExceeded)
		e.endsIn(c.Execute(&Request{URL: o.URL + "/bytes?n=100000"}), asynchttp.ErrBodyTooLarge)
		e.endsIn(c.Execute(&Request{Method: "POST", URL: o.URL, BodyReader: readerFunc(func([]byte) (int, error) { return 0, own })}), own)
		e.endsIn(c.ExecuteWith(&Request{URL: o.URL + "/partial"}, Handler{OnData: func([]byte) error { return own }}), own)
		_, body, err := c.Open(&Request{URL: o.URL + "/partial"})
		e.check(err)
		body.Close()
		e.settled(c)
		equal(e, "state", breakerOf(c, ""), "closed")
	})
}

func TestACancelledProbeLetsTheNextRequestCloseTheBreaker(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(breaking(asynchttp.Breaker{Failures: 1, Cooldown: moment}))
		e.get(c, o.URL+"/status?n=500")
		e.eventually("a probe is due", func() bool { return breakerOf(c, "") == "half-open" })
		probe := e.occupy(c, o)
		e.endsIn(c.Execute(&Request{URL: o.URL}), asynchttp.ErrCircuitOpen)
		probe.Cancel()
		e.eventually("the breaker closes", func() bool {
			_, err := c.Do(e.Context(), &Request{URL: o.URL})
			return err == nil
		})
		equal(e, "state", breakerOf(c, ""), "closed")
	})
}

// failingTransport is an Origin.Transport.
type failingTransport struct{ err error }

func (f failingTransport) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.err }

func TestABreakerGuardsATransportAndInheritsFromTheStar(t *testing.T) {
	over(t, plain, func(e *env) {
		down := errors.New("down")
		cfg := breaking(asynchttp.Breaker{Failures: 1})
		cfg.Origins[e.service()] = asynchttp.Origin{Transport: failingTransport{down}}
		c := e.client(cfg)
		e.endsIn(c.Execute(&Request{URL: e.service()}), down)
		e.endsIn(c.Execute(&Request{URL: e.service()}), asynchttp.ErrCircuitOpen)
		equal(e, "state", breakerOf(c, ""), "open")
	})
}

func TestEveryWayOfSendingIsSpreadOverEndpointsUnderTheURLsName(t *testing.T) {
	over(t, all, func(e *env) {
		var misnamed atomic.Bool
		handler := func(_ http.ResponseWriter, r *http.Request) {
			misnamed.CompareAndSwap(false, r.Host != "service.test" || r.TLS != nil && r.TLS.ServerName != r.Host)
		}
		a, b, dead := e.serve(handler), e.serve(handler), faulty.Refusing(e, faulty.AnyPort)
		for name, send := range statusWays() {
			c := e.balancing(Config{}, a.Addr, named(b.Addr, "b.test"), dead)
			fromA, fromB := a.requests.Load(), b.requests.Load()
			e.eventually("both serve, and the third is ejected, by "+name, func() bool {
				equal(e, "status", must(send(e, c, e.service())), 200)
				return a.requests.Load() > fromA && b.requests.Load() > fromB && breakerOf(c, dead) == "open"
			})
			equal(e, "connects to the dead one", c.Stats().ConnectFailures, 5)
		}
		equal(e, "a request had another name", misnamed.Load(), false)
	})
}

func TestARetryGoesToAnotherEndpoint(t *testing.T) {
	over(t, all, func(e *env) {
		endpoints := []string{e.serveStatus(503).Addr, e.serveStatus(429).Addr, e.serve(site).Addr}
		c := e.balancing(Config{Retry: asynchttp.RetryPolicy{MaxAttempts: 3, BaseDelay: -1}}, endpoints...)
		for _, f := range e.start(c, e.service(), 50) {
			equal(e, "status", e.succeeds(f).StatusCode, 200)
		}
	})
}

func TestAPostOfAnyKindMovesOnFromAnEndpointThatRefusesIt(t *testing.T) {
	over(t, all, func(e *env) {
		o, dead := e.serve(site), faulty.Refusing(e, faulty.AnyPort)
		for _, body := range []func(*Request){
			func(r *Request) { r.Body = []byte("content") },
			func(r *Request) { r.BodyReader = strings.NewReader("content") },
			func(r *Request) { r.BodyReader = oneShot(strings.NewReader("content")) },
		} {
			c := e.balancing(Config{}, o.Addr, dead)
			e.eventually("the dead one is tried", func() bool {
				req := &Request{Method: "POST", URL: e.service()}
				body(req)
				resp := e.succeeds(c.Execute(req))
				equal(e, "body", string(e.sighting(resp.Body).Body), "content")
				equal(e, "attempts", resp.Timing.Attempts, 1)
				return c.Stats().ConnectFailures > 0
			})
		}
	})
}

func TestARedirectLeavesItsOriginsEndpointsBehind(t *testing.T) {
	over(t, all, func(e *env) {
		inside, outside := e.serve(site), e.serve(site)
		e.get(e.balancing(Config{}, inside.Addr), e.service()+redirect(302, outside.URL))
		equal(e, "requests outside", outside.requests.Load(), 1)
	})
}

func TestEndpointsShareTheirRoutesLimitAndShowInRouteStats(t *testing.T) {
	over(t, all, func(e *env) {
		a, b := e.serve(site), e.serve(site)
		c := e.balancing(Config{Pool: PoolConfig{MaxPerRoute: 4, MaxInFlightPerRoute: 4}}, a.Addr, b.Addr)
		e.check(c.Preconnect(e.Context(), e.service(), 4))
		equal(e, "connections to each", fmt.Sprint(c.RouteStats()[1].Idle, c.RouteStats()[2].Idle), "2 2")

		futures := e.start(c, e.service()+"/hang", 20)
		e.eventually("four arrive", func() bool { return a.requests.Load()+b.requests.Load() == 4 })
		rows := c.RouteStats()
		equal(e, "rows", len(rows), 3)
		equal(e, "the route's requests", fmt.Sprint(rows[0].InFlight, rows[0].Pending), "4 16")
		equal(e, "the endpoints' requests", fmt.Sprint(rows[1].InFlight+rows[2].InFlight, rows[1].Pending+rows[2].Pending), "4 16")
		for _, f := range futures {
			f.Cancel()
		}
		e.allSucceed(e.start(c, e.service(), 200))
		atMost(e, "connections", c.Stats().Idle, 4)
	})
}

func TestAddressesThatComeAndGoInDNSFailNoRequest(t *testing.T) {
	over(t, onReactor, func(e *env) {
		// The server is not at the first address, which is all that DNS knows until a connect fails.
		o := e.serve(site)
		var c *Client
		c = e.balancing(Config{Resolve: func(context.Context, string) ([]netip.Addr, error) {
			if c.Stats().ConnectFailures == 0 {
				return []netip.Addr{netip.IPv6Loopback()}, nil
			}
			return []netip.Addr{loopback}, nil
		}}, named(o.Addr, "pods.test"))
		e.allSucceed(e.start(c, e.service(), 20))
		equal(e, "the address that came", breakerOf(c, o.Addr), "closed")
		equal(e, "rows", len(c.RouteStats()), 2)
	})
}

func TestAnEndpointCanBeAUnixSocket(t *testing.T) {
	over(t, onReactor, func(e *env) {
		folder := must(os.MkdirTemp("", "")) // TempDir's names are too long for a socket
		defer os.RemoveAll(folder)
		path := filepath.Join(folder, "s")
		e.serveOn(must(net.Listen("unix", path)), serverTLS(), site)
		unusable := func(*url.URL) (*url.URL, error) { return nil, errors.New("no proxy leads to a Unix socket") }
		c := e.balancing(Config{Proxy: unusable}, "unix:"+path)
		equal(e, "Host", e.echoed(c, &Request{URL: e.service()}).Host, "service.test")

		filtered := e.balancing(Config{AllowAddr: func(netip.AddrPort) bool { return true }}, "unix:"+path)
		e.endsIn(filtered.Execute(&Request{URL: e.service()}), asynchttp.ErrAddrRefused)
	})
}

func TestAllowAddrSeesEveryEndpoint(t *testing.T) {
	over(t, onReactor, func(e *env) {
		allowed, refused := e.serve(site), e.serve(site)
		cfg := Config{AllowAddr: func(addr netip.AddrPort) bool { return addr.String() == allowed.Addr }}
		e.allSucceed(e.start(e.balancing(cfg, allowed.Addr, refused.Addr), e.service(), 20))
		e.endsIn(e.balancing(cfg, named(refused.Addr, "a.test")).Execute(&Request{URL: e.service()}), asynchttp.ErrAddrRefused)
		equal(e, "connections to the refused one", refused.accepted.Load(), 0)
	})
}

func TestAForwardingProxyCannotQuietlyOverruleEndpoints(t *testing.T) {
	over(t, plain, func(e *env) {
		proxy, o := e.serve(site), e.serve(site)
		c := e.balancing(Config{Proxy: func(*url.URL) (*url.URL, error) { return url.Parse(proxy.URL) }}, o.Addr)
		e.mentions(e.fails(c.Execute(&Request{URL: e.service()}), nil), "Origin.Endpoints")
		equal(e, "connections", proxy.accepted.Load()+o.accepted.Load(), 0)
	})
}

func TestNewRefusesEndpointsThatCannotWork(t *testing.T) {
	for key, entry := range map[string]string{"*": "a.test:80", "http://a.test": "a.test", "http://b.test": "http://u:secret@a.test:80"} {
		_, err := asynchttp.New(Config{Origins: map[string]asynchttp.Origin{key: {Endpoints: []string{entry}}}})
		if text := fmt.Sprint(err); !strings.Contains(text, "Endpoints") || strings.Contains(text, "secret") {
			t.Errorf("%q under %q: got %v", entry, key, err)
		}
	}
}
