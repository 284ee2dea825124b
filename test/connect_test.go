package test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

func proxyAt(scheme, addr string) func(*url.URL) (*url.URL, error) {
	return func(*url.URL) (*url.URL, error) {
		return &url.URL{Scheme: scheme, Host: addr, User: url.UserPassword("ann", "secret")}, nil
	}
}

// exitingCache ends its goroutine when it is given a session.
type exitingCache struct{}

func (exitingCache) Get(string) (*tls.ClientSessionState, bool) { return nil, false }
func (exitingCache) Put(string, *tls.ClientSessionState)        { runtime.Goexit() }

// hookedConn calls a function after each Read, or before each Write.
type hookedConn struct {
	net.Conn
	afterRead   func(n int, err error) (int, error)
	beforeWrite func()
}

func (c hookedConn) Read(p []byte) (int, error) {
	if c.afterRead == nil {
		return c.Conn.Read(p)
	}
	return c.afterRead(c.Conn.Read(p))
}

func (c hookedConn) Write(p []byte) (int, error) {
	if c.beforeWrite != nil {
		c.beforeWrite()
	}
	return c.Conn.Write(p)
}

func (c hookedConn) dial(ctx context.Context, network, addr string) (_ net.Conn, err error) {
	c.Conn, err = dialLoopback(ctx, network, addr)
	return c, err
}

func exit[T any]() (none T) {
	runtime.Goexit()
	return none
}

func TestGoexitWhileConnectingFailsItsRequestAsAPanicDoes(t *testing.T) {
	over(t, func(tr transport) bool { return tr.tls && !tr.portable }, func(e *env) {
		server := serverTLS()
		server.ClientAuth = tls.RequestClientCert
		o := e.serveOn(faulty.Listen(e, faulty.AnyPort), server, site)
		challenger := faulty.Serve(e, nil, faulty.Reply("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"))
		for name, cfg := range map[string]Config{
			"ConnectTo": {ConnectTo: func(string) string { return exit[string]() }},
			"Resolve":   {Resolve: func(context.Context, string) ([]netip.Addr, error) { return nil, exit[error]() }},
			"AllowAddr": {AllowAddr: func(netip.AddrPort) bool { return exit[bool]() }},
			"Dial":      {Dial: func(context.Context, string, string) (net.Conn, error) { return nil, exit[error]() }},
			"Read":      {Dial: hookedConn{afterRead: func(int, error) (int, error) { return 0, exit[error]() }}.dial},
			"Write":     {Dial: hookedConn{beforeWrite: runtime.Goexit}.dial},
			"VerifyConnection": {TLS: &tls.Config{RootCAs: trustAll,
				VerifyConnection: func(tls.ConnectionState) error { return exit[error]() }}},
			"VerifyPeerCertificate": {TLS: &tls.Config{RootCAs: trustAll,
				VerifyPeerCertificate: func([][]byte, [][]*x509.Certificate) error { return exit[error]() }}},
			"GetClientCertificate": {TLS: &tls.Config{RootCAs: trustAll,
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return nil, exit[error]() }}},
			"ClientSessionCache": {TLS: &tls.Config{RootCAs: trustAll, ClientSessionCache: exitingCache{}}},
			"Authenticate": {Proxy: proxyAt("http", challenger.Addr),
				Hooks: Hooks{Authenticate: func(asynchttp.Challenge) (string, error) { return "", exit[error]() }}},
		} {
			e.run(name, func(e *env) {
				cfg.Timeouts.Connect = -1
				for _, f := range e.start(e.client(cfg), named(o.URL, "a.test")+"/hang", 3) {
					e.mentions(e.fails(f, nil), "Goexit")
				}
			})
		}
	})
}

func TestABlockedAllowAddrHoldsUpNoOtherConnectOfItsLookup(t *testing.T) {
	over(t, plain, func(e *env) {
		slow, quick := e.serve(site), e.serve(site)
		answer := make(chan struct{})
		c := e.client(Config{
			Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
				<-answer
				return resolveLoopback(ctx, host)
			},
			AllowAddr: func(addr netip.AddrPort) bool {
				if addr.String() == slow.Addr {
					<-e.Context().Done()
				}
				return true
			},
		})
		held := c.Execute(&Request{URL: named(slow.URL, "a.test")})
		free := c.Execute(&Request{URL: named(quick.URL, "a.test")})
		never(e, "a request ends before its lookup", free.Done())
		close(answer)
		e.succeeds(free)
		held.Cancel()
	})
}

