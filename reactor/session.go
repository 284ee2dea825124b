package reactor

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

const (
	// turnBudget is the bytes that a session moves each way before others get a turn:
	// about 100 µs of copying, which makes the switch a cost of 2%.
	turnBudget = 256 << 10

	// maxTurns is how many turns a goroutine runs in a row before it leaves the
	// session to its worker. A reply and the next request take two.
	maxTurns = 4

	// answerWorth is the bytes of a long answer that wake a worker about as often
	// as a short answer does: one TLS record.
	answerWorth = 16 << 10
)

// ErrWouldBlock says that a read or write can go no further now. The handler
// gets another turn when it can.
var ErrWouldBlock error = wouldBlock{}

// wouldBlock is a temporary net.Error, the one kind of read error that
// crypto/tls resumes from.
type wouldBlock struct{}

func (wouldBlock) Error() string   { return "operation would block" }
func (wouldBlock) Timeout() bool   { return false }
func (wouldBlock) Temporary() bool { return true }

// Handler is the protocol on a session.
type Handler interface {
	// Turn does whatever can be done without blocking. It is a hint that
	// something changed: bytes arrived, room to write appeared, a deadline
	// passed, the session was interrupted or woken. A handler pauses reading by
	// not calling Read, and resumes by calling it in a later turn.
	Turn(now Time)
}

// link is a non-blocking byte stream: a socket, a net.Conn, or TLS over a link.
type link interface {
	read(p []byte) (int, error)  // bytes or an error, never both
	write(p []byte) (int, error) // likewise
	flush() error                // nil once every accepted byte is with the system
	mayRead() bool               // false if read would certainly block
	undelivered() int            // accepted bytes that the peer has not acknowledged, as far as is known
	closeWrite() error           // ends our direction, once flush has returned nil
	localAddr() net.Addr
	close()
}

// events are the bits of Session.state.
type events = uint32

const (
	held     events = 1 << iota // a goroutine, or a worker's queue, holds the turn
	due                         // something happened since the last turn began
	readable                    // the rest say what
	writable
	shortReads // a read may stop short with more to come, and no event would follow
	alarmed
	tasked
)

// Session is one connection's byte stream. Wake, Schedule, Attach, Interrupt and
// RemoteAddr are safe from any goroutine. The other methods belong to its turns.
type Session struct {
	reactor *Reactor
	state   atomic.Uint32
	remote  net.Addr

	mu    sync.Mutex
	tasks []func() // to run at the start of the next turn

	// The rest belongs to whoever holds the turn.
	handler Handler
	link    link
	worker  *worker // nil for a portable session, and once closed
	ready   events  // readable, writable and shortReads, until the socket says otherwise
	err     error   // set once closed
	written int64
	budget  struct{ read, write int }
	yielded bool
	alarm   *time.Timer
	alarmAt Time
}

// Wake gives the handler a turn: on this goroutine, now, unless one is running.
func (s *Session) Wake() { s.signal(0) }

// Schedule is like Wake, but leaves the turn to the worker, so that whatever
// else happens meanwhile shares it.
func (s *Session) Schedule() {
	if s.state.Or(held|due)&held == 0 {
		s.requeue()
	}
}

// Attach makes h the handler and gives it a turn.
func (s *Session) Attach(h Handler) { s.do(func() { s.handler = h }) }

// Interrupt closes the session in its next turn, where Read and Write return err.
func (s *Session) Interrupt(err error) { s.do(func() { s.CloseWith(err) }) }

// RemoteAddr returns the peer's address.
func (s *Session) RemoteAddr() net.Addr { return s.remote }

// Endpoints returns a net.Conn that identifies the session, and must not be read,
// written or closed. It is the one that was adopted, or else gives only the two
// addresses, at the cost of a system call.
func (s *Session) Endpoints() net.Conn {
	switch l := s.link.(type) {
	case *portable:
		return l.conn
	case *tlsLink:
		if p, adopted := l.under.(*portable); adopted {
			return p.conn
		}
	}
	return endpoints{s.link.localAddr(), s.remote}
}

// Read returns bytes that have arrived, or else an error: ErrWouldBlock, io.EOF
// after an orderly close, or the failure.
func (s *Session) Read(p []byte) (int, error) {
	if err := s.mayMove(s.budget.read); err != nil {
		return 0, err
	}
	n, err := s.link.read(p[:min(len(p), turnBudget)])
	s.budget.read -= n
	return n, err
}

// MayRead reports whether Read could return anything but ErrWouldBlock, which
// spares a handler the buffer for a futile one.
func (s *Session) MayRead() bool { return s.err != nil || s.link.mayRead() }

