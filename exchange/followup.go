package exchange

// relay is the Receiver of a layer that may answer a response by sending again.
// It passes everything up until followUp is called.
type relay struct {
	Receiver // above, or the Hold of a response that is being looked at
	above    Receiver
	req      *Request
}

func newRelay(req *Request, above Receiver) relay { return relay{above, above, req} }

// sendAgain is the step that replaces a response. It runs off the workers once
// that response has ended.
type sendAgain func(skipped *Result)

// followUp holds the response back, and asks decide, off the workers, what to do
// about it. With neither a step nor an error, the response goes up as it is.
func (r *relay) followUp(head *Head, decide func(*Head) (sendAgain, error)) {
	x := r.req.Exchange
	hold := NewHold(x, head)
	r.Receiver = hold
	var step sendAgain
	x.Hook(func() (err error) {
		step, err = decide(&hold.head)
		return err
	}, func(err error) {
		switch {
		case err != nil:
			hold.Fail(err, r.above)
		case step == nil:
			hold.Pass(r.above)
		default:
			hold.Skip(func(skipped *Result) { x.Go(func() { step(skipped) }) })
		}
	})
}
