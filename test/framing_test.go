package test

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

const (
	statusOK    = "HTTP/1.1 200 OK\r\n"
	chunkedHead = statusOK + "Transfer-Encoding: chunked\r\n\r\n"
	okLength    = "Content-Length: 2\r\n\r\nok"
	okChunks    = "2\r\nok\r\n0\r\n\r\n"
)

var accepted = map[string]struct {
	method, reply string
	body          string
	field         string // the value of X-A
	trailer       string // the value of X-Sum
	spent         bool   // the connection must not be used again
}{
	"bare LF":               {reply: "HTTP/1.1 200 OK\nX-A: 1\nContent-Length: 2\n\nok", body: "ok", field: "1"},
	"no reason":             {reply: "HTTP/1.1 200\r\n" + okLength, body: "ok"},
	"folded field":          {reply: statusOK + "X-A: 1\r\n \t 2\r\n" + okLength, body: "ok", field: "1 2"},
	"space before a colon":  {reply: statusOK + "X-A : 1\r\n" + okLength, body: "ok", field: "1"},
	"20 KiB field":          {reply: statusOK + "X-A: " + longValue + "\r\n" + okLength, body: "ok", field: longValue},
	"equal lengths":         {reply: statusOK + "Content-Length: 2\r\n" + okLength, body: "ok"},
	"chunked beats length":  {reply: statusOK + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n" + okChunks, body: "ok", spent: true},
	"chunked twice":         {reply: statusOK + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n" + okChunks, body: "ok", spent: true},
	"identity":              {reply: statusOK + "Transfer-Encoding: identity\r\n" + okLength, body: "ok", spent: true},
	"identity and chunked":  {reply: statusOK + "Transfer-Encoding: identity, chunked\r\n\r\n" + okChunks, body: "ok", spent: true},
	"100":                   {reply: "HTTP/1.1 100 Continue\r\n\r\n" + okReply, body: "ok"},
	"102 and 103":           {reply: "HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nX-A: 1\r\n\r\n" + okReply, body: "ok"},
	"length after HEAD":     {method: "HEAD", reply: statusOK + "Content-Length: 99\r\n\r\n"},
	"chunked after HEAD":    {method: "HEAD", reply: chunkedHead},
	"length on a 304":       {reply: "HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n"},
	"204":                   {reply: "HTTP/1.1 204 No Content\r\n\r\n"},
	"HTTP/1.0":              {reply: "HTTP/1.0 200 OK\r\n" + okLength, body: "ok", spent: true},
	"HTTP/1.0 kept alive":   {reply: "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + okLength, body: "ok"},
	"Connection: close":     {reply: statusOK + "Connection: x, Close\r\n" + okLength, body: "ok", spent: true},
	"empty gzip":            {reply: statusOK + "Content-Encoding: gzip\r\nContent-Length: 0\r\n\r\n"},
	"empty chunked gzip":    {reply: statusOK + "Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"},
	"gzip on a 204":         {reply: "HTTP/1.1 204 No Content\r\nContent-Encoding: gzip\r\n\r\n"},
	"gzip after HEAD":       {method: "HEAD", reply: statusOK + "Content-Encoding: gzip\r\nContent-Length: 99\r\n\r\n"},
	"chunks with a trailer": {reply: chunkedHead + "2  \r\nok\r\nA;x=y\r\n0123456789\r\n0\r\nX-Sum: 1\r\n\r\n", body: "ok0123456789", trailer: "1"},
}

var longValue = strings.Repeat("v", 20<<10)

func TestEveryFramingIsReadWholeAndByteByByte(t *testing.T) {
	over(t, http1, func(e *env) {
		c := e.client(Config{})
		for name, want := range accepted {
			e.run(name, func(e *env) {
				s := e.script(func(c *faulty.Conn) {
					for {
						if req, _ := c.Request(); req.URL.Path == "/slow" {
							c.Trickle(want.reply)
						} else {
							c.Send(want.reply)
						}
					}
				})
				for _, path := range []string{"/", "/slow"} {
					resp := e.succeeds(c.Execute(&Request{Method: want.method, URL: s.URL + path}))
					equal(e, "Proto", resp.Proto, want.reply[:len("HTTP/1.1")])
					equal(e, "body", string(resp.Body), want.body)
					equal(e, "field", resp.Header.Get("X-A"), want.field)
					equal(e, "trailer", resp.Trailer.Get("X-Sum"), want.trailer)
				}
				equal(e, "the connection was replaced", s.Accepted() == 2, want.spent)
			})
		}
	})
}

func TestBadFramingIsAProtocolErrorAndEndsTheConnection(t *testing.T) {
	over(t, http1, func(e *env) {
		c := e.client(Config{})
		for name, reply := range map[string]string{
			"not HTTP":            "SSH-2.0-OpenSSH_9.6\r\n\r\n",
			"short status":        "HTTP/1.1 20 OK\r\n" + okLength,
			"different lengths":   statusOK + "Content-Length: 3\r\n" + okLength,
			"another coding":      statusOK + "Transfer-Encoding: gzip, chunked\r\n\r\n" + okChunks,
			"plus sign":           statusOK + "Content-Length: +2\r\n\r\nok",
			"minus sign":          statusOK + "Content-Length: -2\r\n\r\nok",
			"not a number":        statusOK + "Content-Length: 0x2\r\n\r\nok",
			"length overflows":    statusOK + "Content-Length: 18446744073709551618\r\n\r\nok",
			"bad chunk size":      chunkedHead + "zz\r\nok\r\n0\r\n\r\n",
			"chunk size overflow": chunkedHead + "10000000000000002\r\nok\r\n0\r\n\r\n",
			"chunk runs over":     chunkedHead + "2\r\nokay\r\n0\r\n\r\n",
		} {
			e.run(name, func(e *env) {
				s := e.script(faulty.Reply(reply))
				equal(e, "Sent", e.fails(c.Execute(&Request{URL: s.URL}), asynchttp.ErrProtocol).Sent, true)
				e.eventually("the client closes", func() bool { return s.Open() == 0 })
				equal(e, "connections", s.Accepted(), 1)
			})
		}
	})
}

func TestACutOffResponseIsNeverASuccess(t *testing.T) {
	over(t, http1, func(e *env) {
		c := e.client(Config{})
		for _, whole := range []string{okReply, chunkedHead + "2\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n"} {
			s := e.script(func(c *faulty.Conn) {
				c.Request()
				c.Send(whole[:c.Number-1])
			})
			headSize := strings.Index(whole, "\r\n\r\n") + 4
			for size := range len(whole) {
				failure := e.fails(c.Execute(&Request{URL: s.URL}), nil)
				if size < headSize {
					e.failedIn(failure, asynchttp.PhaseHead, true)
					equal(e, "a Response without a head", failure.Response, nil)
				} else {
					e.failedIn(e.failure(failure, io.ErrUnexpectedEOF), asynchttp.PhaseBody, true)
					equal(e, "StatusCode", failure.Response.StatusCode, 200)
				}
			}
		}
	})
}

func TestABodyWithNoLengthRunsToTheClose(t *testing.T) {
	over(t, http1, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			c.Request()
			c.Send(statusOK + "\r\nall of it")
		})
		c := e.client(Config{})
		equal(e, "body", string(e.get(c, s.URL).Body), "all of it")
		equal(e, "Idle", c.Stats().Idle, 0)
	})
}

