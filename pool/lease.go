package pool

import (
	"context"
	"time"
)

// Receiver is told the outcome of a lease.
type Receiver[R comparable, C any] interface {
	// Leased is called exactly once, with an entry or an error, unless Cancel
	// returned true. It runs on any goroutine, possibly inside Lease or Release,
	// never under the pool's lock, and must not block.
	Leased(e *Entry[R, C], err error)
}

// Lease asks for a connection. The caller allocates it, uses it once, and
// leaves its fields alone after passing it to [CPool.Lease].
type Lease[R comparable, C any] struct {
	Route    R
	Variant  string        // which kind of the route's connections; see [Entry.Variant]
	State    any           // comparable; binds the connection. Nil: a stateless one
	Timeout  time.Duration // of waiting for room, not for a connect; zero or negative: none
	Receiver Receiver[R, C]

	// ConnectTimeout bounds the wait for connects, if it is positive. A connect
	// that is started for this lease is trusted to end within it.
	ConnectTimeout time.Duration

	// Done keeps a waiting lease from a connect or a connection once either of its
	// channels is closed. The lease fails with [ErrAbandoned] when it would have
	// had one. Unlike Cancel, that holds at once for all who share the channel.
	Done [2]<-chan struct{}

	// Fresh asks for a connection that was made after this lease began and has
	// had no lease released: one that cannot have gone stale. With OrShared, one
	// that other leases are using will do when there is no room for a new one.
	Fresh, OrShared bool

	// Exclusive shares no pipeline with another lease; see [Entry.ConnectedPipeline].
	Exclusive bool

	reused, startedConnect bool
	waiter                 *waiter[R, C] // while it waits
}

func (l *Lease[R, C]) abandoned() bool {
	for _, done := range l.Done {
		select {
		case <-done:
			return true
		default:
		}
	}
	return false
}

// Reused reports whether the connection had been leased before. It is valid
// once the receiver has been called.
func (l *Lease[R, C]) Reused() bool { return l.reused }

// StartedConnect reports whether l's receiver was, or is about to be, passed to
// Hooks.Connect. It is valid once the receiver has been called.
func (l *Lease[R, C]) StartedConnect() bool { return l.startedConnect }

// Lease finds a connection for l and passes it to l.Receiver. It never waits.
func (p *CPool[R, C]) Lease(l *Lease[R, C]) {
	if l.State != nil && !equalsItself(l.State) {
		l.Receiver.Leased(nil, ErrState)
		return
	}
	receiver := l.Receiver
	e := p.takeOrWait(l)
	if e != nil {
		receiver.Leased(e, nil)
	}
}

// takeOrWait returns the connection that l has taken, or nil if its receiver
// hears from an update, this one or a later one.
func (p *CPool[R, C]) takeOrWait(l *Lease[R, C]) *Entry[R, C] {
	p.lock()
	defer p.unlock()
	if p.closed {
		p.fail(l, ErrClosed)
		return nil
	}
	r := p.use(l.Route)
	if r.queued == 0 && !l.Fresh && p.hasLeaseRoom(r) {
		e := p.available(r.lane(l.Variant), l)
		if e != nil {
			p.take(l, e)
			return e
		}
	}
	w := p.enqueue(r.lane(l.Variant), l)
	p.rebalance()
	switch {
	case l.waiter == nil || !w.isQueued():
	case r.queued > p.cfg.MaxPendingPerRoute:
		p.fail(p.dismiss(w), &LimitError{Limit: MaxPendingPerRoute, Value: p.cfg.MaxPendingPerRoute})
	case p.queued > p.cfg.MaxPending:
		p.fail(p.dismiss(w), &LimitError{Limit: MaxPending, Value: p.cfg.MaxPending})
	}
	return nil
}

// Cancel withdraws l if it is waiting, and reports whether it did: its receiver
// is then never called. It may race with the call of Lease, and returns false
// if it comes first.
func (p *CPool[R, C]) Cancel(l *Lease[R, C]) bool {
	p.lock()
	defer p.unlock()
	if l.waiter == nil {
		return false
	}
	p.dismiss(l.waiter)
	return true
}

// Get leases a connection, waiting until there is one or ctx ends.
func (p *CPool[R, C]) Get(ctx context.Context, route R, state any) (*Entry[R, C], error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	g := &getter[R, C]{done: make(chan struct{})}
	g.lease = Lease[R, C]{Route: route, State: state, Receiver: g}
	p.Lease(&g.lease)
	select {
	case <-g.done:
	case <-ctx.Done():
		if p.Cancel(&g.lease) {
			return nil, ctx.Err()
		}
		<-g.done
	}
	return g.entry, g.err
}

// getter is the receiver behind Get.
type getter[R comparable, C any] struct {
	lease Lease[R, C]
	done  chan struct{}
	entry *Entry[R, C]
	err   error
}

func (g *getter[R, C]) Leased(e *Entry[R, C], err error) {
	g.entry, g.err = e, err
	close(g.done)
}

// equalsItself reports whether state can key a map.
func equalsItself(state any) (ok bool) {
	defer func() { _ = recover() }() // comparing a slice, map or func panics
	same := state
	return state == same
}

// take gives l one of e's leases.
func (p *CPool[R, C]) take(l *Lease[R, C], e *Entry[R, C]) {
	if l.State != nil && e.group == &e.lane.stateless {
		p.setStatus(e, full) // off the stateless lists
		e.group = e.lane.join(l.State)
	}
	l.reused = e.uses > 0
	e.uses++
	e.expires, e.exclusive = e.dies, l.Exclusive && e.pipelined
	e.route.refills = e.lane
	p.addLeases(e, 1)
	if e.uses >= p.cfg.MaxUses {
		p.retireWithin(e, chosenDrainPatience*p.cfg.Patience)
	} else {
		p.setStatus(e, e.load())
	}
}

// grant is take, and tells l's receiver when the update is over.
func (p *CPool[R, C]) grant(l *Lease[R, C], e *Entry[R, C]) {
	p.take(l, e)
	p.calls = append(p.calls, call[R, C]{receiver: l.Receiver, entry: e})
}

func (p *CPool[R, C]) fail(l *Lease[R, C], err error) {
	receiver := l.Receiver
	p.later(func() { receiver.Leased(nil, err) })
}

// timeoutError names the limit that l's queue waits on.
func (p *CPool[R, C]) timeoutError(l *lane[R, C]) error {
	err := &LimitError{Limit: l.waitsOn, LastConnect: l.lastConnect}
	switch l.waitsOn {
	case MaxPerRoute:
		err.Value = l.route.limit
	case MaxTotal:
		err.Value = p.cfg.MaxTotal
	default:
		err.Value = p.cfg.MaxLeasesPerRoute
	}
	return err
}
