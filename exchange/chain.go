package exchange

import (
	"crypto/tls"
	"net/netip"
	"slices"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/cache"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// Sender sends a request, and tells a receiver what becomes of it.
type Sender interface {
	Send(*Request, Receiver)
}

// Receiver hears of one response. Its calls never overlap, and what they are
// given is valid during the call only. An error stops the response, and comes
// back in End.
type Receiver interface {
	// Head is called at most once, before any of the body.
	Head(*Head) error
	// Space may return memory for the next bytes. Passing it to Data saves a copy.
	Space() []byte
	// Data must accept body even when paused.
	Data([]byte) error
	// Paused asks the producer to hold back until its Control is woken.
	Paused() bool
	// End is always called, and last.
	End(*Result)
}

// Control reaches the producer of one response. Its methods are safe from any
// goroutine, never block, and do nothing after End.
type Control interface {
	// Abort makes the response end soon, with that error.
	Abort(error)
	// Wake says that the receiver may have stopped pausing.
	Wake()
}

// Head is the head of a final response.
type Head struct {
	codec.Response
	Control    Control
	Timing     Timing // so far
	RemoteAddr netip.AddrPort
	TLS        *tls.ConnectionState

	Decoded  bool // a content coding is being undone
	Cached   bool // the body comes from the cache
	Early    bool // the request's body is still being sent
	Switched bool // the connection is leaving HTTP, and comes in Result.Upgraded

	framed     bool          // a Transport can tell if a body of unknown length is cut off
	idempotent bool          // the request was, as it was sent
	proxy      connmgr.Proxy // that forwarded the request, if any
	rewriter   rewriter      // the lowest, if any
	missed     *cache.Query  // the cache had a response to this, but asked the server
}

// rewriter is a user's code that may have changed a request on its way down.
type rewriter interface {
	// sentAs returns the Host and the header that the request left with.
	sentAs() (site string, header field.List)
}

// Result is how a send ended.
type Result struct {
	Err   error
	Phase fault.Phase // of Err
	// Head is that of a response which was kept from the receiver, if Err
	// concerns one. It stays valid.
	Head *Head

	Trailer  field.List
	Received int64 // bytes of body, before decoding
	Timing   Timing
	Upgraded wire.Upgraded

	// Upload is set where a success is whole while the server is still reading
	// the request. It fails if we cut that short, as aborting the exchange does.
	Upload *future.Future[struct{}]
	// Unfinished says that Err stopped the request's body part of the way.
	Unfinished bool

	loss   loss
	missed *cache.Query // as in Head
}

// Timing says where the time of an exchange went. All but Total and Attempts
// describe its last attempt.
type Timing struct {
	Lease, DNS, Connect, TLS, FirstByte, Total time.Duration

	Attempts int // at the last URL
	Reused   bool
}

// Layer wraps a Sender. A nil Layer is absent.
type Layer func(next Sender) Sender

// Chain returns last wrapped in layers, the first of them outermost.
func Chain(layers []Layer, last Sender) Sender {
	for _, layer := range slices.Backward(layers) {
		if layer != nil {
			last = layer(last)
		}
	}
	return last
}

// SenderFunc makes a Sender of a function.
type SenderFunc func(*Request, Receiver)

// Send calls f.
func (f SenderFunc) Send(req *Request, to Receiver) { f(req, to) }

// fail ends a send that has no response.
func fail(to Receiver, phase fault.Phase, err error) { to.End(&Result{Err: err, Phase: phase}) }
