package asynchttp

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Stats is a snapshot of a Client.
type Stats struct {
	Leased, Idle, Connecting int // connections
	Pending                  int // requests waiting for one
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

// RouteStats is a snapshot of one route.
type RouteStats struct {
	Route                    string // scheme://host:port, then "via" and the proxy if there is one
	Leased, Idle, Connecting int    // connections
	Pending, InFlight        int    // requests waiting for a connection, and on one
}

// Stats returns the pool's state and the client's counters.
func (c *Client) Stats() Stats {
	pool, counters := c.connections.Pool.Stats(), c.group.Counts()
	s := Stats{
		Leased: pool.Leased, Idle: pool.Idle, Connecting: pool.Connecting, Pending: pool.Pending, Routes: pool.Routes,
		Requests:  counters.Requests,
		Failures:  counters.Failures,
		Cancels:   counters.Cancels,
		Resends:   counters.Resends,
		Retries:   counters.Retries,
		Redirects: counters.Redirects,
	}
	s.Connects, s.ConnectFailures = c.connections.Connects()
	return s
}

// RouteStats returns the state of each route, in order of name.
func (c *Client) RouteStats() []RouteStats {
	var routes []RouteStats
	for route, s := range c.connections.Pool.RouteStats() {
		routes = append(routes, RouteStats{route.String(), s.Leased, s.Idle, s.Connecting, s.Pending, s.Leases})
	}
	slices.SortFunc(routes, func(a, b RouteStats) int { return cmp.Compare(a.Route, b.Route) })
	return routes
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
// the limits allow. Ending ctx ends the wait, not the connects. It does nothing
// for an origin that has a Transport.
func (c *Client) Preconnect(ctx context.Context, url string, n int) error {
	route, err := c.route(url)
	if err != nil {
		return &Error{Method: "preconnect", Phase: PhasePrepare, Err: err}
	}
	if c.originOf(location.Origin{Host: route.Host, Port: route.Port, TLS: route.TLS}).unpooled {
		return nil
	}
	done := make(chan error, 1)
	c.connections.Pool.Prewarm(route, n, func(err error) { done <- err })
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-done:
	}
	if err == nil {
		return nil
	}
	phase, cause := connmgr.Explain(err)
	return &Error{Method: "preconnect", URL: route.Origin(), Phase: Phase(phase), Err: publicCause(cause)}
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
