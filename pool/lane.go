package pool

// lane holds a route's connections and waiters of one variant, and what its
// connects have shown of the server.
type lane[R comparable, C any] struct {
	stateless group[R, C]
	tally
	route   *route[R, C]
	variant string
	bound   table[any, *group[R, C]]

	queue, owners, dialWaiters list[waiter[R, C]] // see waiter
	awaitingGroups             int                // groups that have owners or dial waiters
	awaitingExclusive          int                // owners and dial waiters that are Exclusive
	waitsOn                    Limit              // what holds up the queue, if there is one
	inWaiting                  node[lane[R, C]]
	inLine                     position

	dials       list[Entry[R, C]] // connects in progress that are not overdue, oldest first
	stalls      int               // times that connects became overdue since one succeeded
	prewarms    []prewarm
	lastConnect error
	width       int  // leases expected of its next connection
	lastSet     int  // the latest capacity given to SetCapacity
	pipelined   bool // its latest connection is a pipeline
	probing     bool // it may multiplex, and no connect has ended yet
}

// group holds a lane's connections that share a state, and the waiters with that
// state who await a connect.
type group[R comparable, C any] struct {
	idle, open     list[Entry[R, C]] // oldest first
	state          any
	members        int
	waiting, fresh list[waiter[R, C]]
}

func (g *group[R, C]) awaiting() int { return g.waiting.len + g.fresh.len }

// listFor keeps Fresh waiters apart, so that they hide no one from a released
// connection.
func (g *group[R, C]) listFor(w *waiter[R, C]) *list[waiter[R, C]] {
	if w.lease.Fresh {
		return &g.fresh
	}
	return &g.waiting
}

// lane returns r's lane for variant, new if need be.
func (r *route[R, C]) lane(variant string) *lane[R, C] {
	if variant == "" {
		return &r.plain
	}
	l := r.variants.items[variant]
	if l == nil {
		l = new(lane[R, C])
		l.init(r, variant)
		r.variants.put(variant, l)
	}
	return l
}

func (l *lane[R, C]) init(r *route[R, C], variant string) {
	mayMultiplex := r.pool.hooks.MayMultiplex
	l.route, l.variant, l.inWaiting.item = r, variant, l
	l.width, l.probing = 1, mayMultiplex != nil && mayMultiplex(r.key)
}

// dropIfEmpty forgets a variant that has no connection and no waiter.
func (l *lane[R, C]) dropIfEmpty() {
	if l.variant != "" && l.conns() == 0 && l.pending == 0 {
		l.route.variants.delete(l.variant)
	}
}

// awaiting counts the waiters who await a connect.
func (l *lane[R, C]) awaiting() int { return l.owners.len + l.dialWaiters.len }

// find returns the group for state, or nil.
func (l *lane[R, C]) find(state any) *group[R, C] {
	if state == nil {
		return &l.stateless
	}
	return l.bound.items[state]
}

// join returns the group for state, and keeps it until the matching leave.
func (l *lane[R, C]) join(state any) *group[R, C] {
	if state == nil {
		return &l.stateless
	}
	g := l.bound.items[state]
	if g == nil {
		g = &group[R, C]{state: state}
		l.bound.put(state, g)
	}
	g.members++
	return g
}

func (l *lane[R, C]) leave(g *group[R, C]) {
	if g == &l.stateless {
		return
	}
	g.members--
	if g.members == 0 {
		l.bound.delete(g.state)
	}
}

// available returns the connection that lease takes if it is not Fresh, or nil.
// It retires the expired ones that the timer has not yet come to.
func (p *CPool[R, C]) available(l *lane[R, C], lease *Lease[R, C]) *Entry[R, C] {
	for {
		var e *Entry[R, C]
		if g := l.find(lease.State); g != nil {
			e = g.open.front()
			if e == nil || !e.admits(lease) {
				e = g.idle.back()
			}
		}
		if e == nil {
			e = l.stateless.idle.back()
		}
		if e == nil || p.now < e.expires {
			return e
		}
		p.retire(e)
	}
}

// availableTo is available for a waiter. If that is Fresh, only the latest
// connection to join a list can be new enough.
func (p *CPool[R, C]) availableTo(w *waiter[R, C]) *Entry[R, C] {
	l := w.lane
	if !w.lease.Fresh {
		return p.available(l, w.lease)
	}
	latest := [2]*Entry[R, C]{1: l.stateless.idle.back()}
	if g := l.find(w.lease.State); g != nil {
		latest[0] = g.open.back()
	}
	for _, e := range latest {
		if e != nil && p.now < e.expires && w.accepts(e) {
			return e
		}
	}
	return nil
}
