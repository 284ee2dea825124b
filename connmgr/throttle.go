package connmgr

import (
	"net/netip"
	"runtime"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// A TLS handshake holds about 40 kB until it ends, and a burst of them ends no
// sooner for having begun at once. So each server gets a window: the handshakes
// that our cores could start in the time that one takes when it does not queue.
// That time is the quickest recent handshake, or the server's silence if that is
// longer. A distant or hung server is therefore held back by our CPU alone.
const (
	minWindow     = 32
	handshakeCost = 250 * time.Microsecond // of one core; most take longer
	quickestAge   = 2 * time.Second        // then it is measured anew, in case the path has changed
	recheckGap    = 2 * time.Millisecond
)

// throttle starts TLS handshakes as their servers' windows allow.
type throttle struct {
	mu      sync.Mutex
	windows map[server]*window // of servers with a handshake under way
}

type server struct {
	route Route
	addr  netip.AddrPort
}

type window struct {
	running    int
	waiting    []handshakeFunc
	quickest   time.Duration // 0 until one has succeeded
	quickestAt clock.Time
	heardAt    clock.Time // the last success, or else the first start
	rechecking bool
}

// handshakeFunc runs a handshake, and calls ended once.
type handshakeFunc func(ended func(succeeded bool))

// start runs handshake on a goroutine of its own, now or later.
func (t *throttle) start(s server, handshake handshakeFunc) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.windows[s]
	if w == nil {
		if t.windows == nil {
			t.windows = map[server]*window{}
		}
		w = &window{heardAt: clock.Now()}
		t.windows[s] = w
	}
	w.waiting = append(w.waiting, handshake)
	t.fill(s, w)
}

// fill starts as many handshakes as w has room for. It needs the lock.
func (t *throttle) fill(s server, w *window) {
	now := clock.Now()
	for len(w.waiting) > 0 && w.hasRoom(now) {
		handshake := w.waiting[0]
		w.waiting[0], w.waiting = nil, w.waiting[1:]
		w.running++
		go handshake(func(succeeded bool) { t.end(s, w, now, succeeded) })
	}
	if len(w.waiting) > 0 && !w.rechecking {
		w.rechecking = true
		time.AfterFunc(recheckGap, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			w.rechecking = false
			t.fill(s, w)
		})
	}
}

func (t *throttle) end(s server, w *window, began clock.Time, succeeded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w.running--
	if succeeded {
		w.record(began, clock.Now())
	}
	t.fill(s, w)
	if w.running == 0 {
		delete(t.windows, s)
	}
}

func (w *window) hasRoom(now clock.Time) bool {
	if w.running < minWindow {
		return true
	}
	latency := max(w.quickest, now.Sub(w.heardAt))
	return w.running < minWindow+runtime.GOMAXPROCS(0)*int(latency/handshakeCost)
}

func (w *window) record(began, now clock.Time) {
	w.heardAt = now
	if took := now.Sub(began); w.quickest == 0 || took < w.quickest || now.Sub(w.quickestAt) > quickestAge {
		w.quickest, w.quickestAt = took, now
	}
}
