// Package digest answers HTTP Digest challenges (RFC 7616).
package digest

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/unicode/norm"
)

// nonceCount is constant because each challenge is answered once.
const nonceCount = "00000001"

var hashes = map[string]func() hash.Hash{
	"":            md5.New,
	"md5":         md5.New,
	"sha-256":     sha256.New,
	"sha-512-256": sha512.New512_256,
}

// Request is who asks for what.
type Request struct {
	User, Password string
	Method, Target string
}

// Answer returns the Authorization value for the first Digest challenge in
// fields that it supports, since servers list them by preference, or else "".
func (r Request) Answer(fields []string) string { return r.answerWith(fields, rand.Text()) }

func (r Request) answerWith(fields []string, cnonce string) string {
	for _, field := range fields {
		for c := range challenges(field) {
			if t, ok := termsOf(c); ok {
				return r.authorization(t, cnonce)
			}
		}
	}
	return ""
}

// terms is a challenge that can be answered.
type terms struct {
	params  map[string]string
	newHash func() hash.Hash
	session bool // a -sess algorithm
	qop     bool // qop=auth, rather than the older form with none
}

func termsOf(c challenge) (t terms, ok bool) {
	algorithm, session := strings.CutSuffix(strings.ToLower(c.params["algorithm"]), "-sess")
	qops := strings.FieldsFunc(strings.ToLower(c.params["qop"]), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	t = terms{params: c.params, newHash: hashes[algorithm], session: session, qop: slices.Contains(qops, "auth")}
	echoed := c.params["realm"] + c.params["nonce"] + c.params["opaque"]
	return t, c.scheme == "digest" && c.params["nonce"] != "" && t.newHash != nil &&
		(t.qop || len(qops) == 0) && httpguts.ValidHeaderFieldValue(echoed)
}

// sum hashes parts joined by colons.
func (t terms) sum(parts ...string) string {
	h := t.newHash()
	h.Write([]byte(strings.Join(parts, ":")))
	return hex.EncodeToString(h.Sum(nil))
}

func (t terms) says(name, value string) bool { return strings.EqualFold(t.params[name], value) }

func (r Request) authorization(t terms, cnonce string) string {
	if t.says("charset", "UTF-8") {
		r.User, r.Password = norm.NFC.String(r.User), norm.NFC.String(r.Password)
	}
	params := []string{
		t.username(r.User),
		"realm=" + quote(t.params["realm"]),
		"nonce=" + quote(t.params["nonce"]),
		"uri=" + quote(r.Target),
		"response=" + quote(r.response(t, cnonce)),
	}
	if algorithm := t.params["algorithm"]; algorithm != "" {
		params = append(params, "algorithm="+algorithm)
	}
	if t.qop {
		params = append(params, "qop=auth", "nc="+nonceCount)
	}
	if t.qop || t.session {
		params = append(params, "cnonce="+quote(cnonce))
	}
	if opaque, ok := t.params["opaque"]; ok {
		params = append(params, "opaque="+quote(opaque))
	}
	return "Digest " + strings.Join(params, ", ")
}

// response proves that the password is known (sections 3.4.1 to 3.4.3).
func (r Request) response(t terms, cnonce string) string {
	nonce := t.params["nonce"]
	secret := t.sum(r.User, t.params["realm"], r.Password)
	if t.session {
		secret = t.sum(secret, nonce, cnonce)
	}
	request := t.sum(r.Method, r.Target)
	if t.qop {
		return t.sum(secret, nonce, nonceCount, cnonce, "auth", request)
	}
	return t.sum(secret, nonce, request)
}

// username returns the parameters that name the user. A server that announces
// no charset may predate username*, so it gets that form only for a name that
// no quoted string can hold.
func (t terms) username(user string) string {
	ascii := !strings.ContainsFunc(user, func(r rune) bool { return r > unicode.MaxASCII })
	switch {
	case t.says("userhash", "true"):
		return "username=" + quote(t.sum(user, t.params["realm"])) + ", userhash=true"
	case !httpguts.ValidHeaderFieldValue(user), !ascii && t.says("charset", "UTF-8"):
		return "username*=UTF-8''" + strings.ReplaceAll(url.QueryEscape(user), "+", "%20")
	default:
		return "username=" + quote(user)
	}
}

// Stale reports whether a challenge in fields refuses an answer only for the age
// of its nonce, so that the same password will do with the new one.
func Stale(fields []string) bool {
	for _, field := range fields {
		for c := range challenges(field) {
			if c.scheme == "digest" && strings.EqualFold(c.params["stale"], "true") {
				return true
			}
		}
	}
	return false
}
