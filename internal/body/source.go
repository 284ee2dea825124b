// Package body holds bodies on their way: a request's, from its reader to a
// connection, and a response's, from a connection to its caller.
package body

import (
	"bytes"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/field"
)

// readGrace is how long Close waits for a Read in progress, so that only one
// which is really blocked outlives its request.
const readGrace = 10 * time.Millisecond

// Source is a request's streamed body, over all its attempts.
type Source struct {
	// Trailer is optional, and is called after the last Read.
	Trailer func() (field.List, error)

	reader   io.Reader
	size     int64 // as measured, or codec.UnknownLength
	inMemory bool  // Read cannot block, and the body can be replayed

	// rewind takes reader back to its start. It is nil if that cannot be done.
	rewind func() error
	// writer is the latest to have begun. Only it may read.
	writer atomic.Pointer[Writer]
	// inUse is held around each use of reader. It is a channel so that Close
	// can stop waiting for it.
	inUse chan struct{}
	// sharers counts the calls of Close that will not be the last.
	sharers atomic.Int32
}

// NewSource returns the source of reader, from where that stands.
func NewSource(reader io.Reader) *Source {
	s := &Source{reader: reader, size: codec.UnknownLength, inUse: make(chan struct{}, 1)}
	// A pipe's Seek fails, which only means that it cannot be replayed.
	_ = dispatch.Guard(s.measure)
	return s
}

// measure trusts only known types for a size: a wrapper may read other bytes
// than its Len or Seek describes.
func (s *Source) measure() (err error) {
	var start int64
	if seeker, ok := s.reader.(io.Seeker); ok {
		if start, err = seeker.Seek(0, io.SeekCurrent); err != nil {
			return err
		}
		s.rewind = func() error {
			_, err := seeker.Seek(start, io.SeekStart)
			return err
		}
	}
	switch r := s.reader.(type) {
	case *bytes.Reader:
		s.size, s.inMemory = int64(r.Len()), true
	case *strings.Reader:
		s.size, s.inMemory = int64(r.Len()), true
	case *bytes.Buffer:
		s.size = int64(r.Len())
	case *io.SectionReader:
		s.size = max(r.Size()-start, 0)
	case fs.File:
		// The system's own files, as under /proc, take no room and have a size of 0.
		if info, err := r.Stat(); err == nil && s.rewind != nil && info.Mode().IsRegular() && info.Size() > start {
			s.size = info.Size() - start
		}
	}
	return nil
}

// Size returns the bytes that the reader held at first, or codec.UnknownLength.
func (s *Source) Size() int64 { return s.size }

// Reads reports whether reader is s's. Values of one type that cannot be compared
// count as the same, since the other mistake would send a spent body as empty.
func (s *Source) Reads(reader io.Reader) bool {
	same := true
	_ = dispatch.Guard(func() error { same = s.reader == reader; return nil })
	return same
}

// CanReplay is true of a nil Source too. It may be asked while an attempt runs,
// once that has its head. An unread body then stays so, because the answer has
// come ahead of the 100 that it waits for.
func (s *Source) CanReplay() bool { return s == nil || s.rewind != nil || s.writer.Load() == nil }

// Closes reports whether the reader has a Close method.
func (s *Source) Closes() bool {
	_, ok := s.reader.(io.Closer)
	return ok
}

// Share puts off closing the reader by one call of Close.
func (s *Source) Share() { s.sharers.Add(1) }

// Close comes after the last attempt. It runs the reader's Close through guard,
// and may block for a short while.
func (s *Source) Close(guard func(func())) {
	if s.sharers.Add(-1) >= 0 {
		return
	}
	closeReader := func() {
		if closer, ok := s.reader.(io.Closer); ok {
			guard(func() { _ = closer.Close() })
		}
	}
	if s.awaitRead() {
		closeReader()
		return
	}
	// Close is what ends most blocked Reads, but may itself wait for them.
	go closeReader()
	s.awaitRead()
}

// awaitRead reports whether any Read in progress has ended within readGrace.
func (s *Source) awaitRead() bool {
	select {
	case s.inUse <- struct{}{}:
	default:
		select {
		case s.inUse <- struct{}{}:
		case <-time.After(readGrace):
			return false
		}
	}
	<-s.inUse
	return true
}
