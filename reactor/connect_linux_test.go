package reactor

import (
	"errors"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASocketThatConnectsToItselfIsRefused(t *testing.T) {
	fd, err := newSocket(unix.AF_INET)
	check(t, err)
	defer unix.Close(fd)
	check(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	self, err := unix.Getsockname(fd)
	check(t, err)
	check(t, unix.SetNonblock(fd, false))
	check(t, unix.Connect(fd, self))

	c := connector{socket: &socket{fd: fd}}
	if err := c.outcome(); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}

func TestAZoneMayBeANameOrANumber(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	check(t, err)
	defer listener.Close()
	lo, err := net.InterfaceByName("lo")
	check(t, err)
	addr := listener.Addr().(*net.TCPAddr).AddrPort()
	for _, zone := range []string{lo.Name, strconv.Itoa(lo.Index)} {
		_, err := connect(newReactor(t), netip.AddrPortFrom(addr.Addr().WithZone(zone), addr.Port()))
		check(t, err)
	}
}

func TestConnectsToAUnixSocketWaitForRoomInItsBacklog(t *testing.T) {
	const burst = 10
	path := filepath.Join(t.TempDir(), "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	check(t, err)
	defer listener.Close()
	withDescriptor(listener, func(fd uintptr) { check(t, unix.Listen(int(fd), 1)) })

	r, sessions := newReactor(t), make(chan *Session, burst)
	for range burst {
		r.ConnectUnix(path, func(s *Session, err error) {
			if err != nil {
				t.Error(err)
			}
			sessions <- s
		})
	}
	if len(sessions) == burst {
		t.Fatal("the backlog never filled")
	}
	for range burst {
		conn, err := listener.Accept()
		check(t, err)
		go func() { defer conn.Close(); echo(conn) }()
	}
	for range burst {
		checkEcho(t, NewConn(<-sessions), 1<<20)
	}
}

func TestAMissingUnixSocketIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	failed := make(chan error, 1)
	newReactor(t).ConnectUnix(path, func(_ *Session, err error) { failed <- err })
	if op, ok := errors.AsType[*net.OpError](<-failed); !ok || !errors.Is(op, syscall.ENOENT) || op.Addr.String() != path {
		t.Errorf("got %v", op)
	}
}
