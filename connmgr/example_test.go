package connmgr_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/reactor"
)

// lineDriver speaks a protocol in which one short line answers another.
type lineDriver struct {
	conn  *connmgr.Connection[*lineDriver]
	calls chan *lineCall // holds the one whose lease has just begun

	call  *lineCall
	reply []byte
}

// lineCall is one line to send. As a [connmgr.Callback], it hears of its lease.
type lineCall struct {
	line  string
	reply chan string
}

func (c *lineCall) Leased(conn *connmgr.Connection[*lineDriver]) {
	conn.Driver.calls <- c
	conn.Session.Wake()
}

func (c *lineCall) LeaseFailed(phase connmgr.Phase, err error) {
	c.reply <- fmt.Sprintf("%v: %v\n", phase, err)
}

func (d *lineDriver) Capacity() int { return 1 }

func (d *lineDriver) Turn(reactor.Time) {
	var err error
	if d.call == nil && len(d.calls) > 0 {
		d.call, d.reply = <-d.calls, nil
		_, err = d.conn.Session.Write([]byte(d.call.line))
	}
	for buf := make([]byte, 512); err == nil; {
		var n int
		n, err = d.conn.Session.Read(buf)
		d.reply = append(d.reply, buf[:n]...)
	}
	alive := errors.Is(err, reactor.ErrWouldBlock)
	if !alive {
		d.conn.Session.Close()
		d.conn.SetCapacity(0)
		d.reply = []byte(err.Error() + "\n")
	}
	if call, reply := d.call, string(d.reply); call != nil && strings.HasSuffix(reply, "\n") {
		d.call = nil
		d.conn.ReleaseConnection(alive, 0)
		call.reply <- reply
	}
}

func Example() {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	go func() {
		if conn, err := server.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}
	}()

	manager := connmgr.New(connmgr.Config{}, func(conn *connmgr.Connection[*lineDriver]) *lineDriver {
		return &lineDriver{conn: conn, calls: make(chan *lineCall, 1)}
	})
	defer manager.Close()

	route := connmgr.Route{Host: "127.0.0.1", Port: server.Addr().(*net.TCPAddr).AddrPort().Port()}
	for _, line := range []string{"one\n", "two\n"} {
		call := &lineCall{line, make(chan string, 1)}
		manager.RequestConnection(new(connmgr.Request[*lineDriver]), route, nil, 10*time.Second, time.Minute, call)
		fmt.Print(<-call.reply)
	}
	made, _ := manager.Connects()
	fmt.Println("connections:", made)
	// Output:
	// one
	// two
	// connections: 1
}
