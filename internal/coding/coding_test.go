package coding

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1")) // a default: the command line is parsed later
	goleak.VerifyTestMain(m)
}

type compressor interface {
	io.WriteCloser
	Flush() error
}

// encoding is one way for a server to encode a body.
type encoding struct {
	name, token string
	newWriter   func(io.Writer) compressor
}

var (
	asGzip   = encoding{"gzip", "gzip", func(w io.Writer) compressor { return gzip.NewWriter(w) }}
	asZlib   = encoding{"zlib", "deflate", func(w io.Writer) compressor { return zlib.NewWriter(w) }}
	asRaw    = encoding{"raw", "deflate", func(w io.Writer) compressor { return must(flate.NewWriter(w, 6)) }}
	asBrotli = encoding{"br", "br", func(w io.Writer) compressor { return brotli.NewWriterLevel(w, 2) }}
	asZstd   = zstdWithWindow(1 << 17)

	encodings = []encoding{asGzip, asZlib, asRaw, asBrotli, asZstd}
)

func zstdWithWindow(size int) encoding {
	return encoding{"zstd", "zstd", func(w io.Writer) compressor {
		return must(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(size), zstd.WithEncoderLevel(zstd.SpeedFastest)))
	}}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func chainOf(value string) Chain { return Parse(field.NewList("Content-Encoding", value)) }

func (e encoding) chain() Chain { return chainOf(e.token) }

// encode compresses the parts, with a flush between each two.
func (e encoding) encode(parts ...[]byte) []byte {
	var out bytes.Buffer
	w := e.newWriter(&out)
	for i, part := range parts {
		if i > 0 {
			must(0, w.Flush())
		}
		must(w.Write(part))
	}
	return must(&out, w.Close()).Bytes()
}

func eachEncoding(t *testing.T, test func(*testing.T, encoding)) {
	for _, e := range encodings {
		t.Run(e.name, func(t *testing.T) { test(t, e) })
	}
}

// jsonOf returns size bytes that compress as an API's answer does.
func jsonOf(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, `{"id":%d,"name":"user-%x","active":%t,"score":%.2f,"tags":["alpha","beta"]},`,
			random.IntN(1e6), random.Uint32(), random.IntN(2) == 0, random.Float64())
	}
	return text[:size]
}

func isTruncation(err error) bool {
	return errors.Is(err, fault.ErrProtocol) && errors.Is(err, io.ErrUnexpectedEOF)
}

func TestParseListsKnownCodingsOrNone(t *testing.T) {
	stack := func(applied ...format) (c Chain) {
		for _, f := range applied {
			c = c<<formatBits | Chain(f)
		}
		return c
	}
	for _, tc := range []struct {
		values []string
		want   Chain
	}{
		{nil, 0},
		{[]string{""}, 0},
		{[]string{"identity"}, 0},
		{[]string{"GZip"}, Gzip},
		{[]string{"x-gzip"}, Gzip},
		{[]string{" ,Identity,\tgzip , "}, Gzip},
		{[]string{"deflate, br", "zstd"}, stack(formatDeflate, formatBrotli, formatZstd)},
		{[]string{"gzip, gzip", "gzip, gzip"}, 0},
		{[]string{"gzip", "compress"}, 0},
		{[]string{"aes128gcm, gzip"}, 0},
		{[]string{"zſtd"}, 0},
	} {
		h := field.NewList("Accept-Encoding", "br")
		for _, value := range tc.values {
			h.Add("content-ENCODING", value)
		}
		var got Chain
		if allocs := testing.AllocsPerRun(10, func() { got = Parse(h) }); got != tc.want || allocs != 0 {
			t.Errorf("Parse(%q) = %#x with %v allocations, want %#x with none", tc.values, got, allocs, tc.want)
		}
	}
}
