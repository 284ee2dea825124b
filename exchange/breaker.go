package exchange

import (
	"errors"
	"sync"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Breakers fails the attempts for an origin at once while its circuit is open.
type Breakers struct {
	policy  BreakerPolicy
	origins perOrigin[lockedCircuit]
}

type lockedCircuit struct {
	mu sync.Mutex
	circuit
}

// NewBreakers returns nil, which is valid, if the policy opens no circuit.
func NewBreakers(policy BreakerPolicy) *Breakers {
	if policy.Failures <= 0 {
		return nil
	}
	return &Breakers{policy: policy}
}

// Layer returns b's place in a chain.
func (b *Breakers) Layer() Layer {
	if b == nil {
		return nil
	}
	return func(next Sender) Sender {
		return SenderFunc(func(req *Request, to Receiver) { b.send(req, to, next) })
	}
}

// States returns the state of the circuit of each origin in use.
func (b *Breakers) States() map[location.Origin]string {
	now, states := clock.Now(), map[location.Origin]string{}
	if b == nil {
		return states
	}
	for origin, s := range b.origins.snapshot() {
		s.state.mu.Lock()
		states[origin] = s.state.state(now)
		s.state.mu.Unlock()
	}
	return states
}

func (b *Breakers) send(req *Request, to Receiver, next Sender) {
	now := clock.Now()
	origin := b.origins.acquire(req.URL.Origin, now)
	c := &origin.state
	c.mu.Lock()
	if !c.allows(now) {
		c.mu.Unlock()
		origin.release(now)
		fail(to, fault.PhaseLease, fault.ErrCircuitOpen)
		return
	}
	ticket := c.enter(now, b.policy)
	c.mu.Unlock()

	g := &guarded{breakers: b, origin: origin}
	g.prepare(req, to, "", ticket, now)
	next.Send(&g.req, g)
}

// guarded is an attempt that a breaker has let through.
type guarded struct {
	judge
	breakers *Breakers
	origin   *originState[lockedCircuit]
}

func (g *guarded) Head(head *Head) error {
	if v := g.headVerdict(head); v != inconclusive {
		g.report(v, clock.Now())
	}
	return g.passHead(head)
}

func (g *guarded) End(result *Result) {
	if !g.reported {
		now := clock.Now()
		g.report(g.endVerdict(result, now), now)
	}
	if errors.Is(result.Err, connmgr.ErrWithdrawn) {
		result.Err, result.Phase = fault.ErrCircuitOpen, fault.PhaseLease
	}
	g.Receiver.End(result)
}

// report is called once.
func (g *guarded) report(v verdict, now clock.Time) {
	c := &g.origin.state
	c.mu.Lock()
	changed := c.report(g.ticket, v, now, g.breakers.policy)
	needed := max(now, c.probeAt)
	c.mu.Unlock()
	g.origin.release(needed)
	if changed {
		logChange(g.req.Exchange.host.group.logger, v, zap.Stringer("origin", g.req.URL.Origin))
	}
}
