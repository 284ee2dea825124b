package http2

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
)

func reset(err error) string { return "1 reset: " + err.Error() }

// responses are answers to stream 1, a GET unless the case says otherwise.
var responses = []struct {
	name, method string
	server       func(*script)
	want         string
}{
	{name: "body of known length", server: func(s *script) {
		s.head(1, false, ":status", "200", "content-length", "5", "content-length", "5")
		s.data(1, false, "he")
		s.data(1, true, "llo")
	}, want: "1 head 200 length=5 content-length=5 content-length=5; 1 data hello; end"},
	{name: "no body", server: func(s *script) {
		s.head(1, true, ":status", "404", "x-a", " \tb ")
	}, want: "1 head 404 length=0 x-a=b; end"},
	{name: "interim heads and a trailer", server: func(s *script) {
		s.head(1, false, ":status", "103", "link", "</a>")
		s.head(1, false, ":status", "200")
		s.data(1, false, "ok")
		s.head(1, true, "x-sum", "1")
	}, want: "1 interim 103 length=-1 link=</a>; 1 head 200 length=-1; 1 data ok; 1 trailer x-sum=1; end"},
	{name: "padding, priority and CONTINUATION", server: func(s *script) {
		block := s.encode(":status", "200", "x-a", "value")
		_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block[:3], PadLength: 7, Priority: http2.PriorityParam{Weight: 9}})
		_ = s.WriteContinuation(1, false, nil)
		_ = s.WriteContinuation(1, true, block[3:])
		_ = s.WriteDataPadded(1, false, nil, make([]byte, 3))
		_ = s.WriteDataPadded(1, false, []byte("o"), []byte{})
		_ = s.WriteDataPadded(1, true, []byte("k"), make([]byte, 20))
	}, want: "1 head 200 length=-1 x-a=value; 1 data ok; end"},
	{name: "unknown frames, flags and settings, PRIORITY and the reserved bit", server: func(s *script) {
		s.raw(0xfa, 0xff, 77, "anything")
		s.raw(framePriority, 0, 9, "\x00\x00\x00\x00\x00")
		s.set(0x99, 1)
		s.raw(frameHeaders, flagEndHeaders|flagEndStream|0xc0, 1<<31|1, "\x88")
	}, want: "limits; 1 head 200 length=0; end"},
	{name: "length in reply to HEAD", method: "HEAD", server: func(s *script) {
		s.head(1, true, ":status", "200", "content-length", "9")
	}, want: "1 head 200 length=0 content-length=9; end"},
	{name: "length on a 304", server: func(s *script) {
		s.head(1, false, ":status", "304", "content-length", "9")
		s.data(1, true, "")
	}, want: "1 head 304 length=0 content-length=9; 1 data ; end"},
	{name: "NO_ERROR after a whole response", server: func(s *script) {
		s.head(1, true, ":status", "200")
		_ = s.WriteRSTStream(1, http2.ErrCodeNo)
	}, want: "1 head 200 length=0; end"},
	{name: "NO_ERROR inside a response", server: func(s *script) {
		s.head(1, false, ":status", "200")
		_ = s.WriteRSTStream(1, http2.ErrCodeNo)
	}, want: "1 head 200 length=-1; " + reset(resetError(1, codeNone))},
	{name: "refusal", server: func(s *script) {
		_ = s.WriteRSTStream(1, http2.ErrCodeRefusedStream)
	}, want: "1 refused: stream error: stream ID 1; REFUSED_STREAM; received from peer"},
	{name: "refusal after a head", server: func(s *script) {
		s.head(1, false, ":status", "200")
		_ = s.WriteRSTStream(1, http2.ErrCodeRefusedStream)
	}, want: "1 head 200 length=-1; " + reset(resetError(1, codeRefused))},
	{name: "short body", server: func(s *script) {
		s.head(1, false, ":status", "200", "content-length", "2")
		s.data(1, true, "o")
	}, want: "1 head 200 length=2 content-length=2; " + reset(errShortBody)},
	{name: "short body before a trailer", server: func(s *script) {
		s.head(1, false, ":status", "200", "content-length", "2")
		s.head(1, true, "x-sum", "1")
	}, want: "1 head 200 length=2 content-length=2; " + reset(errShortBody)},
	{name: "missing body", server: func(s *script) {
		s.head(1, true, ":status", "200", "content-length", "2")
	}, want: reset(errShortBody)},
	{name: "long body", server: func(s *script) {
		s.head(1, false, ":status", "200", "content-length", "2")
		s.data(1, true, "okay")
	}, want: "1 head 200 length=2 content-length=2; " + reset(errLongBody)},
	{name: "body on a 204", server: func(s *script) {
		s.head(1, false, ":status", "204")
		s.data(1, true, "x")
	}, want: "1 head 204 length=0; " + reset(errLongBody)},
	{name: "trailer that does not end the stream", server: func(s *script) {
		s.head(1, false, ":status", "200")
		s.head(1, false, "x-sum", "1")
	}, want: "1 head 200 length=-1; " + reset(errTrailer)},
	{name: "second status", server: func(s *script) {
		s.head(1, false, ":status", "200")
		s.head(1, true, ":status", "200")
	}, want: "1 head 200 length=-1; " + reset(errTrailer)},
	{name: "body first", server: func(s *script) { s.data(1, true, "x") }, want: reset(errEarlyData)},
	{name: "1xx that ends the stream", server: onlyHead(":status", "100"), want: reset(errStatus)},
	{name: "no status", server: onlyHead("x-a", "b"), want: reset(errStatus)},
	{name: "late status", server: onlyHead("x-a", "b", ":status", "200"), want: reset(errStatus)},
	{name: "two statuses", server: onlyHead(":status", "200", ":status", "200"), want: reset(errStatus)},
	{name: "long status", server: onlyHead(":status", "0200"), want: reset(errStatus)},
	{name: "101", server: onlyHead(":status", "101"), want: reset(errStatus)},
	{name: "request pseudo-field", server: onlyHead(":status", "200", ":path", "/"), want: reset(errField)},
	{name: "upper-case name", server: onlyHead(":status", "200", "X-A", "b"), want: reset(errField)},
	{name: "empty name", server: onlyHead(":status", "200", "", "b"), want: reset(errField)},
	{name: "line break in a value", server: onlyHead(":status", "200", "x-a", "b\r\nc: d"), want: reset(errField)},
	{name: "Transfer-Encoding", server: onlyHead(":status", "200", "transfer-encoding", "chunked"), want: reset(errField)},
	{name: "signed length", server: onlyHead(":status", "200", "content-length", "+0"), want: reset(errContentLength)},
	{name: "two lengths", server: onlyHead(":status", "200", "content-length", "1", "content-length", "0"), want: reset(errContentLength)},
}

