//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package reactor

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	gnetsocket "github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"
)

// socket is a link over a descriptor that is registered once, edge-triggered.
//
// It reads and writes through package syscall, as package net does. With x/sys/unix
// the race detector would not see that a reply follows an httptest handler's work.
type socket struct {
	fd      int
	failed  error // the first failure, which the system reports only once
	session Session
}

// moveTo makes fd the socket's descriptor, and w, which is reserved, its worker.
func (t *socket) moveTo(w *worker, fd int) error {
	if err := w.watch(fd, t); err != nil {
		_ = unix.Close(fd)
		return err
	}
	if old := t.session.worker; old != nil {
		_ = old.poller.Delete(t.fd) // epoll would keep it, since fd holds the socket open
		t.release()
	}
	t.fd, t.session.worker = fd, w
	return nil
}

// migrate moves the socket to w, or leaves it where it is if that fails. It goes
// under a new descriptor, since a kqueue poller forgets one only when it closes.
func (t *socket) migrate(w *worker) {
	if t.session.worker == nil {
		return
	}
	fd, err := duplicate(t.fd)
	if err != nil {
		return
	}
	if w.reserve() {
		_ = t.moveTo(w, fd)
	} else {
		_ = unix.Close(fd)
	}
}

func (t *socket) release() {
	if w := t.session.worker; w != nil {
		w.forget(t.fd)
		_ = unix.Close(t.fd)
		t.fd, t.session.worker = -1, nil
	}
}

func (t *socket) localAddr() net.Addr {
	local, err := unix.Getsockname(t.fd)
	if err != nil {
		return new(net.TCPAddr)
	}
	return gnetsocket.SockaddrToTCPOrUnixAddr(local)
}

func (t *socket) mayRead() bool { return t.session.ready&readable != 0 }

func (t *socket) read(p []byte) (int, error) {
	if !t.mayRead() {
		return 0, ErrWouldBlock
	}
	s := &t.session
	n, err := syscall.Read(t.fd, p)
	switch {
	case n > 0:
		// A short read has usually emptied the socket, which spares the read that would say so.
		if n < len(p) && s.ready&shortReads == 0 {
			s.ready &^= readable
		}
		return n, nil
	case errors.Is(err, unix.EAGAIN):
		s.ready &^= readable
		return 0, ErrWouldBlock
	case errors.Is(err, unix.EINTR):
		return t.read(p)
	case err != nil:
		t.failed = t.failure("read", err)
		return 0, t.failed
	case endedAbruptly(t.failed):
		return 0, t.failed
	}
	return 0, io.EOF
}

func (t *socket) write(p []byte) (int, error) {
	s := &t.session
	if t.failed != nil {
		return 0, t.failed
	}
	if s.ready&writable == 0 {
		return 0, ErrWouldBlock
	}
	n, err := syscall.Write(t.fd, p)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, unix.EAGAIN):
		s.ready &^= writable
		return 0, ErrWouldBlock
	case errors.Is(err, unix.EINTR):
		return t.write(p)
	}
	s.ready |= readable | shortReads
	t.failed = t.failure("write", err)
	return 0, t.failed
}

func (t *socket) failure(op string, err error) error {
	remote := t.session.remote
	return &net.OpError{Op: op, Net: remote.Network(), Addr: remote, Err: os.NewSyscallError(op, err)}
}

func (t *socket) closeWrite() error {
	if err := unix.Shutdown(t.fd, unix.SHUT_WR); err != nil {
		return t.failure("close", err)
	}
	return nil
}

func (t *socket) flush() error     { return nil }
func (t *socket) undelivered() int { return sendQueue(t.fd) }

func (t *socket) close() {
	t.release()
	t.session.reactor.unregister(&t.session)
}

// nonZero moves descriptor 0, which a kqueue poller takes for its own wake-up.
func nonZero(fd int) (int, error) {
	if fd != 0 {
		return fd, nil
	}
	defer unix.Close(fd)
	return duplicate(fd)
}

func duplicate(fd int) (int, error) {
	dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	return dup, os.NewSyscallError("fcntl", err)
}
