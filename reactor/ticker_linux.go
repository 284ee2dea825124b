package reactor

import (
	"runtime"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"

	"github.com/asynchttp/asynchttp/internal/clock"
)

const (
	tickPeriod = time.Millisecond // the precision of the runtime's own timers
	quietTicks = 20               // by then the runtime has taken the slot back by itself
	busyShare  = 5                // a process is busy if it computes for a fifth of the time

	samePoll = time.Microsecond // events closer than this had no wait between them

	// A goroutine that computes keeps the slot for 10 ms at every yield, so after
	// a slow yield the worker makes no extra ones for a while.
	slowYield      = 5 * time.Millisecond
	slowYieldPause = time.Second
)

// ticker serves a program with a single scheduler slot. A worker that waits in
// its poller keeps that slot, and so holds up every timer, until the runtime
// takes it back. In a process that is mostly idle the runtime does so at once,
// but in a busy one it takes 10 ms or more. There, ticks end each wait much sooner.
type ticker struct {
	attachment netpoll.PollAttachment // FD is 0 until it is needed
	ticksLeft  int
	cpu        time.Duration // the process's, when the last window ended
	nextYield  clock.Time
}

// tickIfBusy is called at the end of each window in which there were events.
func (w *worker) tickIfBusy(window time.Duration) {
	t := &w.ticker
	if runtime.GOMAXPROCS(0) > 1 {
		return
	}
	before := t.cpu
	t.cpu = processCPU()
	if before == 0 || t.cpu-before < window/busyShare {
		return
	}
	if t.ticksLeft > 0 || w.openTicker() && t.setPeriod(tickPeriod) {
		t.ticksLeft = quietTicks
	}
}

func processCPU() time.Duration {
	var spent unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &spent) // fails only for an unknown clock
	return time.Duration(spent.Nano())
}

func (w *worker) openTicker() bool {
	t := &w.ticker
	if t.attachment.FD != 0 {
		return true
	}
	fd, err := newTimerDescriptor()
	if err != nil {
		return false
	}
	t.attachment = netpoll.PollAttachment{FD: fd, Callback: w.onEvent}
	if w.poller.AddRead(&t.attachment, true) != nil {
		t.close()
	}
	return t.attachment.FD != 0
}

func (t *ticker) owns(fd int) bool { return fd == t.attachment.FD }

// tick lets the program run.
func (t *ticker) tick() {
	var count [8]byte
	_, _ = unix.Read(t.attachment.FD, count[:])
	t.ticksLeft--
	if t.ticksLeft <= 0 {
		t.setPeriod(0)
	}
	runtime.Gosched()
}

func (t *ticker) ticking() bool { return t.ticksLeft > 0 }

// yieldOncePerPoll follows an event, and lets the goroutine that it woke run.
// The poller also yields before it waits, but now and then the scheduler runs
// the yielding goroutine first, and the other would wait for the next tick. That
// would set the p99 of requests that are sent one at a time.
func (t *ticker) yieldOncePerPoll(eventAt clock.Time) {
	if eventAt >= t.nextYield {
		runtime.Gosched()
	}
	now, pause := clock.Now(), samePoll
	if now.Sub(eventAt) > slowYield {
		pause = slowYieldPause
	}
	t.nextYield = max(t.nextYield, now.Deadline(pause))
}

func (t *ticker) setPeriod(period time.Duration) bool {
	spec := unix.NsecToTimespec(int64(period))
	return unix.TimerfdSettime(t.attachment.FD, 0, &unix.ItimerSpec{Interval: spec, Value: spec}, nil) == nil
}

func (t *ticker) close() {
	if t.attachment.FD != 0 {
		_ = unix.Close(t.attachment.FD)
		t.attachment.FD = 0
	}
}

func newTimerDescriptor() (int, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	return nonZero(fd)
}
