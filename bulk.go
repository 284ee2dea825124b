package asynchttp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/dispatch"
)

// defaultBulkLimit keeps a fast link busy, well inside the default MaxPerRoute.
const defaultBulkLimit = 64

// Result is how one request of ExecuteAll ended.
type Result struct {
	// Request is a copy of the request as it was given, or nil if that was nil.
	// Values of the caller's own can travel in its Context.
	Request  *Request
	Response *Response // nil if Err is not
	Err      error
}

// ExecuteAll runs reqs and yields each one's Result as it finishes. At most
// limit requests are in flight or waiting to be yielded, so any number of them
// run in constant memory, and a slow loop slows the requests. A limit of 0
// means 64, and a negative one means none.
//
// Reqs runs on a goroutine of its own, and is asked for a request only when
// there is room. It may block, as on a channel, while results keep arriving. It
// may yield the same Request again, though not with changed bytes in the same
// Body. If it panics, so does the loop. A loop that feeds reqs must do so
// without waiting, since room appears only as the loop goes round.
//
// Leaving the loop cancels what is in flight, and waits for that to end. Reqs
// cannot be interrupted: if it is between two requests, it stops at the next,
// which is not sent.
func (c *Client) ExecuteAll(reqs iter.Seq[*Request], limit int) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		b := &bulk{client: c, limit: cmp.Or(limit, defaultBulkLimit)}
		b.room.L, b.progress.L = &b.mu, &b.mu
		go b.feed(reqs)
		defer b.stop()
		for {
			if result, ok := b.next(); !ok || !yield(result) {
				return
			}
		}
	}
}

// bulk is one loop over ExecuteAll. Its slots go round from free to in flight,
// by the feeder; to finished, by a callback; and back to free, by the loop.
type bulk struct {
	client *Client
	limit  int

	mu       sync.Mutex
	room     sync.Cond // the feeder waits for a slot
	progress sync.Cond // the loop waits for a result, or the end
	slots    []*bulkSlot
	free     []*bulkSlot
	oldest   *bulkSlot // of the finished queue
	newest   *bulkSlot
	inFlight int
	holding  bool // the feeder is inside submit, or has been told to stop: it can be waited for
	fed      bool // the feeder has ended
	panicked error
	stopped  bool
}

// bulkSlot is room for one request, reused so that its callback is made once.
type bulkSlot struct {
	future   *future.Future[*Response]
	result   Result
	finish   func(*Response, error)
	finished *bulkSlot // the next in the finished queue
}

func (b *bulk) feed(reqs iter.Seq[*Request]) {
	dispatch.Try(func() error {
		for req := range reqs {
			if !b.submit(req) {
				break
			}
		}
		return nil
	}, func(panicked error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.fed, b.holding, b.panicked = true, false, panicked
		b.progress.Signal()
	})
}

// submit starts req, waits for room for another, and reports whether to go on.
func (b *bulk) submit(req *Request) bool {
	if req != nil {
		req = new(*req)
	}
	b.mu.Lock()
	b.holding = true
	stopped := b.stopped
	b.mu.Unlock()
	if stopped {
		closeUnsent(req)
		return false
	}

	f := b.client.Execute(req)
	if !b.track(req, f) {
		f.Cancel()
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.slots) == b.limit && len(b.free) == 0 && !b.stopped {
		b.room.Wait()
	}
	b.holding = b.stopped
	return !b.stopped
}

// closeUnsent keeps the promise that a BodyReader is closed on every path.
func closeUnsent(req *Request) {
	if req == nil {
		return
	}
	if body, ok := req.BodyReader.(io.Closer); ok {
		_ = body.Close()
	}
}

// track gives f a slot, and reports whether its result is still wanted.
func (b *bulk) track(req *Request, f *future.Future[*Response]) (wanted bool) {
	b.mu.Lock()
	if len(b.free) == 0 {
		b.addSlot()
	}
	last := len(b.free) - 1
	slot := b.free[last]
	b.free = b.free[:last]
	slot.future, slot.result.Request = f, req
	b.inFlight++
	wanted = !b.stopped
	b.mu.Unlock()
	f.OnComplete(slot.finish)
	return wanted
}

func (b *bulk) addSlot() {
	slot := new(bulkSlot)
	slot.finish = func(resp *Response, err error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		slot.future, slot.result.Response, slot.result.Err = nil, resp, err
		if b.oldest == nil {
			b.oldest = slot
		} else {
			b.newest.finished = slot
		}
		b.newest = slot
		b.inFlight--
		b.progress.Signal()
	}
	b.slots, b.free = append(b.slots, slot), append(b.free, slot)
}

// next waits for a result, and frees its slot.
func (b *bulk) next() (result Result, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.oldest == nil && b.panicked == nil && (b.inFlight > 0 || !b.fed) {
		b.progress.Wait()
	}
	if p, ok := errors.AsType[*dispatch.Panic](b.panicked); ok {
		panic(fmt.Errorf("asynchttp: ExecuteAll's requests: %w\n\n%s", p, p.Stack))
	}
	slot := b.oldest
	if slot == nil {
		return Result{}, false
	}
	result, slot.result = slot.result, Result{}
	b.oldest, slot.finished = slot.finished, nil
	b.free = append(b.free, slot)
	b.room.Signal()
	return result, true
}

// stop cancels what is in flight, and waits until no body is borrowed.
func (b *bulk) stop() {
	b.mu.Lock()
	b.stopped = true
	b.room.Signal()
	var unfinished []*future.Future[*Response]
	for _, slot := range b.slots {
		if slot.future != nil {
			unfinished = append(unfinished, slot.future)
		}
	}
	b.mu.Unlock()

	for _, f := range unfinished {
		f.Cancel()
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	for b.inFlight > 0 || b.holding {
		b.progress.Wait()
	}
}