// Probe makes the next Read ask the system, though no event has come yet.
func (s *Session) Probe() { s.ready |= readable }

// Write sends as much of p as there is room for, and keeps no reference to it.
// If that is not all, the error is ErrWouldBlock or the failure. Bytes that
// arrived before a failure can still be read.
func (s *Session) Write(p []byte) (int, error) {
	sent := 0
	for sent < len(p) {
		if err := s.mayMove(s.budget.write); err != nil {
			return sent, err
		}
		n, err := s.link.write(p[sent:min(len(p), sent+turnBudget)])
		if err != nil {
			return sent, err
		}
		sent += n
		s.budget.write -= n
		s.written += int64(n)
	}
	return sent, nil
}

// Flush returns nil once the system has every byte that Write accepted.
func (s *Session) Flush() error {
	if s.err != nil {
		return s.err
	}
	return s.link.flush()
}

// Written returns how many bytes Write has accepted.
func (s *Session) Written() int64 { return s.written }

// Delivered returns about how many of them the peer has acknowledged. The system
// buffers megabytes, so a slow upload can progress for long with no room to
// write. It costs a system call.
func (s *Session) Delivered() int64 {
	if s.err != nil {
		return s.written
	}
	return s.written - int64(s.link.undelivered())
}

// WakeAt asks for a turn no later than deadline. It may come earlier, so a
// handler asks again in every turn. Moving a deadline back costs nothing.
func (s *Session) WakeAt(deadline Time) {
	if deadline >= s.alarmAt || s.err != nil {
		return
	}
	s.alarmAt = deadline
	if wait := deadline.Sub(clock.Now()); s.alarm == nil {
		s.alarm = time.AfterFunc(wait, func() { s.signal(alarmed) })
	} else {
		s.alarm.Reset(wait)
	}
}

// Answered says that the peer has answered something, and how long that took.
// Many answers that took long let the worker collect its events in batches.
func (s *Session) Answered(latency time.Duration) { s.Continued(answerWorth, latency) }

// Continued is like Answered, for n further bytes of an answer.
func (s *Session) Continued(n int, latency time.Duration) {
	if s.worker != nil {
		s.worker.noteTraffic(n, latency)
	}
}

// Close closes the session at once. It is harmless twice.
func (s *Session) Close() { s.CloseWith(ErrClosed) }

// CloseWith is like Close, and has Read and Write return err.
func (s *Session) CloseWith(err error) {
	if s.err != nil {
		return
	}
	s.err = err
	if s.alarm != nil {
		s.alarm.Stop()
	}
	s.link.close()
}

func (s *Session) mayMove(budget int) error {
	if s.err == nil && budget <= 0 {
		s.yielded = true
		return ErrWouldBlock
	}
	return s.err
}

// do runs task at the start of the next turn.
func (s *Session) do(task func()) {
	s.mu.Lock()
	s.tasks = append(s.tasks, task)
	s.mu.Unlock()
	s.signal(tasked)
}

// await is like do, and waits for the task.
func (s *Session) await(task func()) {
	done := make(chan struct{})
	s.do(func() { task(); close(done) })
	<-done
}

// signal records what happened, and takes the turn if it is free. If it is not,
// its holder sees due before letting go.
func (s *Session) signal(happened events) {
	if s.state.Or(held|due|happened)&held == 0 {
		s.drive()
	}
}

// drive runs turns until none is due. The caller holds the turn, and gives it up.
func (s *Session) drive() {
	for range maxTurns {
		s.turn(s.state.Swap(held))
		if s.yielded {
			break
		}
		if s.state.CompareAndSwap(held, 0) {
			return
		}
	}
	s.requeue()
}

// requeue passes the turn, which the caller holds, to another goroutine.
func (s *Session) requeue() {
	if s.worker == nil {
		go s.drive()
	} else {
		s.worker.enqueue(s)
	}
}

func (s *Session) turn(happened events) {
	s.ready |= happened & (readable | writable | shortReads)
	s.budget.read, s.budget.write, s.yielded = turnBudget, turnBudget, false
	if happened&alarmed != 0 {
		s.alarmAt = clock.Never
	}
	if happened&tasked != 0 {
		s.mu.Lock()
		tasks := s.tasks
		s.tasks = nil
		s.mu.Unlock()
		for _, task := range tasks {
			task()
		}
	}
	if happened&writable != 0 {
		_ = s.Flush() // a failure stays, for the next Read or Write
	}
	if s.handler != nil {
		s.handler.Turn(clock.Now())
	}
}
