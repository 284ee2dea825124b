package test

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"sync"
	"testing"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// acceptsEarly starts a server that answers a request's head with a whole
// success, which over HTTP/1.1 is reply. Then it calls then, and reports the body
// that it gets.
func (e *env) acceptsEarly(reply string, then func(*faulty.Conn)) (url string, body <-chan []byte) {
	got := make(chan []byte, 1)
	if !e.http2 {
		return e.script(func(c *faulty.Conn) {
			req := c.Head()
			c.Send(reply)
			then(c)
			body, _ := io.ReadAll(req.Body)
			got <- body
		}).URL, got
	}
	return h2FirstScript(e, func(p *h2Peer) {
		p.reply(p.request(), "ok")
		then(p.Conn)
		var body []byte
		report := sync.OnceFunc(func() { got <- body })
		defer report()
		for {
			switch f := h2Next[http2.Frame](p).(type) {
			case *http2.RSTStreamFrame:
				return
			case *http2.DataFrame:
				body = append(body, f.Data()...)
				if f.StreamEnded() {
					report()
					p.serve()
				}
				p.step(p.WriteWindowUpdate(0, f.Length))
				p.step(p.WriteWindowUpdate(f.StreamID, f.Length))
			}
		}
	}).URL, got
}

func readAtOnce(*faulty.Conn) {}

// beyondBuffers is more than can be sent to a server that does not read: its
// window, or what the system holds between two loopback sockets.
func (e *env) beyondBuffers() int {
	if e.http2 {
		return 256 << 10
	}
	return len(largeUpload())
}

var largeUpload = sync.OnceValue(func() []byte { return patterned(6 << 20) })

// seesDelivery reports whether the client can tell that bytes still wait in its
// socket's buffer. Only Linux and macOS say, but HTTP/2 has windows.
func seesDelivery(tr transport) bool {
	return tr.http2 || runtime.GOOS == "linux" || runtime.GOOS == "darwin"
}

// uploadSizes returns one that the system cannot hold and, if the client sees
// what becomes of it, one that fits in its socket's buffer.
func (e *env) uploadSizes() []int {
	if seesDelivery(e.transport) {
		return []int{e.beyondBuffers(), 1 << 20}
	}
	return []int{e.beyondBuffers()}
}

func TestAnUploadGoesOnAfterAnEarlySuccess(t *testing.T) {
	over(t, all, func(e *env) {
		want := largeUpload()[:e.beyondBuffers()]
		for _, req := range []Request{{Body: want}, {BodyReader: oneShot(bytes.NewReader(want))}, {Body: want, Header: expectContinue}} {
			url, got := e.acceptsEarly(okReply, readAtOnce)
			req.Method, req.URL = "PUT", url
			equal(e, "reply", string(e.succeeds(e.client(Config{}).Execute(&req)).Body), "ok")
			equal(e, "the upload is whole", bytes.Equal(receive(e, got), want), true)
		}
	})
}

func TestAnUploadGoesOnHoweverTheEarlySuccessEnds(t *testing.T) {
	want := largeUpload()
	halfClose := func(c *faulty.Conn) { _ = c.Conn.(interface{ CloseWrite() error }).CloseWrite() }
	over(t, http1, func(e *env) {
		for name, tc := range map[string]struct {
			reply string
			then  func(*faulty.Conn)
		}{
			"Connection: close": {statusOK + "Connection: close\r\n" + okLength, readAtOnce},
			"HTTP/1.0":          {"HTTP/1.0 200 OK\r\n" + okLength, readAtOnce},
			"at a half-close":   {statusOK + "\r\nok", halfClose},
			"then a half-close": {okReply, halfClose},
			"then stray bytes":  {okReply, func(c *faulty.Conn) { c.Trickle("\r\nstray") }},
		} {
			url, got := e.acceptsEarly(tc.reply, tc.then)
			e.succeeds(e.client(Config{}).Execute(&Request{Method: "PUT", URL: url, Body: want}))
			equal(e, name+": the upload is whole", bytes.Equal(receive(e, got), want), true)
		}
	})
}

