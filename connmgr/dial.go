package connmgr

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/trace"
	"github.com/asynchttp/asynchttp/reactor"
)

// dial makes one connection. Its steps run one after another, each started by
// the last: locate, resolve, race, connected, handshake. Only a lookup, a
// handshake or a user's hook takes a goroutine. The timeout and Close do not
// wait for the current step: they fail the dial and undo the step.
type dial struct {
	config     *Config
	reactor    *reactor.Reactor
	resolver   *resolver
	route      Route
	trace      *trace.Trace
	shownPhase *atomic.Uint32 // the waiter's view of phase; may be nil

	lifetime context.Context // the manager's
	deadline clock.Time

	// These belong to the current step.
	link        Link
	lapStart    clock.Time
	proxyAnswer string // to a 407

	mu    sync.Mutex
	done  func(Link, error) // nil once called
	phase fault.Phase
	undo  func() // stops the current step
	timer *time.Timer
	hooks *hookContext // nil until a step needs a context
}

// hookContext is the context of a dial's blocking steps.
type hookContext struct {
	context.Context
	release func()
}

// dialError is a failed connect on its way through the pool.
type dialError struct {
	phase fault.Phase
	cause error
}

func (e *dialError) Error() string { return e.cause.Error() }
func (e *dialError) Unwrap() error { return e.cause }

func (d *dial) start(lifetime context.Context, timeout time.Duration, done func(Link, error)) {
	d.lifetime, d.done, d.lapStart = lifetime, done, clock.Now()
	d.deadline = d.lapStart.Deadline(timeout)
	d.enter(fault.PhaseConnect)
	if timeout > 0 {
		d.mu.Lock()
		d.timer = time.AfterFunc(timeout, func() { d.fail(fault.ErrConnectTimeout) })
		d.mu.Unlock()
	}

	if c := d.config; c.ConnectTo != nil || c.Dial != nil || c.AllowAddr != nil {
		go d.step(d.locate)
	} else {
		d.step(d.locate)
	}
}

// context returns a context that ends with the dial, and has Close fail the dial.
// A plain connect does without: Close reaches it through its socket.
func (d *dial) context() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hooks != nil {
		return d.hooks.Context
	}
	var ctx context.Context
	var cancel context.CancelFunc
	if d.deadline == clock.Never {
		ctx, cancel = context.WithCancel(d.lifetime)
	} else {
		ctx, cancel = context.WithTimeout(d.lifetime, d.deadline.Sub(clock.Now()))
	}
	stop := context.AfterFunc(ctx, func() { d.fail(context.Cause(ctx)) })
	if d.hooks = (&hookContext{ctx, func() { stop(); cancel() }}); d.done == nil {
		d.hooks.release()
	}
	return ctx
}

// step runs a step, which may call a user's code, and fails the dial if it does.
func (d *dial) step(run func() error) {
	if err := dispatch.Guard(run); err != nil {
		d.fail(err)
	}
}

// locate decides where to connect, and starts on it.
func (d *dial) locate() error {
	host, port := d.route.Host, d.route.Port
	if proxy := d.route.Proxy; proxy.IsSet() || d.config.ConnectTo != nil || d.config.Dial != nil {
		addr := d.destination()
		if proxy.IsSet() {
			addr = proxy.Addr()
		}
		if d.config.Dial != nil {
			return d.dialWithHook(addr)
		}
		var err error
		if host, port, err = splitAddr(addr); err != nil {
			return err
		}
	}
	if literal, err := netip.ParseAddr(host); err == nil {
		return d.connectTo([]netip.Addr{literal}, port)
	}
	d.resolve(host, port)
	return nil
}

// destination returns the host:port of the server itself.
func (d *dial) destination() string {
	addr := d.route.Addr()
	if d.config.ConnectTo != nil {
		if other := d.config.ConnectTo(addr); other != "" {
			return other
		}
	}
	return addr
}

func splitAddr(addr string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(addr)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, &net.AddrError{Err: "invalid port", Addr: addr}
	}
	return host, uint16(number), nil
}

