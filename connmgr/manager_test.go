package connmgr

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/pool"
	"github.com/asynchttp/asynchttp/reactor"
)

// quietDriver offers a capacity, and only watches for its connection's end.
type quietDriver struct {
	session  *reactor.Session
	capacity int
}

func (d quietDriver) Capacity() int { return d.capacity }

func (d quietDriver) Turn(reactor.Time) {
	if _, err := d.session.Read(make([]byte, 1)); !errors.Is(err, reactor.ErrWouldBlock) {
		d.session.Close()
	}
}

// testManager dials pipes that lead nowhere, unless refuse gives an error.
type testManager struct {
	*Manager[quietDriver]
	t      *testing.T
	refuse func(ctx context.Context) error

	mu     sync.Mutex
	dialed []string
}

func newTestManager(t *testing.T, limits pool.Config, capacity int) *testManager {
	m := &testManager{t: t, refuse: func(context.Context) error { return nil }}
	m.Manager = New(Config{Pool: limits, Dial: m.dialPipe}, func(c *Connection[quietDriver]) quietDriver {
		return quietDriver{c.Session, capacity}
	})
	t.Cleanup(m.Close)
	return m
}

func (m *testManager) dialPipe(ctx context.Context, _, addr string) (net.Conn, error) {
	if err := m.refuse(ctx); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dialed = append(m.dialed, addr)
	near, far := net.Pipe()
	m.t.Cleanup(func() { far.Close() })
	return near, nil
}

// outcome is what a request was told.
type outcome struct {
	done  chan struct{}
	conn  *Connection[quietDriver]
	phase Phase
	err   error
}

func (a *outcome) Leased(c *Connection[quietDriver])  { a.conn = c; close(a.done) }
func (a *outcome) LeaseFailed(phase Phase, err error) { a.phase, a.err = phase, err; close(a.done) }

type testRequest = Request[quietDriver]

var (
	plainRoute = Route{Host: "a.test", Port: 80, Protocol: HTTP1}
	http2Route = Route{Host: "a.test", Port: 80, Protocol: HTTP2}
)

func (m *testManager) ask(route Route, r *testRequest) *outcome {
	a := &outcome{done: make(chan struct{})}
	m.RequestConnection(r, route, nil, time.Minute, time.Minute, a)
	return a
}

func (m *testManager) lease(route Route, r *testRequest) *Connection[quietDriver] {
	m.t.Helper()
	a := m.ask(route, r)
	<-a.done
	if a.err != nil {
		m.t.Fatal(a.err)
	}
	return a.conn
}

func (m *testManager) wantFailure(a *outcome, phase Phase, want error) {
	m.t.Helper()
	<-a.done
	if a.phase != phase || !errors.Is(a.err, want) {
		m.t.Fatalf("got %v in phase %v, want %v in %v", a.err, a.phase, want, phase)
	}
}

func TestHTTP1AndEndpointsGetConnectionsOfTheirOwnOnOneRoute(t *testing.T) {
	m := newTestManager(t, pool.Config{MaxPerRoute: 3}, 100)
	usual, old := m.lease(http2Route, new(testRequest)), m.lease(http2Route, &testRequest{HTTP1: true})
	elsewhere := m.lease(http2Route, &testRequest{Endpoint: "b.test:81"})
	if !usual.HTTP2 || old.HTTP2 || !elsewhere.HTTP2 || m.dialed[1] != "a.test:80" || m.dialed[2] != "b.test:81" {
		t.Fatalf("HTTP2 is %v, %v and %v, to %v", usual.HTTP2, old.HTTP2, elsewhere.HTTP2, m.dialed)
	}
	m.ask(http2Route, &testRequest{Endpoint: "b.test:81", HTTP1: true})
	want := pool.Stats{Leased: 1, Leases: 1, Pending: 1}
	if got := m.EndpointStats(http2Route); len(got) != 1 || got["b.test:81"] != want || m.Pool.Stats().Routes != 1 {
		t.Fatalf("the endpoints have %+v, want %+v", got, want)
	}
}

