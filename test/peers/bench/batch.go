package main

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// batch hands out requests and checks their replies. It is all that the harness
// adds to a request, for every client alike: two clock readings, two turns of a
// lock and no allocation.
type batch struct {
	work *workload
	urls []string

	// The batch ends once it has both sent this many and run this long.
	minCount int
	minTime  time.Duration
	began    time.Time

	mu      sync.Mutex
	sent    int
	latency *hdrhistogram.Histogram // in nanoseconds
}

// driver sends a batch through one client, and returns when all of it is answered.
type driver func(*batch)

func newBatch(w *workload, urls []string, minCount int, minTime time.Duration) *batch {
	return &batch{work: w, urls: urls, minCount: minCount, minTime: minTime, latency: hdrhistogram.New(1, int64(time.Hour), 3)}
}

func (b *batch) run(drive driver) {
	b.began = time.Now()
	drive(b)
}

// call is one request of a batch.
type call struct {
	index  int // of its URL
	url    string
	ctx    context.Context // nil unless the workload is cancellable
	cancel context.CancelFunc
	start  time.Duration
}

// reply is what a client made of a call.
type reply struct {
	status int
	length int64
	err    error
}

// begin makes c the next request, or reports that there is none.
func (b *batch) begin(c *call) bool {
	if b.work.rate > 0 { // for one caller only
		time.Sleep(time.Duration(b.sent)*time.Second/time.Duration(b.work.rate) - time.Since(b.began))
	}
	c.start = time.Since(b.began)
	b.mu.Lock()
	more := b.sent < b.minCount || c.start < b.minTime
	if more {
		c.index = b.sent % len(b.urls)
		b.sent++
	}
	b.mu.Unlock()
	c.url = b.urls[c.index]
	if more && b.work.cancellable {
		c.ctx, c.cancel = context.WithCancel(context.Background())
	}
	return more
}

// end records a reply. A wrong one ends the process, and so fails the row.
func (b *batch) end(c *call, r reply) {
	if r.err != nil {
		log.Fatal(r.err)
	}
	if r.status != http.StatusOK || r.length != b.work.reply {
		log.Fatalf("got status %d and %d bytes, want 200 and %d", r.status, r.length, b.work.reply)
	}
	if c.cancel != nil {
		c.cancel()
	}
	took := time.Since(b.began) - c.start
	b.mu.Lock()
	_ = b.latency.RecordValue(int64(took)) // a measurement is ended long before an hour
	b.mu.Unlock()
}

// callers drives a blocking client from one goroutine for each request in
// flight. Each has its own send function, which may keep buffers.
func callers(newSend func() func(*call) reply) driver {
	return func(b *batch) {
		var wg sync.WaitGroup
		for range b.work.inFlight {
			wg.Go(func() {
				send := newSend()
				for c := new(call); b.begin(c); {
					b.end(c, send(c))
				}
			})
		}
		wg.Wait()
	}
}

// sink reads one caller's bodies: whole into a reused buffer, or piece by piece
// where the workload streams.
type sink struct {
	work   *workload
	whole  bytes.Buffer
	unread int // until a slow reader's next pause
}

func (s *sink) read(status int, body io.Reader) reply {
	r := reply{status: status}
	if s.work.streamed {
		r.length, r.err = io.Copy(s, body)
	} else {
		s.whole.Reset()
		r.length, r.err = s.whole.ReadFrom(body)
	}
	return r
}

// Write drops a piece of a streamed body.
func (s *sink) Write(p []byte) (int, error) {
	s.unread -= len(p)
	if s.unread < 0 && s.work.slowReader {
		s.unread += mib
		time.Sleep(time.Millisecond)
	}
	return len(p), nil
}
