package future

import (
	"context"
	"errors"

	"github.com/asynchttp/asynchttp/internal/dispatch"
)

// Resolved returns a future that has its value already.
func Resolved[T any](value T) *Future[T] { return &Future[T]{completed: true, value: value} }

// Failed returns a future that has failed already.
func Failed[T any](err error) *Future[T] { return &Future[T]{completed: true, err: err} }

// Go runs work on a goroutine, and returns the future of its result. A panic in
// work fails the future. Cancelling the future ends work's context and completes
// the future at once; what work then returns is dropped.
func Go[T any](work func(context.Context) (T, error)) *Future[T] {
	ctx, cancel := context.WithCancel(context.Background())
	c := newCombined[T](cancelFunc(cancel))
	var result T
	go dispatch.Try(func() (err error) {
		result, err = work(ctx)
		return err
	}, func(err error) { c.finish(result, err) })
	return c.promise.Future()
}

// cancelFunc is a context as a source, so that the outcome ends it.
type cancelFunc func()

func (f cancelFunc) Cancel() bool {
	f()
	return true
}

var errNilNext = errors.New("future: Chain's next returned nil")

// Chain returns a future that follows the one which next makes of f's outcome.
// It holds no goroutine while it waits for either.
//
// Next runs as callbacks do, so it may block; a panic in it fails the result.
// Cancelling the result cancels whichever future is running, and completes the
// result at once. If next has not been called by then, it never is.
func Chain[T, U any](f *Future[T], next func(T, error) *Future[U]) *Future[U] {
	c := newCombined[U](f)
	f.OnComplete(func(value T, err error) {
		if c.decided() {
			return
		}
		c.follow(func() *Future[U] { return next(value, err) }, errNilNext, func(value U, err error) { c.finish(value, err) })
	})
	return c.promise.Future()
}

// follow makes a source of the future that a user's start returns, and has ended
// called with its outcome. If start fails or returns nil, so does c.
func (c *combined[T]) follow(start func() *Future[T], ifNil error, ended func(T, error)) {
	var source *Future[T]
	dispatch.Try(func() error {
		source = start()
		if source == nil {
			return ifNil
		}
		return nil
	}, func(err error) {
		if err != nil {
			c.fail(err)
			return
		}
		c.adopt(source)
		source.OnComplete(ended)
	})
}
