package asynchttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Origin holds the settings for one scheme, host and port. They are looked up for
// each attempt, so they follow redirects, and they apply to every way of sending.
type Origin struct {
	Header Header // added where the request has no field of that name

	// Timeouts stand between the request's and the client's. A request has the
	// Total of its first URL.
	Timeouts Timeouts
	Protocol Protocol
	TLS      *tls.Config

	// Transport carries this origin's attempts in the pool's place: a mock, a
	// recorder, or HTTP/3. Redirects, cookies, retries, decoding and hooks still
	// apply. AllowAddr cannot see past it, so New refuses both together.
	Transport http.RoundTripper

	// Pipeline is the most requests in flight on one HTTP/1.1 connection: 1. Above
	// that, a GET, HEAD, OPTIONS or TRACE without a body goes before earlier ones are
	// answered, and is sent again if its connection ends first. Set it only for a
	// server that is known to answer pipelined requests, and to answer quickly.
	Pipeline int

	// Token gives a bearer token, and when it expires (zero: never), for requests
	// that have no Authorization of their own. One call serves all who wait, and
	// they hold no connection. It is called again shortly before expiry, and once
	// for a token that a 401 refuses. Each refused request that can be replayed is
	// then sent once more.
	//
	// Its context belongs to no request, and ends after a minute or at Close.
	// Requests made with that context get no token, so it may use this client.
	// New refuses a Token under "*".
	Token func(context.Context) (token string, expiry time.Time, err error)

	// Rate is the most attempts a second: no limit. Requests wait in order, with no
	// connection, and that counts against Timeouts.Lease and the queue's limits.
	// A 429's Retry-After pauses the origin.
	Rate  float64
	Burst int // 1; attempts that may go at once after a rest

	Breaker Breaker

	// Endpoints spreads attempts over "host:port" or "unix:/path" entries. A name
	// stands for all of its addresses, as they change. Host and TLS follow the URL,
	// and the pool's limits stay those of the whole route.
	Endpoints []string
}

// otherOrigins is the key of Config.Origins that stands for each origin without its own.
const otherOrigins = "*"

// maxPipeline is far past any gain. A connection looks through its pipeline in each turn.
const maxPipeline = 4096

// or fills the zero fields of o from base.
func (o Origin) or(base Origin) Origin {
	o.Header = cmp.Or(o.Header, base.Header)
	o.Timeouts = Timeouts(exchange.Timeouts(o.Timeouts).Or(exchange.Timeouts(base.Timeouts)))
	o.Protocol = cmp.Or(o.Protocol, base.Protocol)
	o.TLS = cmp.Or(o.TLS, base.TLS)
	o.Pipeline = cmp.Or(o.Pipeline, base.Pipeline)
	o.Transport = cmp.Or(o.Transport, base.Transport)
	o.Rate, o.Burst = cmp.Or(o.Rate, base.Rate), cmp.Or(o.Burst, base.Burst)
	o.Breaker = Breaker{cmp.Or(o.Breaker.Failures, base.Breaker.Failures), cmp.Or(o.Breaker.Cooldown, base.Breaker.Cooldown)}
	return o
}

func (o *Origin) check(cfg *Config) error {
	header := exchange.Request{Policy: new(exchange.Policy), Length: codec.UnknownLength}
	if err := cmp.Or(header.SetHeader(o.Header.list), header.Check()); err != nil {
		return fmt.Errorf("Header: %w", err)
	}
	o.Header.list = header.Header
	if _, err := parseEndpoints(o.Endpoints); err != nil {
		return err
	}
	return firstBroken([]rule{
		{o.Header.list.Has(field.HasContentLength | field.HasTransferEncoding), "Header describes the length of a body"},
		{o.Token != nil && o.Header.Get("Authorization") != "", "Token is never used where Header has Authorization"},
		{o.Protocol > HTTP2, "Protocol is not Auto, HTTP1 or HTTP2"},
		{o.Pipeline < 0 || o.Pipeline > maxPipeline, "Pipeline is negative or above 4,096"},
		{o.Transport != nil && cfg.AllowAddr != nil, "Transport hides its addresses from AllowAddr"},
		{math.IsNaN(o.Rate), "Rate is not a number"},
		{o.Burst < 0, "Burst is negative"},
	})
}

// origins returns the settings in force for the named origins, and for the rest.
func (c *Config) origins() (named map[location.Origin]Origin, others Origin, err error) {
	others = c.Origins[otherOrigins].or(Origin{Timeouts: c.Timeouts, Protocol: c.Protocol}).or(Origin{Timeouts: Timeouts(defaultTimeouts)})
	shared := firstBroken([]rule{
		{others.Token != nil, "Token would be sent to every server, so name its origin"},
		{len(others.Endpoints) > 0, "Endpoints would get every request, so name their origin"},
	})
	if err := cmp.Or(shared, others.check(c)); err != nil {
		return nil, others, inOrigin(otherOrigins, err)
	}
	named = make(map[location.Origin]Origin, len(c.Origins))
	for _, key := range slices.Sorted(maps.Keys(c.Origins)) {
		if key == otherOrigins {
			continue
		}
		u, userinfo, err := location.Parse(key)
		if err != nil || userinfo != "" {
			// The key is not quoted, since it may hold a password.
			return nil, others, errors.New(`a key of Origins is neither "*" nor an origin such as "https://api.example.com"`)
		}
		o := c.Origins[key].or(others)
		_, repeated := named[u.Origin]
		err = cmp.Or(firstBroken([]rule{
			{u.Target != "/" || strings.Contains(key, "#"), "the key has a path, a query or a fragment"},
			{o.Rate == 0 && c.Origins[key].Burst > 0, "Burst has no Rate"},
			{repeated, "two keys name this origin"},
		}), o.check(c))
		if err != nil {
			return nil, others, inOrigin(u.Origin.String(), err)
		}
		named[u.Origin] = o
	}
	return named, others, nil
}

func inOrigin(key string, err error) error { return fmt.Errorf("in Origins[%q]: %w", key, err) }
