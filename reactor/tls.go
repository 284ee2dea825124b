package reactor

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/asynchttp/asynchttp/internal/buffer"
)

const (
	// maxSeal is the plaintext sealed at once: seven full records, which with
	// their overhead fit a 128 KiB buffer and leave in one system call.
	maxSeal = 7 * 16 << 10

	// closeNotifyWait bounds a blocking close_notify to a peer that does not read.
	closeNotifyWait = 100 * time.Millisecond
)

// StartTLS runs a client handshake on the calling goroutine, because crypto/tls
// cannot resume one, and since certificate checks and hooks may be slow. The
// context is only for the config's hooks: interrupt the session to stop a handshake.
//
// The Conn that it returns carries plaintext and takes the place of c. It can
// start TLS again, inside a TLS tunnel. Its session is that of c, whose turns
// now handle the records, unless the server may renegotiate. That is another
// handshake, so it takes a portable session.
func (c *Conn) StartTLS(ctx context.Context, config *tls.Config) (*Conn, tls.ConnectionState, error) {
	s := c.session
	l := &tlsLink{records: records{endpoints: endpoints{remote: s.remote}, blocking: c}, holding: true}
	l.conn = tls.Client(&l.records, config)
	if err := l.conn.HandshakeContext(ctx); err != nil {
		return nil, tls.ConnectionState{}, err
	}
	state := l.conn.ConnectionState()

	if config.Renegotiation != tls.RenegotiateNever && state.Version < tls.VersionTLS13 {
		s.await(func() { l.local = s.link.localAddr() })
		portable, err := s.reactor.Adopt(blockingTLS{l.conn, c})
		if err != nil {
			return nil, state, err
		}
		return NewConn(portable), state, nil
	}
	// A turn that is running now would serve the caller's next Write in clear.
	s.await(func() { l.blocking, l.under, s.link = nil, s.link, l })
	return c, state, nil
}

// blockingTLS is a tls.Conn that closes the Conn under it.
type blockingTLS struct {
	*tls.Conn
	under *Conn
}

func (b blockingTLS) Close() error {
	giveUp := time.AfterFunc(closeNotifyWait, func() { _ = b.under.Close() })
	defer giveUp.Stop()
	_ = b.Conn.Close()
	return b.under.Close()
}

// tlsLink is plaintext over another link.
type tlsLink struct {
	records
	conn    *tls.Conn
	readErr error // kept here, since conn forgets an error that calls itself temporary

	// What conn may have in hand.
	holding   bool // records that it read along with the handshake
	plaintext bool // the rest of a record that did not fit the last read
}

func (l *tlsLink) mayRead() bool {
	return l.holding || l.plaintext || l.readErr != nil || l.records.mayRead()
}

func (l *tlsLink) read(p []byte) (int, error) {
	total := 0
	for total < len(p) && l.readErr == nil && l.mayRead() {
		n, err := l.conn.Read(p[total:])
		total += n
		l.plaintext = total == len(p)
		if errors.Is(err, ErrWouldBlock) {
			l.holding = false
			break
		}
		l.readErr = err
	}
	_ = l.flush() // reading may have answered a key update
	switch {
	case total > 0:
		return total, nil
	case l.readErr != nil:
		return 0, l.readErr
	}
	return 0, ErrWouldBlock
}

func (l *tlsLink) write(p []byte) (int, error) {
	if err := l.flush(); err != nil {
		return 0, err
	}
	p = p[:min(len(p), maxSeal)]
	l.unsent = buffer.Get(len(p) + len(p)/16 + 64)
	n, err := l.conn.Write(p)
	if err != nil {
		return 0, err
	}
	_ = l.flush() // the link below repeats a failure
	return n, nil
}

func (l *tlsLink) flush() error {
	if l.unsent != nil {
		for l.sent < len(l.unsent.B) {
			n, err := l.under.write(l.unsent.B[l.sent:])
			if err != nil {
				return err
			}
			l.sent += n
		}
		buffer.Put(l.unsent)
		l.unsent, l.sent = nil, 0
	}
	return l.under.flush()
}

func (l *tlsLink) undelivered() int {
	if l.unsent == nil {
		return l.under.undelivered()
	}
	return len(l.unsent.B) - l.sent + l.under.undelivered()
}

func (l *tlsLink) closeWrite() error { return l.conn.CloseWrite() }

func (l *tlsLink) localAddr() net.Addr { return l.under.localAddr() }

func (l *tlsLink) close() {
	// close_notify is a courtesy: it goes if there is room for it now.
	_ = l.conn.CloseWrite()
	_ = l.flush()
	buffer.Put(l.unsent)
	buffer.Put(l.ahead)
	l.unsent, l.sent, l.ahead = nil, 0, nil
	l.under.close()
}
