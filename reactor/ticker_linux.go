package reactor

import (
	"runtime"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

const (
	tickPeriod = time.Millisecond // the precision of the runtime's own timers
	quietTicks = 20               // by then the runtime has taken the slot back by itself
)

// ticker serves a program with a single scheduler slot. A worker that waits in
// its poller keeps that slot, and so every timer, for 10 ms or more. While there
// is traffic, ticks end each wait much sooner.
type ticker struct {
	attachment netpoll.PollAttachment // FD is 0 until it is needed
	ticksLeft  int
}

// keepTicking is called now and then while there are events.
func (w *worker) keepTicking() {
	t := &w.ticker
	if t.ticksLeft > 0 || runtime.GOMAXPROCS(0) == 1 && w.openTicker() && t.setPeriod(tickPeriod) {
		t.ticksLeft = quietTicks
	}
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
