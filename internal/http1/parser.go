// Package http1 writes HTTP/1.1 requests and parses their responses (RFC 9112).
// It has no socket, goroutine or clock: bytes go in and events come out.
//
// It is lenient about the syntax of a head and strict about framing, since a
// wrong guess at where a body ends would hand one request another's response.
package http1

import (
	"bytes"
	"math"
	"net/http"
	"time"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Event is what a call of Next found. One response gives any number of Interim,
// one Head, any number of Data and one End, with NeedMore anywhere among them.
type Event uint8

// The events.
const (
	NeedMore Event = iota // all input was consumed
	Interim               // a 1xx head other than 101
	Head                  // the final head
	Data                  // part of the body, never empty
	End                   // the response is complete
)

const (
	// maxStrayBytes allows for the few empty lines that some servers leave
	// behind a body.
	maxStrayBytes = 16
	// earlyBytes is how much of a section is parsed again as each piece
	// arrives. It covers a status code, so garbage is refused at once.
	earlyBytes = 16
)

// state is the part of a response that comes next. Between Resets it only moves
// down this list, except that it goes round inChunks, and any error leads to
// idle. Parser.partial is nil outside inHead and inTrailer.
type state uint8

const (
	idle state = iota
	inHead
	inSizedBody
	inBodyUntilClose
	inChunks
	inTrailer
	complete
)

// Parser reads one response after each Reset. It holds a buffer only while it
// has part of a head or of a trailer.
type Parser struct {
	Memo *Memo // optional; Reset keeps it

	head    codec.Response
	trailer field.List
	partial *buffer.Buffer // the section so far

	maxSection int64 // for all heads together, and again for the trailer
	allowance  int64 // bytes left for the heads, the chunk size line or the trailer
	remaining  int64 // of the sized body or the chunk

	keepAlive uint32 // seconds
	interim   uint16 // 1xx heads so far
	stray     uint8  // CRs and LFs skipped ahead of this head
	state     state
	chunk     chunkState
	reusable  bool

	toHead, toConnect, toUpgrade, toBody bool // what the response answers
}

// Reset prepares p for the response to r, which it does not retain.
// maxHeadBytes bounds the interim and final heads together, and the trailer by
// itself; if it is negative they have no bound.
func (p *Parser) Reset(r *codec.Request, maxHeadBytes int64) {
	if maxHeadBytes < 0 {
		maxHeadBytes = math.MaxInt64
	}
	p.dropPartial()
	*p = Parser{Memo: p.Memo}
	p.state = inHead
	p.maxSection, p.allowance = maxHeadBytes, maxHeadBytes
	p.reusable = !r.Close
	p.toHead, p.toConnect, p.toUpgrade = r.Method == http.MethodHead, r.Method == http.MethodConnect, r.Upgrade
	p.toBody = r.Length != 0
}

// Release gives back any buffer and forgets the head and the trailer. Reusable
// and KeepAlive still answer for a response that was complete.
func (p *Parser) Release() {
	p.dropPartial()
	p.head, p.trailer = codec.Response{}, field.List{}
	if p.state != complete {
		p.state = idle
	}
}

// Next consumes in up to the next event, and returns the rest for the next call.
// An event may need no input, so call it until NeedMore, End or an error. After
// End, rest is what lies beyond the response. data is the part of in that a Data
// event delivers; in is neither changed nor retained.
func (p *Parser) Next(in []byte) (ev Event, data, rest []byte, err error) {
	switch p.state {
	case inHead:
		ev, rest, err = p.nextHead(in)
	case inSizedBody:
		ev, data, rest = p.nextData(in)
		if p.remaining == 0 {
			p.state = complete
		}
	case inBodyUntilClose:
		if len(in) > 0 {
			ev, data = Data, in
		}
	case inChunks:
		ev, data, rest, err = p.nextChunk(in)
	case inTrailer:
		ev, rest, err = p.nextTrailer(in)
	case complete:
		ev, rest = End, in
	case idle:
		err = errNotExpecting
	}
	if err != nil {
		p.dropPartial()
		p.state = idle
	}
	return ev, data, rest, err
}

// Finish tells p that the peer closed cleanly. Unless the response is whole at
// that point, the error wraps io.ErrUnexpectedEOF.
func (p *Parser) Finish() error {
	switch {
	case p.state == inBodyUntilClose || p.state == complete:
		p.state, p.reusable = complete, false
		return nil
	case p.state > inHead:
		return errBodyCut
	case p.partial != nil:
		return errHeadCut
	}
	return errNoResponse
}

// Head returns the head of the last Interim or Head event. The next head, Reset
// and Release overwrite the struct; what is copied out of it stays valid.
func (p *Parser) Head() *codec.Response { return &p.head }

// Trailer returns the fields that followed a chunked body, after End.
func (p *Parser) Trailer() field.List { return p.trailer }

// Reusable reports whether the response is complete and both sides allow
// another request on the connection.
func (p *Parser) Reusable() bool { return p.state == complete && p.reusable }

// KeepAlive returns how long the server says that it keeps an idle connection,
// or 0 if it does not say.
func (p *Parser) KeepAlive() time.Duration { return time.Duration(p.keepAlive) * time.Second }

func (p *Parser) nextHead(in []byte) (Event, []byte, error) {
	for p.partial == nil && len(in) > 0 && (in[0] == '\r' || in[0] == '\n') {
		p.stray++
		if p.stray > maxStrayBytes {
			return NeedMore, nil, errNotHTTP
		}
		in = in[1:]
	}
	var f framing
	rest, whole, err := p.readSection(in, &f)
	if !whole {
		return NeedMore, nil, err
	}
	switch status := p.head.Status; {
	case status == http.StatusSwitchingProtocols && !p.toUpgrade:
		return NeedMore, nil, errUnaskedUpgrade
	case status == http.StatusSwitchingProtocols || status >= http.StatusOK:
		if err := p.startBody(&f); err != nil {
			return NeedMore, nil, err
		}
		return Head, rest, nil
	case p.interim == codec.MaxInterim:
		return NeedMore, nil, errTooManyInterim
	}
	p.interim++
	p.stray = 0
	return Interim, rest, nil
}

// startBody decides where the body ends (RFC 9112, section 6.3) and whether the
// connection outlives it (section 9.3).
func (p *Parser) startBody(f *framing) error {
	head := &p.head
	old := head.Proto == http10
	reusable := !f.close && !f.oddCoding && (f.persist || !old)
	switch {
	case p.toConnect && p.toBody && head.Status/100 == 2:
		p.state, reusable, head.Length = inBodyUntilClose, false, codec.UnknownLength
	case head.Status == http.StatusSwitchingProtocols || p.toConnect && head.Status/100 == 2:
		p.state, reusable = complete, false
	case p.toHead || head.Status == http.StatusNotModified:
		p.state = complete
	case head.Status == http.StatusNoContent:
		// A server that announces a body here may well go on to send it.
		p.state, reusable = complete, reusable && f.length == 0 && !f.chunked && f.err == nil
	case f.err != nil:
		return f.err
	case f.chunked:
		// Something on the way may have framed this response otherwise.
		reusable = reusable && !f.hasLength && !old
		p.state, p.allowance, head.Length = inChunks, maxChunkLine, codec.UnknownLength
	case !f.hasLength:
		p.state, reusable, head.Length = inBodyUntilClose, false, codec.UnknownLength
	case f.length == 0:
		p.state = complete
	default:
		p.state, p.remaining, head.Length = inSizedBody, f.length, f.length
	}
	head.Encoded = f.encoded
	p.reusable, p.keepAlive = p.reusable && reusable, f.timeout
	return nil
}

// nextData delivers as much of the sized body or the chunk as in holds.
func (p *Parser) nextData(in []byte) (ev Event, data, rest []byte) {
	if len(in) == 0 {
		return NeedMore, nil, nil
	}
	n := min(int64(len(in)), p.remaining)
	p.remaining -= n
	return Data, in[:n:n], in[n:]
}

func (p *Parser) nextTrailer(in []byte) (Event, []byte, error) {
	rest, whole, err := p.readSection(in, new(framing)) // a trailer has no say in framing
	if !whole {
		return NeedMore, nil, err
	}
	p.state = complete
	return End, rest, nil
}

// readSection reads a head or a trailer. One that arrives whole is parsed where
// it lies. Any other is gathered and parsed when its empty line has come, so
// the work is linear however it is split.
func (p *Parser) readSection(in []byte, f *framing) (rest []byte, whole bool, err error) {
	if len(in) == 0 {
		return nil, false, nil
	}
	section, had := in[:min(int64(len(in)), p.allowance)], 0
	if p.partial != nil {
		had = len(p.partial.B)
		p.partial = buffer.Append(p.partial, in[:min(int64(len(in)), p.allowance-int64(had))])
		section = p.partial.B
	}
	if had < earlyBytes || hasEmptyLine(section[had-len("\n\r"):]) {
		var after []byte
		if p.state == inHead {
			after, err = p.Memo.parseHead(section, &p.head, f)
		} else {
			p.trailer, after, err = parseFields(section, f)
		}
		if err == nil {
			size := len(section) - len(after)
			p.allowance -= int64(size)
			p.dropPartial()
			return in[size-had:], true, nil
		}
		if err != errIncomplete { //nolint:errorlint // never wrapped
			return nil, false, err
		}
	}
	switch full := int64(len(section)) == p.allowance; {
	case full && p.state == inHead:
		return nil, false, fault.ErrHeaderTooLarge
	case full:
		return nil, false, errTrailerTooLarge
	case p.partial == nil:
		p.partial = buffer.Append(nil, section)
	}
	return nil, false, nil
}

func hasEmptyLine(b []byte) bool {
	return bytes.Contains(b, []byte("\n\r\n")) || bytes.Contains(b, []byte("\n\n"))
}

func (p *Parser) dropPartial() {
	if p.partial != nil {
		buffer.Put(p.partial)
		p.partial = nil
	}
}
