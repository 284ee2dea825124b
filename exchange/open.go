package exchange

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// Open starts req and waits for the response head. The caller pulls the body.
func (e *Engine) Open(req *Request) (*message.Response, io.ReadCloser, error) {
	x := e.newExchange()
	x.consumer = newPullingConsumer()
	x.run(req)
	x.consumer.opened.Wait()
	if body := x.consumer.body; body != nil {
		reader, err := body.orUpgraded()
		if err != nil {
			return nil, nil, err
		}
		return &body.response, reader, nil
	}
	// It failed before a head, or an interceptor answered.
	r, err := x.wait()
	if err != nil {
		return nil, nil, err
	}
	head := *r
	head.Body = nil
	return &head, io.NopCloser(bytes.NewReader(r.Body)), nil
}

func (x *exchange) wait() (*message.Response, error) {
	return x.receipt.promise.Future().Wait(context.Background())
}

// bodyReader is the body of Open and RoundTrip. Close may be called during a Read.
type bodyReader struct {
	raw inboxReader
	// over is set by Close or by the body's clean end. Only the first of them may
	// go on to use the exchange, which the end gives up for recycling.
	over atomic.Bool

	// response is the caller's copy. The exchange ends on another goroutine, so
	// only Read may add the trailer and the final timing.
	response message.Response

	mu      sync.Mutex
	decoder io.ReadCloser // nil if there is nothing to decode
	err     error
}

func newBodyReader(a *attempt) *bodyReader {
	b := &bodyReader{response: *a.x.response}
	if raw := b.raw.init(a); a.encoded() {
		b.decoder = a.codings.NewReader(raw)
	}
	return b
}

// orUpgraded returns b, or the connection itself if it has switched protocol.
func (b *bodyReader) orUpgraded() (io.ReadCloser, error) {
	a := b.raw.attempt
	if !a.stream.Request.SwitchedBy(b.response.StatusCode) || a.link.HTTP2 {
		return b, nil
	}
	_, err := a.x.wait()
	return a.inbox.result.Upgraded, err
}

func (b *bodyReader) Read(p []byte) (n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil || len(p) == 0 {
		return 0, b.err
	}
	if b.decoder != nil {
		n, err = b.decoder.Read(p)
	} else {
		n, err = b.raw.Read(p)
	}
	if err != nil {
		b.err = b.settle(err)
	}
	return n, b.err
}

// settle turns the end of the bytes into the outcome of the request.
func (b *bodyReader) settle(cause error) error {
	x := b.raw.attempt.x
	if b.raw.closed.Load() {
		return http.ErrBodyReadAfterClose
	}
	if cause != io.EOF { //nolint:errorlint // an EOF that is wrapped is a failure
		x.abort(cause)
	}
	r, err := x.wait()
	switch {
	case err != nil:
		return x.transport.bodyError(err)
	case cause != io.EOF: //nolint:errorlint // as above; decoding failed after the last byte had arrived
		return &message.Error{Method: x.head.Method, URL: x.location.redacted(), Phase: fault.PhaseBody, Sent: true, Response: r, Err: cause}
	}
	b.response.Trailer, b.response.Received, b.response.Timing = r.Trailer, r.Received, r.Timing
	x.transport.setTrailer(r.Trailer)
	if !b.over.Swap(true) {
		b.raw.attempt = nil
		x.letGo()
	}
	return io.EOF
}

// Close gives up on what has not been read. That is no failure of the request.
func (b *bodyReader) Close() error {
	b.raw.close()
	if !b.over.Swap(true) {
		a := b.raw.attempt
		// Open's caller has no future to tell it when its body is free. RoundTrip's
		// learns that from the body's Close.
		if a.skipBody(); a.early && a.x.transport == nil {
			_, _ = a.x.wait()
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil || errors.Is(b.err, io.EOF) {
		b.err = http.ErrBodyReadAfterClose
	}
	if b.decoder != nil {
		_ = b.decoder.Close()
		b.decoder = nil
	}
	return nil
}
