package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

// call sends one request through a gateway to paths on a backend.
func call(t *testing.T, backend http.HandlerFunc, timeout time.Duration, paths ...string) *httptest.ResponseRecorder {
	t.Helper()
	server := httptest.NewServer(backend)
	for i := range paths {
		paths[i] = server.URL + paths[i]
	}
	g, err := newGateway(paths, settings{timeout: timeout, hedge: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	defer g.client.Close()
	defer server.Close() // waits for its handlers, so a call left running hangs the test
	reply := httptest.NewRecorder()
	g.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	return reply
}

func TestBackendsAreCalledAtOnceAndJoinedInOrder(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	reply := call(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		fmt.Fprintf(w, "%q", r.URL.Path)
	}, time.Minute, "/a", "/b", "/c")
	if got := reply.Body.String(); got != `["/a","/b","/c"]`+"\n" {
		t.Errorf("reply = %d %s", reply.Code, got)
	}
}

func TestABrokenBackendIsABadGatewayAndASilentOneATimeout(t *testing.T) {
	backend := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/silent" {
			<-r.Context().Done()
		}
		fmt.Fprint(w, "not JSON")
	}
	if reply := call(t, backend, time.Hour, "/silent", "/broken"); reply.Code != http.StatusBadGateway {
		t.Errorf("broken: status %d", reply.Code)
	}
	if reply := call(t, backend, 10*time.Millisecond, "/silent"); reply.Code != http.StatusGatewayTimeout {
		t.Errorf("silent: status %d", reply.Code)
	}
}

func TestAHungReplicaIsHedgedAndTheReplyIsCached(t *testing.T) {
	t.Setenv("HTTP_PROXY", "")
	t.Setenv("http_proxy", "")
	var calls atomic.Int32
	hung := make(chan struct{})
	s := settings{timeout: time.Minute, hedge: 10 * time.Millisecond, origins: make(map[string]asynchttp.Origin)}
	for range 2 {
		replica := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) == 1 {
				defer close(hung)
				<-r.Context().Done()
				return
			}
			w.Header().Set("Cache-Control", "max-age=600")
			fmt.Fprintf(w, "%q", r.Host)
		}))
		defer replica.Close()
		if err := s.addReplica("http://backend.test=" + replica.Listener.Addr().String()); err != nil {
			t.Fatal(err)
		}
	}
	g, err := newGateway([]string{"http://backend.test/"}, s)
	if err != nil {
		t.Fatal(err)
	}
	defer g.client.Close()
	for range 2 {
		reply := httptest.NewRecorder()
		g.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		if got := reply.Body.String(); got != `["backend.test"]`+"\n" || calls.Load() != 2 {
			t.Errorf("reply = %d %s after %d calls", reply.Code, got, calls.Load())
		}
		<-hung
		g.hedge = time.Hour
	}
}
