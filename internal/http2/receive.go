package http2

import (
	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
)

// Kind says what an Event reports.
type Kind uint8

// The kinds of Event.
const (
	Interim Kind = iota + 1 // a 1xx, in Head
	Head                    // the final head, in Head
	Data                    // a piece of the body, in Data; it may be empty if End is set
	Trailer                 // the trailer, in Head.Header
	Reset                   // the stream failed with Err
	Refused                 // the same, but the server has not acted on the request
	Window                  // Write may take more of Stream or, if that is nil, of any
	Limits                  // MaxStreams, Draining or every stream's window may have changed
)

// Event is something that the server did. It is valid until the next call of
// Next or Trim.
type Event[T any] struct {
	Kind   Kind
	End    bool // the response is complete
	Stream *Stream[T]
	Head   *codec.Response
	Data   []byte // part of the input; to be reported to Consume once used
	Err    error
}

// reader is the position in the server's bytes.
type reader struct {
	step    step
	frame   frame
	left    int            // bytes of the body, or bytes to skip
	padding int            // bytes to skip after the body
	partial *buffer.Buffer // a frame header or payload that came in pieces

	opening frame          // the HEADERS whose block is unfinished, if its stream is not 0
	block   *buffer.Buffer // that block so far
}

type step uint8

const (
	stepHeader    step = iota
	stepPayload        // of any known frame but DATA
	stepPadLength      // of DATA
	stepBody           // of DATA
	stepSkip
)

// Next reads in as far as the next event, and returns what it has not read. A
// nil event means that it has taken all of in and needs more. An error ends the
// connection and every stream, and leaves a GOAWAY in Output.
func (c *Conn[T]) Next(in []byte) (event *Event[T], rest []byte, err error) {
	c.event.Kind = 0
	for c.err == nil {
		starved := false
		if len(c.abandoned) > 0 {
			c.abandonNext()
		} else {
			in, starved, err = c.read(in)
		}
		if err != nil {
			c.Close(err)
			break
		}
		if c.event.Kind != 0 {
			return &c.event, in, nil
		}
		if starved {
			return nil, nil, nil
		}
	}
	return nil, nil, c.err
}

// read takes one step, or reports that in ran out first.
func (c *Conn[T]) read(in []byte) (rest []byte, starved bool, err error) {
	switch c.step {
	case stepHeader:
		header, rest, ok := c.gather(in, frameHeaderLen)
		if !ok {
			return nil, true, nil
		}
		return rest, false, c.begin(parseFrame(header))
	case stepPayload:
		payload, rest, ok := c.gather(in, c.frame.length)
		if !ok {
			return nil, true, nil
		}
		c.step = stepHeader
		return rest, false, c.onFrame(c.frame, payload)
	case stepPadLength:
		if len(in) == 0 {
			return nil, true, nil
		}
		c.padding = int(in[0])
		return in[1:], false, c.beginBody(c.frame.length - 1 - c.padding)
	}

	n := min(len(in), c.left)
	c.left -= n
	starved = c.left > 0
	if c.step == stepBody {
		end := !starved && c.frame.has(flagEndStream)
		if s := c.streams[c.frame.stream]; s != nil && (n > 0 || end) {
			c.onData(s, in[:n:n], end)
		}
	}
	if !starved {
		c.step, c.left, c.padding = stepSkip, c.padding, 0
		if c.left == 0 {
			c.step = stepHeader
		}
	}
	return in[n:], starved, nil
}

// gather returns the next n bytes in one piece, valid until the next call. It
// copies only those that arrive over several inputs.
func (r *reader) gather(in []byte, n int) (whole, rest []byte, ok bool) {
	if r.partial != nil {
		n -= r.partial.Len()
	}
	if len(in) < n {
		if len(in) > 0 {
			r.partial = buffer.Append(r.partial, in)
		}
		return nil, nil, false
	}
	if r.partial == nil || r.partial.Len() == 0 {
		return in[:n], in[n:], true
	}
	r.partial = buffer.Append(r.partial, in[:n])
	whole = r.partial.B
	r.partial.Reset()
	return whole, in[n:], true
}

// begin checks a frame's header and chooses how to read its payload.
func (c *Conn[T]) begin(f frame) error {
	c.idleFrames++ // until it proves useful
	switch {
	case !c.greeted && (f.kind != frameSettings || f.has(flagAck)):
		return errNoSettings
	case f.length > defaultFrameSize:
		return errFrameSize
	case !f.wellFormed():
		return errFrame
	case (f.kind == frameContinuation) != (c.opening.stream != 0),
		f.kind == frameContinuation && f.stream != c.opening.stream:
		return errContinuation
	case f.kind == framePushPromise:
		return errPush
	case c.idleFrames > maxIdleFrames:
		return errIdleFlood
	case c.replies > maxReplies:
		return errReplyFlood
	case f.kind == framePriority || f.kind > frameContinuation:
		c.step, c.left = stepSkip, f.length
		return nil
	case f.stream >= c.nextID || f.stream != 0 && f.stream%2 == 0:
		return errIdleStream
	}

	c.frame = f
	switch {
	case f.kind != frameData:
		c.step = stepPayload
	case f.has(flagPadded):
		c.step = stepPadLength
	default:
		return c.beginBody(f.length)
	}
	return nil
}

// beginBody accounts for a DATA frame that carries size bytes of body.
func (c *Conn[T]) beginBody(size int) error {
	if size < 0 {
		return errPadding
	}
	c.step, c.left = stepBody, size
	c.recvWindow -= c.frame.length
	if c.recvWindow <= connWindow/2 {
		c.replies++
		c.writeWord(frameWindowUpdate, 0, uint32(connWindow-c.recvWindow))
		c.recvWindow = connWindow
	}
	if s := c.streams[c.frame.stream]; s != nil {
		return c.checkData(s, c.frame.length, size)
	}
	if size > 0 || c.frame.has(flagEndStream) {
		c.spend(frameHeaderLen + c.frame.length)
	}
	return nil
}

// onHeaders takes a HEADERS frame.
func (c *Conn[T]) onHeaders(f frame, p []byte) error {
	start, end := 0, len(p)
	if f.has(flagPadded) {
		start, end = 1, end-int(p[0])
	}
	if f.has(flagPriority) {
		start += priorityLen
	}
	if start > end {
		return errPadding
	}
	c.opening = f
	return c.onFragment(f, p[start:end])
}

// onFragment takes a piece of a header block. The blocks of closed streams are
// decoded too, since they may change the table.
func (c *Conn[T]) onFragment(f frame, block []byte) error {
	if f.kind == frameContinuation || !f.has(flagEndHeaders) {
		c.block = buffer.Append(c.block, block)
		block = c.block.B
		if len(block) > c.heads.floodLimit() {
			return errHeaderFlood
		}
		if !f.has(flagEndHeaders) {
			return nil
		}
		c.block.Reset()
	}
	end := c.opening.has(flagEndStream)
	c.opening = frame{}
	var err error
	c.head, err = c.heads.read(block)
	if err != nil {
		return err
	}
	if s := c.streams[f.stream]; s != nil {
		return c.onHead(s, &c.head, end)
	}
	c.spend(defaultFrameSize) // whatever its size, a block can be costly to decode
	return nil
}
