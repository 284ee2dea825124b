package http1

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

func TestStatusLinesAreReadLeniently(t *testing.T) {
	for line, want := range map[string]codec.Response{
		"HTTP/1.1 200 OK\r\n":                {Proto: http11, Status: 200},
		"HTTP/1.1 200\r\n":                   {Proto: http11, Status: 200},
		"HTTP/1.1 200 \n":                    {Proto: http11, Status: 200},
		"HTTP/1.0 302 Moved Temporarily\r\n": {Proto: http10, Status: 302, Reason: "Moved Temporarily"},
		"HTTP/1.2   999\tZu spät \r\n":       {Proto: http11, Status: 999, Reason: "Zu spät"},
		"\r\n\n\r\nHTTP/1.1 404 Not Found\n": {Proto: http11, Status: 404},
	} {
		got := parseEveryWay(t, get, -1, line+empty)
		if got.err != nil || got.proto != want.Proto || got.status != want.Status || got.reason != want.Reason {
			t.Errorf("%q: %+v", line, got)
		}
	}
}

func TestFieldsAreReadLeniently(t *testing.T) {
	long := strings.Repeat("v", 300)
	for fields, want := range map[string]string{
		"":                                   "",
		"b: 1\nA: 2\r\nb: 3\n":               "b=1|A=2|b=3",
		"X-A : 1\r\nX-B\t:\t 2 \t\r\n":       "X-A=1|X-B=2",
		"X-A:\r\nX-B:a:b\r\n":                "X-A=|X-B=a:b",
		"X-A: 1 \r\n \t2\n\t3\r\nX-B: 4\r\n": "X-A=1 2 3|X-B=4",
		"X-A:\r\n 1\r\n \r\n":                "X-A=1",
		"Two Words(é): \x01\x7f\xff\ta\r\n":  "Two Words(é)=\x01\x7f\xff\ta",
		long + ": " + long + "\r\n":          long + "=" + long,
	} {
		for _, end := range []string{"\r\n", "\n"} {
			if got := parseEveryWay(t, get, -1, ok+fields+end); got.err != nil || got.header != want || got.body != "" {
				t.Errorf("%q: %+v", fields, got)
			}
		}
	}
}

