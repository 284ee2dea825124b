// Package metrics serves a run's progress in Prometheus's text format.
package metrics

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/load"
)

// Server answers scrapes with the latest progress that it was shown.
type Server struct {
	URL    string
	server http.Server
	latest atomic.Pointer[load.Progress]
}

// Listen starts a server at PORT, :PORT or HOST:PORT. Without a host it listens
// on loopback.
func Listen(addr string) (*Server, error) {
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return nil, errors.New("needs PORT or HOST:PORT, such as 9090")
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + listener.Addr().String() + "/metrics"}
	s.Show(load.Progress{SoFar: new(load.Totals)})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = exposition(s.latest.Load()).WriteTo(w) // a scraper that has gone changes nothing
	})
	s.server.Handler, s.server.ReadHeaderTimeout = mux, 10*time.Second
	go s.server.Serve(listener) //nolint:errcheck // it ends with Close
	return s, nil
}

// Show makes now the state that scrapes see.
func (s *Server) Show(now load.Progress) { s.latest.Store(&now) }

// Close stops the server.
func (s *Server) Close() { s.server.Close() }

// page is an exposition under construction.
type page struct {
	bytes.Buffer
	family string
}

// begin starts a family of samples.
func (p *page) begin(name, kind, help string) {
	p.family = "asynchttp_load_" + name
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", p.family, help, kind)
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// sample adds one to the family, with the labels' names and values in turn.
func sample[N int | int64 | float64](p *page, suffix string, value N, labels ...string) {
	var pairs []string
	for label := range slices.Chunk(labels, 2) {
		if label[1] != "" {
			pairs = append(pairs, label[0]+`="`+labelEscapes.Replace(label[1])+`"`)
		}
	}
	if len(pairs) > 0 {
		suffix += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintf(p, "%s%s %v\n", p.family, suffix, value)
}

func (p *page) outcomes(c load.Counts, labels ...string) {
	sample(p, "", c.OK, append(labels, "outcome", "ok")...)
	sample(p, "", c.Failed, append(labels, "outcome", "failed")...)
	sample(p, "", c.Cancelled, append(labels, "outcome", "cancelled")...)
}

func exposition(now *load.Progress) *page {
	p, totals := new(page), now.SoFar
	p.begin("in_flight", "gauge", "Starts in flight: requests of a list, or users of a scenario.")
	sample(p, "", now.InFlight)
	p.begin("target_rate", "gauge", "Starts a second that the schedule asks of this process.")
	sample(p, "", now.TargetRate)
	p.begin("requests_total", "counter", "Requests that have an outcome.")
	sample(p, "", now.Requests.Dropped, "outcome", "dropped")
	for _, step := range totals.Steps {
		p.outcomes(step.Requests, "scenario", step.Scenario, "step", step.Name)
	}
	p.begin("iterations_total", "counter", "Iterations that have an outcome.")
	sample(p, "", totals.Iterations.Dropped, "outcome", "dropped")
	p.outcomes(totals.Iterations)
	p.begin("responses_total", "counter", "Responses by status.")
	for _, status := range slices.Sorted(maps.Keys(totals.Statuses)) {
		sample(p, "", totals.Statuses[status], "status", strconv.Itoa(status))
	}
	p.begin("errors_total", "counter", "Failed requests by kind.")
	for _, failure := range totals.Failures {
		sample(p, "", failure.Count, "kind", failure.Kind)
	}
	p.begin("body_bytes_total", "counter", "Bytes of bodies, before decoding.")
	sample(p, "", totals.BytesSent, "direction", "sent")
	sample(p, "", totals.BytesRead, "direction", "read")
	p.begin("latency_seconds", "histogram", "From when a request was due until it ended.")
	for _, step := range totals.Steps {
		p.histogram(step.Latency, "scenario", step.Scenario, "step", step.Name)
	}
	return p
}

// bounds are the upper ends of a histogram's buckets, in seconds.
var bounds = []float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, math.Inf(1)}

func (p *page) histogram(d load.Distribution, labels ...string) {
	counts := make([]int64, len(bounds))
	var sum float64
	for value, n := range d.Buckets() {
		i, _ := slices.BinarySearch(bounds, value.Seconds())
		counts[i] += n
		sum += float64(n) * value.Seconds()
	}
	var below int64
	for i, bound := range bounds {
		below += counts[i]
		sample(p, "_bucket", below, append(labels, "le", strconv.FormatFloat(bound, 'f', -1, 64))...)
	}
	sample(p, "_sum", sum, labels...)
	sample(p, "_count", below, labels...)
}
