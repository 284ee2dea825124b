package asynchttp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/location"
	"github.com/asynchttp/asynchttp/pool"
)

// Stats is a snapshot of a Client.
type Stats struct {
	Leased, Idle, Connecting int // connections
	Pending                  int // requests waiting for one, or for their turn under Origin.Rate
	Routes                   int

	// Counts since New.
	Requests        uint64 // started
	Failures        uint64 // ended with an error, other than a cancel
	Cancels         uint64 // ended by Cancel or a cancelled context, as the loser of a hedge is
	Resends         uint64 // sent again because a connection died or the server refused a stream
	Retries         uint64 // sent again by the retry policy
	Redirects       uint64 // followed
	Connects        uint64 // connections made
	ConnectFailures uint64
}

// RouteStats is a snapshot of one route, or of one of its endpoints.
type RouteStats struct {
	Route                    string // scheme://host:port, then "via" and the proxy if there is one
	Leased, Idle, Connecting int    // connections
	Pending, InFlight        int    // requests waiting for a connection, and on one

	Endpoint string // its address; empty for the whole route, whose counts include its endpoints'
	Breaker  string // "closed", "open" or "half-open"; empty if there is none
}

// Stats returns the pool's state and the client's counters.
func (c *Client) Stats() Stats {
	held, counters := c.connections.Pool.Stats(), c.group.Counts()
	s := Stats{
		Leased: held.Leased, Idle: held.Idle, Connecting: held.Connecting, Pending: held.Pending, Routes: held.Routes,
		Requests:  counters.Requests,
		Failures:  counters.Failures,
		Cancels:   counters.Cancels,
		Resends:   counters.Resends,
		Retries:   counters.Retries,
		Redirects: counters.Redirects,
	}
	s.Pending += c.rateQueue.Len()
	s.Connects, s.ConnectFailures = c.connections.Connects()
	return s
}

// RouteStats returns the state of each route in order of name, each followed by
// its endpoints if its origin has any.
func (c *Client) RouteStats() []RouteStats {
	breakers := c.others.breakers.States()
	routes := c.connections.Pool.RouteStats()
	for key, o := range c.origins {
		maps.Copy(breakers, o.breakers.States())
		if o.endpoints != nil {
			breakers[key] = ""
		}
	}
	// A breaker or an endpoint can matter while the pool holds nothing for it.
	unlisted := maps.Clone(breakers)
	for route := range routes {
		delete(unlisted, originOfRoute(route))
	}
	for key := range unlisted {
		routes[connmgr.Route{Host: key.Host, Port: key.Port, TLS: key.TLS}] = pool.Stats{}
	}

	var rows []RouteStats
	for route, s := range routes {
		key := originOfRoute(route)
		rows = append(rows, routeStats(route, s, "", breakers[key]))
		if endpoints := c.originOf(key).endpoints; endpoints != nil {
			counts := c.connections.EndpointStats(route)
			for address, state := range endpoints.States() {
				rows = append(rows, routeStats(route, counts[address], address, state))
			}
		}
	}
	slices.SortFunc(rows, func(a, b RouteStats) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Endpoint, b.Endpoint))
	})
	return rows
}

func originOfRoute(route connmgr.Route) location.Origin {
	return location.Origin{Host: route.Host, Port: route.Port, TLS: route.TLS}
}

func routeStats(route connmgr.Route, s pool.Stats, endpoint, breaker string) RouteStats {
	return RouteStats{route.String(), s.Leased, s.Idle, s.Connecting, s.Pending, s.Leases, endpoint, breaker}
}

// SetLimits changes Pool.MaxPerRoute and Pool.MaxTotal while the client runs.
// Zero leaves one as it is, and a negative number switches it off. Raising a
// limit serves waiting requests; lowering one cuts no exchange.
func (c *Client) SetLimits(maxPerRoute, maxTotal int) error {
	if exceeds(maxPerRoute, maxTotal) {
		return fmt.Errorf("asynchttp: SetLimits: MaxPerRoute (%d) exceeds MaxTotal (%d)", maxPerRoute, maxTotal)
	}
	c.connections.Pool.SetLimits(maxPerRoute, maxTotal)
	return nil
}

// SetRouteLimit gives the route of url a connection limit of its own. Zero puts
// it back under MaxPerRoute, and a negative number leaves only MaxTotal.
func (c *Client) SetRouteLimit(url string, n int) error {
	route, err := c.route(url)
	if err != nil {
		return fmt.Errorf("asynchttp: SetRouteLimit: %w", err)
	}
	c.connections.Pool.SetRouteLimit(route, n)
	return nil
}

// Preconnect opens connections on the route of url until it has n, or as many as
// the limits allow, shared evenly among any Endpoints. Ending ctx ends the wait,
// not the connects. It does nothing for an origin that has a Transport.
func (c *Client) Preconnect(ctx context.Context, url string, n int) error {
	route, err := c.route(url)
	if err != nil {
		return &Error{Method: "preconnect", Phase: PhasePrepare, Err: err}
	}
	o := c.originOf(originOfRoute(route))
	if o.unpooled {
		return nil
	}
	phase, err := o.pool.Preconnect(ctx, route, o.endpoints, n)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return &Error{Method: "preconnect", URL: route.Origin(), Phase: Phase(phase), Err: publicCause(err)}
}

// CloseIdleConnections closes the connections that carry no request.
func (c *Client) CloseIdleConnections() { c.connections.Pool.CloseIdle() }

// route returns the route that a request for url takes by default.
func (c *Client) route(url string) (connmgr.Route, error) {
	url, outside := c.base.Join(url)
	u, _, err := location.Parse(url)
	if err = cmp.Or(outside, err); err != nil {
		return connmgr.Route{}, err
	}
	return c.originOf(u.Origin).pool.Route(&u, &c.settings.Policy)
}
