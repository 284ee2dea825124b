package exchange

import (
	"context"
	"errors"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// CallerContext returns the context that x was made with.
func (x *Exchange) CallerContext() context.Context { return x.ctx }

// Context returns the context for a user's hook. It has the caller's values, and
// ends if x is aborted for any reason. It does not end when x finishes, so work
// that a hook leaves running goes on.
func (x *Exchange) Context() context.Context {
	x.mu.Lock()
	hooks := x.hooks
	if hooks != nil {
		x.mu.Unlock()
		return hooks
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(x.ctx))
	hooks = &hookContext{Context: ctx, exchange: x}
	if deadline := x.deadline(); deadline != clock.Never {
		hooks.deadline = time.Now().Add(deadline.Sub(clock.Now()))
	}
	x.hooks = hooks
	x.mu.Unlock()
	x.OnAbort(cancel)
	x.Watch()
	return hooks
}

// hookContext has no timer of its own: an exchange is aborted at its deadline.
type hookContext struct {
	context.Context
	exchange *Exchange
	deadline time.Time
}

// Value answers to the exchange's Group as a key, for as long as the exchange runs.
func (c *hookContext) Value(key any) any {
	if x := c.exchange; key == any(x.host.group) && !x.Ending() {
		return true
	}
	return c.Context.Value(key)
}

// servesAnother reports whether a hook or a TokenFunc made x for a request that
// is under way. Drain lets such a one start.
func (x *Exchange) servesAnother() bool { return x.fetchesToken() || x.ctx.Value(x.host.group) != nil }

func (c *hookContext) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }

func (c *hookContext) Err() error {
	if errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}
