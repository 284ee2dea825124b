package coding

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/fault"
)

const (
	// usualRatio is about how far text compresses.
	usualRatio = 4
	// maxHintedRatio bounds the memory that a size is trusted for, since it is
	// only the sender's word until the data bears it out.
	maxHintedRatio = 64
)

// Decode returns src with c's codings undone, in a buffer of at most twice its
// size that the caller owns. It fails as NewReader's reader does, or with
// fault.ErrBodyTooLarge as soon as the body passes limit, unless that is
// negative.
func (c Chain) Decode(src []byte, limit int64) (*buffer.Buffer, error) {
	if limit < 0 || limit > math.MaxInt {
		limit = math.MaxInt
	}
	d := &decoding{limit: int(limit)}
	d.src.Reset(src)
	d.reader = reader{pending: c, top: &d.src}
	defer d.reader.Close()

	d.body = buffer.Get(int(min(c.sizeHint(src), limit)))
	for {
		if err := d.readMore(); err == io.EOF { //nolint:errorlint // only io.EOF itself is a clean end
			return fit(d.body), nil
		} else if err != nil {
			buffer.Put(d.body)
			return nil, err
		}
	}
}

// decoding gathers what one Decode needs into one allocation.
type decoding struct {
	src    bytes.Reader
	reader reader
	body   *buffer.Buffer
	limit  int
	probe  [1]byte
}

func (d *decoding) readMore() error {
	size := len(d.body.B)
	if room := d.body.B[size:min(cap(d.body.B), d.limit)]; len(room) > 0 {
		n, err := d.reader.Read(room)
		d.body.B = d.body.B[:size+n]
		return err
	}
	// A body that fills its buffer exactly must not double it to find its end.
	n, err := d.reader.Read(d.probe[:])
	if n == 0 {
		return err
	}
	if size == d.limit {
		return fault.ErrBodyTooLarge
	}
	d.body = buffer.Grow(d.body, size+min(size, d.limit-size))
	d.body.B = append(d.body.B, d.probe[0])
	return err
}

// sizeHint guesses the size of the body. gzip ends with it (RFC 1952, ISIZE).
func (c Chain) sizeHint(src []byte) int64 {
	const isizeLen = 4
	if c != Gzip || len(src) < isizeLen {
		return usualRatio * int64(len(src))
	}
	return min(int64(binary.LittleEndian.Uint32(src[len(src)-isizeLen:])), maxHintedRatio*int64(len(src)))
}

// fit moves b's bytes to a smaller buffer if the guess was far too high.
func fit(b *buffer.Buffer) *buffer.Buffer {
	if 2*len(b.B) >= cap(b.B) {
		return b
	}
	defer buffer.Put(b)
	return buffer.Append(nil, b.B)
}
