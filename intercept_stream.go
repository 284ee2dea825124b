package asynchttp

import (
	"errors"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// heldResponse is the receiver of a nested call whose caller streams. It gives
// the interceptors the head, and holds the body back until their verdict.
type heldResponse struct {
	exchange.Receiver // the nested call, or hold
	interception      *interception
	call              *nestedCall
	hold              *exchange.Hold
}

func (h *heldResponse) Head(head *exchange.Head) error {
	i, n := h.interception, h.call
	shown := &Response{held: h}
	shown.setHead(head, n.x.Request.URLText)

	i.mu.Lock()
	n.mu.Lock()
	held := !i.decided && !n.x.Ending()
	if held {
		h.hold, n.held, n.resolved = exchange.NewHold(n.x, head), h, true
		n.response, n.hasHead = *shown, true
		n.response.held = nil
	}
	n.mu.Unlock()
	i.mu.Unlock()
	if !held { // nobody will stream it, so it is buffered
		return h.Receiver.Head(head)
	}
	h.Receiver = h.hold
	n.promise.Resolve(shown)
	return nil
}

func (i *interception) heldResponses() (held []*heldResponse) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, n := range i.nested {
		if n.held != nil {
			held = append(held, n.held)
		}
	}
	return held
}

// choose returns the stream that the verdict stands for, if any, and ends the others.
func (i *interception) choose(r *Response, failure error) (chosen *heldResponse, _ error) {
	if failure == nil && r.Body == nil && r.held != nil {
		if r.held.interception == i {
			chosen = r.held
		} else {
			failure = errors.New("an interceptor answered with a response whose body was streamed to another caller")
		}
	}
	for _, h := range i.heldResponses() {
		if h != chosen {
			h.skip(failure != nil)
		}
	}
	return chosen, failure
}

// skip ends a response that lost. It is stopped at once if the caller's outcome waits for that.
func (h *heldResponse) skip(failed bool) {
	n := h.call
	if failed || n.x.Request.Length != 0 {
		n.x.Abort(body.ErrDiscarded)
	}
	h.hold.Skip(func(result *exchange.Result) {
		result.Err, result.Phase = body.ErrDiscarded, fault.PhaseBody
		n.End(result)
	})
}

// pass streams the response to the caller, under the head that the interceptors left.
func (h *heldResponse) pass(verdict *Response, to exchange.Receiver) {
	outer, sent := &h.interception.outer.exchange.Request, &h.call.x.Request
	outer.Method, outer.Length = sent.Method, sent.Length
	h.hold.Pass(&passing{to, h.call, verdict})
}

type passing struct {
	exchange.Receiver
	call    *nestedCall
	verdict *Response
}

func (p *passing) Head(head *exchange.Head) error {
	p.verdict.copyHeadTo(head)
	return p.Receiver.Head(head)
}

func (p *passing) End(result *exchange.Result) {
	own := *result
	own.Upgraded = nil // the caller's
	p.call.End(&own)
	p.Receiver.End(result)
}
