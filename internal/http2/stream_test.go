package http2

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

func TestThePrefaceSwitchesPushOff(t *testing.T) {
	out, ok := bytes.CutPrefix(NewConn[int](0).Output(), []byte(http2.ClientPreface))
	f, err := http2.NewFramer(nil, bytes.NewReader(out)).ReadFrame()
	if !ok || err != nil {
		t.Fatal(ok, err)
	}
	if push, stated := f.(*http2.SettingsFrame).Value(http2.SettingEnablePush); push != 0 || !stated {
		t.Fatal(push, stated)
	}
}

func TestRequestHeadsFollowTheRulesForFields(t *testing.T) {
	const root = " :authority=example.test :scheme=https :path=/"
	large := strings.Repeat("~", 3*defaultFrameSize)
	for _, tc := range []struct {
		method string
		length int64
		header []string
		want   string
	}{
		{"GET", 0, []string{"X-Mixed", " a ", "x-mixed", "B"}, root + " x-mixed=a x-mixed=B user-agent=ua end"},
		{"GET", 0, []string{"Connection", "close", "Keep-Alive", "1", "Proxy-Connection", "a", "Upgrade", "b", "TE", "gzip"}, root + " user-agent=ua end"},
		{"GET", 0, []string{"TE", "trailers"}, root + " te=trailers user-agent=ua end"},
		{"GET", 0, []string{"Authorization", "a", "Proxy-Authorization", "b", "Cookie", "c=1", "Cookie", "d=01234567890123456789"},
			root + " authorization=a(secret) proxy-authorization=b(secret) cookie=c=1(secret) cookie=d=01234567890123456789 user-agent=ua end"},
		{"GET", 0, []string{"X-Large", large}, root + " x-large=" + large + " user-agent=ua end"},
		{"POST", 0, nil, root + " user-agent=ua content-length=0 end"},
		{"PUT", 1234, nil, root + " user-agent=ua content-length=1234"},
		{"CONNECT", codec.UnknownLength, nil, " :authority=example.test user-agent=ua"},
	} {
		p, req := newPair(t), request(tc.method, tc.length)
		p.listen.SetMaxReadFrameSize(defaultFrameSize)
		req.Header, req.Added = field.NewList(tc.header...), field.NewList("User-Agent", "ua")
		for range 2 { // the second time from the table
			p.expectSent(fmt.Sprint(p.open(req).id, " HEADERS :method=", tc.method, tc.want))
		}
	}
}

func TestAHeadOverTheServersLimitIsNotSent(t *testing.T) {
	req := request("PUT", 10)
	p := newPair(t, http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: uint32(listSize(req))})
	if err := p.Open(new(Stream[uint32]), request("PUT", 100)); !errors.Is(err, fault.ErrInvalidRequest) {
		t.Fatal(err)
	}
	p.open(req)
	p.expectSent("1 HEADERS :method=PUT :authority=example.test :scheme=https :path=/ content-length=10")
}

func TestUploadsObeyBothWindows(t *testing.T) {
	p := newPair(t, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 10})
	s, body := p.open(request("POST", codec.UnknownLength)), make([]byte, 1<<20)
	p.sent()
	upload := func(want string) {
		t.Helper()
		for p.Write(s, body, true) > 0 {
		}
		p.expectSent(want)
	}
	upload("1 DATA 10")

	p.set(http2.SettingInitialWindowSize, 4) // the window is now -6
	_ = p.WriteWindowUpdate(1, 7)
	p.expect("limits; 1 window")
	upload("0 SETTINGS end; 1 DATA 1")

	p.set(http2.SettingInitialWindowSize, 1<<20)
	p.expect("limits")
	upload("0 SETTINGS end; 1 DATA 16384; 1 DATA 16384; 1 DATA 16384; 1 DATA 16372")

	_ = p.WriteWindowUpdate(0, 5)
	p.expect("window")
	upload("1 DATA 5")

	p.WriteTrailer(s, field.List{})
	p.expectSent("1 DATA 0 end")
	p.script.head(1, true, ":status", "200")
	p.expect("1 head 200 length=0; end")
	p.expectSent("")
}

