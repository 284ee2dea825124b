package exchange

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// EndpointsConfig describes the servers of one origin.
type EndpointsConfig struct {
	Entries []EndpointEntry
	Breaker BreakerPolicy // of each address

	// Lookup resolves a name. If it is nil, a name is one endpoint.
	Lookup        func(ctx context.Context, host string) ([]netip.Addr, error)
	LookupTimeout time.Duration
	LookupEvery   time.Duration // while attempts are being made
}

// Endpoints spreads one origin's attempts over its servers. An attempt that
// cannot connect to one moves on to another.
type Endpoints struct {
	config EndpointsConfig

	mu sync.Mutex
	balancer
	names names
}

// NewEndpoints needs at least one entry.
func NewEndpoints(config EndpointsConfig) *Endpoints {
	e := &Endpoints{config: config, balancer: balancer{policy: config.Breaker}}
	e.initNames()
	return e
}

// Layer returns e's place in a chain. A nil e has none.
func (e *Endpoints) Layer() Layer {
	if e == nil {
		return nil
	}
	return func(next Sender) Sender {
		return SenderFunc(func(req *Request, to Receiver) { e.send(journey{req: req, to: to, next: next}) })
	}
}

// States returns the state of each endpoint's circuit, by its address.
func (e *Endpoints) States() map[string]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	now, states := clock.Now(), make(map[string]string, len(e.all))
	for _, p := range e.all {
		states[p.address] = p.state(now)
	}
	return states
}

// journey is one attempt on its way from endpoint to endpoint, until it connects.
type journey struct {
	req  *Request
	to   Receiver
	next Sender

	tried    *failedEndpoint // those that it could not connect to
	failed   *Result         // its latest connect, if that failed
	timedOut bool            // one of its connects has
	lookedUp bool            // it has waited for a lookup
}

func (e *Endpoints) send(j journey) {
	now, x := clock.Now(), j.req.Exchange
	e.mu.Lock()
	current := e.keepNamesCurrent(now)
	var p *endpoint
	if current || j.lookedUp {
		p = e.choose(now, x.failedAt, j.tried)
	}
	switch {
	case p != nil:
		ticket := e.begin(p, now)
		e.mu.Unlock()
		if j.req.Source != nil { // a streamed body may not survive a move
			ticket.opening = nil
		}
		b := &balanced{layer: e, journey: j, endpoint: p}
		b.prepare(j.req, j.to, p.address, ticket, now)
		j.next.Send(&b.req, b)
	case e.names.any() && !j.lookedUp:
		e.mu.Unlock()
		e.sendAfterLookup(j)
	default:
		err := e.names.err
		e.mu.Unlock()
		j.giveUp(fault.PhaseDNS, err)
	}
}

// giveUp ends j with the failure of its latest connect, or else with err.
func (j *journey) giveUp(phase fault.Phase, err error) {
	x := j.req.Exchange
	x.attempts++ // no layer below has counted it, or a move has taken it off
	if j.failed == nil {
		j.to.End(&Result{Err: err, Phase: phase, Timing: Timing{Attempts: x.attempts}, loss: loss{safe: true}})
		return
	}
	if reason := x.Aborted(); reason != nil {
		j.failed.Err = reason
	}
	j.to.End(j.failed)
}

// balanced is an attempt at one endpoint.
type balanced struct {
	judge
	layer    *Endpoints
	journey  journey
	endpoint *endpoint
	headed   bool
}

func (b *balanced) Head(head *Head) error {
	e, p, now, v := b.layer, b.endpoint, clock.Now(), b.headVerdict(head)
	b.headed = true
	turnedAway := v == failure || head.Status == http.StatusTooManyRequests
	e.mu.Lock()
	p.answered(now, head.Timing.Lease+head.Timing.FirstByte, turnedAway)
	changed := v != inconclusive && e.report(p, b.ticket, v, now)
	e.mu.Unlock()
	b.noteOutcome(v, changed, turnedAway)
	return b.passHead(head)
}

func (b *balanced) End(result *Result) {
	e, p, now, v := b.layer, b.endpoint, clock.Now(), inconclusive
	if !b.reported {
		v = b.endVerdict(result, now)
	}
	if errors.Is(result.Err, fault.ErrAddrRefused) && result.Phase == fault.PhaseConnect {
		v = failure // the limit is ours, but only this address is the worse for it
	}
	e.mu.Lock()
	p.ended(now, b.headed, v == failure)
	changed := !b.reported && e.report(p, b.ticket, v, now)
	e.mu.Unlock()
	b.noteOutcome(v, changed, v == failure || result.loss.kind == staleConn || result.loss.kind == refused)
	if b.movesOn(result, v) {
		b.moveOn(result)
	} else {
		b.Receiver.End(result)
	}
}

// noteOutcome logs a change of the circuit, and keeps a resend or a retry away
// from an endpoint that has let the request down.
func (b *balanced) noteOutcome(v verdict, changed, letDown bool) {
	x := b.req.Exchange
	if changed {
		logChange(x.host.group.logger, v, zap.Stringer("origin", b.req.URL.Origin), zap.String("endpoint", b.endpoint.address))
	}
	if letDown {
		x.failedAt = &failedEndpoint{b.endpoint, x.failedAt}
	}
}

// movesOn reports whether the attempt, unsent, goes to another endpoint. It sits
// out two connect timeouts at most.
func (b *balanced) movesOn(result *Result, v verdict) bool {
	switch {
	case result.Err == nil:
		return false
	case errors.Is(result.Err, connmgr.ErrWithdrawn):
		return true
	case v != failure || result.Phase >= fault.PhaseSend || b.req.Exchange.Aborted() != nil:
		return false
	}
	timedOutTwice := b.journey.timedOut && errors.Is(result.Err, fault.ErrConnectTimeout)
	return b.req.Source.CanReplay() && !timedOutTwice
}

func (b *balanced) moveOn(result *Result) {
	j, x := b.journey, b.req.Exchange
	if !errors.Is(result.Err, connmgr.ErrWithdrawn) {
		j.lookedUp = j.lookedUp && j.failed != nil // the first failure earns another lookup
		j.tried = &failedEndpoint{b.endpoint, j.tried}
		j.failed, j.timedOut = new(*result), j.timedOut || errors.Is(result.Err, fault.ErrConnectTimeout)
	}
	x.attempts-- // it is still the same one
	x.Go(func() { b.layer.send(j) })
}
