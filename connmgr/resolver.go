package connmgr

import (
	"cmp"
	"context"
	"hash/maphash"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/dispatch"
)

const (
	// defaultDNSCache spares a burst its lookups, and is shorter than any TTL in use.
	defaultDNSCache = time.Second
	maxCachedHosts  = 4096
)

// resolver shares one lookup among the connects that need a host at the same
// time, and keeps its answer for a short while. TTLs are the system's concern.
type resolver struct {
	resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	maxAge  time.Duration // of an answer; negative: none is kept
	seed    maphash.Seed

	mu      sync.Mutex
	lookups map[string]*lookup
	answers recent[string, answer]
	turns   [256]uint32 // how far each host has rotated; hosts that collide merely share a count
}

type answer struct {
	addrs   []netip.Addr
	expires clock.Time
}

type lookup struct {
	host    string
	cancel  context.CancelFunc
	queries []*query
	waiting int
}

// query is one connect's interest in a lookup.
type query struct {
	answer    func([]netip.Addr, error) // called on the lookup's goroutine, with at least one address or an error
	lookup    *lookup
	withdrawn bool
}

func newResolver(resolve func(context.Context, string) ([]netip.Addr, error), maxAge time.Duration) *resolver {
	if resolve == nil {
		resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	r := &resolver{resolve: resolve, maxAge: maxAge, seed: maphash.MakeSeed(), lookups: map[string]*lookup{}}
	r.answers.limit = maxCachedHosts
	return r
}

// Lookup asks Config.Resolve for a host's addresses, whatever the DNS cache holds.
// Their order changes from call to call.
func (m *Manager[D]) Lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	r := m.resolver
	var addrs []netip.Addr
	answered := make(chan error, 1)
	q := &query{answer: func(found []netip.Addr, err error) {
		addrs = found
		answered <- err
	}}
	r.ask(ctx, host, q)
	select {
	case err := <-answered:
		return addrs, err
	case <-ctx.Done():
	case <-m.lifetime.Done():
	}
	r.withdraw(q)
	return nil, cmp.Or(ctx.Err(), context.Cause(m.lifetime))
}

// cached returns the addresses for one connect, if a recent lookup found them.
func (r *resolver) cached(host string) ([]netip.Addr, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, ok := r.answers.get(host)
	if !ok || clock.Now() >= a.expires {
		return nil, false
	}
	return arrange(a.addrs, r.takeTurns(host, 1)), true
}

// forget drops an answer that led to a failed connect.
func (r *resolver) forget(host string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers.delete(host)
}

// takeTurns returns the first of host's next n turns. It needs the lock.
func (r *resolver) takeTurns(host string, n int) uint32 {
	turns := &r.turns[maphash.String(r.seed, host)%uint64(len(r.turns))]
	*turns += uint32(n)
	return *turns - uint32(n)
}

// ask joins the lookup of host, or starts one that has the values of ctx.
func (r *resolver) ask(ctx context.Context, host string, q *query) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if q.withdrawn {
		return
	}
	l := r.lookups[host]
	if l == nil {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		l = &lookup{host: host, cancel: cancel}
		r.lookups[host] = l
		go r.run(ctx, l)
	}
	q.lookup = l
	l.queries = append(l.queries, q)
	l.waiting++
}

// withdraw gives up on an answer. A lookup that has outlasted one connect takes
// no more, so that one which hangs cannot hold a busy host for ever.
func (r *resolver) withdraw(q *query) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q.withdrawn = true
	if l := q.lookup; l != nil {
		r.close(l)
		l.waiting--
		if l.waiting == 0 {
			l.cancel()
		}
	}
}

// close takes no more queries for l. It needs the lock.
func (r *resolver) close(l *lookup) {
	if r.lookups[l.host] == l {
		delete(r.lookups, l.host)
	}
}

func (r *resolver) run(ctx context.Context, l *lookup) {
	defer l.cancel()
	var addrs []netip.Addr
	dispatch.Try(func() (err error) {
		addrs, err = r.resolve(ctx, l.host)
		return err
	}, func(err error) { r.finish(l, addrs, err) })
}

func (r *resolver) finish(l *lookup, addrs []netip.Addr, err error) {
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(a netip.Addr) bool { return !a.IsValid() })
	if err == nil && len(addrs) == 0 {
		err = &net.DNSError{Err: "no addresses", Name: l.host, IsNotFound: true}
	}

	r.mu.Lock()
	if err == nil && r.maxAge > 0 && r.lookups[l.host] == l { // one that was closed may be older than the answer in hand
		r.answers.put(l.host, answer{addrs, clock.Now().Deadline(r.maxAge)})
	}
	r.close(l)
	queries := slices.DeleteFunc(l.queries, func(q *query) bool { return q.withdrawn })
	firstTurn := r.takeTurns(l.host, len(queries))
	r.mu.Unlock()

	for i, q := range queries {
		if err != nil {
			q.answer(nil, err)
		} else {
			q.answer(arrange(addrs, firstTurn+uint32(i)), nil)
		}
	}
}

// arrange orders addresses for one connect. The families alternate, the
// resolver's preferred one first (RFC 8305, section 4), and each is rotated by
// turn so that connects spread over a host's servers.
func arrange(addrs []netip.Addr, turn uint32) []netip.Addr {
	var preferred, other []netip.Addr
	for _, addr := range addrs {
		if addr.Unmap().Is4() == addrs[0].Unmap().Is4() {
			preferred = append(preferred, addr)
		} else {
			other = append(other, addr)
		}
	}
	arranged := make([]netip.Addr, 0, len(addrs))
	for i := 0; len(arranged) < len(addrs); i++ {
		for _, family := range [][]netip.Addr{preferred, other} {
			if i < len(family) {
				arranged = append(arranged, family[(int(turn%uint32(len(family)))+i)%len(family)])
			}
		}
	}
	return arranged
}
