package wire

import (
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

const (
	// probation is how long after its first reply a forwarding proxy is watched for
	// a close. Some, such as tinyproxy, close after every reply without saying so.
	probation = 100 * time.Millisecond

	// A request spends at most one part in probationShare of its time on that.
	probationShare = 10
)

// watchProxy starts the probation at a proxy's first reply, and ends it at the second.
func (d *http1Driver) watchProxy(now clock.Time) {
	d.provenAt = 0
	if d.conn.Forwarded && !d.served {
		d.provenAt = now.Deadline(probation)
	}
}

// holdsBack reports whether s waits out the probation, since a close that crossed
// it might lose it. A request without a body, if idempotent, is simply resent.
func (d *http1Driver) holdsBack(now clock.Time, s *Stream) bool {
	if now >= d.provenAt || s.Request.Idempotent && s.Request.Length == 0 || s.Exchange.Aborted() != nil {
		return false
	}
	timeLeft := min(s.Deadline, s.GiveUpAt) - now
	d.provenAt = min(d.provenAt, now+timeLeft/probationShare)
	if err := disturbance(d.conn.Session); err != nil {
		d.conn.Session.CloseWith(err) // for turnsAway to find
		return false
	}
	d.conn.Session.WakeAt(d.provenAt)
	return true
}
