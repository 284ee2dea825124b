package exchange

import (
	"cmp"
	"sync"

	"github.com/asynchttp/asynchttp/internal/cache"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// replayPiece is the most that is handed over between two looks for an abort or a pause.
const replayPiece = 64 << 10

// replay is the producer of a response from memory. Receivers copy what they are
// given, so none can change the cache's bytes.
type replay struct {
	exchange *Exchange
	to       Receiver
	rest     []byte
	entry    *cache.Entry // may be nil
	timing   *Timing      // of a revalidation, or nil
	watching bool         // for the exchange's abort

	mu     sync.Mutex
	parked bool
	woken  bool
	reason error
}

// replayEntry gives e to a receiver, under that header. It runs off the workers.
func replayEntry(x *Exchange, e *cache.Entry, header field.List, timing Timing, to Receiver) {
	r := &replay{exchange: x, to: to, rest: e.Body, entry: e}
	if timing != (Timing{}) {
		r.timing = new(timing)
	}
	head := heads.Get().(*Head)
	head.Response, head.Timing, head.Cached = e.Response.Response, timing, true
	head.Header, head.Length = header, int64(len(e.Body))
	head.Decoded, head.RemoteAddr, head.TLS = e.Decoded, e.RemoteAddr, e.TLS
	r.start(head)
	*head = Head{}
	heads.Put(head)
}

func (r *replay) start(head *Head) {
	head.Control = r
	if err := r.to.Head(head); err != nil {
		r.end(err)
	} else {
		r.run()
	}
}

func (r *replay) run() {
	for len(r.rest) > 0 {
		piece := r.rest[:min(len(r.rest), replayPiece)]
		r.rest = r.rest[len(piece):]
		err := r.to.Data(piece)
		if err == nil && len(r.rest) > 0 {
			var parked bool
			if parked, err = r.parkIfPaused(); parked {
				return
			}
		}
		if err != nil {
			r.end(err)
			return
		}
	}
	r.end(nil)
}

// parkIfPaused also returns the reason of an abort. Once it has parked, Wake and
// Abort go on from there.
func (r *replay) parkIfPaused() (parked bool, reason error) {
	if !r.watching {
		r.watching = true
		r.exchange.OnAbort(r.Abort)
	}
	for {
		paused := r.to.Paused()
		r.mu.Lock()
		woken := r.woken
		parked, reason = paused && !woken && r.reason == nil, r.reason
		r.parked, r.woken = parked, false
		r.mu.Unlock()
		if !paused || !woken {
			return parked, reason
		}
	}
}

func (r *replay) resume() {
	switch parked, err := r.parkIfPaused(); {
	case err != nil:
		r.end(err)
	case !parked:
		r.run()
	}
}

func (r *replay) Wake() { r.Abort(nil) }

func (r *replay) Abort(reason error) {
	r.mu.Lock()
	parked := r.parked
	r.parked, r.woken, r.reason = false, true, cmp.Or(r.reason, reason)
	r.mu.Unlock()
	if parked {
		r.exchange.Go(r.resume)
	}
}

func (r *replay) end(err error) {
	result := results.Get().(*Result)
	result.Err, result.Phase = err, fault.PhaseBody
	if r.entry != nil && err == nil {
		result.Trailer = r.entry.Trailer
	}
	if r.timing != nil {
		result.Timing = *r.timing
	}
	r.to.End(result)
	*result = Result{}
	results.Put(result)
}
