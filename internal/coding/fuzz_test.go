package coding

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/iotest"

	"github.com/asynchttp/asynchttp/internal/fault"
)

func FuzzDecode(f *testing.F) {
	for _, e := range encodings {
		f.Add(e.token, e.encode(jsonOf(200), []byte("x")))
		f.Add(e.token+",gzip", asGzip.encode(e.encode(jsonOf(50))))
	}
	f.Fuzz(func(t *testing.T, tokens string, wire []byte) {
		decode := func(src io.Reader) ([]byte, error) {
			r := chainOf(tokens).NewReader(src)
			defer r.Close()
			body, err := io.ReadAll(io.LimitReader(r, 1<<16))
			if err != nil && !errors.Is(err, fault.ErrProtocol) {
				t.Fatalf("unclassified error: %v", err)
			}
			return body, err
		}
		whole, wholeErr := decode(bytes.NewReader(wire))
		split, splitErr := decode(iotest.OneByteReader(bytes.NewReader(wire)))
		if wholeErr == nil && splitErr == nil && !bytes.Equal(whole, split) {
			t.Fatalf("%d bytes in one piece, and %d byte by byte", len(whole), len(split))
		}
	})
}

func BenchmarkReader(b *testing.B) {
	for _, e := range encodings {
		for _, size := range []int{2 << 10, 2 << 20} {
			b.Run(fmt.Sprintf("%s/%dKiB", e.name, size>>10), func(b *testing.B) {
				chain, wire := e.chain(), e.encode(jsonOf(size))
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					must(io.Copy(io.Discard, chain.NewReader(bytes.NewReader(wire))))
				}
			})
		}
	}
}
