// Package location parses and resolves the URLs of requests.
package location

import (
	"math"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// URL is an http or https URL in normal form. Where the text was in that form
// already, the pieces are substrings of it and parsing allocates nothing, which
// net/url cannot offer.
type URL struct {
	Origin
	Authority string // for the Host header: no userinfo and no default port
	Target    string // path and query, percent-encoded; RoundTrip also passes on net/http's other forms
}

// Origin is a scheme, host and port.
type Origin struct {
	Host string // lower-case ASCII, without brackets
	Port uint16
	TLS  bool
}

// Parse also returns the userinfo, still encoded.
func Parse(raw string) (l URL, userinfo string, err error) {
	raw, fragment := cutAt(raw, '#')
	scheme, rest := cutAt(raw, ':')
	rest, ok := strings.CutPrefix(rest, "://")
	if !ok {
		return l, "", errScheme
	}
	authority, _ := cutAt(rest, '/')
	authority, _ = cutAt(authority, '?')
	target := rest[len(authority):]
	if strings.IndexByte(authority, '@') >= 0 {
		at := strings.LastIndexByte(authority, '@')
		userinfo, authority = authority[:at], authority[at+1:]
	}
	if breaksLine(userinfo) || breaksLine(fragment) {
		return l, "", errLineBreakInURL
	}
	l, err = New(scheme, authority, target)
	return l, userinfo, err
}

// cutAt splits s ahead of its first c.
func cutAt(s string, c byte) (before, from string) {
	if i := strings.IndexByte(s, c); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

var (
	errScheme         = fault.Invalid("the URL must begin with http:// or https://")
	errLineBreakInURL = fault.Invalid("the URL holds CR, LF or NUL")
)

func breaksLine(s string) bool { return s != "" && strings.ContainsAny(s, "\r\n\x00") }

// New returns the URL of those parts.
func New(scheme, authority, target string) (l URL, err error) {
	switch {
	case field.Is(scheme, "http"):
		l.Port = 80
	case field.Is(scheme, "https"):
		l.Port, l.TLS = 443, true
	default:
		return URL{}, errScheme
	}
	if err := l.setAuthority(authority); err != nil {
		return URL{}, err
	}
	l.Target = percentEncode(target)
	if l.Target != target && breaksLine(target) {
		return URL{}, errLineBreakInURL
	}
	if target == "" {
		l.Target = "/"
	} else if target[0] == '?' {
		l.Target = "/" + l.Target
	}
	return l, nil
}

// setAuthority expects l.Port to be the scheme's default.
func (l *URL) setAuthority(authority string) error {
	name, digits := authority, ""
	if colon := strings.LastIndexByte(authority, ':'); colon >= 0 && !strings.HasSuffix(authority, "]") {
		name, digits = authority[:colon], authority[colon+1:]
	}
	defaultPort := l.Port
	if digits != "" {
		port, err := strconv.Atoi(digits)
		if err != nil || digits[0] == '+' || port < 1 || port > math.MaxUint16 {
			return fault.Invalid("the URL's port is not a number from 1 to 65535")
		}
		l.Port = uint16(port)
	}
	host, shown, ok := normalHost(name)
	if !ok {
		return fault.Invalid("the URL's host is missing or malformed")
	}
	l.Host = host
	switch {
	case l.Port == defaultPort:
		l.Authority = shown
	case shown == name:
		l.Authority = authority
	default:
		l.Authority = shown + ":" + digits
	}
	return nil
}

// normalHost returns a host as it is looked up, and as the Host header shows it.
func normalHost(name string) (host, shown string, ok bool) {
	if literal, bracketed := strings.CutPrefix(name, "["); bracketed {
		literal, closed := strings.CutSuffix(literal, "]")
		addr, err := netip.ParseAddr(strings.Replace(literal, "%25", "%", 1))
		if !closed || err != nil || !addr.Is6() || addr.Zone() != "" && !isHostName(strings.ToLower(addr.Zone())) {
			return "", "", false
		}
		if string(addr.AppendTo(make([]byte, 0, 64))) == literal && addr.Zone() == "" {
			return literal, name, true
		}
		return addr.String(), "[" + addr.WithZone("").String() + "]", true
	}
	if isHostName(name) {
		return name, name, true
	}
	if !utf8.ValidString(name) {
		return "", "", false
	}
	host, err := hostNames.ToASCII(name)
	return host, host, err == nil && isHostName(host)
}

// hostNames maps names as browsers do, which allows an underscore and any hyphens.
var hostNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

func isHostName(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '.' && c != '-' && c != '_' {
			return false
		}
	}
	return s != ""
}

// Scheme returns "http" or "https".
func (o Origin) Scheme() string {
	if o.TLS {
		return "https"
	}
	return "http"
}

// String returns scheme://host:port.
func (o Origin) String() string {
	return o.Scheme() + "://" + net.JoinHostPort(o.Host, strconv.Itoa(int(o.Port)))
}

// String returns the URL as it is sent to a proxy.
func (l *URL) String() string { return l.Scheme() + "://" + l.Authority + l.pathAndQuery() }

// pathAndQuery returns the target without any scheme and authority of its own.
func (l *URL) pathAndQuery() string {
	if strings.HasPrefix(l.Target, "/") {
		return l.Target
	}
	_, rest, _ := strings.Cut(l.Target, "://")
	_, rest = cutAt(rest, '/')
	return rest
}

// Redacted returns the URL without its query, or "" for one that did not parse.
func (l *URL) Redacted() string {
	if l.Host == "" {
		return ""
	}
	path, _, _ := strings.Cut(l.pathAndQuery(), "?")
	return l.Scheme() + "://" + l.Authority + path
}

// Standard returns l for interfaces that are defined on net/url.
func (l *URL) Standard() *url.URL {
	u := &url.URL{Scheme: l.Scheme(), Host: l.zonedAuthority()}
	path, query, hasQuery := strings.Cut(l.pathAndQuery(), "?")
	u.RawQuery, u.ForceQuery = query, hasQuery && query == ""
	u.RawPath = strings.ReplaceAll(path, "|", "%7C") // or net/url would disown RawPath, and decode its %2F
	u.Path, _ = url.PathUnescape(path)               // percentEncode leaves no bad escape
	return u
}

// zonedAuthority returns the authority with any IPv6 zone, as url.URL.Host has it.
func (l *URL) zonedAuthority() string {
	if _, zone := cutAt(l.Host, '%'); zone != "" {
		return strings.Replace(l.Authority, "]", zone+"]", 1)
	}
	return l.Authority
}

// Text returns a URL that parses to l again. User may be nil.
func (l *URL) Text(user *url.Userinfo) string {
	if user == nil && !strings.Contains(l.Host, "%") {
		return l.String()
	}
	return (&url.URL{Scheme: l.Scheme(), User: user, Host: l.zonedAuthority()}).String() + l.Target
}
