package future

import (
	"errors"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/dispatch"
)

var (
	errNoTries = errors.New("future: Hedge needs at least one try")
	errNilTry  = errors.New("future: Hedge's start returned nil")
)

// Hedge races up to tries tries at one thing, to cut its tail latency. It calls
// start(0) at once, and starts another whenever a try fails or delay passes
// since the latest began. With a negative delay only a failure starts another.
//
// The first value for which accept returns nil wins and cancels the other
// tries, as does cancelling the result. An error from accept counts as that
// try's failure, and a nil accept takes any value. If every try fails, the
// result has the error of the one that failed last.
//
// Start and accept run as callbacks do, and a panic in either fails the result.
// Calls of start never overlap; calls of accept may.
func Hedge[T any](tries int, delay time.Duration, start func(try int) *Future[T], accept func(T) error) *Future[T] {
	h := &hedge[T]{result: newCombined[T](), tries: tries, delay: delay, start: start, accept: accept}
	if tries < 1 {
		h.result.fail(errNoTries)
	} else {
		go h.startThrough(0)
	}
	return h.result.promise.Future()
}

type hedge[T any] struct {
	result *combined[T]
	tries  int
	delay  time.Duration
	start  func(try int) *Future[T]
	accept func(T) error

	mu      sync.Mutex
	due     int // tries that should have started
	started int // tries whose start has returned; while below due, one goroutine is starting them
	failed  int
}

// startThrough makes sure that try and those before it are started.
func (h *hedge[T]) startThrough(try int) {
	h.mu.Lock()
	h.raiseAndUnlock(try + 1)
}

// raiseAndUnlock raises due, and starts the tries that are owed unless another
// goroutine is doing so.
func (h *hedge[T]) raiseAndUnlock(due int) {
	idle := h.started == h.due
	h.due = max(h.due, min(due, h.tries))
	for idle && h.started < h.due && !h.result.decided() {
		try := h.started
		h.mu.Unlock()
		h.launch(try)
		h.mu.Lock()
		h.started++
	}
	h.mu.Unlock()
}

func (h *hedge[T]) launch(try int) {
	h.result.follow(func() *Future[T] { return h.start(try) }, errNilTry, h.judge)
	if h.delay >= 0 && try+1 < h.tries {
		h.result.adopt(timer{time.AfterFunc(h.delay, func() { h.startThrough(try + 1) })})
	}
}

// judge takes the outcome of one try.
func (h *hedge[T]) judge(value T, err error) {
	if h.result.decided() {
		return
	}
	dispatch.Try(func() error {
		if err == nil && h.accept != nil {
			err = h.accept(value)
		}
		return nil
	}, func(panicked error) {
		switch {
		case panicked != nil:
			h.result.fail(panicked)
		case err == nil:
			h.result.finish(value, nil)
		default:
			h.lose(err)
		}
	})
}

func (h *hedge[T]) lose(err error) {
	h.mu.Lock()
	h.failed++
	last := h.failed == h.tries
	h.raiseAndUnlock(h.due + 1)
	if last {
		h.result.fail(err)
	}
}

// timer is a pending delay as a source, so that the outcome stops it.
type timer struct{ *time.Timer }

func (t timer) Cancel() bool { return t.Stop() }
