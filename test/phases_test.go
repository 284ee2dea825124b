package test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// snag is a request that will get as far as one phase, and no further.
type snag struct {
	client  *Client
	req     Request
	handler Handler
	reached func() bool
}

// A phase is a place to be stuck in, and the timeouts that end the wait there.
type phase struct {
	asynchttp.Phase
	name     string
	applies  selection
	timeouts []timeout
	snag     func(*env) snag
}

type timeout struct {
	name     string
	sentinel error
	set      func(time.Duration) Timeouts
}

var (
	leaseTimeout   = timeout{"Lease", asynchttp.ErrLeaseTimeout, func(d time.Duration) Timeouts { return Timeouts{Lease: d} }}
	connectTimeout = timeout{"Connect", asynchttp.ErrConnectTimeout, func(d time.Duration) Timeouts { return Timeouts{Connect: d} }}
	stallTimeout   = timeout{"Stall", asynchttp.ErrStallTimeout, func(d time.Duration) Timeouts { return Timeouts{Stall: d} }}
	headTimeout    = timeout{"Head", asynchttp.ErrHeadTimeout, func(d time.Duration) Timeouts { return Timeouts{Head: d} }}
	attemptTimeout = timeout{"Attempt", asynchttp.ErrAttemptTimeout, func(d time.Duration) Timeouts { return Timeouts{Attempt: d} }}
	totalTimeout   = timeout{"Total", asynchttp.ErrTotalTimeout, func(d time.Duration) Timeouts { return Timeouts{Total: d} }}
)

var phases = []phase{
	{asynchttp.PhaseLease, "lease", all, []timeout{leaseTimeout, totalTimeout}, func(e *env) snag {
		o, c := e.serve(site), e.client(Config{Pool: oneAtATime})
		e.occupy(c, o)
		return snag{client: c, req: Request{URL: o.URL}, reached: func() bool { return c.Stats().Pending == 1 }}
	}},
	{asynchttp.PhaseDNS, "dns", onReactor, []timeout{connectTimeout, totalTimeout}, func(e *env) snag {
		asked := make(chan struct{}, 16)
		c := e.client(Config{Resolve: func(ctx context.Context, _ string) ([]netip.Addr, error) {
			asked <- struct{}{}
			<-ctx.Done()
			return nil, ctx.Err()
		}})
		return snag{client: c, req: Request{URL: e.scheme() + "://a.test"}, reached: func() bool { return len(asked) > 0 }}
	}},
	{asynchttp.PhaseConnect, "connect", all, []timeout{connectTimeout, totalTimeout}, func(e *env) snag {
		url, c := e.scheme()+"://"+faulty.Silent(e, faulty.AnyPort), e.client(Config{})
		return snag{client: c, req: Request{URL: url}, reached: func() bool { return c.Stats().Connecting > 0 }}
	}},
	{asynchttp.PhaseProxy, "proxy", encrypted, []timeout{connectTimeout, totalTimeout}, func(e *env) snag {
		s, spoken := e.mute()
		c := e.client(Config{Proxy: fixedProxy(s.URL)})
		return snag{client: c, req: Request{URL: "https://a.test"}, reached: spoken}
	}},
	{asynchttp.PhaseTLS, "tls", encrypted, []timeout{connectTimeout, totalTimeout}, func(e *env) snag {
		s, spoken := e.mute()
		return snag{client: e.client(Config{}), req: Request{URL: "https://" + s.Addr}, reached: spoken}
	}},
	{asynchttp.PhaseSend, "send", all, []timeout{stallTimeout, attemptTimeout, totalTimeout}, func(e *env) snag {
		return e.snagAtServer(Request{Method: "POST", BodyReader: new(pattern)})
	}},
	{asynchttp.PhaseSend, "blocked Read", all, []timeout{attemptTimeout, totalTimeout}, func(e *env) snag {
		return e.snagAtServer(Request{Method: "POST", BodyReader: e.blocked()})
	}},
	{asynchttp.PhaseHead, "head", all, []timeout{stallTimeout, headTimeout, attemptTimeout, totalTimeout}, func(e *env) snag {
		return e.snagAtServer(Request{})
	}},
	{asynchttp.PhaseBody, "body", all, []timeout{stallTimeout, attemptTimeout, totalTimeout}, func(e *env) snag {
		heads := make(chan struct{}, 1)
		return snag{
			client:  e.client(Config{}),
			req:     Request{URL: e.serve(site).URL + "/partial"},
			reached: func() bool { return len(heads) > 0 },
			handler: Handler{OnHead: func(*Response) error {
				heads <- struct{}{}
				return nil
			}},
		}
	}},
}

