package coding

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/asynchttp/asynchttp/internal/fault"
)

func readAll(c Chain, src []byte) ([]byte, error) {
	return io.ReadAll(c.NewReader(bytes.NewReader(src)))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestEveryOfferedCodingIsKnown(t *testing.T) {
	for token := range strings.SplitSeq(Offer, ",") {
		if chainOf(token) == 0 {
			t.Errorf("%q is offered but unknown", token)
		}
	}
}

func TestStackedCodingsAreUndoneHoweverTheyArrive(t *testing.T) {
	text := jsonOf(70_000)
	rapid.Check(t, func(t *rapid.T) {
		body := text[:rapid.IntRange(0, len(text)).Draw(t, "size")]
		wire, tokens := body, ""
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(encodings)-1), 0, maxStacked).Draw(t, "stack") {
			wire, tokens = encodings[i].encode(wire), tokens+","+encodings[i].token
		}
		var src io.Reader = bytes.NewReader(wire)
		if rapid.Bool().Draw(t, "byte by byte") {
			src = iotest.OneByteReader(src)
		}
		if rapid.Bool().Draw(t, "EOF with data") {
			src = iotest.DataErrReader(src)
		}
		if got, err := io.ReadAll(chainOf(tokens).NewReader(src)); err != nil || !bytes.Equal(got, body) {
			t.Fatalf("read %d of %d bytes: %v", len(got), len(body), err)
		}
	})
}

func TestReaderKeepsTheReaderContract(t *testing.T) {
	body := jsonOf(40_000)
	eachEncoding(t, func(t *testing.T, e encoding) {
		if err := iotest.TestReader(e.chain().NewReader(bytes.NewReader(e.encode(body))), body); err != nil {
			t.Error(err)
		}
	})
}

func TestEmptySourceIsAnEmptyBody(t *testing.T) {
	for _, tokens := range []string{"gzip", "deflate", "br", "zstd", "gzip, br"} {
		if got, err := readAll(chainOf(tokens), nil); len(got) != 0 || err != nil {
			t.Errorf("%s: got %q, %v", tokens, got, err)
		}
	}
}

func TestSourceIsUntouchedBeforeReadAndAfterClose(t *testing.T) {
	r := Gzip.NewReader(readerFunc(func([]byte) (int, error) {
		t.Error("the source was read")
		return 0, io.EOF
	}))
	must(0, errors.Join(r.Close(), r.Close()))
	if _, err := r.Read(make([]byte, 1)); !errors.Is(err, errClosed) {
		t.Errorf("Read after Close: %v", err)
	}
}

func TestEveryCutIsAnError(t *testing.T) {
	eachEncoding(t, func(t *testing.T, e encoding) {
		wire := e.encode(jsonOf(300), []byte("x"), jsonOf(100))
		for cut := 1; cut < len(wire); cut++ {
			if _, err := readAll(e.chain(), wire[:cut]); !isTruncation(err) {
				t.Errorf("cut at %d of %d: %v", cut, len(wire), err)
			}
		}
	})
}

func TestMembersAndFramesAreJoined(t *testing.T) {
	for _, e := range []encoding{asGzip, asZstd} {
		first := e.encode([]byte("one,"))
		wire := slices.Concat(first, e.encode([]byte("two")))
		if got, err := readAll(e.chain(), wire); string(got) != "one,two" || err != nil {
			t.Errorf("%s: got %q, %v", e.name, got, err)
		}
		for cut := len(first) + 1; cut < len(wire); cut++ {
			if _, err := readAll(e.chain(), wire[:cut]); !isTruncation(err) {
				t.Errorf("%s: cut %d bytes into the second: %v", e.name, cut-len(first), err)
			}
		}
	}
}

func TestCorruptDataIsAProtocolErrorAndSpoilsNoDecoder(t *testing.T) {
	body := jsonOf(500)
	eachEncoding(t, func(t *testing.T, e encoding) {
		wire := e.encode(body)
		bad := map[string][]byte{
			"garbage":      bytes.Repeat([]byte{0xff}, 64),
			"endless tail": slices.Concat(wire, make([]byte, 2*maxIgnored)),
		}
		if e.name != asRaw.name && e.name != asBrotli.name {
			bad["wrong checksum"] = slices.Concat(wire[:len(wire)-1], []byte{^wire[len(wire)-1]})
		}
		for name, src := range bad {
			if _, err := readAll(e.chain(), src); !errors.Is(err, fault.ErrProtocol) || errors.Is(err, io.EOF) {
				t.Errorf("%s: %v", name, err)
			}
			if got, err := readAll(e.chain(), wire); err != nil || !bytes.Equal(got, body) {
				t.Errorf("after %s: %v", name, err)
			}
		}
	})
}

func TestBytesBehindAWholeStreamAreIgnored(t *testing.T) {
	eachEncoding(t, func(t *testing.T, e encoding) {
		for _, body := range [][]byte{jsonOf(1), jsonOf(200_000), make([]byte, 300_000)} {
			for _, tail := range []string{"\n", "\r\n", "<!-- served in 3 ms -->", string(make([]byte, 100_000))} {
				wire := slices.Concat(e.encode(body), []byte(tail))
				for _, src := range []io.Reader{bytes.NewReader(wire), iotest.OneByteReader(bytes.NewReader(wire))} {
					if got, err := io.ReadAll(e.chain().NewReader(src)); err != nil || !bytes.Equal(got, body) {
						t.Errorf("%d bytes and %.20q: read %d, %v", len(body), tail, len(got), err)
					}
				}
			}
		}
	})
}

