package exchange

import (
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

// standardSource returns the source of an http.Request that has a body.
func standardSource(req *http.Request) *source {
	length := req.ContentLength
	if len(req.Trailer) > 0 || slices.Contains(req.TransferEncoding, "chunked") {
		length = codec.UnknownLength
	}
	var s *source
	if req.GetBody == nil {
		s = newSource(req.Body, length)
	} else {
		body := &renewableBody{current: req.Body, open: req.Body, get: req.GetBody}
		s = newSource(body, length)
		s.rewind = body.renew
		// http.NewRequest sets GetBody for the readers of bytes and strings, and
		// hides their types, but not their WriteTo.
		_, writesTo := req.Body.(io.WriterTo)
		_, isFile := req.Body.(io.Seeker)
		s.inMemory = writesTo && !isFile
	}
	if len(req.Trailer) > 0 {
		s.trailer = func() (field.List, error) {
			head := codec.Request{Length: codec.UnknownLength}
			_, err := adoptHeader(&head, appendStandard(field.Builder{}, req.Trailer).List())
			return head.Header, err
		}
	}
	return s
}

// renewableBody is a request's Body, and then each that GetBody returns. It
// closes every one of them once. Only Close and retire may overlap another call.
type renewableBody struct {
	get func() (io.ReadCloser, error)

	mu      sync.Mutex
	current io.Reader
	open    io.Closer // current, until someone takes it to close it
	closed  bool
}

func (b *renewableBody) Read(p []byte) (int, error) { return b.current.Read(p) }

// retire has the current body closed, to end a Read that would hold up renew.
// It may run on a worker.
func (b *renewableBody) retire(e *Engine) {
	b.mu.Lock()
	spent := b.open
	b.open = nil
	b.mu.Unlock()
	e.offWorker(func() { e.callback(func() { closeIfAny(spent) }) })
}

func (b *renewableBody) renew() error {
	body, err := b.get()
	if err != nil {
		return err
	}
	var spare io.Closer = body
	b.mu.Lock()
	if b.closed {
		err = http.ErrBodyReadAfterClose
	} else {
		b.current, b.open, spare = body, body, b.open
	}
	b.mu.Unlock()
	closeIfAny(spare)
	return err
}

func (b *renewableBody) Close() error {
	b.mu.Lock()
	last := b.open
	b.open, b.closed = nil, true
	b.mu.Unlock()
	closeIfAny(last)
	return nil
}

func closeIfAny(c io.Closer) {
	if c != nil {
		_ = c.Close()
	}
}
