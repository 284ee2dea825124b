package http1

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp/internal/fault"
)

func TestTheHeadLimitIsExact(t *testing.T) {
	trailer := "X-Long: " + strings.Repeat("v", 80) + "\r\n\r\n"
	for _, tc := range []struct{ before, counted, after string }{
		{"", ok + "Content-Length: 5\r\n\r\n", "hello"},
		{"", "HTTP/1.1 103\r\nLink: </a>\r\n\r\nHTTP/1.1 100\r\n\r\n" + ok + empty, ""},
		{chunked + "0\r\n", trailer, "next"},
	} {
		wire, size := tc.before+tc.counted+tc.after, int64(len(tc.counted))
		if got := parseEveryWay(t, get, size, wire); got.err != nil {
			t.Errorf("%q at the limit: %v", wire, got.err)
		}
		for _, limit := range []int64{size - 1, size / 2, 0} {
			if got := parseEveryWay(t, get, limit, wire); !errors.Is(got.err, fault.ErrHeaderTooLarge) {
				t.Errorf("%q under a limit of %d: %v", wire, limit, got.err)
			}
		}
	}
}

func TestEndlessInputIsRefused(t *testing.T) {
	const limit = 256 << 10
	for _, tc := range []struct {
		start, repeat string
		limit         int64
		want          error
	}{
		{"", "\r\n", -1, errNotHTTP},
		{"HTTP/1.1", " ", limit, fault.ErrHeaderTooLarge},
		{"HTTP/1.1 200 ", "K", limit, fault.ErrHeaderTooLarge},
		{ok, "A: 1\r\n", limit, fault.ErrHeaderTooLarge},
		{ok + "A: 1\r\n", " 1\r\n", limit, fault.ErrHeaderTooLarge},
		{"", "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", limit, fault.ErrHeaderTooLarge},
		{"", "HTTP/1.1 100\r\n\r\n", -1, errTooManyInterim},
		{chunked, "0", -1, errChunkLineTooLong},
		{chunked + "1", " ", -1, errChunkLineTooLong},
		{chunked + "1;", "x", -1, errChunkLineTooLong},
		{chunked, "1;" + strings.Repeat("x", 1000) + "\r\na\r\n", -1, errChunkLineTooLong},
		{chunked + "0\r\n", "A: 1\r\n", limit, fault.ErrHeaderTooLarge},
	} {
		block := strings.Repeat(tc.repeat, 1+1000/len(tc.repeat))
		pieces := append([]string{tc.start}, slices.Repeat([]string{block}, 300)...)
		if got := parse(t, get, tc.limit, pieces...); !errors.Is(got.err, tc.want) {
			t.Errorf("%q, then %.20q without end: %v", tc.start, tc.repeat, got.err)
		}
	}
}

func TestChunkExtensionsWithinTheirAllowancePass(t *testing.T) {
	longest := "1;" + strings.Repeat("x", maxChunkLine-2) + "\r\na\r\n"
	signed := "1;chunk-signature=" + strings.Repeat("f", 144) + "\r\na\r\n"
	if got := parse(t, get, -1, chunked+longest+strings.Repeat(signed, 1000)+"0\r\n\r\n"); got.err != nil || len(got.body) != 1001 {
		t.Errorf("%d bytes: %v", len(got.body), got.err)
	}
}

// Quadratic work on these would take minutes.
func TestLargeHeadsArriveOneByteAtATime(t *testing.T) {
	const n = 100_000
	for fields, want := range map[string]string{
		"A: " + strings.Repeat("v", n) + crlf: "A=" + strings.Repeat("v", n),
		"A: v\n" + strings.Repeat(" v\n", n):  "A=v" + strings.Repeat(" v", n),
		"A:\n" + strings.Repeat("A:\n", n):    "A=" + strings.Repeat("|A=", n),
	} {
		if got := parse(t, get, -1, bytewise(ok+fields+crlf)...); got.err != nil || got.header != want {
			t.Errorf("%.20q: %d bytes of header, %v", fields, len(got.header), got.err)
		}
	}
}
