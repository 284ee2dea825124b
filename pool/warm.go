package pool

import (
	"slices"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

// prewarm is a call of Prewarm in progress.
type prewarm struct {
	want    int
	awaited int // connects yet to end; zero until it has started all that it will
	done    func(error)
}

// Prewarm connects until route holds n connections, or as many as the limits
// allow without closing any other. It then calls done, as it calls a hook: with
// nil, or as soon as a connect fails with its error. The connections stay until
// they expire, even where one could serve every lease.
func (p *CPool[R, C]) Prewarm(route R, n int, done func(error)) {
	p.PrewarmVariant(route, "", n, done)
}

// PrewarmVariant is Prewarm for the connections of one variant.
func (p *CPool[R, C]) PrewarmVariant(route R, variant string, n int, done func(error)) {
	p.lock()
	defer p.unlock()
	if p.closed {
		p.later(func() { done(ErrClosed) })
		return
	}
	l, job := p.use(route).lane(variant), prewarm{want: n, done: done}
	finished := p.advance(l, &job)
	if !finished {
		l.setPrewarms(append(l.prewarms, job))
	}
	l.dropIfEmpty()
}

func (l *lane[R, C]) setPrewarms(jobs []prewarm) {
	l.route.prewarms += len(jobs) - len(l.prewarms)
	l.prewarms = jobs
}

// advancePrewarms tells l's prewarms that a connect has succeeded.
func (p *CPool[R, C]) advancePrewarms(l *lane[R, C]) {
	if len(l.prewarms) == 0 {
		return
	}
	// A job may still have connects to start, although the lane's last connection
	// has just been closed.
	jobs := l.prewarms
	l.setPrewarms(nil)
	l = l.route.lane(l.variant)
	unfinished := jobs[:0]
	for _, job := range jobs {
		finished := p.advance(l, &job)
		if !finished {
			unfinished = append(unfinished, job)
		}
	}
	l.setPrewarms(slices.Delete(jobs, len(unfinished), len(jobs)))
	l.dropIfEmpty()
	p.touch(l.route)
}

// advance starts job's connects, or counts one of them as ended, and reports
// whether job is done. It never replaces a connection that has died meanwhile,
// which might go on for ever.
func (p *CPool[R, C]) advance(l *lane[R, C], job *prewarm) bool {
	if job.awaited > 0 {
		job.awaited--
	} else {
		for l.usable() < job.want && p.hasFreeRoom(l) {
			p.connect(l, nil)
		}
		if l.gated() && job.want > 0 {
			return false
		}
		job.awaited = l.connects()
	}
	if job.awaited > 0 && l.established() < job.want {
		return false
	}
	if l.established() > 0 {
		l.route.refills = l
	}
	p.markUsed(l.route)
	done := job.done
	p.later(func() { done(nil) })
	return true
}

func (p *CPool[R, C]) failPrewarms(l *lane[R, C], err error) {
	for _, job := range l.prewarms {
		p.later(func() { job.done(err) })
	}
	l.setPrewarms(nil)
}

// hasFreeRoom reports whether l can gain an idle connection without taking
// anything from anyone.
func (p *CPool[R, C]) hasFreeRoom(l *lane[R, C]) bool {
	r := l.route
	return r.conns() < r.limit && p.conns() < p.cfg.MaxTotal && p.idle.len+p.connects() < p.cfg.MaxIdle &&
		len(p.starved) == 0 && !p.keptFromReserve(r) && !l.gated()
}

// refill connects until r has MinIdle connections that no waiter needs. They are
// of the variant that was last leased.
func (p *CPool[R, C]) refill(r *route[R, C]) {
	if r.refills == nil {
		return
	}
	needed := 0
	for n := r.waiting.head; n != nil; n = n.next {
		needed += n.item.demand(nil)
	}
	l := r.lane(r.refills.variant) // r.refills itself may have been dropped
	defer l.dropIfEmpty()
	for r.idle.len+r.connects()-needed < p.cfg.MinIdle && p.hasFreeRoom(l) {
		if r.backoff.pauses(p.now) {
			wakeBy(&p.routeTimers, r, &r.timer, r.backoff.until)
			return
		}
		p.connect(l, nil)
	}
}

// A refill's pause doubles from minBackoff to maxBackoff.
const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 10 * time.Second

	// shortLife separates a server that hangs up on new connections from one
	// that times idle ones out, which none does in under a second.
	shortLife = time.Second
)

// backoff is the pause in a route's refills.
type backoff struct {
	length time.Duration // zero: none
	until  clock.Time
}

func (b *backoff) pauses(now clock.Time) bool { return b.length > 0 && now < b.until }

func (b *backoff) reset() { b.length = 0 }

// lengthen begins a longer pause. Connects that fail together count as one.
func (b *backoff) lengthen(now clock.Time) {
	if !b.pauses(now) {
		b.length = min(max(2*b.length, minBackoff), maxBackoff)
		b.until = now.Deadline(b.length)
	}
}

// lostUnused notes the end of a connection that was never leased.
func (b *backoff) lostUnused(now clock.Time, age time.Duration) {
	if age < shortLife {
		b.lengthen(now)
	} else {
		b.reset()
	}
}
