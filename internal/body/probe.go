package body

import (
	"context"
	"io"
	"time"

	"github.com/asynchttp/asynchttp/internal/dispatch"
)

// probeWait is how long Probe waits for a first byte. It is net/http's figure.
const probeWait = 200 * time.Millisecond

// Probe reports whether content proves empty within a short wait. The reader
// that it returns takes content's place, and gives all of its bytes.
func Probe(ctx context.Context, content io.ReadCloser) (_ io.ReadCloser, empty bool) {
	p := &probed{ReadCloser: content, ready: make(chan struct{})}
	go dispatch.Try(func() error {
		first := make([]byte, 1)
		n, err := content.Read(first)
		p.first = first[:n]
		return err
	}, func(err error) {
		p.err = err
		close(p.ready)
	})
	select {
	case <-p.ready:
		return p, len(p.first) == 0 && p.err == io.EOF //nolint:errorlint // an EOF that is wrapped is a failure
	case <-ctx.Done():
	case <-time.After(probeWait):
	}
	return p, false
}

// probed is a reader whose first Read was begun ahead of time.
type probed struct {
	io.ReadCloser
	ready chan struct{} // closed once first and err are set
	first []byte
	err   error
}

func (p *probed) Read(dst []byte) (int, error) {
	<-p.ready
	switch {
	case len(p.first) > 0:
		n := copy(dst, p.first)
		p.first = p.first[n:]
		return n, nil
	case p.err != nil:
		return 0, p.err
	}
	return p.ReadCloser.Read(dst)
}
