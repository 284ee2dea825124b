package test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/asynchttp/asynchttp"
)

func TestAReaderOfKnownSizeIsMeasuredFromWhereItStands(t *testing.T) {
	over(t, all, func(e *env) {
		path := filepath.Join(e.TempDir(), "body")
		e.check(os.WriteFile(path, []byte("skip:body"), 0o600))
		o, c := e.serve(site), e.client(Config{})
		for _, reader := range []io.Reader{
			must(os.Open(path)), strings.NewReader("skip:body"), bytes.NewReader([]byte("skip:body")),
			bytes.NewBufferString("skip:body"), io.NewSectionReader(strings.NewReader("..skip:body.."), 2, 9),
		} {
			must(io.CopyN(io.Discard, reader, 5))
			saw := e.echoed(c, &Request{Method: "PUT", URL: o.URL, BodyReader: reader})
			equal(e, fmt.Sprintf("%T", reader), fmt.Sprint(saw.ContentLength, string(saw.Body)), "4body")
		}
		saw := e.echoed(c, &Request{Method: "PUT", URL: o.URL, BodyReader: strings.NewReader("body"), ContentLength: -1})
		equal(e, "with a negative ContentLength", fmt.Sprint(saw.ContentLength, string(saw.Body)), "-1body")
		equal(e, "an empty one", e.echoed(c, &Request{Method: "PUT", URL: o.URL, BodyReader: strings.NewReader("")}).ContentLength, 0)
	})
}

func TestAProxyVariableThatCannotBeParsedFailsTheRequestsThatItIsFor(t *testing.T) {
	aloneOver(t, plain, func(e *env) {
		o := e.serve(site)
		e.Setenv("NO_PROXY", "direct.test")
		for _, value := range []string{"http://u:50%off@127.0.0.1:3128", "u:50/off@127.0.0.1:3128", "http://u:50#off@127.0.0.1:3128", "http://", "127.0.0.1:off"} {
			e.Setenv("HTTP_PROXY", value)
			c := e.client(Config{})
			failure := e.fails(c.Execute(&Request{URL: named(o.URL, "a.test")}), nil)
			e.mentions(failure, "HTTP_PROXY")
			equal(e, "the value is quoted", strings.Contains(failure.Error(), "off"), false)
			equal(e, "requests", o.requests.Swap(0), 0)
			e.get(c, named(o.URL, "direct.test"))
			o.requests.Store(0)
		}
	})
}

func TestACookieThatBrowsersKeepGoesBackByteForByte(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(bakery), e.client(Config{Jar: must(cookiejar.New(nil))})
		e.get(c, o.URL+"/?"+url.Values{"set": {"", `s={"id":7}`, "old=1"}}.Encode())
		e.get(c, o.URL+"/?"+url.Values{"set": {"old=; expires=Thursday, 01-Jan-70 00:00:01 GMT"}}.Encode())
		equal(e, "cookies", e.cookies(c, &Request{URL: o.URL}), `s={"id":7}`)
	})
}

func TestARedirectWithUserinfoSendsTheNewCredentials(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(site)
		as := func(user string) string { return strings.Replace(o.URL, "://", "://"+user+"@", 1) }
		saw := e.echoed(e.client(Config{}), &Request{URL: as("old:one") + redirect(302, as("new:two"))})
		equal(e, "Authorization", saw.Header.Get("Authorization"), "Basic bmV3OnR3bw==")
	})
}

func TestAServerThatRefusesExpectGetsTheBodyWithoutIt(t *testing.T) {
	over(t, all, func(e *env) {
		// Go's HTTP/2 server hides the header, so the first request is the one to refuse.
		var requests atomic.Int32
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				w.WriteHeader(http.StatusExpectationFailed)
				return
			}
			echo(w, r)
		})
		saw := e.echoed(e.client(Config{}), &Request{
			Method: "POST", URL: o.URL, Header: asynchttp.NewHeader("Expect", "100-continue"), BodyReader: strings.NewReader("body"),
		})
		equal(e, "the second request", string(saw.Body)+saw.Header.Get("Expect"), "body")
	})
}

func TestDigestAnswersAStaleNonceAgain(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			switch answer := r.Header.Get("Authorization"); {
			case strings.Contains(answer, `nonce="new"`):
				return
			case answer == "":
				w.Header().Set("WWW-Authenticate", `Digest realm="r", nonce="old"`)
			default:
				w.Header().Set("WWW-Authenticate", `Digest realm="r", nonce="new", stale=true`)
			}
			w.WriteHeader(http.StatusUnauthorized)
		})
		c := e.client(Config{Hooks: Hooks{Authenticate: asynchttp.Digest(o.URL, "u", "p")}})
		equal(e, "StatusCode", e.get(c, o.URL).StatusCode, http.StatusOK)
	})
}

func TestATimeoutStopsABodyThatIsExpanding(t *testing.T) {
	const members, member = 4096, 4 << 20 // 16 GiB in all, which no machine decodes within the test's patience
	var one bytes.Buffer
	w := gzip.NewWriter(&one)
	must(w.Write(make([]byte, member)))
	_ = w.Close()
	over(t, plain, func(e *env) {
		o, c := e.serveCoded("gzip", bytes.Repeat(one.Bytes(), members)), e.client(Config{})
		var decoded atomic.Int64
		e.endsIn(c.ExecuteWith(&Request{URL: o.URL, Timeouts: Timeouts{Total: moment}}, Handler{OnData: func(p []byte) error {
			decoded.Add(int64(len(p)))
			return nil
		}}), asynchttp.ErrTotalTimeout)
		atMost(e, "bytes streamed", decoded.Load(), members*member/2)
		failure := e.fails(c.Execute(&Request{URL: o.URL, Timeouts: Timeouts{Total: moment}, Policy: &Policy{MaxBodyBytes: 1 << 30}}), asynchttp.ErrTotalTimeout)
		if failure.Response != nil {
			atMost(e, "bytes buffered", len(failure.Response.Body), 1<<30-1)
		}
	})
}
