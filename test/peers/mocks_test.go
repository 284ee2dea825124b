package peers

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"

	"github.com/asynchttp/asynchttp"
)

func clientOn(t *testing.T, transport http.RoundTripper, baseURL string) *asynchttp.Client {
	return newClient(t, asynchttp.Config{
		BaseURL: baseURL,
		Retry:   asynchttp.RetryPolicy{MaxAttempts: 3, BaseDelay: time.Millisecond},
		Origins: map[string]asynchttp.Origin{"*": {Transport: transport}},
	})
}

func TestHTTPMockAnswersMatchesAndCounts(t *testing.T) {
	mock := httpmock.NewMockTransport()
	c := clientOn(t, mock, "https://api.test/v1")
	type user struct{ Name string }
	mock.RegisterResponder("GET", "https://api.test/v1/me",
		httpmock.NewStringResponder(302, "").HeaderSet(http.Header{"Location": {"users/7?full=1"}}))
	mock.RegisterResponderWithQuery("GET", "https://api.test/v1/users/7", "full=1",
		httpmock.NewStringResponder(503, "later").Then(httpmock.NewJsonResponderOrPanic(200, user{"seven"})))
	mock.RegisterMatcherResponder("POST", `=~/users$`, httpmock.BodyContainsString("eight"), httpmock.NewStringResponder(201, "made"))

	var got user
	check(t, get(t, c, "me").JSON(&got))
	equal(t, "the user", got, user{"seven"})
	equal(t, "the calls", mock.GetTotalCallCount(), 3)
	concurrently(t, 200, 16, func(i int) error {
		req := asynchttp.Request{Method: "POST", URL: "users", Body: []byte("eight")}
		if i%2 == 1 {
			req.Body, req.BodyReader = nil, oneWay(req.Body)
		}
		resp, err := send(c, req)
		if err == nil && string(resp.Body) != "made" {
			err = fmt.Errorf("the body is %q", resp.Body)
		}
		return err
	})
	equal(t, "the connects", c.Stats().Connects+c.Stats().ConnectFailures, 0)
}

func TestHTTPMocksFailuresReachTheCaller(t *testing.T) {
	mock, mine := httpmock.NewMockTransport(), errors.New("mine")
	c := clientOn(t, mock, "https://api.test")
	mock.RegisterResponder("GET", "/broken", httpmock.NewErrorResponder(mine))
	mock.RegisterResponder("GET", "/slow", func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	})
	for url, want := range map[string]error{"broken": mine, "unknown": httpmock.NoResponderFound} {
		_, err := send(c, asynchttp.Request{URL: url})
		equal(t, url+" matches", errors.Is(err, want), true)
	}
	_, err := send(c, asynchttp.Request{URL: "slow", Timeouts: asynchttp.Timeouts{Head: time.Millisecond}})
	equal(t, "the timeout matches", errors.Is(err, asynchttp.ErrHeadTimeout), true)

	pending := c.Execute(&asynchttp.Request{URL: "slow"})
	pending.Cancel()
	_, err = pending.Wait(limited(t))
	equal(t, "the cancel matches", errors.Is(err, context.Canceled), true)
}

func TestGoVCRRecordsAndReplaysWithoutItsServer(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		fmt.Fprint(zipped, r.Method, " ", r.RequestURI, " ", string(body))
	}))
	defer s.Close()
	// The recording may itself go over asynchttp.
	network, tape := newClient(t, asynchttp.Config{}), filepath.Join(t.TempDir(), "tape")
	for _, mode := range []recorder.Mode{recorder.ModeRecordOnly, recorder.ModeReplayOnly} {
		vcr, err := recorder.New(tape, recorder.WithMode(mode), recorder.WithRealTransport(network), recorder.WithSkipRequestLatency(true))
		check(t, err)
		c := clientOn(t, vcr, s.URL)
		check(t, answers(c, asynchttp.Request{URL: "a?b=c"}, []byte("GET /a?b=c ")))
		check(t, answers(c, asynchttp.Request{Method: "POST", URL: "old", Body: []byte("bytes")}, []byte("POST /new bytes")))
		check(t, answers(c, asynchttp.Request{Method: "PUT", URL: "old", BodyReader: strings.NewReader("file")}, []byte("PUT /new file")))
		check(t, answers(c, asynchttp.Request{Method: "PUT", URL: "new", BodyReader: oneWay([]byte("stream"))}, []byte("PUT /new stream")))
		if mode == recorder.ModeReplayOnly {
			_, err = send(c, asynchttp.Request{URL: "unrecorded"})
			equal(t, "the error matches", errors.Is(err, cassette.ErrInteractionNotFound), true)
		}
		check(t, vcr.Stop())
		s.Close()
	}
	equal(t, "the requests on the network", network.Stats().Requests, 6)
}
