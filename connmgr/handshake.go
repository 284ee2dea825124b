package connmgr

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/tunnel"
	"github.com/asynchttp/asynchttp/reactor"
)

var alpnOffers = [...][]string{Auto: {"h2", "http/1.1"}, HTTP1: {"http/1.1"}, HTTP2: {"h2"}}

// handshake takes a connected session through the proxy and TLS. It blocks.
func (d *dial) handshake() error {
	conn := reactor.NewConn(d.link.Session)
	if d.route.Proxy.IsSet() {
		d.enter(fault.PhaseProxy)
		err := d.passProxy(conn)
		if refusal, ok := errors.AsType[*tunnel.Refusal](err); ok {
			return d.refused(refusal)
		}
		if err != nil {
			return err
		}
	}
	d.link.ConnectTime += d.lap()
	if d.route.TLS {
		d.enter(fault.PhaseTLS)
		if err := d.secure(conn); err != nil {
			return err
		}
		d.link.TLSTime = d.lap()
	}
	d.succeed()
	return nil
}

func (d *dial) passProxy(conn *reactor.Conn) error {
	proxy := d.route.Proxy.spec.Value()
	switch proxy.scheme {
	case "socks5":
		host, port, err := splitAddr(d.destination())
		if err != nil {
			return err
		}
		return tunnel.SOCKS5(conn, host, port, proxy.user, proxy.password)
	case "https":
		host, _, err := splitAddr(proxy.addr)
		if err != nil {
			return err
		}
		config := d.config.TLS.Clone()
		config.ServerName, config.NextProtos = host, alpnOffers[HTTP1]
		if _, err := conn.StartTLS(d.context(), config); err != nil {
			return err
		}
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
			d.link.Session.Interrupt(reactor.ErrClosed)
			d.enter(fault.PhaseConnect)
			return d.locate()
		}
	}
	return &fault.ProxyError{Proxy: d.route.Proxy.Addr(), Status: refusal.Status, Reason: refusal.Reason, RetryAfter: RetryAfter(refusal.Header)}
}

// RetryAfter returns the wait that a refusal asks for, in seconds or by a date
// (RFC 9110, section 10.2.3), or 0.
func RetryAfter(refusal field.List) time.Duration {
	value := refusal.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}

func (d *dial) secure(conn *reactor.Conn) error {
	config := d.config.TLS.Clone()
	config.NextProtos = alpnOffers[d.route.Protocol]
	if config.ServerName == "" {
		config.ServerName, _, _ = strings.Cut(d.route.Host, "%") // no certificate names a zone
	}
	d.trace.TLSHandshakeStart()
	state := new(tls.ConnectionState)
	var err error
	*state, err = conn.StartTLS(d.context(), config)
	d.trace.TLSHandshakeDone(state, err)
	if err != nil {
		return err
	}
	d.link.TLS, d.link.HTTP2 = state, state.NegotiatedProtocol == "h2"
	if d.route.Protocol == HTTP2 && !d.link.HTTP2 {
		return fmt.Errorf("%w: Protocol is HTTP2, which the server does not offer", fault.ErrProtocol)
	}
	return nil
}
