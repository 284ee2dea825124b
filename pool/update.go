package pool

import "github.com/asynchttp/asynchttp/internal/clock"

// Every change to a pool is one update, from lock to unlock. It records what
// happened and touches the routes concerned. Its end draws the consequences,
// and then, without the lock, makes the calls to hooks and receivers.

// maxCalling bounds the batches of calls in progress. A hook that fails its
// connect in line, or a receiver that releases in line, starts an update inside a
// call; unchecked, the stack would grow as deep as the queue is long.
const maxCalling = 128

// call is work for after an update: fn or, since a closure would allocate for
// each lease, the grant of entry to receiver.
type call[R comparable, C any] struct {
	fn       func()
	receiver Receiver[R, C]
	entry    *Entry[R, C]
}

func (p *CPool[R, C]) later(fn func()) { p.calls = append(p.calls, call[R, C]{fn: fn}) }

func (p *CPool[R, C]) lock() {
	now := clock.Now()
	p.mu.Lock()
	p.now = max(p.now, now)
	if p.suspends.due(p.now) {
		p.ageIdle(p.suspends.look(now))
	}
}

func (p *CPool[R, C]) unlock() {
	p.rebalance()
	p.arm()
	for len(p.calls) > 0 && p.mayCall() {
		var few [2]call[R, C]
		batch := p.takeCalls(few[:0])
		p.calling.Add(1)
		p.mu.Unlock()
		for _, c := range batch {
			if c.fn != nil {
				c.fn()
			} else {
				c.receiver.Leased(c.entry, nil)
			}
		}
		p.calling.Add(-1)
		if !p.backlog.Load() {
			return
		}
		p.mu.Lock()
		p.backlog.Store(false)
	}
	p.mu.Unlock()
}

// mayCall reports whether this update may make the calls. If not, a batch that is
// in progress will see the backlog when it ends.
func (p *CPool[R, C]) mayCall() bool {
	if p.calling.Load() < maxCalling {
		return true
	}
	p.backlog.Store(true)
	return p.calling.Load() < maxCalling // they may all have ended before the store
}

// takeCalls empties p.calls, into buf if they fit.
func (p *CPool[R, C]) takeCalls(buf []call[R, C]) []call[R, C] {
	calls := p.calls
	if len(calls) > cap(buf) {
		p.calls = nil
		return calls
	}
	for i := range calls {
		buf = append(buf, calls[i])
		calls[i] = call[R, C]{}
	}
	p.calls = calls[:0]
	return buf
}

// touch has r settled before the update ends.
func (p *CPool[R, C]) touch(r *route[R, C]) {
	if !r.changed {
		r.changed = true
		p.changed.pushBack(&r.inChanged)
	}
}

// rebalance settles the touched routes, shares out any room under MaxTotal, and
// closes the idle connections that are still too many.
func (p *CPool[R, C]) rebalance() {
	for {
		switch {
		case p.changed.len > 0:
			r := p.changed.front()
			p.settle(r)
			p.changed.remove(&r.inChanged)
			r.changed = false
		case len(p.starved) > 0 && p.canGrow(p.starved[0].item):
			p.touch(p.starved[0].item)
		case p.idle.len > p.cfg.MaxIdle:
			p.retire(p.idle.front())
		default:
			return
		}
	}
}
