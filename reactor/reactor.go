// Package reactor drives non-blocking sockets, with timers and TLS, and knows
// nothing of what they carry.
//
// All work on a [Session] happens in turns, which never overlap and never
// block. A worker starts one when its poller reports the socket ready. Any
// other goroutine starts one with [Session.Wake], and runs it itself if none is
// running, so that a write needs no switch between threads.
//
// To speak a protocol, [Reactor.Connect] and attach a [Handler] to the session.
// Code that would rather block, such as a handshake, uses a [Conn].
package reactor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// ErrClosed is the error of a session that was closed on this side.
var ErrClosed = errors.New("session closed")

// Time is an instant on the monotonic clock. t.Deadline(d) is the instant d
// after t, and t.Sub(u) is the time from u to t.
type Time = clock.Time

// Config holds a Reactor's settings. The zero value works.
type Config struct {
	// Workers is the most workers to run: runtime.NumCPU().
	Workers int
	// LowLatency has workers handle each event as it comes. Otherwise they
	// collect events for up to 250 µs under heavy traffic, which saves CPU.
	LowLatency bool
}

// Reactor owns workers and the sessions on them. A worker starts when it is
// needed and ends soon after its last session, so a Reactor with no session
// holds no goroutine and no descriptor.
type Reactor struct {
	config   Config
	lifetime context.Context // ends with Close
	end      context.CancelFunc
	open     sync.WaitGroup // sessions whose socket is still open
	running  sync.WaitGroup // workers

	mu       sync.Mutex
	workers  []*worker
	sessions map[*Session]struct{}
}

// New returns a Reactor.
func New(config Config) *Reactor {
	config.Workers = cmp.Or(config.Workers, runtime.NumCPU())
	r := &Reactor{config: config}
	r.lifetime, r.end = context.WithCancel(context.Background())
	return r
}

// Close closes every session, and waits for their sockets and for the workers.
// It must not be called during a turn.
func (r *Reactor) Close() {
	r.mu.Lock()
	r.end()
	sessions := slices.Collect(maps.Keys(r.sessions))
	r.mu.Unlock()
	for _, s := range sessions {
		s.Interrupt(ErrClosed)
	}
	r.open.Wait()
	r.running.Wait()
}

// register makes s a new session over l. The caller holds its turn.
func (r *Reactor) register(s *Session, l link) error {
	s.reactor, s.link, s.alarmAt = r, l, clock.Never
	s.state.Store(held)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lifetime.Err() != nil {
		return ErrClosed
	}
	if r.sessions == nil {
		r.sessions = map[*Session]struct{}{}
	}
	r.sessions[s] = struct{}{}
	r.open.Add(1)
	return nil
}

// unregister records that the socket of s is closed.
func (r *Reactor) unregister(s *Session) {
	r.mu.Lock()
	delete(r.sessions, s)
	if len(r.sessions) == 0 {
		r.sessions = nil // a map never shrinks
	}
	r.mu.Unlock()
	r.open.Done()
}
