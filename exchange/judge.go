package exchange

import (
	"errors"
	"net/http"
	"sync/atomic"
	"syscall"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// judge is a Receiver that tells what the server did wrong from what the layers
// above it did. It holds the copy of the request that is sent.
type judge struct {
	Receiver
	req    Request
	server server
	ticket ticket
	began  clock.Time

	below    Control
	answered bool        // with a status below 500
	reported bool        // the head was enough for a verdict
	paused   bool        // the receiver has held the body up
	stopped  atomic.Bool // the receiver has ended the response
}

// prepare makes j's copy of req, for endpoint if that is not empty.
func (j *judge) prepare(req *Request, to Receiver, endpoint string, t ticket, now clock.Time) {
	j.Receiver, j.req, j.ticket, j.began = to, *req, t, now
	j.server, j.req.choice.server = server{endpoint, t.opening}, &j.server
}

// headVerdict returns the verdict if the head is enough for one. Otherwise the
// body may still be cut off. A probe need not wait for that, as it may be endless.
func (j *judge) headVerdict(head *Head) verdict {
	j.answered = head.Status < http.StatusInternalServerError
	j.reported = !j.answered || j.ticket.probe
	switch {
	case !j.answered:
		return failure
	case j.ticket.probe:
		return success
	default:
		return inconclusive
	}
}

func (j *judge) passHead(head *Head) error {
	j.below, head.Control = head.Control, j
	return j.note(j.Head(head))
}

func (j *judge) Data(p []byte) error { return j.note(j.Receiver.Data(p)) }

func (j *judge) note(err error) error {
	if err != nil {
		j.stopped.Store(true)
	}
	return err
}

func (j *judge) Paused() bool {
	paused := j.Receiver.Paused()
	j.paused = j.paused || paused
	return paused
}

// Abort and Wake implement Control.

func (j *judge) Abort(reason error) {
	j.stopped.Store(true)
	j.below.Abort(reason)
}

func (j *judge) Wake() { j.below.Wake() }

// endVerdict is for an attempt that its head did not settle.
func (j *judge) endVerdict(result *Result, now clock.Time) verdict {
	switch {
	case result.Err != nil && j.blamesServer(result, now):
		return failure
	case j.answered:
		return success
	default:
		return inconclusive
	}
}

func (j *judge) blamesServer(result *Result, now clock.Time) bool {
	if result.Phase <= fault.PhaseLease || j.stopped.Load() {
		return false
	}
	x, err := j.req.Exchange, result.Err
	waitedForCaller := j.paused || j.req.Source != nil && result.Unfinished
	switch reason := x.Aborted(); {
	case errors.Is(reason, fault.ErrTotalTimeout):
		// Most of the time may have gone on queues, or on earlier attempts.
		had := now.Sub(j.began)
		if result.Phase >= fault.PhaseSend {
			had -= result.Timing.Lease
		}
		return !waitedForCaller && had >= now.Sub(x.began)/4
	case reason != nil:
		return false
	case result.loss.kind != other: // a lost connection that is made up for at once is part of ordinary life
		return false
	case errors.Is(err, fault.ErrAttemptTimeout):
		return !waitedForCaller
	}
	for _, own := range ownLimits {
		if errors.Is(err, own) {
			return false
		}
	}
	return true
}

// ownLimits are the errors that say nothing of a server's health.
var ownLimits = []error{
	fault.ErrClosed, fault.ErrInvalidRequest, fault.ErrAddrRefused, fault.ErrHeaderTooLarge, fault.ErrBodyTooLarge,
	connmgr.ErrWithdrawn, syscall.EMFILE, syscall.ENFILE,
}
