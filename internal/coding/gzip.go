package coding

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/gzip"
)

// The layout of a member's header (RFC 1952, section 2.3).
const (
	gzipMagic     = "\x1f\x8b"
	gzipMethod    = "\x08"
	gzipFixedLen  = 10
	gzipHeaderCRC = 0x02
	gzipExtra     = 0x04
	gzipName      = 0x08
	gzipComment   = 0x10
	gzipReserved  = 0xe0
)

// gzipDecoder reads one member. It stands in for gzip.Reader, which refuses a
// name or a comment of more than 511 bytes.
type gzipDecoder struct {
	in      *bufio.Reader
	deflate rawDeflate
	content io.Reader
	crc     uint32
	size    uint32
}

func (d *gzipDecoder) start(in *bufio.Reader) (r io.Reader, err error) {
	if err := skipGzipHeader(in); err != nil {
		return nil, err
	}
	d.in, d.crc, d.size = in, 0, 0
	d.content, err = d.deflate.start(in)
	return d, err
}

func (*gzipDecoder) continues(next []byte) bool { return beginsLike(next, gzipMagic) }

func (d *gzipDecoder) Read(p []byte) (int, error) {
	n, err := d.content.Read(p)
	d.crc, d.size = crc32.Update(d.crc, crc32.IEEETable, p[:n]), d.size+uint32(n)
	if err != io.EOF { //nolint:errorlint // only io.EOF itself is a clean end
		return n, err
	}
	trailer, err := take(d.in, 8)
	switch {
	case err != nil:
		return n, err
	case binary.LittleEndian.Uint32(trailer) != d.crc || binary.LittleEndian.Uint32(trailer[4:]) != d.size:
		return n, gzip.ErrChecksum
	}
	return n, io.EOF
}

func skipGzipHeader(in *bufio.Reader) error {
	fixed, err := take(in, gzipFixedLen)
	if err != nil {
		return err
	}
	flags := fixed[len(gzipMagic+gzipMethod)]
	if !bytes.HasPrefix(fixed, []byte(gzipMagic+gzipMethod)) || flags&gzipReserved != 0 {
		return gzip.ErrHeader
	}
	if flags&gzipExtra != 0 {
		size, err := take(in, 2)
		if err != nil {
			return err
		}
		if _, err := in.Discard(int(binary.LittleEndian.Uint16(size))); err != nil {
			return err
		}
	}
	for _, text := range [...]byte{gzipName, gzipComment} {
		if flags&text == 0 {
			continue
		}
		if err := skipText(in); err != nil {
			return err
		}
	}
	if flags&gzipHeaderCRC != 0 { // it guards nothing that we use
		_, err = take(in, 2)
	}
	return err
}

// skipText skips a string that ends in NUL.
func skipText(in *bufio.Reader) error {
	for range maxIgnored {
		if c, err := in.ReadByte(); err != nil || c == 0 {
			return err
		}
	}
	return errTooMuchIgnored
}

// take returns the next n bytes, which are valid until the next read.
func take(in *bufio.Reader, n int) ([]byte, error) {
	p, err := in.Peek(n)
	if err != nil {
		return nil, io.ErrUnexpectedEOF // the layer knows of any other cause
	}
	_, err = in.Discard(n)
	return p, err
}
