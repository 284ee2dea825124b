package reactor

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/asynchttp/asynchttp/internal/buffer"
)

const (
	// maxSeal is the plaintext sealed at once: seven full records, which with
	// their overhead fit a 128 KiB buffer and leave in one system call.
	maxSeal = 7 * 16 << 10

	// crypto/tls reads little more than a record at a time. A copy from a bigger
	// read is cheaper than a system call for each.
	readAhead = 128 << 10

	// maxUnsent bounds what a peer that never reads can make us hold by asking
	// for key updates.
	maxUnsent = 1 << 20
)

var errUnread = errors.New("tls: peer asks for key updates and does not read them")

// StartTLS runs a client handshake on the calling goroutine, because crypto/tls
// cannot resume one, and since certificate checks and hooks may be slow. From
// then on the session carries plaintext, and records are handled in its turns.
// It may be called again, for TLS inside a TLS tunnel. The context is only for
// the config's hooks: interrupt the session to stop a handshake.
func (c *Conn) StartTLS(ctx context.Context, config *tls.Config) (tls.ConnectionState, error) {
	s := c.session
	l := &tlsLink{records: records{Endpoints: Endpoints{Remote: s.remote}, handshake: c}}
	l.conn = tls.Client(&l.records, config)
	if err := l.conn.HandshakeContext(ctx); err != nil {
		return tls.ConnectionState{}, err
	}
	state := l.conn.ConnectionState()
	// A turn that is running now would serve the caller's next Write in clear.
	installed := make(chan struct{})
	s.do(func() {
		l.handshake, l.under, s.link = nil, s.link, l
		close(installed)
	})
	<-installed
	return state, nil
}

// tlsLink is plaintext over another link.
type tlsLink struct {
	records
	conn    *tls.Conn
	drained bool // conn holds no whole record
}

func (l *tlsLink) mayRead() bool { return !l.drained || l.under.mayRead() }

func (l *tlsLink) read(p []byte) (int, error) {
	if !l.mayRead() {
		return 0, ErrWouldBlock
	}
	var total int
	var err error
	for total < len(p) && err == nil {
		var n int
		n, err = l.conn.Read(p[total:])
		total += n
	}
	l.drained = errors.Is(err, ErrWouldBlock)
	_ = l.flush() // reading may have answered a key update
	if total > 0 {
		return total, nil // conn repeats a lasting error
	}
	return 0, err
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

// records is the net.Conn under crypto/tls. It blocks during the handshake.
// Afterwards it accepts every write, since a write error would be permanent.
type records struct {
	Endpoints
	handshake *Conn
	under     link
	unsent    *buffer.Buffer
	sent      int            // of unsent
	ahead     *buffer.Buffer // read from under, and not yet by crypto/tls
	taken     int            // of ahead
}

func (r *records) Read(p []byte) (int, error) {
	if r.handshake != nil {
		return r.handshake.Read(p)
	}
	if r.ahead == nil {
		if !r.under.mayRead() {
			return 0, ErrWouldBlock
		}
		ahead := buffer.Get(readAhead)
		n, err := r.under.read(ahead.B[:readAhead])
		if err != nil {
			buffer.Put(ahead)
			return 0, err
		}
		r.ahead, r.taken, ahead.B = ahead, 0, ahead.B[:n]
	}
	n := copy(p, r.ahead.B[r.taken:])
	if r.taken += n; r.taken == len(r.ahead.B) {
		buffer.Put(r.ahead)
		r.ahead = nil
	}
	return n, nil
}

func (r *records) Write(p []byte) (int, error) {
	if r.handshake != nil {
		return r.handshake.Write(p)
	}
	if r.unsent != nil && len(r.unsent.B) > maxUnsent {
		return 0, errUnread
	}
	r.unsent = buffer.Append(r.unsent, p)
	return len(p), nil
}
