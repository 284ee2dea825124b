package exchange

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/trace"
)

// Group is the exchanges of one client. It is safe from any goroutine.
type Group struct {
	logger   *zap.Logger // may be nil
	tasks    dispatch.Dispatcher
	recycled sync.Pool // of *Exchange
	hosts    []Host
	nextHost atomic.Uint32

	lifetime context.Context // ends at Close
	end      context.CancelCauseFunc

	refusing, closed                               atomic.Bool
	failures, cancels, resends, retries, redirects atomic.Uint64
}

// Counts are a Group's totals.
type Counts struct {
	Requests, Failures, Cancels, Resends, Retries, Redirects uint64
}

// NewGroup returns a group that logs its callbacks' panics, or prints them if
// logger is nil.
func NewGroup(logger *zap.Logger) *Group {
	g := &Group{logger: logger, hosts: make([]Host, runtime.GOMAXPROCS(0))}
	g.lifetime, g.end = context.WithCancelCause(context.Background())
	for i := range g.hosts {
		g.hosts[i].group = g
	}
	return g
}

// New returns an exchange that ctx can end. Fill in its Request, call Start, and
// send that. After End, or if Start fails, call Settle and then Finish.
func (g *Group) New(ctx context.Context) *Exchange {
	x, ok := g.recycled.Get().(*Exchange)
	if !ok {
		x = &Exchange{host: &g.hosts[g.nextHost.Add(1)%uint32(len(g.hosts))]}
	}
	x.Request.Exchange, x.interrupts = x, x.spare.interrupts[:0]
	x.ctx, x.done, x.began, x.giveUp = ctx, ctx.Done(), clock.Now(), clock.Never
	x.refs.Store(2) // for its maker, and for Finish
	if hooks := httptrace.ContextClientTrace(ctx); hooks != nil {
		x.trace = trace.New(hooks, func(err error) { x.Abort(err) })
		x.pinned.Store(true)
	}
	return x
}

// Detach returns a copy of req with an exchange of its own, which has the values
// of req's context but not its end. It is for work that a layer does for itself.
func (g *Group) Detach(req *Request) *Request {
	x := g.New(context.WithoutCancel(req.Exchange.ctx))
	x.Request = *req
	x.Request.Exchange = x
	return &x.Request
}

// StartMode says who an exchange is started for.
type StartMode uint8

// The ways to start an exchange.
const (
	Watched   StartMode = iota // for a caller who has gone on: the group watches the context
	Unwatched                  // for a caller who waits, and aborts it when the context ends
	Nested                     // for another exchange: it is not counted, and Shutdown lets it start
)

// Start admits x and sets its total timeout going. It fails if the group is
// closed or the context has ended.
func (x *Exchange) Start(how StartMode, total time.Duration) error {
	if err := x.host.add(x, how); err != nil {
		return err
	}
	if err := x.Aborted(); err != nil {
		return err
	}
	x.giveUp = x.began.Deadline(total)
	switch {
	case x.giveUp == clock.Never:
	case x.total == nil:
		x.total = time.AfterFunc(total, func() { x.Abort(fault.ErrTotalTimeout) })
	default:
		x.total.Reset(total)
	}
	return nil
}

// CountError adds one to Counts.Cancels or Counts.Failures.
func (g *Group) CountError(err error) {
	if errors.Is(err, context.Canceled) {
		g.cancels.Add(1)
	} else {
		g.failures.Add(1)
	}
}

// Counts returns the totals since NewGroup.
func (g *Group) Counts() Counts {
	c := Counts{Failures: g.failures.Load(), Cancels: g.cancels.Load(), Resends: g.resends.Load(), Retries: g.retries.Load(), Redirects: g.redirects.Load()}
	for i := range g.hosts {
		c.Requests += g.hosts[i].started()
	}
	return c
}

// Go runs task off the workers.
func (g *Group) Go(task dispatch.Task) { g.tasks.Go(task) }

// Callback runs a user's code whose panic can fail nothing, and is logged.
func (g *Group) Callback(code func()) {
	dispatch.Try(func() error { code(); return nil }, g.logPanic)
}

func (g *Group) logPanic(err error) {
	p, panicked := errors.AsType[*dispatch.Panic](err)
	switch {
	case !panicked:
	case g.logger != nil:
		g.logger.Error("panic in a callback", zap.Any("panic", p.Value), zap.ByteString("stack", p.Stack))
	default:
		fmt.Fprintf(os.Stderr, "asynchttp: callback: %v\n%s", p, p.Stack)
	}
}

// Drain refuses new requests, and waits for the rest and their callbacks, or for ctx.
func (g *Group) Drain(ctx context.Context) error {
	g.refusing.Store(true)
	// A nested exchange may start on a host that has been passed, so a wait begins the round anew.
	for i := 0; i < len(g.hosts); i++ {
		if idle := g.hosts[i].whenIdle(); idle != nil {
			select {
			case <-idle:
				i = -1
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// Close fails what is unfinished with ErrClosed. It marks every exchange, calls
// closeConnections, and only then interrupts them. Otherwise the connection that
// one gives back would carry the next.
func (g *Group) Close(closeConnections func()) {
	g.refusing.Store(true)
	g.closed.Store(true)
	var marked []*Exchange
	for i := range g.hosts {
		marked = g.hosts[i].markAll(marked)
	}
	closeConnections()
	g.end(fault.ErrClosed)
	for _, x := range marked {
		x.Interrupt()
	}
	g.tasks.Retire()
}