func onlyHead(pairs ...string) func(*script) {
	return func(s *script) { s.head(1, true, pairs...) }
}

func TestResponsesReadAlikeHoweverTheyAreSplit(t *testing.T) {
	for _, tc := range responses {
		t.Run(tc.name, func(t *testing.T) {
			// A second response shows that framing and the table stayed in step.
			s := newScript()
			tc.server(s)
			s.head(3, true, ":status", "200", "x-a", "b")
			wire, want := s.wire.Bytes(), tc.want+"; 3 head 200 length=0 x-a=b; end"

			splits := [][][]byte{nil}
			for i := range wire {
				splits[0] = append(splits[0], wire[i:i+1])
				splits = append(splits, [][]byte{wire[:i], wire[i:]})
			}
			for _, pieces := range splits {
				p := newPair(t)
				p.open(request(tc.method, 0))
				p.open(request("GET", 0))
				p.log = nil
				for _, piece := range pieces {
					if err := p.feed(piece); err != nil {
						t.Fatal(err)
					}
					p.Trim()
				}
				if got := strings.Join(p.log, "; "); got != want || len(p.streams) != 0 {
					t.Fatalf("first piece of %d: got %q with %d streams open, want %q", len(pieces[0]), got, len(p.streams), want)
				}
			}
		})
	}
}

func repeat(n int, step func(*script)) func(*script) {
	return func(s *script) {
		for range n {
			step(s)
		}
	}
}

func rawFrame(kind frameType, flags flags, id uint32, payload string) func(*script) {
	return func(s *script) { s.raw(kind, flags, id, payload) }
}

