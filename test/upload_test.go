package test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

func TestAStreamedBodyArrivesWithOrWithoutALength(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		want := patterned(300000)
		for given, seen := range map[int64]int64{300000: 300000, 0: -1, -1: -1} {
			reader := iotest.DataErrReader(bytes.NewReader(want))
			saw := e.echoed(c, &Request{Method: "POST", URL: o.URL, BodyReader: reader, ContentLength: given})
			equal(e, "the body is intact", bytes.Equal(saw.Body, want), true)
			equal(e, "Content-Length", saw.ContentLength, seen)
		}
		equal(e, "an empty body", len(e.echoed(c, &Request{Method: "POST", URL: o.URL, BodyReader: oneShot(http.NoBody)}).Body), 0)
		equal(e, "connections", o.accepted.Load(), 1)
	})
}

func TestABadBodyReaderFailsItsRequestAndNeverLooksWhole(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(_ http.ResponseWriter, r *http.Request) {
			if body, err := io.ReadAll(r.Body); err == nil && r.Method == "POST" {
				e.Errorf("the server took %q for a whole body", body)
			}
		})
		c := e.client(Config{Logger: zap.NewNop()})
		post := func(length int64, parts ...io.Reader) *Future {
			return c.Execute(&Request{Method: "POST", URL: o.URL, BodyReader: io.MultiReader(parts...), ContentLength: length})
		}
		e.mentions(e.fails(post(5, strings.NewReader("four")), nil), "ContentLength")
		e.mentions(e.fails(post(3, strings.NewReader("four")), nil), "ContentLength")
		equal(e, "Phase", e.fails(post(0, strings.NewReader("four"), iotest.ErrReader(errMine)), errMine).Phase, asynchttp.PhaseSend)
		e.mentions(e.fails(post(0, readerFunc(func([]byte) (int, error) { panic("in Read") })), nil), "in Read")
		e.get(c, o.URL)
	})
}

func TestAServerThatDoesNotReadPausesTheBodyReader(t *testing.T) {
	over(t, all, func(e *env) {
		resume := make(chan int64, 1)
		o := e.serve(func(_ http.ResponseWriter, r *http.Request) {
			select {
			case n := <-resume:
				_, _ = io.CopyN(io.Discard, r.Body, n)
				<-r.Context().Done()
			case <-r.Context().Done():
			}
		})
		source := new(pattern)
		f := e.client(Config{}).Execute(&Request{Method: "POST", URL: o.URL, BodyReader: source})
		paused := source.stopsAt(e)
		atMost(e, "bytes read for a server that takes none", paused, inTransit)
		resume <- paused
		e.eventually("the upload resumes", func() bool { return source.offset.Load() > paused })
		f.Cancel()
		e.endsIn(f, context.Canceled)
	})
}

// narrowListener keeps the system from growing a socket's buffer, where bytes that
// the server has not read would look delivered.
type narrowListener struct{ net.Listener }

func (l narrowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		err = conn.(*net.TCPConn).SetReadBuffer(128 << 10)
	}
	return conn, err
}

func TestAnUploadThatTheServerTakesSlowlyDoesNotStall(t *testing.T) {
	const sips, sip = 12, 128 << 10 // all of it fits in the sender's socket buffer
	overAtOnce(t, seesDelivery, func(e *env) {
		o := e.serveOn(narrowListener{faulty.Listen(e, faulty.AnyPort)}, serverTLS(), func(_ http.ResponseWriter, r *http.Request) {
			for range sips {
				time.Sleep(must(time.ParseDuration(r.URL.RawQuery)))
				_, _ = io.CopyN(io.Discard, r.Body, sip)
			}
		})
		c := e.client(Config{})
		req := &Request{Method: "POST", URL: o.URL + "/?" + (roomy / 4).String(), Body: make([]byte, sips*sip), Timeouts: Timeouts{Stall: 2 * roomy}}
		e.succeeds(c.Execute(req))
	})
}

func TestTheResponseIsReadWhileTheBodyIsStillBeingSent(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			for word := make([]byte, 4); ; flush(w, string(word)) {
				if _, err := io.ReadFull(r.Body, word); err != nil {
					return
				}
			}
		})
		source, say := io.Pipe()
		heard := make(chan string, 8)
		f := e.client(Config{}).ExecuteWith(&Request{Method: "POST", URL: o.URL, BodyReader: source}, Handler{
			OnData: func(data []byte) error { heard <- string(data); return nil },
		})
		for _, word := range []string{"ping", "pong"} {
			must(io.WriteString(say, word))
			equal(e, "echo", receive(e, heard), word)
		}
		say.Close()
		e.succeeds(f)
	})
}

func TestAnEarlyReplyEndsAnUpload(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close")
			http.Error(w, "too large", http.StatusRequestEntityTooLarge)
		})
		c := e.client(Config{})
		for _, req := range []Request{{Body: make([]byte, 16<<20)}, {BodyReader: new(pattern)}, {BodyReader: e.blocked()}} {
			req.Method, req.URL = "POST", o.URL
			resp := e.succeeds(c.Execute(&req))
			equal(e, "StatusCode", resp.StatusCode, 413)
			equal(e, "body", string(resp.Body), "too large\n")
		}
	})
}

func TestAnEarlyReplyIsNotLostToTheCloseBehindIt(t *testing.T) {
	over(t, http1, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			c.Head()
			c.Send("HTTP/1.1 413 Content Too Large\r\n" + okLength)
			c.Drop()
		})
		c, body := e.client(Config{}), make([]byte, 16<<20)
		for range 20 {
			equal(e, "StatusCode", e.succeeds(c.Execute(&Request{Method: "POST", URL: s.URL, Body: body})).StatusCode, 413)
		}
	})
}

