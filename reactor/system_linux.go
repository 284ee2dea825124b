package reactor

import (
	"encoding/binary"
	"os"

	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

func newSocket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// mayReadShort reports whether a read can now stop with more to come: before the
// peer's close, or at TCP's urgent mark.
func mayReadShort(event netpoll.IOEvent) bool { return event&(unix.EPOLLRDHUP|unix.EPOLLPRI) != 0 }

// bell wakes a worker's poller.
type bell struct{ fd int }

func openBell() (b bell, err error) {
	if b.fd, err = unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC); err != nil {
		return b, os.NewSyscallError("eventfd", err)
	}
	b.fd, err = nonZero(b.fd)
	return b, err
}

func (b bell) ring() {
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _ = unix.Write(b.fd, one[:])
}

// silence has nothing to do: each write to an eventfd is a new edge.
func (bell) silence() {}

func (b bell) close() { _ = unix.Close(b.fd) }
