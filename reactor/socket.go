//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package reactor

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"

	"github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// socketOptions are net.Dialer's: no Nagle delay, and keepalive probes every 15 s.
var socketOptions = []socket.Option[int]{
	{SetSockOpt: socket.SetNoDelay, Opt: 1},
	{SetSockOpt: keepAlive, Opt: 15},
}

func keepAlive(fd, seconds int) error {
	if runtime.GOOS == "openbsd" { // it has no timing for a single socket
		return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
	}
	return socket.SetKeepAlive(fd, true, seconds, seconds, 9)
}

// Connect starts a TCP connection without blocking. It calls done once, perhaps
// before it returns, and done must not block. Calling abandon fails the attempt,
// and closes the session if it has been made.
func (r *Reactor) Connect(addr netip.AddrPort, done func(*Session, error)) (abandon func()) {
	c := &connecting{done: done, addr: addr}
	if err := c.start(r); err != nil {
		c.fail(err)
		return func() {}
	}
	s := c.socket.session
	s.drive()
	return func() { s.Interrupt(ErrClosed) }
}

// connecting is the handler of a session until its connect ends.
type connecting struct {
	socket *tcpSocket
	addr   netip.AddrPort
	done   func(*Session, error)
}

func (c *connecting) start(r *Reactor) error {
	s, err := r.admit()
	if err != nil {
		return err
	}
	c.socket = &tcpSocket{session: s, fd: -1}
	s.link = c.socket
	if err := c.socket.open(c.addr); err != nil {
		s.Close()
		return err
	}
	s.handler = c
	return nil
}

func (c *connecting) Turn(clock.Time) {
	s := c.socket.session
	err := s.err
	if err == nil {
		err = c.socket.connected()
	}
	if errors.Is(err, ErrWouldBlock) {
		return
	}
	s.handler = nil
	if err != nil {
		s.Close()
		c.fail(err)
		return
	}
	c.done(s, nil)
}

func (c *connecting) fail(err error) {
	c.done(nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(c.addr), Err: err})
}

// tcpSocket is a link over a descriptor that is registered once, edge-triggered.
//
// It reads and writes through package syscall, as package net does. With x/sys/unix
// the race detector would not see that a reply follows an httptest handler's work.
type tcpSocket struct {
	session *Session
	fd      int
	failed  error // the first failure, which the system reports only once
}

func (t *tcpSocket) open(addr netip.AddrPort) error {
	w, err := t.session.reactor.workerWithRoom()
	if err != nil {
		return err
	}
	fd, remote, err := socket.TCPSocket("tcp", addr.String(), false, socketOptions, nil)
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	if fd, err = nonZero(fd); err != nil {
		return err
	}
	t.session.remote = remote
	return t.moveTo(w, fd)
}

// moveTo makes fd the socket's descriptor, and w its worker.
func (t *tcpSocket) moveTo(w *worker, fd int) error {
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
func (t *tcpSocket) migrate(w *worker) {
	if t.session.worker == nil {
		return
	}
	if fd, err := duplicate(t.fd); err == nil {
		_ = t.moveTo(w, fd)
	}
}

func (t *tcpSocket) release() {
	if w := t.session.worker; w != nil {
		w.forget(t.fd)
		_ = unix.Close(t.fd)
		t.fd, t.session.worker = -1, nil
	}
}

// connected returns nil once the connect has succeeded. An event is only a hint.
func (t *tcpSocket) connected() error {
	s := t.session
	if s.ready == 0 {
		return ErrWouldBlock
	}
	if ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(t.fd), Events: unix.POLLOUT}}, 0); ended <= 0 {
		s.ready = 0
		return ErrWouldBlock
	}
	code, err := unix.GetsockoptInt(t.fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && code != 0 {
		err = unix.Errno(code)
	}
	return os.NewSyscallError("connect", err)
}

func (t *tcpSocket) localAddr() net.Addr {
	local, err := unix.Getsockname(t.fd)
	if err != nil {
		return new(net.TCPAddr)
	}
	return socket.SockaddrToTCPOrUnixAddr(local)
}

func (t *tcpSocket) mayRead() bool { return t.session.ready&readable != 0 }

func (t *tcpSocket) read(p []byte) (int, error) {
	if !t.mayRead() {
		return 0, ErrWouldBlock
	}
	s := t.session
	n, err := syscall.Read(t.fd, p)
	switch {
	case n > 0:
		// A short read has emptied the socket, which spares the read that would
		// say so. But a close that came with these bytes raises no other event.
		if n < len(p) && s.ready&hungUp == 0 {
			s.ready &^= readable
		}
		return n, nil
	case errors.Is(err, unix.EAGAIN):
		s.ready &^= readable
		return 0, ErrWouldBlock
	case err != nil:
		t.failed = t.failure("read", err)
		return 0, t.failed
	case errors.Is(t.failed, unix.ECONNRESET):
		return 0, t.failed // not an orderly end
	}
	return 0, io.EOF
}

func (t *tcpSocket) write(p []byte) (int, error) {
	s := t.session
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
	}
	s.ready |= readable | hungUp
	t.failed = t.failure("write", err)
	return 0, t.failed
}

func (t *tcpSocket) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: t.session.remote, Err: os.NewSyscallError(op, err)}
}

func (t *tcpSocket) closeWrite() error {
	if err := unix.Shutdown(t.fd, unix.SHUT_WR); err != nil {
		return t.failure("close", err)
	}
	return nil
}

func (t *tcpSocket) flush() error     { return nil }
func (t *tcpSocket) undelivered() int { return sendQueue(t.fd) }

func (t *tcpSocket) close() {
	t.release()
	t.session.reactor.dismiss(t.session)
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