// mute starts a server that never answers, and reports whether it has been spoken to.
func (e *env) mute() (s *faulty.Server, spoken func() bool) {
	heard := make(chan struct{}, 100)
	s = faulty.Serve(e, nil, func(c *faulty.Conn) {
		if _, err := c.Read(make([]byte, 1)); err == nil {
			heard <- struct{}{}
			c.Drain()
		}
	})
	return s, func() bool { return len(heard) > 0 }
}

func (e *env) snagAtServer(req Request) snag {
	o := e.serve(site)
	req.URL = o.URL + "/hang"
	return snag{client: e.client(Config{}), req: req, reached: func() bool { return o.requests.Load() > 0 }}
}

func inEveryPhase(t *testing.T, test func(*env, phase)) {
	t.Parallel()
	for _, p := range phases {
		t.Run(p.name, func(t *testing.T) { over(t, p.applies, func(e *env) { test(e, p) }) })
	}
}

func (p phase) expect(e *env, failure *asynchttp.Error) {
	e.Helper()
	e.failedIn(failure, p.Phase, p.Phase >= asynchttp.PhaseSend)
	equal(e, "the error holds a Response", failure.Response != nil, p.Phase == asynchttp.PhaseBody)
}

func TestEachTimeoutNamesItselfAndItsPhase(t *testing.T) {
	t.Parallel()
	for _, p := range phases {
		t.Run(p.name, func(t *testing.T) {
			onEachAtOnce(t, p.applies, func(e *env) {
				var running sync.WaitGroup
				defer running.Wait()
				for _, timeout := range p.timeouts {
					running.Go(func() { e.run(timeout.name, func(e *env) { p.timesOut(e, timeout) }) })
				}
			})
		})
	}
}

func (p phase) timesOut(e *env, timeout timeout) {
	s := p.snag(e)
	s.req.Timeouts = timeout.set(roomy)
	start := time.Now()
	failure := e.fails(s.client.ExecuteWith(&s.req, s.handler), timeout.sentinel)
	p.expect(e, failure)
	e.mentions(failure, "Timeouts."+timeout.name)
	equal(e, "it waited its time", time.Since(start) >= roomy, true)
	equal(e, "it matches DeadlineExceeded", errors.Is(failure, context.DeadlineExceeded), true)
	equal(e, "Timeout", causedBy[net.Error](e, failure).Timeout(), true)
}

func TestARequestCanBeStoppedInEveryPhase(t *testing.T) {
	inEveryPhase(t, func(e *env, p phase) {
		for _, way := range []string{"Cancel", "context", "Close"} {
			e.run(way, func(e *env) {
				ctx, cancel := context.WithCancel(e.Context())
				defer cancel()
				s := p.snag(e)
				s.req.Context = ctx
				f := s.client.ExecuteWith(&s.req, s.handler)
				e.eventually("the request reaches its phase", s.reached)

				want := context.Canceled
				switch way {
				case "Cancel":
					equal(e, "Cancel", f.Cancel(), true)
				case "context":
					cancel()
				case "Close":
					want = asynchttp.ErrClosed
					e.check(receive(e, background(s.client.Close)))
				}
				failure := e.fails(f, want)
				p.expect(e, failure)
				equal(e, "Timeout", failure.Timeout(), false)
				equal(e, "Cancel once it is done", f.Cancel(), false)
			})
		}
	})
}

func TestAContextThatHasEndedSendsNothing(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		e.get(c, o.URL)
		ctx, cancel := context.WithDeadline(e.Context(), time.Now())
		defer cancel()
		failure := e.fails(c.Execute(&Request{Context: ctx, URL: o.URL}), context.DeadlineExceeded)
		equal(e, "Sent", failure.Sent, false)
		equal(e, "Timeout", failure.Timeout(), true)
		e.get(c, o.URL)
		equal(e, "requests", o.requests.Load(), 2)
	})
}

func TestCancelReachesTheServerAndKeepsOnlyAnHTTP2Connection(t *testing.T) {
	over(t, all, func(e *env) {
		o, g := e.gate()
		c := e.client(Config{})
		f := c.Execute(&Request{URL: o.URL})
		served := receive(e, g.arrived)
		f.Cancel()
		receive(e, served.Context().Done())
		close(g.pass)
		equal(e, "Reused", e.get(c, o.URL).Timing.Reused, e.http2)
	})
}

