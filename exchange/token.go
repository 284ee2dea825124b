package exchange

import (
	"net/http"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// Tokens gives a bearer token from fetch to each request that has no
// Authorization of its own. After a 401 it sends the request once more, with a
// new token. The layer serves one origin.
func Tokens(group *Group, fetch TokenFunc) Layer {
	if fetch == nil {
		return nil
	}
	return func(next Sender) Sender { return &tokens{next, &tokenStore{group: group, fetch: fetch}} }
}

type tokens struct {
	next  Sender
	store *tokenStore
}

func (l *tokens) Send(req *Request, to Receiver) {
	if _, given := req.Header.Lookup("Authorization"); given || req.Exchange.fetchesToken() {
		l.next.Send(req, to)
		return
	}
	b := &bearing{relay: newRelay(req, to), layer: l}
	if t := l.store.usable(); t != nil {
		b.send(t, nil)
	} else {
		l.store.await(req.Exchange, b.send)
	}
}

// bearing is one send with a token.
type bearing struct {
	relay
	layer   *tokens
	token   *token
	copied  Request
	refusal *Result // the 401 that this send follows, if any
}

func (b *bearing) send(t *token, err error) {
	switch {
	case err == nil:
		b.token, b.copied = t, *b.req
		b.copied.Header = b.req.Header.WithDefaults(t.header)
		b.layer.next.Send(&b.copied, b)
	case b.refusal == nil:
		fail(b.above, fault.PhasePrepare, err)
	default:
		b.refusal.Err, b.refusal.Phase = err, fault.PhasePrepare
		b.above.End(b.refusal)
	}
}

func (b *bearing) Head(head *Head) error {
	if head.Status != http.StatusUnauthorized || b.refusal != nil {
		return b.above.Head(head)
	}
	if renewed := b.layer.store.refuse(b.token); !renewed || !b.req.Source.CanReplay() {
		return b.above.Head(head)
	}
	b.followUp(head, func(*Head) (sendAgain, error) { return b.sendAgain, nil })
	return nil
}

func (b *bearing) sendAgain(refusal *Result) {
	b.req.Exchange.why = forToken
	again := &bearing{relay: newRelay(b.req, b.above), layer: b.layer, refusal: refusal}
	b.layer.store.await(b.req.Exchange, again.send)
}
