package exchange

import (
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// location is a URL in the pieces that a request needs. Where the URL is already
// in normal form they are substrings of it, which net/url cannot offer, and
// parsing allocates nothing.
type location struct {
	host      string // lower-case ASCII, without brackets
	authority string // for the Host header: no userinfo and no default port
	target    string // path and query, percent-encoded
	port      uint16
	tls       bool
}

// invalid returns an ErrInvalidRequest. Its text must not quote the URL or a
// header's value, since a malformed one can have a secret anywhere.
func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", fault.ErrInvalidRequest, fmt.Sprintf(format, args...))
}

// parseLocation also returns the userinfo, still encoded.
func parseLocation(raw string) (l location, userinfo string, err error) {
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
	l, err = newLocation(scheme, authority, target)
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
	errScheme         = invalid("the URL must begin with http:// or https://")
	errLineBreakInURL = invalid("the URL holds CR, LF or NUL")
)

func breaksLine(s string) bool { return s != "" && strings.ContainsAny(s, "\r\n\x00") }

func newLocation(scheme, authority, target string) (l location, err error) {
	switch {
	case is(scheme, "http"):
		l.port = 80
	case is(scheme, "https"):
		l.port, l.tls = 443, true
	default:
		return location{}, errScheme
	}
	if err := l.setAuthority(authority); err != nil {
		return location{}, err
	}
	if l.target = percentEncode(target); l.target != target && breaksLine(target) {
		return location{}, errLineBreakInURL
	}
	if target == "" {
		l.target = "/"
	} else if target[0] == '?' {
		l.target = "/" + l.target
	}
	return l, nil
}

// setAuthority expects l.port to be the scheme's default.
func (l *location) setAuthority(authority string) error {
	name, digits := authority, ""
	if colon := strings.LastIndexByte(authority, ':'); colon >= 0 && !strings.HasSuffix(authority, "]") {
		name, digits = authority[:colon], authority[colon+1:]
	}
	defaultPort := l.port
	if digits != "" {
		port, err := strconv.Atoi(digits)
		if err != nil || digits[0] == '+' || port < 1 || port > math.MaxUint16 {
			return invalid("the URL's port is not a number from 1 to 65535")
		}
		l.port = uint16(port)
	}
	host, shown, ok := normalHost(name)
	if !ok {
		return invalid("the URL's host is missing or malformed")
	}
	switch l.host = host; {
	case l.port == defaultPort:
		l.authority = shown
	case shown == name:
		l.authority = authority
	default:
		l.authority = shown + ":" + digits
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

// Where a byte needs attention in a target. These are the WHATWG URL standard's sets.
const (
	inPath = 1 << iota
	inQuery
)

var unsafeBytes = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c <= ' ' || c >= 0x7f || strings.ContainsRune(`"<>`, rune(c)):
			table[c] = inPath | inQuery
		case strings.ContainsRune("`{}^\\%?", rune(c)):
			table[c] = inPath
		}
	}
	return table
}()

// percentEncode encodes what cannot stand in a path and query, and leaves
// escapes that are there. It returns target itself if that is all.
func percentEncode(target string) string {
	const hex = "0123456789ABCDEF"
	var encoded []byte
	copied, part := 0, uint8(inPath)
	for i := safeRun(target, part); i < len(target); i += 1 + safeRun(target[i+1:], part) {
		switch c := target[i]; {
		case c == '?':
			part = inQuery
		case c == '%' && i+2 < len(target) && isHex(target[i+1]) && isHex(target[i+2]):
		default:
			encoded = append(append(encoded, target[copied:i]...), '%', hex[c>>4], hex[c&15])
			copied = i + 1
		}
	}
	if encoded == nil {
		return target
	}
	return string(append(encoded, target[copied:]...))
}

// safeRun returns how many bytes at the start of s need no attention in that part
// of a target. Signed URLs run to kilobytes, so it has one branch for eight bytes.
func safeRun(s string, part uint8) int {
	t, rest := &unsafeBytes, s
	for len(rest) >= 8 && (t[rest[0]]|t[rest[1]]|t[rest[2]]|t[rest[3]]|t[rest[4]]|t[rest[5]]|t[rest[6]]|t[rest[7]])&part == 0 {
		rest = rest[8:]
	}
	for rest != "" && t[rest[0]]&part == 0 {
		rest = rest[1:]
	}
	return len(s) - len(rest)
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }

// origin returns the route to l, before a proxy and protocol are chosen.
func (l *location) origin() connmgr.Route {
	return connmgr.Route{Host: l.host, Port: l.port, TLS: l.tls}
}

func (l *location) String() string { return l.origin().Scheme() + "://" + l.authority + l.target }

// redacted returns the URL without its query, or "" for one that did not parse.
func (l *location) redacted() string {
	if l.host == "" {
		return ""
	}
	path, _, _ := strings.Cut(l.target, "?")
	return l.origin().Scheme() + "://" + l.authority + path
}

// url returns l for interfaces that are defined on net/url.
func (l *location) url() *url.URL {
	u := &url.URL{Scheme: l.origin().Scheme(), Host: l.zonedAuthority()}
	path, query, hasQuery := strings.Cut(l.target, "?")
	u.RawQuery, u.ForceQuery = query, hasQuery && query == ""
	u.RawPath = strings.ReplaceAll(path, "|", "%7C") // or net/url would disown RawPath, and decode its %2F
	u.Path, _ = url.PathUnescape(path)               // percentEncode leaves no bad escape
	return u
}

// zonedAuthority returns the authority with any IPv6 zone, as url.URL.Host has it.
func (l *location) zonedAuthority() string {
	if _, zone := cutAt(l.host, '%'); zone != "" {
		return strings.Replace(l.authority, "]", zone+"]", 1)
	}
	return l.authority
}

// text returns a URL that parses to l again. User may be nil.
func (l *location) text(user *url.Userinfo) string {
	return (&url.URL{Scheme: l.origin().Scheme(), User: user, Host: l.zonedAuthority()}).String() + l.target
}

// basicFromUserinfo returns the Authorization value for a URL's user:password.
func basicFromUserinfo(userinfo string) (string, error) {
	user, password, _ := strings.Cut(userinfo, ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return "", invalid("the URL's userinfo has a %% that begins no escape")
	}
	return connmgr.BasicCredentials(user, password), nil
}
