package reactor

import (
	"encoding/binary"
	"errors"

	"github.com/asynchttp/asynchttp/internal/buffer"
)

const (
	// crypto/tls reads a record at a time. A copy from a bigger read is cheaper
	// than a system call for each.
	readAhead = 128 << 10

	// maxUnsent bounds what a peer that never reads can make us hold by asking
	// for key updates.
	maxUnsent = 1 << 20
)

var errUnread = errors.New("tls: peer asks for key updates and does not read them")

// records is the net.Conn under crypto/tls. It blocks during the handshake.
// Afterwards it accepts every write, since a write error would be permanent, and
// no read goes past the end of a record, so that crypto/tls has none in hand.
type records struct {
	endpoints
	blocking *Conn // nil once the records are handled in turns
	under    link
	framing  framing
	unsent   *buffer.Buffer
	sent     int            // of unsent
	ahead    *buffer.Buffer // read from under, and not yet by crypto/tls
	taken    int            // of ahead
}

func (r *records) mayRead() bool { return r.ahead != nil || r.under.mayRead() }

func (r *records) Read(p []byte) (int, error) {
	if r.blocking != nil {
		n, err := r.blocking.Read(p)
		for rest := p[:n]; len(rest) > 0; {
			rest = rest[r.framing.advance(rest):]
		}
		return n, err
	}
	if !r.mayRead() {
		return 0, ErrWouldBlock
	}
	if r.ahead == nil {
		ahead := buffer.Get(readAhead)
		n, err := r.under.read(ahead.B[:readAhead])
		if err != nil {
			buffer.Put(ahead)
			return 0, err
		}
		r.ahead, r.taken, ahead.B = ahead, 0, ahead.B[:n]
	}
	next := r.ahead.B[r.taken:min(len(r.ahead.B), r.taken+len(p))]
	n := copy(p, next[:r.framing.advance(next)])
	r.taken += n
	if r.taken == len(r.ahead.B) {
		buffer.Put(r.ahead)
		r.ahead = nil
	}
	return n, nil
}

func (r *records) Write(p []byte) (int, error) {
	if r.blocking != nil {
		return r.blocking.Write(p)
	}
	if r.unsent != nil && len(r.unsent.B) > maxUnsent {
		return 0, errUnread
	}
	r.unsent = buffer.Append(r.unsent, p)
	return len(p), nil
}

// framing follows the boundaries of TLS records (RFC 8446, section 5.1).
type framing struct {
	header [5]byte // the type, the version, and the length of the rest
	seen   int     // bytes of the current record
}

// advance passes over p up to the end of a record, and returns how far it came.
func (f *framing) advance(p []byte) int {
	if f.seen < len(f.header) {
		copy(f.header[f.seen:], p)
	}
	// Until the header is whole the size is wrong, but still beyond p.
	size := len(f.header) + int(binary.BigEndian.Uint16(f.header[3:]))
	n := min(len(p), size-f.seen)
	f.seen = (f.seen + n) % size
	return n
}
