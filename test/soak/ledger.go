package main

import "sync/atomic"

// facts is a set of things that have happened to one request.
type facts uint32

const (
	notified    facts = 1 << iota // its future's callback has run
	observed                      // the Observe hook has had it
	unsent                        // its error says that no server can have acted
	seenAtStart                   // a server began on its first URL
	seenAtEnd                     // a server began on the URL that it was redirected to
	turnedAway                    // a server answered 401, and did not act on it
	faulted                       // a server has played its fault

	seen = seenAtStart | seenAtEnd | turnedAway
)

// ledger holds the facts of each request, by id. Callers and servers share it,
// so whichever records the second of two facts that conflict sees the first.
type ledger []atomic.Uint32

// record adds f, and returns what was known before.
func (l ledger) record(id int, f facts) facts { return facts(l[id].Or(uint32(f))) }

func (l ledger) known(id int) facts { return facts(l[id].Load()) }

// recordOnce adds a fact that says the request is over.
func (s *soak) recordOnce(id int, f facts, witness string) {
	if s.ledger.record(id, f)&f != 0 {
		s.fail(completesOnce.broken("%s ran twice for %v", witness, s.plan(id)))
	}
}

// audit looks for what should have happened by the end, and has not.
func (s *soak) audit() error {
	for id := range s.ledger {
		p, want := s.plan(id), facts(0)
		if p.call == callbacks {
			want |= notified
		}
		if s.inForce(p).has(observes) {
			want |= observed
		}
		if missing := want &^ s.ledger.known(id); missing != 0 {
			return completesOnce.broken("the future's callback or Observe never heard of %v", p)
		}
	}
	if left := s.tally.readers.Load() - s.tally.readersClosed.Load(); left != 0 {
		return closesOnce.broken("%d were never closed", left)
	}
	return nil
}
