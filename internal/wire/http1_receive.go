package wire

import (
	"errors"
	"io"
	"sync"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/http1"
	"github.com/asynchttp/asynchttp/reactor"
)

// http1Receiver reads one response after each reset.
type http1Receiver struct {
	parser http1.Parser

	// One read may hold several responses. input is what lies beyond the last one
	// that ended. It and scratch last for one turn.
	input   []byte
	scratch *scratch

	sized      bool // the body's length is known, so it arrives unframed
	answered   bool // the response is complete
	untilClose bool // the server's close is what completed it
	closed     bool // the server sends no more
	spoiled    bool // bytes followed the response during an upload
}

func (r *http1Receiver) reset(req *codec.Request, maxHeaderBytes int64) {
	r.parser.Reset(req, maxHeaderBytes)
	r.sized, r.answered = false, false
}

// scratch is what a turn borrows for reading, so that a waiting connection holds none of it.
type scratch struct {
	memo  http1.Memo
	bytes []byte
}

var scratches = sync.Pool{New: func() any { return &scratch{bytes: make([]byte, readSize)} }}

func (r *http1Receiver) borrowScratch() []byte {
	if r.scratch == nil {
		r.scratch = scratches.Get().(*scratch)
		r.parser.Memo = &r.scratch.memo
	}
	return r.scratch.bytes
}

// dropInput ends a turn.
func (r *http1Receiver) dropInput() {
	if r.scratch != nil {
		scratches.Put(r.scratch)
	}
	r.input, r.scratch, r.parser.Memo = nil, nil, nil
}

// receive reads until the session would block, the consumer falls behind, or the
// response is complete.
func (d *http1Driver) receive(now clock.Time, s *Stream) error {
	r, session := &d.receiver, d.conn.Session
	for !r.answered {
		if len(r.input) == 0 {
			if !session.MayRead() || s.status != 0 && s.Exchange.Paused() {
				return nil
			}
			if err := d.read(s); err != nil {
				return r.explain(s, err)
			}
		}
		if d.sender.handedOver() && d.sender.err == nil { // a reply can outrun the news that the request left
			s.wroteRequest(now)
		}
		s.received(now, session)
		size := len(r.input)
		if err := r.parse(s); err != nil {
			return err
		}
		if !r.answered && !s.Exchange.Paused() {
			s.flowing(now, session, size)
		}
	}
	return nil
}

// read fills input. The exchange's own memory is used only where no other
// stream's response can land in it.
func (d *http1Driver) read(s *Stream) error {
	r := &d.receiver
	var into []byte
	if r.sized && d.pipeline.sent == 1 {
		into = s.Exchange.Space()
	}
	if len(into) == 0 {
		into = r.borrowScratch()
	}
	n, err := d.conn.Session.Read(into)
	r.input = into[:n]
	return err
}

// explain returns what a read's error means for s.
func (r *http1Receiver) explain(s *Stream, err error) error {
	switch {
	case errors.Is(err, reactor.ErrWouldBlock):
		return nil
	case !errors.Is(err, io.EOF):
		return err
	case s.FirstByteAt == 0:
		return errClosedByPeer
	}
	err = r.parser.Finish()
	r.closed, r.answered, r.untilClose = true, err == nil, true
	return err
}

// parse delivers input, as far as the end of the response.
func (r *http1Receiver) parse(s *Stream) error {
	for in := r.input; ; {
		event, data, rest, err := r.parser.Next(in)
		switch event {
		case http1.NeedMore, http1.End:
			r.input, r.answered = rest, event == http1.End
			return err
		case http1.Interim:
			s.gotInterim(r.parser.Head())
		case http1.Head:
			head := r.parser.Head()
			r.sized = head.Length != codec.UnknownLength
			err = s.gotHead(head)
		case http1.Data:
			err = s.Exchange.Data(data)
		}
		if err != nil {
			return err
		}
		in = rest
	}
}

// discard reads whatever follows the response, and returns a failure of the
// connection. Closing with bytes unread would reset it, and lose the upload's end.
func (r *http1Receiver) discard(session *reactor.Session) error {
	r.spoiled = r.spoiled || len(r.input) > 0
	for !r.closed && session.MayRead() {
		_, err := session.Read(r.borrowScratch())
		switch {
		case errors.Is(err, reactor.ErrWouldBlock):
			return nil
		case errors.Is(err, io.EOF):
			r.closed = true
		case err != nil:
			r.spoiled = true
			return err
		}
		r.spoiled = true
	}
	return nil
}

// disturbance returns an error if anything arrives when nothing should.
func disturbance(session *reactor.Session) error {
	if !session.MayRead() {
		return nil
	}
	b := buffer.Get(1)
	defer buffer.Put(b)
	_, err := session.Read(b.B[:1])
	switch {
	case err == nil:
		return errUnsolicited
	case errors.Is(err, reactor.ErrWouldBlock):
		return nil
	case errors.Is(err, io.EOF):
		return errClosedByPeer
	}
	return err
}
