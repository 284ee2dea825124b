//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package reactor

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// A worker that keeps up with its servers sleeps and wakes for nearly every
// answer, which costs more than the answer does. So under heavy traffic it works
// in cycles, as a network card moderates its interrupts: it handles all that is
// pending, lets the program react, and rests until the cycle is over.
const (
	paceWindow = 2 * time.Millisecond

	// A cycle is a share of the quickest recent answer's latency. Answers wait
	// half a cycle on average, and a quick peer switches pacing off for all.
	cycleShare = 4
	maxCycle   = 250 * time.Microsecond

	// minBatch is the answers that a cycle must collect to pay for its own timer.
	minBatch = 4
)

// pace decides whether a worker works in cycles.
type pace struct {
	// In this window, from the turns.
	traffic  atomic.Int64 // in bytes, with answerWorth for the start of each answer
	quickest atomic.Int64

	// The rest belongs to the worker.
	windowBegan clock.Time
	period      time.Duration // 0: handle each event as it comes
	cycleBegan  clock.Time
	timer       fineTimer
}

// noteTraffic may run on any goroutine. Two at once can lose a minimum, which
// costs one window's precision.
func (w *worker) noteTraffic(n int, latency time.Duration) {
	p := &w.pace
	first := p.traffic.Add(int64(n)) == int64(n)
	if first || int64(latency) < p.quickest.Load() {
		p.quickest.Store(int64(latency))
	}
}

// setPace chooses the length of a cycle, if a window has ended.
func (w *worker) setPace(now clock.Time) {
	p := &w.pace
	window := now.Sub(p.windowBegan)
	if window < paceWindow {
		return
	}
	w.tickIfBusy(window)
	p.windowBegan, p.period = now, min(time.Duration(p.quickest.Load())/cycleShare, maxCycle)
	answers := p.traffic.Swap(0) / answerWorth
	if w.reactor.config.LowLatency || time.Duration(answers)*p.period < minBatch*window || !p.timer.open() {
		p.period = 0
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ring()
}

// endCycle runs the queue and rests.
func (w *worker) endCycle() {
	p := &w.pace
	runtime.Gosched() // for the goroutines that this cycle's answers woke
	drained := w.runQueue()
	if rest := p.period - clock.Now().Sub(p.cycleBegan); drained && rest > 0 {
		p.timer.sleep(rest)
		w.runQueue()
	}
	p.cycleBegan = clock.Now()
	w.setPace(p.cycleBegan)
}
