package http1

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
)

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

var extensionField = rapid.StringMatching(`[Xx]-[a-cA-C]{1,2}:[ \t]{0,2}[!-{é]([ !-{]{0,20}[!-{])?[ \t]{0,2}(\r\n[ \t]{1,2}[a-z]{1,5})?`)

func drawFields(t *rapid.T, eol string, others ...string) string {
	fields := append(rapid.SliceOfN(extensionField, 0, 6).Draw(t, "fields"), others...)
	return strings.Join(append(rapid.Permutation(fields).Draw(t, "order"), eol), eol)
}

// drawResponse returns a well-formed response, and bytes that lie beyond it.
func drawResponse(t *rapid.T) string {
	minor := oneOf(t, "minor", 1, 1, 0)
	eol := oneOf(t, "line end", crlf, "\n")
	fields := oneOf(t, "connection", nil, []string{"Connection: close"}, []string{"connection: a, Keep-Alive"})
	parts := rapid.SliceOfN(rapid.StringMatching(`[a0\r\n]{1,40}`), 0, 4).Draw(t, "body")
	body := strings.Join(parts, "")
	status := oneOf(t, "status", 200, 200, 404, 304, 599)
	switch framing := oneOf(t, "framing", "length", "chunks", "close"); {
	case framing == "length":
		fields = append(fields, fmt.Sprint("Content-Length: ", len(body)))
	case framing == "chunks" && minor == 1:
		fields, body = append(fields, "Transfer-Encoding: chunked"), ""
		for _, part := range parts {
			body += fmt.Sprintf(oneOf(t, "size line", "%x", "%04X", "%x;a=b", "%x ")+"\r\n%s\r\n", len(part), part)
		}
		body += "0\r\n" + drawFields(t, crlf)
	}
	statusLine := fmt.Sprintf("HTTP/1.%d %d%s%s", minor, status, oneOf(t, "reason", "", " OK", " So so"), eol)
	return statusLine + drawFields(t, eol, fields...) + body + oneOf(t, "beyond", "", "HTTP/1.1")
}

// sameExtensions compares the X- fields, which net/http leaves as they came.
func sameExtensions(flat string, theirs http.Header) bool {
	ours := http.Header{}
	for field := range strings.SplitSeq(flat, "|") {
		name, value, _ := strings.Cut(field, "=")
		ours.Add(name, value)
	}
	for _, h := range []http.Header{ours, theirs} {
		maps.DeleteFunc(h, func(name string, _ []string) bool { return !strings.HasPrefix(name, "X-") })
	}
	return maps.EqualFunc(ours, theirs, slices.Equal)
}

// parseWithNetHTTP returns net/http's response, its body and what it left.
func parseWithNetHTTP(method, wire string) (resp *http.Response, body, rest string, err error) {
	in := bufio.NewReader(strings.NewReader(wire))
	if resp, err = http.ReadResponse(in, &http.Request{Method: method}); err != nil {
		return nil, "", "", err
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	left, _ := io.ReadAll(in)
	return resp, string(content), string(left), err
}

func TestWellFormedResponsesReadAsInNetHTTP(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		method, wire := oneOf(t, "method", "GET", "GET", "HEAD"), drawResponse(t)
		want, body, rest, err := parseWithNetHTTP(method, wire)
		if err != nil {
			t.Fatalf("net/http refuses %q: %v", wire, err)
		}
		var pieces []string
		for left := wire; left != ""; {
			n := rapid.IntRange(1, len(left)).Draw(t, "piece")
			pieces, left = append(pieces, left[:n]), left[n:]
		}
		got := parse(t, codec.Request{Method: method}, -1, pieces...)
		if got.err != nil || got.status != want.StatusCode || got.proto != want.Proto || got.body != body || got.rest != rest ||
			got.reusable == want.Close || !sameExtensions(got.header, want.Header) || !sameExtensions(got.trailer, want.Trailer) {
			t.Fatalf("%q\nours: %+v\nnet/http: %+v, body %q, rest %q", wire, got, want, body, rest)
		}
	})
}

func FuzzParser(f *testing.F) {
	for _, tc := range framingCases {
		f.Add(tc.wire, tc.request.Method, uint8(3), int16(-1))
	}
	for wire := range malformed {
		f.Add(wire, "GET", uint8(0), int16(100))
	}
	f.Fuzz(func(t *testing.T, wire, method string, step uint8, limit int16) {
		r := codec.Request{Method: method, Upgrade: step%2 == 1}
		var pieces []string
		for piece := range slices.Chunk([]byte(wire), int(step)+1) {
			pieces = append(pieces, string(piece))
		}
		whole, split := parse(t, r, int64(limit), wire), parse(t, r, int64(limit), pieces...)
		for _, o := range []*outcome{&whole, &split} {
			if isAny(o.err, fault.ErrProtocol, fault.ErrHeaderTooLarge, io.ErrUnexpectedEOF) {
				// A head that never ends may be cut or too large before it is seen to be malformed.
				o.err = fault.ErrProtocol
			} else if o.err != nil {
				t.Fatalf("unclassified error: %v", o.err)
			}
		}
		if whole != split {
			t.Fatalf("whole: %+v\nsplit: %+v", whole, split)
		}
		if strings.ContainsAny(whole.reason+whole.header+whole.trailer, "\r\n\x00") {
			t.Fatalf("a line end or NUL got through: %+v", whole)
		}

		// net/http frames by other rules after a 1xx, or with a blank ahead of a colon.
		if !whole.reusable || whole.interim != "" || strings.Contains(wire, " :") || strings.Contains(wire, "\t:") {
			return
		}
		if _, body, rest, err := parseWithNetHTTP(method, wire); err == nil && (body != whole.body || rest != whole.rest) {
			t.Fatalf("ours: %+v\nnet/http: body %q, rest %q", whole, body, rest)
		}
	})
}
