package exchange

import (
	"math"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Both figures are those of Finagle's retry budget.
const (
	// freeRetries is how many an origin gets each second whatever its traffic, so
	// that a quiet one can retry at all.
	freeRetries = 10
	// budgetMemory is the time over which requests stop counting. Otherwise a
	// healthy day would pay for a storm of retries.
	budgetMemory = 10 * time.Second
)

// budgets holds what each origin may spend on retries. A request without a
// budget neither earns nor spends.
type budgets struct{ origins perOrigin[budget] }

type budget struct {
	mu           sync.Mutex
	at           clock.Time // when the rest was last brought up to date
	earned, free float64
}

func newBudgets() *budgets {
	return &budgets{perOrigin[budget]{setUp: func(b *budget, _ location.Origin) { b.at, b.free = clock.Now(), freeRetries }}}
}

// earn counts a request.
func (all *budgets) earn(req *Request) {
	if share := req.Policy.Retry.Budget; share > 0 {
		all.update(req, func(b *budget) { b.earned += share })
	}
}

// spend counts a retry of req, if there is room for one.
func (all *budgets) spend(req *Request) (allowed bool) {
	if req.Policy.Retry.Budget <= 0 {
		return true
	}
	all.update(req, func(b *budget) {
		allowed = b.earned+b.free >= 1
		if allowed {
			fromFree := min(b.free, 1) // it would overflow sooner than the other fades
			b.free, b.earned = b.free-fromFree, b.earned-(1-fromFree)
		}
	})
	return allowed
}

func (all *budgets) update(req *Request, change func(*budget)) {
	now := clock.Now()
	origin := all.origins.acquire(req.URL.Origin, now)
	defer origin.release(now)
	b := &origin.state
	b.mu.Lock()
	defer b.mu.Unlock()
	if passed := now.Sub(b.at).Seconds(); passed > 0 {
		b.at, b.free = now, min(b.free+passed*freeRetries, freeRetries)
		b.earned *= math.Exp(-passed / budgetMemory.Seconds())
	}
	change(b)
}
