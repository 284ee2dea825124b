package reactor

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/errno"
)

const (
	// An idle portable session waits in Read with a small buffer, and takes a
	// large one while reads come back full.
	portableIdleRead = 4 << 10
	portableBusyRead = 64 << 10
	portableWrite    = 64 << 10

	// A Write that is still out after twice maxResetWait is blocked, not failed.
	maxResetWait = 64 * time.Millisecond
)

// Adopt makes a portable session of conn, and takes over closing it. It costs a
// goroutine, and works with any net.Conn on any system.
func (r *Reactor) Adopt(conn net.Conn) (*Session, error) {
	s := &Session{remote: conn.RemoteAddr()}
	p := &portable{session: s, conn: conn, local: conn.LocalAddr(), consumed: make(chan struct{}, 1)}
	if err := r.register(s, p); err != nil {
		_ = conn.Close()
		return nil, err
	}
	go dispatch.Try(p.receive, func(err error) { p.deliver(nil, err) })
	s.drive()
	return s, nil
}

// portable is a link over blocking calls. They may be a user's code, so each
// runs on a goroutine of the link's, never in a turn.
type portable struct {
	session  *Session
	conn     net.Conn
	local    net.Addr
	consumed chan struct{} // tells receive that unread is empty; closed with the link

	mu       sync.Mutex
	unread   []byte
	readErr  error
	writing  bool
	writeErr error
}

// receive reads until it can return why there is no more.
func (p *portable) receive() error {
	for size := portableIdleRead; ; {
		b := buffer.Get(size)
		n, err := p.conn.Read(b.B[:size])
		if err == io.EOF { //nolint:errorlint // an EOF that is wrapped is a failure
			err = p.causeOfEOF()
		}
		err = errno.Portable(err)
		if n > 0 {
			p.deliver(b.B[:n], err)
			if _, open := <-p.consumed; !open {
				return ErrClosed
			}
		}
		buffer.Put(b)
		if err != nil {
			return err
		}
		size = portableIdleRead
		if n >= portableIdleRead {
			size = portableBusyRead
		}
	}
}

func (p *portable) deliver(data []byte, err error) {
	p.mu.Lock()
	p.unread, p.readErr = data, err
	p.mu.Unlock()
	p.session.Wake()
}

// causeOfEOF tells a failure from an orderly close. The system reports a failure
// once, so a Write may have taken it, and may not have come back with it yet.
func (p *portable) causeOfEOF() error {
	err := p.flush()
	for wait := time.Millisecond; errors.Is(err, ErrWouldBlock) && wait <= maxResetWait; wait *= 2 {
		time.Sleep(wait)
		err = p.flush()
	}
	if endedAbruptly(err) {
		return err
	}
	return io.EOF
}

// endedAbruptly reports whether err, from a socket, means that the end of its
// input is no orderly close. EPIPE only says that we wrote after such a close.
func endedAbruptly(err error) bool {
	_, fromSystem := errors.AsType[syscall.Errno](err)
	return fromSystem && !errors.Is(err, syscall.EPIPE)
}

func (p *portable) mayRead() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.unread) > 0 || p.readErr != nil
}

func (p *portable) read(dst []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unread) == 0 {
		if p.readErr != nil {
			return 0, p.readErr
		}
		return 0, ErrWouldBlock
	}
	n := copy(dst, p.unread)
	p.unread = p.unread[n:]
	if len(p.unread) == 0 {
		p.consumed <- struct{}{}
	}
	return n, nil
}

func (p *portable) write(src []byte) (int, error) {
	if err := p.flush(); err != nil {
		return 0, err
	}
	src = src[:min(len(src), portableWrite)]
	b := buffer.Append(nil, src)
	p.startWrite(func() error {
		_, err := p.conn.Write(b.B)
		buffer.Put(b)
		return err
	})
	return len(src), nil
}

func (p *portable) closeWrite() error {
	conn, ok := p.conn.(interface{ CloseWrite() error })
	if !ok {
		return errors.ErrUnsupported
	}
	p.startWrite(conn.CloseWrite)
	return nil
}

func (p *portable) startWrite(write func() error) {
	p.mu.Lock()
	p.writing = true
	p.mu.Unlock()
	go func() { dispatch.Try(write, p.endWrite) }()
}

func (p *portable) endWrite(err error) {
	p.mu.Lock()
	p.writing, p.writeErr = false, errno.Portable(err)
	p.mu.Unlock()
	p.session.signal(writable)
}

func (p *portable) flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writing {
		return ErrWouldBlock
	}
	return p.writeErr
}

func (p *portable) undelivered() (n int) {
	if tcp, ok := p.conn.(*net.TCPConn); ok {
		withDescriptor(tcp, func(fd uintptr) { n = sendQueue(int(fd)) })
	}
	return n
}

func withDescriptor(conn syscall.Conn, use func(fd uintptr)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(use) // fails only once conn is closed
	}
}

func (p *portable) localAddr() net.Addr { return p.local }

func (p *portable) close() {
	close(p.consumed)
	go dispatch.Try(p.conn.Close, func(error) { p.session.reactor.unregister(p.session) })
}
