package coding

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the largest window that RFC 9659 allows in HTTP.
const maxZstdWindow = 8 << 20

// The layout of a frame (RFC 8878, section 3.1).
const (
	zstdMagic          = "\x28\xb5\x2f\xfd"
	zstdSkippable      = 0x50 // the high half of a skippable frame's first byte
	zstdSkippableMagic = "\x2a\x4d\x18"
	zstdBlockHeaderLen = 3
	zstdRunLengthBlock = 1
	zstdChecksumLen    = 4
)

// zstdDecoder reads one frame.
type zstdDecoder struct {
	zstd  *zstd.Decoder
	frame zstdFrame
}

func (d *zstdDecoder) start(in *bufio.Reader) (r io.Reader, err error) {
	if err := d.frame.start(in); err != nil {
		return nil, err
	}
	if d.zstd != nil {
		return d.zstd, d.zstd.Reset(&d.frame)
	}
	// A concurrency of one starts no goroutine, so the decoder needs no Close.
	d.zstd, err = zstd.NewReader(&d.frame, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return d.zstd, err
}

func (*zstdDecoder) continues(next []byte) bool {
	return beginsLike(next, zstdMagic) || next[0]&0xf0 == zstdSkippable && beginsLike(next[1:], zstdSkippableMagic)
}

// zstdFrame passes on one frame and then ends. The library would go on to the
// next, and its errors do not tell a damaged frame from bytes behind a whole one.
type zstdFrame struct {
	in      *bufio.Reader
	header  zstd.Header
	left    int64 // of the header or the block
	hasNext bool  // another block follows
}

func (f *zstdFrame) start(in *bufio.Reader) error {
	// Peeking at the longest header could wait for bytes that are not sent yet.
	for size := 1; ; {
		_, err := in.Peek(size)
		if err != nil {
			return err
		}
		arrived, _ := in.Peek(in.Buffered())
		err = f.header.Decode(arrived)
		if !errors.Is(err, io.ErrUnexpectedEOF) {
			f.in, f.left, f.hasNext = in, int64(f.header.HeaderSize)+int64(f.header.SkippableSize), !f.header.Skippable
			return err
		}
		size = len(arrived) + 1
	}
}

func (f *zstdFrame) Read(p []byte) (int, error) {
	if f.left == 0 {
		if err := f.nextBlock(); err != nil {
			return 0, err
		}
	}
	n, err := f.in.Read(p[:min(int64(len(p)), f.left)])
	f.left -= int64(n)
	if err != nil {
		err = io.ErrUnexpectedEOF // the layer knows of any other cause
	}
	return n, err
}

func (f *zstdFrame) nextBlock() error {
	if !f.hasNext {
		return io.EOF
	}
	p, err := f.in.Peek(zstdBlockHeaderLen)
	if err != nil {
		return io.ErrUnexpectedEOF
	}
	header := int64(p[0]) | int64(p[1])<<8 | int64(p[2])<<16
	last, kind, size := header&1 != 0, header>>1&3, header>>3
	if kind == zstdRunLengthBlock {
		size = 1
	}
	if last && f.header.HasCheckSum {
		size += zstdChecksumLen
	}
	f.left, f.hasNext = zstdBlockHeaderLen+size, !last
	return nil
}
