package coding

import (
	"errors"
	"fmt"
	"io"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// With stacked codings a few bytes can expand to gigabytes of empty blocks that
// decode to nothing, which no limit on the body would ever stop. So what passes
// between layers is held to a multiple of what comes out at the end.
const (
	maxOverhead   = 32      // a flush after every byte costs about 12
	overheadSlack = 1 << 20 // for the blocks that decoders read ahead
)

var (
	errClosed   = errors.New("read from a closed body")
	errOverhead = fmt.Errorf("%w: stacked content codings expand to far more than the body they hold", fault.ErrProtocol)
)

// NewReader returns a reader of src with c's codings undone. It takes nothing,
// from src or from a pool, until the first Read, and delivers whatever the sender
// has flushed. An empty src is an empty body.
//
// Read returns io.EOF only after src has, and src's other errors as they are.
// Corrupt data gives an error that wraps fault.ErrProtocol, and truncated data
// one that also wraps io.ErrUnexpectedEOF.
//
// Close does not close src, and must not be called during a Read.
func (c Chain) NewReader(src io.Reader) io.ReadCloser {
	return &reader{pending: c, top: src}
}

type reader struct {
	pending   Chain     // the codings that have no layer yet
	top       io.Reader // the last of the layers, or the source
	layers    [maxStacked]*layer
	joints    [maxStacked - 1]joint
	delivered int64
	err       error
}

func (r *reader) Read(p []byte) (int, error) {
	if r.err != nil || len(p) == 0 {
		return 0, r.err
	}
	for i := 0; r.pending != 0; i, r.pending = i+1, r.pending>>formatBits {
		if i > 0 {
			r.joints[i-1] = joint{below: r.top, delivered: &r.delivered}
			r.top = &r.joints[i-1]
		}
		r.layers[i] = getLayer(format(r.pending&formatMask), r.top)
		r.top = r.layers[i]
	}
	n, err := r.top.Read(p)
	r.delivered += int64(n)
	if err != nil {
		r.end(err)
	}
	return n, err
}

func (r *reader) Close() error {
	r.end(errClosed)
	return nil
}

// end gives the layers back, and makes err the answer to every later Read.
func (r *reader) end(err error) {
	for _, l := range r.layers {
		if l != nil {
			l.release()
		}
	}
	*r = reader{err: err}
}

// joint carries one layer's output to the next, within maxOverhead.
type joint struct {
	below     io.Reader
	passed    int64
	delivered *int64
}

func (j *joint) Read(p []byte) (int, error) {
	if j.passed > overheadSlack+maxOverhead**j.delivered {
		return 0, errOverhead
	}
	n, err := j.below.Read(p)
	j.passed += int64(n)
	return n, err
}
