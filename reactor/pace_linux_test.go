package reactor

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// crowd is more answers than pacing asks for, however long a busy machine makes a window.
const crowd = 1 << 24

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// probe is a session whose scheduled turns run on its worker, where they may
// use the worker's own state.
type probe struct {
	*worker
	session *Session
}

func newProbe(t *testing.T, r *Reactor) probe {
	s, err := connect(r, serve(t, echo))
	if err != nil {
		t.Fatal(err)
	}
	return probe{r.workers[0], s}
}

// onWorker has the worker's queue run task, and waits for it.
func (p probe) onWorker(task func()) {
	for !p.session.state.CompareAndSwap(0, held) {
		runtime.Gosched()
	}
	done := make(chan struct{})
	p.session.do(func() { task(); close(done) })
	p.enqueue(p.session)
	<-done
}

// endWindow ends a window that saw so many answers, and returns the new cycle.
func (p probe) endWindow(answers int64, latency time.Duration) time.Duration {
	return p.cycleAfter(func() {
		p.session.Answered(latency)
		p.pace.traffic.Store(answers * answerWorth)
	})
}

// cycleAfter returns the cycle that follows a window with this traffic alone.
func (p probe) cycleAfter(traffic func()) (period time.Duration) {
	p.onWorker(func() {
		now := clock.Now()
		p.pace.traffic.Store(0)
		traffic()
		p.pace.windowBegan = now - clock.Time(paceWindow)
		p.setPace(now)
		period = p.pace.period
	})
	return period
}

// resting reports that the worker waits for events alone. A paced one never does.
func (p probe) resting() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.rung
}

func TestOnlyManySlowAnswersStartPacing(t *testing.T) {
	p := newProbe(t, newReactor(t))
	for _, tc := range []struct {
		answers       int64
		latency, want time.Duration
	}{
		{1000, time.Second, maxCycle},
		{1000, 400 * time.Microsecond, 100 * time.Microsecond},
		{1000, 20 * time.Microsecond, 0},
		{32, time.Second, maxCycle},
		{31, time.Second, 0},
	} {
		if got := p.endWindow(tc.answers, tc.latency); got != tc.want {
			t.Errorf("%d answers after %v: a cycle of %v, want %v", tc.answers, tc.latency, got, tc.want)
		}
	}
}

func TestALongAnswerCountsByItsBytes(t *testing.T) {
	p := newProbe(t, newReactor(t))
	for size, want := range map[int]time.Duration{100: 0, answerWorth: maxCycle} {
		got := p.cycleAfter(func() {
			for range 1000 {
				p.session.Continued(size, time.Second)
			}
		})
		if got != want {
			t.Errorf("pieces of %d bytes: a cycle of %v, want %v", size, got, want)
		}
	}
}

// Only the worker's own cycles can end the pacing here, since no event comes.
func TestPacingThatBeginsInTheQueueRunsAndStopsWhenIdle(t *testing.T) {
	p := newProbe(t, newReactor(t))
	p.endWindow(crowd, time.Second)
	eventually(t, "the worker rests", p.resting)
	var period time.Duration
	p.onWorker(func() { period = p.pace.period })
	if period != 0 {
		t.Errorf("a resting worker still has a cycle of %v", period)
	}
}

func TestAPacedWorkerLosesNoEvent(t *testing.T) {
	r := New(Config{Workers: 1})
	t.Cleanup(r.Close)
	p, addr := newProbe(t, r), serve(t, echo)

	// These turns keep the slow answers coming.
	var finished atomic.Bool
	p.session.Attach(turnFunc(func(now clock.Time) {
		if finished.Load() || p.session.err != nil {
			return
		}
		p.session.Answered(time.Second)
		p.pace.traffic.Add(crowd * answerWorth)
		p.session.WakeAt(now.Deadline(maxCycle))
	}))
	var echoes sync.WaitGroup
	for range 8 {
		s, err := connect(r, addr)
		if err != nil {
			t.Fatal(err)
		}
		conn := NewConn(s)
		echoes.Go(func() {
			for range 100 {
				checkEcho(t, conn, 100)
			}
			checkEcho(t, conn, 1<<20)
		})
	}
	p.endWindow(crowd, time.Second)
	echoes.Wait()
	finished.Store(true)
	eventually(t, "the worker rests", p.resting)
}

// timers returns the process's timer descriptors.
func timers(t *testing.T) (fds []int) {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if kind, _ := os.Readlink("/proc/self/fd/" + entry.Name()); kind == "anon_inode:[timerfd]" {
			fd, _ := strconv.Atoi(entry.Name())
			fds = append(fds, fd)
		}
	}
	return fds
}

func TestOnOneCoreAnEventYieldsUnlessTheProgramIsBusy(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// The scheduler is not exact in either direction, so the majority decides.
	mostlyYields := func(prepare func(*ticker)) bool {
		const trials = 100
		yields := 0
		for range trials {
			var tk ticker
			prepare(&tk)
			woken := make(chan struct{})
			go close(woken)
			tk.yieldOncePerPoll(clock.Now())
			select {
			case <-woken:
				yields++
			default:
				<-woken
			}
		}
		return yields > trials/2
	}
	if !mostlyYields(func(*ticker) {}) {
		t.Error("a woken goroutine did not run")
	}
	if mostlyYields(func(tk *ticker) { tk.yieldOncePerPoll(clock.Now() - clock.Time(2*slowYield)) }) {
		t.Error("the worker yields again after a slow yield")
	}
}

func TestOnOneCoreTheTickerStopsWhenIdleAndCloseTakesTheTimers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r := newReactor(t)
	p := newProbe(t, r)
	p.endWindow(crowd, time.Second)
	var fd, ticksLeft int
	p.onWorker(func() {
		p.tickIfBusy(0)
		fd, ticksLeft = p.ticker.attachment.FD, p.ticker.ticksLeft
	})
	if open := timers(t); ticksLeft == 0 || len(open) != 2 {
		t.Fatalf("%d ticks to come, and timers %v", ticksLeft, open)
	}
	eventually(t, "the worker rests", p.resting)
	eventually(t, "the ticker stops", func() bool {
		var spec unix.ItimerSpec
		return unix.TimerfdGettime(fd, &spec) == nil && spec.Interval.Nano() == 0
	})
	r.Close()
	if open := timers(t); len(open) > 0 {
		t.Errorf("timers %v are still open", open)
	}
}

func TestLowLatencyNeverPaces(t *testing.T) {
	r := New(Config{LowLatency: true})
	t.Cleanup(r.Close)
	if got := newProbe(t, r).endWindow(crowd, time.Second); got != 0 {
		t.Errorf("a cycle of %v", got)
	}
}

func TestOnOneCoreAMostlyIdleProcessGetsNoTicks(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := newProbe(t, newReactor(t))
	p.onWorker(func() {
		p.ticker.ticksLeft = 0
		p.tickIfBusy(time.Hour)
		p.tickIfBusy(time.Hour)
		if p.ticker.ticksLeft != 0 {
			t.Error("the ticker runs")
		}
	})
}
