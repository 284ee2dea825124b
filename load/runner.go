package load

import (
	"errors"
	"fmt"
	"net/http/cookiejar"
	"runtime/debug"
	"time"

	"github.com/asynchttp/asynchttp"
)

// runner is the slot of a scenario: the goroutine that runs a user's iterations.
type runner struct {
	id      int
	run     *run
	tickets chan ticket
	timer   *time.Timer
	users   []*User // its part in each scenario of the mix, once it has had one

	// Kept here so that a step allocates none of them.
	request asynchttp.Request
	policy  asynchttp.Policy
	watcher watcher
	watched asynchttp.Handler
	tests   []testOutcome // since the last settle

	iteration
}

// iteration is the state of the iteration under way.
type iteration struct {
	user     *User
	due, lag time.Duration
	owed     time.Duration // the lag, until the first request has taken it into its latency

	requests, failed         int
	stopped, stoppedThinking bool

	// The last request is not recorded while a check can still fail it.
	step    *stepRecorder
	last    sample
	pending bool
}

type testOutcome struct {
	name   string
	passed bool
}

func (r *run) newUser(id int) slot {
	u := &runner{id: id, run: r, tickets: make(chan ticket, 1), timer: time.NewTimer(never), users: make([]*User, len(r.mix.scenarios))}
	u.watched = u.watcher.attach(r, asynchttp.Handler{})
	go u.serve()
	return u
}

func (u *runner) start(t ticket) { u.tickets <- t }

func (u *runner) close() {
	u.timer.Stop()
	close(u.tickets)
}

// errExited is the failure of a scenario that called runtime.Goexit, as t.Fatal does.
var errExited = errors.New("load: the scenario ended its goroutine")

// serve runs the iterations. If a scenario takes the goroutine down, it
// finishes that iteration and carries on in another.
func (u *runner) serve() {
	inScenario := false
	defer func() {
		if !inScenario {
			return
		}
		if value := recover(); value != nil {
			u.fail(kindPanic, fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
		} else {
			u.fail(kindScenario, errExited)
		}
		u.finish(nil)
		go u.serve()
	}()
	for t := range u.tickets {
		u.begin(t)
		inScenario = true
		err := u.run.mix.scenarios[u.user.scenario].Run(u.user)
		inScenario = false
		u.finish(err)
	}
}

// begin chooses the scenario of a start.
func (u *runner) begin(t ticket) {
	r, scenario := u.run, 0
	if len(u.users) > 1 {
		r.mu.Lock()
		scenario, t.sequence = r.mix.next()
		r.mu.Unlock()
	}
	if u.users[scenario] == nil {
		jar := r.plan.Client.Jar
		if jar == nil {
			jar, _ = cookiejar.New(nil) // it has no way to fail
		}
		u.users[scenario] = &User{ID: u.id, runner: u, scenario: scenario, jar: jar}
	}
	lag := r.lag(t)
	u.iteration = iteration{user: u.users[scenario], due: t.due, lag: lag, owed: lag}
	u.user.Sequence = t.sequence
}

// measures reports whether what the iteration does at a time is measured. An
// iteration that outlasts the warm-up is part of the load, but not of a Count.
func (u *runner) measures(now time.Duration) bool {
	return u.due >= 0 || now >= 0 && u.run.plan.Count == 0
}

// stop marks the iteration as cut short.
func (u *runner) stop() error {
	u.stopped = true
	return ErrStopped
}

// failures returns how many of the iteration's requests have failed.
func (u *runner) failures() int {
	if u.pending && u.last.outcome == failed {
		return u.failed + 1
	}
	return u.failed
}

// fail fails the pending request, or one that stands in for it. What goes wrong
// in a scenario once it has been stopped says nothing about the server.
func (u *runner) fail(kind string, err error) {
	if u.stopped {
		return
	}
	if !u.pending {
		now := u.run.now()
		u.run.mu.Lock()
		u.settle()
		u.run.mu.Unlock()
		u.step, u.last, u.pending = nil, sample{ended: now, warmup: !u.measures(now), unsent: true}, true
	}
	u.last.fail(kind, err)
}

// settle records the pending request and tests. The caller holds the run's mu.
func (u *runner) settle() {
	if !u.pending && len(u.tests) == 0 {
		return
	}
	recorder := u.run.recorder
	if u.step == nil {
		u.step = recorder.steps.find(stepKey{scenario: u.user.scenario, name: unsentStep})
	}
	if u.pending {
		u.failed, u.pending = u.failures(), false
		recorder.enter(u.step, &u.last)
	}
	if u.due >= 0 || u.requests > 0 && !u.last.warmup {
		for _, test := range u.tests {
			u.step.enterTest(test.name, test.passed)
		}
	}
	u.tests = u.tests[:0]
}

// finish records an iteration that returned err, and gives the slot back.
func (u *runner) finish(err error) {
	r := u.run
	outOfData, userDone := errors.Is(err, ErrOutOfData), errors.Is(err, ErrUserDone)
	switch {
	case err == nil || outOfData || userDone:
	case r.cutShort(err):
		_ = u.stop()
	case u.failed == 0:
		u.fail(kindScenario, err)
	}
	u.user.Iteration++

	now := r.now()
	r.mu.Lock()
	defer r.mu.Unlock()
	u.settle()
	if neverBegan := (outOfData || userDone) && u.requests+u.failed == 0; u.due >= 0 && !neverBegan {
		r.recorder.enterIteration(u.user.scenario, u.outcome(), now-u.due, u.stopped && u.failed == 0)
	} else if u.due >= 0 && userDone {
		r.forgo(now)
	}
	if outOfData {
		r.exhaust()
	}
	if userDone {
		r.retire(u, now)
		return
	}
	next, ok := r.release(u, u.due, u.lag, now)
	if ok {
		u.start(next)
	}
}

// outcome judges the iteration. One that was stopped only in a pause after its
// last step has done all its work. The caller holds the run's mu.
func (u *runner) outcome() outcome {
	lastStep := u.run.recorder.scenarios[u.user.scenario].lastStep
	switch {
	case u.failed > 0:
		return failed
	case !u.stopped || u.stoppedThinking && lastStep != nil && u.step == lastStep && lastStep.result.Name != OtherSteps:
		return succeeded
	}
	return cancelled
}
