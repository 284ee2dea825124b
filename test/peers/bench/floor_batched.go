package main

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"golang.org/x/sys/unix"
)

// The floors for many requests in one write. Each writes bytes that were made
// ahead, rests so that replies collect, and reads them with the least parsing.
var (
	pipelineFloor = client{name: "pipelining floor", inChild: driven(func(j *job) (driver, error) {
		loop, err := newEpollLoop(j)
		return failing(func(b *batch) error { return loop.runPipelined(b, j.pipeline) }), err
	})}
	http2Floor = client{name: "HTTP/2 floor", inChild: driven(func(j *job) (driver, error) {
		loop, err := newHTTP2Loop(j)
		return failing(loop.run), err
	})}
)

func failing(run func(*batch) error) driver {
	return func(b *batch) {
		if err := run(b); err != nil {
			log.Fatal(err)
		}
	}
}

// rest sleeps in the system, since the runtime's sleep is far too coarse.
func rest() {
	const length = 50 * time.Microsecond // the system adds as much again
	_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(length))), nil)
}

// pipe is one connection's requests in flight, oldest first.
type pipe struct {
	calls  []call
	unread []byte
}

func (l *epollLoop) runPipelined(b *batch, depth int) error {
	pipes := make([]pipe, len(l.sockets))
	events := make([]unix.EpollEvent, len(l.sockets))
	in, out := make([]byte, 64*kib), make([]byte, 0, 64*kib)
	inFlight := 0
	refill := func(i int) (err error) {
		p, out := &pipes[i], out[:0]
		for c := (call{}); len(p.calls) < depth && b.begin(&c); inFlight++ {
			p.calls, out = append(p.calls, c), append(out, l.requests[c.index]...)
		}
		if len(out) > 0 {
			_, err = unix.Write(l.sockets[i], out)
		}
		return err
	}
	for i := range pipes {
		if err := refill(i); err != nil {
			return err
		}
	}
	for inFlight > 0 {
		rest()
		ready, err := unix.EpollWait(l.poller, events, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		for _, event := range events[:ready] {
			n, err := unix.Read(l.sockets[event.Fd], in)
			if errors.Is(err, unix.EAGAIN) {
				continue
			} else if err != nil {
				return err
			}
			inFlight -= pipes[event.Fd].receive(b, in[:n])
			if err := refill(int(event.Fd)); err != nil {
				return err
			}
		}
	}
	return nil
}

// receive ends the calls whose replies are now whole, and returns how many.
func (p *pipe) receive(b *batch, in []byte) (ended int) {
	if len(p.unread) > 0 {
		in = append(p.unread, in...)
	}
	for {
		head := bytes.Index(in, []byte("\r\n\r\n"))
		size := head + len("\r\n\r\n") + int(b.work.reply)
		if head < 0 || size > len(in) {
			break
		}
		b.end(&p.calls[ended], statusOf(in[:head], b.work.reply))
		in, ended = in[size:], ended+1
	}
	p.calls, p.unread = slices.Delete(p.calls, 0, ended), append(p.unread[:0], in...)
	return ended
}

const frameHeaderLen = 9

// batchedConn reads its socket only in fill, once it is past the handshake, so
// that crypto/tls can be emptied without another wait.
type batchedConn struct {
	net.Conn
	buf, unread []byte
}

func (c *batchedConn) fill() error {
	n, err := c.Conn.Read(c.buf)
	c.unread = c.buf[:n]
	return err
}

func (c *batchedConn) Read(p []byte) (int, error) {
	switch {
	case c.buf == nil:
		return c.Conn.Read(p)
	case len(c.unread) == 0:
		return 0, unix.EAGAIN // a temporary error, which crypto/tls resumes from
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

type http2Loop struct {
	socket *batchedConn
	conn   *tls.Conn
	first  []byte   // a header block that fills the table
	blocks [][]byte // one for each URL, which rely on it
	nextID uint32
	in     []byte
}

func newHTTP2Loop(j *job) (*http2Loop, error) {
	config := j.peerTLS()
	config.NextProtos = []string{http2.NextProtoTLS}
	config.ServerName = "localhost"
	tcp, err := net.Dial("tcp", j.addr())
	if err != nil {
		return nil, err
	}
	socket := &batchedConn{Conn: tcp}
	conn := tls.Client(socket, config)
	if err := conn.Handshake(); err != nil {
		return nil, err
	}
	socket.buf = make([]byte, 64*kib)
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	encode := func(url string) []byte {
		block.Reset()
		path := strings.TrimPrefix(url, "https://"+j.addr())
		head := []string{":method", "GET", ":scheme", "https", ":authority", j.addr(), ":path", path, "user-agent", "floor"}
		for field := range slices.Chunk(append(head, j.fields()...), 2) {
			// Sensitive keeps the path out of the table. A bytes.Buffer never fails.
			_ = encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(field[0]), Value: field[1], Sensitive: field[0] == ":path"})
		}
		return bytes.Clone(block.Bytes())
	}
	l := &http2Loop{socket: socket, conn: conn, first: encode(j.urls()[0]), nextID: 1, in: make([]byte, 0, 128*kib)}
	for _, url := range j.urls() {
		l.blocks = append(l.blocks, encode(url))
	}
	_, err = conn.Write([]byte(http2.ClientPreface))
	framer := http2.NewFramer(conn, nil)
	return l, errors.Join(err, framer.WriteSettings(), framer.WriteWindowUpdate(0, 1<<31-1<<16)) // enough for 20 million replies
}

// stream is a call in flight, and what has come of its reply.
type stream struct {
	call
	reply
}

func (l *http2Loop) run(b *batch) error {
	streams := make([]stream, 64*b.work.inFlight) // by id, going round
	of := func(id uint32) *stream { return &streams[int(id/2)%len(streams)] }
	var out []byte
	for inFlight := 0; ; {
		for out = out[:0]; inFlight < b.work.inFlight && b.begin(&of(l.nextID).call); inFlight++ {
			out = l.appendRequest(out, of(l.nextID))
		}
		if inFlight == 0 {
			return nil
		}
		if _, err := l.conn.Write(out); err != nil {
			return err
		}
		rest()
		in, err := l.read()
		if err != nil {
			return err
		}
		for len(in) >= frameHeaderLen && len(in) >= frameHeaderLen+int(binary.BigEndian.Uint32(in)>>8) {
			size, s := frameHeaderLen+int(binary.BigEndian.Uint32(in)>>8), of(binary.BigEndian.Uint32(in[5:]))
			if s.take(http2.FrameType(in[3]), http2.Flags(in[4]), in[frameHeaderLen:size]) {
				b.end(&s.call, s.reply)
				inFlight--
			}
			in = in[size:]
		}
		l.in = append(l.in[:0], in...)
	}
}

// read returns all that has arrived, behind what was left over.
func (l *http2Loop) read() ([]byte, error) {
	in, err := l.in, l.socket.fill()
	for err == nil {
		var n int
		n, err = l.conn.Read(in[len(in):cap(in)])
		in = in[:len(in)+n]
	}
	if errors.Is(err, unix.EAGAIN) {
		return in, nil
	}
	return nil, err
}

func (l *http2Loop) appendRequest(out []byte, s *stream) []byte {
	block := l.blocks[s.index]
	if l.nextID == 1 {
		block = l.first
	}
	out = binary.BigEndian.AppendUint32(out, uint32(len(block))<<8|uint32(http2.FrameHeaders))
	out = binary.BigEndian.AppendUint32(append(out, byte(http2.FlagHeadersEndHeaders|http2.FlagHeadersEndStream)), l.nextID)
	s.reply, l.nextID = reply{}, l.nextID+2
	return append(out, block...)
}

// take notes a frame, and reports whether the reply is over.
func (s *stream) take(kind http2.FrameType, flags http2.Flags, payload []byte) (over bool) {
	const status200 = 0x88 // its index in HPACK's static table
	switch kind {
	case http2.FrameHeaders:
		if payload[0] == status200 {
			s.status = http.StatusOK
		}
	case http2.FrameData:
		s.length += int64(len(payload))
	case http2.FrameRSTStream, http2.FrameGoAway:
		s.err = fmt.Errorf("unexpected %v", kind)
		return true
	default:
		return false
	}
	return flags.Has(http2.FlagDataEndStream)
}
