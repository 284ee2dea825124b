package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"time"

	"github.com/asynchttp/asynchttp"
)

// The pool's limits, while it is not being squeezed.
const maxPerRoute, maxTotal = 12, 36

const pipelineDepth = 8

// client returns one of four. For each kind of session, one has prior knowledge
// of HTTP/2 in clear, and one shares its pool among the other protocols.
func (s *soak) client(session session, p protocol) *asynchttp.Client {
	return s.clients[clientIndex(session, p)]
}

func clientIndex(session session, p protocol) int {
	if p == http2 {
		return 2*int(session) + 1
	}
	return 2 * int(session)
}

// hasObserver is true for half of the clients. Observe alone hears of a second
// completion that a future would swallow, but it keeps futures from completing
// on a worker, which needs its soak too.
func hasObserver(session session, p protocol) bool { return (session == portable) != (p == http2) }

func (s *soak) startClients(trust *x509.CertPool) (err error) {
	for _, session := range []session{onReactor, portable} {
		for _, p := range []protocol{http1, http2} {
			config := asynchttp.Config{
				Proxy: asynchttp.NoProxy,
				TLS:   &tls.Config{RootCAs: trust, CurvePreferences: []tls.CurveID{tls.X25519}}, // the cheapest handshake
				Pool: asynchttp.PoolConfig{
					MaxPerRoute: maxPerRoute, MaxTotal: maxTotal,
					MaxUses: 500, MaxLifetime: 5 * time.Second, IdleTimeout: time.Second,
				},
				Retry: asynchttp.RetryPolicy{MaxAttempts: 3, BaseDelay: 2 * time.Millisecond},
			}
			if p == http2 {
				config.Protocol = asynchttp.HTTP2
			}
			// Half of HTTP/1.1 is pipelined: with TLS on one kind of session, in clear on the other.
			pipelined := [...]protocol{onReactor: http1TLS, portable: http1}[session]
			config.Origins = map[string]asynchttp.Origin{s.urls[pipelined]: {Pipeline: pipelineDepth}}
			if session == portable {
				config.Dial = new(net.Dialer).DialContext
			}
			if hasObserver(session, p) {
				config.Hooks.Observe = s.observe
			}
			if s.clients[clientIndex(session, p)], err = asynchttp.New(config); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *soak) observe(o asynchttp.Outcome) {
	if id, ok := s.idOf(o.URL); ok {
		s.recordOnce(id, observed, "Observe")
	} else {
		s.fail(completesOnce.broken("Observe ran for %q, which nobody sent", o.URL))
	}
}

// squeeze lowers one client's limits, at times to a single connection for all
// its routes, and returns the call that lifts them again.
func (s *soak) squeeze(d *dice) (lift func() error, err error) {
	s.tally.resizes.Add(1)
	p := protocol(d.below(len(protocolNames)))
	client, limit := s.client(pick(d, onReactor, portable), p), 1<<d.below(4)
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
	fmt.Printf("clients: %d resends, %d retries, %d redirects, %d connects, %d failed connects\n",
		sum.Resends, sum.Retries, sum.Redirects, sum.Connects, sum.ConnectFailures)
	return nil
}
