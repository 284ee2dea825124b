package main

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpproxy"
)

var fastHTTP = client{name: "fasthttp", inChild: driven(func(j *job) (driver, error) {
	client, fields, payload := newFastClient(j), j.fields(), j.body()
	return callers(func() func(*call) reply {
		f := &fastCaller{client: client, sink: sink{work: &j.workload}, payload: payload}
		f.req.Header.SetMethod(j.method())
		for field := range slices.Chunk(fields, 2) {
			f.req.Header.Set(field[0], field[1])
		}
		if j.gzipped {
			f.req.Header.Set("Accept-Encoding", "gzip")
		}
		return f.send
	}), nil
})}

// fastPipeline is fasthttp's PipelineClient, which may wait for a batch to fill.
func fastPipeline(batchDelay time.Duration) client {
	return client{name: fmt.Sprint("PipelineClient ", batchDelay), inChild: driven(func(j *job) (driver, error) {
		client, fields := &fasthttp.PipelineClient{
			Addr:                          j.addr(),
			MaxConns:                      j.connections(),
			MaxBatchDelay:                 batchDelay,
			ReadTimeout:                   timeout,
			WriteTimeout:                  timeout,
			ReadBufferSize:                64 * kib,
			WriteBufferSize:               64 * kib,
			DisableHeaderNamesNormalizing: true,
			DisablePathNormalizing:        true,
		}, j.fields()
		return callers(func() func(*call) reply {
			var req fasthttp.Request
			var resp fasthttp.Response
			for field := range slices.Chunk(fields, 2) {
				req.Header.Set(field[0], field[1])
			}
			return func(c *call) reply {
				req.SetRequestURI(c.url)
				err := client.Do(&req, &resp)
				return reply{resp.StatusCode(), int64(len(resp.Body())), err}
			}
		}), nil
	})}
}

func newFastClient(j *job) *fasthttp.Client {
	c := &fasthttp.Client{
		Dial:                          func(addr string) (net.Conn, error) { return fasthttp.DialTimeout(addr, timeout) },
		ReadTimeout:                   timeout,
		WriteTimeout:                  timeout,
		MaxConnWaitTimeout:            timeout,
		MaxIdleConnDuration:           50 * time.Second,
		MaxConnsPerHost:               j.connections(),
		TLSConfig:                     j.peerTLS(),
		DisableHeaderNamesNormalizing: true,
		DisablePathNormalizing:        true,
	}
	if max(j.reply, j.upload) >= mib {
		c.ReadBufferSize, c.WriteBufferSize = 64*kib, 64*kib
	}
	if j.streamed {
		c.StreamResponseBody, c.MaxResponseBodySize = true, 64*kib // it buffers a body below the limit
	}
	if j.tunnelled {
		c.Dial = fasthttpproxy.FasthttpHTTPDialerTimeout(j.Site.Proxy, timeout)
	}
	return c
}

// fastCaller keeps its request, response and buffers from call to call.
type fastCaller struct {
	client  *fasthttp.Client
	req     fasthttp.Request
	resp    fasthttp.Response
	sink    sink
	payload []byte
	decoded []byte
}

func (f *fastCaller) send(c *call) reply {
	work := f.sink.work
	f.req.SetRequestURI(c.url)
	if f.payload != nil {
		f.req.SetBodyRaw(f.payload)
	} else if stream := work.bodyStream(); stream != nil {
		f.req.SetBodyStream(stream, int(work.upload))
	}
	var err error
	switch {
	case work.redirected:
		err = f.client.DoRedirects(&f.req, &f.resp, 1)
	case work.cancellable: // fasthttp takes no context, and this is the nearest thing
		err = f.client.DoTimeout(&f.req, &f.resp, timeout)
	default:
		err = f.client.Do(&f.req, &f.resp)
	}
	if err != nil {
		return reply{err: err}
	}
	if stream := f.resp.BodyStream(); stream != nil {
		defer func() { _ = f.resp.CloseBodyStream() }()
		return f.sink.read(f.resp.StatusCode(), stream)
	}
	body := f.resp.Body()
	if work.gzipped {
		f.decoded, err = fasthttp.AppendGunzipBytes(f.decoded[:0], body)
		body = f.decoded
	}
	return reply{f.resp.StatusCode(), int64(len(body)), err}
}
