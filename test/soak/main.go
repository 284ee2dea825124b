// Soak sends millions of requests to loopback servers that reset, stall,
// truncate, send GOAWAY and restart, while callers cancel, time out and resize
// the pool. Its clients have a random choice of the layers. It prints its
// counts, or names the property that broke and exits 1.
//
//	go run ./test/soak [-requests N] [-seed S] [-timeout D]
//
// The seed fixes the clients' settings and what each request does and meets, but
// not how they interleave.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"time"
)

// property is something that must hold whatever servers and callers do.
type property string

const (
	completesOnce  property = "every request completes exactly once"
	ownReply       property = "no reply reaches the wrong request"
	ownSecrets     property = "no token or key reaches the wrong origin"
	ownDocument    property = "no cached body reaches the wrong origin's caller or the wrong user"
	seesChanges    property = "no cache hides a change that its client has made"
	postsOnce      property = "no POST is executed twice"
	wholeBody      property = "no cut-off body passes as whole"
	ownUpload      property = "a request's body arrives as it was given"
	inOrder        property = "callbacks come in order, and agree with the future"
	cancelHolds    property = "a Cancel that returns true ends in context.Canceled"
	unsentIsUnseen property = "no server sees a request whose error says Sent is false"
	closesOnce     property = "every BodyReader is closed exactly once"
	failsForCause  property = "a request fails only for a cause that it met"
	mostSucceed    property = "most undisturbed requests succeed"
	poolDrains     property = "the pool's counts return to zero"
	heapReturns    property = "the heap returns to its start"
	goroutinesEnd  property = "goroutines return to their start"
	filesClose     property = "descriptors return to their start"
	finishes       property = "the soak runs to its end"
)

// broken returns the error that says how p failed to hold.
func (p property) broken(format string, args ...any) error {
	return fmt.Errorf("BROKEN: %s: %s", p, fmt.Sprintf(format, args...))
}

func main() {
	requests := flag.Int("requests", 5_000_000, "how many requests to send")
	seed := flag.Uint64("seed", 1, "what decides each request and its faults")
	timeout := flag.Duration("timeout", 30*time.Minute, "the bound on the whole run")
	flag.Parse()
	if *requests < minRequests || *timeout <= 0 || flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "soak: give -requests of %d or more, a positive -timeout and no arguments\n", minRequests)
		os.Exit(2)
	}
	debug.SetGCPercent(400) // the live heap is small, and would be collected all the time

	// The first verdict ends the program: a broken client may never let go.
	bounded, stop := context.WithTimeoutCause(context.Background(), *timeout, finishes.broken("not within %v", *timeout))
	running, fail := context.WithCancelCause(bounded)
	passed := make(chan struct{})
	go func() {
		defer stop()
		if err := newSoak(*requests, *seed, fail).run(); err != nil {
			fail(err)
		} else if running.Err() == nil {
			close(passed)
		}
	}()
	<-running.Done()
	select {
	case <-passed:
		fmt.Println("PASS")
	default:
		fmt.Fprintf(os.Stderr, "soak: seed %d: %v\n", *seed, context.Cause(running))
		os.Exit(1)
	}
}
