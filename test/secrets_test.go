package test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

const secret = "hunter2"

// withSecrets puts the secret in the userinfo, query and fragment of a bare URL.
func withSecrets(url string) string {
	return strings.Replace(url, "://", "://"+secret+":"+secret+"@", 1) + "/?key=" + secret + "#" + secret
}

// spellOut prints an error and each of its causes.
func spellOut(err error) string {
	text := fmt.Sprintf("%v %+v", err, err)
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		for _, cause := range several.Unwrap() {
			text += spellOut(cause)
		}
	} else if cause := errors.Unwrap(err); cause != nil {
		text += spellOut(cause)
	}
	return text
}

func TestErrorsLogsAndOutcomesHoldNoSecret(t *testing.T) {
	over(t, http1, func(e *env) {
		logger, logged := logbook()
		c := e.client(Config{Logger: logger, Pool: oneAtATime, Hooks: Hooks{Observe: func(o asynchttp.Outcome) {
			equal(e, "Outcome "+o.URL+" holds the secret", strings.Contains(o.URL+o.Origin, secret), false)
		}}})
		answering := func(reply string) string { return withSecrets(e.script(faulty.Reply(reply)).URL) }
		redirecting := func(to string) string { return answering("HTTP/1.1 302 Found\r\nLocation: " + to + "\r\n" + okLength) }
		refusing := e.scheme() + "://" + faulty.Refusing(e, faulty.AnyPort)
		busy := e.serve(site)
		e.occupy(c, busy)

		for name, req := range map[string]Request{
			"bad port":           {URL: withSecrets("http://a.test:port")},
			"bad host":           {URL: withSecrets("http://[a.test")},
			"bad scheme":         {URL: withSecrets("ftp://a.test")},
			"no scheme":          {URL: "user:" + secret + "@a.test/?" + secret},
			"slash in password":  {URL: "http://user:" + secret + "/x@a.test/"},
			"bad userinfo":       {URL: "http://user:%zz" + secret + "@a.test/"},
			"control in query":   {URL: "http://a.test/?" + secret + "\n"},
			"bad value":          {URL: refusing, Header: asynchttp.NewHeader("X-Key", secret+"\n")},
			"bad length":         {URL: refusing, Header: asynchttp.NewHeader("Content-Length", secret)},
			"no such host":       {URL: withSecrets("http://a.invalid")},
			"refused":            {URL: withSecrets(refusing)},
			"queued":             {URL: withSecrets(busy.URL), Timeouts: Timeouts{Lease: time.Millisecond}},
			"reply's length":     {URL: answering(statusOK + "Content-Length: " + secret + "\r\n\r\n")},
			"reply's coding":     {URL: answering(statusOK + "Transfer-Encoding: " + secret + "\r\n\r\n"), Timeouts: Timeouts{Total: moment}},
			"reply is a field":   {URL: answering("Set-Cookie: " + secret + "\r\n\r\n")},
			"redirect loop":      {URL: redirecting("/?key=" + secret)},
			"redirect refused":   {URL: redirecting(withSecrets(refusing))},
			"bad Location":       {URL: redirecting(withSecrets("http://[a.test"))},
			"proxy refuses":      {URL: withSecrets("https://a.test"), Policy: &Policy{Proxy: fixedProxy(withSecrets(refusing))}},
			"proxy's scheme bad": {URL: withSecrets("https://a.test"), Policy: &Policy{Proxy: fixedProxy(withSecrets("ftp://a.test"))}},
		} {
			req.Header.Add("Authorization", secret)
			resp, err := e.outcome(c.Execute(&req))
			if err == nil && resp.StatusCode == http.StatusFound && name == "bad Location" {
				continue // handing the redirect back is as good as an error
			}
			if text := spellOut(e.failure(err, nil)); strings.Contains(text, secret) {
				e.Errorf("%s: %s", name, text)
			}
		}
		_, err := c.RoundTrip(must(http.NewRequest("GET", withSecrets(refusing), nil)))
		equal(e, "RoundTrip's error holds the secret", strings.Contains(spellOut(bare[*net.OpError](e, err)), secret), false)
		equal(e, "the log holds the secret", strings.Contains(logged(), secret), false)
	})
}
