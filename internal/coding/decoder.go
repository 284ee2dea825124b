package coding

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"
)

// magicLen is enough bytes to recognize the start of a stream.
const magicLen = 4

// decoder gives the libraries' readers one shape. Its zero value is ready, and
// it can be started again whatever state it is in.
type decoder interface {
	// start begins a compressed stream, and returns the reader of its content.
	start(in *bufio.Reader) (io.Reader, error)
	// continues reports whether next, the first bytes behind a whole stream,
	// begin another one.
	continues(next []byte) bool
}

var formats = [...]struct {
	name       string
	newDecoder func() decoder
}{
	formatGzip:    {"gzip", func() decoder { return new(gzipDecoder) }},
	formatDeflate: {"deflate", func() decoder { return new(deflateDecoder) }},
	formatBrotli:  {"br", func() decoder { return new(brotliDecoder) }},
	formatZstd:    {"zstd", func() decoder { return new(zstdDecoder) }},
}

// beginsLike reports whether p and magic agree as far as both go.
func beginsLike(p []byte, magic string) bool {
	n := min(len(p), len(magic))
	return string(p[:n]) == magic[:n]
}

// rawDeflate reads RFC 1951's format, which has no header and no checksum.
type rawDeflate struct{ flate io.Reader }

func (d *rawDeflate) start(in *bufio.Reader) (io.Reader, error) {
	if d.flate == nil {
		d.flate = flate.NewReader(in)
	}
	return d.flate, d.flate.(flate.Resetter).Reset(in, nil)
}

// deflateDecoder reads the zlib format, which is what the coding means, and the
// raw streams that some servers send under its name.
type deflateDecoder struct {
	zlib io.Reader
	raw  rawDeflate
}

func (*deflateDecoder) continues([]byte) bool { return false }

func (d *deflateDecoder) start(in *bufio.Reader) (r io.Reader, err error) {
	header, err := in.Peek(2)
	switch {
	case err != nil:
		return nil, err
	case !isZlibHeader(header[0], header[1]):
		return d.raw.start(in)
	case d.zlib == nil:
		d.zlib, err = zlib.NewReader(in)
		return d.zlib, err
	}
	return d.zlib, d.zlib.(zlib.Resetter).Reset(in, nil)
}

// isZlibHeader checks the method, window and check bits of RFC 1950. A raw
// stream could begin so only with a stored block whose padding is not zero.
func isZlibHeader(method, flags byte) bool {
	return method&0x8f == 0x08 && (uint(method)<<8|uint(flags))%31 == 0
}

type brotliDecoder struct {
	brotli  brotli.Reader
	decoded bool // some content
}

func (d *brotliDecoder) start(in *bufio.Reader) (io.Reader, error) {
	d.decoded = false
	return d, d.brotli.Reset(in)
}

func (*brotliDecoder) continues([]byte) bool { return false }

func (d *brotliDecoder) Read(p []byte) (int, error) {
	n, err := d.brotli.Read(p)
	d.decoded = d.decoded || n > 0
	// A single byte such as "3" is a whole, empty stream. If more follows it,
	// the body is far more likely text under the wrong label.
	if err != nil && d.decoded && errors.Is(err, errBehindBrotli()) {
		err = io.EOF
	}
	return n, err
}

// errBehindBrotli is the library's error for bytes behind a whole stream, which
// it does not export.
var errBehindBrotli = sync.OnceValue(func() error {
	const emptyStream = "\x06"
	_, err := io.ReadAll(brotli.NewReader(strings.NewReader(emptyStream + "\n")))
	return err
})
