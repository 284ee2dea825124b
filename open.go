package asynchttp

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// Open sends req and waits for the response head. The caller reads the body,
// which arrives no faster than that, and must close it. The response's Trailer
// and final Timing are set when Read returns io.EOF.
//
// A server may answer with a success while it is still reading the request.
// Close then waits for the upload, and returns an error if we cut it. So does
// the last Read, where the request's length is known. The request's Body or
// BodyReader is borrowed until then, and its Context ends the wait.
//
// After a 101 the body is the connection itself, an io.ReadWriteCloser with a
// CloseWrite method, outside the pool's counts and timeouts. Closing the client
// closes it, unless it is an Origin.Transport's.
func (c *Client) Open(req *Request) (*Response, io.ReadCloser, error) {
	both := new(struct { // in one allocation
		reader
		shown Response
	})
	r := &both.reader
	r.shown, r.awaitsUpload = &both.shown, true
	r.x = r.begin(c, contextOf(req))
	r.x.Request.Hijack = true
	ready := r.expectWaiter()
	r.send(req, exchange.Unwatched, r)
	r.await(r.x.CallerContext(), nil, ready)
	upgraded, err := r.opened()
	switch {
	case err != nil:
		return nil, nil, err
	case upgraded != nil:
		return r.shown, upgraded, nil
	}
	return r.shown, r, nil
}

var errUploadCut = errors.New("the response was closed while the server was still reading the request's body")

// reader is the receiver of Open and RoundTrip, and the body that they return.
// Close may be called during a Read.
type reader struct {
	call
	pipe         body.Pipe
	awaitsUpload bool // the caller has no other way to learn that the request's body is free

	// x is the call's exchange. The first of Close and the body's clean end sets
	// closed and may go on using x, which that end gives up for recycling.
	x      *exchange.Exchange
	closed atomic.Bool

	// shown is Open's response, or nil. The exchange ends on another goroutine, so
	// only Read may add the trailer and the final timing.
	shown *Response

	// These are set with the head.
	producer                 exchange.Control
	reason                   string
	length                   int64
	decoded, early, switched bool

	// These are set before the pipe ends.
	upgraded  wire.Upgraded
	uploading bool // and Read does not wait for that

	readMu  sync.Mutex
	readErr error
}

func (r *reader) Head(head *exchange.Head) error {
	r.response.setHead(head, r.exchange.Request.URLText)
	r.hasHead = true
	if r.shown != nil {
		*r.shown = r.response
	}
	r.producer, r.reason, r.length = head.Control, head.Reason, head.Length
	r.decoded, r.early, r.switched = head.Decoded, head.Early, head.Switched
	r.pipe.Open(head.Control, head.Length, head.Proto != "HTTP/2.0")
	r.wakeWaiter()
	return nil
}

func (r *reader) Space() []byte       { return r.pipe.Space() }
func (r *reader) Data(p []byte) error { r.pipe.Write(p); return nil }
func (r *reader) Paused() bool        { return r.pipe.Full() }

func (r *reader) End(result *exchange.Result) {
	if result.Err != nil && errors.Is(result.Err, body.ErrDiscarded) {
		result.Err = nil // closing the body is no failure
		if result.Unfinished && r.awaitsUpload && r.response.StatusCode < http.StatusMultipleChoices {
			result.Err, result.Phase = errUploadCut, fault.PhaseSend
		}
	}
	// A body of unknown length may be waiting for the caller to see the reply's end.
	r.uploading = result.Upload != nil && (!r.awaitsUpload || r.exchange.Request.Length == codec.UnknownLength)
	r.upgraded = result.Upgraded
	err := result.Err
	r.call.End(result)
	r.pipe.End(err)
}

// opened follows the wait for the head. It returns the connection if that has
// switched protocol.
func (r *reader) opened() (upgraded io.ReadCloser, err error) {
	r.x.Watch()
	r.x.AwaitTrace()
	if r.producer != nil && !r.switched && r.x.Aborted() == nil {
		return nil, nil
	}
	if _, err = r.wait(); err != nil || !r.switched {
		return nil, err
	}
	return r.upgraded, nil
}

func (r *reader) Read(p []byte) (n int, err error) {
	r.readMu.Lock()
	defer r.readMu.Unlock()
	if r.readErr != nil || len(p) == 0 {
		return 0, r.readErr
	}
	if err = r.x.Aborted(); err == nil {
		n, err = r.pipe.Read(p)
	}
	if err != nil {
		r.readErr = r.outcomeOf(err)
	}
	return n, r.readErr
}

// outcomeOf turns the end of the bytes into the outcome of the request.
func (r *reader) outcomeOf(end error) error {
	if r.closed.Load() {
		return http.ErrBodyReadAfterClose
	}
	whole := end == io.EOF //nolint:errorlint // an EOF that is wrapped is a failure
	if !whole {
		r.x.Abort(end)
	}
	if !whole || !r.uploading {
		if _, err := r.wait(); err != nil {
			return err
		}
	}
	if !whole { // the context ended as the last bytes came, and the request stands
		return nil
	}
	if r.shown != nil {
		r.shown.Trailer, r.shown.Received, r.shown.Timing = r.response.Trailer, r.response.Received, r.response.Timing
	}
	if !r.uploading && !r.closed.Swap(true) {
		r.x.Release()
	}
	return io.EOF
}

// Close gives up on what has not been read. That is no failure of the request.
func (r *reader) Close() (err error) {
	if !r.closed.Swap(true) {
		if remaining, ended := r.pipe.Discard(); !ended {
			exchange.Drain(r.producer, remaining)
		}
		if r.early && r.awaitsUpload {
			_, err = r.wait()
		}
	}
	r.readMu.Lock()
	defer r.readMu.Unlock()
	if r.readErr == nil || r.readErr == io.EOF { //nolint:errorlint // as above
		r.readErr = http.ErrBodyReadAfterClose
	}
	return err
}
