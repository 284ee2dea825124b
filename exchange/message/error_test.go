package message_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/fault"
)

func TestAnErrorIsOnePrintableLine(t *testing.T) {
	for want, err := range map[string]*message.Error{
		"asynchttp: GET http://a.test/: head: one  two [0m": {
			Method: "GET", URL: "http://a.test/", Phase: fault.PhaseHead, Err: errors.New("one\r\ntwo\x1b[0m"),
		},
		"asynchttp: GET: phase 99": {Method: "GET", Phase: 99},
		"asynchttp: PUT: proxy: p.test:80 refused: 403 Forbidden": {
			Method: "PUT", Phase: fault.PhaseProxy, Err: &fault.ProxyError{Proxy: "p.test:80", Status: 403, Reason: "Forbidden"},
		},
	} {
		if got := err.Error(); got != want {
			t.Errorf("Error = %q; want %q", got, want)
		}
	}
}

func TestEachTimeoutMatchesItselfAndDeadlineExceededAlone(t *testing.T) {
	timeouts := []error{
		fault.ErrLeaseTimeout, fault.ErrConnectTimeout, fault.ErrStallTimeout,
		fault.ErrHeadTimeout, fault.ErrAttemptTimeout, fault.ErrTotalTimeout,
	}
	for i, cause := range timeouts {
		err := &message.Error{Err: fmt.Errorf("wrapped: %w", cause)}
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
		fault.ErrClosed:                 false,
		&net.DNSError{IsNotFound: true}: false,
		&net.DNSError{IsTimeout: true}:  true,
		context.DeadlineExceeded:        true,
	} {
		var err net.Error = &message.Error{Err: cause}
		if err.Timeout() != want {
			t.Errorf("Timeout with cause %v = %v", cause, !want)
		}
	}
}
