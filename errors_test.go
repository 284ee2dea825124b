package asynchttp_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/asynchttp/asynchttp"
)

func TestAnErrorIsOnePrintableLine(t *testing.T) {
	for want, err := range map[string]*asynchttp.Error{
		"asynchttp: GET http://a.test/: head: one  two [0m": {
			Method: "GET", URL: "http://a.test/", Phase: asynchttp.PhaseHead, Err: errors.New("one\r\ntwo\x1b[0m"),
		},
		"asynchttp: GET: phase 99": {Method: "GET", Phase: 99},
		"asynchttp: PUT: proxy: p.test:80 refused: 403 Forbidden": {
			Method: "PUT", Phase: asynchttp.PhaseProxy, Err: &asynchttp.ProxyError{Proxy: "p.test:80", Status: 403, Reason: "Forbidden"},
		},
	} {
		if got := err.Error(); got != want {
			t.Errorf("Error = %q; want %q", got, want)
		}
	}
}

func TestEachTimeoutMatchesItselfAndDeadlineExceededAlone(t *testing.T) {
	timeouts := []error{
		asynchttp.ErrLeaseTimeout, asynchttp.ErrConnectTimeout, asynchttp.ErrStallTimeout,
		asynchttp.ErrHeadTimeout, asynchttp.ErrAttemptTimeout, asynchttp.ErrTotalTimeout,
	}
	for i, cause := range timeouts {
		err := &asynchttp.Error{Err: fmt.Errorf("wrapped: %w", cause)}
		if !err.Timeout() || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			t.Errorf("%v is not a plain timeout", err)
		}
		for j, other := range timeouts {
			if errors.Is(err, other) != (i == j) {
				t.Errorf("errors.Is(%v, %v) = %v", err, other, i != j)
			}
		}
	}
}

func TestTimeoutFollowsTheCause(t *testing.T) {
	for cause, want := range map[error]bool{
		nil:                             false,
		context.Canceled:                false,
		asynchttp.ErrClosed:             false,
		&net.DNSError{IsNotFound: true}: false,
		&net.DNSError{IsTimeout: true}:  true,
		context.DeadlineExceeded:        true,
	} {
		var err net.Error = &asynchttp.Error{Err: cause}
		if err.Timeout() != want {
			t.Errorf("Timeout with cause %v = %v", cause, !want)
		}
	}
}
