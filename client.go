package asynchttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/location"
	"github.com/asynchttp/asynchttp/internal/wire"
)

// Client sends requests over a pool of connections. It is safe from any
// goroutine, and one serves a whole program.
type Client struct {
	group       *exchange.Group
	connections *connmgr.Manager[wire.Driver]
	closeOnce   sync.Once
	waiters     sync.Pool // of the channels that blocking callers wait on

	// The chain; see buildChain.
	requests, attempts exchange.Sender
	origins            map[location.Origin]*origin
	others             *origin
	cache              *exchange.Cache // may be nil
	rateQueue          exchange.RateQueue

	base           location.Base
	settings       *settings
	standardPolicy exchange.Policy // RoundTrip's
	hasDial        bool
	interceptors   []Interceptor
	observe        func(Outcome)
	guard          func(func()) // group.Callback, made once
}

// New returns a Client, or an error that names the field of cfg that is wrong.
// The zero Config works.
func New(cfg Config) (*Client, error) {
	named, others, err := cfg.origins()
	if err = cmp.Or(cfg.check(), err); err != nil {
		return nil, fmt.Errorf("asynchttp: Config: %w", err)
	}
	c := &Client{
		group:        exchange.NewGroup(cfg.Logger),
		connections:  newManager(&cfg, named, others),
		origins:      make(map[location.Origin]*origin, len(named)),
		base:         location.Base(cfg.BaseURL),
		settings:     defaultSettings.with(cfg.policy()),
		interceptors: slices.Clone(cfg.Hooks.Interceptors),
		hasDial:      cfg.Dial != nil,
		observe:      cfg.Hooks.Observe,
	}
	c.guard = c.group.Callback
	c.standardPolicy = exchange.Policy{Codings: min(c.settings.Codings, exchange.GzipOnly), Retry: c.settings.Retry, Proxy: c.settings.Proxy}
	c.buildChain(&cfg, named, others)
	return c, nil
}

func newManager(cfg *Config, named map[location.Origin]Origin, others Origin) *connmgr.Manager[wire.Driver] {
	maxHeaderBytes := cmp.Or(cfg.MaxHeaderBytes, defaultMaxHeaderBytes)
	return connmgr.New(connmgr.Config{
		Workers:        cfg.Workers,
		LowLatency:     cfg.LowLatency,
		DNSCache:       cfg.DNSCache,
		Pool:           cfg.Pool.withDefaults(),
		ConnectTimeout: others.Timeouts.Connect,
		MaxHeaderBytes: maxHeaderBytes,
		TLS:            cfg.TLS,
		TLSFor: func(route connmgr.Route) *tls.Config {
			return cmp.Or(named[originOfRoute(route)].TLS, others.TLS)
		},
		Logger:      cfg.Logger,
		Resolve:     cfg.Resolve,
		ConnectTo:   cfg.ConnectTo,
		Dial:        cfg.Dial,
		AllowAddr:   cfg.AllowAddr,
		AnswerProxy: cfg.Hooks.answerTunnel(),
	}, func(c *wire.Connection) wire.Driver { return wire.NewDriver(c, maxHeaderBytes) })
}

// Do sends req and waits for its response, with the body buffered. Ending ctx,
// or req.Context, cancels the request, so nothing is sent after Do has returned.
// A failure is an [*Error].
func (c *Client) Do(ctx context.Context, req *Request) (*Response, error) {
	call, own := new(call), contextOf(req)
	if own != nil && own.Err() != nil {
		ctx = own
	} else if own != nil {
		ctx = twoContexts{ctx, own}
	}
	x := call.begin(c, ctx)
	if own != nil && own.Done() != nil {
		defer context.AfterFunc(own, func() { call.abort(fault.OfContext(own)) })()
	}
	ready := call.expectWaiter()
	call.send(req, exchange.Unwatched, call)
	call.await(x.CallerContext(), nil, ready)
	x.Release()
	if call.err != nil {
		return nil, call.err
	}
	return &call.response, nil
}

// twoContexts is a context with the values and deadline of another as well.
type twoContexts struct {
	context.Context
	other context.Context
}

func (c twoContexts) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.other.Value(key)
}

func (c twoContexts) Deadline() (time.Time, bool) {
	deadline, ok := c.Context.Deadline()
	if other, has := c.other.Deadline(); has && (!ok || other.Before(deadline)) {
		return other, true
	}
	return deadline, ok
}

func contextOf(req *Request) context.Context {
	if req == nil {
		return nil
	}
	return req.Context
}

// Execute starts req and returns the future of its response, with the body
// buffered. It never waits for the network and never returns nil: a bad request
// gives a failed future. A failure is an [*Error].
func (c *Client) Execute(req *Request) *future.Future[*Response] {
	return c.ExecuteWith(req, Handler{})
}

// ExecuteWith is like Execute, and also calls h as the response arrives.
func (c *Client) ExecuteWith(req *Request, h Handler) *future.Future[*Response] {
	var top *call
	var to exchange.Receiver
	if h.OnHead == nil && h.OnData == nil {
		top = new(call)
		to = top
	} else {
		p := &pusher{onHead: h.OnHead, onData: h.OnData}
		top, to = &p.call, p
	}
	top.onComplete, top.onError = h.OnComplete, h.OnError
	x := top.begin(c, contextOf(req))
	top.send(req, exchange.Watched, to)
	x.Release()
	return top.promise.Future()
}

// Shutdown refuses new requests and waits for the accepted ones, their
// redirects, retries and callbacks included, then closes the client. If ctx ends
// first it closes the client at once, and returns ctx's error. Their hooks may
// still make requests, with the context that they are given.
func (c *Client) Shutdown(ctx context.Context) error {
	defer c.Close()
	return c.group.Drain(ctx)
}

// Close fails what is unfinished with ErrClosed. It waits for sockets and
// workers, never for callbacks, so one may call it; those that remain still run.
// Closing twice is harmless.
func (c *Client) Close() error {
	c.closeOnce.Do(func() { c.group.Close(c.connections.Close) })
	return nil
}
