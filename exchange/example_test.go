package exchange_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/asynchttp/asynchttp/exchange"
)

// printer is a Receiver that prints its response.
type printer struct {
	x    *exchange.Exchange
	done chan struct{}
}

func (p *printer) Head(head *exchange.Head) error { fmt.Println(head.Status); return nil }
func (p *printer) Space() []byte                  { return nil }
func (p *printer) Data(b []byte) error            { fmt.Printf("%s\n", b); return nil }
func (p *printer) Paused() bool                   { return false }

func (p *printer) End(result *exchange.Result) {
	fmt.Println("error:", cmp.Or(p.x.Settle(), result.Err))
	p.x.Finish()
	close(p.done)
}

// A chain of one stock layer and one of your own, over any RoundTripper.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusFound)
			return
		}
		fmt.Fprint(w, "hello, ", r.Header.Get("X-Name"))
	}))
	defer server.Close()

	named := func(next exchange.Sender) exchange.Sender {
		return exchange.SenderFunc(func(req *exchange.Request, to exchange.Receiver) {
			fmt.Println("sending to", req.URL.Target)
			req = new(*req)
			req.Header.Set("X-Name", "layer")
			next.Send(req, to)
		})
	}
	chain := exchange.Chain([]exchange.Layer{exchange.Redirects(nil), named}, exchange.Transport(server.Client().Transport, exchange.Timeouts{}))

	group := exchange.NewGroup(nil)
	defer group.Close(func() {})
	x := group.New(context.Background())
	x.Request.Method, x.Request.Policy = "GET", &exchange.Policy{MaxRedirects: 5}
	if err := cmp.Or(x.Request.SetURL(server.URL+"/old"), x.Start(exchange.Watched, time.Minute)); err != nil {
		log.Panic(err)
	}
	p := &printer{x, make(chan struct{})}
	chain.Send(&x.Request, p)
	<-p.done
	// Output:
	// sending to /old
	// sending to /new
	// 200
	// hello, layer
	// error: <nil>
}