// violations meet stream 1 open, stream 3 answered, and stream 5 cancelled.
var violations = []struct {
	name   string
	server func(*script)
	want   error
}{
	{"oversized frame", rawFrame(frameData, 0, 3, strings.Repeat("x", defaultFrameSize+1)), errFrameSize},
	{"DATA on stream 0", rawFrame(frameData, 0, 0, "x"), errFrame},
	{"short PING", rawFrame(framePing, 0, 0, "x"), errFrame},
	{"short GOAWAY", rawFrame(frameGoAway, 0, 0, "1234"), errFrame},
	{"short RST_STREAM", rawFrame(frameReset, 0, 1, ""), errFrame},
	{"short WINDOW_UPDATE", rawFrame(frameWindowUpdate, 0, 1, "x"), errFrame},
	{"ragged SETTINGS", rawFrame(frameSettings, 0, 0, "12345"), errFrame},
	{"no room for the pad length", rawFrame(frameHeaders, flagPadded, 1, ""), errFrame},
	{"DATA padding too long", rawFrame(frameData, flagPadded, 3, "\x02x"), errPadding},
	{"HEADERS priority too long", rawFrame(frameHeaders, flagPriority, 1, "\x88"), errPadding},
	{"lone CONTINUATION", rawFrame(frameContinuation, flagEndHeaders, 1, "\x88"), errContinuation},
	{"frame inside a block", func(s *script) { s.raw(frameHeaders, 0, 1, ""); s.raw(0xfa, 0, 1, "") }, errContinuation},
	{"CONTINUATION of another stream", func(s *script) { s.raw(frameHeaders, 0, 1, ""); s.raw(frameContinuation, 0, 3, "") }, errContinuation},
	{"future stream", rawFrame(frameHeaders, flagEndHeaders, 7, "\x88"), errIdleStream},
	{"even stream", rawFrame(frameData, 0, 2, "x"), errIdleStream},
	{"PUSH_PROMISE", rawFrame(framePushPromise, flagEndHeaders, 1, "\x00\x00\x00\x02"), errPush},
	{"push switched on", func(s *script) { s.set(http2.SettingEnablePush, 1) }, errSetting},
	{"tiny frame size", func(s *script) { s.set(http2.SettingMaxFrameSize, 100) }, errSetting},
	{"huge initial window", func(s *script) { s.set(http2.SettingInitialWindowSize, 1<<31) }, errWindow},
	{"window overflowed by SETTINGS", func(s *script) {
		_ = s.WriteWindowUpdate(1, 1)
		s.set(http2.SettingInitialWindowSize, largestWindow)
	}, errWindow},
	{"connection window overflowed", func(s *script) { _ = s.WriteWindowUpdate(0, largestWindow) }, errWindow},
	{"stream window overflowed", func(s *script) { _ = s.WriteWindowUpdate(1, largestWindow) }, errWindow},
	{"zero increment", func(s *script) { _ = s.WriteWindowUpdate(0, 0) }, errZeroIncrement},
	{"index past the table", rawFrame(frameHeaders, flagEndHeaders, 1, "\xff\x10"), errCompression},
	{"bad block for a cancelled stream", rawFrame(frameHeaders, flagEndHeaders, 5, "\x80"), errCompression},
	{"late table size update", rawFrame(frameHeaders, flagEndHeaders, 1, "\x88\x20"), errCompression},
	{"window ignored", repeat(firstWindow/defaultFrameSize+1, rawFrame(frameData, 0, 3, strings.Repeat("x", defaultFrameSize))), errOverrun},
	{"endless CONTINUATION", func(s *script) { s.rawHead(1, false, make([]byte, 1<<20)) }, errHeaderFlood},
	{"endless empty CONTINUATION", func(s *script) {
		s.raw(frameHeaders, 0, 1, "")
		repeat(maxIdleFrames, rawFrame(frameContinuation, 0, 1, ""))(s)
	}, errIdleFlood},
	{"HPACK bomb", func(s *script) {
		s.rawHead(1, false, append(s.encode("x-a", strings.Repeat("x", 4000)), bytes.Repeat([]byte{0x80 | staticLen + 1}, 10_000)...))
	}, errHeaderFlood},
	{"endless empty DATA", repeat(2*maxIdleFrames, rawFrame(frameData, 0, 3, "")), errIdleFlood},
	{"endless padding", repeat(2*maxIdleFrames, rawFrame(frameData, flagPadded, 3, "\x01x")), errIdleFlood},
	{"endless DATA after a cancel", repeat(3*maxIdleFrames, rawFrame(frameData, 0, 5, strings.Repeat("x", 100))), errIdleFlood},
	{"endless heads after a cancel", repeat(2*maxIdleFrames, rawFrame(frameHeaders, flagEndHeaders, 5, "\x88")), errIdleFlood},
	{"endless unknown frames", repeat(2*maxIdleFrames, rawFrame(0xfa, 0, 0, "x")), errIdleFlood},
	{"endless WINDOW_UPDATE", repeat(2*maxIdleFrames, rawFrame(frameWindowUpdate, 0, 0, "\x00\x00\x10\x00")), errIdleFlood},
	{"endless SETTINGS", repeat(2*maxIdleFrames, rawFrame(frameSettings, 0, 0, "")), errIdleFlood},
	{"endless PING amid progress", repeat(2*maxReplies, func(s *script) {
		s.raw(framePing, 0, 0, "12345678")
		s.data(3, false, "x")
	}), errReplyFlood},
	{"endless 1xx", repeat(codec.MaxInterim+1, func(s *script) { s.head(1, false, ":status", "102") }), errInterimFlood},
}

