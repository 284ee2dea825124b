package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// timeout is what the peers get for each of their timeouts. asynchttp keeps its defaults.
const timeout = time.Minute

// endpoint is a server and the protocol to speak to it.
type endpoint uint8

const (
	nginxPlain endpoint = iota
	nginxTLS
	nginxH2
	originPlain // the Go server, for what nginx cannot do
	originH2
	endpoints
)

func (e endpoint) http2() bool { return e == nginxH2 || e == originH2 }
func (e endpoint) tls() bool   { return e == nginxTLS || e.http2() }

// workload says which requests a client sends, whatever the client.
type workload struct {
	server   endpoint
	path     string
	reply    int64 // bytes of each body, after decoding
	upload   int64 // bytes to POST; 0: GET
	inFlight int
	pipeline int // requests in flight on an HTTP/1.1 connection; 0: one
	pool     int // connections to a host; 0: enough for inFlight

	// A workload with a count sends that many requests, after one for warmPath
	// if it has one. Any other warms up and then runs for the time of a round.
	count    int
	warmPath string

	headers       int  // fields beyond the usual three
	padding       int  // bytes added to each URL
	addresses     int  // spread over this many IP addresses
	names         int  // spread over this many host names
	streamed      bool // neither body is held in memory
	fromFile      bool // each upload opens uploadFile
	clientTimeout bool // an http.Client has its Timeout set
	slowReader    bool // pause for a millisecond after each MiB
	gzipped       bool
	redirected    bool
	tunnelled     bool
	closing       bool // a new connection for each request
	cancellable   bool // a context of its own for each request
	cohosted      bool // the server is net/http's, in the client's process, which gets both cores
	cold          bool // making the client is part of the measurement
	idle          bool // measure a round of doing nothing, after the warm-up

	rate   int  // requests a second; 0: as many as it can
	freeze bool // nginx stops for the third second

	uploadFile string // set in the child
}

func (w *workload) hosts() int { return max(1, w.addresses, w.names) }

func (w *workload) connections() int {
	if w.pool > 0 {
		return w.pool
	}
	return w.inFlight
}

func (w *workload) method() string {
	if w.upload > 0 {
		return http.MethodPost
	}
	return http.MethodGet
}

// fields returns the request's header as names and values in turn.
func (w *workload) fields() []string {
	fields := []string{"Accept", "application/json", "Authorization", "Bearer 0123456789abcdef", "X-Tenant", "benchmark"}
	for i := range w.headers {
		fields = append(fields, extraField(i)...)
	}
	if w.closing {
		fields = append(fields, "Connection", "close")
	}
	return fields
}

func extraField(i int) []string {
	return []string{fmt.Sprint("X-Field-", i), fmt.Sprintf("value-%024d", i)}
}

// body returns the bytes to upload, or nil if there are none or they are streamed.
func (w *workload) body() []byte {
	if w.upload == 0 || w.streamed {
		return nil
	}
	return []byte(strings.Repeat("u", int(w.upload)))
}

// bodyStream returns a new reader of the streamed upload, or nil if there is none.
func (w *workload) bodyStream() io.Reader {
	if w.upload == 0 || !w.streamed {
		return nil
	}
	if w.fromFile {
		file, err := os.Open(w.uploadFile) // every client closes it
		if err != nil {
			log.Fatal(err)
		}
		return file
	}
	return io.LimitReader(zeros{}, w.upload)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// job is one measurement. Its exported fields travel to the child process.
type job struct {
	Row, Cell  string
	Site       site
	Round      time.Duration
	ProfileDir string

	workload
	trust *tls.Config
}

// url returns the workload's URL on the given host and port.
func (j *job) url(addr string) string {
	if j.server.tls() {
		return "https://" + addr + j.path
	}
	return "http://" + addr + j.path
}

func (j *job) addr() string { return j.Site.Addrs[j.server] }

// urls returns the ring of URLs that requests take in turn. They are made ahead
// so that formatting them is no part of the measurement.
func (j *job) urls() []string {
	urls := make([]string, max(1000, j.hosts()))
	for i := range urls {
		addr := j.addr()
		switch {
		case j.addresses > 0:
			addr = loopbackAlias(i%j.addresses, addr)
		case j.names > 0:
			addr = strings.Replace(addr, "127.0.0.1", fmt.Sprintf("host%05d.test", i%j.names), 1)
		}
		urls[i] = fmt.Sprintf("%s?id=%06d%s", j.url(addr), i, strings.Repeat("x", j.padding))
	}
	return urls
}

// peerTLS resumes sessions, as asynchttp does by default.
func (j *job) peerTLS() *tls.Config {
	cfg := j.trust.Clone()
	cfg.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	return cfg
}

func (j *job) proxyURL() *url.URL { return &url.URL{Scheme: "http", Host: j.Site.Proxy} }
