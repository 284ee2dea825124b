package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/asynchttp/asynchttp"
)

const (
	// minRequests is enough for every fault and every row of the table to occur.
	minRequests = 10_000

	// minHealth is the least percentage of undisturbed requests that succeed, in
	// each row. The rest are lost to restarts and to their neighbours' faults.
	minHealth = 75
)

// ending is how a request ended.
type ending uint8

const (
	succeeded ending = iota
	cancelled
	timedOut
	failed
)

var endingNames = [...]string{"succeeded", "cancelled", "timed out", "failed"}

func endingOf(err error) ending {
	switch {
	case err == nil:
		return succeeded
	case errors.Is(err, context.Canceled), errors.Is(err, errAbandoned):
		return cancelled
	case errors.Is(err, context.DeadlineExceeded):
		return timedOut
	}
	return failed
}

// tally counts what the soak has done.
type tally struct {
	routes    [len(sessionNames)][len(protocolNames)]row
	calls     [len(callNames)]row
	features  [len(featureNames)]row
	faults    [len(faultNames)]atomic.Int64
	meddlings [len(meddlingNames)]atomic.Int64

	posts, unsent, cancels, readers, readersClosed, restarts, resizes atomic.Int64
	tokens, hits, revalidations, openCircuits                         atomic.Int64
}

// row counts one kind of request. An undisturbed one has no fault of its own,
// and a caller that lets it be.
type row struct {
	endings              [len(endingNames)]atomic.Int64
	undisturbed, healthy atomic.Int64
}

func (r *row) count(p *plan, end ending) {
	r.endings[end].Add(1)
	if p.fault == noFault && p.meddling == noMeddling {
		if r.undisturbed.Add(1); end == succeeded {
			r.healthy.Add(1)
		}
	}
}

func (t *tally) count(p *plan, o *outcome, inForce features) {
	end := endingOf(o.err)
	t.routes[sessionOf(p.client)][p.protocol].count(p, end)
	t.calls[p.call].count(p, end)
	for i := range t.features {
		if inForce.has(1 << i) {
			t.features[i].count(p, end)
		}
	}
	if o.cached {
		t.hits.Add(1)
	}
	if end == failed && errors.Is(o.err, asynchttp.ErrCircuitOpen) {
		t.openCircuits.Add(1)
	}
	t.meddlings[p.meddling].Add(1)
	if o.cancelled {
		t.cancels.Add(1)
	}
}

// report prints the counts, and checks that they show a soak that did its job.
func (t *tally) report() (err error) {
	fmt.Printf("%-22s", "")
	for _, name := range endingNames {
		fmt.Printf("%11s", name)
	}
	fmt.Println("   undisturbed that succeeded")
	for session, sessionName := range sessionNames {
		for protocol, protocolName := range protocolNames {
			err = errors.Join(err, t.routes[session][protocol].report(sessionName+" "+protocolName))
		}
	}
	for call, name := range callNames {
		err = errors.Join(err, t.calls[call].report(name))
	}
	for i, name := range featureNames {
		err = errors.Join(err, t.features[i].report("with "+name))
	}
	err = errors.Join(err, reportEach("servers", faultNames[1:], t.faults[1:]), reportEach("callers", meddlingNames[1:], t.meddlings[1:]))
	fmt.Printf("also: %d restarts, %d resizes, %d POSTs executed, %d Cancels that took, %d errors with Sent false, %d BodyReaders\n",
		t.restarts.Load(), t.resizes.Load(), t.posts.Load(), t.cancels.Load(), t.unsent.Load(), t.readers.Load())
	fmt.Printf("layers: %d tokens, %d bodies from a cache, %d revalidations, %d refusals by a breaker\n",
		t.tokens.Load(), t.hits.Load(), t.revalidations.Load(), t.openCircuits.Load())
	if t.tokens.Load() == 0 || t.hits.Load() == 0 {
		err = errors.Join(err, finishes.broken("no token was fetched, or no cache was hit"))
	}
	return err
}

func (r *row) report(name string) error {
	fmt.Printf("%-22s", name)
	for i := range r.endings {
		fmt.Printf("%11d", r.endings[i].Load())
	}
	health := 100 * float64(r.healthy.Load()) / float64(max(1, r.undisturbed.Load()))
	if fmt.Printf("   %.1f%%\n", health); health < minHealth {
		return mostSucceed.broken("%s: %.1f%%, where %d%% is the least", name, health, minHealth)
	}
	return nil
}

func reportEach(title string, names []string, counts []atomic.Int64) (err error) {
	items := make([]string, len(names))
	for i, name := range names {
		n := counts[i].Load()
		items[i] = fmt.Sprintf("%s %d", name, n)
		if n == 0 {
			err = finishes.broken("%s never played %q", title, name)
		}
	}
	fmt.Printf("%s: %s\n", title, strings.Join(items, ", "))
	return err
}
