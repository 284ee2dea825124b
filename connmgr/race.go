package connmgr

import (
	"net/netip"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/trace"
	"github.com/asynchttp/asynchttp/reactor"
)

// attemptDelay is the head start of each address (RFC 8305, section 5).
const attemptDelay = 250 * time.Millisecond

// race connects to the first of its targets that answers. Each starts when the
// one before it has failed or had its head start.
type race struct {
	reactor *reactor.Reactor
	trace   *trace.Trace
	targets []target
	done    func(*reactor.Session, error) // called once, unless the race is abandoned

	mu       sync.Mutex
	entrants []*entrant
	failures int
	firstErr error
	over     bool
	delay    *time.Timer
}

// target is a TCP address, or else the path of a Unix socket.
type target struct {
	addr netip.AddrPort
	path string
}

func (t target) String() string {
	if t.addr.IsValid() {
		return t.addr.String()
	}
	return t.path
}

func (t target) connect(r *reactor.Reactor, done func(*reactor.Session, error)) (abandon func()) {
	if t.addr.IsValid() {
		return r.Connect(t.addr, done)
	}
	return r.ConnectUnix(t.path, done)
}

type entrant struct {
	abandon func() // nil until its connect has been started
	won     bool
}

// advance starts the next target, if there is one.
func (r *race) advance() {
	r.mu.Lock()
	if r.over || len(r.entrants) == len(r.targets) {
		r.mu.Unlock()
		return
	}
	target, e := r.targets[len(r.entrants)], new(entrant)
	r.entrants = append(r.entrants, e)
	r.stopDelay()
	if len(r.entrants) < len(r.targets) {
		r.delay = time.AfterFunc(attemptDelay, r.advance)
	}
	r.mu.Unlock()

	r.trace.ConnectStart(target.String)
	abandon := target.connect(r.reactor, func(s *reactor.Session, err error) {
		r.trace.ConnectDone(target.String, err)
		if err != nil {
			r.lose(err)
		} else if r.end(e) {
			r.done(s, nil)
		}
	})

	r.mu.Lock()
	e.abandon = abandon
	missedEnd := r.over && !e.won
	r.mu.Unlock()
	if missedEnd {
		abandon()
	}
}

func (r *race) lose(err error) {
	r.mu.Lock()
	r.failures++
	if r.firstErr == nil {
		r.firstErr = err
	}
	allLost := r.failures == len(r.targets)
	r.mu.Unlock()
	if !allLost {
		r.advance()
	} else if r.end(nil) {
		r.done(nil, r.firstErr)
	}
}

func (r *race) abandon() { r.end(nil) }

// end closes every entrant but the winner, which may be nil. It reports whether
// the race was still on.
func (r *race) end(winner *entrant) bool {
	r.mu.Lock()
	if r.over {
		r.mu.Unlock()
		return false
	}
	r.over = true
	r.stopDelay()
	var losers []func()
	for _, e := range r.entrants {
		e.won = e == winner
		if !e.won && e.abandon != nil {
			losers = append(losers, e.abandon)
		}
	}
	r.mu.Unlock()
	for _, abandon := range losers {
		abandon()
	}
	return true
}

func (r *race) stopDelay() {
	if r.delay != nil {
		r.delay.Stop()
	}
}
