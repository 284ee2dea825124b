package exchange

import (
	"cmp"
	"context"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/digest"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// maxAnswers bounds the answers at one URL, for each try that the retry policy
// makes: a proxy's, the server's and the proxy's again, and all three after a resend.
const maxAnswers = 6

// Challenge is a demand for credentials.
type Challenge struct {
	Context context.Context
	Proxy   bool
	Origin  string
	Method  string
	Target  string
	Offers  []string
}

// Challenges answers a 401 from the caller's own origin, or a forwarding proxy's
// 407, with what authenticate returns. That may be nil. A 407 that stays
// unanswered is an error.
func Challenges(authenticate func(Challenge) (string, error)) Layer {
	return func(next Sender) Sender { return &challenges{next, authenticate} }
}

type challenges struct {
	next         Sender
	authenticate func(Challenge) (string, error)
}

func (l *challenges) Send(req *Request, to Receiver) {
	if l.authenticate != nil || req.Policy.Proxy != nil {
		to = &answering{relay: newRelay(req, to), layer: l}
	}
	l.next.Send(req, to)
}

// answering receives one response at a URL, and knows the answers given there.
type answering struct {
	relay
	layer         *challenges
	server, proxy answer // the latest to each
	answers       int
}

type answer struct {
	value   string
	attempt int // the first that takes it to its challenger
}

func (a *answering) Head(head *Head) error {
	// A server that a redirect led to is not the one that the caller trusts, and
	// only a proxy may ask for a proxy's credentials.
	switch {
	case head.Status == http.StatusUnauthorized && a.layer.authenticate != nil && !a.req.access.foreign:
		a.followUp(head, a.answerServer)
	case head.Status == http.StatusProxyAuthRequired && head.proxy.IsSet():
		a.followUp(head, a.answerProxy)
	default:
		return a.above.Head(head)
	}
	return nil
}

func (a *answering) answerServer(head *Head) (sendAgain, error) {
	req := a.req
	challenge := Challenge{Origin: req.URL.Origin.String(), Target: req.URL.Target, Offers: head.Header.Values("WWW-Authenticate")}
	value, err := a.ask(challenge, &a.server, head)
	if value == "" {
		return nil, err
	}
	return func(*Result) {
		req.Header.Set("Authorization", value)
		a.send()
	}, nil
}

func (a *answering) answerProxy(head *Head) (sendAgain, error) {
	req := a.req
	challenge := Challenge{Proxy: true, Origin: head.proxy.Origin(), Target: req.URL.String(), Offers: head.Header.Values("Proxy-Authenticate")}
	value, err := a.ask(challenge, &a.proxy, head)
	if value == "" {
		return nil, cmp.Or[error](err, &fault.ProxyError{Proxy: head.proxy.Addr(), Status: head.Status, Reason: http.StatusText(head.Status)})
	}
	if a.server.attempt == head.Timing.Attempts { // the server has yet to see that answer
		a.server.attempt++
	}
	return func(*Result) {
		req.Header.Del("Proxy-Authorization")
		req.access.proxyAnswer, req.choice.proxy = value, head.proxy // Policy.Proxy may rotate
		a.send()
	}, nil
}

// ask returns a new answer and makes it the latest, or returns "".
func (a *answering) ask(c Challenge, latest *answer, head *Head) (string, error) {
	// A refusal of an answer's first send is final, unless only its nonce was at
	// fault. A later one may mean that it was good for one use, as Digest's are.
	final := latest.attempt == head.Timing.Attempts && !digest.Stale(c.Offers)
	x := a.req.Exchange
	if a.layer.authenticate == nil || final || a.answers >= maxAnswers*(x.retries+1) || !a.req.Source.CanReplay() {
		return "", nil
	}
	c.Context, c.Method = x.Context(), a.req.Method
	value, err := a.layer.authenticate(c)
	if err != nil || value == "" || value == latest.value {
		return "", err
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return "", fault.Invalid("the answer to a %d holds a control character", head.Status)
	}
	*latest = answer{value, head.Timing.Attempts + 1}
	a.answers++
	return value, nil
}

func (a *answering) send() {
	a.req.Exchange.why = forChallenge
	next := *a
	next.relay = newRelay(a.req, a.above)
	a.layer.next.Send(a.req, &next)
}
