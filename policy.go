package asynchttp

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/asynchttp/asynchttp/exchange"
)

// Timeouts bounds the parts of a request. A negative field switches one off.
type Timeouts struct {
	Lease   time.Duration // 3 min waiting for room in the pool
	Connect time.Duration // 10 s for DNS, TCP, proxy tunnel and TLS together
	Stall   time.Duration // 5 min without progress in either direction, not counting time in the caller's code while the response is incomplete
	Head    time.Duration // none; from the request's last byte to the response head
	Attempt time.Duration // none; one try, from its lease to its last byte
	Total   time.Duration // none; from Execute to the last byte, over all queueing, retries and redirects
}

var defaultTimeouts = exchange.Timeouts{Lease: 3 * time.Minute, Connect: 10 * time.Second, Stall: 5 * time.Minute}

// Policy overrides, for one request, the Config fields of the same names. A
// zero field inherits the client's. The request still uses the client's pool.
type Policy struct {
	Jar          http.CookieJar                   // NoCookies: none
	MaxRedirects int                              // negative: follow none
	MaxBodyBytes int64                            // negative: no limit
	BodyMode     BodyMode                         // Decode, Raw or Discard
	Retry        RetryPolicy                      // MaxAttempts 1: never retry
	Proxy        func(*url.URL) (*url.URL, error) // NoProxy: connect directly
}

// BodyMode says what becomes of a response's body.
type BodyMode uint8

const (
	// Decode, the default, offers gzip, deflate, br and zstd and decodes them,
	// unless the request sets Accept-Encoding or Range.
	Decode BodyMode = iota + 1
	// Raw offers no coding, and delivers the body as it was sent.
	Raw
	// Discard is like Raw, but only counts the body, in Response.Received.
	Discard
)

// RetryPolicy repeats a request after a failed connect, after a 408, 429, 502, 503
// or 504, and after an Attempt timeout or a dropped connection that comes before
// the response head. A request that a server may have acted on is repeated only if
// its method is idempotent or it carries Idempotency-Key, and its body can be replayed.
type RetryPolicy struct {
	MaxAttempts int           // 1: no retries
	BaseDelay   time.Duration // 100 ms before the first retry, doubling, each less up to half as jitter
	MaxDelay    time.Duration // 30 s; a longer Retry-After hands the response back

	// When replaces the list of what is retried. It is asked about each response
	// head, whatever its status, and each failure before one, but only where
	// attempts are left and sending again is safe. It runs as a hook does.
	When func(Outcome) bool

	// Budget bounds an origin's retries to this share of its recent requests, such
	// as 0.2, plus 10 a second: no bound. Past it, the last outcome stands.
	Budget float64
}

// NoCookies is the jar that switches cookies off in a Policy.
var NoCookies http.CookieJar = noCookies{}

type noCookies struct{}

func (noCookies) SetCookies(*url.URL, []*http.Cookie) {}
func (noCookies) Cookies(*url.URL) []*http.Cookie     { return nil }

// NoProxy is the Proxy function that always connects directly.
func NoProxy(*url.URL) (*url.URL, error) { return nil, nil }

// settings is a Policy with every field in force.
type settings struct {
	exchange.Policy
	maxBodyBytes int64
	bodyMode     BodyMode
}

var defaultSettings = settings{
	Policy: exchange.Policy{
		MaxRedirects: 20,
		Retry:        exchange.RetryPolicy{MaxAttempts: 1, BaseDelay: 100 * time.Millisecond, MaxDelay: 30 * time.Second},
	},
	maxBodyBytes: 256 << 20,
	bodyMode:     Decode,
}

// with returns s under the fields that p sets.
func (s settings) with(p *Policy) *settings {
	if p.Jar == NoCookies {
		s.Jar = nil
	} else if p.Jar != nil {
		s.Jar = p.Jar
	}
	if p.Proxy != nil {
		s.Proxy = p.Proxy
	}
	s.MaxRedirects = cmp.Or(p.MaxRedirects, s.MaxRedirects)
	s.Retry.MaxAttempts = cmp.Or(p.Retry.MaxAttempts, s.Retry.MaxAttempts)
	s.Retry.BaseDelay = cmp.Or(p.Retry.BaseDelay, s.Retry.BaseDelay)
	s.Retry.MaxDelay = cmp.Or(p.Retry.MaxDelay, s.Retry.MaxDelay)
	if when := p.Retry.When; when != nil {
		s.Retry.When = func(req *exchange.Request, result *exchange.Result) bool { return when(attemptOutcome(req, result)) }
	}
	s.Retry.Budget = cmp.Or(p.Retry.Budget, s.Retry.Budget)
	s.maxBodyBytes = cmp.Or(p.MaxBodyBytes, s.maxBodyBytes)
	s.bodyMode, s.Codings = cmp.Or(p.BodyMode, s.bodyMode), exchange.NoCodings
	if s.bodyMode == Decode {
		s.Codings = exchange.AllCodings
	}
	return &s
}
