package exchange

import (
	"fmt"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/codec"
)

// connect gives s its connection. It returns the head that would be sent, once
// the hook has let it go, or ends s as an attempt would.
func (s *fakeSend) connect() <-chan *codec.Request {
	head, sent := new(codec.Request), make(chan *codec.Request, 1)
	_ = s.req.makeHead(head)
	s.req.onConnection(head, protoHTTP1, func(err error) {
		if err != nil {
			s.Abort(err)
		} else {
			sent <- head
		}
	})
	return sent
}

func TestASlowHookGivesItsConnectionBackAndIsCalledOnce(t *testing.T) {
	for _, takes := range []time.Duration{signPatience - 1, time.Minute} {
		calls := 0
		onLayer(t, Signing(func(out *Outgoing) error {
			calls++
			time.Sleep(takes)
			out.Header.Set("X-Signature", "signed")
			return nil
		}), func(r *rig) {
			o, s := r.get("http://a.test/"), r.next()
			expect(r, "calls before there is a connection", calls, 0)
			sent := s.connect()
			time.Sleep(signPatience)
			expect(r, "sends while the hook runs", r.waiting(), 0)
			expect(r, "the connection went back", s.ended, takes > signPatience)
			if s.ended {
				time.Sleep(takes)
				s = r.next()
				sent = s.connect()
			}
			expect(r, "signature", (<-sent).Header.Get("X-Signature"), "signed")
			expect(r, "calls and attempt", fmt.Sprint(calls, s.attempt), "1 1")
			s.reply(200, "ok")
			o.is(200, "ok")
		})
	}
}
