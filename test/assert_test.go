package test

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp"
)

const (
	// patience bounds every wait for something that must happen.
	patience = 20 * time.Second
	// moment is how long a test watches for something that must not.
	moment = 30 * time.Millisecond
	// roomy is a timeout that a loaded machine keeps up with, for tests of timers
	// on real sockets. They run by overAtOnce, so that their waits overlap.
	roomy = time.Second
)

func (e *env) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func equal[T comparable](e *env, what string, got, want T) {
	e.Helper()
	if got != want {
		e.Errorf("%s: got %.200q, want %.200q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func atMost[N int | int64](e *env, what string, got, limit N) {
	e.Helper()
	if got > limit {
		e.Errorf("%s: got %d, want at most %d", what, got, limit)
	}
}

func (e *env) mentions(err error, text string) {
	e.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		e.Errorf("error %q does not mention %q", err, text)
	}
}

// causedBy returns the cause of type C in err.
func causedBy[C error](e *env, err error) C {
	e.Helper()
	cause, ok := errors.AsType[C](err)
	if !ok {
		e.Fatalf("got %v, want a %T", err, cause)
	}
	return cause
}

// matches checks that err is a one-line *Error that matches want, if one is given.
func (e *env) matches(err, want error) {
	e.Helper()
	equal(e, "the message is one line", strings.ContainsAny(causedBy[*asynchttp.Error](e, err).Error(), "\r\n"), false)
	if want != nil && !errors.Is(err, want) {
		e.Fatalf("got %q, want %q", err, want)
	}
}

// failure is matches for a test that goes on to examine the error.
func (e *env) failure(err, want error) *asynchttp.Error {
	e.Helper()
	e.matches(err, want)
	return causedBy[*asynchttp.Error](e, err)
}

func (e *env) failedIn(failure *asynchttp.Error, phase asynchttp.Phase, sent bool) {
	e.Helper()
	if failure.Phase != phase || failure.Sent != sent {
		e.Errorf("%q: got Phase %v and Sent %v, want %v and %v", failure, failure.Phase, failure.Sent, phase, sent)
	}
}

func receive[T any](e *env, events <-chan T) (event T) {
	e.Helper()
	select {
	case event = <-events:
	case <-time.After(patience):
		e.Fatal("the awaited event never came")
	}
	return event
}

func never[T any](e *env, what string, events <-chan T) {
	e.Helper()
	select {
	case <-events:
		e.Fatalf("too early: %s", what)
	case <-time.After(moment):
	}
}

// background runs call on a goroutine of its own.
func background(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func (e *env) outcome(f *Future) (*Response, error) {
	e.Helper()
	receive(e, f.Done())
	return f.Wait(e.Context())
}

func (e *env) succeeds(f *Future) *Response {
	e.Helper()
	resp, err := e.outcome(f)
	e.check(err)
	return resp
}

func (e *env) endsIn(f *Future, want error) {
	e.Helper()
	_, err := e.outcome(f)
	e.matches(err, want)
}

// fails is endsIn for a test that goes on to examine the error.
func (e *env) fails(f *Future, want error) *asynchttp.Error {
	e.Helper()
	_, err := e.outcome(f)
	return e.failure(err, want)
}

func (e *env) get(c *Client, url string) *Response {
	e.Helper()
	return e.succeeds(c.Execute(&Request{URL: url}))
}

// poll waits for a state that has no event, and reports whether it came.
func poll(holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (e *env) eventually(what string, holds func() bool) {
	e.Helper()
	if !poll(holds) {
		e.Fatalf("never happened: %s", what)
	}
}

func (e *env) statsReach(c *Client, want string, holds func(asynchttp.Stats) bool) {
	e.Helper()
	if !poll(func() bool { return holds(c.Stats()) }) {
		e.Fatalf("Stats: got %+v, want %s", c.Stats(), want)
	}
}

func (e *env) settled(c *Client) {
	e.Helper()
	e.statsReach(c, "nothing leased or pending", func(s asynchttp.Stats) bool { return s.Leased == 0 && s.Pending == 0 })
}

func (e *env) idle(c *Client, n int) {
	e.Helper()
	e.statsReach(c, "another Idle", func(s asynchttp.Stats) bool { return s.Idle == n })
}