func (d *dial) dialWithHook(addr string) error {
	name := func() string { return addr }
	d.trace.ConnectStart(name)
	conn, err := d.config.Dial(d.context(), "tcp", addr)
	d.trace.ConnectDone(name, err)
	if err != nil {
		return err
	}
	if conn == nil {
		return errors.New("Config.Dial returned no connection and no error")
	}
	d.connected(d.reactor.Adopt(conn))
	return nil
}

func (d *dial) resolve(host string, port uint16) {
	d.enter(fault.PhaseDNS)
	d.trace.DNSStart(host)
	query := &query{answer: func(addrs []netip.Addr, err error) {
		d.trace.DNSDone(addrs, err)
		d.link.DNSTime += d.lap()
		d.step(func() error {
			if err != nil {
				return err
			}
			return d.connectTo(addrs, port)
		})
	}}
	d.context() // so that Close withdraws the query
	if d.undoWith(func() { d.resolver.withdraw(query) }) {
		d.resolver.ask(host, query)
	}
}

// connectTo races those of addrs that are allowed.
func (d *dial) connectTo(addrs []netip.Addr, port uint16) error {
	d.enter(fault.PhaseConnect)
	targets := make([]netip.AddrPort, len(addrs))
	for i, addr := range addrs {
		targets[i] = netip.AddrPortFrom(addr.Unmap(), port)
	}
	if allow := d.config.AllowAddr; allow != nil {
		first := targets[0]
		if targets = slices.DeleteFunc(targets, func(a netip.AddrPort) bool { return !allow(a) }); len(targets) == 0 {
			return fmt.Errorf("%s is %w", first, fault.ErrAddrRefused)
		}
	}
	r := &race{reactor: d.reactor, trace: d.trace, targets: targets, done: d.connected}
	if d.undoWith(r.abandon) {
		r.advance()
	}
	return nil
}

// connected may run on a worker.
func (d *dial) connected(s *reactor.Session, err error) {
	if err != nil {
		d.fail(err)
		return
	}
	d.link.Session = s
	if !d.undoWith(func() { s.Interrupt(reactor.ErrClosed) }) {
		return
	}
	if d.route.TLS || d.route.Proxy.IsSet() {
		go d.step(d.handshake)
		return
	}
	d.link.ConnectTime += d.lap()
	d.succeed()
}

// lap returns the time since the last lap.
func (d *dial) lap() time.Duration {
	start := d.lapStart
	d.lapStart = clock.Now()
	return d.lapStart.Sub(start)
}

func (d *dial) enter(phase fault.Phase) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.phase = phase
	if d.shownPhase != nil {
		d.shownPhase.Store(uint32(phase))
	}
}

// undoWith says how to stop the next step. If the dial has already failed it
// calls undo itself, and returns false.
func (d *dial) undoWith(undo func()) bool {
	d.mu.Lock()
	alive := d.done != nil
	d.undo = undo
	d.mu.Unlock()
	if !alive {
		undo()
	}
	return alive
}

// end returns done to its first caller, and nil to any other.
func (d *dial) end() (done func(Link, error), undo func(), phase fault.Phase) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.hooks != nil {
		d.hooks.release()
	}
	done, d.done = d.done, nil
	return done, d.undo, d.phase
}

func (d *dial) succeed() {
	if done, _, _ := d.end(); done != nil {
		d.link.ReadyAt, d.link.Forwarded = d.lapStart, d.route.Forwarded()
		d.link.HTTP2 = d.link.HTTP2 || d.route.Protocol == HTTP2
		done(d.link, nil)
	}
}

func (d *dial) fail(err error) {
	done, undo, phase := d.end()
	if done == nil {
		return
	}
	if clock.Now() >= d.deadline { // a step may notice first, and say it in its own words
		err = fault.ErrConnectTimeout
	}
	if undo != nil {
		undo()
	}
	if _, named := errors.AsType[*fault.ProxyError](err); !named && d.route.Proxy.IsSet() && phase != fault.PhaseTLS {
		err = fmt.Errorf("proxy %s: %w", d.route.Proxy.Addr(), err)
	}
	done(Link{}, &dialError{phase, err})
}
