//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package reactor

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"time"

	gnetsocket "github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"
)

const (
	// These are net.Dialer's.
	keepAliveSeconds = 15
	keepAliveProbes  = 9
	portRetries      = 2

	// A Unix socket's full backlog gives no sign of having room again.
	minBacklogWait = time.Millisecond
	maxBacklogWait = 128 * time.Millisecond
)

// Connect starts a TCP connection without blocking. It calls done once, perhaps
// before it returns, and done must not block. Calling abandon fails the attempt,
// and closes the session if it has been made.
func (r *Reactor) Connect(addr netip.AddrPort, done func(*Session, error)) (abandon func()) {
	return r.connect(net.TCPAddrFromAddrPort(addr), done)
}

// ConnectUnix is like Connect, for the Unix socket at path.
func (r *Reactor) ConnectUnix(path string, done func(*Session, error)) (abandon func()) {
	return r.connect(&net.UnixAddr{Net: "unix", Name: path}, done)
}

func (r *Reactor) connect(remote net.Addr, done func(*Session, error)) (abandon func()) {
	sock := &socket{fd: -1}
	s, c := &sock.session, &connector{socket: sock, done: done}
	s.remote, s.handler = remote, c
	if err := r.register(s, sock); err != nil {
		c.fail(err)
		return func() {}
	}
	s.drive()
	return func() { s.Interrupt(ErrClosed) }
}

// connector is the handler of a session until its connect ends.
type connector struct {
	socket      *socket
	done        func(*Session, error)
	backlogWait time.Duration
}

func (c *connector) Turn(now Time) {
	s := &c.socket.session
	err := s.err
	if err == nil && s.worker == nil {
		err = c.start(now)
	}
	if err == nil {
		err = c.outcome()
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
	s.ready |= writable
	c.done(s, nil)
}

func (c *connector) fail(err error) {
	remote := c.socket.session.remote
	c.done(nil, &net.OpError{Op: "dial", Net: remote.Network(), Addr: remote, Err: err})
}

// start opens the socket and gives it to a worker.
func (c *connector) start(now Time) error {
	s := &c.socket.session
	fd, err := startConnect(s.remote)
	for retry := 0; retry < portRetries && errors.Is(err, unix.EADDRNOTAVAIL); retry++ {
		fd, err = startConnect(s.remote) // the kernel can pick a local port that is taken
	}
	if _, local := s.remote.(*net.UnixAddr); local {
		s.ready |= shortReads // reads also stop where the peer's credentials or descriptors change
		if errors.Is(err, unix.EAGAIN) {
			c.backlogWait = min(max(2*c.backlogWait, minBacklogWait), maxBacklogWait)
			s.WakeAt(now.Deadline(c.backlogWait))
			return ErrWouldBlock
		}
	}
	if err != nil {
		return err
	}
	w, err := s.reactor.reserveWorker()
	if err != nil {
		_ = unix.Close(fd)
		return err
	}
	return c.socket.moveTo(w, fd)
}

// outcome returns nil once the connect has succeeded. It asks the system, since
// an event is only a hint, and since a local connect needs none.
func (c *connector) outcome() error {
	s, fd := &c.socket.session, c.socket.fd
	if peer, err := syscall.Getpeername(fd); err == nil {
		if connectedToItself(fd, peer) {
			return os.NewSyscallError("connect", unix.ECONNREFUSED)
		}
		return nil
	}
	if s.ready&^shortReads == 0 {
		return ErrWouldBlock
	}
	if ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0); ended <= 0 {
		s.ready &= shortReads
		return ErrWouldBlock
	}
	code, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && code != 0 {
		err = unix.Errno(code)
	}
	return os.NewSyscallError("connect", err)
}

// connectedToItself detects TCP's simultaneous open. It happens when nothing
// listens on a local port, and the kernel picks that very port as the source.
func connectedToItself(fd int, peer syscall.Sockaddr) bool {
	self, _ := syscall.Getsockname(fd)
	switch peer := peer.(type) {
	case *syscall.SockaddrInet4:
		self, ok := self.(*syscall.SockaddrInet4)
		return ok && self.Port == peer.Port && self.Addr == peer.Addr
	case *syscall.SockaddrInet6:
		self, ok := self.(*syscall.SockaddrInet6)
		return ok && self.Port == peer.Port && self.Addr == peer.Addr
	}
	return false
}

// startConnect returns a non-blocking socket that is connecting to remote.
func startConnect(remote net.Addr) (fd int, err error) {
	family, addr := unix.AF_UNIX, gnetsocket.NetAddrToSockaddr(remote)
	switch addr.(type) {
	case *unix.SockaddrInet4:
		family = unix.AF_INET
	case *unix.SockaddrInet6:
		family = unix.AF_INET6
	}
	if fd, err = newSocket(family); err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	if family != unix.AF_UNIX {
		tuneTCP(fd)
	}
	// A connect that a signal interrupts goes on in the background.
	err = unix.Connect(fd, addr)
	if err != nil && !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EINTR) {
		_ = unix.Close(fd)
		return -1, os.NewSyscallError("connect", err)
	}
	return nonZero(fd)
}

// tuneTCP switches off Nagle's delay and asks for keepalive probes. Some
// sandboxes and emulators refuse these options, and the socket works without.
func tuneTCP(fd int) {
	_ = gnetsocket.SetNoDelay(fd, 1)
	if runtime.GOOS == "openbsd" { // it has no timing for a single socket
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
	} else {
		_ = gnetsocket.SetKeepAlive(fd, true, keepAliveSeconds, keepAliveSeconds, keepAliveProbes)
	}
}
