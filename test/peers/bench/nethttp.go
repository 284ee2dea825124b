package main

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
)

var (
	netHTTP      = netClient(viaClient)
	netHTTPProxy = netClient(viaReverseProxy)
)

func netClient(newDriver func(http.RoundTripper, *job) driver) client {
	return client{name: "net/http", inChild: driven(func(j *job) (driver, error) {
		// The timeouts are the Transport's, which cost less than Client.Timeout.
		t := &http.Transport{
			DialContext:           (&net.Dialer{Timeout: timeout}).DialContext,
			TLSHandshakeTimeout:   timeout,
			ResponseHeaderTimeout: timeout,
			IdleConnTimeout:       timeout,
			MaxIdleConnsPerHost:   j.connections(),
			MaxConnsPerHost:       j.pool,
			TLSClientConfig:       j.peerTLS(),
			ForceAttemptHTTP2:     j.server.http2(),
		}
		if max(j.reply, j.upload) >= mib {
			t.ReadBufferSize, t.WriteBufferSize = 64*kib, 64*kib
		}
		if j.tunnelled {
			t.Proxy = http.ProxyURL(j.proxyURL())
		}
		return newDriver(t, j), nil
	})}
}

// netRequests returns the function that makes a job's requests. They share one header.
func netRequests(j *job) func(*call) (*http.Request, error) {
	header := http.Header{}
	for field := range slices.Chunk(j.fields(), 2) {
		header.Add(field[0], field[1])
	}
	method, payload := j.method(), j.body()
	return func(c *call) (*http.Request, error) {
		body := j.bodyStream()
		if payload != nil {
			body = bytes.NewReader(payload)
		}
		req, err := http.NewRequestWithContext(cmp.Or(c.ctx, context.Background()), method, c.url, body)
		if err != nil {
			return nil, err
		}
		req.Header, req.ContentLength = header, j.upload
		return req, nil
	}
}

func viaClient(transport http.RoundTripper, j *job) driver {
	client, newRequest := &http.Client{Transport: transport}, netRequests(j)
	if j.clientTimeout {
		client.Timeout = timeout
	}
	return callers(func() func(*call) reply {
		s := &sink{work: &j.workload}
		return func(c *call) reply {
			req, err := newRequest(c)
			if err != nil {
				return reply{err: err}
			}
			resp, err := client.Do(req)
			if err != nil {
				return reply{err: err}
			}
			defer resp.Body.Close()
			return s.read(resp.StatusCode, resp.Body)
		}
	})
}

// viaReverseProxy calls the proxy's handler directly. A server in front of it
// would add the same cost to every transport.
func viaReverseProxy(transport http.RoundTripper, j *job) driver {
	proxy := &httputil.ReverseProxy{
		Transport:  transport,
		Rewrite:    func(*httputil.ProxyRequest) {},
		BufferPool: &copyBuffers{sync.Pool{New: func() any { return new(copyBuffer) }}},
	}
	newRequest := netRequests(j)
	return callers(func() func(*call) reply {
		w := &countingWriter{header: http.Header{}}
		return func(c *call) reply {
			req, err := newRequest(c)
			if err != nil {
				return reply{err: err}
			}
			clear(w.header)
			w.reply = reply{}
			proxy.ServeHTTP(w, req)
			return w.reply
		}
	})
}

type copyBuffer = [32 * kib]byte

type copyBuffers struct{ pool sync.Pool }

func (b *copyBuffers) Get() []byte  { return b.pool.Get().(*copyBuffer)[:] }
func (b *copyBuffers) Put(p []byte) { b.pool.Put((*copyBuffer)(p)) }

type countingWriter struct {
	header http.Header
	reply  reply
}

func (w *countingWriter) Header() http.Header    { return w.header }
func (w *countingWriter) WriteHeader(status int) { w.reply.status = status }

func (w *countingWriter) Write(p []byte) (int, error) {
	w.reply.length += int64(len(p))
	return len(p), nil
}
