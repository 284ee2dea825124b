// Package exchange carries each request from Execute to its outcome: attempts,
// timeouts, cancellation, redirects, cookies, authentication, retries, decoding
// and callbacks. Programs use it through package asynchttp.
package exchange

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// Config holds an Engine's settings. Zero fields of Timeouts and Policy take
// their defaults.
type Config struct {
	Connections connmgr.Config
	Protocol    connmgr.Protocol
	Timeouts    Timeouts
	Policy      Policy
	Hooks       Hooks
}

// Engine runs exchanges. It is safe from any goroutine.
type Engine struct {
	// Connections is the manager that the engine leases from.
	Connections *connmgr.Manager[wire.Driver]
	Counters    Counters

	config     Config
	dispatcher dispatch.Dispatcher
	closeOnce  sync.Once
	spares     sync.Pool // of *exchange

	mu       sync.Mutex
	active   *exchange // the head of a list of the unfinished ones
	busy     int       // exchanges and futures' callbacks that Shutdown waits for
	refusing bool
	closed   bool
	drained  chan struct{} // closed when busy falls to 0, if Shutdown waits
}

// Counters count since the engine began.
type Counters struct {
	Requests, Failures, Resends, Retries, Redirects atomic.Uint64
}

// NewEngine returns an engine. Nothing runs until its first request.
func NewEngine(config Config) *Engine {
	config.Timeouts = config.Timeouts.or(defaultTimeouts)
	config.Policy = *config.Policy.or(&defaultPolicy)
	config.Connections.ConnectTimeout = config.Timeouts.Connect
	if config.Hooks.Authenticate != nil {
		config.Connections.AnswerProxy = config.Hooks.Authenticate.answerTunnel
	}
	return &Engine{config: config, Connections: connmgr.New(config.Connections, func(c *wire.Connection) wire.Driver {
		return wire.NewDriver(c, config.Connections.MaxHeaderBytes)
	})}
}

// Execute starts req, and reports to h and to the future.
func (e *Engine) Execute(req *Request, h Handler) *future.Future[*message.Response] {
	x := e.newExchange()
	x.onComplete, x.onError = h.OnComplete, h.OnError
	if h.OnHead != nil || h.OnData != nil {
		x.consumer = &consumer{onHead: h.OnHead, onData: h.OnData}
	}
	result := x.receipt.promise.Future()
	x.run(req)
	x.letGo()
	return result
}

// Route returns the route that a request for url takes by default.
func (e *Engine) Route(url string) (connmgr.Route, error) {
	l, _, err := parseLocation(url)
	if err != nil {
		return connmgr.Route{}, err
	}
	return e.route(&l, &e.config.Policy)
}

// Shutdown refuses new requests, waits for the rest or for ctx, and closes.
func (e *Engine) Shutdown(ctx context.Context) error {
	defer e.Close()
	e.mu.Lock()
	e.refusing = true
	if e.busy > 0 && e.drained == nil {
		e.drained = make(chan struct{})
	}
	drained := e.drained
	e.mu.Unlock()
	if drained == nil {
		return nil
	}
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close fails what is unfinished. It waits for sockets and workers only.
func (e *Engine) Close() {
	e.closeOnce.Do(func() {
		// All are marked before any is stopped, or the connection that one gives
		// back would carry the next.
		var stopping []*exchange
		e.mu.Lock()
		e.refusing, e.closed = true, true
		for x := e.active; x != nil; x = x.next {
			if x.markAborted(fault.ErrClosed) {
				stopping = append(stopping, x)
			}
		}
		e.mu.Unlock()
		e.Connections.Close()
		for _, x := range stopping {
			x.interrupt()
		}
		e.dispatcher.Retire()
	})
}

// admit counts x as busy, and lists it unless the engine refuses it.
func (e *Engine) admit(x *exchange) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.busy++
	if e.closed || e.refusing && x.role != intercepted {
		return fault.ErrClosed
	}
	if x.next, e.active = e.active, x; x.next != nil {
		x.next.previous = x
	}
	return nil
}

// dismiss undoes admit.
func (e *Engine) dismiss(x *exchange) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if x.next != nil {
		x.next.previous = x.previous
	}
	if x.previous != nil {
		x.previous.next = x.next
	} else if e.active == x {
		e.active = x.next
	}
	x.previous, x.next = nil, nil
	e.addBusyLocked(-1)
}

func (e *Engine) addBusy(n int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.addBusyLocked(n)
}

func (e *Engine) addBusyLocked(n int) {
	if e.busy += n; e.busy == 0 && e.drained != nil {
		close(e.drained)
		e.drained = nil
	}
}

// offWorker runs a step that may call a user's code.
func (e *Engine) offWorker(step func()) { e.dispatcher.Go(dispatch.Func(step)) }

// callback runs a user's code whose panic can fail nothing.
func (e *Engine) callback(call func()) {
	e.logPanic(dispatch.Guard(func() error { call(); return nil }))
}

func (e *Engine) logPanic(err error) {
	if err == nil {
		return
	}
	p, _ := errors.AsType[*dispatch.Panic](err)
	if logger := e.config.Connections.Logger; logger != nil {
		logger.Error("panic in a callback", zap.Any("panic", p.Value), zap.ByteString("stack", p.Stack))
	} else {
		fmt.Fprintf(os.Stderr, "asynchttp: callback: %v\n%s", p, p.Stack)
	}
}
