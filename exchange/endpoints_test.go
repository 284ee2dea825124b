package exchange

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// zone is a DNS that a test changes. A name that it lacks hangs.
type zone struct {
	mu      sync.Mutex
	records map[string][]netip.Addr
	err     error
	lookups int
}

func (z *zone) set(name string, addrs ...string) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.records[name] = nil
	for _, addr := range addrs {
		z.records[name] = append(z.records[name], netip.MustParseAddr(addr))
	}
}

func (z *zone) lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	z.mu.Lock()
	z.lookups++
	addrs, known := z.records[name]
	err := z.err
	z.mu.Unlock()
	switch {
	case err != nil:
		return nil, err
	case !known:
		<-ctx.Done()
		return nil, ctx.Err()
	case addrs == nil:
		return nil, &net.DNSError{Name: name, IsNotFound: true}
	}
	return addrs, nil
}

// endpointsRig ejects an endpoint after two failures, for ten seconds.
type endpointsRig struct {
	*rig
	layer *Endpoints
	zone  *zone
}

func onEndpoints(t *testing.T, entries []string, test func(*endpointsRig)) {
	t.Helper()
	z := &zone{records: map[string][]netip.Addr{}}
	config := EndpointsConfig{
		Breaker: BreakerPolicy{Failures: 2, Cooldown: 10 * time.Second},
		Lookup:  z.lookUp, LookupTimeout: 5 * time.Second, LookupEvery: time.Second,
	}
	for _, text := range entries {
		entry, err := ParseEndpoint(text)
		if err != nil {
			t.Fatal(err)
		}
		config.Entries = append(config.Entries, entry)
	}
	layer := NewEndpoints(config)
	onLayer(t, layer.Layer(), func(r *rig) {
		defer time.Sleep(config.LookupTimeout) // for a lookup that hangs
		test(&endpointsRig{r, layer, z})
	})
}

// serve sends n requests in turn, answers each with its endpoint's status or 200,
// and returns how many each endpoint got.
func (r *endpointsRig) serve(n int, statuses map[string]int) map[string]int {
	r.Helper()
	got := map[string]int{}
	for range n {
		o, s := r.get(guardedURL), r.next()
		status := max(statuses[s.req.choice.endpoint()], 200)
		got[s.req.choice.endpoint()]++
		s.reply(status, "")
		o.is(status, "")
		expect(r.rig, "the endpoint of the caller's request", o.x.Request.choice.endpoint(), "")
	}
	return got
}

func (r *endpointsRig) wantUsed(got map[string]int, want ...string) {
	r.Helper()
	if used := slices.Sorted(maps.Keys(got)); !slices.Equal(used, want) {
		r.Fatalf("attempts went to %v, want %v", got, want)
	}
}

func (s *fakeSend) refuse() { s.end(Result{Err: syscall.ECONNREFUSED, Phase: fault.PhaseConnect}) }

const addr1, addr2, addr3 = "127.0.0.1:1", "127.0.0.2:1", "127.0.0.3:1"

func TestEndpointEntriesAreReadInNormalFormOrRefused(t *testing.T) {
	for text, want := range map[string]string{
		"A.test:80": "a.test:80", "bücher.test:1": "xn--bcher-kva.test:1", "[::ffff:127.0.0.1]:1": addr1,
		"[fe80::1%lo]:1": "[fe80::1%lo]:1", "unix:/run/a b.sock": "unix:/run/a b.sock",
		"": "", "a.test": "", "a.test:": "", ":80": "", "a.test:0": "", "127.0.0.1:0": "", "a.test:65536": "", "a.test:http": "",
		"http://a.test:80": "", "a.test:80/": "", "u@a.test:80": "", " a.test:80": "", "::1:80": "", "unix:": "",
	} {
		if entry, err := ParseEndpoint(text); entry.address != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v, want %q", text, entry.address, err, want)
		}
	}
}

func TestAFailingEndpointIsEjectedAndComesBackByOneProbe(t *testing.T) {
	onEndpoints(t, []string{addr1, addr2, addr3}, func(r *endpointsRig) {
		broken := map[string]int{addr2: 503}
		expect(r.rig, "attempts at the failing endpoint", r.serve(500, broken)[addr2], 2)
		expect(r.rig, "its state", r.layer.States()[addr2], CircuitOpen)
		time.Sleep(10 * time.Second)
		expect(r.rig, "probes", r.serve(100, broken)[addr2], 1)
		time.Sleep(10 * time.Second)
		r.wantUsed(r.serve(500, nil), addr1, addr2, addr3)
		expect(r.rig, "its state", r.layer.States()[addr2], CircuitClosed)
	})
}

