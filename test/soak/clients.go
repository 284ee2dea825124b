package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

// The pool's limits, while it is not being squeezed.
const maxPerRoute, maxTotal = 8, 28

const (
	pipelineDepth = 8
	cacheBytes    = 256 << 10 // less than the documents take
)

// inForce returns the settings at p's first URL.
func (s *soak) inForce(p *plan) features { return s.settings[p.client][p.protocol] }

func (s *soak) startClients(trust *x509.CertPool) (err error) {
	for client := range s.clients {
		config := s.clientConfig(client)
		config.TLS = &tls.Config{RootCAs: trust, CurvePreferences: []tls.CurveID{tls.X25519}} // the cheapest handshake
		if s.clients[client], err = asynchttp.New(config); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) clientConfig(client int) asynchttp.Config {
	config := asynchttp.Config{
		Pool: asynchttp.PoolConfig{
			MaxPerRoute: maxPerRoute, MaxTotal: maxTotal,
			MaxUses: 500, MaxLifetime: 5 * time.Second, IdleTimeout: time.Second,
		},
		Origins: map[string]asynchttp.Origin{},
	}
	for origin, url := range s.urls {
		config.Origins[url] = s.originConfig(client, protocol(origin))
	}
	if sessionOf(client) == portable {
		config.Dial = new(net.Dialer).DialContext
	}
	f := s.settings[client][0]
	if f.has(observes) {
		config.Hooks.Observe = s.observe
	}
	if f.has(observesAttempts) {
		config.Hooks.ObserveAttempt = s.observeAttempt
	}
	if f.has(intercepts) {
		config.Hooks.Interceptors = []asynchttp.Interceptor{passOn}
	}
	if f.has(signs) {
		config.Hooks.BeforeSend = sign
	}
	if f.has(caches) {
		config.Cache.MaxBytes = cacheBytes
	}
	if f.has(retries) || f.has(budgeted) {
		config.Retry = asynchttp.RetryPolicy{MaxAttempts: 3, BaseDelay: 2 * time.Millisecond}
	}
	if f.has(budgeted) {
		config.Retry.Budget = 0.002 // which restarts use up
	}
	return config
}

func (s *soak) originConfig(client int, origin protocol) (o asynchttp.Origin) {
	f, secret := s.settings[client][origin], secretOf(client, origin)
	if origin == http2 {
		o.Protocol = asynchttp.HTTP2
	}
	if f.has(keyed) {
		o.Header = asynchttp.NewHeader(keyHeader, secret)
	}
	if f.has(tokened) {
		o.Token = s.tokenSource(secret)
	}
	if f.has(rated) {
		o.Rate, o.Burst = 10_000, 1+client // bursts wait, and the run is no slower
	}
	if f.has(guarded) {
		o.Breaker = asynchttp.Breaker{Failures: 3, Cooldown: time.Millisecond}
	}
	if f.has(balanced) {
		o.Endpoints = []string{s.servers[origin].addr, s.servers[int(origin)+len(protocolNames)].addr}
		o.Breaker.Cooldown = time.Millisecond
	}
	if f.has(pipelined) {
		o.Pipeline = pipelineDepth
	}
	return o
}

func passOn(req *asynchttp.Request, next func(*asynchttp.Request) *future.Future[*asynchttp.Response]) *future.Future[*asynchttp.Response] {
	return next(req)
}

func (s *soak) observe(o asynchttp.Outcome) {
	if p := planIn(o.Context); p != nil && strings.HasSuffix(o.URL, p.name()) {
		s.recordOnce(p.id, observed, "Observe")
	} else {
		s.fail(completesOnce.broken("Observe ran for %q, with the context of %v", o.URL, p))
	}
}

func (s *soak) observeAttempt(o asynchttp.Outcome) {
	// A document's fetch may outlast its caller.
	if p := planIn(o.Context); p.document == nil && s.ledger.known(p.id)&observed != 0 {
		s.fail(inOrder.broken("ObserveAttempt came after Observe for %v", p))
	}
}

// squeeze lowers one client's limits, at times to a single connection for all
// its routes, and returns the call that lifts them again.
func (s *soak) squeeze(d *dice) (lift func() error, err error) {
	s.tally.resizes.Add(1)
	p := protocol(d.below(len(protocolNames)))
	client, limit := s.clients[d.below(clientCount)], 1<<d.below(4)
	if d.percent(10) {
		client.CloseIdleConnections()
	}
	if d.percent(50) {
		return func() error { return client.SetRouteLimit(s.urls[p], 0) }, client.SetRouteLimit(s.urls[p], limit)
	}
	return func() error { return client.SetLimits(maxPerRoute, maxTotal) }, client.SetLimits(limit, limit*(1+d.below(4)))
}

// drained checks that clients with nothing to do hold nothing.
func (s *soak) drained() error {
	for _, client := range s.clients {
		client.CloseIdleConnections()
		if stats := client.Stats(); stats.Leased+stats.Idle+stats.Connecting+stats.Pending != 0 {
			return poolDrains.broken("%+v", client.RouteStats())
		}
	}
	return nil
}

func (s *soak) stopClients() error {
	ctx, cancel := context.WithTimeout(context.Background(), settleTime)
	defer cancel()
	var sum asynchttp.Stats
	for _, client := range s.clients {
		if err := client.Shutdown(ctx); err != nil {
			return completesOnce.broken("Shutdown still waits for a request after %v", settleTime)
		}
		stats := client.Stats()
		sum.Resends += stats.Resends
		sum.Retries += stats.Retries
		sum.Redirects += stats.Redirects
		sum.Connects += stats.Connects
		sum.ConnectFailures += stats.ConnectFailures
	}
	clear(s.clients[:]) // with their caches
	fmt.Printf("clients: %d resends, %d retries, %d redirects, %d connects, %d failed connects\n",
		sum.Resends, sum.Retries, sum.Redirects, sum.Connects, sum.ConnectFailures)
	return nil
}
