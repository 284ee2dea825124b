package load

import (
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

// recording returns all that a run does for one response, apart from sending the next request.
func recording(t testing.TB, status int) func() {
	r, err := newRun(t.Context(), Plan{Requests: []Step{get("http://a.test/")}, Duration: time.Hour}.withDefaults())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.client.Close() })
	r.begin(t.Context())
	s := r.acquire(0).(*sender)
	r.slots.wanted = 1
	s.step = &r.plan.Requests[0]
	s.watcher.begin(s.steps[0], true)
	resp := &asynchttp.Response{StatusCode: status, Proto: "HTTP/1.1", URL: "http://a.test/"}
	return func() {
		resp.Timing.Total = (resp.Timing.Total + 7919*time.Microsecond) % (3 * time.Millisecond)
		resp.Timing.FirstByte = resp.Timing.Total
		s.record(resp, nil)
	}
}

func TestRecordingDoesNotAllocate(t *testing.T) {
	for _, status := range []int{200, 503} {
		equal(t, "allocations", testing.AllocsPerRun(10_000, recording(t, status)), 0)
	}
}

func BenchmarkRecording(b *testing.B) {
	enter := recording(b, 200)
	b.ReportAllocs()
	for b.Loop() {
		enter()
	}
}
