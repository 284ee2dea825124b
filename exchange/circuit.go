package exchange

import (
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// probePatience is the least time for which a probe keeps the next one back, so
// that one which hangs does not keep a circuit open.
const probePatience = 10 * time.Second

// BreakerPolicy says when a circuit opens, and for how long.
type BreakerPolicy struct {
	Failures int // in a row; zero or negative: it never opens
	Cooldown time.Duration
}

func (p BreakerPolicy) cooledAt(now clock.Time) clock.Time { return now.Deadline(max(p.Cooldown, 1)) }

// The states of a circuit, as statistics show them.
const (
	CircuitClosed   = "closed"
	CircuitOpen     = "open"
	CircuitHalfOpen = "half-open" // a probe is due, or on its way
)

// circuit counts the failures of an origin or of an endpoint, and says when to
// leave it alone. It is closed at its zero value, and its owner has the lock.
type circuit struct {
	failures int    // in a row
	period   uint32 // goes up when it opens or closes
	open     bool
	probeAt  clock.Time // while open
	probing  bool

	opening chan struct{} // closed when it opens; made on demand
}

// ticket is what an attempt needs in order to report to a circuit.
type ticket struct {
	period uint32
	probe  bool
	// opening is closed if the circuit opens meanwhile, so that an attempt which
	// is still waiting in the pool does not go out.
	opening <-chan struct{}
}

// verdict is what an attempt says of its server.
type verdict uint8

const (
	inconclusive verdict = iota
	success
	failure
)

func (c *circuit) allows(now clock.Time) bool { return !c.open || now >= c.probeAt }

// enter begins an attempt, which is the probe if one is due.
func (c *circuit) enter(now clock.Time, policy BreakerPolicy) ticket {
	if !c.open {
		if c.opening == nil {
			c.opening = make(chan struct{})
		}
		return ticket{period: c.period, opening: c.opening}
	}
	probe := now >= c.probeAt
	if probe {
		c.probing, c.probeAt = true, now.Deadline(max(policy.Cooldown, probePatience))
	}
	return ticket{period: c.period, probe: probe}
}

// report takes an attempt's verdict, and reports whether the circuit has opened
// or closed. An attempt that began before the last such change is old news.
func (c *circuit) report(t ticket, v verdict, now clock.Time, policy BreakerPolicy) (changed bool) {
	if t.period != c.period {
		return false
	}
	switch {
	case v == success:
		c.failures = 0
		if !c.open {
			return false
		}
		c.open, c.probing = false, false
	case t.probe:
		c.probing, c.probeAt = false, now
		if v == failure {
			c.probeAt = policy.cooledAt(now)
		}
		return false
	case v == inconclusive || c.open:
		return false
	default:
		c.failures++
		if c.failures != policy.Failures {
			return false
		}
		c.open, c.probeAt = true, policy.cooledAt(now)
		c.withdraw()
	}
	c.period++
	return true
}

// withdraw calls back the attempts that are still waiting in the pool.
func (c *circuit) withdraw() {
	if c.opening != nil {
		close(c.opening)
		c.opening = nil
	}
}

func (c *circuit) state(now clock.Time) string {
	switch {
	case !c.open:
		return CircuitClosed
	case c.probing || now >= c.probeAt:
		return CircuitHalfOpen
	default:
		return CircuitOpen
	}
}

// logChange notes that v has opened or closed a circuit.
func logChange(logger *zap.Logger, v verdict, subject ...zap.Field) {
	switch {
	case logger == nil:
	case v == failure:
		logger.Warn("circuit opened", subject...)
	default:
		logger.Info("circuit closed", subject...)
	}
}
