package reactor

import (
	"bytes"
	"crypto/tls"
	"math/rand/v2"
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

func TestRecordsAreReadWholeHoweverTheyAreCut(t *testing.T) {
	server, client := testTLS()
	sent := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{2}).Read(sent)
	onBothKinds(t, func(conn net.Conn) {
		random := rand.New(rand.NewPCG(1, 2))
		secured := tls.Server(&shredder{Conn: conn, random: random}, server)
		for rest := sent; len(rest) > 0; {
			n, err := secured.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(15)))])
			if err != nil {
				return
			}
			rest = rest[n:]
		}
		_, _ = secured.Read(make([]byte, 1)) // no close comes to the reader's rescue
	}, func(t *testing.T, s *Session) {
		conn, _, err := NewConn(s).StartTLS(t.Context(), client)
		if err != nil {
			t.Fatal(err)
		}
		random, got := rand.New(rand.NewPCG(3, 4)), make([]byte, len(sent))
		for at := 0; at < len(got); {
			n, err := conn.Read(got[at:min(len(got), at+1+random.IntN(1<<random.IntN(15)))])
			if err != nil {
				t.Fatal(err)
			}
			at += n
		}
		if !bytes.Equal(got, sent) {
			t.Error("the bytes differ")
		}
	})
}

// shredder writes in small pieces.
type shredder struct {
	net.Conn
	random *rand.Rand
}

func (s *shredder) Write(p []byte) (sent int, err error) {
	for sent < len(p) && err == nil {
		var n int
		n, err = s.Conn.Write(p[sent:min(len(p), sent+1+s.random.IntN(1<<s.random.IntN(12)))])
		sent += n
	}
	return sent, err
}
