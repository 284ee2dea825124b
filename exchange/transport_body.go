package exchange

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
)

// tripBytes is a request body in memory, as a Transport reads it.
type tripBytes struct {
	trip   *trip
	unread bytes.Reader
}

func newTripBytes(t *trip, content []byte) *tripBytes {
	b := &tripBytes{trip: t}
	b.unread.Reset(content)
	return b
}

func (b *tripBytes) Read(p []byte) (int, error) {
	n, err := b.unread.Read(p)
	b.trip.uploaded(b.unread.Len() == 0)
	return n, err
}

func (b *tripBytes) Close() error { return nil }

// tripStream is a streamed request body, as a Transport reads it.
type tripStream struct {
	trip    *trip
	trailer http.Header // the request's
	writer  *body.Writer
	ready   chan struct{}
	atEnd   bool // belongs to Read

	closed    chan struct{}
	closeOnce sync.Once
	finished  atomic.Bool // it has been read to its end, or closed
	begun     atomic.Bool
}

func newTripStream(t *trip, req *http.Request) *tripStream {
	s := &tripStream{trip: t, ready: make(chan struct{}, 1), closed: make(chan struct{})}
	s.writer = t.req.Source.NewWriter(t.request.Length, s, &t.req.Exchange.host.group.tasks)
	if t.req.Source.Trailer != nil {
		s.trailer = http.Header{}
		for name := range strings.SplitSeq(req.Header.Get("Trailer"), ",") {
			s.trailer[http.CanonicalHeaderKey(strings.TrimSpace(name))] = nil
		}
		req.Trailer = s.trailer
		req.Header.Del("Trailer")
	}
	return s
}

func (s *tripStream) Wake()                { nudge(s.ready) }
func (s *tripStream) BodyFailed(err error) { s.trip.req.Exchange.Abort(err) }

func (s *tripStream) Read(p []byte) (int, error) {
	s.begun.Store(true)
	for !s.atEnd {
		n, last := s.writer.Copy(p)
		if last {
			s.atEnd = true
			s.finished.Store(true)
			maps.Copy(s.trailer, codec.Map(s.writer.Trailer()))
			s.trip.uploaded(true)
			return n, io.EOF
		}
		if n > 0 || len(p) == 0 {
			s.trip.uploaded(false)
			return n, nil
		}
		if err := s.awaitBytes(); err != nil {
			return 0, err
		}
	}
	return 0, io.EOF
}

func (s *tripStream) awaitBytes() error {
	t := s.trip
	t.wait.stop()
	t.stall.pause() // the wait is the caller's doing
	defer t.stall.resume()
	select {
	case <-s.ready:
		return nil
	case <-s.closed:
		return http.ErrBodyReadAfterClose
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	}
}

func (s *tripStream) Close() error {
	s.finished.Store(true)
	s.closeOnce.Do(func() { close(s.closed) })
	return nil
}

// underway reports whether the Transport is part of the way through s, which may be nil.
func (s *tripStream) underway() bool { return s != nil && s.begun.Load() && !s.finished.Load() }

// awaitEnd returns once the Transport has closed s, or with why it was cut off.
// Only that close tells a Transport that has finished from one that is held up.
func (s *tripStream) awaitEnd() error {
	select {
	case <-s.closed:
	case <-s.trip.ctx.Done():
	}
	return context.Cause(s.trip.ctx)
}

// stop ends the loan of the caller's reader.
func (s *tripStream) stop() {
	if s != nil {
		s.writer.Stop()
		_ = s.Close()
	}
}