func TestAttemptsGoOnWhenEveryEndpointIsEjected(t *testing.T) {
	onEndpoints(t, []string{addr1, addr2}, func(r *endpointsRig) {
		r.serve(4, map[string]int{addr1: 500, addr2: 500})
		r.wantUsed(r.serve(200, map[string]int{addr1: 500, addr2: 500}), addr1, addr2)
		r.serve(200, map[string]int{addr1: 500})
		r.wantUsed(r.serve(10, nil), addr2)
	})
}

func TestAnAttemptThatCannotConnectTriesEachEndpointOnce(t *testing.T) {
	onEndpoints(t, []string{addr1, addr2, addr3}, func(r *endpointsRig) {
		o, tried := r.get(guardedURL), map[string]int{}
		for range 3 {
			s := r.next()
			tried[s.req.choice.endpoint()]++
			expect(r.rig, "attempt", s.attempt, 1)
			s.refuse()
		}
		o.fails(syscall.ECONNREFUSED)
		r.wantUsed(tried, addr1, addr2, addr3)
	})
}

func TestAnAttemptSitsOutTwoConnectTimeoutsAtMostAndNeverMovesOnceSent(t *testing.T) {
	for phase, sends := range map[fault.Phase]int{fault.PhaseTLS: 2, fault.PhaseSend: 1} {
		onEndpoints(t, []string{addr1, addr2, addr3}, func(r *endpointsRig) {
			o := r.get(guardedURL)
			for range sends {
				r.next().end(Result{Err: fault.ErrConnectTimeout, Phase: phase})
			}
			o.fails(fault.ErrConnectTimeout)
		})
	}
}

func TestAttemptsQueuedForAnEndpointThatGoesMoveToAnother(t *testing.T) {
	onEndpoints(t, []string{"a.test:1"}, func(r *endpointsRig) {
		r.zone.set("a.test", "127.0.0.1")
		o, queued := r.get(guardedURL), r.next()
		r.zone.set("a.test", "127.0.0.2")
		time.Sleep(time.Second)
		r.serve(1, nil)
		expect(r.rig, "withdrawn", isClosed(queued.req.choice.server.withdraw), true)
		queued.end(Result{Err: connmgr.ErrWithdrawn, Phase: fault.PhaseLease})
		moved := r.next()
		expect(r.rig, "endpoint", moved.req.choice.endpoint(), addr2)
		moved.reply(200, "ok")
		o.is(200, "ok")
	})
}

func TestNamesAreFollowedWithOneLookupASecondAndKeptThroughAFailure(t *testing.T) {
	onEndpoints(t, []string{"a.test:1", "b.test:1"}, func(r *endpointsRig) {
		afterRefresh := func() map[string]int {
			time.Sleep(time.Second)
			r.serve(1, nil)
			return r.serve(300, nil)
		}
		r.zone.set("a.test", "127.0.0.1")
		r.zone.set("b.test", "127.0.0.1", "127.0.0.2")
		r.wantUsed(r.serve(300, nil), addr1, addr2)
		expect(r.rig, "lookups", r.zone.lookups, 2)
		r.zone.set("a.test", "127.0.0.3")
		r.zone.set("b.test")
		r.wantUsed(afterRefresh(), addr3)
		r.zone.err = errTest
		r.wantUsed(afterRefresh(), addr3)
	})
}

func TestAnAttemptLooksAgainBeforeItFailsOrUsesOldAddresses(t *testing.T) {
	onEndpoints(t, []string{"a.test:1"}, func(r *endpointsRig) {
		r.zone.set("a.test", "127.0.0.1")
		o, stale := r.get(guardedURL), r.next()
		r.zone.set("a.test", "127.0.0.2")
		stale.refuse()
		r.next().reply(200, "ok")
		o.is(200, "ok")

		r.zone.set("a.test", "127.0.0.3")
		time.Sleep(originLinger)
		r.wantUsed(r.serve(1, nil), addr3)
	})
}

