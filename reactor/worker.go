//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package reactor

import (
	"errors"
	"slices"
	"sync"
	"time"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	"github.com/panjf2000/gnet/v2/pkg/netpoll"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// linger is how long a worker outlives its last socket. Starting one costs about
// a thousandth of this.
const linger = 20 * time.Millisecond

// worker is a goroutine that waits on one poller and runs sessions' turns.
type worker struct {
	reactor *Reactor
	poller  *netpoll.Poller
	table   socketTable
	gauge   gauge
	pace    pace
	ticker  ticker

	// The bell announces the queue. Poller.Trigger would allocate, and runs a task
	// that reposts itself before any further I/O.
	bell           bell
	bellAttachment netpoll.PollAttachment
	running        []*Session    // the queue's other half, kept for its capacity
	wanted         chan struct{} // tells an idle worker that it has a socket again

	mu      sync.Mutex
	sockets int        // reserved ones included
	queue   []*Session // each with its turn held
	rung    bool       // the queue will be run without another ring
	retired bool
}

// startWorker needs the reactor's lock.
func (r *Reactor) startWorker() (*worker, error) {
	w := &worker{reactor: r, wanted: make(chan struct{}, 1)}
	var err error
	if w.poller, err = netpoll.OpenPoller(); err != nil {
		return nil, err
	}
	if w.bell, err = openBell(); err != nil {
		_ = w.poller.Close()
		return nil, err
	}
	w.bellAttachment = netpoll.PollAttachment{FD: w.bell.fd, Callback: w.onEvent}
	if err := w.poller.AddRead(&w.bellAttachment, true); err != nil {
		w.closeDescriptors()
		return nil, err
	}
	r.workers = append(r.workers, w)
	r.running.Go(w.run)
	return w, nil
}

func (w *worker) run() {
	defer w.closeDescriptors()
	if !w.awaitSockets() {
		return
	}
	if err := w.poll(); !errors.Is(err, gneterrors.ErrEngineShutdown) {
		// Only a descriptor closed behind our back does this; the runtime's own poller gives up too.
		panic("reactor: poller failed: " + err.Error())
	}
}

func (w *worker) closeDescriptors() {
	w.pace.timer.close()
	w.ticker.close()
	_ = w.poller.Close()
	w.bell.close()
}

// awaitSockets reports whether the worker has a socket, or gets one soon. If not,
// it has retired. It waits outside the poller, where it would hold a thread.
func (w *worker) awaitSockets() bool {
	for w.socketCount() == 0 {
		select {
		case <-w.wanted:
			continue
		case <-time.After(linger):
		case <-w.reactor.lifetime.Done():
		}
		return !w.retire()
	}
	return true
}

// retire takes the worker out of service, unless it has been given a socket.
func (w *worker) retire() bool {
	r := w.reactor
	r.mu.Lock()
	defer r.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retired = w.sockets == 0
	if w.retired {
		r.workers = slices.DeleteFunc(r.workers, func(other *worker) bool { return other == w })
	}
	return w.retired
}

func (w *worker) socketCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sockets
}

// reserve keeps the worker running for a socket that it is about to watch. It
// reports false if the worker has retired.
func (w *worker) reserve() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.retired {
		return false
	}
	w.sockets++
	if w.sockets == 1 && len(w.wanted) == 0 {
		w.wanted <- struct{}{}
	}
	return true
}

// watch sends fd's events to t. If it fails, the reservation is over.
func (w *worker) watch(fd int, t *socket) error {
	w.mu.Lock()
	attachment := w.table.add(fd, t, w.bellAttachment.Callback)
	w.mu.Unlock()

	err := w.poller.AddReadWrite(attachment, true)
	if err != nil {
		w.forget(fd)
	}
	return err
}

// forget must precede closing fd, whose number is then free for another socket.
func (w *worker) forget(fd int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.table.remove(fd)
	w.sockets--
	if w.sockets == 0 {
		w.ring()
	}
}

// enqueue takes over the turn of s, to run after the events now pending.
func (w *worker) enqueue(s *Session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, s)
	w.ring()
}

// ring needs the lock.
func (w *worker) ring() {
	if !w.rung {
		w.rung = true
		w.bell.ring()
	}
}

func (w *worker) onEvent(fd int, event netpoll.IOEvent, flags netpoll.IOFlags) error {
	switch {
	case fd == w.bell.fd:
		w.answerBell()
		if !w.awaitSockets() {
			return gneterrors.ErrEngineShutdown
		}
	case w.ticker.owns(fd):
		w.ticker.tick()
	default:
		w.runSocket(fd, translate(event, flags))
	}
	return nil
}

// answerBell runs the queue. The bell's event comes behind those that were
// pending when it rang, so it also marks the end of a paced cycle.
func (w *worker) answerBell() {
	w.bell.silence()
	if w.pace.period > 0 {
		w.endCycle()
	} else {
		w.runQueue()
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.rung = false
	// The queue's turns may have begun the pacing, and their ring did nothing.
	if len(w.queue) > 0 || w.pace.period > 0 {
		w.ring()
	}
}

// runQueue reports whether it left the queue empty.
func (w *worker) runQueue() (drained bool) {
	w.mu.Lock()
	w.running, w.queue = w.queue, w.running[:0]
	w.mu.Unlock()
	if len(w.running) == 0 {
		return true
	}
	for _, s := range w.running {
		w.runQueued(s)
	}
	clear(w.running)
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.queue) == 0
}

func (w *worker) runQueued(s *Session) {
	if w.gauge.sample() {
		defer w.account(clock.Now())
	}
	s.drive()
}

func (w *worker) runSocket(fd int, happened events) {
	if w.pace.period == 0 && w.ticker.ticking() {
		defer w.ticker.yieldOncePerPoll(clock.Now())
	}
	if w.gauge.sample() {
		defer w.account(clock.Now())
	}
	if t := w.table.get(fd); t != nil {
		t.session.signal(happened)
		w.shed(t)
	}
}

func translate(event netpoll.IOEvent, flags netpoll.IOFlags) (happened events) {
	if netpoll.IsErrorEvent(event, flags) {
		return readable | writable | shortReads
	}
	if mayReadShort(event) {
		happened |= shortReads
	}
	if netpoll.IsReadEvent(event) {
		happened |= readable
	}
	if netpoll.IsWriteEvent(event) {
		happened |= writable
	}
	return happened
}
