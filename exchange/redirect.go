package exchange

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/fault"
)

func (x *exchange) mayRedirect(r *message.Response) bool {
	switch r.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return x.policy.MaxRedirects > 0 && r.Header.Get("Location") != ""
	}
	return false
}

// redirect returns the step that follows r, or nil to hand r back.
func (x *exchange) redirect(r *message.Response) (func(), error) {
	toGet := turnsIntoGet(x.head.Method, r.StatusCode)
	if !toGet && !x.canReplayBody() {
		return nil, nil
	}
	raw, next, err := x.location.resolve(r.Header.Get("Location"))
	if allow := x.engine.config.Hooks.AllowRedirect; allow != nil && raw != "" && !allow(r, raw) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	past := x.past()
	if past.redirects == x.policy.MaxRedirects {
		return nil, fmt.Errorf("%w (%d)", fault.ErrTooManyRedirects, past.redirects)
	}
	return func() {
		x.engine.Counters.Redirects.Add(1)
		past.redirects++
		past.hop, x.attempts = hop{}, 0
		if toGet {
			x.dropBody()
		}
		if next.origin() != x.location.origin() {
			x.header = filterHeader(x.header, mayCrossOrigins)
		}
		x.url = next.text(nil)
		if err := x.setURL(raw); err != nil {
			x.finish(fault.PhasePrepare, err)
			return
		}
		x.send()
	}, nil
}

// turnsIntoGet follows the Fetch standard, as RFC 9110 section 15.4 allows.
func turnsIntoGet(method string, status int) bool {
	return status == http.StatusSeeOther && method != "HEAD" || status <= http.StatusFound && method == "POST"
}

func (x *exchange) dropBody() {
	x.head.Method, x.body = "GET", nil
	if x.source != nil {
		x.source.dropped = true
	}
	x.header = filterHeader(x.header, func(name, _ string) bool { return !describesBody(name) })
}

func describesBody(name string) bool {
	return hasPrefix(name, "Content-") || is(name, "Transfer-Encoding") || is(name, "Expect") || is(name, "Digest")
}

// mayCrossOrigins lists what is harmless, since any other name may hold a secret.
func mayCrossOrigins(name, _ string) bool {
	return hasPrefix(name, "Accept") || hasPrefix(name, "If-") || is(name, "User-Agent") || is(name, "Range") || describesBody(name)
}

func hasPrefix(name, prefix string) bool {
	return len(name) >= len(prefix) && is(name[:len(prefix)], prefix)
}

// resolve returns where a Location header leads from l, as text and in pieces.
// The text is there even for a scheme that the client cannot follow.
func (l *location) resolve(reference string) (raw string, next location, err error) {
	// net/url reads the encoded UTF-8 of a host too, and gives it back as it was.
	reference, _, _ = strings.Cut(reference, "#")
	parsed, err := url.Parse(percentEncode(reference))
	if err != nil {
		return "", next, errBadLocation
	}
	u := l.url().ResolveReference(parsed)

	// net/url would spell the path in its own way. Given as if they were decoded,
	// paths keep their spelling.
	base, _ := cutAt(l.target, '?')
	written := &url.URL{Host: parsed.Host, Path: cmp.Or(parsed.RawPath, parsed.EscapedPath())}
	target := (&url.URL{Path: base}).ResolveReference(written).Path
	if u.ForceQuery || u.RawQuery != "" {
		target += "?" + u.RawQuery
	}
	if next, err = newLocation(u.Scheme, strings.Replace(u.Host, "%", "%25", 1), target); err != nil {
		return u.String(), next, errBadLocation
	}
	return next.text(u.User), next, nil
}

var errBadLocation = fmt.Errorf("%w: a redirect's Location is not an http or https URL", fault.ErrProtocol)
