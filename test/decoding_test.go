package test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/asynchttp/asynchttp"
)

type coding struct {
	name      string
	newWriter func(io.Writer) io.WriteCloser
}

// flusher is what every coding's writer is too.
type flusher interface{ Flush() error }

var (
	gzipped = coding{"gzip", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }}
	codings = []coding{
		gzipped,
		{"deflate", func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }},
		{"deflate", func(w io.Writer) io.WriteCloser { return must(flate.NewWriter(w, flate.DefaultCompression)) }},
		{"br", func(w io.Writer) io.WriteCloser { return brotli.NewWriterLevel(w, 2) }},
		{"zstd", func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))) }},
	}
)

func (c coding) encode(data []byte) []byte {
	var encoded bytes.Buffer
	w := c.newWriter(&encoded)
	must(w.Write(data))
	w.Close()
	return encoded.Bytes()
}

// serveCoded starts a server that sends body under the given Content-Encoding.
func (e *env) serveCoded(name string, body []byte) *origin {
	return e.serve(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Offered", r.Header.Get("Accept-Encoding"))
		w.Header().Set("Content-Encoding", name)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	})
}

// A consumer is one of the ways to get a whole response.
type consumer func(*env, *Client, *Request) (*Response, []byte, error)

var consumers = map[string]consumer{
	"Execute": func(e *env, c *Client, req *Request) (*Response, []byte, error) {
		resp, err := e.outcome(c.Execute(req))
		if err != nil {
			return nil, nil, err
		}
		return resp, resp.Body, nil
	},
	"ExecuteWith": func(e *env, c *Client, req *Request) (*Response, []byte, error) {
		var j journal
		resp, err := e.outcome(c.ExecuteWith(req, j.handler(e, carryOn)))
		return resp, j.body, err
	},
	"Open": func(_ *env, c *Client, req *Request) (*Response, []byte, error) {
		resp, body, err := c.Open(req)
		if err != nil {
			return nil, nil, err
		}
		defer body.Close()
		data, err := io.ReadAll(body)
		return resp, data, err
	},
}

func TestEveryCodingIsOfferedAndDecoded(t *testing.T) {
	want := patterned(200_000)
	over(t, all, func(e *env) {
		c := e.client(Config{})
		for _, coding := range codings {
			encoded := coding.encode(want)
			o := e.serveCoded(coding.name, encoded)
			for way, consume := range consumers {
				e.run(coding.name+" by "+way, func(e *env) {
					resp, body, err := consume(e, c, &Request{URL: o.URL})
					e.check(err)
					equal(e, "the body is intact", bytes.Equal(body, want), true)
					equal(e, "offered", strings.Contains(resp.Header.Get("X-Offered"), coding.name), true)
					equal(e, "stale fields", resp.Header.Get("Content-Encoding")+resp.Header.Get("Content-Length"), "")
					equal(e, "Received", resp.Received, int64(len(encoded)))
				})
			}
			equal(e, "connections", o.accepted.Load(), 1)
		}
	})
}

func TestWhatBrowsersIgnoreAroundACompressedBodyIsIgnored(t *testing.T) {
	want := patterned(10_000)
	commented := coding{"gzip", func(w io.Writer) io.WriteCloser {
		encoder := gzip.NewWriter(w)
		encoder.Comment = strings.Repeat("c", 600)
		return encoder
	}}
	over(t, all, func(e *env) {
		c := e.client(Config{})
		for _, coding := range append([]coding{commented}, codings...) {
			o := e.serveCoded(coding.name, append(coding.encode(want), '\n'))
			for way, consume := range consumers {
				_, body, err := consume(e, c, &Request{URL: o.URL})
				e.check(err)
				equal(e, coding.name+" by "+way, bytes.Equal(body, want), true)
			}
			equal(e, "connections", o.accepted.Load(), 1)
		}
	})
}

func TestADamagedCodingIsNeverASuccess(t *testing.T) {
	over(t, all, func(e *env) {
		c := e.client(Config{})
		for _, coding := range codings {
			encoded := coding.encode(patterned(10_000))
			for _, damaged := range [][]byte{encoded[:len(encoded)/2], encoded[:len(encoded)-1], bytes.Repeat([]byte{0xff}, 20)} {
				o := e.serveCoded(coding.name, damaged)
				for way, consume := range consumers {
					e.run(coding.name+" by "+way, func(e *env) {
						_, _, err := consume(e, c, &Request{URL: o.URL})
						e.failedIn(e.failure(err, nil), asynchttp.PhaseBody, true)
					})
				}
			}
		}
	})
}

func TestABodyIsLeftAloneUnlessTheClientOfferedItsCoding(t *testing.T) {
	encoded := gzipped.encode([]byte("text"))
	over(t, all, func(e *env) {
		o, c := e.serveCoded("gzip", encoded), e.client(Config{})
		for name, req := range map[string]*Request{
			"unknown coding":  {URL: e.serveCoded("rot13", encoded).URL},
			"Accept-Encoding": {URL: o.URL, Header: asynchttp.NewHeader("Accept-Encoding", "gzip")},
			"Range":           {URL: o.URL, Header: asynchttp.NewHeader("Range", "bytes=0-")},
			"Raw":             {URL: o.URL, Policy: &Policy{BodyMode: asynchttp.Raw}},
		} {
			resp := e.succeeds(c.Execute(req))
			equal(e, name+": body", string(resp.Body), string(encoded))
			equal(e, name+": Content-Length", resp.Header.Get("Content-Length"), strconv.Itoa(len(encoded)))
			equal(e, name+": Content-Encoding is kept", resp.Header.Get("Content-Encoding") != "", true)
			if req.URL == o.URL {
				equal(e, name+": offered", resp.Header.Get("X-Offered"), req.Header.Get("Accept-Encoding"))
			}
		}
	})
}

func TestDiscardOnlyCountsTheBody(t *testing.T) {
	over(t, all, func(e *env) {
		url := e.serve(site).URL + "/bytes?n=100000"
		c := e.client(Config{BodyMode: asynchttp.Discard, MaxBodyBytes: 10})
		resp := e.get(c, url)
		equal(e, "Body is nil", resp.Body == nil, true)
		equal(e, "Received", resp.Received, 100000)
		kept := e.succeeds(c.Execute(&Request{URL: url, Policy: &Policy{BodyMode: asynchttp.Decode, MaxBodyBytes: -1}}))
		equal(e, "size under another Policy", len(kept.Body), 100000)
	})
}

func TestAStreamIsDecodedAsItArrives(t *testing.T) {
	over(t, all, func(e *env) {
		c := e.client(Config{})
		for _, coding := range codings {
			o := e.serve(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Encoding", coding.name)
				encoder := coding.newWriter(w)
				_, _ = io.WriteString(encoder, "first")
				_ = encoder.(flusher).Flush()
				flush(w, "")
				<-r.Context().Done()
			})
			_, body, err := c.Open(&Request{URL: o.URL, Timeouts: Timeouts{Total: patience}})
			e.check(err)
			first, err := io.ReadAll(io.LimitReader(body, 5))
			e.check(err)
			equal(e, coding.name, string(first), "first")
			e.check(body.Close())
		}
	})
}
