package asynchttp

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/asynchttp/asynchttp/exchange"
)

// RoundTrip makes a Client an [http.RoundTripper]. As that contract asks, it
// follows no redirect, touches no jar and answers no challenge, and interceptors
// do not see it. The pool, proxies, origins, timeouts, retries and other hooks apply.
//
// Libraries tell net/http's errors apart by value, type and text. So an error of
// the context, the network, TLS or the request itself comes as [http.Transport]
// gives it, from RoundTrip and from the response's Body. Any other, such as one
// of the client's own timeouts, is an [*Error]. Hooks.Observe always gets an *Error.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := req.Context(), req.Cancel //nolint:staticcheck // deprecated, but programs use it
	b := new(standardBody)
	b.standard.Request = req
	x := b.begin(c, ctx)
	b.x, x.Request.Hijack, x.Request.Policy = x, true, &c.standardPolicy
	ready := b.expectWaiter()
	invalid := c.copyStandard(req, &x.Request)
	if x.Request.Source != nil {
		b.borrowed = x.Request.Source
	}
	select {
	case <-cancel:
		x.Abort(cancelReason(ctx))
	default:
	}
	b.start(exchange.Unwatched, invalid, c.attempts, &b.reader)
	b.await(ctx, cancel, ready)
	upgraded, err := b.opened()
	if err != nil {
		return nil, standardError(ctx, err)
	}
	if cancel != nil && !x.Ending() {
		go b.watchCancel(ctx, cancel)
	}

	b.describe()
	switch {
	case upgraded != nil:
		b.standard.Body = upgraded
	case b.length == 0:
		// Such a body need not be read or closed, so the connection is given back first.
		if _, err := io.Copy(io.Discard, b); err != nil {
			return nil, err
		}
		b.standard.Body = http.NoBody
	default:
		b.standard.Body = b
	}
	return &b.standard, nil
}

// cancelReason is the error of a request whose Cancel channel has been closed.
// An http.Client's Timeout closes one too, at the context's deadline.
func cancelReason(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return errRequestCanceled
}

func (c *call) watchCancel(ctx context.Context, cancel <-chan struct{}) {
	select {
	case <-cancel:
		c.abort(cancelReason(ctx))
	case <-c.promise.Future().Done():
	}
}
