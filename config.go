package asynchttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/location"
	"github.com/asynchttp/asynchttp/pool"
)

// Config holds a Client's settings. A zero field takes the default given beside
// it, and a negative limit or duration switches that one off.
type Config struct {
	// BaseURL is put before a Request.URL that has no scheme. Under
	// "https://a.test/v2", both "users/7" and "/users/7" are
	// https://a.test/v2/users/7. One that would leave the base, such as "//b.test"
	// or "../x", is ErrInvalidRequest.
	BaseURL string

	// Workers is the most reactor workers to run: runtime.NumCPU(). Each starts
	// when the ones before it are saturated.
	Workers  int
	Timeouts Timeouts
	Pool     PoolConfig
	Protocol Protocol    // Auto
	TLS      *tls.Config // certificates verified, sessions resumed; NextProtos follows Protocol
	Logger   *zap.Logger // silent; at debug level it gets a line for each attempt

	// Dump gets the request and response heads of each attempt, as curl -v shows
	// them. Query values, and the values of all headers but a list of harmless
	// ones, are masked unless DumpSecrets is set. Its Writes never overlap, and the
	// attempt waits for each.
	Dump        io.Writer
	DumpSecrets bool

	// LowLatency has workers handle each reply as it comes. Otherwise, above
	// 16,000 replies a second, they collect replies for up to 250 µs to save CPU.
	LowLatency bool

	MaxHeaderBytes int64 // 256 KiB of response head, interim heads included; the same again for trailers

	// Request.Policy can override these six.
	MaxBodyBytes int64          // 256 MiB of buffered body, counted after decoding; streamed bodies have no limit
	BodyMode     BodyMode       // Decode
	Jar          http.CookieJar // none
	MaxRedirects int            // 20; negative: follow none, and hand the 3xx back
	Retry        RetryPolicy    // none
	// Proxy returns the http, https or socks5 proxy for a URL, or nil. The
	// default follows HTTP_PROXY, HTTPS_PROXY and NO_PROXY as they stand when
	// New is called, or is none where Dial is set.
	Proxy func(*url.URL) (*url.URL, error)

	// Resolve looks up a host's addresses: the system resolver.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// DNSCache is how long a lookup's answer serves new connections: 1 s. A
	// failed connect forgets the answer.
	DNSCache time.Duration
	// ConnectTo gives the host:port to connect to in place of a URL's, as
	// curl's --connect-to does. The Host header and TLS still follow the URL.
	ConnectTo func(addr string) string
	// Dial makes connections in the reactor's place, at the cost of a goroutine
	// for each. It gets host:port unresolved.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// AllowAddr sees every address before it is connected to, literals and
	// redirects included; see PublicOnly. It cannot see past a proxy or Dial,
	// so it refuses a request that would use a proxy, and excludes Dial.
	AllowAddr func(netip.AddrPort) bool

	// Origins holds settings by origin. A key is an origin, such as
	// "https://api.example.com", in any letter case, with or without the default
	// port or a last slash. The key "*" gives each other origin its own copy of
	// the settings. A named origin's zero fields inherit from "*", then from Config.
	Origins map[string]Origin

	Cache Cache
	Hooks Hooks
}

// Cache keeps responses to GET in memory, and reuses them as RFC 9111 allows.
type Cache struct {
	MaxBytes int64 // off; one response may take half of it

	// Private says that the client acts for one user. Otherwise the rules of a
	// shared cache hold, and a response that is not marked public is reused only
	// for requests that agree in every header that could be a credential.
	Private bool
}

// Protocol selects the version of HTTP.
type Protocol uint8

// The protocols.
const (
	Auto  = Protocol(connmgr.Auto)  // ALPN over TLS, HTTP/1.1 in clear
	HTTP1 = Protocol(connmgr.HTTP1) // HTTP/1.1 only
	HTTP2 = Protocol(connmgr.HTTP2) // HTTP/2 only; in clear, by prior knowledge
)

