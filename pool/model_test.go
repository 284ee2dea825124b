package pool

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// model follows a pool from outside, in plain slices, and checks each thing
// that the pool does against what it has seen so far.
type model struct {
	pool     *CPool[string, *modelConn]
	cfg      Config
	clock    int // counts events
	conns    []*modelConn
	waiting  []*modelLease // oldest first
	held     []*modelLease
	variants []string
	prewarms int
	rested   bool // nothing has happened for longer than the grace
	faults   []string
}

type modelConn struct {
	entry                         *Entry[string, *modelConn]
	first                         Receiver[string, *modelConn]
	state                         any
	connectedAt                   int // zero while connecting
	capacity, leases, uses        int
	drained, pipelined, exclusive bool
}

type modelLease struct {
	Lease[string, *modelConn]
	model   *model
	began   int
	beganAt time.Time
	conn    *modelConn
}

var modelRoutes = []string{"a", "b", "h2a", "h2b"}

func (m *model) require(ok bool, fault string) {
	if !ok {
		m.faults = append(m.faults, fault)
	}
}

func (m *model) now() int { m.clock++; return m.clock }

func remove[T comparable](items *[]T, item T) bool {
	i := slices.Index(*items, item)
	if i >= 0 {
		*items = slices.Delete(*items, i, i+1)
	}
	return i >= 0
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func (m *model) on(route string) []*modelConn {
	return filter(m.conns, func(c *modelConn) bool { return c.entry.Route() == route })
}

func (m *model) connect(e *Entry[string, *modelConn], first Receiver[string, *modelConn]) {
	m.conns = append(m.conns, &modelConn{entry: e, first: first})
	m.require(len(m.conns) <= m.cfg.MaxTotal, "connect past MaxTotal")
	on := m.on(e.Route())
	mayLinger := func(c *modelConn) bool { return c.leases > 0 && m.cfg.Patience > 0 }
	m.require(len(on) <= m.cfg.MaxPerRoute || len(filter(on, mayLinger)) == len(on)-1, "connect past MaxPerRoute")
}

func (m *model) close(c *modelConn) {
	m.require(remove(&m.conns, c), "closed twice")
	m.require(c.leases == 0, "closed under a lease")
}

func (l *modelLease) Leased(e *Entry[string, *modelConn], err error) {
	m := l.model
	m.require(remove(&m.waiting, l), "lease completed twice, or after a cancel")
	if err != nil {
		m.require(!errors.Is(err, ErrTimeout) || l.Timeout > 0 && time.Since(l.beganAt) >= l.Timeout, "early timeout")
		return
	}
	c := e.Conn()
	m.require(e.Route() == l.Route && slices.Contains(m.conns, c) && !c.drained, "lease of a connection that cannot serve")
	m.require(e.Variant() == l.Variant, "lease across variants")
	m.require(c.leases == 0 || !c.pipelined || !c.exclusive && !l.Exclusive, "shared pipeline for an Exclusive lease")
	m.require(c.leases < c.capacity && c.uses < m.cfg.MaxUses, "lease past capacity or MaxUses")
	m.require(c.state == l.State || c.state == nil && c.leases == 0, "lease across states")
	m.require(!l.Fresh || c.connectedAt > l.began && c.uses == c.leases, "stale connection for a Fresh lease")
	m.require(l.Reused() == (c.uses > 0), "wrong Reused")
	if c.first != l && !l.Fresh {
		m.require(!slices.ContainsFunc(m.waiting, func(w *modelLease) bool {
			return w.began < l.began && w.Route == l.Route && w.Variant == l.Variant && w.State == l.State && !w.Fresh && !w.connecting()
		}), "lease overtook an equal one")
	}
	c.state, c.leases, c.uses, l.conn = l.State, c.leases+1, c.uses+1, c
	c.exclusive = l.Exclusive
	m.held = append(m.held, l)
}

// connecting reports whether l's route has a connect that l might count on.
func (l *modelLease) connecting() bool {
	return slices.ContainsFunc(l.model.on(l.Route), isConnecting)
}

func isConnecting(c *modelConn) bool { return c.connectedAt == 0 }
func isConnected(c *modelConn) bool  { return c.connectedAt != 0 }

func pick[T any](t *rapid.T, items []T, act func(T)) {
	if len(items) > 0 {
		act(items[rapid.IntRange(0, len(items)-1).Draw(t, "which")])
	}
}

func (m *model) lease(t *rapid.T) {
	route := rapid.SampledFrom(modelRoutes).Draw(t, "route")
	for range rapid.IntRange(1, 4).Draw(t, "burst") {
		l := &modelLease{model: m, began: m.now(), beganAt: time.Now()}
		l.Route, l.Receiver = route, l
		l.State = rapid.SampledFrom([]any{nil, nil, nil, 1, 2}).Draw(t, "state")
		l.Timeout = rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "timeout")
		l.Fresh = rapid.IntRange(0, 7).Draw(t, "fresh") == 7
		l.Variant = rapid.SampledFrom(m.variants).Draw(t, "variant")
		l.Exclusive = rapid.IntRange(0, 3).Draw(t, "exclusive") == 3
		l.ConnectTimeout = rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "connectTimeout")
		m.waiting = append(m.waiting, l)
		m.pool.Lease(&l.Lease)
	}
}

