package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/asynchttp/asynchttp"
)

func eventsFor(n int, urls ...string) io.Reader {
	var events strings.Builder
	for i := range n * len(urls) {
		fmt.Fprintf(&events, `{"id": "%d", "url": %q, "payload": [1]}`+"\n", i, urls[i%len(urls)])
	}
	return strings.NewReader(events.String())
}

func receiver(t *testing.T, status int) (url string, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if payload, _ := io.ReadAll(r.Body); string(payload) == "[1]" {
			calls.Add(1)
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL, calls
}

func TestAFailingHostIsCutOffAndTheRestAreDelivered(t *testing.T) {
	healthy, delivered := receiver(t, http.StatusNoContent)
	failing, _ := receiver(t, http.StatusServiceUnavailable)
	var report strings.Builder
	err := deliver(eventsFor(20, healthy, failing), &report, func(a netip.AddrPort) bool { return a.Addr().IsLoopback() })
	if err == nil || !strings.HasPrefix(err.Error(), "20 events") || delivered.Load() != 20 ||
		!strings.Contains(report.String(), asynchttp.ErrCircuitOpen.Error()) {
		t.Errorf("%v, with %d delivered:\n%s", err, delivered.Load(), &report)
	}
}

func TestAnAddressThatIsNotPublicIsNeverCalled(t *testing.T) {
	url, calls := receiver(t, http.StatusOK)
	var report strings.Builder
	err := deliver(eventsFor(1, url), &report, asynchttp.PublicOnly)
	if err == nil || calls.Load() != 0 || !strings.Contains(report.String(), asynchttp.ErrAddrRefused.Error()) {
		t.Errorf("%v, with %d calls:\n%s", err, calls.Load(), &report)
	}
}

func TestABrokenEventIsAnError(t *testing.T) {
	for _, events := range []string{`{"id": `, `{"url": ""}`, `]`} {
		if err := deliver(strings.NewReader(events), io.Discard, asynchttp.PublicOnly); err == nil {
			t.Errorf("%s was accepted", events)
		}
	}
}
