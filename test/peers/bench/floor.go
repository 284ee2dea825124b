package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// floor is the least that a client can do for a small GET: one write of bytes
// made ahead, one read, and a share of an epoll_wait.
var floor = client{name: "epoll floor", inChild: driven(func(j *job) (driver, error) {
	loop, err := newEpollLoop(j)
	return failing(loop.run), err
})}

type epollLoop struct {
	poller   int
	sockets  []int
	requests [][]byte // one for each URL
}

func newEpollLoop(j *job) (*epollLoop, error) {
	poller, err := unix.EpollCreate1(0)
	if err != nil {
		return nil, err
	}
	l := &epollLoop{poller: poller}
	for _, url := range j.urls() {
		head := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: floor\r\n", strings.TrimPrefix(url, "http://"+j.addr()), j.addr())
		for field := range slices.Chunk(j.fields(), 2) {
			head = fmt.Appendf(head, "%s: %s\r\n", field[0], field[1])
		}
		l.requests = append(l.requests, append(head, "\r\n"...))
	}
	addr := netip.MustParseAddrPort(j.addr())
	for i := range j.connections() {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(
			unix.Connect(fd, &unix.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}),
			unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
			unix.SetNonblock(fd, true),
			unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(i)}),
		); err != nil {
			return nil, err
		}
		l.sockets = append(l.sockets, fd)
	}
	return l, nil
}

func (l *epollLoop) run(b *batch) error {
	calls := make([]call, len(l.sockets))
	events := make([]unix.EpollEvent, len(l.sockets))
	buf := make([]byte, 4*kib)
	inFlight := 0
	send := func(i int) (err error) {
		if b.begin(&calls[i]) {
			inFlight++
			_, err = unix.Write(l.sockets[i], l.requests[calls[i].index])
		}
		return err
	}
	for i := range l.sockets {
		if err := send(i); err != nil {
			return err
		}
	}
	for inFlight > 0 {
		ready, err := unix.EpollWait(l.poller, events, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		for _, event := range events[:ready] {
			i := int(event.Fd)
			n, err := unix.Read(l.sockets[i], buf)
			if errors.Is(err, unix.EAGAIN) {
				continue
			} else if err != nil {
				return err
			}
			inFlight--
			b.end(&calls[i], wholeReply(buf[:n]))
			if err := send(i); err != nil {
				return err
			}
		}
	}
	return nil
}

// wholeReply reads a reply that came in one piece, as nginx's small ones do.
func wholeReply(p []byte) reply {
	head, body, _ := bytes.Cut(p, []byte("\r\n\r\n"))
	return statusOf(head, int64(len(body)))
}

func statusOf(head []byte, length int64) reply {
	if !bytes.HasPrefix(head, []byte("HTTP/1.1 200 ")) {
		return reply{err: fmt.Errorf("unexpected reply %.40q", head)}
	}
	return reply{status: http.StatusOK, length: length}
}
