package future

import "github.com/asynchttp/asynchttp/internal/dispatch"

// Then returns the future of what next makes of source's value. If source
// fails, so does the result, and next is not called.
//
// Next runs as callbacks do, so it may block; a panic in it fails the result.
// Cancelling the result cancels source, and completes the result at once: next
// is then skipped, or what it returns is dropped.
func Then[T, U any](source *Future[T], next func(T) (U, error)) *Future[U] {
	c := newCombined[U](source)
	source.OnComplete(func(value T, err error) {
		var result U
		if err != nil || c.decided() {
			c.finish(result, err)
			return
		}
		dispatch.Try(func() (err error) {
			result, err = next(value)
			return err
		}, func(err error) { c.finish(result, err) })
	})
	return c.promise.Future()
}
