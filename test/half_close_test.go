package test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// shouter switches protocol, reads to the end, and then answers in capitals.
func (e *env) shouter() *faulty.Server {
	return e.script(func(c *faulty.Conn) {
		c.Head()
		c.Send("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: shout\r\n\r\n")
		heard, _ := io.ReadAll(c)
		c.Send(strings.ToUpper(string(heard)))
	})
}

func TestAnUpgradedConnectionCanBeHalfClosed(t *testing.T) {
	over(t, http1, func(e *env) {
		_, body, err := e.client(Config{}).Open(&Request{URL: e.shouter().URL, Header: asynchttp.NewHeader("Connection", "Upgrade", "Upgrade", "shout")})
		e.check(err)
		conn := body.(interface {
			io.ReadWriteCloser
			CloseWrite() error
		})
		must(io.WriteString(conn, "hello"))
		e.check(conn.CloseWrite())
		equal(e, "the answer", string(must(io.ReadAll(conn))), "HELLO")
		e.check(conn.Close())
		equal(e, "CloseWrite after Close", conn.CloseWrite(), net.ErrClosed)
	})
}

func TestAHalfCloseThroughReverseProxyStillGetsItsAnswer(t *testing.T) {
	over(t, http1, func(e *env) {
		backend := must(url.Parse(e.shouter().URL))
		front := httptest.NewServer(&httputil.ReverseProxy{
			Transport: e.client(Config{}),
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(backend) },
		})
		defer front.Close()
		conn := must(net.Dial("tcp", front.Listener.Addr().String())).(*net.TCPConn)
		defer conn.Close()
		must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: front.test\r\nConnection: Upgrade\r\nUpgrade: shout\r\n\r\n"))
		in := bufio.NewReader(conn)
		equal(e, "StatusCode", must(http.ReadResponse(in, nil)).StatusCode, 101) //nolint:bodyclose // conn is its body
		must(io.WriteString(conn, "hello"))
		e.check(conn.CloseWrite())
		equal(e, "the answer", string(must(io.ReadAll(in))), "HELLO")
	})
}
