package exchange

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/location"
)

const (
	// originLinger is how long an origin's state outlasts its last use.
	originLinger = time.Minute
	// maxUnusedOrigins is how many states that nobody holds survive a sweep. It is
	// twice the pool's default MaxTotal, so it covers every origin with a connection.
	maxUnusedOrigins = 1 << 14
)

// perOrigin holds a layer's state for each origin, and forgets it when the origin
// falls idle. It sweeps as it is used, so it needs no timer. The zero value works.
type perOrigin[S any] struct {
	// setUp, if set, prepares a new state. It runs under the lock.
	setUp func(*S, location.Origin)

	mu        sync.Mutex
	states    map[location.Origin]*originState[S]
	sweepTime clock.Time // the next sweep comes then,
	sweepSize int        // or with that many states
}

// originState is one origin's state, which is kept while anyone holds it.
type originState[S any] struct {
	state   S // it needs a lock of its own
	holders atomic.Int32
	expiry  atomic.Int64 // a clock.Time
}

// acquire returns origin's state, which the caller must release.
func (p *perOrigin[S]) acquire(origin location.Origin, now clock.Time) *originState[S] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now >= p.sweepTime || len(p.states) >= p.sweepSize {
		p.sweep(now)
	}
	s := p.states[origin]
	if s == nil {
		s = new(originState[S])
		origin.Host = strings.Clone(origin.Host) // it is a part of some request's whole URL
		if p.setUp != nil {
			p.setUp(&s.state, origin)
		}
		p.states[origin] = s
	}
	s.holders.Add(1)
	return s
}

// release lets the state be forgotten originLinger after needed, unless it is used
// again. That time is now, or a later one such as the end of a pause.
func (s *originState[S]) release(needed clock.Time) {
	expiry := int64(needed.Deadline(originLinger))
	for old := s.expiry.Load(); old < expiry && !s.expiry.CompareAndSwap(old, expiry); {
		old = s.expiry.Load()
	}
	s.holders.Add(-1)
}

// snapshot returns the states that are kept now.
func (p *perOrigin[S]) snapshot() map[location.Origin]*originState[S] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.states)
}

// sweep builds a new map, since a map does not shrink. The next sweep waits until
// that has doubled, so each acquire pays for a constant share.
func (p *perOrigin[S]) sweep(now clock.Time) {
	kept := make(map[location.Origin]*originState[S])
	var unused []location.Origin
	for origin, s := range p.states {
		if s.holders.Load() > 0 {
			kept[origin] = s
		} else if clock.Time(s.expiry.Load()) > now {
			unused = append(unused, origin)
		}
	}
	if len(unused) > maxUnusedOrigins {
		slices.SortFunc(unused, func(a, b location.Origin) int {
			return cmp.Compare(p.states[b].expiry.Load(), p.states[a].expiry.Load())
		})
		unused = unused[:maxUnusedOrigins]
	}
	for _, origin := range unused {
		kept[origin] = p.states[origin]
	}
	p.states, p.sweepTime, p.sweepSize = kept, now.Deadline(originLinger), max(2*len(kept), 64)
}
