package load

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/asynchttp/asynchttp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// server is a loopback server that counts its requests.
type server struct {
	url  string
	hits atomic.Int64
}

func serve(t testing.TB, handler http.HandlerFunc) *server {
	s := new(server)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hits.Add(1)
		handler(w, r)
	}))
	t.Cleanup(listener.Close)
	s.url = listener.URL
	return s
}

func answer(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("hello")) }

// hang answers nothing until the client gives up.
func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func get(url string) Step { return Step{Request: asynchttp.Request{URL: url}} }

func named(name, url string) Step { return Step{Name: name, Request: asynchttp.Request{URL: url}} }

// mustRun runs a plan, and holds its result to every rule of the file format.
func mustRun(t testing.TB, plan Plan) *Result {
	t.Helper()
	result, err := Run(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	reread(t, result)
	return result
}

func written(t testing.TB, r *Result) string {
	t.Helper()
	var file bytes.Buffer
	if err := r.Write(&file); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func reread(t testing.TB, r *Result) *Result {
	t.Helper()
	file := written(t, r)
	again, err := Read(strings.NewReader(file))
	if err != nil {
		t.Fatalf("%v\n%s", err, file)
	}
	return again
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func between[N int64 | float64 | time.Duration](t testing.TB, what string, got, low, high N) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is missing from %q", want, text)
	}
}

func refused(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error, want one with %q", want)
		return
	}
	contains(t, err.Error(), want)
}

func failuresOf(r *Result) map[string]int64 {
	kinds := map[string]int64{}
	for _, f := range r.Failures {
		kinds[f.Kind] = f.Count
	}
	return kinds
}

var someDay = time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)

// synthetic returns the result of a shard that finished a request every gap,
// with the given latencies. Those of a second or more are timeouts.
func synthetic(shard Shard, gap time.Duration, latencies ...time.Duration) *Result {
	b := newRecorder(&Plan{Rate: 1})
	for i, latency := range latencies {
		s := sample{ended: time.Duration(i) * gap, latency: latency, firstByte: latency, service: latency / 2}
		step := "fast"
		if latency >= time.Second {
			step = "slow"
			s.fail(kindTimeout, nil)
		} else {
			s.status, s.proto, s.received = 200, "HTTP/1.1", 5
		}
		b.enter(b.steps.find(stepKey{name: step}), &s)
	}
	r := b.close(time.Duration(len(latencies)) * gap)
	r.Settings, r.Shard, r.Start = Settings{Name: "synthetic", Model: closedModel}, shard, someDay
	r.conclude()
	return r
}
