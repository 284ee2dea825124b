package load

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/asynchttp/asynchttp"
)

// serveEncoded answers in the coding that the path names, whatever was offered.
func serveEncoded(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Encoding", r.URL.Path[1:])
	w.Header().Set("X-Offered", r.Header.Get("Accept-Encoding"))
	var encoder io.WriteCloser
	switch r.URL.Path[1:] {
	case "gzip":
		encoder = gzip.NewWriter(w)
	case "deflate":
		encoder = zlib.NewWriter(w)
	case "br":
		encoder = brotli.NewWriter(w)
	case "zstd":
		encoder, _ = zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
	}
	_, _ = io.WriteString(encoder, strings.Repeat("hello", 100))
	encoder.Close()
}

func TestAScenarioSeesTheDecodedBodyWhateverItOffers(t *testing.T) {
	s := serve(t, serveEncoded)
	for _, mode := range []asynchttp.BodyMode{0, asynchttp.Discard, asynchttp.Decode} {
		for _, coding := range []string{"gzip", "deflate", "br", "zstd"} {
			for _, offer := range []string{"", coding} {
				step := Step{Request: asynchttp.Request{URL: s.url + "/" + coding}, ReadBody: mode == asynchttp.Discard}
				if offer != "" {
					step.Request.Header.Set("Accept-Encoding", offer)
				}
				r := mustRun(t, Plan{Concurrency: 1, Count: 2, Client: asynchttp.Config{BodyMode: mode}, Scenario: func(u *User) error {
					resp, err := u.Do(step)
					if err == nil {
						u.Check("body", string(resp.Body) == strings.Repeat("hello", 100))
						u.Check("offer", resp.Header.Get("X-Offered") == offer || mode == asynchttp.Decode && offer == "")
						u.step.watched.Store(false) // so the second takes the other path
					}
					return err
				}})
				equal(t, fmt.Sprint(mode, coding, offer, r.Failures), r.Requests.OK, 2)
			}
		}
	}
}

func TestAScenariosBodyModeAndLimitHold(t *testing.T) {
	encoded, plain := get(serve(t, serveEncoded).url+"/gzip"), get(serve(t, answer).url)
	body := func(step Step, config asynchttp.Config) (body []byte, failures string) {
		r := mustRun(t, Plan{Count: 1, Client: config, Scenario: func(u *User) error {
			resp, err := u.Do(step)
			if err == nil {
				body = resp.Body
			}
			return err
		}})
		return body, fmt.Sprint(failuresOf(r))
	}
	raw, _ := body(encoded, asynchttp.Config{BodyMode: asynchttp.Raw})
	equal(t, "Raw", bytes.HasPrefix(raw, []byte{0x1f, 0x8b}), true)
	discarded, _ := body(encoded, asynchttp.Config{BodyMode: asynchttp.Discard})
	equal(t, "Discard", discarded == nil, true)
	_, failures := body(encoded, asynchttp.Config{MaxBodyBytes: 499})
	equal(t, "decoded past the limit", failures, "map[body too large:1]")
	_, failures = body(plain, asynchttp.Config{MaxBodyBytes: 4})
	equal(t, "past the limit", failures, "map[body too large:1]")
}

const eventGap = 150 * time.Millisecond

// serveEvents sends its head at once, then three events a gap apart.
func serveEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	for range 3 {
		w.(http.Flusher).Flush()
		time.Sleep(eventGap)
		_, _ = io.WriteString(w, ": ping\n\ndata: 1\n\n")
	}
	w.(http.Flusher).Flush()
	if r.URL.Path == "/endless" {
		hang(w, r)
	}
}

func TestAStreamIsTimedToItsFirstByteAndBetweenItsEvents(t *testing.T) {
	for _, path := range []string{"/", "/endless"} {
		for _, scenario := range []bool{false, true} {
			t.Run(fmt.Sprint(path, scenario), func(t *testing.T) {
				t.Parallel()
				step := named("chat", serve(t, serveEvents).url+path)
				plan := Plan{Requests: []Step{step}, Count: 2, Thresholds: []string{"chat:first_byte_p99>100ms", "event_gap_max>50ms"}}
				if scenario {
					plan.Requests, plan.Scenario = nil, steps(step)
				}
				plan.Client.Timeouts.Total = 3 * time.Second
				r := mustRun(t, plan)
				equal(t, "statuses and bytes", fmt.Sprint(r.Statuses, r.BytesRead), "map[200:2] 102")
				equal(t, "timeouts", failuresOf(r)[kindTimeout] == 2, path == "/endless")
				equal(t, "events and gaps", [2]int64{r.Events, r.EventGap.Count()}, [2]int64{6, 4})
				between(t, "first byte", r.FirstByte.Percentile(0), eventGap, r.Latency.Percentile(0)-eventGap/2)
				equal(t, "verdicts", r.Thresholds[0].Passed && r.Thresholds[1].Passed, true)
			})
		}
	}
}

func TestAStepIsWatchedOnlyWhileItsBodiesTrailTheirHeads(t *testing.T) {
	for threshold, always := range map[string]bool{"p99<1s": false, "first_byte_p99<1s": true} {
		step := newRecorder(&Plan{Requests: []Step{get("http://a.test")}, Thresholds: []string{threshold}}).listed[0]
		for range 2 {
			for range wholeInARow {
				equal(t, "watched", step.watched.Load(), true)
				step.learn(&sample{status: 200})
			}
			equal(t, "watched after whole bodies", step.watched.Load(), always)
			step.learn(&sample{status: 200, streamed: true})
		}
	}
}

func TestADownloadsHeadStandsForItsFirstByte(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(2*leastDownload))
		_, _ = w.Write(make([]byte, leastDownload))
		time.Sleep(eventGap / 5)
		_, _ = w.Write(make([]byte, leastDownload))
	})
	var watched int64
	r := mustRun(t, Plan{Concurrency: 1, Count: 30, Scenario: func(u *User) error {
		resp, err := u.Do(get(s.url))
		u.Check("is whole", err == nil && len(resp.Body) == 2*leastDownload)
		if u.watcher.watching {
			watched++
		}
		return err
	}})
	equal(t, "ok and watched", [2]int64{r.Requests.OK, watched}, [2]int64{30, wholeInARow / downloadWorth})
	between(t, "first byte", r.FirstByte.Percentile(50), 0, r.Latency.Percentile(50)-eventGap/20)
}

func TestEventsAreCountedHoweverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		lines := rapid.SliceOf(rapid.SampledFrom([]string{"", "", "data: x", "data", "data:", "dat", "database: x", ": data:", "id: 1"})).Draw(rt, "lines")
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(rt, "end")
		stream, want, hasData := "", 0, false
		for _, line := range lines {
			stream += line + end
			if name, _, _ := strings.Cut(line, ":"); name == "data" {
				hasData = true
			} else if line == "" && hasData {
				want, hasData = want+1, false
			}
		}
		var counter eventCounter
		got := 0
		for stream != "" {
			n := rapid.IntRange(1, len(stream)).Draw(rt, "cut")
			got, stream = got+counter.count([]byte(stream[:n])), stream[n:]
		}
		if got != want {
			rt.Fatalf("got %d events, want %d", got, want)
		}
	})
}
