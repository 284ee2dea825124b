package main

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/pki"
)

const (
	callers = 96

	// Upheavals are paced by requests, so that a slow machine meets no more of them.
	squeezeFor    = 100
	squeezeEvery  = 5 * squeezeFor
	restartEvery  = 5 * squeezeEvery
	progressEvery = 500_000

	// patience is how long a request may go without an outcome before it is lost.
	patience = 30 * time.Second
)

// soak is one run.
type soak struct {
	seed   uint64
	fail   func(error) // ends the run, from any goroutine
	ledger ledger
	tally  tally

	settings settings
	versions [][len(protocolNames)]versions // by document

	// Each protocol has an origin with two servers. Only Endpoints knows of the second.
	servers [2 * len(protocolNames)]*server
	urls    [len(protocolNames)]string
	clients [clientCount]*asynchttp.Client
}

func newSoak(requests int, seed uint64, fail func(error)) *soak {
	return &soak{
		seed: seed, fail: fail, ledger: make(ledger, requests),
		settings: drawSettings(seed), versions: make([][len(protocolNames)]versions, len(documents)),
	}
}

func (s *soak) plan(id int) *plan { return newPlan(s.seed, id) }

func (s *soak) run() (err error) {
	cert, trust := pki.SelfSigned("127.0.0.1")
	for i := range s.servers {
		p := protocol(i % len(protocolNames))
		if s.servers[i], err = startServer(p, originHandler{s, p}, cert); err != nil {
			return err
		}
		s.urls[p] = s.servers[p].url()
	}
	s.settings.print()
	start, err := measure()
	if err != nil {
		return err
	}
	fmt.Printf("before the clients: %v\n", start)
	if err := s.startClients(trust); err != nil {
		return err
	}

	s.sendAll()
	health := s.tally.report()

	// Closing a client would free what it had leaked, so the heap is checked
	// before that too. The servers outlive the clients, so that they close
	// nothing on a client's behalf.
	if err := eventually(s.drained); err != nil {
		return err
	}
	if err := settle("with the clients idle", func(u usage) error { return u.heapWithin(start, clientCount/2*cacheBytes) }); err != nil {
		return err
	}
	if err := s.stopClients(); err != nil {
		return err
	}
	if err := settle("with the clients closed", func(u usage) error { return u.within(start) }); err != nil {
		return err
	}
	for _, server := range s.servers {
		if err := server.stop(); err != nil {
			return err
		}
	}
	return cmp.Or(s.audit(), health)
}

// sendAll returns once every request has had its outcome.
func (s *soak) sendAll() {
	var (
		next              atomic.Int64
		calling, upsetter sync.WaitGroup
	)
	began, milestones := time.Now(), make(chan int, callers)
	upsetter.Go(func() { s.upset(milestones, began) })
	for range callers {
		calling.Go(func() {
			var current atomic.Pointer[plan]
			lost := time.AfterFunc(patience, func() {
				s.fail(completesOnce.broken("%v has no outcome after %v", current.Load(), patience))
			})
			defer lost.Stop()
			for id := int(next.Add(1) - 1); id < len(s.ledger); id = int(next.Add(1) - 1) {
				if id > 0 && id%squeezeFor == 0 {
					milestones <- id
				}
				current.Store(s.plan(id))
				lost.Reset(patience)
				s.sendOne(current.Load())
			}
		})
	}
	calling.Wait()
	close(milestones)
	upsetter.Wait()
	fmt.Printf("%d requests with seed %d in %v\n", len(s.ledger), s.seed, time.Since(began).Round(time.Millisecond))
}

func (s *soak) sendOne(p *plan) {
	var known int64
	if p.document != nil {
		known = s.versionsOf(p).known[p.client].Load()
	}
	o := s.send(p)
	s.tally.count(p, o, s.inForce(p))
	err := s.judge(p, o)
	if err == nil && p.document != nil {
		err = s.judgeVersion(p, o, known)
	}
	if err != nil {
		s.fail(fmt.Errorf("%w; settings %v", err, s.inForce(p)))
	}
}

// upset resizes pools and restarts servers as the requests go by.
func (s *soak) upset(milestones <-chan int, began time.Time) {
	var d dice
	d.Seed(s.seed, s.seed)
	var lift func() error
	for id := range milestones {
		var err error
		if lift != nil {
			lift, err = nil, lift()
		} else if id%squeezeEvery == 0 {
			lift, err = s.squeeze(&d)
		}
		if err == nil && id%restartEvery == 0 {
			turn := int(s.tally.restarts.Add(1))
			err = s.servers[turn%len(s.servers)].restart(pick(&d, 0, 3*time.Millisecond))
		}
		if err != nil {
			s.fail(err)
		}
		if id%progressEvery == 0 {
			fmt.Printf("%d requests after %v\n", id, time.Since(began).Round(time.Second))
		}
	}
}
