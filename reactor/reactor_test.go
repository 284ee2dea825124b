package reactor

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/asynchttp/asynchttp/internal/clock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type turnFunc func(clock.Time)

func (f turnFunc) Turn(now clock.Time) { f(now) }

// serve runs handle on each connection to a new loopback listener.
func serve(t *testing.T, handle func(net.Conn)) netip.AddrPort {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { defer conn.Close(); handle(conn) }()
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func newReactor(t *testing.T) *Reactor {
	r := New(Config{Workers: 4})
	t.Cleanup(r.Close)
	return r
}

func connect(r *Reactor, addr netip.AddrPort) (s *Session, err error) {
	done := make(chan struct{})
	r.Connect(addr, func(made *Session, failure error) { s, err = made, failure; close(done) })
	<-done
	return s, err
}

func adopt(r *Reactor, addr netip.AddrPort) (*Session, error) {
	conn, err := net.Dial("tcp", addr.String())
	if err != nil {
		return nil, err
	}
	return r.Adopt(conn)
}

// onBothKinds runs test on a session of each kind, connected to handle.
func onBothKinds(t *testing.T, handle func(net.Conn), test func(*testing.T, *Session)) {
	for name, open := range map[string]func(*Reactor, netip.AddrPort) (*Session, error){"socket": connect, "portable": adopt} {
		t.Run(name, func(t *testing.T) {
			s, err := open(newReactor(t), serve(t, handle))
			if err != nil {
				t.Fatal(err)
			}
			test(t, s)
		})
	}
}

// checkEcho writes more than any system buffers, while it reads it back.
func checkEcho(t *testing.T, conn *Conn, size int) {
	t.Helper()
	sent := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(sent)
	wrote := make(chan error, 1)
	go func() { _, err := conn.Write(sent); wrote <- err }()
	got := make([]byte, size)
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("the echo differs; read error: %v", err)
	}
	if err := <-wrote; err != nil {
		t.Error(err)
	}
}

func testTLS() (server, client *tls.Config) {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	client = s.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	client.ServerName = "example.com"
	return s.TLS, client
}

func TestBytesArriveWholeAndInOrder(t *testing.T) {
	onBothKinds(t, echo, func(t *testing.T, s *Session) { checkEcho(t, NewConn(s), 12<<20) })
}

func TestTLSWorksInsideTLS(t *testing.T) {
	server, client := testTLS()
	onBothKinds(t, func(conn net.Conn) { echo(tls.Server(tls.Server(conn, server), server)) }, func(t *testing.T, s *Session) {
		conn := NewConn(s)
		for range 2 {
			if _, _, err := conn.StartTLS(context.Background(), client); err != nil {
				t.Fatal(err)
			}
		}
		checkEcho(t, conn, 8<<20)
	})
}

// trickle gives one byte at a time, with ErrWouldBlock between them once it is on.
type trickle struct {
	net.Conn
	on, blocked bool
}

func (c *trickle) Read(p []byte) (int, error) {
	if c.blocked = c.on && !c.blocked; c.blocked {
		return 0, ErrWouldBlock
	}
	return c.Conn.Read(p[:1])
}

// Records are handled in turns only because of this, which Go does not document.
func TestCryptoTLSResumesAReadAfterErrWouldBlockAtEveryOffset(t *testing.T) {
	server, client := testTLS()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		addr := serve(t, func(conn net.Conn) {
			secured := tls.Server(conn, server)
			_, _ = secured.Write([]byte("resumable"))
			secured.Close()
		})
		raw, err := net.Dial("tcp", addr.String())
		if err != nil {
			t.Fatal(err)
		}
		defer raw.Close()
		config, under := client.Clone(), &trickle{Conn: raw}
		config.MaxVersion = version
		conn := tls.Client(under, config)
		if err := conn.Handshake(); err != nil {
			t.Fatal(err)
		}
		under.on = true
		var got []byte
		blocks := 0
		for ; blocks < 10_000; blocks++ {
			part, readErr := io.ReadAll(conn)
			if got, err = append(got, part...), readErr; !errors.Is(err, ErrWouldBlock) {
				break
			}
		}
		if string(got) != "resumable" || err != nil || blocks < len(got) {
			t.Errorf("version %x: got %q and %v after %d blocked reads", version, got, err, blocks)
		}
	}
}