var framingCases = []struct {
	name       string
	request    codec.Request
	wire       string
	length     int64
	body, rest string
	reusable   bool
}{
	{"sized", get, ok + "content-LENGTH: 002\r\n\r\nokHTTP", 2, "ok", "HTTP", true},
	{"empty", get, ok + empty + "\r\n", 0, "", "\r\n", true},
	{"equal lengths", get, ok + "Content-Length: 2\r\nContent-Length : 2, 2\r\n\r\nok", 2, "ok", "", true},
	{"folded length", get, ok + "Content-Length:\r\n 2\r\n\r\nok", 2, "ok", "", true},
	{"until close", get, ok + "\r\n\r\nall\n\n", -1, "\r\nall\n\n", "", false},
	{"chunked", get, chunked + "2  \r\nok\r\nA;x=y\r\n0123456789\r\n0\r\nX-Sum: 1\r\n\r\n", -1, "ok0123456789", "", true},
	{"padded chunk size", get, chunked + "000000000000000000b\t; a=\"b;\"\r\n\r\n0\r\n\r\nabcd\r\n00;z\r\n\r\nx", -1, "\r\n0\r\n\r\nabcd", "x", true},
	{"folded chunked", get, ok + "transfer-encoding: ,\r\n CHUNKED\r\n\r\n0\r\n\r\n", -1, "", "", true},
	{"chunked and sized", get, ok + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", -1, "ok", "", false},
	{"chunked twice", get, ok + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", -1, "ok", "", false},
	{"identity", get, ok + "Transfer-Encoding: identity\r\nContent-Length: 2\r\n\r\nok", 2, "ok", "", false},
	{"no coding", get, ok + "Transfer-Encoding:\r\nContent-Length: 2\r\n\r\nok", 2, "ok", "", false},
	{"chunked in 1.0", get, "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", -1, "a", "", false},
	{"framing in a trailer", get, chunked + "0\r\nContent-Length: x\r\nTransfer-Encoding: y\r\n\r\n", -1, "", "", true},
	{"sized HEAD", codec.Request{Method: "HEAD"}, ok + "Content-Length: 9\r\n\r\n", 0, "", "", true},
	{"chunked HEAD", codec.Request{Method: "HEAD"}, chunked, 0, "", "", true},
	{"304", get, "HTTP/1.1 304\r\nContent-Length: 9\r\n\r\n", 0, "", "", true},
	{"204", get, "HTTP/1.1 204\r\n\r\n", 0, "", "", true},
	{"204 of length 0", get, "HTTP/1.1 204\r\n" + empty, 0, "", "", true},
	{"204 that announces a body", get, "HTTP/1.1 204\r\nContent-Length: 2\r\n\r\nno", 0, "", "no", false},
	{"1.0", get, "HTTP/1.0 200 OK\r\n" + empty, 0, "", "", false},
	{"1.0 kept alive", get, "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + empty, 0, "", "", true},
	{"server closes", get, ok + "Connection: x, Close\r\nConnection: keep-alive\r\n" + empty, 0, "", "", false},
	{"not quite close", get, ok + "Connection: closed\r\n" + empty, 0, "", "", true},
	{"client closes", codec.Request{Method: "GET", Close: true}, ok + empty, 0, "", "", false},
	{"upgrade", codec.Request{Method: "GET", Upgrade: true}, "HTTP/1.1 101\r\nContent-Length: 1\r\n\r\nws", 0, "", "ws", false},
	{"upgrade declined", codec.Request{Method: "GET", Upgrade: true}, ok + empty, 0, "", "", true},
	{"tunnel", codec.Request{Method: "CONNECT"}, ok + "Content-Length: x\r\n\r\ntls", 0, "", "tls", false},
	{"tunnel refused", codec.Request{Method: "CONNECT"}, "HTTP/1.1 407\r\nContent-Length: 2\r\n\r\nno", 2, "no", "", true},
}

func TestBodiesEndWhereTheirFramingSays(t *testing.T) {
	for _, tc := range framingCases {
		got := parseEveryWay(t, tc.request, -1, tc.wire)
		if got.err != nil || got.length != tc.length || got.body != tc.body || got.rest != tc.rest || got.reusable != tc.reusable {
			t.Errorf("%s: %+v", tc.name, got)
		}
	}
}

func TestInterimHeadsAndTrailersStayOutOfTheFinalHead(t *testing.T) {
	got := parseEveryWay(t, get, -1, "HTTP/1.1 100 Go\r\n\r\n\r\nHTTP/1.1 102\n\n"+
		"HTTP/1.1 103\r\nContent-Length: 7\r\nConnection: close\r\nContent-Encoding: br\r\n\r\n"+
		chunked+"0\r\nX-Sum: 1\r\n 2\r\nContent-Encoding: br\r\n\r\n")
	want := outcome{
		interim: "100 102 103 ", status: 200, proto: http11, length: -1, reusable: true,
		header: "Transfer-Encoding=chunked", trailer: "X-Sum=1 2|Content-Encoding=br",
	}
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestContentEncodingIsNoticed(t *testing.T) {
	if got := parseEveryWay(t, get, -1, ok+"content-encoding: x\r\n"+empty); !got.encoded {
		t.Errorf("%+v", got)
	}
}

func TestKeepAliveTimeoutIsReported(t *testing.T) {
	for value, seconds := range map[string]time.Duration{
		"timeout=5, max=100": 5, `max=1,Timeout = "7"`: 7, "timeout=0": 0, "timeout=-1": 0, "timeout": 0, "300": 0,
		"timeout=999999999999999": 1<<31 - 1,
	} {
		got := parseEveryWay(t, get, -1, ok+"Keep-Alive: "+value+"\r\n"+empty)
		if got.keepAlive != seconds*time.Second || got.reusable != (value != "timeout=0") {
			t.Errorf("%s: %+v", value, got)
		}
	}
}

// None of these has a blank line that it does not need: the refusal must come
// without one.
var malformed = map[string]error{
	"SSH-2.0-OpenSSH_9.6":               errNotHTTP,
	"\x15\x03\x03\x00\x02\x02\x46":      errNotHTTP,
	"\x00\x00\x00\x04":                  errNotHTTP,
	"<":                                 errNotHTTP,
	" HTTP/1.1":                         errNotHTTP,
	"HTTP/2":                            errNotHTTP,
	"HTTP/1.x":                          errNotHTTP,
	strings.Repeat(crlf, maxStrayBytes): errNotHTTP,
	"HTTP/1.1200":                       errStatusLine,
	"HTTP/1.1\r\n":                      errStatusLine,
	"HTTP/1.1 OK":                       errStatusLine,
	"HTTP/1.1 20\r":                     errStatusLine,
	"HTTP/1.1 2000":                     errStatusLine,
	"HTTP/1.1 099":                      errStatusLine,
	"HTTP/1.1 +20":                      errStatusLine,
	"HTTP/1.1 101\r\n\r\n":              errUnaskedUpgrade,

	ok + "no colon\r\n\r\n":                             errFieldName,
	ok + "A: 1\r\n 2\r\nContent-Length\r\n : 0\r\n\r\n": errFieldName,
	ok + ": no name\r\n\r\n":                            errFieldName,
	ok + " Content-Length: 1\r\n\r\n":                   errFieldName,
	ok + "Transfer-Encoding\v: chunked\r\n\r\n":         errFieldName,
	ok + "Content\rLength: 1\r\n\r\n":                   errFieldName,
	ok + "A: 1\rContent-Length: 1\r\n\r\n":              errLineByte,
	ok + "A: 1\x00\r\n\r\n":                             errLineByte,
	ok + "\rA: 1\r\n\r\n":                               errLineByte,
	ok + "Content-Length: 1\r\n" + empty:                errLengthsDiffer,
	ok + "Content-Length: 1, 2\r\n\r\n":                 errLengthsDiffer,
	ok + "Content-Length: +1\r\n\r\n":                   errContentLength,
	ok + "Content-Length: -0\r\n\r\n":                   errContentLength,
	ok + "Content-Length: 0x1\r\n\r\n":                  errContentLength,
	ok + "Content-Length: 1\r\n 1\r\n\r\n":              errContentLength,
	ok + "Content-Length:\r\n" + empty:                  errContentLength,
	ok + "Content-Length: 9223372036854775808\n\n":      errContentLength,
	ok + "Content-Length: 18446744073709551617\n\n":     errContentLength,

	ok + "Transfer-Encoding: gzip, chunked\r\n\r\n": errTransferEncoding,
	ok + "Transfer-Encoding: chunked, gzip\r\n\r\n": errTransferEncoding,

	chunked + "\r\n":                errChunkSize,
	chunked + " 1":                  errChunkSize,
	chunked + ";":                   errChunkSize,
	chunked + "-1":                  errChunkSize,
	chunked + "0x1":                 errChunkSize,
	chunked + "1 1":                 errChunkSize,
	chunked + "g":                   errChunkSize,
	chunked + "8000000000000000":    errChunkOverflow,
	chunked + "1\n":                 errChunkLineEnd,
	chunked + "1;a\n":               errChunkLineEnd,
	chunked + "1\ra":                errChunkLineEnd,
	chunked + "1\r\nab":             errChunkLineEnd,
	chunked + "1\r\na\n":            errChunkLineEnd,
	chunked + "1\r\na\r\r":          errChunkLineEnd,
	chunked + "0\r\n" + ok + "\r\n": errFieldName,
}

func TestMalformedResponsesAreRefused(t *testing.T) {
	for wire, want := range malformed {
		got := parseEveryWay(t, get, -1, wire)
		if !errors.Is(got.err, want) || !errors.Is(got.err, fault.ErrProtocol) || got.reusable {
			t.Errorf("%q: got %+v, want %v", wire, got, want)
		}
	}
}

func TestACutResponseIsNeverASuccess(t *testing.T) {
	for _, wire := range []string{
		"HTTP/1.1 100\r\n\r\n" + ok + "Content-Length: 2\r\n\r\nok",
		chunked + "2;x\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n",
		ok + "Content-Length: 9223372036854775807\r\n\r\nfew",
		chunked + "7fffffffffffffff\r\nfew",
	} {
		for cut := range len(wire) {
			if got := parse(t, get, -1, wire[:cut]); !errors.Is(got.err, io.ErrUnexpectedEOF) || got.reusable {
				t.Errorf("%q: %+v", wire[:cut], got)
			}
		}
	}
}

func TestAParserForgetsEachResponse(t *testing.T) {
	var p Parser
	for _, before := range []string{"HTTP/1.1 2", "junk", chunked + "5;", chunked + "0\r\nA", chunked + "0\r\nA: 1\r\n\r\n", ok + "Keep-Alive: timeout=1\r\n" + empty} {
		for _, forget := range []func(){p.Release, func() { p.Reset(&get, 9) }} {
			p.Reset(&get, -1)
			for ev, in := Head, []byte(before); ev != NeedMore && ev != End; {
				ev, _, in, _ = p.Next(in)
			}
			if forget(); p.partial != nil || p.head != (codec.Response{}) || p.trailer != (field.List{}) {
				t.Errorf("after %q: %+v", before, p)
			}
		}
		if want := (Parser{state: inHead, maxSection: 9, allowance: 9, reusable: true}); p != want {
			t.Errorf("after %q: %+v", before, p)
		}
	}
}

func TestNothingIsParsedAfterAnError(t *testing.T) {
	var p Parser
	p.Reset(&get, -1)
	for _, wire := range []string{"junk", ok + empty} {
		if _, _, _, err := p.Next([]byte(wire)); !errors.Is(err, fault.ErrProtocol) {
			t.Errorf("%q: %v", wire, err)
		}
	}
}
