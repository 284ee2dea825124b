package http2

import (
	"fmt"
	"math"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// usualOutput is about what a user lets collect in Output during an upload.
const usualOutput = 128 << 10

// Stream is one request and its response. Its user owns the memory, and may
// open it again once it is closed. This file owns its transitions:
//
//   - A stream is open, and in Conn.streams, from Open until Cancel, a Reset or
//     Refused event, or both the request and the response are complete. No
//     later event names it.
//   - Its events are any number of Interim, one Head, any number of Data, and at
//     most one Trailer. End on one of them means that the response is whole,
//     which a Reset of the unfinished upload does not undo (section 8.1).
//   - The server hears of every close, by END_STREAM or RST_STREAM, ahead of the
//     next HEADERS, so both sides count the open streams alike.
type Stream[T any] struct {
	Owner T

	id       uint32 // 0 while closed
	sending  bool   // END_STREAM is still to be sent
	complete bool   // END_STREAM has arrived
	answered bool   // the final head has arrived
	bodiless bool   // the request is a HEAD
	interim  uint16 // 1xx heads so far
	headSize int    // their size, which counts toward the final head's
	due      int64  // bytes of body still to come, or codec.UnknownLength

	credit int64 // the send window, less the connection's initialWindow
	window int   // what the server may still send
	held   int   // what it has sent and the user has not consumed
	target int   // what window and held are topped up to
}

// IsOpen reports whether the stream is open.
func (s *Stream[T]) IsOpen() bool { return s.id != 0 }

// Open queues the head of req on s, which must be closed. Unless req.Length is
// 0, the body follows through Write. An error leaves the connection as it was.
func (c *Conn[T]) Open(s *Stream[T], req *codec.Request) error {
	path, err := pathOf(req)
	if err != nil {
		return err
	}
	if c.maxHeaderList != math.MaxInt64 && listSize(req) > c.maxHeaderList {
		return fmt.Errorf("%w: its head exceeds the server's limit of %d bytes", fault.ErrInvalidRequest, c.maxHeaderList)
	}
	*s = Stream[T]{
		Owner: s.Owner, id: c.nextID, sending: req.Length != 0, bodiless: req.Method == "HEAD",
		window: firstWindow, target: firstWindow,
	}
	c.streams[s.id] = s
	c.nextID += 2

	start := c.beginBlock()
	c.out.B = c.encoder.appendRequest(c.out.B, req, path)
	c.endBlock(start, endStreamIf(!s.sending), s.id)
	return nil
}

// Write queues one DATA frame with as much of p as flow control allows, and
// returns how much that is. If it is all of p, and last is set, the request is
// complete. After a 0 for want of room, a Window event says when to try again.
func (c *Conn[T]) Write(s *Stream[T], p []byte, last bool) int {
	// Frames of the default size interleave streams finely, and cost no more.
	n := int(max(0, min(int64(len(p)), defaultFrameSize, c.sendWindow, c.initialWindow+s.credit)))
	last = last && n == len(p)
	if n == 0 && !last {
		return 0
	}
	c.out = buffer.Grow(c.out, min(len(p), usualOutput)) // once, rather than by doubling
	c.write(frameData, endStreamIf(last), s.id, p[:n])
	c.sendWindow -= int64(n)
	s.credit -= int64(n)
	c.excuse(2 * n) // the credit comes back for the stream and for the connection
	if last {
		c.endRequest(s)
	}
	return n
}

// HasWindow reports whether the connection's own window lets any stream Write.
func (c *Conn[T]) HasWindow() bool { return c.sendWindow > 0 }

// WriteTrailer completes the request, with a trailer if that has any fields.
func (c *Conn[T]) WriteTrailer(s *Stream[T], trailer field.List) {
	if trailer == (field.List{}) {
		c.Write(s, nil, true)
		return
	}
	start := c.beginBlock()
	c.out.B = c.encoder.appendTrailer(c.out.B, trailer)
	c.endBlock(start, flagEndStream, s.id)
	c.endRequest(s)
}

func (c *Conn[T]) endRequest(s *Stream[T]) {
	s.sending = false
	if s.complete {
		c.forget(s)
	}
}

func endStreamIf(last bool) flags {
	if last {
		return flagEndStream
	}
	return 0
}

// Consume says that n bytes of Data have been used, so the server may send more.
// If they were used promptly the window grows, since it may be what holds the
// download back.
func (c *Conn[T]) Consume(s *Stream[T], n int, promptly bool) {
	s.held -= n
	if !s.IsOpen() || s.complete || s.window+s.held > s.target/2 {
		return
	}
	if promptly {
		s.target = min(2*s.target, fullWindow)
	}
	increment := s.target - s.window - s.held
	s.window += increment
	c.replies++
	c.writeWord(frameWindowUpdate, s.id, uint32(increment))
}

// Cancel resets s if it is open.
func (c *Conn[T]) Cancel(s *Stream[T]) {
	if s.IsOpen() {
		c.reset(s, codeCancel)
	}
}

func (c *Conn[T]) reset(s *Stream[T], why code) {
	c.writeWord(frameReset, s.id, uint32(why))
	c.excuse(s.window + defaultFrameSize)
	c.forget(s)
}

func (c *Conn[T]) forget(s *Stream[T]) {
	delete(c.streams, s.id)
	s.id = 0
}

// reject resets a stream whose response cannot be used.
func (c *Conn[T]) reject(s *Stream[T], err error) {
	c.reset(s, codeOf(err, codeCancel))
	c.event = Event[T]{Kind: Reset, Stream: s, Err: err}
}

// drop closes a stream that the server has given up. A server that has begun
// to answer has acted on the request, whatever it claims.
func (c *Conn[T]) drop(s *Stream[T], err error, unprocessed bool) {
	c.forget(s)
	c.event = Event[T]{Kind: Reset, Stream: s, Err: err}
	if unprocessed && !s.answered {
		c.event.Kind = Refused
	}
}

// onHead takes a decoded header block.
func (c *Conn[T]) onHead(s *Stream[T], h *head, end bool) error {
	switch {
	case s.complete:
		c.reject(s, errAfterEnd)
	case h.fault != nil:
		c.reject(s, h.fault)
	case s.answered && (h.Status != 0 || !end):
		c.reject(s, errTrailer)
	case s.answered:
		c.advance(s, Trailer, end)
	case h.Status >= 200 && s.headSize+h.size > c.heads.limit:
		c.reject(s, fault.ErrHeaderTooLarge)
	case h.Status >= 200:
		if s.bodiless || h.Status == 204 || h.Status == 304 || end && h.Length == codec.UnknownLength {
			h.Length = 0
		}
		s.answered, s.due = true, h.Length
		c.advance(s, Head, end)
	case h.Status == 0 || end:
		c.reject(s, errStatus)
	case s.interim == codec.MaxInterim || s.headSize+h.size > c.heads.limit:
		return errInterimFlood
	default:
		s.interim++
		s.headSize += h.size
		c.advance(s, Interim, false)
	}
	c.event.Head = &h.Response
	return nil
}

// checkData checks a DATA frame of the given length, of which size bytes are body,
// before any of it is passed on.
func (c *Conn[T]) checkData(s *Stream[T], length, size int) error {
	switch {
	case length > s.window:
		return errOverrun
	case s.complete:
		c.reject(s, errAfterEnd)
	case !s.answered:
		c.reject(s, errEarlyData)
	case s.due != codec.UnknownLength && int64(size) > s.due:
		c.reject(s, errLongBody)
	default:
		s.window -= length
		s.held += length
		if length > size {
			c.Consume(s, length-size, false)
		}
	}
	return nil
}

// onData takes a piece of a frame that checkData has passed.
func (c *Conn[T]) onData(s *Stream[T], p []byte, end bool) {
	if s.due != codec.UnknownLength {
		s.due -= int64(len(p))
	}
	c.advance(s, Data, end)
	c.event.Data = p
}

// advance reports a step of the response, which may be its last.
func (c *Conn[T]) advance(s *Stream[T], kind Kind, end bool) {
	c.idleFrames = 0
	c.event = Event[T]{Kind: kind, Stream: s, End: end}
	switch {
	case !end:
	case s.due > 0:
		c.reject(s, errShortBody)
	case s.sending:
		s.complete = true
	default:
		c.forget(s)
	}
}
