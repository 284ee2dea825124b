//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package reactor

import "time"

// fineTimer is never open here, so workers do not pace themselves: that relies
// on the order of epoll's events, and has been measured on Linux only.
type fineTimer struct{}

func (fineTimer) open() bool          { return false }
func (fineTimer) sleep(time.Duration) {}
func (fineTimer) close()              {}

// ticker is absent for the same reason.
type ticker struct{}

func (*worker) tickIfBusy(time.Duration) {}
func (ticker) owns(int) bool             { return false }
func (ticker) tick()                     {}
func (ticker) ticking() bool             { return false }
func (ticker) yieldOncePerPoll(Time)     {}
func (ticker) close()                    {}