func TestACloseThatComesWithTheLastBytesIsSeen(t *testing.T) {
	onBothKinds(t, func(conn net.Conn) { _, _ = conn.Write([]byte("bye")) }, func(t *testing.T, s *Session) {
		if got, err := io.ReadAll(NewConn(s)); string(got) != "bye" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAResetIsNotAnOrderlyClose(t *testing.T) {
	reset := func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.(*net.TCPConn).SetLinger(0)
	}
	onBothKinds(t, reset, func(t *testing.T, s *Session) {
		conn := NewConn(s)
		var err error
		for i := 0; err == nil && i < 1000; i++ { // the write takes the error that the system reports once
			_, err = conn.Write(make([]byte, 1<<20))
		}
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("got %v", err)
		}
	})
}

func TestARefusedConnectReportsItsCause(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	if _, err := connect(newReactor(t), listener.Addr().(*net.TCPAddr).AddrPort()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}

func TestWakeAtKeepsTheEarliestDeadline(t *testing.T) {
	onBothKinds(t, echo, func(_ *testing.T, s *Session) {
		deadline := clock.Now().Deadline(20 * time.Millisecond)
		reached := make(chan struct{})
		signal := sync.OnceFunc(func() { close(reached) })
		s.Attach(turnFunc(func(now clock.Time) {
			if now >= deadline {
				signal()
				return
			}
			s.WakeAt(now.Deadline(time.Hour))
			s.WakeAt(deadline)
			s.WakeAt(now.Deadline(time.Hour))
		}))
		<-reached
	})
}

func TestOneLongWriteKeepsToTheBudgetOfItsTurn(t *testing.T) {
	onBothKinds(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }, func(t *testing.T, s *Session) {
		unsent, longest, done := make([]byte, 16*turnBudget), 0, make(chan struct{})
		s.Attach(turnFunc(func(clock.Time) {
			if len(unsent) == 0 {
				return
			}
			n, err := s.Write(unsent)
			if unsent, longest = unsent[n:], max(longest, n); !errors.Is(err, ErrWouldBlock) {
				unsent = nil
				close(done)
			}
		}))
		<-done
		if longest == 0 || longest >= 2*turnBudget {
			t.Errorf("a turn wrote %d bytes on a budget of %d", longest, turnBudget)
		}
	})
}

func TestTurnsNeverOverlapAndNoWakeIsLost(t *testing.T) {
	onBothKinds(t, echo, func(t *testing.T, s *Session) {
		const wakers, wakes = 8, 5000
		var posted atomic.Int64
		var inTurn atomic.Bool
		sawAll := make(chan struct{})
		signal := sync.OnceFunc(func() { close(sawAll) })
		s.Attach(turnFunc(func(clock.Time) {
			if inTurn.Swap(true) {
				t.Error("two turns at once")
			}
			if posted.Load() == wakers*wakes {
				signal()
			}
			inTurn.Store(false)
		}))
		for i := range wakers {
			go func() {
				for range wakes {
					posted.Add(1)
					[]func(){s.Wake, s.Schedule}[i%2]()
				}
			}()
		}
		<-sawAll
	})
}

func TestCloseEndsWaitingCallsAndRefusesNewSessions(t *testing.T) {
	onBothKinds(t, echo, func(t *testing.T, s *Session) {
		read := make(chan error)
		conn := NewConn(s)
		go func() { _, err := conn.Read(make([]byte, 1)); read <- err }()
		s.reactor.Close()
		if err := <-read; !errors.Is(err, ErrClosed) {
			t.Errorf("the read got %v", err)
		}
		if _, err := connect(s.reactor, serve(t, echo)); !errors.Is(err, ErrClosed) {
			t.Errorf("the connect got %v", err)
		}
	})
}