func TestAnUploadMayOutlastItsResponse(t *testing.T) {
	p := newPair(t)
	var streams [3]*Stream[uint32]
	for i := range streams {
		streams[i] = p.open(request("POST", codec.UnknownLength))
		p.script.head(streams[i].id, true, ":status", "200")
		p.expect(fmt.Sprint(streams[i].id, " head 200 length=0; end"))
	}
	p.sent()
	p.WriteTrailer(streams[0], field.NewList("X-Sum", "1"))
	_ = p.WriteRSTStream(3, http2.ErrCodeNo)
	p.data(5, false, "more")
	p.expect("3 reset: " + resetError(3, codeNone).Error() + "; 5 reset: " + errAfterEnd.Error())
	p.expectSent("1 HEADERS x-sum=1 end; 5 RST_STREAM STREAM_CLOSED")
	if len(p.streams) != 0 {
		t.Fatalf("%d streams are open", len(p.streams))
	}
}

func TestTheWindowFollowsTheConsumer(t *testing.T) {
	p := newPair(t)
	s := p.open(request("GET", 0))
	p.script.head(1, false, ":status", "200")
	p.expect("1 head 200 length=-1")
	p.sent()
	chunk := strings.Repeat("x", defaultFrameSize)
	receive := func() {
		p.data(1, false, chunk)
		p.expect("1 data " + chunk)
	}

	for s.window > 0 {
		receive()
	}
	p.expectSent("")
	p.Consume(s, firstWindow/2, false)
	p.expectSent(fmt.Sprint("1 WINDOW_UPDATE ", firstWindow/2)) // no growth for a consumer that lags
	p.Consume(s, firstWindow/2, false)

	p.recvWindow = connWindow/2 + fullWindow
	for range 2 * fullWindow / len(chunk) {
		receive()
		if p.Consume(s, len(chunk), true); s.window > fullWindow {
			t.Fatalf("the window grew to %d", s.window)
		}
	}
	if sent := p.sent(); s.window < fullWindow/2 || strings.Count(sent, "0 WINDOW_UPDATE") != 1 {
		t.Fatalf("window %d after %s", s.window, sent)
	}
}

func TestTheStreamLimitIsAssumedAndThenObeyed(t *testing.T) {
	if got := NewConn[int](0).MaxStreams(); got != assumedStreams {
		t.Fatal(got)
	}
	p := newPair(t, http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1})
	s := p.open(request("GET", 0))
	if p.CanOpen() {
		t.Fatal("a second stream may open")
	}
	if p.Cancel(s); !p.CanOpen() {
		t.Fatal("a cancelled stream keeps its place")
	}
}

func TestGoAwayRefusesOnlyTheStreamsItLeavesOut(t *testing.T) {
	p := newPair(t)
	for range 4 {
		p.open(request("POST", 0))
	}
	_ = p.WriteGoAway(lastStreamID, http2.ErrCodeNo, nil)
	p.expect("limits")
	if p.CanOpen() || !p.Draining() {
		t.Fatal("streams may open after GOAWAY")
	}
	_ = p.WriteGoAway(3, http2.ErrCodeNo, []byte("debug"))
	why := goAwayError(codeNone).Error()
	p.expect("limits; 5 refused: " + why + "; 7 refused: " + why)
	p.script.head(3, true, ":status", "200")
	p.expect("3 head 200 length=0; end")
}

func TestOnlyAConnectionThatAcceptedAStreamRetires(t *testing.T) {
	for _, tc := range []struct {
		opened  int
		refused bool // the first stream
		last    uint32
		want    bool
	}{
		{0, false, lastStreamID, false},
		{1, false, 0, false},
		{1, false, 1, true},
		{1, false, lastStreamID, true},
		{1, true, lastStreamID, false},
		{2, true, 1, false},
		{2, true, 3, true},
	} {
		p := newPair(t)
		for range tc.opened {
			p.open(request("GET", 0))
		}
		if tc.refused {
			_ = p.WriteRSTStream(1, http2.ErrCodeRefusedStream)
		}
		_ = p.WriteGoAway(tc.last, http2.ErrCodeNo, nil)
		if err := p.feed(p.wire.Bytes()); err != nil || p.Retired() != tc.want {
			t.Errorf("%+v: got %v, %v", tc, p.Retired(), err)
		}
	}
}