func (m *model) succeed(c *modelConn, capacity int) {
	if !strings.HasPrefix(c.entry.Route(), "h2") {
		capacity = 1
	}
	c.connectedAt, c.capacity = m.now(), capacity
	c.pipelined = c.entry.Route() == "h2b"
	if c.pipelined {
		c.entry.ConnectedPipeline(c, capacity)
	} else {
		c.entry.Connected(c, capacity)
	}
}

func (m *model) release(l *modelLease, reusable bool) {
	remove(&m.held, l)
	l.conn.leases--
	l.conn.drained = l.conn.drained || !reusable
	l.conn.entry.Release(reusable, 0)
}

func (m *model) sleep(d time.Duration) {
	m.pool.Stats() // the pool's lock orders what the test has done before what the timer does
	time.Sleep(d)
	synctest.Wait()
	m.rested = true
}

func (m *model) actions() map[string]func(*rapid.T) {
	small := rapid.IntRange(1, 4)
	return map[string]func(*rapid.T){
		"":      m.check,
		"lease": m.lease,
		"cancel": func(t *rapid.T) {
			pick(t, m.waiting, func(l *modelLease) {
				remove(&m.waiting, l)
				m.require(m.pool.Cancel(&l.Lease), "waiter could not be cancelled")
			})
		},
		"connect": func(t *rapid.T) {
			pick(t, filter(m.conns, isConnecting), func(c *modelConn) { m.succeed(c, small.Draw(t, "capacity")) })
		},
		"fail": func(t *rapid.T) {
			pick(t, filter(m.conns, isConnecting), func(c *modelConn) {
				remove(&m.conns, c)
				c.entry.Failed(errRefused)
				first, _ := c.first.(*modelLease)
				m.require(!slices.Contains(m.waiting, first), "waiter outlived its failed connect")
			})
		},
		"release": func(t *rapid.T) {
			pick(t, m.held, func(l *modelLease) { m.release(l, small.Draw(t, "reusable") < 4) })
		},
		"resize": func(t *rapid.T) {
			pick(t, filter(m.conns, isConnected), func(c *modelConn) {
				c.capacity = small.Draw(t, "capacity") - 1
				c.drained = c.drained || c.capacity == 0
				c.entry.SetCapacity(c.capacity)
			})
		},
		"sleep": func(t *rapid.T) { m.sleep(time.Duration(small.Draw(t, "steps")) * 300 * time.Millisecond) },
		"administer": func(t *rapid.T) {
			switch small.Draw(t, "how") {
			case 1:
				m.cfg.MaxPerRoute, m.cfg.MaxTotal = small.Draw(t, "perRoute"), 2*small.Draw(t, "total")
				m.pool.SetLimits(m.cfg.MaxPerRoute, m.cfg.MaxTotal)
			case 2:
				m.pool.CloseIdle()
			default:
				m.prewarms++
				route, variant := rapid.SampledFrom(modelRoutes).Draw(t, "route"), rapid.SampledFrom(m.variants).Draw(t, "variant")
				m.pool.PrewarmVariant(route, variant, small.Draw(t, "n"), func(error) { m.prewarms-- })
			}
		},
	}
}

