package test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynchttp/asynchttp"
)

// These tests run on synctest's clock, since they race a wait of the client's own
// that is too short for a loaded machine. That rules out real sockets.

func inBubble(t *testing.T, test func(*env)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(&env{T: t, transport: transports[0]}) })
}

// behindProxy returns a client whose forwarding proxy answers "ok". If closesAfter
// is positive, the proxy closes that long after each reply, without saying so.
func (e *env) behindProxy(closesAfter time.Duration) *Client {
	var serving sync.WaitGroup
	e.Cleanup(serving.Wait)
	return e.client(Config{Proxy: fixedProxy("http://proxy.test"), Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		serving.Go(func() {
			defer theirs.Close()
			for in := bufio.NewReader(theirs); ; {
				req, err := http.ReadRequest(in)
				if err != nil {
					return
				}
				_, _ = io.Copy(io.Discard, req.Body)
				_, _ = io.WriteString(theirs, okReply)
				if closesAfter > 0 {
					time.Sleep(closesAfter)
					return
				}
			}
		})
		return ours, nil
	}})
}

func TestAProxyThatClosesUnannouncedLosesNoRequest(t *testing.T) {
	inBubble(t, func(e *env) {
		c := e.behindProxy(99 * time.Millisecond)
		for _, method := range []string{"POST", "PUT", "POST", "PUT"} {
			e.succeeds(c.Execute(&Request{Method: method, URL: "http://behind.invalid/", BodyReader: oneShot(strings.NewReader("once"))}))
		}
	})
}

func TestARequestThatWaitsOnAProxyKeepsMostOfItsTime(t *testing.T) {
	const short = 90 * time.Millisecond // less than the full wait
	inBubble(t, func(e *env) {
		for _, limits := range []Timeouts{{Attempt: short}, {Total: short}, {}} {
			c, ctx := e.behindProxy(0), e.Context()
			e.get(c, "http://behind.invalid/")
			if limits == (Timeouts{}) {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, short)
				e.Cleanup(cancel)
			}
			resp := e.succeeds(c.Execute(&Request{Context: ctx, Method: "POST", URL: "http://behind.invalid/", Timeouts: limits}))
			equal(e, "the wait", resp.Timing.Total, short/10)
		}
	})
}

func TestARequestThatWaitsOnAProxyIsCancelledUnsent(t *testing.T) {
	inBubble(t, func(e *env) {
		c := e.behindProxy(0)
		e.get(c, "http://behind.invalid/")
		f := c.Execute(&Request{Method: "POST", URL: "http://behind.invalid/"})
		synctest.Wait()
		equal(e, "Cancel", f.Cancel(), true)
		equal(e, "Sent", e.fails(f, context.Canceled).Sent, false)
	})
}

func TestAProgramsOwnTestsMayUseAClientInEachBubble(t *testing.T) {
	for range 3 {
		synctest.Test(t, func(t *testing.T) {
			e := &env{T: t, transport: transports[0]}
			c := e.client(Config{Timeouts: Timeouts{Total: time.Minute}, Origins: origins{"*": {Transport: hookedTransport(func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			})}}})
			_, err := c.Do(t.Context(), &Request{URL: "http://a.test/"})
			e.matches(err, asynchttp.ErrTotalTimeout)
		})
	}
}
