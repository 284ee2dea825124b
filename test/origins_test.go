package test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp"
)

type origins = map[string]asynchttp.Origin

func TestAnOriginsHeaderFollowsRedirectsAndYieldsToTheRequests(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		a, b := named(o.URL, "a.test"), named(o.URL, "b.test")
		c := e.client(Config{Origins: origins{
			strings.ToUpper(a) + "/": {Header: asynchttp.NewHeader("X-Key", "a", "Accept", "a", "User-Agent", "a")},
			"*":                      {Header: asynchttp.NewHeader("X-Key", "any")},
		}})
		ways := maps.Clone(nativeWays)
		ways["RoundTrip"] = byRoundTrip
		for way, consume := range ways {
			_, body, err := consume(e, c, &Request{Context: e.Context(), URL: a})
			e.check(err)
			equal(e, way, fmt.Sprint(e.sighting(body).Header["X-Key"], e.sighting(body).Header["User-Agent"]), "[a] [a]")
		}
		for url, want := range map[string]string{a + redirect(302, b): "[any] [mine]", b + redirect(302, a): "[a] [mine]"} {
			saw := e.echoed(c, &Request{URL: url, Header: asynchttp.NewHeader("accept", "mine")})
			equal(e, url, fmt.Sprint(saw.Header["X-Key"], saw.Header["Accept"]), want)
		}
		equal(e, "after leaving", e.echoed(c, &Request{URL: a + redirect(302, b)}).Header.Get("Accept"), "")
	})
}

func TestAnOriginsTimeoutsStandBetweenTheRequestsAndTheClients(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		a, b := named(o.URL, "a.test"), named(o.URL, "b.test")
		c := e.client(Config{Timeouts: Timeouts{Head: moment}, Origins: origins{
			a: {Timeouts: Timeouts{Head: -1, Attempt: 2 * moment}},
			b: {Timeouts: Timeouts{Head: -1, Total: moment}},
		}})
		e.endsIn(c.Execute(&Request{URL: o.URL + "/hang"}), asynchttp.ErrHeadTimeout)
		e.endsIn(c.Execute(&Request{URL: a + "/hang"}), asynchttp.ErrAttemptTimeout)
		e.endsIn(c.Execute(&Request{URL: b + "/hang"}), asynchttp.ErrTotalTimeout)
		e.endsIn(c.Execute(&Request{URL: a + "/hang", Timeouts: Timeouts{Attempt: -1, Stall: 3 * moment}}), asynchttp.ErrStallTimeout)
	})
}

func TestAnOriginHasItsOwnProtocolAndTLS(t *testing.T) {
	over(t, func(tr transport) bool { return tr.tls && tr.http2 }, func(e *env) {
		o, trusting := e.serve(site), &tls.Config{RootCAs: trustAll}
		a, b := named(o.URL, "a.test"), named(o.URL, "b.test")
		c := e.client(Config{TLS: new(tls.Config), Origins: origins{a: {TLS: trusting, Protocol: asynchttp.HTTP1}, b: {TLS: trusting}}})
		e.check(c.Preconnect(e.Context(), a, 1))
		equal(e, "protocols", e.get(c, a).Proto+" "+e.get(c, b).Proto, "HTTP/1.1 HTTP/2.0")
		equal(e, "connections", o.accepted.Load(), 2)
		_ = causedBy[*tls.CertificateVerificationError](e, e.fails(c.Execute(&Request{URL: o.URL}), nil))
	})
}

func TestNewRefusesBadOriginsAndQuotesNoSecret(t *testing.T) {
	e := &env{T: t}
	for want, cfg := range map[string]Config{
		"has a path":        {Origins: origins{"https://a.test/v2?key=secret": {}}},
		"two keys":          {Origins: origins{"https://a.test": {}, "HTTPS://A.test:443/": {}}},
		"neither":           {Origins: origins{"a.test": {}}},
		"nor an origin":     {Origins: origins{"https://user:secret@a.test": {}}},
		"Protocol":          {Origins: origins{"*": {Protocol: 9}}},
		"control character": {Origins: origins{"*": {Header: asynchttp.NewHeader("X-Key", "secret\r\n")}}},
		"length of a body":  {Origins: origins{"*": {Header: asynchttp.NewHeader("Content-Length", "1")}}},
		"AllowAddr":         {Origins: origins{"http://a.test": {Transport: hookedTransport(nil)}}, AllowAddr: asynchttp.PublicOnly},
	} {
		_, err := asynchttp.New(cfg)
		e.mentions(err, want)
		e.mentions(err, "Origins")
		equal(e, "a secret in the message", strings.Contains(fmt.Sprint(err), "secret"), false)
	}
}
