package load

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/asynchttp/asynchttp"
)

// sample is what became of one request.
type sample struct {
	outcome                     outcome
	warmup                      bool
	ended                       time.Duration
	latency, service, firstByte time.Duration
	method, url                 string

	// Where a response arrived, whole or in part.
	status         int
	proto          string
	finalURL       string
	sent, received int64
	connect, tls   time.Duration // of a new connection
	streamed       bool          // the body trailed its head
	download       bool          // the body is large, and its length was announced
	headAfter      time.Duration
	unfollowed     bool // it is a redirect that nobody expected or followed

	// Where it failed.
	kind   string
	err    error
	unsent bool // it failed before any attempt was made, so it has no latency and is no throughput
}

// observe judges a request that has just ended. It was sent at a time, which
// was lag behind its schedule.
func (r *run) observe(s *sample, step *Step, body *watcher, sent, lag time.Duration, resp *asynchttp.Response, err error) {
	*s = sample{warmup: !body.measured, ended: r.now(), method: step.Request.Method, url: step.Request.URL}
	s.service = s.ended - sent
	switch {
	case err == nil:
		s.service = resp.Timing.Total // leaves out the wait for this callback
		s.describe(step, resp)
		if !step.accepts(s.status) {
			s.fail(statusKind(s.status), nil)
		}
	case r.cutShort(err):
		s.outcome = cancelled
	default:
		s.fail(errorKind(err), step.concealURL(err))
		if failure, ok := errors.AsType[*asynchttp.Error](err); ok {
			s.unsent = !failure.Sent && failure.Phase == asynchttp.PhasePrepare
			if failure.Response != nil && failure.Phase != asynchttp.PhaseProxy {
				s.describe(step, failure.Response)
				s.received, s.streamed = cmp.Or(s.received, body.received), true
			}
		}
	}
	s.latency = lag + s.service
	s.firstByte = s.latency
	s.streamed = s.streamed || body.isEventStream
	switch {
	case s.streamed && body.received > 0:
		s.firstByte = lag + min(body.firstData-sent, s.service)
	case s.download && err == nil:
		s.firstByte = lag + s.headAfter
	}
}

func (s *sample) describe(step *Step, resp *asynchttp.Response) {
	s.status, s.proto, s.received, s.finalURL = resp.StatusCode, resp.Proto, resp.Received, resp.URL
	s.sent = int64(len(step.Request.Body)) + max(step.Request.ContentLength, 0)
	s.unfollowed = isRedirect(s.status) && len(step.Expect) == 0
	t := &resp.Timing
	s.connect, s.tls = t.Connect, t.TLS
	s.headAfter = t.Lease + t.DNS + t.Connect + t.TLS + t.FirstByte
	s.streamed = t.Total-s.headAfter > wholeWithin
	s.download = s.received >= leastDownload && resp.Header.Get("Content-Length") != "" && t.Attempts == 1 && resp.URL == step.Request.URL
}

func isRedirect(status int) bool { return status/100 == 3 && status != 304 }

// concealURL puts the step's Template in place of the URL in a client's error.
func (s *Step) concealURL(err error) error {
	failure, ok := errors.AsType[*asynchttp.Error](err)
	if !ok || s.Template == "" {
		return err
	}
	concealed := *failure
	concealed.URL = tidy(s.Template)
	return &concealed
}

// fail turns a success into a failure. The first reason stands.
func (s *sample) fail(kind string, err error) {
	if s.outcome == succeeded {
		s.outcome, s.kind, s.err = failed, kind, err
	}
}

// cutShort reports whether an error is the run's own doing.
func (r *run) cutShort(err error) bool {
	return errors.Is(err, ErrStopped) ||
		r.halted.Err() != nil && (errors.Is(err, asynchttp.ErrClosed) || errors.Is(err, context.Canceled))
}

// The kinds of failure that more than one place knows.
const (
	kindNoDescriptors = "out of descriptors"
	kindNoPorts       = "out of ports"
	kindTimeout       = "timeout"
	kindScenario      = "scenario error"
	kindPanic         = "scenario panic"
	kindCheck         = "check " // and its name
)

// errorKinds gives the kind of an error by the first cause that it matches.
var errorKinds = []struct {
	cause error
	kind  string
}{
	{syscall.EMFILE, kindNoDescriptors},
	{syscall.ENFILE, kindNoDescriptors},
	{syscall.EADDRNOTAVAIL, kindNoPorts},
	{syscall.EADDRINUSE, kindNoPorts},
	{asynchttp.ErrConnectTimeout, "connect timeout"},
	{context.DeadlineExceeded, kindTimeout},
	{context.Canceled, "context cancelled"},
	{syscall.ECONNREFUSED, "connection refused"},
	{syscall.ECONNRESET, "connection reset"},
	{syscall.EPIPE, "connection reset"},
	{io.EOF, "connection closed"},
	{io.ErrUnexpectedEOF, "connection closed"},
	{asynchttp.ErrInvalidRequest, "invalid request"},
	{asynchttp.ErrProtocol, "protocol error"},
	{asynchttp.ErrQueueFull, "queue full"},
	{asynchttp.ErrHeaderTooLarge, "header too large"},
	{asynchttp.ErrBodyTooLarge, "body too large"},
	{asynchttp.ErrTooManyRedirects, "too many redirects"},
}

// errorKind names an error of the client's from a fixed set, so that no text
// of a request or a server reaches a result. Failing a known cause, that is the
// phase: "dns", "tls" and so on.
func errorKind(err error) string {
	for _, known := range errorKinds {
		if errors.Is(err, known.cause) {
			return known.kind
		}
	}
	if failure, ok := errors.AsType[*asynchttp.Error](err); ok {
		return failure.Phase.String()
	}
	return "other"
}

// statusKinds spares a run of nothing but 503s from allocating.
var statusKinds = sync.OnceValue(func() []string {
	kinds := make([]string, 1000)
	for status := range kinds {
		kinds[status] = "status " + strconv.Itoa(status)
	}
	return kinds
})

func statusKind(status int) string { return statusKinds()[min(max(status, 0), 999)] }
