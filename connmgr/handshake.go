package connmgr

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/tunnel"
	"github.com/asynchttp/asynchttp/reactor"
)

var alpnOffers = [...][]string{Auto: {"h2", "http/1.1"}, HTTP1: {"http/1.1"}, HTTP2: {"h2"}}

// errStartOver ends a handshake that is to be tried again, on a new socket.
var errStartOver = errors.New("start over")

// handshake takes a connected session through the proxy and TLS. It blocks.
func (d *dial) handshake() error {
	conn := reactor.NewConn(d.link.Session)
	if d.route.Proxy.IsSet() {
		d.enter(fault.PhaseProxy)
		var err error
		if conn, err = d.secureProxy(conn); err != nil {
			return err
		}
		err = d.openTunnel(conn)
		if refusal, ok := errors.AsType[*tunnel.Refusal](err); ok {
			return d.refused(refusal)
		}
		if err != nil {
			return err
		}
	}
	d.link.ConnectTime += d.lap()
	if !d.route.TLS {
		return nil
	}
	d.enter(fault.PhaseTLS)
	err := d.secureOrigin(conn)
	d.link.TLSTime += d.lap()
	return err
}

// secureProxy starts TLS with a proxy that speaks it.
func (d *dial) secureProxy(conn *reactor.Conn) (*reactor.Conn, error) {
	proxy := d.route.Proxy.spec.Value()
	if proxy.scheme != "https" {
		return conn, nil
	}
	host, _, err := splitAddr(proxy.addr)
	if err != nil {
		return nil, err
	}
	config, resumption := d.copyTLS(d.config.TLS, proxy.addr)
	config.ServerName, config.NextProtos = host, alpnOffers[HTTP1]
	conn, _, err = d.startTLS(conn, config)
	return conn, d.judge(resumption, err)
}

func (d *dial) openTunnel(conn *reactor.Conn) error {
	if proxy := d.route.Proxy.spec.Value(); proxy.scheme == "socks5" {
		host, port, err := splitAddr(d.destination())
		if err != nil {
			return err
		}
		return tunnel.SOCKS5(conn, host, port, proxy.user, proxy.password)
	}
	if d.route.Forwarded() {
		return nil
	}
	authorization := d.proxyAnswer
	if authorization == "" {
		authorization = d.route.Proxy.Authorization()
	}
	return tunnel.Connect(conn, d.destination(), authorization, d.config.MaxHeaderBytes)
}

// refused answers a proxy's first 407 on a new socket, since proxies often close
// the one they refused. Any other refusal ends the dial.
func (d *dial) refused(refusal *tunnel.Refusal) error {
	if refusal.Status == http.StatusProxyAuthRequired && d.config.AnswerProxy != nil && d.proxyAnswer == "" {
		var err error
		if d.proxyAnswer, err = d.config.AnswerProxy(d.context(), d.route, d.destination(), refusal.Header); err != nil {
			return err
		}
		if !httpguts.ValidHeaderFieldValue(d.proxyAnswer) {
			return fmt.Errorf("%w: a control character in the answer to a 407", fault.ErrInvalidRequest)
		}
		if d.proxyAnswer != "" {
			return errStartOver
		}
	}
	return &fault.ProxyError{Proxy: d.route.Proxy.Addr(), Status: refusal.Status, Reason: refusal.Reason, RetryAfter: field.RetryAfter(refusal.Header)}
}

func (d *dial) secureOrigin(conn *reactor.Conn) error {
	var own *tls.Config
	if d.config.TLSFor != nil {
		own = d.config.TLSFor(d.route)
	}
	config, resumption := d.copyTLS(cmp.Or(own, d.config.TLS), d.route.Addr())
	config.NextProtos = alpnOffers[d.route.Protocol]
	if config.ServerName == "" {
		config.ServerName, _, _ = strings.Cut(d.route.Host, "%") // no certificate names a zone
	}
	d.trace.TLSHandshakeStart()
	_, state, err := d.startTLS(conn, config)
	d.trace.TLSHandshakeDone(&state, err)
	if err := d.judge(resumption, err); err != nil {
		return err
	}
	d.link.TLS, d.link.HTTP2, d.link.resumption = &state, state.NegotiatedProtocol == "h2", resumption
	if d.route.Protocol == HTTP2 && !d.link.HTTP2 {
		return fmt.Errorf("%w: Protocol is HTTP2, which the server does not offer", fault.ErrProtocol)
	}
	return nil
}

// copyTLS returns a config for one handshake with addr, and its use of our
// tickets, if it has any.
func (d *dial) copyTLS(base *tls.Config, addr string) (*tls.Config, *resumption) {
	config := base.Clone()
	switch {
	case base.ClientSessionCache != nil:
		cache := &usersCache{cache: base.ClientSessionCache, session: d.link.Session}
		if base != d.config.TLS {
			cache.scope = addr + " "
		}
		config.ClientSessionCache = cache
	case mayResumeUnasked(base):
		r := &resumption{store: &d.tickets, key: ticketKey{base, addr}, skip: d.suspect != nil}
		config.ClientSessionCache = r
		return config, r
	}
	return config, nil
}

func (d *dial) startTLS(conn *reactor.Conn, config *tls.Config) (*reactor.Conn, tls.ConnectionState, error) {
	conn, state, err := conn.StartTLS(d.context(), config)
	if err == nil && !d.adopt(conn.Session()) {
		err = reactor.ErrClosed
	}
	return conn, state, err
}

// judge returns the error of a TLS handshake, or errStartOver if its ticket may
// be to blame. If the server then accepts a full handshake, the ticket was.
func (d *dial) judge(r *resumption, err error) error {
	switch {
	case err != nil && r.mayHaveCaused(err):
		d.suspect = r
		return errStartOver
	case err == nil && r != nil && d.suspect != nil && d.suspect.key == r.key:
		r.pause()
	}
	return err
}
