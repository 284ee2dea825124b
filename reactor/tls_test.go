package reactor

import (
	"crypto/tls"
	"net"
	"testing"
	"time"
)

// onTicket is a session cache that reports the last step of a TLS 1.2 handshake.
type onTicket func()

func (onTicket) Get(string) (*tls.ClientSessionState, bool) { return nil, false }
func (f onTicket) Put(string, *tls.ClientSessionState)      { f() }

func TestATurnThatOutlastsTheHandshakeWritesNothingInClear(t *testing.T) {
	server, client := testTLS()
	client.MaxVersion = tls.VersionTLS12
	onBothKinds(t, func(conn net.Conn) { echo(tls.Server(conn, server)) }, func(t *testing.T, s *Session) {
		client.ClientSessionCache = onTicket(func() {
			inTurn := make(chan struct{})
			go s.do(func() { close(inTurn); time.Sleep(30 * time.Millisecond) })
			<-inTurn
		})
		conn := NewConn(s)
		if _, _, err := conn.StartTLS(t.Context(), client); err != nil {
			t.Fatal(err)
		}
		checkEcho(t, conn, 100)
	})
}
