// Package http2 is the client's side of HTTP/2 (RFC 9113) as a state machine,
// with no socket, goroutine or clock. Conn.Next takes the server's bytes and
// gives events; everything to be sent collects in Conn.Output.
package http2

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/asynchttp/asynchttp/internal/buffer"
)

const (
	// assumedStreams is the limit until SETTINGS arrives: the least that
	// section 6.5.2 recommends to servers.
	assumedStreams = 100
	// unstatedStreams is the limit where the server sets none, so that one
	// lost connection does not take every request with it.
	unstatedStreams = 1000

	// A stream's window starts at firstWindow, which is all that a body that is
	// never read can cost. It doubles while the consumer keeps up, as far as
	// fullWindow: a gigabit a second over a round trip of 100 ms.
	firstWindow = 1 << 20
	fullWindow  = 16 << 20
	// connWindow is refilled as DATA arrives, consumed or not, so that a paused
	// stream never holds back another.
	connWindow = 1 << 30

	// maxIdleFrames bounds a run of frames that advance no request, and
	// maxReplies the control frames queued for a server that does not read.
	// Honest servers stay under a hundredth of either.
	maxIdleFrames = 10_000
	maxReplies    = 10_000
	// largestHead stands in for a limit on heads that is switched off.
	largestHead = 1 << 29
)

// Conn is one connection. T is what its user attaches to each Stream. A Conn
// is not safe for concurrent use.
type Conn[T any] struct {
	streams map[uint32]*Stream[T] // the open ones
	nextID  uint32
	err     error // why the connection is over

	// What the server has said.
	greeted       bool // its first SETTINGS arrived
	maxStreams    int
	maxFrameSize  int
	maxHeaderList int64
	initialWindow int64
	goAway        error
	lastAccepted  uint32   // by its GOAWAY
	abandoned     []uint32 // the streams above lastAccepted, still to be reported
	refusals      uint32   // streams reset with REFUSED_STREAM

	// Sending.
	out        *buffer.Buffer
	awaitsPong bool
	replies    int // control frames in out that the server's frames caused
	sendWindow int64
	encoder    encoder

	// Receiving.
	reader
	heads      headReader
	head       head
	event      Event[T]
	recvWindow int
	idleFrames int
	// excused counts bytes that may arrive to no purpose through no fault of
	// the server's: frames for streams that were reset, and credit for uploads.
	excused int
}

// NewConn returns a connection whose Output holds the client's preface. A
// maxHeaderBytes of zero or less is no limit.
func NewConn[T any](maxHeaderBytes int64) *Conn[T] {
	if maxHeaderBytes <= 0 || maxHeaderBytes > largestHead {
		maxHeaderBytes = largestHead
	}
	c := &Conn[T]{
		streams:       make(map[uint32]*Stream[T]),
		nextID:        1,
		maxStreams:    assumedStreams,
		maxFrameSize:  defaultFrameSize,
		maxHeaderList: math.MaxInt64,
		initialWindow: defaultWindow,
		lastAccepted:  lastStreamID,
		out:           buffer.Append(nil, []byte(preface)),
		sendWindow:    defaultWindow,
		recvWindow:    connWindow,
	}
	c.encoder.table.limit, c.heads.table.limit, c.heads.limit = tableSize, tableSize, int(maxHeaderBytes)

	// Stating the table size, though it is the default, makes nginx stop adding
	// entries that it never refers to.
	settings := appendSetting(nil, settingTableSize, tableSize)
	settings = appendSetting(settings, settingEnablePush, 0)
	settings = appendSetting(settings, settingInitialWindow, firstWindow)
	settings = appendSetting(settings, settingMaxHeaderList, c.heads.limit)
	c.write(frameSettings, 0, 0, settings)
	c.writeWord(frameWindowUpdate, 0, connWindow-defaultWindow)
	return c
}

// MaxStreams returns how many streams the server allows at once.
func (c *Conn[T]) MaxStreams() int { return c.maxStreams }

// Draining reports whether the connection will never open another stream.
func (c *Conn[T]) Draining() bool {
	return c.goAway != nil || c.err != nil || c.nextID > lastStreamID
}

// CanOpen reports whether Open may be called.
func (c *Conn[T]) CanOpen() bool { return len(c.streams) < c.maxStreams && !c.Draining() }