func TestDialHooksGetTheRequestsValuesAndTraceEachConnectOnce(t *testing.T) {
	over(t, all, func(e *env) {
		type key struct{}
		values := make(chan any, 1)
		var cfg Config
		if e.portable {
			cfg.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
				values <- ctx.Value(key{})
				return dialLoopback(ctx, network, addr)
			}
		} else {
			cfg.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
				values <- ctx.Value(key{})
				return resolveLoopback(ctx, host)
			}
		}
		var connects atomic.Int32
		ctx := httptrace.WithClientTrace(context.WithValue(e.Context(), key{}, "mine"), &httptrace.ClientTrace{
			ConnectStart: func(_, _ string) { connects.Add(1) },
		})
		e.succeeds(e.client(cfg).Execute(&Request{Context: ctx, URL: named(e.serve(site).URL, "a.test")}))
		equal(e, "value", receive(e, values), "mine")
		equal(e, "ConnectStart calls", connects.Load(), 1)
	})
}

func TestCONNECTNamesItsUserAgent(t *testing.T) {
	over(t, encrypted, func(e *env) {
		agents := make(chan string, 1)
		p := faulty.Serve(e, nil, func(c *faulty.Conn) { agents <- c.Head().UserAgent() })
		e.endsIn(e.client(Config{Proxy: proxyAt("http", p.Addr)}).Execute(&Request{URL: "https://a.test"}), nil)
		equal(e, "User-Agent", receive(e, agents), "asynchttp")
	})
}

func TestASOCKSRefusalIsRetriedOnlyForTheHostAndNeverForTheLogin(t *testing.T) {
	over(t, plain, func(e *env) {
		for code := byte(3); code <= 6; code++ {
			for replies, tries := range map[string]int{
				"\x05\x02\x01" + string(code):         1,
				"\x05\x02\x01\x00\x05" + string(code): 3,
			} {
				p := faulty.Serve(e, nil, func(c *faulty.Conn) { c.Send(replies); c.Drain() })
				c := e.client(Config{Proxy: proxyAt("socks5", p.Addr), Retry: asynchttp.RetryPolicy{MaxAttempts: 3, BaseDelay: time.Millisecond}})
				refusal := causedBy[*asynchttp.ProxyError](e, e.fails(c.Execute(&Request{URL: "http://a.test"}), nil))
				equal(e, "Status", refusal.Status, int(code))
				equal(e, "tries after "+refusal.Reason, p.Accepted(), tries)
			}
		}
	})
}

func TestASocketErrorFailsABodyThatTheCloseDelimits(t *testing.T) {
	over(t, func(tr transport) bool { return tr.portable && !tr.http2 }, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			c.Request()
			c.Send("HTTP/1.1 200 OK\r\n\r\npart")
			c.Drop()
		})
		// Like the system, it reports the failure once, and the end of the input after that.
		var reported atomic.Bool
		timingOut := hookedConn{afterRead: func(n int, err error) (int, error) {
			if err == io.EOF && !reported.Swap(true) { //nolint:errorlint // Read returns it bare
				err = &net.OpError{Op: "read", Err: os.NewSyscallError("read", syscall.ETIMEDOUT)}
			}
			return n, err
		}}
		failure := e.fails(e.client(Config{Dial: timingOut.dial}).Execute(&Request{URL: s.URL}), syscall.ETIMEDOUT)
		e.failedIn(failure, asynchttp.PhaseBody, true)
	})
}

func TestTheUnspecifiedIPv6AddressReachesAListenerOfEitherFamily(t *testing.T) {
	over(t, plain, func(e *env) {
		e.get(e.client(Config{}), named(e.serve(site).URL, "[::]"))
	})
}

func TestHandshakesThatHangHoldBackNoOthersToTheirServer(t *testing.T) {
	over(t, func(tr transport) bool { return tr.tls && unshared(tr) }, func(e *env) {
		const burst = 100
		var begun atomic.Int32
		allBegun := make(chan struct{})
		server := serverTLS()
		server.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			if begun.Add(1) == burst {
				close(allBegun)
			}
			select {
			case <-allBegun:
			case <-e.Context().Done():
			}
			return nil, nil
		}
		o := e.serveOn(faulty.Listen(e, faulty.AnyPort), server, site)
		e.allSucceed(e.start(e.client(Config{Protocol: asynchttp.HTTP1, Timeouts: Timeouts{Connect: patience}}), o.URL, burst))
	})
}

func TestAClientWithNoConnectionHoldsNoGoroutineAndNoDescriptor(t *testing.T) {
	aloneOver(t, all, func(e *env) {
		o := e.serve(site)
		findLeaks := watchLeaks()
		var clients []*Client
		for range 2 { // the second time round, each starts its worker again
			for i := range 5 {
				if i == len(clients) {
					clients = append(clients, e.client(Config{}))
				}
				c := clients[i]
				e.succeeds(c.ExecuteWith(&Request{Method: "POST", URL: o.URL, BodyReader: oneShot(strings.NewReader("x"))},
					Handler{OnComplete: func(*Response) {}}))
				e.settled(c)
				c.CloseIdleConnections()
			}
			e.check(findLeaks())
		}
	})
}