func TestViolationsEndTheConnection(t *testing.T) {
	for _, tc := range violations {
		t.Run(tc.name, func(t *testing.T) {
			p := newPair(t)
			p.open(request("GET", 0))
			p.open(request("GET", 0))
			p.Cancel(p.open(request("GET", 0)))
			p.script.head(3, false, ":status", "200")
			tc.server(p.script)
			if _, err := p.play(); !errors.Is(err, tc.want) || !errors.Is(err, fault.ErrProtocol) {
				t.Fatalf("got %v, want %v", err, tc.want)
			}
			if want := "0 GOAWAY " + codeOf(tc.want, codeNone).String(); !strings.HasSuffix(p.sent(), want) {
				t.Errorf("the last frame sent is not %s", want)
			}
			if _, _, err := p.Next(nil); !errors.Is(err, tc.want) || p.CanOpen() {
				t.Errorf("afterwards: error %v, CanOpen %v", err, p.CanOpen())
			}
		})
	}
}

func TestAnHTTP1ServerIsRecognisedAtOnce(t *testing.T) {
	if _, _, err := NewConn[int](0).Next([]byte("HTTP/1.1 400")); !errors.Is(err, errNoSettings) {
		t.Fatal(err)
	}
}

func TestAnOversizedHeadCostsOnlyItsStream(t *testing.T) {
	p := newPair(t)
	p.open(request("GET", 0))
	p.open(request("GET", 0))
	large := strings.Repeat("x", testHeadLimit-200)
	p.script.head(1, true, ":status", "200", "x-large", large+large[:200], "x-a", "b")
	p.script.head(3, true, ":status", "200", "x-large", large, "x-a", "b")
	p.expect(reset(fault.ErrHeaderTooLarge) + "; 3 head 200 length=0 x-large=" + large + " x-a=b; end")
}

func TestPingsThatAreSpreadOutNeverAddUpToAFlood(t *testing.T) {
	p := newPair(t)
	for range 3 {
		repeat(maxIdleFrames/2, rawFrame(framePing, 0, 0, "12345678"))(p.script)
		p.expect("")
		p.Sent()
		p.ResetFloodCount()
	}
}

func TestFramesInFlightForACancelledStreamAreNoFlood(t *testing.T) {
	p := newPair(t)
	p.Cancel(p.open(request("GET", 0)))
	p.open(request("GET", 0))
	p.script.head(1, false, ":status", "200", "x-a", "b")
	repeat(2*maxIdleFrames, rawFrame(frameData, 0, 1, "tiny"))(p.script)
	p.script.head(3, true, ":status", "200", "x-a", "b")
	p.expect("3 head 200 length=0 x-a=b; end")
}

func FuzzNext(f *testing.F) {
	for _, tc := range responses {
		s := newScript()
		tc.server(s)
		f.Add(s.wire.Bytes(), uint8(7))
	}
	for _, tc := range violations {
		s := newScript()
		tc.server(s)
		f.Add(s.wire.Bytes()[:min(s.wire.Len(), 200)], uint8(0))
	}
	f.Fuzz(func(t *testing.T, wire []byte, step uint8) {
		run := func(step int) (outcome []string, err error) {
			p := newPair(t)
			streams := []*Stream[uint32]{p.open(request("GET", 0)), p.open(request("POST", 9)), p.open(request("HEAD", 0))}
			p.Cancel(p.open(request("GET", 0)))
			for in := wire; len(in) > 0 && err == nil; in = in[min(step, len(in)):] {
				err = p.feed(in[:min(step, len(in))])
				p.Trim()
			}
			for _, s := range streams {
				if s.IsOpen() != (p.streams[s.Owner] == s) {
					t.Fatalf("stream %d is half forgotten", s.Owner)
				}
			}
			for _, line := range p.log {
				// How much of a short body is passed on depends on the split.
				if !strings.HasPrefix(line[1:], " data ") {
					outcome = append(outcome, line)
				}
			}
			return append(outcome, p.sent()), err
		}
		whole, wholeErr := run(len(wire))
		split, splitErr := run(int(step) + 1)
		if strings.Join(whole, "\n") != strings.Join(split, "\n") || !errors.Is(splitErr, wholeErr) {
			t.Fatalf("whole: %q, %v\nsplit: %q, %v", whole, wholeErr, split, splitErr)
		}
		if wholeErr != nil && !errors.Is(wholeErr, fault.ErrProtocol) {
			t.Fatalf("%v is not ErrProtocol", wholeErr)
		}
	})
}
