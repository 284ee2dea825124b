package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	xhttp2 "golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp"
)

// judge holds an outcome against the request's plan.
func (s *soak) judge(p *plan, o *outcome) error {
	switch {
	case o.cached && (p.document == nil || !s.inForce(p).has(caches) || o.echo != p.echo || o.body.differs):
		return ownDocument.broken("%v got %q from a cache; %v", p, o.echo, &o.body)
	case o.status != 0 && o.echo != p.echo:
		return ownReply.broken("%v got the head of request %q", p, o.echo)
	case o.body.differs:
		return ownReply.broken("%v: %v", p, &o.body)
	case o.cancelled && !errors.Is(o.err, context.Canceled):
		return cancelHolds.broken("%v ended with %v", p, o.err)
	case o.err != nil:
		return s.judgeFailure(p, o)
	case !o.body.whole():
		return wholeBody.broken("%v succeeded with %v", p, &o.body)
	case !p.mayEndWith(o.status):
		return ownReply.broken("%v ended with status %d", p, o.status)
	}
	return nil
}

func (s *soak) judgeFailure(p *plan, o *outcome) error {
	met := s.inForce(p)
	if p.redirect != 0 {
		met |= s.settings[p.client][p.sentOn]
	}
	if !p.mayFailWith(o) || errors.Is(o.err, asynchttp.ErrCircuitOpen) && !met.has(guarded) {
		return failsForCause.broken("%v: %v", p, o.err)
	}
	refreshed := p.document != nil && p.document.refreshes && met.has(caches) // by a request of the cache's own
	if failure, ok := errors.AsType[*asynchttp.Error](o.err); ok && !failure.Sent && !refreshed {
		s.tally.unsent.Add(1)
		if s.ledger.record(p.id, unsent)&seen != 0 {
			return unsentIsUnseen.broken("%v: %v", p, o.err)
		}
	}
	return nil
}

func (p *plan) mayEndWith(status int) bool {
	switch status {
	case http.StatusServiceUnavailable: // handed back where a retry is not safe, or not in time
		return p.fault == unavailable
	case http.StatusUnauthorized:
		return p.fault == unauthorized
	case p.redirect:
		return p.call == roundTrip || p.upload == oneShot && status == http.StatusTemporaryRedirect
	}
	return status == http.StatusOK
}

// mayFailWith allows any request to lose its connection, since a restart or a
// neighbour's fault can take it. Every other failure must be the request's own.
func (p *plan) mayFailWith(o *outcome) bool {
	switch err := o.err; {
	case errors.Is(err, errAbandoned):
		return p.meddling == abandonBody
	case errors.Is(err, context.Canceled):
		return o.cancelled || p.meddling == cancelContext
	case errors.Is(err, context.DeadlineExceeded):
		return p.timesOut()
	case errors.Is(err, asynchttp.ErrProtocol):
		return p.fault == endInBody
	case errors.Is(err, asynchttp.ErrClosed), errors.Is(err, asynchttp.ErrInvalidRequest), errors.Is(err, asynchttp.ErrQueueFull):
		return false
	}
	_, described := errors.AsType[*asynchttp.Error](o.err)
	return described || p.call == roundTrip && isBareLoss(o.err)
}

// isBareLoss reports whether err is a lost connection or stream, as net/http words it.
func isBareLoss(err error) bool {
	_, ofSocket := errors.AsType[*net.OpError](err)
	_, ofStream := errors.AsType[xhttp2.StreamError](err)
	return ofSocket || ofStream || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