func TestAConnectionWithABodyUnsentIsNotReused(t *testing.T) {
	over(t, http1, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			c.Head()
			c.Send("HTTP/1.1 401 Unauthorized\r\n" + okLength)
			c.Drain()
		})
		c := e.client(Config{})
		for _, req := range []Request{{BodyReader: e.blocked()}, {Body: []byte("body"), Header: expectContinue}} {
			req.Method, req.URL = "POST", s.URL
			equal(e, "StatusCode", e.succeeds(c.Execute(&req)).StatusCode, 401)
			e.eventually("the client closes", func() bool { return s.Open() == 0 })
		}
	})
}

var expectContinue = asynchttp.NewHeader("Expect", "100-continue")

func TestExpectSendsTheBodyOnlyWhenItIsWanted(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		saw := e.echoed(c, &Request{Method: "PUT", URL: o.URL, Header: expectContinue, Body: []byte("body")})
		equal(e, "body", string(saw.Body), "body")

		source := new(pattern)
		resp := e.succeeds(c.Execute(&Request{Method: "PUT", URL: o.URL + "/status?n=401", Header: expectContinue, BodyReader: source}))
		equal(e, "StatusCode", resp.StatusCode, 401)
		equal(e, "bytes read of a refused body", source.offset.Load(), 0)
	})
}

func TestARedirectRightBehindA100IsHandedBackIfTheBodyCannotBeReplayed(t *testing.T) {
	over(t, http1, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			c.Head()
			c.Send("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 307 Moved\r\nLocation: /next\r\n" + okLength)
			c.Drain()
		})
		req := &Request{Method: "PUT", URL: s.URL, Header: expectContinue, BodyReader: oneShot(strings.NewReader("body"))}
		equal(e, "StatusCode", e.succeeds(e.client(Config{}).Execute(req)).StatusCode, 307)
	})
}

func TestExpectSendsTheBodyAfterASecondOfSilence(t *testing.T) {
	over(t, http1, func(e *env) {
		s, start := e.script(faulty.Reply(okReply)), time.Now()
		e.succeeds(e.client(Config{}).Execute(&Request{Method: "PUT", URL: s.URL, Header: expectContinue, Body: []byte("body")}))
		equal(e, "it waited a second", time.Since(start) >= time.Second, true)
	})
}

// file is a seekable body that counts its closes, and cannot be read after one.
type file struct {
	io.ReadSeeker
	closes atomic.Int32
}

func newFile(text string) *file { return &file{ReadSeeker: strings.NewReader(text)} }

func (f *file) Read(p []byte) (int, error) {
	if f.closes.Load() > 0 {
		return 0, io.ErrClosedPipe
	}
	return f.ReadSeeker.Read(p)
}

func (f *file) Close() error {
	f.closes.Add(1)
	return nil
}

func TestABodyReaderIsReplayedFromItsStartingOffset(t *testing.T) {
	over(t, all, func(e *env) {
		body := newFile("skip:body")
		must(body.Seek(5, io.SeekStart))
		url := e.serve(site).URL + redirect(307, redirect(308, "/"))
		equal(e, "body", string(e.echoed(e.client(Config{}), &Request{Method: "POST", URL: url, BodyReader: body}).Body), "body")
		equal(e, "closes", body.closes.Load(), 1)
	})
}

func TestABodyReaderIsClosedOnceOnEveryPath(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		full, closed := e.client(Config{Pool: oneAtATime}), e.client(Config{})
		e.occupy(full, o)
		e.check(closed.Close())
		cancelled, cancel := context.WithCancel(e.Context())
		cancel()

		for name, path := range map[string]struct {
			client *Client
			req    Request
		}{
			"success":           {c, Request{URL: o.URL}},
			"dropped by a 303":  {c, Request{URL: o.URL + redirect(303, "/")}},
			"never wanted":      {c, Request{URL: o.URL + "/status?n=401", Header: expectContinue}},
			"invalid URL":       {c, Request{URL: "nonsense"}},
			"both bodies":       {c, Request{URL: o.URL, Body: []byte("x")}},
			"wrong length":      {c, Request{URL: o.URL, ContentLength: 99}},
			"refused":           {c, Request{URL: e.scheme() + "://" + faulty.Refusing(e, faulty.AnyPort)}},
			"timeout":           {c, Request{URL: o.URL + "/hang", Timeouts: Timeouts{Head: time.Millisecond}}},
			"cancelled":         {c, Request{URL: o.URL, Context: cancelled}},
			"timeout in queue":  {full, Request{URL: o.URL, Timeouts: Timeouts{Lease: time.Millisecond}}},
			"the client closed": {closed, Request{URL: o.URL}},
		} {
			body := newFile("body")
			path.req.Method, path.req.BodyReader = "POST", body
			receive(e, path.client.Execute(&path.req).Done())
			e.eventually(name+": the body is closed", func() bool { return body.closes.Load() > 0 })
			defer func() { equal(e, name+": closes", body.closes.Load(), 1) }()
		}
	})
}

func TestCancelClosesABodyReaderWhoseReadIsBlocked(t *testing.T) {
	over(t, all, func(e *env) {
		source, sink := io.Pipe()
		f := e.client(Config{}).Execute(&Request{Method: "POST", URL: e.serve(site).URL, BodyReader: source})
		must(sink.Write([]byte("x")))
		f.Cancel()
		e.endsIn(f, context.Canceled)
		e.eventually("the pipe is closed", func() bool {
			_, err := sink.Write([]byte("x"))
			return err != nil
		})
	})
}
