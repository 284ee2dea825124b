package exchange

import (
	"cmp"
	"context"
	"fmt"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// Connections is the Sender that makes an attempt on a pooled connection.
type Connections struct {
	Manager  *connmgr.Manager[wire.Driver]
	Protocol connmgr.Protocol
	Pipeline int      // the most requests in flight on an HTTP/1.1 connection
	Timeouts Timeouts // where a request has none of its own
	Filtered bool     // the manager has an address filter, which cannot see past a proxy

	pipelining wire.Pipelining
}

// Send implements Sender.
func (c *Connections) Send(req *Request, to Receiver) {
	route := c.direct(&req.URL)
	route.Proxy = req.choice.proxy
	if req.Policy.Proxy == nil || route.Proxy.IsSet() || isUnix(req.choice.endpoint()) {
		c.attempt(req, route, to)
		return
	}
	c.sendByProxy(req, to)
}

func (c *Connections) sendByProxy(req *Request, to Receiver) {
	var route connmgr.Route
	dispatch.Try(func() (err error) {
		route, err = c.Route(&req.URL, req.Policy)
		return err
	}, func(err error) {
		if err != nil {
			fail(to, fault.PhasePrepare, err)
		} else {
			c.attempt(req, route, to)
		}
	})
}

func (c *Connections) direct(u *location.URL) connmgr.Route {
	route := connmgr.Route{Host: u.Host, Port: u.Port, TLS: u.TLS, Protocol: c.Protocol, Pipeline: int32(c.Pipeline)}
	if route.Protocol == connmgr.Auto && !route.TLS {
		route.Protocol = connmgr.HTTP1
	}
	return route
}

// Route returns the way to u. It calls the policy's Proxy function.
func (c *Connections) Route(u *location.URL, policy *Policy) (connmgr.Route, error) {
	route := c.direct(u)
	if policy.Proxy == nil {
		return route, nil
	}
	err := dispatch.Guard(func() error {
		proxy, err := policy.Proxy(u.Standard())
		if err == nil {
			route.Proxy, err = connmgr.ProxyAt(proxy)
		}
		return err
	})
	if err != nil {
		return route, fmt.Errorf("choosing a proxy: %w", fault.WithoutURL(err))
	}
	if route.Proxy.IsSet() && c.Filtered {
		return route, fmt.Errorf("proxy %s hides the address from the filter: %w", route.Proxy.Addr(), fault.ErrAddrRefused)
	}
	return route, nil
}

// addressProxy puts in the head what a forwarding proxy needs, and keeps a
// proxy's credentials out of a tunnel.
func addressProxy(head *codec.Request, req *Request, route connmgr.Route) error {
	if head.Upgrade || req.choice.http1 {
		route.Protocol = connmgr.HTTP1
	}
	if !route.Forwarded() {
		head.Header.Del("Proxy-Authorization")
		return nil
	}
	if req.choice.endpoint() != "" {
		return fmt.Errorf("proxy %s forwards plain HTTP by its URL, so Origin.Endpoints cannot apply", route.Proxy.Addr())
	}
	if head.Target[0] == '/' {
		head.Target = req.URL.String()
	}
	credentials := cmp.Or(req.access.proxyAnswer, route.Proxy.Authorization())
	if credentials != "" && !head.Header.Has(field.HasProxyAuthorization) {
		head.Added.Add("Proxy-Authorization", credentials)
	}
	return nil
}

// Preconnect connects until route has n connections, shared evenly among the
// endpoints if there are any. It returns ctx's error, or the first connect's.
func (c *Connections) Preconnect(ctx context.Context, route connmgr.Route, endpoints *Endpoints, n int) (fault.Phase, error) {
	addresses := []string{""}
	if endpoints != nil {
		var err error
		if addresses, err = endpoints.addresses(ctx); err != nil {
			return fault.PhaseDNS, err
		}
	}
	results := make(chan Result, len(addresses))
	for i, address := range addresses {
		way := route
		if isUnix(address) {
			way.Proxy = connmgr.Proxy{}
		}
		share := (n + len(addresses) - 1 - i) / len(addresses)
		c.Manager.Preconnect(way, address, share, func(phase fault.Phase, err error) { results <- Result{Phase: phase, Err: err} })
	}
	for range addresses {
		select {
		case <-ctx.Done():
			return fault.PhaseConnect, ctx.Err()
		case result := <-results:
			if result.Err != nil {
				return result.Phase, result.Err
			}
		}
	}
	return fault.PhaseConnect, nil
}
