// Package asynchttp is an asynchronous HTTP client. A few workers drive
// non-blocking sockets, a pool leases connections by route, and each request
// ends in a future, in callbacks, or in a reader.
//
//	client, err := asynchttp.New(asynchttp.Config{})
//	...
//	defer client.Close()
//	response, err := client.Execute(&asynchttp.Request{URL: url}).Wait(ctx)
//
// It speaks HTTP/1.1 and HTTP/2, and a [Client] is also an [http.RoundTripper].
package asynchttp

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/future"
)

// Client sends requests over a pool of connections. It is safe from any
// goroutine, and one serves a whole program.
type Client struct{ engine *exchange.Engine }

// New returns a Client, or an error that names the field of cfg that is wrong.
// The zero Config works.
func New(cfg Config) (*Client, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	cfg.Hooks.Interceptors = slices.Clone(cfg.Hooks.Interceptors)
	return &Client{exchange.NewEngine(exchange.Config{
		Connections: connmgr.Config{
			Workers:        cfg.Workers,
			LowLatency:     cfg.LowLatency,
			DNSCache:       cfg.DNSCache,
			Pool:           cfg.Pool.withDefaults(),
			MaxHeaderBytes: cmp.Or(cfg.MaxHeaderBytes, defaultMaxHeaderBytes),
			TLS:            cfg.TLS,
			Logger:         cfg.Logger,
			Resolve:        cfg.Resolve,
			ConnectTo:      cfg.ConnectTo,
			Dial:           cfg.Dial,
			AllowAddr:      cfg.AllowAddr,
		},
		Protocol: cfg.Protocol,
		Timeouts: cfg.Timeouts,
		Policy: Policy{
			Jar:          cfg.Jar,
			MaxRedirects: cfg.MaxRedirects,
			MaxBodyBytes: cfg.MaxBodyBytes,
			BodyMode:     cfg.BodyMode,
			Retry:        cfg.Retry,
			Proxy:        cfg.proxyFunc(),
		},
		Hooks: cfg.Hooks,
	})}, nil
}

// Execute starts req and returns the future of its response, with the body
// buffered. It never waits for the network and never returns nil: a bad request
// gives a failed future. A failure is an [*Error].
func (c *Client) Execute(req *Request) *future.Future[*Response] {
	return c.engine.Execute(req, Handler{})
}

// ExecuteWith is like Execute, and also calls h as the response arrives.
func (c *Client) ExecuteWith(req *Request, h Handler) *future.Future[*Response] {
	return c.engine.Execute(req, h)
}

// Open sends req and waits for the response head. The caller reads the body,
// which arrives no faster than that, and must close it. The response's Trailer
// and final Timing are set when Read returns io.EOF.
//
// The request's Body or BodyReader is borrowed until Read returns an error,
// io.EOF included, or Close returns. Both wait for an upload that the server
// accepted early and is still reading; req's Context ends that wait.
//
// After a 101 the body is the connection itself, an io.ReadWriteCloser, outside
// the pool's counts and timeouts. Closing the client closes it.
func (c *Client) Open(req *Request) (*Response, io.ReadCloser, error) {
	return c.engine.Open(req)
}

// RoundTrip makes a Client an [http.RoundTripper]. As that contract asks, it
// follows no redirect, touches no jar and answers no challenge, and interceptors
// do not see it. The pool, proxies, timeouts, retries and other hooks apply.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	return c.engine.RoundTrip(req)
}

// Shutdown refuses new requests and waits for the accepted ones, their
// redirects, retries and callbacks included, then closes the client. If ctx ends
// first it closes the client at once, and returns ctx's error.
func (c *Client) Shutdown(ctx context.Context) error { return c.engine.Shutdown(ctx) }

// Close fails what is unfinished with ErrClosed. It waits for sockets and
// workers, never for callbacks, so one may call it; those that remain still run.
// Closing twice is harmless.
func (c *Client) Close() error {
	c.engine.Close()
	return nil
}