func TestAnEarlySuccessWaitsForAServerThatPauses(t *testing.T) {
	over(t, all, func(e *env) {
		for _, size := range e.uploadSizes() {
			resume := make(chan struct{})
			url, got := e.acceptsEarly(okReply, func(c *faulty.Conn) { c.Await(resume) })
			c := e.client(Config{})
			f := c.Execute(&Request{Method: "PUT", URL: url, Body: make([]byte, size)})
			for range 10 {
				never(e, "the request is over", f.Done())
			}
			close(resume)
			e.succeeds(f)
			e.check(c.Close())
			equal(e, "bytes uploaded", len(receive(e, got)), size)
		}
	})
}

func TestAnEarlySuccessWaitsForASlowBodyReader(t *testing.T) {
	over(t, all, func(e *env) {
		url, got := e.acceptsEarly(okReply, readAtOnce)
		source, sink := io.Pipe()
		f := e.client(Config{}).Execute(&Request{Method: "PUT", URL: url, BodyReader: source})
		for _, part := range []string{"bo", "dy"} {
			must(io.WriteString(sink, part))
			never(e, "the request is over", f.Done())
		}
		e.check(sink.Close())
		e.succeeds(f)
		equal(e, "body", string(receive(e, got)), "body")
	})
}

func TestCuttingAnUploadAfterAnEarlySuccessIsAnErrorWithTheResponse(t *testing.T) {
	overAtOnce(t, all, func(e *env) {
		var futures []*Future
		requests := []Request{{BodyReader: e.blocked()}}
		for _, size := range e.uploadSizes() {
			requests = append(requests, Request{Body: make([]byte, size)})
		}
		for _, req := range requests {
			req.URL, _ = e.acceptsEarly(okReply, (*faulty.Conn).Hang)
			req.Method, req.Timeouts.Stall = "PUT", 2*roomy
			futures = append(futures, e.client(Config{}).Execute(&req))
		}
		for _, f := range futures {
			equal(e, "StatusCode", e.fails(f, asynchttp.ErrStallTimeout).Response.StatusCode, 200)
		}

		url, _ := e.acceptsEarly(okReply, (*faulty.Conn).Hang)
		replied := make(chan struct{})
		f := e.client(Config{}).ExecuteWith(&Request{Method: "PUT", URL: url, BodyReader: new(pattern)}, Handler{
			OnData: func([]byte) error { close(replied); return nil },
		})
		receive(e, replied)
		f.Cancel()
		e.endsIn(f, context.Canceled)
	})
}

func TestAnEarlySuccessStandsIfTheServerCloses(t *testing.T) {
	over(t, all, func(e *env) {
		for _, end := range []func(*faulty.Conn){func(c *faulty.Conn) { c.Close() }, (*faulty.Conn).Reset} {
			for _, req := range []Request{{BodyReader: e.blocked()}, {BodyReader: new(pattern)}, {Body: make([]byte, 1<<20)}} {
				replied := make(chan struct{})
				req.URL, _ = e.acceptsEarly(okReply, func(c *faulty.Conn) { c.Await(replied); end(c) })
				req.Method, req.Timeouts.Stall = "PUT", -1
				e.succeeds(e.client(Config{}).ExecuteWith(&req, Handler{OnData: func([]byte) error { close(replied); return nil }}))
			}
		}
	})
}

func TestClosingOpensReaderEndsTheLoanOfTheBody(t *testing.T) {
	over(t, all, func(e *env) {
		for _, streamed := range []bool{false, true} {
			replied := make(chan struct{})
			url, got := e.acceptsEarly(okReply, func(c *faulty.Conn) { c.Await(replied) })
			c, body := e.client(Config{}), make([]byte, e.beyondBuffers())
			req := &Request{Method: "PUT", URL: url, Body: body}
			if streamed {
				req = &Request{Method: "PUT", URL: url, BodyReader: bytes.NewReader(body), ContentLength: int64(len(body))}
			}
			_, reader, err := c.Open(req)
			e.check(err)
			must(io.ReadFull(reader, make([]byte, len("ok"))))
			close(replied)
			e.check(reader.Close())
			equal(e, "Leased", c.Stats().Leased, 0)
			body[len(body)-1] = 1
			equal(e, "the server got the reused buffer", bytes.Contains(receive(e, got), []byte{1}), false)
		}
	})
}
