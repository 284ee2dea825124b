//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package reactor

import (
	"errors"
	"os"
	"syscall"

	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

func newSocket(family int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return -1, err
	}
	return adoptDescriptor(fd)
}

// adoptDescriptor readies a new descriptor for a poller, or closes it and
// returns -1. It needs the fork lock.
func adoptDescriptor(fd int) (int, error) {
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return nonZero(fd)
}

// mayReadShort is always true, since kqueue does not tell of TCP's urgent mark,
// where a read stops with more to come.
func mayReadShort(netpoll.IOEvent) bool { return true }

// bell wakes a worker's poller. It is a pipe, and fd is the end that is read.
type bell struct{ fd, writeEnd int }

func openBell() (b bell, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return b, os.NewSyscallError("pipe", err)
	}
	var readErr, writeErr error
	b.fd, readErr = adoptDescriptor(ends[0])
	b.writeEnd, writeErr = adoptDescriptor(ends[1])
	if err = errors.Join(readErr, writeErr); err != nil {
		b.close()
	}
	return b, err
}

func (b bell) ring() { _, _ = unix.Write(b.writeEnd, []byte{0}) }

func (b bell) silence() {
	var ring [1]byte
	_, _ = unix.Read(b.fd, ring[:])
}

func (b bell) close() {
	_ = unix.Close(b.fd)
	_ = unix.Close(b.writeEnd)
}
