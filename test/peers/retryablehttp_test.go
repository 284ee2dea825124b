package peers

import (
	"io"
	"log"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/asynchttp/asynchttp"
)

// retrying returns go-retryablehttp on an asynchttp client, and its count of attempts.
func retrying(t *testing.T, cfg asynchttp.Config) (c *retryablehttp.Client, attempts *int) {
	c, attempts = retryablehttp.NewClient(), new(int)
	c.HTTPClient.Transport, c.Logger, c.RetryWaitMin = newClient(t, cfg), nil, 0
	c.RequestLogHook = func(retryablehttp.Logger, *http.Request, int) { *attempts++ }
	return c, attempts
}

func TestRetryableHTTPRetriesWhatMayPass(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		var served atomic.Int32
		s := d.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch served.Add(1) {
			case 1:
				panic(http.ErrAbortHandler)
			case 2:
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				echo(w, r)
			}
		}))
		c, attempts := retrying(t, s.config)
		resp, err := c.Post(s.url, "text/plain", strings.NewReader("body"))
		check(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		check(t, err)
		equal(t, "the echo", string(body), "body")
		equal(t, "the number of attempts", *attempts, 3)
	})
}

func TestRetryableHTTPDoesNotRetryWhatCannotPass(t *testing.T) {
	quiet := func(s *http.Server) { s.ErrorLog = log.New(io.Discard, "", 0) }
	loop := http.RedirectHandler("/", http.StatusFound)
	inClear, untrusted := plainHTTP1.serve(t, loop), tlsHTTP2.serve(t, loop, quiet)
	for _, test := range []struct {
		url    string
		header http.Header
		want   string
	}{
		{url: untrusted.url, want: "failed to verify certificate"},
		{url: strings.Replace(inClear.url, "http", "ftp", 1), want: "unsupported protocol scheme"},
		{url: inClear.url, header: http.Header{"X A": {"1"}}, want: "invalid header field name"},
		{url: inClear.url, header: http.Header{"X-A": {"\n"}}, want: "invalid header field value"},
		{url: inClear.url, want: "stopped after 10 redirects"},
	} {
		t.Run(test.want, func(t *testing.T) {
			c, attempts := retrying(t, asynchttp.Config{})
			c.ErrorHandler = retryablehttp.PassthroughErrorHandler
			req, err := retryablehttp.NewRequestWithContext(limited(t), http.MethodGet, test.url, nil)
			check(t, err)
			req.Header = test.header
			_, err = c.Do(req)
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("the error is %v", err)
			}
			equal(t, "the number of attempts", *attempts, 1)
		})
	}
}
