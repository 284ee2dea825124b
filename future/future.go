// Package future provides results that arrive later, and ways to combine them.
package future

import (
	"context"
	"sync"

	"github.com/asynchttp/asynchttp/internal/dispatch"
)

// Future is a value or an error that arrives once. It is safe from any goroutine.
type Future[T any] struct {
	mu        sync.Mutex
	completed bool
	value     T
	err       error
	work      Work

	done     chan struct{} // made by the first call of Done
	changed  sync.Cond     // spares a Wait that nothing can interrupt the channel
	callback func(T, error)
	more     *listeners[T]
}

// listeners holds what few futures need, to keep the others small.
type listeners[T any] struct {
	callbacks []func(T, error) // after the first
	watchers  []func(T, error)
}

// Wait returns the outcome, or ctx's error if ctx ends first. That ends the
// wait, not the work.
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	stop := ctx.Done()
	f.mu.Lock()
	defer f.mu.Unlock()
	if stop == nil {
		if f.changed.L == nil {
			f.changed.L = &f.mu
		}
		for !f.completed {
			f.changed.Wait()
		}
	} else if !f.completed {
		done := f.doneLocked()
		f.mu.Unlock()
		select {
		case <-done:
		case <-stop:
		}
		if f.mu.Lock(); !f.completed {
			var zero T
			return zero, ctx.Err()
		}
	}
	return f.value, f.err
}

// Done returns a channel that is closed once the outcome is known.
func (f *Future[T]) Done() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.doneLocked()
}

func (f *Future[T]) doneLocked() chan struct{} {
	if f.done == nil {
		f.done = make(chan struct{})
		if f.completed {
			close(f.done)
		}
	}
	return f.done
}

// Cancel stops the work and never blocks. If it returns true, the outcome will
// match context.Canceled.
func (f *Future[T]) Cancel() bool {
	if f.work != nil {
		return f.work.Cancel()
	}
	var zero T
	return f.complete(zero, context.Canceled)
}

// OnComplete has callback called with the outcome, whether that is known yet
// or not. It runs on another goroutine and may block. Several callbacks run in
// no particular order. A panic in one is recovered and logged.
func (f *Future[T]) OnComplete(callback func(T, error)) {
	if callback == nil {
		return
	}
	f.mu.Lock()
	completed := f.completed
	switch {
	case completed:
	case f.callback == nil:
		f.callback = callback
	default:
		f.listeners().callbacks = append(f.listeners().callbacks, callback)
	}
	f.mu.Unlock()
	if completed {
		f.schedule(callback)
	}
}

// watch is OnComplete for this package's combinators: watcher runs on the
// goroutine that completes f, or at once, so it must be brief and never block.
func (f *Future[T]) watch(watcher func(T, error)) {
	f.mu.Lock()
	completed := f.completed
	if !completed {
		f.listeners().watchers = append(f.listeners().watchers, watcher)
	}
	f.mu.Unlock()
	if completed {
		watcher(f.value, f.err)
	}
}

func (f *Future[T]) listeners() *listeners[T] {
	if f.more == nil {
		f.more = new(listeners[T])
	}
	return f.more
}

func (f *Future[T]) complete(value T, err error) bool {
	f.mu.Lock()
	if f.completed {
		f.mu.Unlock()
		return false
	}
	f.completed, f.value, f.err = true, value, err
	if f.done != nil {
		close(f.done)
	}
	more := f.more
	f.more = nil
	f.mu.Unlock()

	f.changed.Broadcast()
	if f.callback != nil {
		f.host().Go((*firstCallback[T])(f))
	}
	if more != nil {
		for _, callback := range more.callbacks {
			f.schedule(callback)
		}
		for _, watcher := range more.watchers {
			watcher(value, err)
		}
	}
	return true
}

func (f *Future[T]) schedule(callback func(T, error)) {
	f.host().Go(dispatch.Func(func() { f.call(callback) }))
}

func (f *Future[T]) call(callback func(T, error)) {
	dispatch.Try(func() error {
		callback(f.value, f.err)
		return nil
	}, func(panicked error) { f.host().Returned(panicked) })
}

// firstCallback is a Future seen as the task that runs its first callback,
// which needs no closure.
type firstCallback[T any] Future[T]

func (c *firstCallback[T]) Run() {
	callback := c.callback
	c.callback = nil
	(*Future[T])(c).call(callback)
}
