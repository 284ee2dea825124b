package http1

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

func TestMain(m *testing.M) {
	// A default: the command line is parsed later.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

const (
	ok      = "HTTP/1.1 200 OK\r\n"
	empty   = "Content-Length: 0\r\n\r\n"
	chunked = ok + "Transfer-Encoding: chunked\r\n\r\n"
)

var get = codec.Request{Method: "GET"}

// outcome is all that a Parser made of a connection's bytes.
type outcome struct {
	interim                     string // the statuses
	status                      int
	proto, reason               string
	header, trailer, body, rest string
	length                      int64
	encoded, reusable           bool
	keepAlive                   time.Duration
	err                         error
}

func flatten(h field.List) string {
	var fields []string
	for name, value := range h.All() {
		fields = append(fields, name+"="+value)
	}
	return strings.Join(fields, "|")
}

// parse feeds the pieces and then closes the connection. It wipes each piece
// after use, to expose a parser that retains its input.
func parse(t interface{ Fatalf(string, ...any) }, r codec.Request, limit int64, pieces ...string) (o outcome) {
	var p Parser
	p.Reset(&r, limit)
	defer p.Release()
	var body []byte
	var head codec.Response
	ev := NeedMore
	for _, piece := range pieces {
		buf := []byte(piece)
		for in := buf; o.err == nil; {
			var data []byte
			ev, data, in, o.err = p.Next(in)
			body = append(body, data...)
			if (ev == Data) != (len(data) > 0) || ev == NeedMore && len(in) > 0 {
				t.Fatalf("event %d has %d bytes of data and leaves %d", ev, len(data), len(in))
			}
			if ev != NeedMore && p.partial != nil {
				t.Fatalf("a buffer is held at event %d", ev)
			}
			if ev == NeedMore || ev == End {
				o.rest += string(in)
				break
			}
			switch ev {
			case Interim:
				o.interim += fmt.Sprint(p.Head().Status, " ")
			case Head:
				head = *p.Head()
			}
		}
		if string(buf) != piece {
			t.Fatalf("the input was changed")
		}
		clear(buf)
	}
	if o.err == nil && ev != End {
		o.err = p.Finish()
	}
	o.status, o.proto, o.reason, o.length, o.encoded = head.Status, head.Proto, head.Reason, head.Length, head.Encoded
	o.header, o.trailer, o.body = flatten(head.Header), flatten(p.Trailer()), string(body)
	o.reusable, o.keepAlive = p.Reusable(), p.KeepAlive()
	return o
}

func bytewise(wire string) []string {
	pieces := make([]string, len(wire))
	for i := range pieces {
		pieces[i] = wire[i : i+1]
	}
	return pieces
}

// parseEveryWay parses wire whole, byte by byte and split at every offset, and
// returns the outcome that they must all have.
func parseEveryWay(t *testing.T, r codec.Request, limit int64, wire string) outcome {
	t.Helper()
	whole := parse(t, r, limit, wire)
	if got := parse(t, r, limit, bytewise(wire)...); got != whole {
		t.Fatalf("%.200q\nbyte by byte: %+v\nwhole: %+v", wire, got, whole)
	}
	for i := range len(wire) + 1 {
		if got := parse(t, r, limit, wire[:i], wire[i:]); got != whole {
			t.Fatalf("%.200q\nsplit at %d: %+v\nwhole: %+v", wire, i, got, whole)
		}
	}
	return whole
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func TestRequestsAreFramedByTheirLength(t *testing.T) {
	for want, r := range map[string]codec.Request{
		"GET /a?b HTTP/1.1\r\nHost: h.test\r\nx-a: 1\r\nx-a: \r\nUser-Agent: u\r\n\r\n": {
			Method: "GET", Target: "/a?b", Header: field.NewList("x-a", "1", "x-a", ""), Added: field.NewList("User-Agent", "u"),
		},
		"POST / HTTP/1.1\r\nHost: h.test\r\nContent-Length: 0\r\n\r\n":         {Method: "POST", Target: "/"},
		"GET / HTTP/1.1\r\nHost: h.test\r\nContent-Length: 8589934592\r\n\r\n": {Method: "GET", Target: "/", Length: 8 << 30},
		"PUT / HTTP/1.1\r\nHost: h.test\r\nTransfer-Encoding: chunked\r\n\r\n": {Method: "PUT", Target: "/", Length: codec.UnknownLength},
	} {
		r.Authority = "h.test"
		if got := AppendRequest([]byte("|"), &r); string(got) != "|"+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyTheLastChunkEndsABody(t *testing.T) {
	data := bytes.Repeat([]byte("x"), 26)
	got := AppendLastChunk(AppendChunk(AppendChunk(nil, data), nil), field.NewList("X-Sum", "1"))
	if want := "1a\r\n" + string(data) + "\r\n0\r\nX-Sum: 1\r\n\r\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
