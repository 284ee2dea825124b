package connmgr

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/trace"
	"github.com/asynchttp/asynchttp/reactor"
)

// dialer holds what a manager's dials share.
type dialer struct {
	config   Config
	reactor  *reactor.Reactor
	resolver *resolver
	tickets  ticketStore
	throttle throttle
	lifetime context.Context // ends with the manager
}

func newDialer(lifetime context.Context, config Config) *dialer {
	config.TLS = cmp.Or(config.TLS.Clone(), new(tls.Config))
	d := &dialer{
		config:   config,
		reactor:  reactor.New(reactor.Config{Workers: config.Workers, LowLatency: config.LowLatency}),
		resolver: newResolver(config.Resolve, cmp.Or(config.DNSCache, defaultDNSCache)),
		lifetime: lifetime,
	}
	d.tickets.tickets.limit = maxTickets
	return d
}

// dial makes one connection. Its steps run one after another, each started by
// the last: locate, resolve, race, connected, handshake. Only a lookup, a
// handshake or a user's hook takes a goroutine. The timeout and Close do not
// wait for the current step: they fail the dial and undo the step.
type dial struct {
	*dialer
	route      Route
	endpoint   string          // host:port or unix:path, in place of the route's address; may be ""
	values     context.Context // gives its values to the hooks; may be nil
	trace      *trace.Trace
	shownPhase *atomic.Uint32 // the waiter's view of phase; may be nil
	deadline   clock.Time

	// These belong to the current step.
	link        Link
	lapStart    clock.Time
	proxyAnswer string      // to a 407
	suspect     *resumption // of a handshake that failed after offering a ticket

	mu           sync.Mutex
	done         func(Link, error) // nil once called
	phase        fault.Phase
	resolvedHost string
	undo         func() // stops the current step
	timer        *time.Timer
	hooks        *hookContext // nil until a step needs a context
}

// dialError is a failed connect on its way through the pool.
type dialError struct {
	phase fault.Phase
	cause error
}

func (e *dialError) Error() string { return e.cause.Error() }
func (e *dialError) Unwrap() error { return e.cause }

// start calls done once, perhaps before it returns.
func (d *dial) start(timeout time.Duration, done func(Link, error)) {
	d.done, d.lapStart = done, clock.Now()
	d.deadline = d.lapStart.Deadline(timeout)
	d.enter(fault.PhaseConnect)
	if timeout > 0 {
		d.mu.Lock()
		d.timer = time.AfterFunc(timeout, func() { d.fail(fault.ErrConnectTimeout) })
		d.mu.Unlock()
	}
	c := &d.config
	d.stepAwayIf(c.ConnectTo != nil || c.Dial != nil || c.AllowAddr != nil, d.locate)
}

// stepAwayIf runs a step, on a goroutine of its own if it calls a user's code.
func (d *dial) stepAwayIf(callsUser bool, step func() error) {
	if callsUser {
		go dispatch.Try(step, d.failIfError)
	} else {
		d.failIfError(step())
	}
}

func (d *dial) failIfError(err error) {
	if err != nil {
		d.fail(err)
	}
}

// hookContext is the context of a dial's blocking steps.
type hookContext struct {
	context.Context
	release func()
}

// context returns a context that ends with the dial, and has Close fail the dial.
// A plain connect does without: Close reaches it through its socket.
func (d *dial) context() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hooks != nil {
		return d.hooks.Context
	}
	ctx, cancel := d.lifetime, context.CancelFunc(nil)
	if d.values != nil {
		ctx = withValues{ctx, context.WithoutCancel(d.values)}
	}
	if d.deadline == clock.Never {
		ctx, cancel = context.WithCancel(ctx)
	} else {
		ctx, cancel = context.WithTimeout(ctx, d.deadline.Sub(clock.Now()))
	}
	stop := context.AfterFunc(ctx, func() { d.fail(context.Cause(ctx)) })
	d.hooks = &hookContext{ctx, func() { stop(); cancel() }}
	if d.done == nil {
		d.hooks.release()
	}
	return ctx
}

// withValues adds a request's values to a context, all but its httptrace hooks.
// The dial reports to those itself, and package net would report a second time.
type withValues struct {
	context.Context
	values context.Context
}

// traced has a value for just the keys that httptrace uses.
var traced = httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{ConnectStart: func(_, _ string) {}})

func (c withValues) Value(key any) any {
	if value := c.values.Value(key); value != nil && traced.Value(key) == nil {
		return value
	}
	return c.Context.Value(key)
}

// connected may run on a worker.
func (d *dial) connected(s *reactor.Session, err error) {
	if err != nil {
		d.fail(err)
		return
	}
	if tcp, ok := s.RemoteAddr().(*net.TCPAddr); ok {
		d.link.RemoteAddr = netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), uint16(tcp.Port))
	}
	switch {
	case !d.adopt(s):
	case d.route.TLS:
		d.throttle.start(server{d.route, d.link.RemoteAddr}, func(ended func(bool)) {
			dispatch.Try(d.handshake, func(err error) {
				ended(err == nil)
				d.conclude(err)
			})
		})
	case d.route.Proxy.IsSet():
		go dispatch.Try(d.handshake, d.conclude)
	default:
		d.link.ConnectTime += d.lap()
		d.succeed()
	}
}

// adopt makes s the dial's session. If the dial has already failed it closes s,
// and returns false.
func (d *dial) adopt(s *reactor.Session) bool {
	d.link.Session = s
	return d.undoWith(func() { s.Interrupt(reactor.ErrClosed) })
}

// conclude acts on the outcome of a handshake.
func (d *dial) conclude(err error) {
	switch {
	case err == nil:
		d.succeed()
	case errors.Is(err, errStartOver):
		d.link.Session.Interrupt(reactor.ErrClosed)
		if d.undoWith(func() {}) {
			dispatch.Try(d.locate, d.failIfError)
		}
	default:
		d.fail(err)
	}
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
	if d.shownPhase != nil && d.done != nil {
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

// end returns done to its first caller, and nil to any other. It needs the lock.
func (d *dial) end() (done func(Link, error)) {
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.hooks != nil {
		d.hooks.release()
	}
	done, d.done = d.done, nil
	return done
}

func (d *dial) succeed() {
	d.mu.Lock()
	done := d.end()
	d.mu.Unlock()
	if done != nil {
		d.link.ReadyAt, d.link.Forwarded = d.lapStart, d.route.Forwarded()
		d.link.HTTP2 = d.link.HTTP2 || d.route.Protocol == HTTP2
		done(d.link, nil)
	}
}

func (d *dial) fail(err error) {
	d.mu.Lock()
	done, undo, phase, host := d.end(), d.undo, d.phase, d.resolvedHost
	d.mu.Unlock()
	if done == nil {
		return
	}
	if undo != nil {
		undo()
	}
	d.resolver.forget(host)
	switch { // a step may notice these first, and say it in its own words
	case d.lifetime.Err() != nil:
		err = context.Cause(d.lifetime)
	case clock.Now() >= d.deadline:
		err = fault.ErrConnectTimeout
	}
	if _, named := errors.AsType[*fault.ProxyError](err); !named && d.route.Proxy.IsSet() && phase != fault.PhaseTLS {
		err = &fault.ProxyConnectError{Proxy: d.route.Proxy.Addr(), Err: err}
	}
	done(Link{}, &dialError{phase, err})
}
