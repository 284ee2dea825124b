package exchange

import (
	"fmt"
	"net/http/cookiejar"
	"testing"

	"github.com/asynchttp/asynchttp/internal/field"
)

func TestCookiesGoBackByteForByte(t *testing.T) {
	onLayer(t, Cookies(field.List{}), func(r *rig) {
		r.policy.Jar, _ = cookiejar.New(nil)
		for _, pair := range []string{`s={"id":7}`, `s="quoted, too"`, `s=a b\c`, "s=\xc3\xa9", `s=`} {
			o := r.get("http://a.test/")
			r.next().reply(200, "set", "Set-Cookie", "", "Set-Cookie", pair+"; Path=/")
			o.is(200, "set")
			o = r.get("http://a.test/", "Cookie", "own=1")
			s := r.next()
			expect(r, "Cookie", s.req.Header.String(), fmt.Sprintf("Cookie: %q\n", "own=1; "+pair))
			s.reply(200, "")
			o.is(200, "")
			expect(r, "the request's own header", o.x.Request.Header.Get("Cookie"), "own=1")
		}
	})
}

func TestANewCookieReplacesTheCallersInLaterSends(t *testing.T) {
	onLayer(t, Cookies(field.List{}), func(r *rig) {
		r.policy.Jar, _ = cookiejar.New(nil)
		o := r.get("http://a.test/", "Cookie", "id=1; k=v")
		r.next().reply(302, "", "Set-Cookie", "id=2")
		o.is(302, "")
		expect(r, "Cookie", o.x.Request.Header.Get("Cookie"), "k=v")
	})
}
