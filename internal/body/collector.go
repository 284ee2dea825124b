package body

import "github.com/asynchttp/asynchttp/internal/buffer"

const (
	// A buffer is sized by the announced length only as far as the bytes received
	// make that believable: trustedLength at first, then trustFactor times them. It
	// grows in steps of that factor which end at the length, so little is copied.
	trustedLength = 64 << 10
	trustFactor   = 32

	// minSpace is the least that is worth reading straight into a buffer.
	minSpace = 4 << 10
)

// Collector gathers bytes in one pooled buffer. The zero value expects none.
type Collector struct {
	Buffer *buffer.Buffer // nil while it is empty
	Expect int64          // the length that was announced, or codec.UnknownLength
}

// Len returns the bytes that c holds.
func (c *Collector) Len() int {
	if c.Buffer == nil {
		return 0
	}
	return len(c.Buffer.B)
}

// Space returns the unused end of the buffer. Bytes that are read into it and
// then passed to Write are not copied.
func (c *Collector) Space() []byte {
	if c.Buffer == nil || cap(c.Buffer.B)-len(c.Buffer.B) < minSpace {
		return nil
	}
	return c.Buffer.B[len(c.Buffer.B):cap(c.Buffer.B)]
}

// Write adds p.
func (c *Collector) Write(p []byte) {
	if len(p) == 0 {
		return
	}
	held := c.Len()
	size := held + len(p)
	if c.Buffer == nil || size > cap(c.Buffer.B) {
		c.Buffer = buffer.Grow(c.Buffer, c.roomFor(size))
	}
	c.Buffer.B = c.Buffer.B[:size]
	place(c.Buffer.B[held:], p)
}

func (c *Collector) roomFor(size int) int {
	if c.Expect < int64(size) {
		return max(size, 2*c.Len())
	}
	want := c.Expect
	for want > max(trustedLength, trustFactor*int64(size)) {
		want = (want + trustFactor - 1) / trustFactor
	}
	return max(int(want), size)
}

// Take hands over the buffer, which may be nil, and leaves c empty.
func (c *Collector) Take() (b *buffer.Buffer) {
	b, c.Buffer = c.Buffer, nil
	return b
}

// place is copy, unless p came from a Space method and so is there already.
func place(dst, p []byte) int {
	if len(p) > 0 && &dst[0] == &p[0] {
		return len(p)
	}
	return copy(dst, p)
}
