package body

import (
	"io"
	"net/http"
	"sync"

	"github.com/asynchttp/asynchttp/internal/dispatch"
)

// NewRenewableSource returns the source of an http.Request's Body and GetBody.
func NewRenewableSource(first io.ReadCloser, get func() (io.ReadCloser, error)) *Source {
	body := &renewable{current: first, open: first, get: get}
	s := NewSource(body)
	s.rewind = body.renew
	// http.NewRequest sets GetBody for the readers of bytes and strings, and
	// hides their types, but not their WriteTo.
	_, writesTo := first.(io.WriterTo)
	_, isFile := first.(io.Seeker)
	s.inMemory = writesTo && !isFile
	return s
}

// renewable is a request's Body, and then each that GetBody returns. It
// closes every one of them once. Only Close and retire may overlap another call.
type renewable struct {
	get func() (io.ReadCloser, error)

	mu      sync.Mutex
	current io.Reader
	open    io.Closer // current, until someone takes it to close it
	closed  bool
}

func (b *renewable) Read(p []byte) (int, error) { return b.current.Read(p) }

// retire has the current body closed, to end a Read that would hold up renew.
func (b *renewable) retire() {
	b.mu.Lock()
	spent := b.open
	b.open = nil
	b.mu.Unlock()
	go func() { _ = dispatch.Guard(func() error { closeIfAny(spent); return nil }) }()
}

func (b *renewable) renew() error {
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

func (b *renewable) Close() error {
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
