package test

import (
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

func TestAReplyIsReadPastTheUrgentMark(t *testing.T) {
	over(t, func(tr transport) bool { return !tr.tls && !tr.http2 }, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			raw := must(c.Conn.(*net.TCPConn).SyscallConn())
			for {
				c.Request()
				// Corked, so that all three parts arrive with one event.
				_ = raw.Control(func(descriptor uintptr) {
					fd := int(descriptor)
					_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_CORK, 1)
					_, _ = syscall.Write(fd, []byte("HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\nbefore"))
					_ = syscall.Sendto(fd, []byte("!"), syscall.MSG_OOB, nil)
					_, _ = syscall.Write(fd, []byte("after"))
					_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_CORK, 0)
				})
			}
		})
		c := e.client(Config{})
		for range 20 {
			equal(e, "body", string(e.get(c, s.URL).Body), "beforeafter")
		}
	})
}

// clientSocket returns this process's descriptor whose local address is addr.
func clientSocket(addr net.Addr) (fd int) {
	for _, entry := range must(os.ReadDir("/dev/fd")) {
		fd = must(strconv.Atoi(entry.Name()))
		name, _ := syscall.Getsockname(fd)
		if local, ok := name.(*syscall.SockaddrInet4); ok && netip.AddrPortFrom(netip.AddrFrom4(local.Addr), uint16(local.Port)).String() == addr.String() {
			return fd
		}
	}
	panic("no socket at " + addr.String())
}

func TestAConnectionThatTimesOutFailsABodyThatTheCloseDelimits(t *testing.T) {
	aloneOver(t, http1, func(e *env) {
		const tcpUserTimeout = 18
		peers := make(chan net.Addr, 1)
		s := e.script(func(c *faulty.Conn) {
			c.Request()
			c.Send("HTTP/1.1 200 OK\r\n\r\n" + strings.Repeat("x", 100))
			peers <- c.RemoteAddr()
			c.Hang()
		})
		arrived := make(chan struct{}, 100)
		f := e.client(Config{}).ExecuteWith(&Request{URL: s.URL}, Handler{OnData: func([]byte) error {
			arrived <- struct{}{}
			return nil
		}})
		receive(e, arrived)

		// The system gives up on a connection whose bytes find no room for this long.
		fd := clientSocket(receive(e, peers))
		e.check(syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, tcpUserTimeout, 100))
		must(syscall.Write(fd, make([]byte, 8<<20)))
		e.endsIn(f, syscall.ETIMEDOUT)
	})
}