func TestEndingAWaitDoesNotEndTheWork(t *testing.T) {
	over(t, all, func(e *env) {
		o, g := e.gate()
		f := e.client(Config{}).Execute(&Request{URL: o.URL})
		ctx, cancel := context.WithCancel(e.Context())
		cancel()
		_, err := f.Wait(ctx)
		equal(e, "Wait", err, context.Canceled)
		close(g.pass)
		e.succeeds(f)
	})
}

func TestARequestInheritsOrSwitchesOffTheClientsTimeouts(t *testing.T) {
	over(t, all, func(e *env) {
		o, g := e.gate()
		c := e.client(Config{Timeouts: Timeouts{Head: moment}})
		unlimited := c.Execute(&Request{URL: o.URL, Timeouts: Timeouts{Head: -1}})
		receive(e, g.arrived)
		e.endsIn(c.Execute(&Request{URL: o.URL, Timeouts: Timeouts{Total: time.Hour}}), asynchttp.ErrHeadTimeout)
		close(g.pass)
		e.succeeds(unlimited)
	})
}

// slowly is a body of n bytes, each of which takes a pause to read.
func slowly(n int, pause time.Duration) io.Reader {
	return io.LimitReader(readerFunc(func(p []byte) (int, error) {
		time.Sleep(pause)
		return copy(p, "x"), nil
	}), int64(n))
}

func TestTimeoutsSpareWhatTheyDoNotCover(t *testing.T) {
	trickle := func(w http.ResponseWriter, r *http.Request) {
		pause := must(time.ParseDuration(r.URL.RawQuery))
		_, _ = io.Copy(io.Discard, r.Body)
		for range 8 {
			flush(w, "x")
			time.Sleep(pause)
		}
	}
	overAtOnce(t, all, func(e *env) {
		url, c := e.serve(trickle).URL+"/?", e.client(Config{})
		stall, pause := Timeouts{Stall: roomy}, 2*roomy
		steady := c.Execute(&Request{Method: "POST", URL: url + (roomy / 5).String(), BodyReader: slowly(8, roomy/5), Timeouts: Timeouts{Stall: roomy, Head: roomy}})
		inBodyReader := c.Execute(&Request{Method: "POST", URL: url + "0", BodyReader: slowly(1, pause), Timeouts: stall})
		inOnData := c.ExecuteWith(&Request{URL: e.serve(site).URL + "/bytes?n=8000000", Timeouts: stall}, Handler{OnData: func([]byte) error {
			time.Sleep(pause)
			pause = 0
			return nil
		}})
		e.succeeds(steady)
		e.succeeds(inBodyReader)
		e.succeeds(inOnData)
	})
}

func TestTheLeaseTimeoutDoesNotRunWhileConnecting(t *testing.T) {
	over(t, encrypted, func(e *env) {
		s, _ := e.mute()
		req := &Request{URL: "https://" + s.Addr, Timeouts: Timeouts{Lease: time.Millisecond, Connect: moment}}
		e.endsIn(e.client(Config{}).Execute(req), asynchttp.ErrConnectTimeout)
	})
}

func TestAFinishedRequestsTimeoutsLeaveItsConnectionAlone(t *testing.T) {
	overAtOnce(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		limits := Timeouts{Lease: roomy, Connect: roomy, Stall: roomy, Head: roomy, Attempt: roomy, Total: roomy}
		e.succeeds(c.Execute(&Request{URL: o.URL, Timeouts: limits}))
		time.Sleep(roomy + moment)
		equal(e, "Reused", e.get(c, o.URL).Timing.Reused, true)
	})
}

func TestAFailureInTheBodyKeepsTheBodySoFar(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, _ *http.Request) {
			flush(w, "partial")
			panic(http.ErrAbortHandler)
		})
		failure := e.fails(e.client(Config{}).Execute(&Request{URL: o.URL}), nil)
		e.failedIn(failure, asynchttp.PhaseBody, true)
		equal(e, "body", string(failure.Response.Body), "partial")
	})
}

func TestARefusedConnectFailsWithItsCause(t *testing.T) {
	over(t, all, func(e *env) {
		url, c := e.scheme()+"://"+faulty.Refusing(e, faulty.AnyPort), e.client(Config{})
		failure := e.fails(c.Execute(&Request{Method: "POST", URL: url, BodyReader: strings.NewReader("x")}), syscall.ECONNREFUSED)
		e.failedIn(failure, asynchttp.PhaseConnect, false)
		equal(e, "Timeout", failure.Timeout(), false)
		e.mentions(failure, "POST "+url)
		equal(e, "ConnectFailures", c.Stats().ConnectFailures, 1)
		equal(e, "Failures", c.Stats().Failures, 1)
	})
}