func TestTheLastStreamIDDrainsTheConnection(t *testing.T) {
	p := newPair(t)
	p.nextID = lastStreamID
	p.open(request("GET", 0))
	if p.CanOpen() || !p.Draining() {
		t.Fatal("stream ids may wrap")
	}
	p.script.head(lastStreamID, true, ":status", "200")
	p.expect("2147483647 head 200 length=0; end")
}

func TestPingsAreAnsweredAndTheirAnswersAreNot(t *testing.T) {
	p := newPair(t)
	p.raw(framePing, 0, 0, "12345678")
	p.raw(framePing, flagAck, 0, "87654321")
	p.expect("")
	p.Ping()
	p.expectSent("0 PING 12345678 end; 0 PING ")
}

func TestAConnectionThatIsTrimmedHoldsNoBuffer(t *testing.T) {
	p := newPair(t)
	p.open(request("GET", 0))
	p.script.head(1, true, ":status", "200", "x-large", strings.Repeat("~", 2*defaultFrameSize))
	if err := errors.Join(p.feed(p.wire.Next(100)), p.feed(p.wire.Bytes())); err != nil {
		t.Fatal(err)
	}
	p.Sent()
	if p.Trim(); p.out != nil || p.partial != nil || p.Conn.block != nil || p.heads.text != nil || p.heads.fields != nil {
		t.Fatal("a buffer is left")
	}
}

// nginxBlock is a head as nginx encodes it: every field but :status a literal.
func nginxBlock(second int) []byte {
	block := []byte{0x88}
	for _, f := range [][2]string{
		{"server", "nginx/1.26.3"}, {"date", fmt.Sprintf("Sat, 02 Jan 2027 16:24:%02d GMT", second)}, {"content-type", "text/plain"},
		{"content-length", "2"}, {"last-modified", "Fri, 01 Jan 2027 10:00:00 GMT"}, {"etag", `"6b37f2a0-2"`}, {"accept-ranges", "bytes"},
	} {
		index, _ := static.find([]byte(f[0]), "")
		block = appendText(appendInt(block, literal, index), f[1])
	}
	return block
}

// smallGet returns a function that runs one exchange, whose head differs from the last.
func smallGet(t testing.TB) func() {
	p, req, s := newPair(t), request("GET", 0), new(Stream[uint32])
	req.Target, req.Added = "/index.html", field.NewList("User-Agent", "asynchttp", "Accept-Encoding", "gzip, br")
	var replies [2][]byte
	for i := range replies {
		p.rawHead(1, false, nginxBlock(i))
		p.data(1, true, "ok")
		replies[i] = bytes.Clone(p.wire.Next(p.wire.Len()))
	}
	return func() {
		_ = p.Open(s, req)
		p.Sent()
		in := replies[s.id/2%2]
		binary.BigEndian.PutUint32(in[5:], s.id)
		binary.BigEndian.PutUint32(in[len(in)-6:], s.id)
		for s.IsOpen() {
			event, rest, err := p.Next(in)
			if in = rest; event == nil || event.Err != nil {
				t.Fatal(event, err)
			}
		}
	}
}

func BenchmarkSmallGet(b *testing.B) {
	exchange := smallGet(b)
	b.ReportAllocs()
	for b.Loop() {
		exchange()
	}
}

// BenchmarkHPACKDecoder is the yardstick for decoder: the head of
// BenchmarkSmallGet, decoded and no more.
func BenchmarkHPACKDecoder(b *testing.B) {
	block, decoder := nginxBlock(0), hpack.NewDecoder(tableSize, func(hpack.HeaderField) {})
	b.ReportAllocs()
	for b.Loop() {
		_, _ = decoder.Write(block)
	}
}
