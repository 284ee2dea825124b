package exchange

import (
	"bytes"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/field"
)

// readGrace is how long the end of a request waits for a Read in progress, so
// that only one which is really blocked outlives the future.
const readGrace = 10 * time.Millisecond

// source is a request's BodyReader, over all its attempts.
type source struct {
	length   int64 // or codec.UnknownLength
	dropped  bool  // by a redirect
	inMemory bool  // Read cannot block, and the body can be replayed
	touched  atomic.Bool
	trailer  func() (field.List, error) // optional; called after the last Read

	// rewind takes reader back to its start. It is nil if that cannot be done.
	rewind func() error

	// inUse is held around each use of reader. It is a channel so that close
	// can stop waiting for it.
	inUse  chan struct{}
	reader io.Reader

	// holders counts those who have yet to call close, where interceptors may pass
	// reader from one exchange to the next. Otherwise it is nil.
	holders *atomic.Int32
}

func newSource(reader io.Reader, length int64) *source {
	s := &source{reader: reader, length: length, inUse: make(chan struct{}, 1)}
	if length <= 0 {
		s.length = codec.UnknownLength
	}
	switch reader.(type) {
	case *bytes.Reader, *strings.Reader:
		s.inMemory = true
	}
	if seeker, ok := reader.(io.Seeker); ok {
		// A pipe's Seek fails, which only means that it cannot be replayed.
		_ = dispatch.Guard(func() error {
			start, err := seeker.Seek(0, io.SeekCurrent)
			if err == nil {
				s.rewind = func() error {
					_, err := seeker.Seek(start, io.SeekStart)
					return err
				}
			}
			return err
		})
	}
	return s
}

// reads reports whether reader is s's. Values of one type that cannot be compared
// count as the same, since the other mistake would send a spent body as empty.
func (s *source) reads(reader io.Reader) bool {
	same := true
	_ = dispatch.Guard(func() error { same = s.reader == reader; return nil })
	return same
}

// takeOver makes s go on with the reader of an exchange that has ended.
func (s *source) takeOver(earlier *source) {
	s.reader, s.inMemory, s.rewind, s.inUse, s.holders = earlier.reader, earlier.inMemory, earlier.rewind, earlier.inUse, earlier.holders
	s.touched.Store(earlier.touched.Load())
	s.holders.Add(1)
}

// canReplay may be asked while an attempt runs, once it has its head. An untouched
// body then stays so, because the answer has come ahead of the 100 that it waits for.
func (s *source) canReplay() bool { return s.rewind != nil || !s.touched.Load() }

// close comes after the last attempt.
func (s *source) close(e *Engine) {
	if s.holders != nil && s.holders.Add(-1) > 0 {
		return
	}
	closeReader := func() {
		if closer, ok := s.reader.(io.Closer); ok {
			e.callback(func() { _ = closer.Close() })
		}
	}
	if sendWithin(s.inUse, readGrace) {
		closeReader()
		return
	}
	// Close is what ends most blocked Reads, but may itself wait for them.
	go closeReader()
	sendWithin(s.inUse, readGrace)
}

func sendWithin(c chan<- struct{}, wait time.Duration) bool {
	select {
	case c <- struct{}{}:
		return true
	default:
	}
	select {
	case c <- struct{}{}:
		return true
	case <-time.After(wait):
		return false
	}
}