// GoAway returns the server's GOAWAY as an error, or nil if it has sent none.
func (c *Conn[T]) GoAway() error { return c.goAway }

// Retired reports that the server accepted some streams and then sent a GOAWAY
// without an error, as one does that limits the requests on a connection. The
// GOAWAY's own word is not enough: it may cover streams never opened, or refused.
func (c *Conn[T]) Retired() bool {
	covered := min(c.nextID, c.lastAccepted+1) / 2
	return errors.Is(c.goAway, goAwayError(codeNone)) && covered > c.refusals
}

// Ping asks the server for a sign of life.
func (c *Conn[T]) Ping() {
	c.awaitsPong = true
	c.write(framePing, 0, 0, make([]byte, 8))
}

// AwaitsPong reports whether the server is still to answer a Ping.
func (c *Conn[T]) AwaitsPong() bool { return c.awaitsPong }

// ResetFloodCount forgets the frames that have advanced no request. A user calls it as
// time passes, so that a server's keep-alive pings never add up to a flood.
func (c *Conn[T]) ResetFloodCount() { c.idleFrames = 0 }

// Close ends the connection, and leaves a GOAWAY in Output. From then on Next
// returns err.
func (c *Conn[T]) Close(err error) {
	if c.err == nil {
		c.err = err
		c.write(frameGoAway, 0, 0, binary.BigEndian.AppendUint64(nil, uint64(codeOf(err, codeNone))))
	}
}

// Output returns the bytes to send. They are valid until the next call on c.
func (c *Conn[T]) Output() []byte {
	if c.out == nil {
		return nil
	}
	return c.out.B
}

// Sent empties Output. A user leaves Output alone while the socket is full,
// which is how the connection notices a server that asks and does not read.
func (c *Conn[T]) Sent() { c.out, c.replies = emptied(c.out), 0 }

// Trim gives back the buffers that hold nothing. The last event's Data becomes
// invalid.
func (c *Conn[T]) Trim() {
	emptied(c.heads.text)
	emptied(c.heads.fields)
	for _, b := range [...]**buffer.Buffer{&c.out, &c.partial, &c.block, &c.heads.text, &c.heads.fields} {
		if *b != nil && (*b).Len() == 0 {
			buffer.Put(*b)
			*b = nil
		}
	}
	c.event, c.head = Event[T]{}, head{}
}

// write queues a frame.
func (c *Conn[T]) write(kind frameType, flags flags, stream uint32, payload []byte) {
	var header [frameHeaderLen]byte
	frame{len(payload), kind, flags, stream}.put(header[:])
	c.out = buffer.Append(buffer.Append(c.out, header[:]), payload)
}

// writeWord queues a frame whose payload is one number.
func (c *Conn[T]) writeWord(kind frameType, stream, word uint32) {
	c.write(kind, 0, stream, binary.BigEndian.AppendUint32(make([]byte, 0, 4), word))
}

// beginBlock leaves room for a frame header, behind which a header block can be
// encoded in place, and returns where that room starts.
func (c *Conn[T]) beginBlock() (start int) {
	c.out = buffer.Append(buffer.Grow(c.out, 1024), make([]byte, frameHeaderLen))
	return c.out.Len() - frameHeaderLen
}

// endBlock makes frames of the block.
func (c *Conn[T]) endBlock(start int, flags flags, stream uint32) {
	end := min(start+frameHeaderLen+c.maxFrameSize, len(c.out.B))
	rest := slices.Clone(c.out.B[end:])
	if len(rest) == 0 {
		flags |= flagEndHeaders
	}
	frame{end - start - frameHeaderLen, frameHeaders, flags, stream}.put(c.out.B[start:])
	c.out.B = c.out.B[:end]
	for len(rest) > c.maxFrameSize {
		c.write(frameContinuation, 0, stream, rest[:c.maxFrameSize])
		rest = rest[c.maxFrameSize:]
	}
	if len(rest) > 0 {
		c.write(frameContinuation, flagEndHeaders, stream, rest)
	}
}

// excuse lets n more bytes arrive to no purpose.
func (c *Conn[T]) excuse(n int) { c.excused += min(n, connWindow-c.excused) }

// spend counts the current frame as no part of a flood if n bytes are excused.
func (c *Conn[T]) spend(n int) {
	if n <= c.excused {
		c.excused -= n
		c.idleFrames = max(c.idleFrames-1, 0)
	}
}
