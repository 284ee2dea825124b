package asynchttp

import (
	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/dispatch"
)

// Handler receives a response as it arrives. Every field is optional.
//
// The calls come in the order of the fields, never overlap, and end with
// exactly one of OnComplete and OnError. The future completes once that call
// has returned, so a callback must not wait on its own future or on Shutdown.
// It may block on anything else: it runs on neither a worker nor the caller's
// goroutine, and holds up no other request.
//
// An error, a panic or a runtime.Goexit in OnHead or OnData fails the request.
// In the other two, a panic is recovered and logged.
type Handler struct {
	OnHead     func(*Response) error // status and headers of the final response, before its body
	OnData     func([]byte) error    // streams the body; the slice is valid during the call only
	OnComplete func(*Response)
	OnError    func(error) // failure and cancellation
}

// pusher is the receiver that calls OnHead and OnData. It holds no goroutine
// while it waits for bytes.
type pusher struct {
	call
	onHead func(*Response) error // nil once called
	onData func([]byte) error    // nil where the body is buffered
	pipe   body.Pipe
	result exchange.Result // set before the pipe ends
}

func (p *pusher) Head(head *exchange.Head) error {
	if p.onData == nil {
		p.expectBody(head.Length)
	}
	p.response.setHead(head, p.exchange.Request.URLText)
	p.hasHead = true
	p.pipe.Open(head.Control, head.Length, false)
	p.client.group.Go(p)
	return nil
}

func (p *pusher) Space() []byte       { return nil }
func (p *pusher) Data(b []byte) error { p.pipe.Write(b); return nil }
func (p *pusher) Paused() bool        { return p.pipe.Full() }

func (p *pusher) End(result *exchange.Result) {
	if !p.hasHead {
		p.call.End(result)
		return
	}
	p.result = *result
	p.pipe.End(result.Err)
}

// Run delivers what has arrived. After a failure it comes back to wait for the end.
func (p *pusher) Run() {
	dispatch.Try(p.deliver, func(err error) {
		if err != nil {
			p.exchange.Abort(err)
			p.pipe.Discard()
			p.client.group.Go(p)
		}
	})
}

func (p *pusher) deliver() error {
	if onHead := p.onHead; onHead != nil {
		p.onHead = nil
		if err := p.exchange.Aborted(); err != nil {
			return err
		}
		if err := onHead(&p.response); err != nil {
			return err
		}
	}
	for {
		piece, end := p.pipe.Take((*resume)(p))
		if end != nil {
			p.call.End(&p.result)
		}
		if piece == nil {
			return nil
		}
		err := p.push(piece.B)
		buffer.Put(piece)
		if err != nil {
			return err
		}
	}
}

func (p *pusher) push(piece []byte) error {
	if err := p.exchange.Aborted(); err != nil {
		return err
	}
	if p.onData == nil {
		return p.call.Data(piece)
	}
	return p.onData(piece)
}

// resume is a pusher as the task that its pipe runs, perhaps on a worker.
type resume pusher

func (r *resume) Run() { r.client.group.Go((*pusher)(r)) }
