package pool

// Stats is a snapshot of a pool, or of one of its routes.
type Stats struct {
	Leased, Idle, Connecting int // connections
	Leases                   int // held now; more than Leased where connections multiplex
	Pending                  int // leases that wait, for room or for a connect
	Routes                   int
}

// Stats returns the pool's counts, in constant time.
func (p *CPool[R, C]) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats(len(p.routes.items))
}

// RouteStats returns the counts of each route that the pool remembers.
func (p *CPool[R, C]) RouteStats() map[R]Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := make(map[R]Stats, len(p.routes.items))
	for key, r := range p.routes.items {
		all[key] = r.stats(1)
	}
	return all
}

// VariantStats returns the counts of each variant that route has now, but for the
// empty one.
func (p *CPool[R, C]) VariantStats(route R) map[string]Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := map[string]Stats{}
	if r := p.routes.items[route]; r != nil {
		for variant, l := range r.variants.items {
			all[variant] = l.stats(1)
		}
	}
	return all
}

// tally counts what a pool, a route or a lane holds.
type tally struct {
	entries [gone + 1]int32 // by status; entries[gone] is the negated sum of the others
	leases  int
	pending int
}

// conns is the number of connections that count toward the limits.
func (t *tally) conns() int { return -int(t.entries[gone]) }

// usable leaves out those that are on their way out.
func (t *tally) usable() int { return t.conns() - int(t.entries[draining]+t.entries[lingering]) }

// established leaves out, besides, those that are on their way in.
func (t *tally) established() int { return t.usable() - t.connects() }

func (t *tally) connects() int { return int(t.entries[connecting]) }

// busy leaves out the idle ones.
func (t *tally) busy() int { return t.conns() - int(t.entries[idle]) }

// outranks reports whether t, which waits for room, is owed one of other's
// connections. A difference of one would only change sides.
func (t *tally) outranks(other *tally) bool {
	return t.usable() == 0 || t.usable()+2 <= other.usable()
}

func (t *tally) move(from, to status) {
	t.entries[from]--
	t.entries[to]++
}

func (t *tally) stats(routes int) Stats {
	return Stats{
		Leased:     int(t.entries[open] + t.entries[full] + t.entries[draining] + t.entries[lingering]),
		Idle:       int(t.entries[idle]),
		Connecting: t.connects(),
		Leases:     t.leases,
		Pending:    t.pending,
		Routes:     routes,
	}
}
