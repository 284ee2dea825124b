package asynchttp

import (
	"cmp"
	"fmt"
	"time"

	"github.com/asynchttp/asynchttp/exchange"
)

// Breaker stops sending to a server that keeps failing. While it is open, an
// origin's requests fail at once with [ErrCircuitOpen]. With Origin.Endpoints each
// address has its own, and one that is open sends its attempts to the others.
//
// A failure is an attempt that ends in a 5xx, or in an error that is neither the
// caller's own doing, such as the end of its context, nor a limit of the client's.
type Breaker struct {
	Failures int           // in a row, that open it: off, or 5 with Endpoints
	Cooldown time.Duration // 10 s; then one attempt probes the server
}

const (
	defaultCooldown         = 10 * time.Second
	defaultEndpointFailures = 5

	// Endpoints' names are looked up as often as DNSCache says, but even with that
	// off, not for each request.
	defaultLookupEvery, minLookupEvery = time.Second, 10 * time.Millisecond
)

func parseEndpoints(texts []string) ([]exchange.EndpointEntry, error) {
	entries := make([]exchange.EndpointEntry, len(texts))
	for i, text := range texts {
		var err error
		if entries[i], err = exchange.ParseEndpoint(text); err != nil {
			return nil, fmt.Errorf("entry %d of Endpoints: %w", i+1, err)
		}
	}
	return entries, nil
}

// newFailover returns what keeps o's attempts from a failing server: its
// endpoints, or else its breakers, or neither.
func (c *Client) newFailover(cfg *Config, o Origin) (*exchange.Endpoints, *exchange.Breakers) {
	policy := exchange.BreakerPolicy{Failures: o.Breaker.Failures, Cooldown: cmp.Or(o.Breaker.Cooldown, defaultCooldown)}
	if len(o.Endpoints) == 0 || o.Transport != nil {
		return nil, exchange.NewBreakers(policy)
	}
	policy.Failures = cmp.Or(policy.Failures, defaultEndpointFailures)
	config := exchange.EndpointsConfig{
		Breaker:       policy,
		LookupTimeout: o.Timeouts.Connect,
		LookupEvery:   max(cmp.Or(cfg.DNSCache, defaultLookupEvery), minLookupEvery),
	}
	config.Entries, _ = parseEndpoints(o.Endpoints) // New has checked them
	if cfg.Dial == nil {                            // Dial gets names unresolved
		config.Lookup = c.connections.Lookup
	}
	return exchange.NewEndpoints(config), nil
}
