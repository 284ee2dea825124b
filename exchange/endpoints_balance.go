package exchange

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

const (
	// latencyFloor is added to every latency, since differences below it are noise.
	latencyFloor = 500 * time.Microsecond

	// An idle endpoint's latency halves every minHalfLife, or every halfLifeFactor
	// times itself, so that a slow one is tried again, but seldom.
	minHalfLife    = time.Second
	halfLifeFactor = 4

	// For suspicionTime after a failure, an endpoint that looks better than a sound
	// one is believed only once in suspicionOdds: failing is quick work.
	suspicionTime = time.Second
	suspicionOdds = 4
)

// balancer chooses among endpoints by the power of two choices: it draws two, and
// takes the one that should answer sooner. Its owner has the lock.
type balancer struct {
	policy    BreakerPolicy
	all       []*endpoint
	sound     []*endpoint // those whose circuit is closed
	nextProbe clock.Time  // of any of the others
}

// endpoint is one address, and what is known of its server.
type endpoint struct {
	address string
	circuit

	inFlight, unanswered int
	latency, lastSample  time.Duration
	heardAt              clock.Time // its latest head, or when it began to owe one
	suspectUntil         clock.Time
}

// setAddresses keeps what is known of the endpoints that stay. Attempts that are
// waiting for one that goes are called back.
func (b *balancer) setAddresses(addresses []string) {
	old := make(map[string]*endpoint, len(b.all))
	for _, p := range b.all {
		old[p.address] = p
	}
	b.all = nil
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		p := old[address]
		if p == nil {
			p = &endpoint{address: address}
		}
		delete(old, address)
		b.all = append(b.all, p)
	}
	for _, p := range old {
		p.withdraw()
	}
	b.sort()
}

// sort follows every change to a circuit.
func (b *balancer) sort() {
	b.sound, b.nextProbe = b.sound[:0], clock.Never
	for _, p := range b.all {
		if p.open {
			b.nextProbe = min(b.nextProbe, p.probeAt)
		} else {
			b.sound = append(b.sound, p)
		}
	}
}

// usable returns the sound endpoints or, with none, all of them.
func (b *balancer) usable() []*endpoint {
	if len(b.sound) == 0 {
		return b.all
	}
	return b.sound
}

// choose returns an endpoint that is due for a probe, or else a usable one.
// It avoids those that the request has failed at, above all the latest, and
// returns nil rather than one that this attempt has tried.
func (b *balancer) choose(now clock.Time, failedAt, tried *failedEndpoint) *endpoint {
	if now >= b.nextProbe && failedAt == nil {
		return b.all[slices.IndexFunc(b.all, func(p *endpoint) bool { return p.open && p.allows(now) })]
	}
	candidates := b.usable()
	if tried != nil {
		candidates = without(candidates, tried)
		if len(candidates) == 0 {
			candidates = without(b.all, tried)
		}
	}
	if failedAt != nil {
		blameless := without(candidates, failedAt)
		switch others := without(candidates, &failedEndpoint{endpoint: failedAt.endpoint}); {
		case len(blameless) > 0:
			candidates = blameless
		case len(others) > 0:
			candidates = others
		}
	}
	return betterOfTwo(candidates, now)
}

// failedEndpoint lists the endpoints that have let a request down, latest first.
type failedEndpoint struct {
	endpoint *endpoint
	earlier  *failedEndpoint
}

func without(endpoints []*endpoint, unwanted *failedEndpoint) []*endpoint {
	rest := slices.Clone(endpoints)
	for ; unwanted != nil; unwanted = unwanted.earlier {
		if i := slices.Index(rest, unwanted.endpoint); i >= 0 {
			rest = slices.Delete(rest, i, i+1)
		}
	}
	return rest
}

func betterOfTwo(candidates []*endpoint, now clock.Time) *endpoint {
	n := len(candidates)
	switch n {
	case 0:
		return nil
	case 1:
		return candidates[0]
	}
	i := rand.N(n)
	better, worse := candidates[i], candidates[(i+1+rand.N(n-1))%n]
	if worse.beats(better, now) {
		better, worse = worse, better
	}
	if better.suspect(now) && !worse.suspect(now) && rand.N(suspicionOdds) > 0 {
		return worse
	}
	return better
}

// beats reports whether p should answer sooner than q. Latencies within a factor
// of two count as equal, or chance would give a quiet client a favourite.
func (p *endpoint) beats(q *endpoint, now clock.Time) bool {
	own, other := p.expected(now)+latencyFloor, q.expected(now)+latencyFloor
	if own < 2*other && other < 2*own {
		return p.inFlight < q.inFlight
	}
	return own*time.Duration(p.inFlight+1) < other*time.Duration(q.inFlight+1)
}

// expected returns p's latency. Silence raises it while p owes a head, and lowers
// it otherwise.
func (p *endpoint) expected(now clock.Time) time.Duration {
	silence := max(now.Sub(p.heardAt), 0)
	if p.unanswered > 0 {
		return max(p.latency, silence)
	}
	return p.latency >> (silence / max(minHalfLife, halfLifeFactor*p.latency))
}

func (p *endpoint) suspect(now clock.Time) bool { return p.failures > 0 || now < p.suspectUntil }

func (b *balancer) begin(p *endpoint, now clock.Time) ticket {
	if p.unanswered == 0 {
		p.latency, p.heardAt = p.expected(now), now
	}
	p.inFlight++
	p.unanswered++
	t := p.enter(now, b.policy)
	if t.probe {
		b.sort()
	}
	return t
}

// answered takes the time that a head took. Two slow ones in a row are believed at
// once, and quick ones by degrees, unless they are refusals.
func (p *endpoint) answered(now clock.Time, took time.Duration, turnedAway bool) {
	sample := min(took, p.lastSample)
	p.unanswered--
	p.heardAt, p.lastSample = now, took
	if turnedAway {
		p.suspectUntil = now.Deadline(suspicionTime)
	} else {
		p.latency -= p.latency / 4
	}
	p.latency = max(p.latency, sample)
}

func (p *endpoint) ended(now clock.Time, headed, failed bool) {
	p.inFlight--
	if !headed {
		p.unanswered--
	}
	if failed {
		p.suspectUntil = now.Deadline(suspicionTime)
	}
}

// report gives p's circuit a verdict, and reports whether it has opened or closed.
func (b *balancer) report(p *endpoint, t ticket, v verdict, now clock.Time) bool {
	changed := p.report(t, v, now, b.policy)
	if changed && !p.open {
		p.latency, p.lastSample = 0, 0 // it starts afresh
	}
	if changed || t.probe {
		b.sort()
	}
	return changed
}
