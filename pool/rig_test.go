package pool

import (
	"errors"
	"flag"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "200"), flag.Set("rapid.steps", "80")); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

var errRefused = errors.New("connection refused")

type (
	testEntry = Entry[string, *conn]
	testLease = Lease[string, *conn]
)

// conn is a connect that the pool asked for, and then its connection.
type conn struct {
	*testEntry
	first  Receiver[string, *conn]
	closes int
}

func (c *conn) succeed(capacity int) { c.Connected(c, capacity) }

// ask is a lease and its outcome.
type ask struct {
	testLease
	conn  *conn
	err   error
	calls int
}

func (a *ask) Leased(e *testEntry, err error) {
	a.calls++
	if a.err = err; err == nil {
		a.conn = e.Conn()
	}
}

func (a *ask) release() { a.conn.Release(true, 0) }

// rig is a pool whose connects a test ends by hand. Routes whose names begin
// with "h2" may multiplex.
type rig struct {
	*CPool[string, *conn]
	t        *testing.T
	conns    []*conn
	queueing []string
	onDial   func(*conn)
}

// withRig runs test in a bubble, where time passes only in rig.sleep.
func withRig(t *testing.T, cfg Config, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		var timerCalls sync.Mutex // orders the hooks of one firing of the timer before the next's
		r.CPool = New(cfg, Hooks[string, *conn]{
			Connect: func(e *testEntry, first Receiver[string, *conn]) {
				c := &conn{testEntry: e, first: first}
				timerCalls.Lock()
				r.conns = append(r.conns, c)
				timerCalls.Unlock()
				if r.onDial != nil {
					r.onDial(c)
				}
			},
			Close:        func(c *conn) { c.closes++ },
			MayMultiplex: func(route string) bool { return strings.HasPrefix(route, "h2") },
			Queueing:     func(route string) { r.queueing = append(r.queueing, route) },
		})
		defer r.Shutdown()
		test(r)
	})
}

// autoConnect makes every later connect succeed in line.
func (r *rig) autoConnect(capacity int) { r.onDial = func(c *conn) { c.succeed(capacity) } }

func (r *rig) submit(l testLease) *ask {
	a := &ask{testLease: l}
	a.Receiver = a
	r.Lease(&a.testLease)
	return a
}

func (r *rig) ask(route string) *ask { return r.submit(testLease{Route: route}) }

func (r *rig) askAs(route string, state any) *ask {
	return r.submit(testLease{Route: route, State: state})
}

func (r *rig) askMany(n int, l testLease) []*ask {
	asks := make([]*ask, n)
	for i := range asks {
		asks[i] = r.submit(l)
	}
	return asks
}

func (r *rig) sleep(d time.Duration) {
	r.Stats() // the pool's lock orders what the test has done before what the timer does
	time.Sleep(d)
	synctest.Wait()
}

// wantConn checks that a was given the connection of the i-th connect.
func (r *rig) wantConn(a *ask, i int) {
	r.t.Helper()
	if i >= len(r.conns) || a.calls != 1 || a.conn != r.conns[i] {
		r.t.Fatalf("lease did not get connection %d of %d: %d calls, error %v", i, len(r.conns), a.calls, a.err)
	}
}

func (r *rig) wantWaiting(asks ...*ask) {
	r.t.Helper()
	for i, a := range asks {
		if a.calls != 0 {
			r.t.Fatalf("lease %d has ended (error %v), want it waiting", i, a.err)
		}
	}
}

func (r *rig) wantErr(a *ask, want error) {
	r.t.Helper()
	if a.calls != 1 || !errors.Is(a.err, want) {
		r.t.Fatalf("lease has error %v after %d calls, want %v", a.err, a.calls, want)
	}
}

func (r *rig) wantLimit(a *ask, sentinel error, limit Limit, value int) {
	r.t.Helper()
	r.wantErr(a, sentinel)
	if got, ok := errors.AsType[*LimitError](a.err); !ok || got.Limit != limit || got.Value != value {
		r.t.Fatalf("error is %v, want one that names %s (%d)", a.err, limit, value)
	}
}

// wantConns checks every connect so far: 'x' for one closed, '.' for any other.
func (r *rig) wantConns(want string) {
	r.t.Helper()
	got := make([]byte, len(r.conns))
	for i, c := range r.conns {
		got[i] = ".x2"[min(c.closes, 2)]
	}
	if string(got) != want {
		r.t.Fatalf("connections are %q, want %q", got, want)
	}
}

func (r *rig) wantStats(want Stats) {
	r.t.Helper()
	if got := r.Stats(); got != want {
		r.t.Fatalf("stats are %+v, want %+v", got, want)
	}
}

func releaseAll(asks []*ask) {
	for _, a := range asks {
		a.release()
	}
}
