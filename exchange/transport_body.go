package exchange

import (
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
)

// tripBody is a streamed request body as a Transport reads it.
type tripBody struct {
	trip    *trip
	request *http.Request
	writer  *body.Writer
	ready   chan struct{}
	closed  chan struct{}
	once    sync.Once
}

func newTripBody(t *trip, req *http.Request) *tripBody {
	b := &tripBody{trip: t, request: req, ready: make(chan struct{}, 1), closed: make(chan struct{})}
	b.writer = t.req.Source.NewWriter(t.request.Length, b, &t.req.Exchange.host.group.tasks)
	req.Trailer = http.Header{}
	for name := range strings.SplitSeq(req.Header.Get("Trailer"), ", ") {
		if name != "" {
			req.Trailer[name] = nil
		}
	}
	req.Header.Del("Trailer")
	return b
}

func (b *tripBody) Wake()                { nudge(b.ready) }
func (b *tripBody) BodyFailed(err error) { b.trip.req.Exchange.Abort(err) }

func (b *tripBody) Read(p []byte) (int, error) {
	t := b.trip
	for {
		n, last := b.writer.Copy(p)
		if last {
			maps.Copy(b.request.Trailer, codec.Map(b.writer.Trailer()))
			t.stall.restart()
			t.wait.restart()
			return n, io.EOF
		}
		if n > 0 || len(p) == 0 {
			t.stall.restart()
			return n, nil
		}
		t.stall.stop() // the wait is the caller's doing
		select {
		case <-b.ready:
		case <-b.closed:
			return 0, http.ErrBodyReadAfterClose
		case <-t.ctx.Done():
			return 0, context.Cause(t.ctx)
		}
	}
}

func (b *tripBody) Close() error {
	b.once.Do(func() { close(b.closed) })
	return nil
}
