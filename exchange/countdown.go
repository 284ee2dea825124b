package exchange

import (
	"math"
	"sync/atomic"
	"time"
)

// countdown is a timeout that any goroutine can restart. With no duration it
// does nothing.
type countdown struct {
	duration time.Duration
	timer    atomic.Pointer[time.Timer] // nil once cancelled
	pauses   atomic.Int32
}

func (c *countdown) init(duration time.Duration, expire func()) {
	if duration > 0 {
		c.duration = duration
		c.timer.Store(time.AfterFunc(math.MaxInt64, func() {
			if c.timer.Load() != nil && c.pauses.Load() == 0 {
				expire()
			}
		}))
	}
}

func (c *countdown) restart() {
	if timer := c.timer.Load(); timer != nil {
		timer.Reset(c.duration)
	}
}

// stop holds the countdown until it is restarted.
func (c *countdown) stop() {
	if timer := c.timer.Load(); timer != nil {
		timer.Stop()
	}
}

// pause keeps the countdown from expiring until resume, whoever restarts it.
func (c *countdown) pause() { c.pauses.Add(1) }

func (c *countdown) resume() {
	c.restart()
	c.pauses.Add(-1)
}

// cancel stops it for good.
func (c *countdown) cancel() {
	if timer := c.timer.Swap(nil); timer != nil {
		timer.Stop()
	}
}
