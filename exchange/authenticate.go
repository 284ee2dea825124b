package exchange

import (
	"context"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/field"
)

// challengeKinds holds the headers of a 401, then of a 407, as hop.answers does.
var challengeKinds = [2]struct{ offer, answer string }{
	{"WWW-Authenticate", "Authorization"},
	{"Proxy-Authenticate", "Proxy-Authorization"},
}

const byServer, byProxy = 0, 1

// maxAnswers bounds the answers at one URL, for each try that the retry policy
// makes: a proxy's, the server's and the proxy's again, and all three after a resend.
const maxAnswers = 6

// answer is the hook's credentials for one kind of challenge.
type answer struct {
	value   string
	attempt int // the first that takes it to its challenger
}

func (x *exchange) mayAuthenticate(r *message.Response) bool {
	if x.engine.config.Hooks.Authenticate == nil || x.transport != nil {
		return false
	}
	// A server that a redirect led to is not the one that the caller trusts, and
	// only a proxy may ask for a proxy's credentials.
	return r.StatusCode == http.StatusUnauthorized && x.location.origin() == x.past().firstOrigin ||
		r.StatusCode == http.StatusProxyAuthRequired && x.route().Forwarded()
}

// authenticate returns the step that answers r, or nil.
func (x *exchange) authenticate(r *message.Response) (func(), error) {
	challenge := Challenge{Context: x.context(), Origin: x.location.origin().Origin(), Method: x.head.Method, Target: x.head.Target}
	kind := byServer
	if r.StatusCode == http.StatusProxyAuthRequired {
		kind, challenge.Proxy, challenge.Origin = byProxy, true, x.route().Proxy.Origin()
	} else {
		challenge.Target = x.location.target // as it reaches the server from any proxy
	}
	past := x.past()
	// A refusal of an answer's first send is final. A later one may only mean that
	// it was good for one use, as Digest's are.
	refused := past.answers[kind]
	if refused.attempt == x.attempts || past.answered >= maxAnswers*(past.retries+1) || !x.canReplayBody() {
		return nil, nil
	}
	challenge.Offers = r.Header.Values(challengeKinds[kind].offer)
	value, err := x.engine.config.Hooks.Authenticate(challenge)
	if err != nil || value == "" || value == refused.value {
		return nil, err
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return nil, invalid("the answer to a %d holds a control character", r.StatusCode)
	}
	// A redirect starts from x.header. It must not repeat what was refused, and may
	// take the answer along unless that names this URL, or is for this proxy alone.
	name := challengeKinds[kind].answer
	if x.header.Del(name); kind == byServer && !hasPrefix(value, "Digest ") {
		x.header.Set(name, value)
	}
	past.answered++
	if past.answers[kind] = (answer{value, x.attempts + 1}); kind == byProxy {
		past.challenger = x.route().Proxy
		if unseen := &past.answers[byServer]; unseen.attempt == x.attempts {
			unseen.attempt++
		}
	}
	return x.send, nil
}

// addAnswers puts the hook's credentials in the head, in the place of any others.
func (x *exchange) addAnswers(route connmgr.Route) {
	for kind, answer := range x.history.answers {
		if answer.value != "" && (kind == byServer || route.Forwarded()) {
			x.head.Header.Del(challengeKinds[kind].answer)
			x.head.Added.Set(challengeKinds[kind].answer, answer.value)
		}
	}
}

// answerTunnel puts a proxy's refusal of CONNECT to the hook.
func (authenticate Authenticator) answerTunnel(ctx context.Context, route connmgr.Route, target string, refusal field.List) (string, error) {
	return authenticate(Challenge{
		Context: ctx,
		Proxy:   true,
		Origin:  route.Proxy.Origin(),
		Method:  "CONNECT",
		Target:  target,
		Offers:  refusal.Values(challengeKinds[byProxy].offer),
	})
}
