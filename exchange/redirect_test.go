package exchange

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

func TestARedirectIsFollowedAndItsBodyDropped(t *testing.T) {
	onLayer(t, Redirects(nil), func(r *rig) {
		o := r.send("http://a.test/x/y", func(req *Request) {
			req.Method, req.Body, req.Length = "POST", []byte("form"), 4
			req.Header = field.NewList("Content-Type", "text/plain", "X-Key", "secret", "Accept", "a")
		})
		r.next().reply(302, "moved", "Location", "z")
		s := r.next()
		expect(r, "request", fmt.Sprint(s.req.Method, " ", s.req.URLText, " ", s.req.Length, " ", s.attempt), "GET http://a.test/x/z 0 1")
		expect(r, "header", s.req.Header.String(), "X-Key: \"secret\"\nAccept: \"a\"\n")
		s.reply(307, "moved", "Location", "//b.test/")
		s = r.next()
		expect(r, "header at another origin", s.req.Header.String(), "Accept: \"a\"\n")
		s.reply(200, "end")
		o.is(200, "end")
	})
}

func TestTheUserinfoOfALocationReplacesOnlyAnEarlierUserinfo(t *testing.T) {
	onLayer(t, Redirects(nil), func(r *rig) {
		for given, want := range map[string]string{"": "Basic bmV3OnR3bw==", "Bearer mine": "Bearer mine"} {
			o := r.get("http://old:one@a.test/", "Authorization", given)
			r.next().reply(302, "", "Location", "http://new:two@a.test/")
			s := r.next()
			expect(r, "Authorization", s.req.Header.Get("Authorization"), want)
			expect(r, "URL", s.req.URLText, "http://a.test/")
			s.reply(200, "")
			o.is(200, "")
		}
	})
}

func TestOneRedirectTooManyFailsWithItsHead(t *testing.T) {
	onLayer(t, Redirects(nil), func(r *rig) {
		o := r.get("http://a.test/")
		for range 3 {
			r.next().reply(301, "", "Location", "/")
		}
		o.fails(fault.ErrTooManyRedirects)
		expect(r, "status of the error", o.result.Head.Status, 301)
		expect(r, "status that was delivered", o.head.Status, 0)
	})
}

func TestAVetoedRedirectArrivesWholeThoughItCameDuringTheHook(t *testing.T) {
	var decided chan struct{}
	onLayer(t, Redirects(func(*Request, *Head, string) bool { <-decided; return false }), func(r *rig) {
		decided = make(chan struct{})
		o, s, first := r.get("http://a.test/"), r.next(), strings.Repeat("a", body.HighWater)
		s.head(302, codec.UnknownLength, "Location", "/")
		s.data(first)
		expect(r, "paused during the hook", s.paused(), true)
		close(decided)
		expect(r, "paused after it", s.paused(), false)
		expect(r, "wakes", s.wakes.Load(), 1)
		s.data("b")
		s.end(Result{})
		o.is(302, first+"b")
	})
}

func TestARedirectsEndlessBodyIsCutAfterTheDrain(t *testing.T) {
	onLayer(t, Redirects(nil), func(r *rig) {
		o := r.get("http://a.test/")
		r.next().head(302, codec.UnknownLength, "Location", "/")
		expect(r, "sends during the drain", r.waiting(), 0)
		time.Sleep(drainWait)
		r.next().reply(200, "end")
		o.is(200, "end")
	})
}
