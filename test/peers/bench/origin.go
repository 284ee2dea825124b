package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// crowd is how many requests /crowd holds before it answers any of them.
const crowd = 10_000

// runOrigin is the server for what nginx cannot do.
func runOrigin(spec string) error {
	var s site
	if err := json.Unmarshal([]byte(spec), &s); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/small", serveSmall)
	mux.HandleFunc("/slow", serveSlowly)
	mux.HandleFunc("/sink", serveSink)
	mux.HandleFunc("/drip/{size}", serveDrip)
	mux.Handle("/limited", new(turnstile))
	new(backends).register(mux)
	mux.Handle("/crowd", &barrier{open: make(chan struct{})})

	failed := make(chan error)
	go func() { failed <- http.ListenAndServe(s.Addrs[originPlain], mux) }()
	go func() {
		// One connection can take the whole crowd, which is net/http's best case.
		h2 := &http.Server{Addr: s.Addrs[originH2], Handler: mux, Protocols: new(http.Protocols)}
		h2.Protocols.SetHTTP2(true)
		h2.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 2 * crowd}
		failed <- h2.ListenAndServeTLS(s.CertFile, s.KeyFile)
	}()
	return <-failed
}

func serveSmall(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, smallBody) }

func serveSlowly(w http.ResponseWriter, r *http.Request) {
	time.Sleep(5 * time.Millisecond)
	serveSmall(w, r)
}

func serveSink(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	serveSmall(w, r)
}

// serveDrip sends a head of about the given size, one byte to a packet.
func serveDrip(w http.ResponseWriter, r *http.Request) {
	const line = "X-Drip: 0123456789012345678901234567890123456789\r\n"
	const gap = 15 * time.Microsecond // time for the client to read each byte alone
	size, _ := strconv.Atoi(r.PathValue("size"))
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\n%sConnection: close\r\nContent-Length: %d\r\n\r\n%s",
		strings.Repeat(line, size/len(line)), len(smallBody), smallBody)
	for i := range reply {
		if _, err := conn.Write(reply[i : i+1]); err != nil {
			return
		}
		for sent := time.Now(); time.Since(sent) < gap; { // a sleep is far too coarse
		}
	}
}

// barrier answers only once a whole crowd is waiting, which proves that the
// client has that many in flight.
type barrier struct {
	mu      sync.Mutex
	waiting int
	open    chan struct{}
}

func (b *barrier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	open := b.open
	if b.waiting++; b.waiting == crowd {
		close(open)
		b.waiting, b.open = 0, make(chan struct{})
	}
	b.mu.Unlock()
	select {
	case <-open:
		serveSmall(w, r)
	case <-r.Context().Done():
		b.mu.Lock()
		if b.open == open {
			b.waiting--
		}
		b.mu.Unlock()
	}
}
