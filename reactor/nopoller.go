//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd)

package reactor

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/asynchttp/asynchttp/internal/errno"
)

// worker does not exist where gnet has no poller: every session is portable.
type worker struct{}

func (*worker) enqueue(*Session)               {}
func (*worker) noteTraffic(int, time.Duration) {}

// Connect starts a TCP connection without blocking. It calls done once, and done
// must not block. Calling abandon fails the attempt, and closes the session if
// it has been made.
func (r *Reactor) Connect(addr netip.AddrPort, done func(*Session, error)) (abandon func()) {
	return r.connect("tcp", addr.String(), done)
}

// ConnectUnix is like Connect, for the Unix socket at path.
func (r *Reactor) ConnectUnix(path string, done func(*Session, error)) (abandon func()) {
	return r.connect("unix", path, done)
}

func (r *Reactor) connect(network, addr string, done func(*Session, error)) (abandon func()) {
	wanted, abandon := context.WithCancel(context.Background())
	go func() {
		stop := context.AfterFunc(r.lifetime, abandon)
		conn, err := new(net.Dialer).DialContext(wanted, network, addr)
		stop()
		if err != nil {
			if wanted.Err() != nil {
				err = &net.OpError{Op: "dial", Net: network, Err: ErrClosed}
			}
			done(nil, errno.Portable(err))
			return
		}
		s, err := r.Adopt(conn)
		if err == nil {
			context.AfterFunc(wanted, func() { s.Interrupt(ErrClosed) })
		}
		done(s, err)
	}()
	return abandon
}
