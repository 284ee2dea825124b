package coding

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/fault"
)

func TestLimitIsExactAndBuffersAreTight(t *testing.T) {
	eachEncoding(t, func(t *testing.T, e encoding) {
		for _, body := range [][]byte{nil, jsonOf(1), jsonOf(64), jsonOf(4096), jsonOf(4097), make([]byte, 100_000)} {
			wire, size := e.encode(body), int64(len(body))
			for _, limit := range []int64{-1, size, size + 1} {
				got, err := e.chain().Decode(wire, limit)
				if err != nil || !bytes.Equal(got.B, body) {
					t.Fatalf("%d bytes under a limit of %d: %v", size, limit, err)
				}
				if cap(got.B) > max(64, 2*len(body)) {
					t.Errorf("%d bytes hold a buffer of %d", size, cap(got.B))
				}
			}
			if _, err := e.chain().Decode(wire, size-1); size > 0 && !errors.Is(err, fault.ErrBodyTooLarge) {
				t.Errorf("%d bytes under a limit of one less: %v", size, err)
			}
		}
	})
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestBombIsRefusedInBoundedMemory(t *testing.T) {
	for _, e := range []encoding{asGzip, asZstd} {
		bomb := bytes.Repeat(e.encode(make([]byte, 1<<20)), 4096)
		var err error
		used := allocatedBy(func() { _, err = e.chain().Decode(bomb, 1<<20) })
		if !errors.Is(err, fault.ErrBodyTooLarge) || used > 8<<20 {
			t.Errorf("%s: 4 GiB took %d bytes and gave %v", e.name, used, err)
		}
	}
}

func TestFalseGzipSizeReservesLittle(t *testing.T) {
	wire := asGzip.encode(jsonOf(1000))
	wire = slices.Concat(wire[:len(wire)-4], []byte{0xff, 0xff, 0xff, 0x7f})
	var err error
	used := allocatedBy(func() { _, err = Gzip.Decode(wire, -1) })
	if !errors.Is(err, fault.ErrProtocol) || used > 1<<20 {
		t.Errorf("took %d bytes and gave %v", used, err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, e := range encodings {
		f.Add(e.token, e.encode(jsonOf(200), []byte("x")))
		f.Add(e.token+",gzip", asGzip.encode(e.encode(jsonOf(50))))
	}
	f.Fuzz(func(t *testing.T, tokens string, wire []byte) {
		const limit = 1 << 16
		chain := chainOf(tokens)
		whole, err := chain.Decode(wire, limit)
		if err != nil {
			if !errors.Is(err, fault.ErrProtocol) && !errors.Is(err, fault.ErrBodyTooLarge) {
				t.Fatalf("unclassified error: %v", err)
			}
			return
		}
		defer buffer.Put(whole)
		if streamed, err := readAll(chain, wire); err != nil || len(streamed) > limit || !bytes.Equal(streamed, whole.B) {
			t.Fatalf("Decode gave %d bytes, and the reader %d and %v", len(whole.B), len(streamed), err)
		}
	})
}

func eachBody(b *testing.B, run func(b *testing.B, c Chain, wire []byte)) {
	for _, e := range encodings {
		for _, size := range []int{2 << 10, 2 << 20} {
			b.Run(fmt.Sprintf("%s/%dKiB", e.name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(size))
				b.ReportAllocs()
				run(b, e.chain(), e.encode(jsonOf(size)))
			})
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	eachBody(b, func(b *testing.B, c Chain, wire []byte) {
		for b.Loop() {
			buffer.Put(must(c.Decode(wire, -1)))
		}
	})
}

func BenchmarkReader(b *testing.B) {
	eachBody(b, func(b *testing.B, c Chain, wire []byte) {
		for b.Loop() {
			must(io.Copy(io.Discard, c.NewReader(bytes.NewReader(wire))))
		}
	})
}
