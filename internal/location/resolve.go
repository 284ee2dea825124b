package location

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// Resolve returns where a Location header leads from l, as text and in pieces.
// The text is there even for a scheme that the client cannot follow.
func (l *URL) Resolve(reference string) (raw string, next URL, err error) {
	reference, _, _ = strings.Cut(reference, "#")
	reference = percentEncode(reference)
	if next, ok := l.asItStands(reference); ok {
		return next.Text(nil), next, nil
	}
	// net/url reads the encoded UTF-8 of a host too, and gives it back as it was.
	parsed, err := url.Parse(reference)
	if err != nil {
		return "", next, errBadLocation
	}
	u := l.Standard().ResolveReference(parsed)

	// net/url would spell the path in its own way. Given as if they were decoded,
	// paths keep their spelling.
	base, _ := cutAt(l.Target, '?')
	written := &url.URL{Host: parsed.Host, Path: cmp.Or(parsed.RawPath, parsed.EscapedPath())}
	target := (&url.URL{Path: base}).ResolveReference(written).Path
	if u.ForceQuery || u.RawQuery != "" {
		target += "?" + u.RawQuery
	}
	if next, err = New(u.Scheme, strings.Replace(u.Host, "%", "%25", 1), target); err != nil {
		return u.String(), next, errBadLocation
	}
	return next.Text(u.User), next, nil
}

// asItStands returns the URL of a reference that leaves nothing to resolve: a
// whole path or a whole URL, with no dot segment and no userinfo.
func (l *URL) asItStands(reference string) (_ URL, ok bool) {
	if strings.Contains(reference, "/.") || strings.HasPrefix(reference, "//") {
		return URL{}, false
	}
	if strings.HasPrefix(reference, "/") {
		return URL{l.Origin, l.Authority, reference}, true
	}
	whole, userinfo, err := Parse(reference)
	return whole, err == nil && userinfo == ""
}

var errBadLocation = fmt.Errorf("%w: a redirect's Location is not an http or https URL", fault.ErrProtocol)
