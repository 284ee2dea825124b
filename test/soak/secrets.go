package main

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp"
)

const (
	userHeader = "X-Api-Key"
	keyHeader  = "X-Origin-Key"
	tokenLife  = 300 * time.Millisecond
)

var users = [...]string{"ann", "bob", "cy"}

// planKey finds a request's plan in its context.
type planKey struct{}

func planIn(ctx context.Context) *plan {
	p, _ := ctx.Value(planKey{}).(*plan)
	return p
}

// secretOf is what one client has for one origin: its key, and the start of its tokens.
func secretOf(client int, origin protocol) string {
	return string([]byte{'0' + byte(client), '@', '0' + byte(origin), '.'})
}

func (s *soak) tokenSource(secret string) func(context.Context) (string, time.Time, error) {
	return func(context.Context) (string, time.Time, error) {
		return secret + strconv.FormatInt(s.tally.tokens.Add(1), 10), time.Now().Add(tokenLife), nil
	}
}

func sign(out *asynchttp.Outgoing) error {
	out.Header.Set(userHeader, planIn(out.Context).user)
	return nil
}

// namesItsUser reports whether the caller sets userHeader. Only a redirect or the
// cache could take it astray.
func (s *soak) namesItsUser(p *plan) bool {
	return (p.redirect != 0 || p.document != nil) && !s.inForce(p).has(signs)
}

// checkSecrets requires that a request has the secrets for the origin that it
// has reached, and no others.
func (s *soak) checkSecrets(p *plan, here protocol, header http.Header) {
	f, secret := s.settings[p.client][here], secretOf(p.client, here)
	var key, token, user string
	if f.has(keyed) {
		key = secret
	}
	if f.has(tokened) {
		token = "Bearer " + secret
	}
	if f.has(signs) || s.namesItsUser(p) && here == p.protocol {
		user = p.user
	}
	got := header["Authorization"]
	rightToken := isOnly(got, "") && token == "" || len(got) == 1 && token != "" && strings.HasPrefix(got[0], token)
	if !rightToken || !isOnly(header[keyHeader], key) || !isOnly(header[userHeader], user) {
		s.fail(ownSecrets.broken("%v reached %s with %v; want token %q, key %q and user %q", p, protocolNames[here], header, token, key, user))
	}
}

// isOnly reports whether a field has just that value, or for "" is absent.
func isOnly(values []string, want string) bool {
	return len(values) == 0 && want == "" || len(values) == 1 && values[0] == want
}
