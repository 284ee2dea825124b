package pool

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// status says where an entry is in its life. It begins as connecting, moves
// freely among idle, open and full, and after those only moves down the list.
type status uint8

const (
	connecting status = iota
	idle              // no leases
	open              // some leases, and room for more
	full              // no room for another lease
	draining          // takes no more leases, and is closed after its last
	lingering         // has been draining for longer than Patience
	gone              // not in the pool
)

// chosenDrainPatience multiplies Patience for a drain that the limits themselves
// bring about. Those can be frequent, so they must seldom be a way past a limit.
const chosenDrainPatience = 8

// Entry is a connection's place in a pool. All of its leases share it.
type Entry[R comparable, C any] struct {
	route *route[R, C] // never changes
	lane  *lane[R, C]  // never changes
	conn  C            // set by Connected

	// The pool's lock guards the rest.
	group   *group[R, C]
	dies    clock.Time
	expires clock.Time // dies, or sooner while idle; while draining, when it lingers
	since   clock.Time // when its connect began, and then when it last became idle

	uses             int
	leases, capacity int32
	timer            position
	status           status
	pipelined        bool // it serves its leases one after another
	exclusive        bool // its latest lease keeps others out of the pipeline
	overdue          bool // waiters have stopped counting on its connect
	mayBeSpare       bool // see isSpare

	inGroup         node[Entry[R, C]] // while idle or open; in its lane's dials before that
	inRoute, inPool node[Entry[R, C]] // while idle

	owner *waiter[R, C] // whom it is connecting for, while that one waits
	born  uint64        // the pool's tick
}

// Route returns the route that e belongs to.
func (e *Entry[R, C]) Route() R { return e.route.key }

// Variant returns the variant that e is for.
func (e *Entry[R, C]) Variant() string { return e.lane.variant }

// Conn returns the connection that was passed to Connected.
func (e *Entry[R, C]) Conn() C { return e.conn }

// LastCapacity returns the latest positive capacity that SetCapacity gave a
// connection of e's route and variant, or 0. It is a good guess for a new one.
func (e *Entry[R, C]) LastCapacity() int {
	p := e.route.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	return e.lane.lastSet
}

// Connected ends e's connect with a connection that can hold capacity leases at
// once: 1 unless it multiplexes.
func (e *Entry[R, C]) Connected(c C, capacity int) { e.connected(c, capacity, false) }

// ConnectedPipeline is Connected for a connection that serves its leases one
// after another, and so honours [Lease.Exclusive].
func (e *Entry[R, C]) ConnectedPipeline(c C, capacity int) { e.connected(c, capacity, true) }

func (e *Entry[R, C]) connected(c C, capacity int, pipelined bool) {
	l, p := e.lane, e.route.pool
	p.lock()
	defer p.unlock()
	p.tick++
	e.conn, e.pipelined, e.born, e.dies = c, pipelined, p.tick, p.now.Deadline(jittered(p.cfg.MaxLifetime))
	l.probing, l.pipelined, l.stalls, l.lastConnect = false, pipelined, 0, nil
	p.resize(e, max(capacity, 1))
	p.becomeIdle(e, 0)
	p.offer(e)
	p.rebalance()
	if e.status == idle && (p.closed || p.overLimit(e.route) || p.isSpare(e)) {
		p.retire(e)
	}
	p.advancePrewarms(l)
}

// Failed ends e's connect with an error, which goes to the waiter that it was
// started for if that one is still waiting.
func (e *Entry[R, C]) Failed(err error) {
	l, p := e.lane, e.route.pool
	p.lock()
	defer p.unlock()
	// Until a connect succeeds each waiter gets its own, so that they do not fail
	// in turn, one connect timeout after another. An overdue connect that others
	// have overtaken says nothing of the server.
	if !e.overdue || l.established() == 0 {
		l.probing, l.width, l.lastConnect = false, 1, err
	}
	e.route.backoff.lengthen(p.now)
	if e.owner != nil {
		p.fail(p.dismiss(e.owner), err)
	}
	p.failPrewarms(l, err)
	p.remove(e)
}

// Release ends one lease. A connection that is not reusable takes no more, and
// is closed when its last one ends. A positive idleFor lowers IdleTimeout for
// the idle spell that this release begins.
func (e *Entry[R, C]) Release(reusable bool, idleFor time.Duration) {
	r, p := e.route, e.route.pool
	p.lock()
	defer p.unlock()
	if e.status == gone {
		return
	}
	if e.leases == 0 {
		panic("pool: Release without a lease")
	}
	if reusable && e.uses == int(e.leases) {
		r.backoff.reset() // a new connection has proved to work
	}
	p.addLeases(e, -1)
	switch {
	case !reusable || e.status >= draining || p.closed || e.dies <= p.now || p.overLimit(r):
		p.retire(e)
	case p.mustYield(e):
		p.retireWithin(e, chosenDrainPatience*p.cfg.Patience)
	case e.leases == 0:
		p.becomeIdle(e, idleFor)
	default:
		p.setStatus(e, e.load())
	}
	p.offer(e)
}

