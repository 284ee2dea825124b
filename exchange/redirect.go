package exchange

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Redirects follows up to Policy.MaxRedirects of them. Allow may be nil. It is
// asked before each, and by returning false makes that response the final one.
func Redirects(allow func(req *Request, from *Head, to string) bool) Layer {
	return func(next Sender) Sender { return &redirects{next, allow} }
}

type redirects struct {
	next  Sender
	allow func(*Request, *Head, string) bool
}

func (l *redirects) Send(req *Request, to Receiver) { l.send(req, to, nil) }

func (l *redirects) send(req *Request, to Receiver, past *trail) {
	r := req.Exchange.spare.redirect.take()
	r.relay, r.layer, r.past = newRelay(req, to), l, past
	l.next.Send(req, r)
}

// redirecting receives the response at one URL.
type redirecting struct {
	relay
	layer *redirects
	past  *trail // nil at the first URL
}

// trail is the redirects that a request has followed.
type trail struct {
	start location.Origin
	hops  int
}

func (r *redirecting) Head(head *Head) error {
	if !isRedirect(head.Status) || r.req.Policy.MaxRedirects <= 0 || head.Header.Get("Location") == "" {
		return r.above.Head(head)
	}
	r.followUp(head, r.decide)
	return nil
}

func isRedirect(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

func (r *redirecting) decide(head *Head) (sendAgain, error) {
	req := r.req
	toGet := turnsIntoGet(req.Method, head.Status)
	if !toGet && !req.Source.CanReplay() {
		return nil, nil
	}
	text, target, err := req.URL.Resolve(head.Header.Get("Location"))
	if allow := r.layer.allow; allow != nil && text != "" && !allow(req, head, text) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	past := cmp.Or(r.past, &trail{start: req.URL.Origin})
	if past.hops == req.Policy.MaxRedirects {
		return nil, fmt.Errorf("%w (%d)", fault.ErrTooManyRedirects, past.hops)
	}
	return func(*Result) {
		past.hops++
		req.Exchange.host.group.redirects.Add(1)
		if toGet {
			req.dropBody()
		}
		if err := req.moveTo(text, target, past.start); err != nil {
			fail(r.above, fault.PhasePrepare, err)
			return
		}
		r.layer.send(req, r.above, past)
	}, nil
}

// turnsIntoGet follows the Fetch standard, as RFC 9110 section 15.4 allows.
func turnsIntoGet(method string, status int) bool {
	return status == http.StatusSeeOther && method != "HEAD" || status <= http.StatusFound && method == "POST"
}

func (r *Request) dropBody() {
	r.Method, r.Body, r.Source, r.Length = "GET", nil, nil, 0
	r.Header = r.Header.Filter(func(name, _ string) bool { return !describesBody(name) })
}

// moveTo points r at another URL, and forgets what held only for the last one.
func (r *Request) moveTo(text string, target location.URL, start location.Origin) error {
	if target.Origin != r.URL.Origin {
		r.Header = r.Header.Filter(mayCrossOrigins)
	} else if field.HasPrefix(r.Header.Get("Authorization"), "Digest ") { // it names its URL
		r.Header.Del("Authorization")
	}
	r.access.proxyAnswer, r.access.foreign, r.choice = "", target.Origin != start, connectionChoice{}
	r.Exchange.attempts, r.Exchange.retries, r.Exchange.why = 0, 0, forRedirect
	err := r.SetURL(text)
	if strings.Contains(text, "@") { // the response's URL holds no userinfo
		r.URLText = target.Text(nil)
	}
	return err
}

func describesBody(name string) bool {
	return field.HasPrefix(name, "Content-") || field.Is(name, "Transfer-Encoding") || field.Is(name, "Expect") || field.Is(name, "Digest")
}

// mayCrossOrigins lists what is harmless, since any other name may hold a secret.
func mayCrossOrigins(name, _ string) bool {
	return field.HasPrefix(name, "Accept") || field.HasPrefix(name, "If-") || field.Is(name, "User-Agent") || field.Is(name, "Range") ||
		describesBody(name)
}
