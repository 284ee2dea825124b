package wire

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
)

const (
	// After maxDrops connections in a row have dropped pipelined requests, an origin
	// gets one request at a time for dropPause. One or two may be a restart.
	maxDrops  = 3
	dropPause = 10 * time.Minute
)

// Pipeline is what is known of one origin's HTTP/1.1 pipelining. Its zero value
// is ready, and it is safe from any goroutine.
type Pipeline struct {
	drops    atomic.Int32
	resumeAt atomic.Int64 // a clock.Time, or 0 unless pipelining is paused
}

// Allows reports whether req may share a connection. It must be safe (RFC 9110,
// section 9.2.1), since it is sent again whenever the connection is lost.
func (p *Pipeline) Allows(req *codec.Request) bool {
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return req.Length == 0 && !req.Upgrade && !req.Close && !p.paused()
	}
	return false
}

func (p *Pipeline) paused() bool {
	resumeAt := p.resumeAt.Load()
	if resumeAt == 0 {
		return false
	}
	return clock.Now() < clock.Time(resumeAt) || !p.resumeAt.CompareAndSwap(resumeAt, 0)
}

func (p *Pipeline) worked() { p.drops.Store(0) }

func (p *Pipeline) dropped(now clock.Time) {
	if p.drops.Add(1) >= maxDrops {
		p.drops.Store(0)
		p.resumeAt.Store(int64(now.Deadline(dropPause)))
	}
}
