package exchange

import (
	"cmp"
	"io"
	"sync"

	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/coding"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// decodedPiece is the most that is decoded between two looks for an abort or a pause.
const decodedPiece = 64 << 10

// Codings says which content codings are offered and undone.
type Codings uint8

// The choices of codings.
const (
	NoCodings Codings = iota
	GzipOnly          // as net/http has it
	AllCodings
)

// codings returns the policy's, unless the request has made a choice of its own.
func (r *Request) codings() Codings {
	if r.Header.Has(field.HasEncodingChoice) || r.Policy.Codings == GzipOnly && r.Method == "HEAD" {
		return NoCodings
	}
	return r.Policy.Codings
}

// Decoding undoes the content codings that a request offers.
func Decoding(next Sender) Sender { return decodes{next} }

type decodes struct{ next Sender }

func (l decodes) Send(req *Request, to Receiver) {
	if offer := req.codings(); offer != NoCodings {
		d := req.Exchange.spare.decode.take()
		d.Receiver, d.exchange, d.offer = to, req.Exchange, offer
		to = d
	}
	l.next.Send(req, to)
}

// decoding passes a response up as it is, or turns it aside to a decoder.
type decoding struct {
	Receiver
	exchange *Exchange
	offer    Codings
}

func (d *decoding) Head(head *Head) error {
	if !head.Encoded || head.Length == 0 {
		return d.Receiver.Head(head)
	}
	codings := coding.Parse(head.Header)
	if codings == 0 || d.offer == GzipOnly && codings != coding.Gzip {
		return d.Receiver.Head(head)
	}
	dec := &decoder{above: d.Receiver, below: head.Control, exchange: d.exchange, codings: codings}
	dec.woken.L = &dec.mu
	dec.encoded.Open(head.Control, head.Length, false)
	head.Control, head.Length, head.Encoded, head.Decoded = dec, codec.UnknownLength, false, true
	head.Header = head.Header.Filter(func(name, _ string) bool {
		return !field.Is(name, "Content-Encoding") && !field.Is(name, "Content-Length")
	})
	if err := d.Receiver.Head(head); err != nil {
		return err
	}
	d.Receiver = dec
	d.exchange.refs.Add(1) // until Run has passed End up
	d.exchange.onAbort(dec)
	d.exchange.host.group.tasks.Go(dec)
	return nil
}

// decoder receives an encoded body, and produces the decoded one. It has a
// goroutine until the body ends, because decompressors pull their input.
type decoder struct {
	above    Receiver
	below    Control
	exchange *Exchange
	codings  coding.Chain
	encoded  body.Pipe
	result   Result // set before encoded ends

	mu     sync.Mutex
	woken  sync.Cond
	awake  bool
	reason error
}

func (d *decoder) Head(*Head) error    { return nil }
func (d *decoder) Space() []byte       { return nil }
func (d *decoder) Data(p []byte) error { d.encoded.Write(p); return nil }
func (d *decoder) Paused() bool        { return d.encoded.Full() }

func (d *decoder) End(result *Result) {
	d.result = *result
	d.encoded.End(result.Err)
}

func (d *decoder) Wake() { d.signal(nil) }

func (d *decoder) Abort(reason error) {
	d.signal(reason)
	d.below.Abort(reason)
}

func (d *decoder) signal(reason error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awake, d.reason = true, cmp.Or(d.reason, reason)
	d.woken.Signal()
}

func (d *decoder) Run() {
	err := d.decode()
	if err != nil {
		d.below.Abort(err)
		d.encoded.Discard()
	}
	d.encoded.AwaitEnd()
	if err != nil {
		d.result.Err, d.result.Phase = err, fault.PhaseBody
	}
	d.above.End(&d.result)
	d.exchange.Release()
}

func (d *decoder) decode() error {
	reader := d.codings.NewReader(&d.encoded)
	defer reader.Close()
	scratch := buffer.Get(decodedPiece)
	defer buffer.Put(scratch)
	for {
		if err := d.awaitRoom(); err != nil {
			return err
		}
		into := d.above.Space()
		if len(into) == 0 {
			into = scratch.B[:decodedPiece]
		}
		n, err := reader.Read(into[:min(len(into), decodedPiece)])
		if n > 0 {
			err = cmp.Or(d.above.Data(into[:n]), err)
		}
		if err == io.EOF { //nolint:errorlint // an EOF that is wrapped is a failure
			return nil
		} else if err != nil {
			return err
		}
	}
}

// awaitRoom returns once the receiver is not paused, or with the reason of an abort.
func (d *decoder) awaitRoom() error {
	for {
		paused := d.above.Paused()
		d.mu.Lock()
		for paused && !d.awake && d.reason == nil {
			d.woken.Wait()
		}
		reason := d.reason
		d.awake = false
		d.mu.Unlock()
		if reason != nil || !paused {
			return reason
		}
	}
}