func TestALookupThatHangsHoldsUpOnlyThoseWithNowhereElseToGo(t *testing.T) {
	onEndpoints(t, []string{"hangs.test:1", addr1}, func(r *endpointsRig) {
		o := r.get(guardedURL)
		time.Sleep(lookupPatience)
		r.next().reply(200, "ok")
		o.is(200, "ok")
		r.wantUsed(r.serve(1, nil), addr1)
	})
	onEndpoints(t, []string{"hangs.test:1"}, func(r *endpointsRig) {
		patient, cancelled := r.get(guardedURL), r.get(guardedURL)
		hasty := r.send(guardedURL, func(req *Request) { req.Timeouts = &Timeouts{Connect: time.Second} })
		cancelled.x.Abort(context.Canceled)
		cancelled.fails(context.Canceled)
		time.Sleep(time.Second)
		hasty.fails(fault.ErrConnectTimeout)
		expect(r.rig, "ended", patient.x.Ending(), false)
		time.Sleep(4 * time.Second)
		patient.fails(fault.ErrConnectTimeout)
		expect(r.rig, "phase", patient.result.Phase, fault.PhaseDNS)
		synctest.Wait()
		expect(r.rig, "lookups", r.zone.lookups, 1)
	})
}

// backend is how a simulated server answers.
type backend struct {
	latency time.Duration
	refuses bool
}

// simulate has callers send 20,000 requests through a balancer that ejects
// nothing, and returns the last backend's share of them.
func simulate(callers int, backends ...backend) float64 {
	const requests = 20_000
	type call struct {
		endpoint *endpoint
		due      clock.Time
	}
	var b balancer
	var addresses []string
	for i := range backends {
		addresses = append(addresses, fmt.Sprint(i))
	}
	b.setAddresses(addresses)
	var now clock.Time
	var calls []call // soonest first
	atLast := 0
	for range requests {
		if len(calls) == callers {
			p := calls[0].endpoint
			server := backends[slices.Index(b.all, p)]
			now, calls = calls[0].due, calls[1:]
			p.answered(now, server.latency, server.refuses)
			p.ended(now, true, server.refuses)
		}
		p := b.choose(now, nil, nil)
		b.begin(p, now)
		c := call{p, now.Deadline(backends[slices.Index(b.all, p)].latency)}
		at, _ := slices.BinarySearchFunc(calls, c, func(a, b call) int { return cmp.Compare(a.due, b.due) })
		calls = slices.Insert(calls, at, c)
		if p == b.all[len(backends)-1] {
			atLast++
		}
	}
	return float64(atLast) / requests
}

func TestAnEndpointsShareFollowsItsHealth(t *testing.T) {
	for _, callers := range []int{1, 8, 64} {
		for _, usual := range []time.Duration{time.Millisecond, 100 * time.Millisecond} {
			for name, c := range map[string]struct {
				odd         backend
				least, most float64
			}{
				"equal":             {backend{latency: usual}, 0.15, 0.25},
				"a little slower":   {backend{latency: usual * 5 / 4}, 0.1, 0.25},
				"50 times slower":   {backend{latency: 50 * usual}, 0.0001, 0.007},
				"hung":              {backend{latency: 1000 * time.Hour}, 0, 0.007},
				"refusing, quickly": {backend{latency: usual / 100, refuses: true}, 0.01, 0.15},
			} {
				if name == "hung" && callers == 1 {
					continue // the one caller would only wait
				}
				sound := backend{latency: usual}
				if share := simulate(callers, sound, sound, sound, sound, c.odd); share < c.least || share > c.most {
					t.Errorf("%d callers, %v: one that is %s gets %.4f of the requests, want %v to %v", callers, usual, name, share, c.least, c.most)
				}
			}
		}
	}
}

func TestAResendThatCannotConnectMovesBackToTheEndpointThatLostIt(t *testing.T) {
	onEndpoints(t, []string{addr1, addr2}, func(r *endpointsRig) {
		r.sender = Retries(r.sender)
		o, lost := r.get(guardedURL), r.next()
		lost.end(Result{Err: errTest, Phase: fault.PhaseHead, loss: loss{staleConn, true}})
		r.next().refuse()
		back := r.next()
		expect(r.rig, "endpoint", back.req.choice.endpoint(), lost.req.choice.endpoint())
		back.reply(200, "ok")
		o.is(200, "ok")
	})
}

func TestAFailedLookupOfAnEndpointIsRetried(t *testing.T) {
	onEndpoints(t, []string{"a.test:1"}, func(r *endpointsRig) {
		r.sender, r.policy.Retry = Retries(r.sender), RetryPolicy{MaxAttempts: 2, BaseDelay: time.Second, MaxDelay: time.Second}
		r.zone.set("a.test", "127.0.0.1")
		r.zone.err = &net.DNSError{IsTemporary: true}
		o := r.get(guardedURL)
		expect(r.rig, "sends", r.waiting(), 0)
		r.zone.mu.Lock()
		r.zone.err = nil
		r.zone.mu.Unlock()
		time.Sleep(time.Second)
		s := r.next()
		expect(r.rig, "attempt", s.attempt, 2)
		s.reply(200, "ok")
		o.is(200, "ok")
	})
}