func TestExclusiveHoldsOverHTTP1Alone(t *testing.T) {
	for route, shares := range map[Route]bool{plainRoute: false, http2Route: true} {
		m := newTestManager(t, pool.Config{}, 4)
		first, alone := m.lease(route, new(testRequest)), m.lease(route, &testRequest{Exclusive: true})
		if (first == alone) != shares {
			t.Errorf("protocol %d: the connection is shared: %v", route.Protocol, !shares)
		}
	}
}

func TestANewConnectionStartsWithTheCapacityThatTheServerLastAllowed(t *testing.T) {
	m := newTestManager(t, pool.Config{}, 100)
	first := m.lease(http2Route, new(testRequest))
	first.SetCapacity(1)
	second, third := m.lease(http2Route, new(testRequest)), m.lease(http2Route, new(testRequest))
	if first.Capacity() != 100 || second.Capacity() != 1 || third == second {
		t.Fatalf("the capacities are %d and %d", first.Capacity(), second.Capacity())
	}
}

func TestAWaitingRequestFailsInPlaceOfALeaseOnceItIsNotWanted(t *testing.T) {
	m := newTestManager(t, pool.Config{MaxPerRoute: 1}, 1)
	held := m.lease(plainRoute, new(testRequest))
	ctx, cancel := context.WithCancel(t.Context())
	withdraw := make(chan struct{})
	cancelled, withdrawn := m.ask(plainRoute, &testRequest{Context: ctx}), m.ask(plainRoute, &testRequest{Withdraw: withdraw})
	cancel()
	close(withdraw)
	held.ReleaseConnection(false, 0)
	m.wantFailure(cancelled, fault.PhaseLease, context.Canceled)
	m.wantFailure(withdrawn, fault.PhaseLease, ErrWithdrawn)
	if got := m.Pool.Stats(); got != (pool.Stats{}) {
		t.Fatalf("%+v are left", got)
	}
}

func TestAConnectHasItsRequestsValuesAndOutlivesItsContext(t *testing.T) {
	type key struct{}
	m := newTestManager(t, pool.Config{MaxPerRoute: 1}, 1)
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "value"))
	m.refuse = func(ctx context.Context) error {
		cancel()
		if ctx.Value(key{}) != "value" {
			return errors.New("the value is missing")
		}
		return ctx.Err()
	}
	m.wantFailure(m.ask(plainRoute, &testRequest{Context: ctx}), fault.PhaseConnect, context.Canceled)
	m.lease(plainRoute, new(testRequest))
	if made, failed := m.Connects(); made != 1 || failed != 0 {
		t.Fatalf("%d connects succeeded and %d failed", made, failed)
	}
}

func TestAConnectThatLacksADescriptorTakesThoseOfIdleConnectionsOrFails(t *testing.T) {
	for _, lack := range []error{os.NewSyscallError("socket", syscall.EMFILE), &net.DNSError{Err: "socket: " + syscall.EMFILE.Error()}} {
		m := newTestManager(t, pool.Config{}, 1)
		m.lease(plainRoute, new(testRequest)).ReleaseConnection(true, 0)
		m.refuse = func(context.Context) error {
			if stats := m.Pool.Stats(); stats.Idle+stats.Leased > 0 {
				return lack
			}
			return nil
		}
		m.lease(http2Route, new(testRequest))
		m.wantFailure(m.ask(plainRoute, new(testRequest)), fault.PhaseConnect, lack)
	}
}

func TestCloseFailsEveryRequestAndCancelSilencesOne(t *testing.T) {
	m := newTestManager(t, pool.Config{MaxPerRoute: 1}, 1)
	m.lease(plainRoute, new(testRequest))
	var cancelled testRequest
	silent, waiting := m.ask(plainRoute, &cancelled), m.ask(plainRoute, new(testRequest))
	if !m.Cancel(&cancelled) {
		t.Fatal("a waiting request could not be cancelled")
	}
	m.Close()
	m.wantFailure(waiting, fault.PhaseLease, fault.ErrClosed)
	m.wantFailure(m.ask(plainRoute, new(testRequest)), fault.PhaseLease, fault.ErrClosed)
	if silent.err != nil {
		t.Fatalf("the cancelled request got %v", silent.err)
	}
}
