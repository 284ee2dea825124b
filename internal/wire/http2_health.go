package wire

import (
	"context"
	"errors"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

const (
	// pingAfter is the silence, with streams waiting, that calls for a PING. A
	// short stall timeout brings it forward.
	pingAfter = 10 * time.Second

	// A connection takes no new requests once a PING has had no answer for pongWait
	// plus a few round trips. Being wrong about that costs one connect.
	pongWait = time.Second

	// floodSpan is the time within which useless frames count as one flood.
	floodSpan = 10 * time.Second
)

// healthCheck keeps new requests off a dead path. It never fails a stream: those
// have their own timeouts, and a server may be too busy to answer a PING.
//
// It sends at most one PING until the server next sends a head or data, because
// gRPC servers close a connection that sends more.
type healthCheck struct {
	heardAt    clock.Time // or when the connection ceased to be idle
	patience   time.Duration
	floodSince clock.Time

	pinged         bool       // since the last head or data
	awaitedSince   clock.Time // 0 unless an answer is awaited; any byte is one
	end, delivered int64      // offsets in the session: of the PING, and reached at awaitedSince
}

// expect notes a new stream.
func (h *healthCheck) expect(now clock.Time, wasIdle bool, stall time.Duration) {
	if wasIdle {
		h.heardAt, h.patience = now, pingAfter
	}
	if stall > 0 {
		h.patience = min(h.patience, stall/2)
	}
}

// heard notes that bytes have arrived.
func (d *http2Driver) heard(now clock.Time) {
	h := &d.health
	h.heardAt, h.awaitedSince = now, 0
	if now.Sub(h.floodSince) >= floodSpan {
		h.floodSince = now
		d.codec.ResetFloodCount()
	}
}

// suspect follows a stream that we gave up, with no byte from the server since it
// was opened. If no PING may go, a timeout is taken for an unanswered one.
func (d *http2Driver) suspect(now clock.Time, cause error) {
	switch h := &d.health; {
	case !h.pinged:
		d.ping(now)
	case h.awaitedSince == 0 && errors.Is(cause, context.DeadlineExceeded):
		d.conn.SetCapacity(0)
	}
}

func (d *http2Driver) ping(now clock.Time) {
	h := &d.health
	d.codec.Ping()
	h.pinged, h.awaitedSince = true, now
	h.end, h.delivered = d.queuedTo(), d.conn.Session.Delivered()
}

// healthDue returns when checkHealth next has something to do.
func (d *http2Driver) healthDue() clock.Time {
	switch h := &d.health; {
	case h.awaitedSince != 0:
		return h.awaitedSince.Deadline(pongWait + 4*d.conn.ConnectTime)
	case !h.pinged && d.streams.active > 0:
		return h.heardAt.Deadline(h.patience)
	}
	return clock.Never
}

func (d *http2Driver) checkHealth(now clock.Time) {
	h := &d.health
	if now < d.healthDue() {
		return
	}
	if !h.pinged {
		d.ping(now)
		return
	}
	delivered := d.conn.Session.Delivered()
	if h.delivered < delivered && delivered < h.end { // the PING is behind an upload that moves
		h.awaitedSince, h.delivered = now, delivered
		return
	}
	h.awaitedSince = 0
	d.conn.SetCapacity(0)
}
