package main

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"sync"

	"github.com/asynchttp/asynchttp"
)

// asynchttp's ways to send a request.
var (
	execute     = asyncClient("Execute", byFutures(true))
	do          = asyncClient("Do", byBlocking)
	unreleased  = asyncClient("Execute, no Release", byFutures(false))
	executeWith = asyncClient("ExecuteWith", byCallbacks)
	executeAll  = asyncClient("ExecuteAll", inBulk)
	open        = asyncClient("Open", byReaders)
	roundTrip   = asyncClient("RoundTrip", func(c *asynchttp.Client, j *job) driver { return viaClient(c, j) })
	asyncProxy  = asyncClient("RoundTrip", func(c *asynchttp.Client, j *job) driver { return viaReverseProxy(c, j) })
)

func asyncClient(name string, newDriver func(*asynchttp.Client, *job) driver) client {
	return client{name: name, ours: true, inChild: driven(func(j *job) (driver, error) {
		c, err := asynchttp.New(asyncConfig(j))
		if err != nil {
			return nil, err
		}
		return newDriver(c, j), nil
	})}
}

// asyncConfig is the default Config, but for what a workload cannot run without.
func asyncConfig(j *job) asynchttp.Config {
	const defaultPerRoute, defaultTotal = 512, 8192
	var cfg asynchttp.Config
	if j.pool > 0 || j.inFlight > defaultPerRoute {
		cfg.Pool.MaxPerRoute = j.connections()
	}
	if j.hosts() > defaultTotal {
		cfg.Pool.MaxTotal = j.hosts() + j.inFlight
	}
	if j.server.tls() {
		cfg.TLS = j.trust
	}
	if j.pipeline > 0 {
		cfg.Origins = map[string]asynchttp.Origin{"*": {Pipeline: j.pipeline}}
	}
	if j.tunnelled {
		proxy := j.proxyURL()
		cfg.Proxy = func(*url.URL) (*url.URL, error) { return proxy, nil }
	}
	if j.names > 0 {
		cfg.Resolve = func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}
	}
	return cfg
}

// template holds what all of a job's requests share.
type template struct {
	work    *workload
	request asynchttp.Request
}

func newTemplate(j *job) *template {
	t := &template{work: &j.workload}
	t.request = asynchttp.Request{Method: j.method(), Header: asynchttp.NewHeader(j.fields()...), Body: j.body()}
	if j.streamed {
		t.request.ContentLength = j.upload
	}
	return t
}

func (t *template) of(c *call) asynchttp.Request {
	req := t.request
	req.Context, req.URL, req.BodyReader = c.ctx, c.url, t.work.bodyStream()
	return req
}

func buffered(resp *asynchttp.Response, err error, release bool) reply {
	if err != nil {
		return reply{err: err}
	}
	r := reply{status: resp.StatusCode, length: int64(len(resp.Body))}
	if release {
		resp.Release()
	}
	return r
}

func byFutures(release bool) func(*asynchttp.Client, *job) driver {
	return func(client *asynchttp.Client, j *job) driver {
		t := newTemplate(j)
		return callers(func() func(*call) reply {
			return func(c *call) reply {
				req := t.of(c)
				resp, err := client.Execute(&req).Wait(context.Background())
				return buffered(resp, err, release)
			}
		})
	}
}

func byBlocking(client *asynchttp.Client, j *job) driver {
	t := newTemplate(j)
	return callers(func() func(*call) reply {
		return func(c *call) reply {
			req := t.of(c)
			req.Context = nil
			resp, err := client.Do(cmp.Or(c.ctx, context.Background()), &req)
			return buffered(resp, err, true)
		}
	})
}

func byReaders(client *asynchttp.Client, j *job) driver {
	t := newTemplate(j)
	return callers(func() func(*call) reply {
		s := &sink{work: &j.workload}
		return func(c *call) reply {
			req := t.of(c)
			resp, body, err := client.Open(&req)
			if err != nil {
				return reply{err: err}
			}
			defer body.Close()
			return s.read(resp.StatusCode, body)
		}
	})
}

// chain is one request in flight, whose callback sends the next.
type chain struct {
	*chains
	call    call
	handler asynchttp.Handler
}

type chains struct {
	client   *asynchttp.Client
	template *template
	batch    *batch
	running  sync.WaitGroup
}

func byCallbacks(client *asynchttp.Client, j *job) driver {
	t := newTemplate(j)
	return func(b *batch) {
		all := &chains{client: client, template: t, batch: b}
		onError := func(err error) { b.end(nil, reply{err: err}) }
		all.running.Add(b.work.inFlight)
		for range b.work.inFlight {
			c := &chain{chains: all}
			c.handler = asynchttp.Handler{OnComplete: c.complete, OnError: onError}
			c.next()
		}
		all.running.Wait()
	}
}

func (c *chain) next() {
	if !c.batch.begin(&c.call) {
		c.running.Done()
		return
	}
	req := c.template.of(&c.call)
	c.client.ExecuteWith(&req, c.handler)
}

func (c *chain) complete(resp *asynchttp.Response) {
	c.batch.end(&c.call, buffered(resp, nil, true))
	c.next()
}

// bulkCall travels with its request, as the Context, and so comes back with the Result.
type bulkCall struct {
	context.Context
	call
}

func inBulk(client *asynchttp.Client, j *job) driver {
	t := newTemplate(j)
	free := make(chan *bulkCall, 2*j.inFlight) // with spare ones, so that the sequence never waits
	for range cap(free) {
		free <- new(bulkCall)
	}
	return func(b *batch) {
		requests := func(yield func(*asynchttp.Request) bool) {
			var req asynchttp.Request
			for c := range free {
				if !b.begin(&c.call) {
					free <- c
					return
				}
				req = t.of(&c.call)
				c.Context, req.Context = cmp.Or(c.ctx, context.Background()), c
				if !yield(&req) {
					return
				}
			}
		}
		for r := range client.ExecuteAll(requests, j.inFlight) {
			c := r.Request.Context.(*bulkCall)
			b.end(&c.call, buffered(r.Response, r.Err, true))
			free <- c
		}
	}
}