func TestTextThatBeginsLikeAnEmptyBrotliStreamIsNoEmptyBody(t *testing.T) {
	if _, err := readAll(asBrotli.chain(), []byte("3 items")); !errors.Is(err, fault.ErrProtocol) {
		t.Errorf("got %v", err)
	}
}

func TestAGzipHeaderMayHoldLongFields(t *testing.T) {
	withFields := func(size int) []byte {
		var wire bytes.Buffer
		w := gzip.NewWriter(&wire)
		w.Name, w.Comment, w.Extra = strings.Repeat("n", size), strings.Repeat("c", size), make([]byte, min(size, 60_000))
		must(w.Write([]byte("text")))
		return must(&wire, w.Close()).Bytes()
	}
	for _, size := range []int{1, 600, 100_000} {
		if got, err := readAll(Gzip, withFields(size)); string(got) != "text" || err != nil {
			t.Errorf("fields of %d bytes: got %q, %v", size, got, err)
		}
	}
	wire := withFields(3)
	for cut := 1; cut < len(wire); cut++ {
		if _, err := readAll(Gzip, wire[:cut]); !isTruncation(err) {
			t.Errorf("cut at %d: %v", cut, err)
		}
	}
	if _, err := readAll(Gzip, withFields(maxIgnored)); !errors.Is(err, errTooMuchIgnored) {
		t.Errorf("fields past the limit: %v", err)
	}
}

func TestSkippableZstdFramesAreSkipped(t *testing.T) {
	skippable := []byte("\x53\x2a\x4d\x18\x02\x00\x00\x00hi")
	wire := slices.Concat(skippable, asZstd.encode([]byte("one,")), skippable, asZstd.encode([]byte("two")))
	if got, err := readAll(asZstd.chain(), wire); string(got) != "one,two" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestClosingMidwaySpoilsNoDecoder(t *testing.T) {
	body := jsonOf(200_000)
	eachEncoding(t, func(t *testing.T, e encoding) {
		wire := e.encode(body)
		r := e.chain().NewReader(bytes.NewReader(wire))
		must(r.Read(make([]byte, 10)))
		must(0, r.Close())
		if got, err := readAll(e.chain(), wire); err != nil || !bytes.Equal(got, body) {
			t.Errorf("read %d bytes: %v", len(got), err)
		}
	})
}

// The last cut is behind the whole stream, where a bad trailer would show.
func TestSourceErrorsPassThroughUnchanged(t *testing.T) {
	eachEncoding(t, func(t *testing.T, e encoding) {
		wire := e.encode(jsonOf(200))
		for _, want := range []error{errors.New("reset"), io.ErrUnexpectedEOF, fmt.Errorf("tls: %w", io.EOF)} {
			for cut := range len(wire) + 1 {
				src := io.MultiReader(bytes.NewReader(wire[:cut]), iotest.ErrReader(want))
				if _, err := io.ReadAll(e.chain().NewReader(src)); err != want { //nolint:errorlint // must be the same value
					t.Fatalf("cut at %d of %d: got %v, want %v", cut, len(wire), err, want)
				}
			}
		}
	})
}

func TestFlushedBytesArriveWithoutWaitingForMore(t *testing.T) {
	eachEncoding(t, func(t *testing.T, e encoding) {
		var wire bytes.Buffer
		w := e.newWriter(&wire)
		r := e.chain().NewReader(readerFunc(func(p []byte) (int, error) {
			if wire.Len() == 0 {
				t.Fatal("the reader waits for bytes that are not sent yet")
			}
			return wire.Read(p)
		}))
		defer r.Close()
		for i, size := range []int{1, 20, 3000, 40_000, 7, 200_000, 50} {
			event := jsonOf(size)
			must(w.Write(event))
			if i < 6 {
				must(0, w.Flush())
			} else {
				must(0, w.Close())
			}
			got := make([]byte, size+512) // so that small events fit one Read, and large ones do not
			if n, err := io.ReadAtLeast(iotest.HalfReader(r), got, size); err != nil || !bytes.Equal(got[:n], event) {
				t.Fatalf("event %d: %d bytes, %v", i, n, err)
			}
		}
	})
}

func TestZstdWindowIsLimitedTo8MiB(t *testing.T) {
	for window, allowed := range map[int]bool{8 << 20: true, 16 << 20: false} {
		_, err := readAll(asZstd.chain(), zstdWithWindow(window).encode([]byte("a"), []byte("b")))
		if allowed != (err == nil) || !allowed && !errors.Is(err, fault.ErrProtocol) {
			t.Errorf("window of %d: %v", window, err)
		}
	}
}

func TestStackedPaddingIsRefused(t *testing.T) {
	emptyBlocks := bytes.Repeat([]byte{0, 0, 0, 0xff, 0xff}, 1<<20)
	if _, err := readAll(chainOf("deflate, zstd"), asZstd.encode(emptyBlocks)); !errors.Is(err, errOverhead) {
		t.Errorf("got %v", err)
	}
}
