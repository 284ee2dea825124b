package peers

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestReverseProxyPassesAHalfCloseOnAfterA101(t *testing.T) {
	for _, d := range []dialect{plainHTTP1, tlsHTTP1, tlsHTTP2} {
		t.Run(d.name, func(t *testing.T) {
			// The backend answers only once it has read to the end.
			g := newGateway(t, d.serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				conn, buffered, err := http.NewResponseController(w).Hijack()
				if err != nil {
					t.Error(err)
					return
				}
				defer conn.Close()
				_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
				all, _ := io.ReadAll(buffered)
				_, _ = conn.Write(all)
			}), func(s *http.Server) { s.Protocols.SetHTTP1(true) }))

			conn, err := net.Dial("tcp", strings.TrimPrefix(g.url, "http://"))
			check(t, err)
			defer conn.Close()
			check(t, conn.SetDeadline(time.Now().Add(patience)))
			_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			check(t, err)
			in := bufio.NewReader(conn)
			resp, err := http.ReadResponse(in, nil)
			check(t, err)
			defer resp.Body.Close()
			equal(t, "the status", resp.StatusCode, http.StatusSwitchingProtocols)

			sent := noise(1 << 20)
			_, err = conn.Write(sent)
			check(t, err)
			check(t, conn.(*net.TCPConn).CloseWrite())
			answer, err := io.ReadAll(in)
			check(t, err)
			sameBytes(t, "the answer", answer, sent)
		})
	}
}
