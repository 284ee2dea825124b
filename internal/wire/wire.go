// Package wire drives HTTP over pooled connections. It joins a codec to a
// session, and shows the layer above one interface for both protocols: a
// Stream, which carries one request and its response.
package wire

import (
	"io"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

// readSize is the buffer that a turn borrows for reading: four TLS records, and
// small enough to stay in cache between the system's copy and ours.
const readSize = 64 << 10

// Connection is a pooled connection that speaks HTTP.
type Connection = connmgr.Connection[Driver]

// Driver is a connection's protocol state. Apart from Turn, its methods are
// called from any goroutine, and never block.
type Driver interface {
	connmgr.Driver

	// start hands over a stream with its lease. In a later turn the driver
	// releases that lease and then ends the stream, whatever happens, even if
	// the session has closed.
	start(*Stream)

	// wake asks the driver to look at a stream again. That may be one which it
	// has already ended, or which start is about to bring.
	wake(*Stream)
}

// NewDriver returns the driver for the protocol that c has agreed on.
func NewDriver(c *Connection, maxHeaderBytes int64) Driver {
	if c.HTTP2 {
		return newHTTP2(c, maxHeaderBytes)
	}
	return &http1Driver{conn: c, maxHeaderBytes: maxHeaderBytes, pipeline: pipelineState{depth: max(1, int(c.Route().Pipeline))}}
}

// Exchange is the other side of a Stream. Its methods are called in the
// session's turns, so they must not block or run a user's code. When Aborted,
// Peek or Paused would answer differently, the exchange calls Stream.Wake.
type Exchange interface {
	// Aborted returns why the stream should stop, or nil.
	Aborted() error

	// Peek returns request body that is ready to send, and whether the body ends
	// with it. The bytes stay valid until Advance. With none and more to come,
	// the stream waits to be woken. It is not called for a request without a
	// body, nor before the server's 100 where one is awaited.
	Peek() (p []byte, last bool)
	// Advance consumes the first n bytes from Peek.
	Advance(n int)
	// RequestTrailer returns the fields that follow a body of unknown length.
	RequestTrailer() field.List

	// Head delivers the final head, which is valid during the call only.
	Head(*codec.Response) error
	// Space may return memory in which the next bytes of body would end up. A
	// driver that reads into it and passes it to Data saves a copy.
	Space() []byte
	// Data delivers body, valid during the call only. It accepts it even when paused.
	Data(p []byte) error
	// Paused reports that the consumer is behind, so the peer should be held back.
	Paused() bool

	// Answered says that the response, a success, is whole while the upload goes
	// on. End follows with the same trailer. Its Err is set if we cut the upload,
	// and is nil if the upload finished or the server ended it.
	Answered(trailer field.List)
	// End is the last call. The lease has been released, and the request's
	// bytes are no longer in use.
	End(Result)
}

// Result is how a stream ended.
type Result struct {
	At      clock.Time
	Trailer field.List
	Err     error

	// Refused says that the server certainly did not act on the request and that
	// another try may work, as after REFUSED_STREAM or GOAWAY.
	Refused bool
	// Unanswered says that the connection died before any byte of a reply.
	Unanswered bool
	// HTTP1Required says that the server did not act on the request, and wants it
	// over HTTP/1.1. Refused is then false.
	HTTP1Required bool

	// Upgraded is the connection, out of the pool, after it has switched protocol.
	Upgraded Upgraded
}

// Upgraded is a connection that has left HTTP.
type Upgraded interface {
	io.ReadWriteCloser
	// CloseWrite ends our direction and leaves the other open.
	CloseWrite() error
}
