// Gateway answers each request by calling all of its backends at once, and
// joining their JSON replies in one array. If one fails, the others are
// cancelled; so are they all if the caller hangs up.
//
// Calls are balanced over a backend's replicas, a slow one is hedged with a
// second, and replies are cached for as long as their backend allows.
//
//	go run ./examples/gateway [-listen ADDR] [-timeout D] [-hedge D] [-replica ORIGIN=HOST:PORT]... BACKEND_URL...
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	s := settings{origins: make(map[string]asynchttp.Origin)}
	flag.DurationVar(&s.timeout, "timeout", 2*time.Second, "time allowed to each call")
	flag.DurationVar(&s.hedge, "hedge", 100*time.Millisecond, "time after which a backend is called a second time")
	flag.Func("replica", "`ORIGIN=HOST:PORT` of one of the servers of a backend; repeatable", s.addReplica)
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: gateway [FLAGS] BACKEND_URL...")
	}
	g, err := newGateway(flag.Args(), s)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving on http://%s", *listen)
	server := &http.Server{Addr: *listen, Handler: g, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

type settings struct {
	timeout, hedge time.Duration
	origins        map[string]asynchttp.Origin
}

func (s settings) addReplica(text string) error {
	origin, addr, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("want ORIGIN=HOST:PORT")
	}
	s.origins[origin] = asynchttp.Origin{Endpoints: append(s.origins[origin].Endpoints, addr)}
	return nil
}

type gateway struct {
	hedge    time.Duration
	client   *asynchttp.Client
	backends []string
}

func newGateway(backends []string, s settings) (*gateway, error) {
	client, err := asynchttp.New(asynchttp.Config{
		Timeouts:     asynchttp.Timeouts{Total: s.timeout},
		Pool:         asynchttp.PoolConfig{MaxPendingPerRoute: 1000}, // shed load rather than queue it
		MaxBodyBytes: 1 << 20,
		Origins:      s.origins,
		Cache:        asynchttp.Cache{MaxBytes: 64 << 20},
	})
	if err != nil {
		return nil, err
	}
	return &gateway{client: client, backends: backends, hedge: s.hedge}, nil
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	calls := make([]*future.Future[json.RawMessage], len(g.backends))
	for i, backend := range g.backends {
		calls[i] = g.call(r.Context(), backend)
	}
	replies, err := future.All(calls...).Wait(r.Context())
	if err != nil {
		log.Print(err) // the details are not the caller's business
		status := statusFor(err)
		http.Error(w, http.StatusText(status), status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(replies) // fails only if the caller has gone
}

// call takes the first good reply of two tries. The second starts only if the
// first is slow or fails.
func (g *gateway) call(ctx context.Context, backend string) *future.Future[json.RawMessage] {
	return future.Hedge(2, g.hedge, func(try int) *future.Future[json.RawMessage] {
		req := &asynchttp.Request{Context: ctx, URL: backend}
		if try > 0 {
			req.Header.Set("Cache-Control", "no-cache") // or it would share the first try's request
		}
		return future.Then(g.client.Execute(req), jsonBody)
	}, nil)
}

func jsonBody(resp *asynchttp.Response) (json.RawMessage, error) {
	if resp.StatusCode != http.StatusOK || !json.Valid(resp.Body) {
		return nil, fmt.Errorf("a backend's reply, of status %d, is not a 200 with JSON", resp.StatusCode)
	}
	return resp.Body, nil
}

func statusFor(err error) int {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case errors.Is(err, asynchttp.ErrQueueFull):
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadGateway
	}
}