// SetCapacity changes how many leases a connected e can hold at once. Zero
// drains it for good, which is how a dead connection leaves the pool: it is
// closed at once if idle, and otherwise when its last lease ends. On an entry
// that is draining or has left the pool, SetCapacity does nothing.
func (e *Entry[R, C]) SetCapacity(n int) {
	p := e.route.pool
	p.lock()
	defer p.unlock()
	if n > 0 {
		e.lane.lastSet = n
	}
	switch {
	case e.status == connecting || e.status >= draining:
	case n <= 0 || e.expires <= p.now:
		p.retire(e)
	default:
		p.resize(e, n)
		p.setStatus(e, e.load())
		p.offer(e)
	}
}

// Detach ends the caller's lease and takes e out of the pool without closing
// its connection, which is now the caller's. Releasing e does nothing after it.
func (e *Entry[R, C]) Detach() {
	p := e.route.pool
	p.lock()
	defer p.unlock()
	if e.status != gone {
		p.addLeases(e, -e.leases)
		p.remove(e)
	}
}

// jittered takes up to 10% off a lifetime, so that connections made together
// are not all replaced together.
func jittered(lifetime time.Duration) time.Duration {
	return lifetime - rand.N(max(lifetime/10, 1))
}

// load returns the status that e's leases and capacity call for.
func (e *Entry[R, C]) load() status {
	switch {
	case e.leases == 0:
		return idle
	case e.leases < e.capacity && !e.exclusive:
		return open
	default:
		return full
	}
}

// admits reports whether lease may join those that e has.
func (e *Entry[R, C]) admits(lease *Lease[R, C]) bool {
	return !lease.Exclusive || !e.pipelined || e.leases == 0
}

// connect starts a connect in l for owner, which may be nil.
func (p *CPool[R, C]) connect(l *lane[R, C], owner *waiter[R, C]) {
	e := &Entry[R, C]{route: l.route, lane: l, group: &l.stateless, owner: owner, since: p.now, status: gone}
	e.mayBeSpare = l.width == 1 || l.stalls > 0
	e.inGroup.item, e.inRoute.item, e.inPool.item = e, e, e
	p.setStatus(e, connecting)
	var first Receiver[R, C]
	if owner != nil {
		owner.connect, owner.lease.startedConnect, first = e, true, owner.lease.Receiver
	}
	p.later(func() { p.hooks.Connect(e, first) })
}

// resize sets e's capacity, and expects the same of the lane's next connection.
func (p *CPool[R, C]) resize(e *Entry[R, C], capacity int) {
	e.capacity = int32(min(capacity, math.MaxInt32))
	e.lane.width = min(int(e.capacity), p.cfg.MaxUses)
	p.touch(e.route)
}

func (p *CPool[R, C]) addLeases(e *Entry[R, C], n int32) {
	e.leases += n
	e.lane.leases += int(n)
	e.route.leases += int(n)
	p.leases += int(n)
	p.markUsed(e.route)
}

func (p *CPool[R, C]) becomeIdle(e *Entry[R, C], idleFor time.Duration) {
	e.since = p.now
	e.expires = min(e.dies, p.now.Deadline(p.cfg.IdleTimeout), p.now.Deadline(idleFor))
	wakeBy(&p.entryTimers, e, &e.timer, e.expires)
	p.setStatus(e, idle)
}

// retire closes e, or drains it if it has leases.
func (p *CPool[R, C]) retire(e *Entry[R, C]) { p.retireWithin(e, p.cfg.Patience) }

// retireWithin is retire, after which a multiplexed connection lingers if it has
// not drained within patience.
func (p *CPool[R, C]) retireWithin(e *Entry[R, C], patience time.Duration) {
	if e.leases == 0 {
		if e.uses == 0 {
			e.route.backoff.lostUnused(p.now, p.now.Sub(e.since))
		}
		p.remove(e)
		p.later(func() { p.hooks.Close(e.conn) })
		return
	}
	if e.status < draining {
		p.setStatus(e, draining)
		e.expires = clock.Never
		if min(int(e.capacity), p.cfg.MaxUses) > 1 {
			e.expires = min(p.now, e.dies).Deadline(patience)
			wakeBy(&p.entryTimers, e, &e.timer, e.expires)
		}
	}
	p.touch(e.route)
}

func (p *CPool[R, C]) remove(e *Entry[R, C]) {
	p.setStatus(e, gone)
	p.entryTimers.remove(&e.timer)
	e.lane.leave(e.group)
	e.lane.dropIfEmpty()
	p.touch(e.route)
}

// setStatus keeps the lists and the tallies in step with e's status.
func (p *CPool[R, C]) setStatus(e *Entry[R, C], to status) {
	r, from := e.route, e.status
	if from == to {
		return
	}
	switch from {
	case connecting:
		if !e.overdue {
			e.lane.dials.remove(&e.inGroup)
		}
	case idle:
		e.group.idle.remove(&e.inGroup)
		r.idle.remove(&e.inRoute)
		p.idle.remove(&e.inPool)
	case open:
		e.group.open.remove(&e.inGroup)
	}
	switch to {
	case connecting:
		e.lane.dials.pushBack(&e.inGroup)
	case idle:
		e.group.idle.pushBack(&e.inGroup)
		r.idle.pushBack(&e.inRoute)
		p.idle.pushBack(&e.inPool)
	case open:
		e.group.open.pushBack(&e.inGroup)
	}
	e.status = to
	e.lane.move(from, to)
	r.move(from, to)
	p.move(from, to)
}
