package wire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/pool"
)

// rig runs drivers on in-memory connections, under synctest's clock. The test
// itself plays the server.
type rig struct {
	*testing.T
	manager    *connmgr.Manager[Driver]
	route      connmgr.Route
	pipelining Pipelining
	accepted   chan *peer
}

func inRig(t *testing.T, route connmgr.Route, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		route.Host, route.Port = "server.test", 80
		r := &rig{T: t, route: route, accepted: make(chan *peer, 100)}
		r.manager = connmgr.New(connmgr.Config{Dial: r.dial, Pool: pool.Config{MaxPerRoute: 1}}, func(c *Connection) Driver {
			return NewDriver(c, 1<<16)
		})
		defer r.manager.Close()
		test(r)
	})
}

func (r *rig) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	r.accepted <- &peer{Conn: server, rig: r, in: bufio.NewReaderSize(server, 64<<10)}
	return client, nil
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// peer is the server's end of a connection.
type peer struct {
	net.Conn
	rig *rig
	in  *bufio.Reader
}

const okReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func (p *peer) head() *http.Request {
	p.rig.Helper()
	req, err := http.ReadRequest(p.in)
	p.rig.check(err)
	return req
}

func (p *peer) send(text string) {
	p.rig.Helper()
	_, err := io.WriteString(p, text)
	p.rig.check(err)
	synctest.Wait()
}

// warm returns a connection that has answered one request.
func (r *rig) warm() *peer {
	x := r.start(get())
	p := <-r.accepted
	p.head()
	p.send(okReply)
	x.succeeds()
	return p
}

// fakeExchange is an Exchange that records what it is told.
type fakeExchange struct {
	Stream
	rig     *rig
	request codec.Request
	lease   connmgr.Request[Driver]
	began   clock.Time
	ended   chan Result
	gate    chan struct{} // if set, a turn stops in Aborted until it is closed
	hook    chan struct{} // if set, the stream starts only once it is closed

	mu       sync.Mutex
	unsent   []byte
	more     bool // the body goes on behind unsent
	aborted  error
	paused   bool
	body     []byte
	answered bool
	peeks    int
}

func get() *fakeExchange {
	return &fakeExchange{request: codec.Request{Method: "GET", Target: "/", Idempotent: true}}
}

func post(body string) *fakeExchange {
	return &fakeExchange{request: codec.Request{Method: "POST", Target: "/", Length: int64(len(body))}, unsent: []byte(body)}
}

// streamed is a POST whose body has nothing to send until it is fed.
func streamed() *fakeExchange {
	return &fakeExchange{request: codec.Request{Method: "POST", Target: "/", Length: codec.UnknownLength}, more: true}
}

// start leases a connection for x, and waits until nothing more happens.
func (r *rig) start(x *fakeExchange) *fakeExchange {
	x.rig, x.began, x.ended = r, clock.Now(), make(chan Result, 1)
	x.request.Authority = r.route.Host
	x.Exchange, x.Request = x, &x.request
	for _, deadline := range []*clock.Time{&x.Deadline, &x.GiveUpAt} {
		if *deadline == 0 {
			*deadline = clock.Never
		}
	}
	if r.route.Pipeline > 1 && r.pipelining.Allows(&r.route, &x.request) {
		x.Pipelining = &r.pipelining
	}
	x.lease.Exclusive = x.Pipelining == nil
	r.manager.RequestConnection(&x.lease, r.route, nil, -1, -1, x)
	synctest.Wait()
	return x
}

// change alters what x answers, and tells its stream.
func (x *fakeExchange) change(change func()) {
	x.mu.Lock()
	change()
	x.mu.Unlock()
	x.Wake()
	synctest.Wait()
}

func (x *fakeExchange) abort() { x.change(func() { x.aborted = context.Canceled }) }

func (x *fakeExchange) running() bool {
	synctest.Wait()
	return len(x.ended) == 0
}

func (x *fakeExchange) succeeds() {
	x.rig.Helper()
	x.rig.check((<-x.ended).Err)
}

// endsIn checks the error of x, and how long after its start that came.
func (x *fakeExchange) endsIn(want error, after time.Duration) Result {
	x.rig.Helper()
	result := <-x.ended
	if took := result.At.Sub(x.began); !errors.Is(result.Err, want) || took != after {
		x.rig.Fatalf("got %v after %v, want %v after %v", result.Err, took, want, after)
	}
	return result
}

func (x *fakeExchange) Leased(c *Connection) {
	x.Reused = x.lease.Reused()
	if x.hook == nil {
		x.Start(c)
		return
	}
	go func() {
		<-x.hook
		x.Start(c)
	}()
}

func (x *fakeExchange) LeaseFailed(_ fault.Phase, err error) { x.End(Result{Err: err}) }

func (x *fakeExchange) Aborted() error {
	if x.gate != nil {
		<-x.gate
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.aborted
}

func (x *fakeExchange) Peek() (p []byte, last bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.peeks++
	return x.unsent, !x.more
}

func (x *fakeExchange) Advance(n int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.unsent = x.unsent[n:]
}

func (x *fakeExchange) Paused() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.paused
}

func (x *fakeExchange) Data(p []byte) error {
	x.body = append(x.body, p...)
	return nil
}

func (*fakeExchange) RequestTrailer() field.List { return field.List{} }
func (*fakeExchange) Head(*codec.Response) error { return nil }
func (*fakeExchange) Space() []byte              { return nil }
func (x *fakeExchange) Answered(field.List)      { x.answered = true }
func (x *fakeExchange) End(result Result)        { x.ended <- result }
