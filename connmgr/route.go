package connmgr

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unique"

	"github.com/asynchttp/asynchttp/internal/field"
)

// Protocol selects the version of HTTP.
type Protocol uint8

// The protocols.
const (
	Auto  Protocol = iota // ALPN over TLS, HTTP/1.1 in clear
	HTTP1                 // HTTP/1.1 only
	HTTP2                 // HTTP/2 only; in clear, by prior knowledge
)

// Route is where a connection leads, and by what way. Requests share
// connections only within a route.
type Route struct {
	Host     string // a lower-case ASCII name, or an address without brackets
	Proxy    Proxy
	Port     uint16
	TLS      bool
	Protocol Protocol
	Pipeline int32 // the most requests in flight on an HTTP/1.1 connection; zero means 1
}

// Addr returns host:port.
func (r Route) Addr() string { return net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port))) }

// Scheme returns "http" or "https".
func (r Route) Scheme() string {
	if r.TLS {
		return "https"
	}
	return "http"
}

// Origin returns scheme://host:port.
func (r Route) Origin() string { return r.Scheme() + "://" + r.Addr() }

// String returns the origin and any proxy, without credentials.
func (r Route) String() string {
	if r.Proxy.IsSet() {
		return r.Origin() + " via " + r.Proxy.Origin()
	}
	return r.Origin()
}

// Forwarded reports whether requests are addressed to the proxy, for it to
// pass on. A route with any other proxy runs through a tunnel.
func (r Route) Forwarded() bool {
	return r.Proxy.IsSet() && !r.TLS && r.Protocol != HTTP2 && r.Proxy.spec.Value().scheme != "socks5"
}

func (r Route) mayMultiplex() bool {
	return r.Protocol == HTTP2 || r.Protocol == Auto && r.TLS || r.Pipeline > 1
}

// variant tells a route's connections apart. The pool knows it as a string, which
// for the usual ones costs no allocation.
type variant struct {
	endpoint string
	http1    bool // although the route allows HTTP/2
}

const http1Prefix = "HTTP/1.1 " // no endpoint begins so

func (v variant) String() string {
	if v.http1 {
		return http1Prefix + v.endpoint
	}
	return v.endpoint
}

func parseVariant(s string) variant {
	endpoint, http1 := strings.CutPrefix(s, http1Prefix)
	return variant{endpoint, http1}
}

// Proxy is a proxy with its credentials, interned so that a Route stays small
// and comparable. The zero value is no proxy.
type Proxy struct{ spec unique.Handle[proxySpec] }

type proxySpec struct{ scheme, addr, user, password string }

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080"}

// ProxyAt returns the proxy that u names, or none for nil.
func ProxyAt(u *url.URL) (Proxy, error) {
	if u == nil {
		return Proxy{}, nil
	}
	scheme := cmp.Or(strings.ToLower(u.Scheme), "http")
	if scheme == "socks5h" { // names go to the proxy unresolved under either
		scheme = "socks5"
	}
	defaultPort, known := proxyPorts[scheme]
	if !known || u.Hostname() == "" {
		return Proxy{}, errors.New("a proxy's URL must be http://, https:// or socks5://, then a host")
	}
	password, _ := u.User.Password()
	addr := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))
	return Proxy{unique.Make(proxySpec{scheme, addr, u.User.Username(), password})}, nil
}

// IsSet reports whether there is a proxy. The other methods need one.
func (p Proxy) IsSet() bool { return p != Proxy{} }

// Addr returns host:port.
func (p Proxy) Addr() string { return p.spec.Value().addr }

// Origin returns scheme://host:port.
func (p Proxy) Origin() string { return p.spec.Value().scheme + "://" + p.Addr() }

// Authorization returns the Proxy-Authorization value for the credentials, if any.
func (p Proxy) Authorization() string {
	if spec := p.spec.Value(); spec.user != "" || spec.password != "" {
		return field.BasicCredentials(spec.user, spec.password)
	}
	return ""
}
