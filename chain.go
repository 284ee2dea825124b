package asynchttp

import (
	"cmp"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/location"
)

// buildChain lists the layers that a request passes through, from the caller down.
// Above them stand its call and the interceptors.
func (c *Client) buildChain(cfg *Config, named map[location.Origin]Origin, others Origin) {
	dumping := exchange.Dumping(cfg.Dump, cfg.DumpSecrets) // the origins take turns at one writer
	c.cache = exchange.NewCache(cfg.Cache.MaxBytes, cfg.Cache.Private)
	limits := cfg.Pool.withDefaults()
	c.rateQueue.Max, c.rateQueue.MaxPerOrigin = limits.MaxPending, limits.MaxPendingPerRoute
	c.others = c.buildOrigin(cfg, others, dumping)
	senders := make(map[location.Origin]exchange.Sender, len(named))
	for key, o := range named {
		c.origins[key] = c.buildOrigin(cfg, o, dumping)
		senders[key] = c.origins[key].sender
	}

	// RoundTrip enters here, and has no jar.
	c.attempts = exchange.Chain([]exchange.Layer{
		c.cache.StaleIfError(),
		exchange.Retries,
	}, exchange.ByOrigin(senders, c.others.sender))

	c.requests = exchange.Chain([]exchange.Layer{
		exchange.Redirects(cfg.Hooks.allowRedirect()),
		exchange.Challenges(cfg.Hooks.authenticate()),
	}, c.attempts)
}

// origin is the lower part of the chain, built from one Origin.
type origin struct {
	sender    exchange.Sender
	pool      *exchange.Connections
	endpoints *exchange.Endpoints // or nil
	breakers  *exchange.Breakers  // or nil
	unpooled  bool                // a Transport carries the attempts
}

func (c *Client) buildOrigin(cfg *Config, o Origin, dumping exchange.Layer) *origin {
	pool := &exchange.Connections{
		Manager:  c.connections,
		Protocol: connmgr.Protocol(o.Protocol),
		Pipeline: o.Pipeline,
		Timeouts: exchange.Timeouts(o.Timeouts),
		Filtered: cfg.AllowAddr != nil,
	}
	var last exchange.Sender = pool
	if o.Transport != nil {
		last = exchange.Transport(o.Transport, pool.Timeouts)
	}
	endpoints, breakers := c.newFailover(cfg, o)
	return &origin{pool: pool, endpoints: endpoints, breakers: breakers, unpooled: o.Transport != nil, sender: exchange.Chain([]exchange.Layer{
		exchange.Tokens(c.group, o.Token),
		exchange.Cookies(o.Header.list),
		exchange.DefaultHeader(o.Header.list),
		c.cache.Layer(cfg.Hooks.BeforeSend != nil),
		exchange.Rate(o.Rate, o.Burst, pool.Timeouts, &c.rateQueue),
		breakers.Layer(),
		exchange.Observing(cfg.Hooks.observeAttempt(), cfg.Logger),
		endpoints.Layer(),
		exchange.Decoding,
		exchange.Signing(cfg.Hooks.beforeSend()),
		dumping,
	}, last)}
}

func (c *Client) originOf(key location.Origin) *origin { return cmp.Or(c.origins[key], c.others) }
