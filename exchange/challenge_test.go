package exchange

import (
	"errors"
	"fmt"
	"net/url"
	"testing"
	"testing/synctest"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// counting answers each challenge with a new value.
func counting() Layer {
	n := 0
	return Challenges(func(Challenge) (string, error) { n++; return fmt.Sprint("Answer ", n), nil })
}

func TestTheRefusalOfAnAnswerIsFinal(t *testing.T) {
	onLayer(t, counting(), func(r *rig) {
		o := r.get("http://a.test/", "Authorization", "old")
		r.next().reply(401, "first")
		s := r.next()
		expect(r, "Authorization", s.req.Header.String(), "Authorization: \"Answer 1\"\n")
		s.reply(401, "second")
		o.is(401, "second")
	})
}

func TestAStaleNonceIsAnsweredAgainABoundedNumberOfTimes(t *testing.T) {
	onLayer(t, counting(), func(r *rig) {
		o := r.get("http://a.test/")
		for range maxAnswers + 1 {
			r.next().reply(401, "no", "WWW-Authenticate", `Digest nonce="n", stale=TRUE`)
		}
		o.is(401, "no")
	})
}

func TestOnlyAProxyMayAskForAProxysCredentials(t *testing.T) {
	onLayer(t, counting(), func(r *rig) {
		o := r.get("http://a.test/")
		r.next().reply(407, "from the server")
		o.is(407, "from the server")

		o = r.get("http://a.test/")
		proxy, _ := connmgr.ProxyAt(&url.URL{Host: "proxy.test"})
		for _, want := range []string{"", "Answer 1"} {
			s := r.next()
			expect(r, "answer", s.req.access.proxyAnswer, want)
			s.proxy = proxy
			s.reply(407, "")
		}
		synctest.Wait()
		_, refused := errors.AsType[*fault.ProxyError](o.result.Err)
		expect(r, "a ProxyError in its phase", refused && o.result.Phase == fault.PhaseProxy, true)
	})
}

func TestAServerThatARedirectLedToIsNotAnswered(t *testing.T) {
	onLayer(t, counting(), func(r *rig) {
		o := r.send("http://a.test/", func(req *Request) { req.access.foreign = true })
		r.next().reply(401, "no")
		o.is(401, "no")
	})
}
