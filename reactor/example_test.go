package reactor_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"

	"github.com/asynchttp/asynchttp/reactor"
)

// lineCall is a Handler that sends one line and reads one back.
type lineCall struct {
	session  *reactor.Session
	unsent   []byte
	reply    []byte
	deadline reactor.Time
	done     chan error
}

func (c *lineCall) Turn(now reactor.Time) {
	if c.done == nil {
		return
	}
	if c.deadline == 0 {
		c.deadline = now.Deadline(time.Minute)
	}
	err := c.advance()
	if errors.Is(err, reactor.ErrWouldBlock) {
		if now < c.deadline {
			c.session.WakeAt(c.deadline) // if nothing else brings a turn
			return
		}
		err = os.ErrDeadlineExceeded
	}
	c.session.Close()
	c.done <- err
	c.done = nil
}

// advance goes as far as it can without waiting.
func (c *lineCall) advance() error {
	n, err := c.session.Write(c.unsent)
	c.unsent = c.unsent[n:]
	for err == nil && !bytes.HasSuffix(c.reply, []byte("\n")) {
		var buf [512]byte
		n, err = c.session.Read(buf[:])
		c.reply = append(c.reply, buf[:n]...)
	}
	return err
}

// This speaks a protocol of its own to an echo server, with no goroutine for
// the connection.
func Example() {
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer server.Close()
		if conn, err := server.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}
	}()

	r := reactor.New(reactor.Config{})
	defer r.Close()

	done := make(chan error, 1)
	call := &lineCall{unsent: []byte("hello\n"), done: done}
	r.Connect(server.Addr().(*net.TCPAddr).AddrPort(), func(s *reactor.Session, err error) {
		if err != nil {
			done <- err
			return
		}
		call.session = s
		s.Attach(call)
	})
	if err := <-done; err != nil {
		fmt.Println(err)
	}
	fmt.Printf("%s", call.reply)
	// Output: hello
}