func TestAResetInPlaceOfTheCloseIsAnError(t *testing.T) {
	over(t, http1, func(e *env) {
		headRead := make(chan struct{})
		s := e.script(func(c *faulty.Conn) {
			c.Request()
			c.Send(statusOK + "\r\nsome of it")
			c.Await(headRead)
			c.Reset()
		})
		f := e.client(Config{}).ExecuteWith(&Request{URL: s.URL}, Handler{OnHead: func(*Response) error {
			close(headRead)
			return nil
		}})
		e.failedIn(e.fails(f, syscall.ECONNRESET), asynchttp.PhaseBody, true)
	})
}

func TestAWholeResponseNeedsNoCloseNotify(t *testing.T) {
	over(t, http1, func(e *env) {
		for _, reply := range []string{okReply, chunkedHead + okChunks} {
			s := e.script(func(c *faulty.Conn) {
				c.Request()
				c.Send(reply)
				c.Drop()
			})
			equal(e, "body", string(e.get(e.client(Config{}), s.URL).Body), "ok")
		}
	})
}

func TestBytesAfterAResponseNeverAnswerTheNextRequest(t *testing.T) {
	over(t, http1, func(e *env) {
		s := e.script(faulty.Reply(okReply + statusOK + "Content-Length: 5\r\n\r\nstray"))
		c := e.client(Config{})
		for range 3 {
			equal(e, "body", string(e.get(c, s.URL).Body), "ok")
		}
		equal(e, "connections", s.Accepted(), 3)
	})
}

func TestARequestThatSaysCloseEndsItsConnection(t *testing.T) {
	over(t, http1, func(e *env) {
		s, c := e.script(faulty.Reply(okReply)), e.client(Config{})
		e.succeeds(c.Execute(&Request{URL: s.URL, Header: asynchttp.NewHeader("Connection", "close")}))
		e.eventually("the client closes", func() bool { return s.Open() == 0 })
	})
}
