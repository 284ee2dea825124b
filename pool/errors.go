package pool

import (
	"errors"
	"fmt"
)

var (
	// ErrClosed fails a lease or a prewarm on a pool that has been shut down.
	ErrClosed = errors.New("pool is shut down")
	// ErrState fails a lease whose state cannot be compared, or is unequal to itself.
	ErrState = errors.New("pool state is not comparable")
	// ErrQueueFull matches the [LimitError] of a lease that was refused a place in the queue.
	ErrQueueFull = errors.New("lease queue is full")
	// ErrTimeout matches the [LimitError] of a lease that waited too long for room.
	ErrTimeout = errors.New("lease timed out")
	// ErrConnectTimeout fails a lease that waited too long for a connect.
	ErrConnectTimeout = errors.New("connect timed out")
	// ErrAbandoned fails a waiting lease that has a closed Done channel.
	ErrAbandoned = errors.New("lease was abandoned")
)

// Limit names a field of [Config].
type Limit string

// The limits that a lease can wait on, and those that bound the queue.
const (
	MaxPerRoute        Limit = "MaxPerRoute"
	MaxTotal           Limit = "MaxTotal"
	MaxLeasesPerRoute  Limit = "MaxLeasesPerRoute"
	MaxPending         Limit = "MaxPending"
	MaxPendingPerRoute Limit = "MaxPendingPerRoute"
)

// LimitError fails a lease because a limit was reached. It matches
// [ErrQueueFull] if the limit bounds the queue, and [ErrTimeout] otherwise.
type LimitError struct {
	Limit       Limit
	Value       int
	LastConnect error // for a timeout: why the route's latest connect failed, if it did
}

func (e *LimitError) Error() string {
	text := fmt.Sprintf("%v: %s (%d) is reached", e.kind(), e.Limit, e.Value)
	if e.LastConnect != nil {
		text += "; last connect: " + e.LastConnect.Error()
	}
	return text
}

// Is reports whether target is the sentinel for e's limit.
func (e *LimitError) Is(target error) bool { return target == e.kind() }

// Unwrap returns LastConnect.
func (e *LimitError) Unwrap() error { return e.LastConnect }

func (e *LimitError) kind() error {
	if e.Limit == MaxPending || e.Limit == MaxPendingPerRoute {
		return ErrQueueFull
	}
	return ErrTimeout
}
