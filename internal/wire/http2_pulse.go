package wire

import (
	"errors"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

const (
	// pingAfter is the silence, with streams waiting, that calls for a PING. A
	// short stall timeout brings it forward.
	pingAfter = 10 * time.Second

	// A connection takes no new requests once a PING has had no answer for
	// doubtAfter plus a few round trips. Being wrong about that costs one
	// connect; being wrong about deadAfter fails its streams, so it waits longer.
	doubtAfter = time.Second
	deadAfter  = 10 * time.Second

	// pardonEvery is the span within which useless frames count as one flood.
	pardonEvery = 10 * time.Second
)

var errNoPong = errors.New("the server did not answer an HTTP/2 PING")

// pulse tells a dead path from a server that takes its time. Any byte that
// arrives answers a PING.
type pulse struct {
	heardAt    clock.Time // or when the connection ceased to be idle
	patience   time.Duration
	pardonedAt clock.Time

	pingedAt       clock.Time // 0 unless an answer is awaited
	doubted        bool
	end, delivered int64 // offsets in the session: of the PING, and reached at pingedAt
}

// expect notes a new stream.
func (p *pulse) expect(now clock.Time, wasIdle bool, stall time.Duration) {
	if wasIdle {
		p.heardAt, p.patience = now, pingAfter
	}
	if stall > 0 {
		p.patience = min(p.patience, stall/2)
	}
}

// heard notes that bytes have arrived.
func (d *http2Driver) heard(now clock.Time) {
	p := &d.pulse
	p.heardAt, p.pingedAt = now, 0
	if now.Sub(p.pardonedAt) >= pardonEvery {
		p.pardonedAt = now
		d.codec.ResetFloodCount()
	}
}

func (d *http2Driver) ping(now clock.Time) {
	if p := &d.pulse; p.pingedAt == 0 {
		d.codec.Ping()
		p.pingedAt, p.end, p.delivered = now, d.queuedTo(), d.conn.Session.Delivered()
	}
}

// pulseDue returns when checkPulse next has something to do.
func (d *http2Driver) pulseDue() clock.Time {
	switch p := &d.pulse; {
	case p.pingedAt != 0 && p.doubted:
		return p.pingedAt.Deadline(deadAfter)
	case p.pingedAt != 0:
		return p.pingedAt.Deadline(min(doubtAfter+4*d.conn.ConnectTime, deadAfter))
	case len(d.streams) > 0:
		return p.heardAt.Deadline(p.patience)
	}
	return clock.Never
}

func (d *http2Driver) checkPulse(now clock.Time) error {
	p := &d.pulse
	if now < d.pulseDue() {
		return nil
	}
	if p.pingedAt == 0 {
		d.ping(now)
		return nil
	}
	switch delivered := d.conn.Session.Delivered(); {
	case p.delivered < delivered && delivered < p.end: // the PING is behind an upload that moves
		p.pingedAt, p.delivered = now, delivered
	case p.doubted:
		return errNoPong
	default:
		p.doubted = true
		d.conn.SetCapacity(0)
	}
	return nil
}
