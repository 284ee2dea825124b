package reactor

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Conn lets goroutines use a session with blocking calls, for a handshake or an
// upgraded connection. It has no deadlines: interrupt the session instead.
type Conn struct {
	session     *Session
	read, write call
}

// call is a Read or Write waiting for a turn to complete it.
type call struct {
	serial  sync.Mutex
	waiting atomic.Bool // hands p, n and err to the turns; done hands them back
	p       []byte
	n       int
	err     error
	done    chan struct{}
}

// NewConn makes a Conn the handler of s.
func NewConn(s *Session) *Conn {
	c := &Conn{session: s}
	c.read.done, c.write.done = make(chan struct{}, 1), make(chan struct{}, 1)
	s.Attach((*connHandler)(c))
	return c
}

// Session returns the session that c is the handler of.
func (c *Conn) Session() *Session { return c.session }

// Read waits for bytes.
func (c *Conn) Read(p []byte) (int, error) { return c.wait(&c.read, p) }

// Write waits until the system has all of p.
func (c *Conn) Write(p []byte) (int, error) { return c.wait(&c.write, p) }

// CloseWrite ends our direction, behind what has been written, and leaves the
// other open. Over TLS it sends close_notify, as tls.Conn does.
func (c *Conn) CloseWrite() error {
	c.write.serial.Lock()
	defer c.write.serial.Unlock()
	var err error
	c.session.await(func() {
		err = c.session.Flush()
		if err == nil {
			err = c.session.link.closeWrite()
		}
	})
	if err != nil {
		return err
	}
	_, err = c.await(&c.write, nil) // an empty write waits for the flush
	return err
}

// Close closes the session, which ends any waiting call.
func (c *Conn) Close() error {
	c.session.Interrupt(net.ErrClosed)
	return nil
}

func (c *Conn) wait(k *call, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	k.serial.Lock()
	defer k.serial.Unlock()
	return c.await(k, p)
}

// await needs k's lock.
func (c *Conn) await(k *call, p []byte) (int, error) {
	k.p, k.n = p, 0
	k.waiting.Store(true)
	c.session.Wake()
	<-k.done
	return k.n, k.err
}

// connHandler is the side of a Conn that its session sees.
type connHandler Conn

func (c *connHandler) Turn(Time) {
	if k := &c.write; k.waiting.Load() {
		n, err := c.session.Write(k.p[k.n:])
		if err == nil {
			err = c.session.Flush()
		}
		k.advance(n, err)
	}
	if k := &c.read; k.waiting.Load() {
		k.advance(c.session.Read(k.p))
	}
}

func (k *call) advance(n int, err error) {
	k.n += n
	if !errors.Is(err, ErrWouldBlock) {
		k.p, k.err = nil, err
		k.waiting.Store(false)
		k.done <- struct{}{}
	}
}

// endpoints is a net.Conn that knows its addresses and can do nothing else.
type endpoints struct{ local, remote net.Addr }

func (e endpoints) LocalAddr() net.Addr            { return e.local }
func (e endpoints) RemoteAddr() net.Addr           { return e.remote }
func (endpoints) Read([]byte) (int, error)         { return 0, errors.ErrUnsupported }
func (endpoints) Write([]byte) (int, error)        { return 0, errors.ErrUnsupported }
func (endpoints) Close() error                     { return errors.ErrUnsupported }
func (endpoints) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (endpoints) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (endpoints) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
