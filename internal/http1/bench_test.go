package http1

import (
	"fmt"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

const nginxFields = ok +
	"Server: nginx/1.22.1\r\n" +
	"Date: Sat, 02 Jan 2027 16:24:18 GMT\r\n" +
	"Content-Type: text/plain\r\n" +
	"Content-Length: 13\r\n" +
	"Last-Modified: Sat, 02 Jan 2027 16:20:00 GMT\r\n" +
	"Connection: keep-alive\r\n" +
	"ETag: \"6b37d2a0-d\"\r\n" +
	"Accept-Ranges: bytes\r\n"

var samples = []struct{ name, wire string }{
	{"8 fields", nginxFields + "\r\nHello, world!"},
	{"30 fields", nginxFields + strings.Repeat("X-Request-Trace-Id: 4bf92f3577b34da6a3ce929d0e0e4736\r\n", 22) + "\r\nHello, world!"},
	{"16 chunks", chunked + strings.Repeat("100\r\n"+strings.Repeat("x", 256)+crlf, 16) + "0\r\n\r\n"},
}

// consume parses one response that arrives step bytes at a time.
func consume(tb testing.TB, p *Parser, wire []byte, step int) {
	p.Reset(&get, -1)
	var in []byte
	var err error
	for ev := NeedMore; ev != End; {
		if ev == NeedMore {
			n := min(step, len(wire))
			in, wire = wire[:n], wire[n:]
		}
		if ev, _, in, err = p.Next(in); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestAResponseCostsOneAllocation(t *testing.T) {
	var p Parser
	for _, sample := range samples {
		wire := []byte(sample.wire)
		if got := testing.AllocsPerRun(1000, func() { consume(t, &p, wire, len(wire)) }); got != 1 {
			t.Errorf("%s: %v allocations", sample.name, got)
		}
	}
}

func benchmarkParse(b *testing.B, name string, wire []byte, step int) {
	b.Run(name, func(b *testing.B) {
		b.SetBytes(int64(len(wire)))
		b.ReportAllocs()
		var p Parser
		for b.Loop() {
			consume(b, &p, wire, step)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, sample := range samples {
		benchmarkParse(b, sample.name, []byte(sample.wire), len(sample.wire))
	}
}

func BenchmarkByteByByte(b *testing.B) {
	for _, fields := range []int{100, 1000, 10_000} {
		benchmarkParse(b, fmt.Sprint(fields, " fields"), []byte(ok+strings.Repeat("X-Name: some value\r\n", fields)+empty), 1)
	}
}

func BenchmarkAppendRequest(b *testing.B) {
	r := codec.Request{
		Method: "GET", Authority: "api.example.test", Target: "/v1/items/12345?fields=name",
		Header: field.NewList("Accept", "application/json", "X-Request-Id", "4bf92f3577b34da6"),
		Added:  field.NewList("User-Agent", "asynchttp", "Accept-Encoding", "gzip, deflate, br, zstd"),
	}
	b.ReportAllocs()
	var dst []byte
	for b.Loop() {
		dst = AppendRequest(dst[:0], &r)
	}
}
