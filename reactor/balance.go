//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package reactor

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// A worker that waits in its poller keeps a scheduler slot for up to 10 ms, and
// a half-idle one pays a wake-up for nearly every event. So sessions fill few
// workers, and spread only when one saturates.
const (
	loadWindow = 100 * time.Millisecond
	saturated  = 75 // percent of a window spent in turns; most of the rest is then the poller's
	roomy      = 50 // below this a worker takes more sessions
	shedShare  = 8  // a saturated worker gives up one session in this many, each window
	sampleGap  = 7  // one event in this many is timed; a prime, to keep out of step with the traffic
)

// gauge measures how busy a worker is.
type gauge struct {
	percent    atomic.Int64 // in the last window
	measuredAt atomic.Int64

	// The rest belongs to the worker.
	events  uint
	busy    time.Duration
	surplus int // sessions still to give to relief
	relief  *worker
}

// sample counts an event, and reports whether to time it.
func (g *gauge) sample() bool {
	g.events++
	return g.events%sampleGap == 0
}

func (g *gauge) load(now clock.Time) int64 {
	if now.Sub(clock.Time(g.measuredAt.Load())) > 2*loadWindow {
		return 0 // no event has come to close a window
	}
	return g.percent.Load()
}

// workerWithRoom returns the first worker that has room, else a new one, else
// the least busy.
func (r *Reactor) workerWithRoom() (*worker, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := clock.Now()
	var least *worker
	for _, w := range r.workers {
		if w.gauge.load(now) < roomy {
			return w, nil
		}
		if least == nil || w.gauge.load(now) < least.gauge.load(now) {
			least = w
		}
	}
	// One scheduler slot always stays free for the program.
	if least != nil && len(r.workers) >= min(r.config.Workers, runtime.GOMAXPROCS(0)-1) {
		return least, nil
	}
	w, err := r.startWorker()
	if err != nil && least != nil {
		return least, nil
	}
	return w, err
}

// reserveWorker returns a worker for a new socket. It asks again if the one that
// it found has just retired.
func (r *Reactor) reserveWorker() (*worker, error) {
	for {
		w, err := r.workerWithRoom()
		if err != nil || w.reserve() {
			return w, err
		}
	}
}

// account adds a sampled event that has just ended, and at the end of a window looks for relief.
func (w *worker) account(start clock.Time) {
	g, end := &w.gauge, clock.Now()
	g.busy += sampleGap * end.Sub(start)
	w.setPace(end)
	window := end.Sub(clock.Time(g.measuredAt.Load()))
	if window < loadWindow {
		return
	}
	percent := int64(100 * g.busy / window)
	g.percent.Store(percent)
	g.measuredAt.Store(int64(end))
	g.busy, g.surplus = 0, 0

	sockets := w.socketCount()
	if percent < saturated || sockets < 2 {
		return
	}
	relief, _ := w.reactor.workerWithRoom() // w itself, at worst
	if relief.gauge.load(end) < roomy {
		g.relief, g.surplus = relief, max(1, sockets/shedShare)
	}
}

// shed gives t away if the worker has a surplus. Taking sockets as their events
// come picks the busy ones.
func (w *worker) shed(t *socket) {
	if g := &w.gauge; g.surplus > 0 {
		g.surplus--
		relief := g.relief
		t.session.do(func() { t.migrate(relief) })
	}
}