// check compares the counts, and looks for a waiter that has been overlooked.
func (m *model) check(t *rapid.T) {
	got := m.pool.Stats()
	want := Stats{
		Leased:     len(filter(m.conns, func(c *modelConn) bool { return c.leases > 0 })),
		Connecting: len(filter(m.conns, isConnecting)),
		Leases:     len(m.held), Pending: len(m.waiting), Routes: got.Routes,
	}
	want.Idle = len(m.conns) - want.Leased - want.Connecting
	if got != want {
		t.Fatalf("stats are %+v, want %+v", got, want)
	}
	m.require(got.Idle <= m.cfg.MaxIdle, "idle connections past MaxIdle")
	for route, stats := range m.pool.RouteStats() {
		m.require(stats.Leases <= m.cfg.MaxLeasesPerRoute, "leases past MaxLeasesPerRoute")
		if stats.Pending == 0 || stats.Connecting > 0 || stats.Leases == m.cfg.MaxLeasesPerRoute {
			continue
		}
		held := len(m.on(route))
		m.require(stats.Idle == 0 || len(m.variants) > 1 && !m.rested, "waiter beside an idle connection")
		reserve := 0
		if m.cfg.Reserve && held > 0 {
			reserve = m.cfg.MaxTotal / reserveShare
		}
		m.require(held >= m.cfg.MaxPerRoute || len(m.conns) >= m.cfg.MaxTotal-reserve, "waiter though there is room")
		m.require(held > 0 || got.Idle == 0, "empty route waits though a connection could be evicted")
	}
	m.rested = false
	if len(m.faults) > 0 {
		t.Fatal(m.faults)
	}
}

// finish ends every connect and lease, which must complete every waiter.
func (m *model) finish(t *rapid.T) {
	for range 10_000 {
		connects := filter(m.conns, isConnecting)
		if len(connects)+len(m.held)+len(m.waiting) == 0 {
			break
		}
		switch {
		case len(connects) > 0:
			m.succeed(connects[0], 2)
		case len(m.held) > 0:
			m.release(m.held[0], true)
		default:
			m.sleep(grace)
		}
		m.check(t)
	}
	if len(m.waiting) > 0 || m.prewarms != 0 {
		t.Fatalf("%d waiters and %d prewarms are left", len(m.waiting), m.prewarms)
	}
	if m.cfg.IdleTimeout > 0 && m.cfg.MinIdle == 0 {
		m.sleep(m.cfg.IdleTimeout)
		if got := m.pool.Stats(); got != (Stats{}) {
			t.Fatalf("%+v are left after IdleTimeout", got)
		}
	}
	m.pool.Shutdown()
	p := m.pool
	if left := len(m.conns) + p.queued + len(p.starved) + len(p.leaseTimers) + len(p.entryTimers) + len(p.routeTimers); left > 0 || p.Stats() != (Stats{}) {
		t.Fatalf("%d items and %+v are left", left, p.Stats())
	}
}

func TestPoolAgreesWithAModel(t *testing.T) {
	limit := rapid.SampledFrom([]int{unlimited, 1, 2, 3, 6})
	timeout := rapid.SampledFrom([]time.Duration{0, time.Second, 3 * time.Second})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &model{cfg: Config{
				MaxPerRoute: limit.Draw(t, "MaxPerRoute"), MaxTotal: limit.Draw(t, "MaxTotal"),
				MaxLeasesPerRoute: limit.Draw(t, "MaxLeasesPerRoute"), MaxUses: limit.Draw(t, "MaxUses"),
				MaxPending: limit.Draw(t, "MaxPending"), MinIdle: rapid.IntRange(0, 2).Draw(t, "MinIdle"),
				IdleTimeout: timeout.Draw(t, "IdleTimeout"), MaxIdle: limit.Draw(t, "MaxIdle"),
				Patience: timeout.Draw(t, "Patience") / 4, Reserve: rapid.Bool().Draw(t, "Reserve"),
			}}
			m.cfg.MaxTotal = rapid.SampledFrom([]int{m.cfg.MaxTotal, m.cfg.MaxTotal, reserveShare}).Draw(t, "reserved")
			m.variants = []string{"", "x", "y"}[:rapid.IntRange(1, 3).Draw(t, "variants")]
			m.pool = New(m.cfg, Hooks[string, *modelConn]{
				Connect: m.connect, Close: m.close,
				MayMultiplex: func(route string) bool { return strings.HasPrefix(route, "h2") },
			})
			defer m.pool.Shutdown()
			t.Repeat(m.actions())
			m.finish(t)
		})
	})
}
