// Package clock reads the monotonic clock alone, at half the cost of time.Now
// and a third of the size.
package clock

import (
	"math"
	"time"
)

// Time is an instant, in nanoseconds. Zero is long ago, and so can stand for none.
type Time int64

// Never is later than every other Time.
const Never Time = math.MaxInt64

// origin lies before the year 2000, where the clock of testing/synctest begins,
// so that Now is positive in a program's tests too.
// origin is set back so that no instant is 0, which stands for "not yet". The
// clock of Windows can stand still for milliseconds.
var origin = time.Now().Add(-1).Add(-50 * 365 * 24 * time.Hour)

// Now returns the current instant.
func Now() Time { return Time(time.Since(origin)) }

// Sub returns the time from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t - earlier) }

// Deadline returns when a timeout that starts at t expires. One that is zero
// or negative never does.
func (t Time) Deadline(timeout time.Duration) Time {
	if deadline := t + Time(timeout); deadline > t {
		return deadline
	}
	return Never
}
