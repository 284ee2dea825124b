package connmgr

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/asynchttp/asynchttp/internal/errno"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// unixPrefix begins an endpoint that is the path of a Unix socket.
const unixPrefix = "unix:"

// locate decides where to connect, and starts on it.
func (d *dial) locate() error {
	d.enter(fault.PhaseConnect)
	if path, ok := strings.CutPrefix(d.endpoint, unixPrefix); ok {
		return d.connectUnix(path)
	}
	host, port := d.route.Host, d.route.Port
	if proxy := d.route.Proxy; proxy.IsSet() || d.endpoint != "" || d.config.ConnectTo != nil || d.config.Dial != nil {
		addr := d.destination()
		if proxy.IsSet() {
			addr = proxy.Addr()
		}
		if d.config.Dial != nil {
			return d.dialWithHook("tcp", addr)
		}
		var err error
		if host, port, err = splitAddr(addr); err != nil {
			return err
		}
	}
	if literal, err := netip.ParseAddr(host); err == nil {
		return d.connectTo([]netip.Addr{literal}, port)
	}
	d.resolve(host, port)
	return nil
}

// destination returns the host:port of the server itself.
func (d *dial) destination() string {
	if d.endpoint != "" {
		return d.endpoint
	}
	addr := d.route.Addr()
	if d.config.ConnectTo != nil {
		if other := d.config.ConnectTo(addr); other != "" {
			return other
		}
	}
	return addr
}

func splitAddr(addr string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(addr)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, &net.AddrError{Err: "invalid port", Addr: addr}
	}
	return host, uint16(number), nil
}

func (d *dial) dialWithHook(network, addr string) error {
	name := func() string { return addr }
	d.trace.ConnectStart(name)
	conn, err := d.config.Dial(d.context(), network, addr)
	d.trace.ConnectDone(name, err)
	if err != nil {
		return errno.Portable(err)
	}
	if conn == nil {
		return errors.New("Config.Dial returned no connection and no error")
	}
	d.connected(d.reactor.Adopt(conn))
	return nil
}

func (d *dial) connectUnix(path string) error {
	switch {
	case d.route.Proxy.IsSet():
		return fmt.Errorf("%w: a proxy cannot reach %s", fault.ErrInvalidRequest, d.endpoint)
	case d.config.AllowAddr != nil:
		return fmt.Errorf("%s is %w", d.endpoint, fault.ErrAddrRefused)
	case d.config.Dial != nil:
		return d.dialWithHook("unix", path)
	}
	d.race([]target{{path: path}})
	return nil
}

func (d *dial) resolve(host string, port uint16) {
	d.enter(fault.PhaseDNS)
	d.trace.DNSStart(host)
	proceed := func(addrs []netip.Addr, err error) {
		d.trace.DNSDone(addrs, err)
		d.link.DNSTime += d.lap()
		if err != nil {
			d.fail(err)
			return
		}
		d.mu.Lock()
		d.resolvedHost = host
		d.mu.Unlock()
		// The lookup's goroutine has other dials to answer, so it runs no hook.
		d.stepAwayIf(d.config.AllowAddr != nil, func() error { return d.connectTo(addrs, port) })
	}
	if addrs, ok := d.resolver.cached(host); ok {
		proceed(addrs, nil)
		return
	}
	q := &query{answer: proceed}
	ctx := d.context() // which also has Close withdraw the query
	if d.undoWith(func() { d.resolver.withdraw(q) }) {
		d.resolver.ask(ctx, host, q)
	}
}

// connectTo races those of addrs that are allowed.
func (d *dial) connectTo(addrs []netip.Addr, port uint16) error {
	d.enter(fault.PhaseConnect)
	if len(addrs) == 1 && addrs[0] == netip.IPv6Unspecified() {
		// A listener on every address calls itself [::], even where IPv6 has no loopback.
		addrs = []netip.Addr{addrs[0], netip.IPv4Unspecified()}
	}
	targets := make([]target, len(addrs))
	for i, addr := range addrs {
		targets[i].addr = netip.AddrPortFrom(addr.Unmap(), port)
	}
	if allow := d.config.AllowAddr; allow != nil {
		first := targets[0]
		targets = slices.DeleteFunc(targets, func(t target) bool { return !allow(t.addr) })
		if len(targets) == 0 {
			return fmt.Errorf("%s is %w", first, fault.ErrAddrRefused)
		}
	}
	d.race(targets)
	return nil
}

func (d *dial) race(targets []target) {
	r := &race{reactor: d.reactor, trace: d.trace, targets: targets, done: d.connected}
	if d.undoWith(r.abandon) {
		r.advance()
	}
}
