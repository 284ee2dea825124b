package main

import (
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/pool"
)

var (
	lockTime    = figure("ns under the lock")
	lockCeiling = figure("ceiling, million requests/s")
)

// leaseRows measure the pool alone, with no sockets. A lease and its release take
// the lock once each. Their time under it is taken to be all of their CPU but the
// two clock readings, so it includes fetching the pool's memory from the other
// core. However many cores there are, no more requests fit in a second.
func leaseRows() []row {
	leasing := func(name string, goroutines, readingsBetween int) cell {
		measure := func(j *job) (sample, error) { return measureLeases(j, goroutines, readingsBetween) }
		return cell{client{name: name, ours: true, inChild: measure}, workload{cohosted: true}}
	}
	return []row{{
		name: "leases", title: "leases on one route, on two cores", maxRounds: 3, columns: []metric{lockTime, lockCeiling},
		cells: []cell{
			leasing("one goroutine", 1, 0),
			leasing("two goroutines", 2, 0),
			// Back to back, one goroutine soon has the lock to itself. With work in
			// between, it changes cores each time, as it does under real requests.
			leasing("two goroutines, with work between", 2, 50),
		},
	}}
}

// leaseHolder keeps the entry that it was leased, which is at once in this pool.
type leaseHolder struct{ entries chan *pool.Entry[string, int] }

func (h *leaseHolder) Leased(e *pool.Entry[string, int], _ error) { h.entries <- e }

// measureLeases subtracts a run that does all but call the pool.
func measureLeases(j *job, goroutines, readingsBetween int) (sample, error) {
	const route, poolsReadings = "http://a.test", 2
	p := pool.New(pool.Config{IdleTimeout: time.Minute, MaxLifetime: time.Hour}, pool.Hooks[string, int]{
		Connect: func(e *pool.Entry[string, int], _ pool.Receiver[string, int]) { e.Connected(0, 1) },
		Close:   func(int) {},
	})
	defer p.Shutdown()
	cycles, began := 5_000_000/(1+readingsBetween/5), time.Now()
	readClock := func(n int) {
		for range n {
			_ = time.Since(began)
		}
	}
	run := func(cycle func(*leaseHolder, *pool.Lease[string, int])) func() error {
		return func() error {
			var wg sync.WaitGroup
			for range goroutines {
				wg.Go(func() {
					h, l := &leaseHolder{make(chan *pool.Entry[string, int], 1)}, new(pool.Lease[string, int])
					for range cycles {
						cycle(h, l)
						readClock(readingsBetween)
					}
				})
			}
			wg.Wait()
			return nil
		}
	}
	rest, err := j.meter(run(func(h *leaseHolder, _ *pool.Lease[string, int]) {
		readClock(poolsReadings)
		h.Leased(nil, nil)
		<-h.entries
	}))
	if err != nil {
		return rest, err
	}
	s, err := j.meter(run(func(h *leaseHolder, l *pool.Lease[string, int]) {
		*l = pool.Lease[string, int]{Route: route, Receiver: h}
		p.Lease(l)
		(<-h.entries).Release(true, 0)
	}))
	s.Requests = int64(goroutines * cycles)
	locked := float64(s.CPU-rest.CPU) / float64(s.Requests)
	s.Figures = map[string]float64{lockTime.name: locked, lockCeiling.name: 1e3 / locked}
	return s, err
}
