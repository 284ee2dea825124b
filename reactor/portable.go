package reactor

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/asynchttp/asynchttp/internal/buffer"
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
	s, err := r.admit()
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	p := &portable{session: s, conn: conn, local: conn.LocalAddr(), consumed: make(chan struct{}, 1)}
	s.link, s.remote = p, conn.RemoteAddr()
	go p.receive()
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

func (p *portable) receive() {
	for size := portableIdleRead; ; {
		b := buffer.Get(size)
		n, err := p.conn.Read(b.B[:size])
		if err == io.EOF { //nolint:errorlint // an EOF that is wrapped is a failure
			err = p.causeOfEOF()
		}
		p.mu.Lock()
		p.unread, p.readErr = b.B[:n], err
		p.mu.Unlock()
		p.session.Wake()
		if n > 0 {
			if _, open := <-p.consumed; !open {
				return
			}
		}
		buffer.Put(b)
		if err != nil {
			return
		}
		if size = portableIdleRead; n >= portableIdleRead {
			size = portableBusyRead
		}
	}
}

// causeOfEOF tells a reset from an orderly close. The system reports a reset
// once, so a Write may have taken it, and may not have come back with it yet.
func (p *portable) causeOfEOF() error {
	err := p.flush()
	for wait := time.Millisecond; errors.Is(err, ErrWouldBlock) && wait <= maxResetWait; wait *= 2 {
		time.Sleep(wait)
		err = p.flush()
	}
	if errors.Is(err, syscall.ECONNRESET) {
		return err
	}
	return io.EOF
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
	if p.unread = p.unread[n:]; len(p.unread) == 0 {
		p.consumed <- struct{}{}
	}
	return n, nil
}

func (p *portable) write(src []byte) (int, error) {
	if err := p.flush(); err != nil {
		return 0, err
	}
	src = src[:min(len(src), portableWrite)]
	p.beginWrite()
	go p.send(buffer.Append(nil, src))
	return len(src), nil
}

func (p *portable) send(b *buffer.Buffer) {
	_, err := p.conn.Write(b.B)
	buffer.Put(b)
	p.endWrite(err)
}

func (p *portable) closeWrite() error {
	conn, ok := p.conn.(interface{ CloseWrite() error })
	if !ok {
		return errors.ErrUnsupported
	}
	p.beginWrite()
	go func() { p.endWrite(conn.CloseWrite()) }()
	return nil
}

func (p *portable) beginWrite() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writing = true
}

func (p *portable) endWrite(err error) {
	p.mu.Lock()
	p.writing, p.writeErr = false, err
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
	go func() {
		_ = p.conn.Close()
		p.session.reactor.dismiss(p.session)
	}()
}
