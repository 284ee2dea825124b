package wire

import (
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
)

const (
	// After maxDrops connections in a row have dropped pipelined requests, a route
	// gets one request at a time for dropMemory. One or two may be a restart.
	maxDrops   = 3
	dropMemory = 10 * time.Minute

	// maxDropRecords bounds the routes that are remembered.
	maxDropRecords = 4096
)

// Pipelining decides which requests may share an HTTP/1.1 connection. Its zero
// value is ready, and it is safe from any goroutine.
type Pipelining struct {
	anyDrops atomic.Bool // spares a request the lock
	mu       sync.Mutex
	drops    map[connmgr.Route]dropRecord
}

type dropRecord struct {
	count    int
	forgetAt clock.Time
}

// Allows reports whether req may share a connection of route. It must be safe
// (RFC 9110, section 9.2.1), since it is sent again whenever it loses its place.
func (p *Pipelining) Allows(route *connmgr.Route, req *codec.Request) bool {
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return req.Length == 0 && !req.Upgrade && !req.Close && !route.Forwarded() &&
			(!p.anyDrops.Load() || !p.keepsDropping(clock.Now(), *route))
	}
	return false
}

func (p *Pipelining) keepsDropping(now clock.Time, route connmgr.Route) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := p.drops[route]
	return record.count >= maxDrops && now < record.forgetAt
}

// dropped notes a connection that ended early with requests unanswered.
func (p *Pipelining) dropped(now clock.Time, route connmgr.Route) {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := p.drops[route]
	if now >= record.forgetAt {
		record.count = 0
	}
	if len(p.drops) >= maxDropRecords {
		maps.DeleteFunc(p.drops, func(connmgr.Route, dropRecord) bool { return len(p.drops) > maxDropRecords/2 })
	}
	if p.drops == nil {
		p.drops = make(map[connmgr.Route]dropRecord)
	}
	p.drops[route] = dropRecord{record.count + 1, now.Deadline(dropMemory)}
	p.anyDrops.Store(true)
}

// worked notes a connection that has answered a full pipeline.
func (p *Pipelining) worked(route connmgr.Route) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.drops, route)
	p.anyDrops.Store(len(p.drops) > 0)
}
