package pool

import (
	"fmt"
	"testing"
	"time"
)

// holder remembers the latest entry that it was leased.
type holder struct{ entry *Entry[int, int] }

func (h *holder) Leased(e *Entry[int, int], _ error) { h.entry = e }

// instantPool has its timeouts on, and connects in line.
func instantPool(tb testing.TB, cfg Config) *CPool[int, int] {
	cfg.IdleTimeout, cfg.MaxLifetime = time.Hour, 2*time.Hour
	p := New(cfg, Hooks[int, int]{
		Connect: func(e *Entry[int, int], _ Receiver[int, int]) { e.Connected(0, 1) },
		Close:   func(int) {},
	})
	tb.Cleanup(p.Shutdown)
	return p
}

// cycler returns a function that leases a connection and releases it.
func cycler(p *CPool[int, int]) func(route int, state any) {
	h, l := new(holder), new(Lease[int, int])
	return func(route int, state any) {
		*l = Lease[int, int]{Route: route, State: state, Timeout: time.Minute, Receiver: h}
		p.Lease(l)
		h.entry.Release(true, 0)
	}
}

func TestWarmLeaseAndReleaseAllocateNothing(t *testing.T) {
	cycle := cycler(instantPool(t, Config{}))
	for _, state := range []any{nil, "ann"} {
		if allocs := testing.AllocsPerRun(100, func() { cycle(0, state) }); allocs != 0 {
			t.Errorf("state %v: %v allocations", state, allocs)
		}
	}
}

func BenchmarkWarm(b *testing.B) {
	for _, routes := range []int{1, 1000, 10_000} {
		b.Run(fmt.Sprint("routes=", routes), func(b *testing.B) {
			cycle := cycler(instantPool(b, Config{}))
			for i := 0; b.Loop(); i++ {
				cycle(i%routes, nil)
			}
		})
	}
}

func BenchmarkWarmStates(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("states=", n), func(b *testing.B) {
			cycle, states := cycler(instantPool(b, Config{})), make([]any, n)
			for i := range states {
				states[i] = i
			}
			for i := 0; b.Loop(); i++ {
				cycle(0, states[i%n])
			}
		})
	}
}

// BenchmarkQueue queues leases behind one connection, cancels half and serves the rest.
func BenchmarkQueue(b *testing.B) {
	for _, size := range []struct{ leases, routes int }{{100_000, 1}, {1_000_000, 1}, {100_000, 1000}, {100_000, 10_000}} {
		b.Run(fmt.Sprintf("leases=%d/routes=%d", size.leases, size.routes), func(b *testing.B) {
			p, h := instantPool(b, Config{MaxTotal: 1}), new(holder)
			leases := make([]Lease[int, int], size.leases)
			for b.Loop() {
				for i := range leases {
					leases[i] = Lease[int, int]{Route: i % size.routes, Timeout: time.Hour, Receiver: h}
					p.Lease(&leases[i])
				}
				for i := range size.leases / 2 {
					p.Cancel(&leases[size.leases/4+i])
				}
				for h.entry != nil {
					e := h.entry
					h.entry = nil
					e.Release(true, 0)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size.leases), "ns/lease")
		})
	}
}

// BenchmarkUsers gives each of many users a state, as a load test does. They all
// connect at once, and then take turns.
func BenchmarkUsers(b *testing.B) {
	for _, c := range []struct{ users, capacity, limit int }{
		{500, 1, 0}, {50_000, 1, 0}, {500, 100, 0}, {50_000, 100, 0}, {500, 100, 64}, {50_000, 100, 64},
	} {
		b.Run(fmt.Sprintf("users=%d/capacity=%d/limit=%d", c.users, c.capacity, c.limit), func(b *testing.B) {
			const rounds = 3
			for b.Loop() {
				var connecting, leased []*Entry[int, int]
				p := New(Config{MaxPerRoute: c.limit, IdleTimeout: time.Hour, Patience: time.Hour}, Hooks[int, int]{
					Connect:      func(e *Entry[int, int], _ Receiver[int, int]) { connecting = append(connecting, e) },
					Close:        func(int) {},
					MayMultiplex: func(int) bool { return c.capacity > 1 },
				})
				receiver := receiverFunc(func(e *Entry[int, int], _ error) { leased = append(leased, e) })
				for range rounds {
					for user := range c.users {
						p.Lease(&Lease[int, int]{State: user, Timeout: time.Hour, Receiver: receiver})
					}
					for len(connecting)+len(leased) > 0 {
						for ; len(connecting) > 0; connecting = connecting[1:] {
							connecting[0].Connected(0, c.capacity)
						}
						for ; len(leased) > 0; leased = leased[1:] {
							leased[0].Release(true, 0)
						}
					}
				}
				p.Shutdown()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rounds*c.users), "ns/lease")
		})
	}
}