// PoolConfig holds the limits of the connection pool. A route is a scheme, host,
// port and proxy. A default yields to an explicit field: MaxPerRoute 10,000
// lifts the default MaxTotal.
//
// Unless MaxTotal is set, a process that may open few files keeps a quarter of
// them free of connections, and two thirds free of idle ones.
type PoolConfig struct {
	MaxPerRoute         int           // 512 connections, those still connecting included
	MaxTotal            int           // 8192; the last sixteenth is kept for routes that have few connections
	MaxInFlightPerRoute int           // none; requests, whatever the protocol
	MaxPending          int           // 1,000,000 queued requests; the next fails at once with ErrQueueFull
	MaxPendingPerRoute  int           // none
	MinIdle             int           // 0; idle connections kept ready on each route in use
	MaxUses             int           // none; requests a connection serves before it is retired
	IdleTimeout         time.Duration // 50 s, or less where the server's Keep-Alive header says so
	MaxLifetime         time.Duration // 10 min, less up to 10% jitter, so DNS changes are noticed; never cuts an exchange
}

const defaultMaxHeaderBytes = 256 << 10

// check reports nonsense, and explicit fields that contradict each other.
func (c *Config) check() error {
	if err := location.Base(c.BaseURL).Check(); err != nil {
		return fmt.Errorf("BaseURL: %w", err)
	}
	p := c.Pool
	return firstBroken([]rule{
		{c.Workers < 0, "Workers is negative"},
		{c.Protocol > HTTP2, "Protocol is not Auto, HTTP1 or HTTP2"},
		{c.BodyMode > Discard, "BodyMode is not Decode, Raw or Discard"},
		{c.Dial != nil && c.AllowAddr != nil, "AllowAddr cannot see the addresses that Dial connects to"},
		{c.Dial != nil && c.Resolve != nil, "Resolve is never called where Dial is set"},
		{exceeds(p.MaxPerRoute, p.MaxTotal), "Pool.MaxPerRoute exceeds Pool.MaxTotal"},
		{exceeds(p.MinIdle, p.MaxPerRoute), "Pool.MinIdle exceeds Pool.MaxPerRoute"},
		{exceeds(p.MinIdle, p.MaxTotal), "Pool.MinIdle exceeds Pool.MaxTotal"},
		{exceeds(p.MaxPendingPerRoute, p.MaxPending), "Pool.MaxPendingPerRoute exceeds Pool.MaxPending"},
		{exceeds(c.Retry.BaseDelay, c.Retry.MaxDelay), "Retry.BaseDelay exceeds Retry.MaxDelay"},
		{math.IsNaN(c.Retry.Budget), "Retry.Budget is not a number"},
	})
}

// rule is one check of a setting.
type rule struct {
	broken bool
	text   string
}

func firstBroken(rules []rule) error {
	for _, r := range rules {
		if r.broken {
			return errors.New(r.text)
		}
	}
	return nil
}

// exceeds reports whether n is above a limit that was given and is switched on.
func exceeds[N int | time.Duration](n, limit N) bool { return limit > 0 && n > limit }

// withDefaults returns the pool's settings.
func (p PoolConfig) withDefaults() pool.Config {
	total, idle := connmgr.Affordable()
	asked := max(p.MaxPerRoute, p.MinIdle)
	total, idle = max(min(8192, total), asked), max(idle, asked)
	if p.MaxTotal != 0 {
		total, idle = p.MaxTotal, 0
	}
	return pool.Config{
		MaxPerRoute:        cmp.Or(p.MaxPerRoute, max(512, p.MinIdle)),
		MaxTotal:           total,
		MaxIdle:            idle,
		MaxLeasesPerRoute:  p.MaxInFlightPerRoute,
		MaxPending:         cmp.Or(p.MaxPending, max(1_000_000, p.MaxPendingPerRoute)),
		MaxPendingPerRoute: p.MaxPendingPerRoute,
		MinIdle:            p.MinIdle,
		MaxUses:            p.MaxUses,
		IdleTimeout:        cmp.Or(p.IdleTimeout, 50*time.Second),
		MaxLifetime:        cmp.Or(p.MaxLifetime, 10*time.Minute),
	}
}

// policy returns the fields that a request's Policy can override.
func (c *Config) policy() *Policy {
	p := &Policy{Jar: c.Jar, MaxRedirects: c.MaxRedirects, MaxBodyBytes: c.MaxBodyBytes, BodyMode: c.BodyMode, Retry: c.Retry, Proxy: c.Proxy}
	if c.Proxy == nil && c.Dial == nil {
		p.Proxy = proxyFromEnvironment()
	}
	return p
}
