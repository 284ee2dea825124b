package reactor

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// fineTimer sleeps for microseconds without holding a scheduler slot. In an idle
// process time.Sleep takes at least a millisecond.
type fineTimer struct {
	file *os.File // waits in the runtime's poller
	conn syscall.RawConn
	step func(fd uintptr) (done bool) // t.arm, made once
	wait time.Duration                // 0 once the timer is armed
}

// open reports whether the timer can be used.
func (t *fineTimer) open() bool {
	if t.file == nil {
		fd, err := newTimerDescriptor()
		if err != nil {
			return false
		}
		t.file, t.step = os.NewFile(uintptr(fd), "timer"), t.arm
		t.conn, _ = t.file.SyscallConn() // fails only for a nil file
	}
	return true
}

func (t *fineTimer) sleep(d time.Duration) {
	t.wait = d
	_ = t.conn.Read(t.step)
}

// arm is called before the wait and again after it. Setting a timer clears its
// count, so that is never read.
func (t *fineTimer) arm(fd uintptr) (done bool) {
	wait := t.wait
	t.wait = 0
	return wait == 0 || unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil) != nil
}

func (t *fineTimer) close() {
	if t.file != nil {
		_ = t.file.Close()
	}
}
