package test

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/test/internal/pki"
)

type (
	Client     = asynchttp.Client
	Config     = asynchttp.Config
	PoolConfig = asynchttp.PoolConfig
	Timeouts   = asynchttp.Timeouts
	Policy     = asynchttp.Policy
	Hooks      = asynchttp.Hooks
	Request    = asynchttp.Request
	Response   = asynchttp.Response
	Handler    = asynchttp.Handler
	Future     = future.Future[*Response]
)

// transport is one way of reaching a server.
type transport struct {
	name      string
	tls       bool
	http2     bool
	portable  bool // through Config.Dial rather than on the reactor
	pipelined bool
}

var transports = []transport{
	{name: "http1-reactor"},
	{name: "http1-portable", portable: true},
	{name: "http1-tls-reactor", tls: true},
	{name: "http1-tls-portable", tls: true, portable: true},
	{name: "http1-pipelined-reactor", pipelined: true},
	{name: "http1-pipelined-tls-portable", pipelined: true, tls: true, portable: true},
	{name: "http2-reactor", http2: true},
	{name: "http2-portable", http2: true, portable: true},
	{name: "http2-tls-reactor", http2: true, tls: true},
	{name: "http2-tls-portable", http2: true, tls: true, portable: true},
}

// A selection picks the transports that a test is about.
type selection func(transport) bool

func all(transport) bool          { return true }
func http1(tr transport) bool     { return !tr.http2 }
func encrypted(tr transport) bool { return tr.tls }
func onReactor(tr transport) bool { return !tr.portable }
func unshared(tr transport) bool  { return !tr.http2 && !tr.pipelined }
func plain(tr transport) bool     { return tr == transports[0] }

// env is a test on one transport. Its clients and servers speak that transport.
type env struct {
	*testing.T
	transport
}

// over runs test on each selected transport, beside other tests.
func over(t *testing.T, selected selection, test func(*env)) {
	t.Parallel()
	aloneOver(t, selected, func(e *env) {
		e.Parallel()
		test(e)
	})
}

// aloneOver is over for a test that measures or changes the whole process.
func aloneOver(t *testing.T, selected selection, test func(*env)) {
	for _, tr := range transports {
		if selected(tr) {
			t.Run(tr.name, func(t *testing.T) { test(&env{t, tr}) })
		}
	}
}

// overAtOnce is over for a test that mostly waits: no limit on parallel tests holds it back.
func overAtOnce(t *testing.T, selected selection, test func(*env)) {
	t.Parallel()
	onEachAtOnce(t, selected, test)
}

func onEachAtOnce(t *testing.T, selected selection, test func(*env)) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, tr := range transports {
		if selected(tr) {
			running.Go(func() { (&env{T: t, transport: tr}).run(tr.name, test) })
		}
	}
}

func (e *env) run(name string, test func(*env)) {
	e.Run(name, func(t *testing.T) { test(&env{t, e.transport}) })
}

func (e *env) scheme() string {
	if e.tls {
		return "https"
	}
	return "http"
}

func (e *env) proto() string {
	if e.http2 {
		return "HTTP/2.0"
	}
	return "HTTP/1.1"
}

var (
	loopback             = netip.MustParseAddr("127.0.0.1")
	serverCert, trustAll = pki.SelfSigned("127.0.0.1", "*.test", "behind.invalid")
)

func serverTLS() *tls.Config { return &tls.Config{Certificates: []tls.Certificate{serverCert}} }

// client returns a client that trusts the tests' servers and finds every name
// under .test on loopback. When the test ends it must have no lease left.
func (e *env) client(cfg Config) *Client {
	e.Helper()
	if cfg.TLS == nil {
		cfg.TLS = &tls.Config{RootCAs: trustAll}
	}
	if e.http2 && !e.tls {
		cfg.Protocol = asynchttp.HTTP2
	}
	if e.pipelined {
		cfg = pipelining(cfg)
	}
	switch {
	case cfg.Dial != nil || cfg.Resolve != nil:
	case e.portable:
		cfg.Dial = dialLoopback
	default:
		cfg.Resolve = resolveLoopback
	}
	c, err := asynchttp.New(cfg)
	e.check(err)
	e.Cleanup(func() {
		defer c.Close()
		if !e.Failed() {
			e.settled(c)
		}
	})
	return c
}

func resolveLoopback(_ context.Context, host string) ([]netip.Addr, error) {
	if !strings.HasSuffix(host, ".test") && host != loopback.String() {
		return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
	}
	return []netip.Addr{loopback}, nil
}

func dialLoopback(ctx context.Context, network, addr string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	found, err := resolveLoopback(ctx, host)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(found[0].String(), port))
}

// named puts a host name in the place of a loopback URL's address.
func named(url, host string) string { return strings.Replace(url, loopback.String(), host, 1) }

// oneAtATime leaves room for a single request on a route, whatever the protocol.
var oneAtATime = PoolConfig{MaxPerRoute: 1, MaxInFlightPerRoute: 1}
