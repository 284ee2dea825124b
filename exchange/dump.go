package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Dumping writes the heads of each attempt to w as curl -v shows them, each in
// one Write. It belongs last in a chain, where the heads are as the network has
// them. The chains that one such Layer is in take turns at w.
func Dumping(w io.Writer, showSecrets bool) Layer {
	if w == nil {
		return nil
	}
	out := &dump{w: w, showSecrets: showSecrets}
	return func(next Sender) Sender {
		return SenderFunc(func(req *Request, to Receiver) {
			d := &dumping{out: out, req: *req, sign: req.onConnection}
			d.Receiver = dumpEnd{to, d}
			d.req.onConnection = d.onConnection
			next.Send(&d.req, d)
		})
	}
}

type dump struct {
	showSecrets bool
	attempts    atomic.Uint64

	mu sync.Mutex
	w  io.Writer
}

// write ignores errors: a dump that cannot be written fails no request.
func (d *dump) write(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, _ = io.WriteString(d.w, text)
}

// dumping is one attempt.
type dumping struct {
	Receiver
	out    *dump
	req    Request
	sign   onConnection // may be nil
	number uint64       // pairs its parts, between those of other attempts
}

func (d *dumping) onConnection(head *codec.Request, proto string, proceed func(error)) {
	show := func(err error) {
		if err != nil {
			proceed(err)
			return
		}
		d.req.Exchange.notify(func() { d.out.write(d.requestText(head, proto)) }, func() { proceed(nil) })
	}
	if d.sign == nil {
		show(nil)
	} else {
		d.sign(head, proto, show)
	}
}

func (d *dumping) Head(head *Head) error {
	above, hold := d.Receiver, NewHold(d.req.Exchange, head)
	d.Receiver = hold
	d.req.Exchange.notify(func() { d.out.write(d.responseText(&hold.head)) }, func() { hold.Pass(above) })
	return nil
}

// dumpEnd stands behind any Hold, so that a failure is written after the head.
type dumpEnd struct {
	Receiver
	attempt *dumping
}

func (e dumpEnd) End(result *Result) {
	if result.Err == nil || errors.Is(result.Err, body.ErrDiscarded) || errors.Is(result.Err, errSlowHook) {
		e.Receiver.End(result)
		return
	}
	d, kept := e.attempt, *result
	d.req.Exchange.notify(func() {
		d.out.write(d.title(fmt.Sprintf("failed: %v: %v", kept.Phase, fault.WithoutURL(kept.Err))))
	}, func() { e.Receiver.End(&kept) })
}

// title returns the line that begins each part.
func (d *dumping) title(note string) string {
	if d.number == 0 {
		d.number = d.out.attempts.Add(1)
	}
	return printable(fmt.Sprintf("* #%d %s %s: %s", d.number, d.req.Method, d.req.URL.Redacted(), note)) + "\n"
}

func (d *dumping) requestText(head *codec.Request, proto string) string {
	header, target := wholeHeader(head), head.Target
	if head.AnnouncesLength() {
		header.Add("Content-Length", strconv.FormatInt(head.Length, 10))
	} else if head.Length == codec.UnknownLength && proto == protoHTTP1 {
		header.Add("Transfer-Encoding", "chunked")
	}
	if !d.out.showSecrets {
		target = location.Masked(target)
	}
	return d.title(d.req.Exchange.why.String()) + d.out.headText(">", head.Method+" "+target+" "+proto, header)
}

func (d *dumping) responseText(head *Head) string {
	note := "answered"
	if head.RemoteAddr.IsValid() {
		note += " by " + head.RemoteAddr.String()
	}
	status := fmt.Sprintf("%s %d %s", head.Proto, head.Status, cmp.Or(head.Reason, http.StatusText(head.Status)))
	return d.title(note) + d.out.headText("<", status, head.Header)
}

func (d *dump) headText(mark, firstLine string, header field.List) string {
	var text strings.Builder
	fmt.Fprintln(&text, mark, printable(firstLine))
	for name, value := range header.All() {
		if !d.showSecrets {
			value = masked(name, value)
		}
		fmt.Fprintln(&text, mark, printable(name+": "+value))
	}
	fmt.Fprintln(&text, mark)
	return text.String()
}

// masked lists what is harmless, since any other name may hold a secret.
func masked(name, value string) string {
	switch strings.ToLower(name) {
	case "accept", "accept-encoding", "accept-language", "accept-ranges", "age", "allow", "alt-svc", "cache-control",
		"connection", "content-encoding", "content-language", "content-length", "content-range", "content-type",
		"date", "etag", "expect", "expires", "host", "if-match", "if-modified-since", "if-none-match", "if-range",
		"if-unmodified-since", "keep-alive", "last-modified", "pragma", "range", "retry-after", "server", "te",
		"trailer", "transfer-encoding", "upgrade", "user-agent", "vary", "via":
		return value
	case "location":
		return location.Masked(value)
	}
	return location.Mask
}
