package exchange

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// why is what led to an attempt. The layer that sends again sets it.
type why uint8

const (
	first why = iota
	forRedirect
	forChallenge
	forToken
	forRetry
	forStaleConn
	forRefusal
	forHoldUp
	forHTTP1
	forExpect
)

func (w why) String() string {
	return [...]string{
		first: "first", forRedirect: "redirect", forChallenge: "challenge", forToken: "new token", forRetry: "retry",
		forStaleConn: "dead connection", forRefusal: "refused unread", forHTTP1: "HTTP/1.1 required", forExpect: "Expect refused",
		forHoldUp: "held up in a pipeline",
	}[w]
}

// Observing tells observe how each attempt ended, and logs that at debug level,
// before the layers above hear of the end. Either may be nil. The Result has any
// head, and the attempt's own time as its Total.
func Observing(observe func(*Request, *Result), logger *zap.Logger) Layer {
	if observe == nil && logger == nil {
		return nil
	}
	return func(next Sender) Sender { return &observer{next, observe, logger} }
}

type observer struct {
	next    Sender
	observe func(*Request, *Result)
	logger  *zap.Logger
}

func (l *observer) Send(req *Request, to Receiver) {
	if x := req.Exchange; l.observe != nil || l.logs() {
		o := &observing{Receiver: to, layer: l, req: req}
		o.before.Attempts, o.before.Total = x.attempts, x.Elapsed()
		to = o
	}
	l.next.Send(req, to)
}

// logs is asked for each attempt, since a logger's level can change.
func (l *observer) logs() bool { return l.logger != nil && l.logger.Core().Enabled(zap.DebugLevel) }

// observing receives one attempt.
type observing struct {
	Receiver
	layer  *observer
	req    *Request
	before Timing // of the exchange, when the attempt began
	head   *Head
}

func (o *observing) Head(head *Head) error {
	o.head = new(*head)
	return o.Receiver.Head(head)
}

func (o *observing) End(result *Result) {
	if result.Err != nil && result.Phase == fault.PhasePrepare || errors.Is(result.Err, connmgr.ErrWithdrawn) { // no attempt was made
		o.Receiver.End(result)
		return
	}
	x, kept, shown := o.req.Exchange, *result, *result
	shown.Head, shown.Timing.Attempts, shown.Timing.Total = o.head, o.before.Attempts+1, x.Elapsed()-o.before.Total
	if errors.Is(shown.Err, body.ErrDiscarded) {
		shown.Err = nil
	}
	x.notify(func() {
		if o.layer.logs() {
			o.log(&shown)
		}
		if o.layer.observe != nil {
			o.layer.observe(o.req, &shown)
		}
	}, func() { o.Receiver.End(&kept) })
}

func (o *observing) log(result *Result) {
	fields := []zap.Field{
		zap.String("method", o.req.Method), zap.String("url", o.req.URL.Redacted()),
		zap.Int("attempt", result.Timing.Attempts), zap.Stringer("why", o.req.Exchange.why), zap.Duration("took", result.Timing.Total),
	}
	if head := result.Head; head != nil {
		fields = append(fields, zap.Int("status", head.Status), zap.String("proto", printable(head.Proto)),
			zap.Bool("reused", result.Timing.Reused), zap.Int64("received", result.Received))
	}
	if result.Head != nil && result.Head.RemoteAddr.IsValid() {
		fields = append(fields, zap.Stringer("remote", result.Head.RemoteAddr))
	}
	if result.Err != nil {
		fields = append(fields, zap.Stringer("phase", result.Phase), zap.String("error", printable(fault.WithoutURL(result.Err).Error())))
	}
	o.layer.logger.Debug("attempt", fields...)
}

// notify runs a user's code off the workers, and then next. Unlike a hook, the
// code runs even after an abort, and its panic is only logged.
func (x *Exchange) notify(code, next func()) {
	x.Go(func() {
		defer next()
		x.host.group.Callback(code)
	})
}

// printable escapes what could break a line, or command a terminal.
func printable(text string) string {
	var shown strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && unicode.IsPrint(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return shown.String()
}
