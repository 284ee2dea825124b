package load

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/asynchttp/asynchttp"
)

// ErrStopped is what Do and Think return once the run has stopped its
// scenarios. The iteration then counts as cancelled.
var ErrStopped = errors.New("load: the run has stopped")

// ErrUserDone, returned by a scenario, ends its user, who is not replaced. The
// run ends when no user is left. It is not a failure.
var ErrUserDone = errors.New("load: the user has nothing more to do")

// StatusError is the error of a step whose status was not an expected one.
type StatusError struct{ Status int }

func (e *StatusError) Error() string { return "load: unexpected status " + strconv.Itoa(e.Status) }

// User is a virtual user. It runs iterations one after another on a goroutine
// of its own, and keeps its connections, cookies and State between them. The closed
// model has Concurrency users; the open one has Plan.Users, and adds one whenever all
// are busy. In a Mix, a user has separate cookies, State and counts for each
// scenario. Only the scenario's goroutine may call its methods.
//
// An iteration fails if one of its requests fails, or if the scenario returns
// an error or panics. So that no error rate misses the last two, they fail the
// request just made, as a failed Check does. Where there has been none since the
// iteration began or last thought, they count as one failed request. An error
// returned after a request has failed is put down to that failure.
type User struct {
	ID        int   // from 0, within this shard
	Iteration int64 // of this user, from 0
	Sequence  int64 // of this start among all of the scenario's in the shard, from 0
	State     any   // the scenario's own; nil at first

	*runner
	scenario int
	jar      http.CookieJar
	done     []string // the names for which Once has succeeded
}

// Do sends a request and waits for the whole response, whose body is decoded.
// The error is the client's, ErrStopped, or a *StatusError, which comes with its
// response. The scenario may go on after a failure, and may Release the response.
func (u *User) Do(step Step) (*asynchttp.Response, error) {
	r := u.run
	if r.halted.Err() != nil {
		return nil, u.stop()
	}
	r.mu.Lock()
	u.settle()
	u.step = r.recorder.steps.find(keyOf(u.scenario, &step))
	r.mu.Unlock()

	sent := r.now()
	resp, err := u.send(&step, u.measures(sent))
	r.observe(&u.last, &step, &u.watcher, sent, u.owed, resp, err)
	u.pending, u.owed, u.requests = true, 0, u.requests+1
	switch {
	case u.last.outcome == cancelled:
		return nil, u.stop()
	case err != nil:
		return nil, u.last.err
	case u.last.outcome == succeeded:
		return resp, nil
	case resp.StatusCode == http.StatusUnauthorized:
		u.done = u.done[:0]
	}
	return resp, &StatusError{resp.StatusCode}
}

// send makes the step's request, with the user's cookies and connections.
func (u *User) send(step *Step, measured bool) (resp *asynchttp.Response, err error) {
	plan, client := &u.run.plan, u.run.client
	u.request, u.policy = step.Request, asynchttp.Policy{}
	if step.Request.Policy != nil {
		u.policy = *step.Request.Policy
	}
	u.request.Policy = &u.policy
	if u.policy.Jar == nil {
		u.policy.Jar = u.jar
	}
	if u.request.PoolState == nil && !plan.ShareConnections {
		u.request.PoolState = u.runner
	}
	mode, decode := plan.bodyHandling(step, u.policy.BodyMode)
	u.policy.BodyMode = mode
	keep, limit := mode != asynchttp.Discard, plan.bodyLimit(&u.policy)

	watch := u.watcher.begin(u.step, measured)
	if !watch || keep && len(plan.Client.Hooks.Interceptors) > 0 { // which may want the body too
		resp, err = client.Do(context.Background(), &u.request)
	} else {
		if keep {
			u.watcher.keepUpTo, u.watcher.body = limit, []byte{}
		}
		resp, err = client.ExecuteWith(&u.request, u.watched).Wait(context.Background())
		if err == nil {
			resp.Body, u.watcher.body = u.watcher.body, nil
		}
	}
	if err == nil && decode {
		err = decodeBody(resp, limit)
	}
	return resp, err
}

// Check is a test with no message: see Test. It returns ok.
func (u *User) Check(name string, ok bool) bool {
	u.test(name, ok, nil)
	return ok
}

// Test counts a test under the step just made, as passed if err is nil, and
// reports whether it passed. A failure also fails the request, as "check NAME".
func (u *User) Test(name string, err error) bool {
	u.test(name, err == nil, err)
	return err == nil
}

func (u *User) test(name string, passed bool, err error) {
	if u.stopped {
		return
	}
	if !passed {
		u.fail(kindCheck+tidy(name), err)
	}
	u.tests = append(u.tests, testOutcome{name, passed})
}

// Once calls do, unless it has succeeded under that name for this user. It has
// succeeded if it returns nil and fails no request or test. An unexpected 401
// makes the user forget, so that a login is repeated when its session expires.
func (u *User) Once(name string, do func() error) error {
	if slices.Contains(u.done, name) {
		return nil
	}
	before := u.failures()
	err := do()
	if err == nil && u.failures() == before {
		u.done = append(u.done, name)
	}
	return err
}

// Think pauses, which counts in no request's latency. It returns ErrStopped,
// early, if the run would stop its scenarios before the pause was over.
func (u *User) Think(pause time.Duration) error {
	r := u.run
	r.mu.Lock()
	u.settle()
	r.mu.Unlock()

	left := r.end - r.now()
	outlasts := pause > left+r.plan.Drain
	if outlasts {
		pause = left
	}
	u.timer.Reset(pause)
	select {
	case <-u.timer.C:
		if !outlasts {
			return nil
		}
	case <-r.halted.Done():
	}
	u.stoppedThinking = !u.stopped
	return u.stop()
}

// ThinkBetween is Think for a random time, evenly spread from least to most.
func (u *User) ThinkBetween(least, most time.Duration) error {
	if most <= least {
		return u.Think(least)
	}
	return u.Think(least + rand.N(most-least))
}

// HeldUp reports time that the iteration lost in waiting for the generator's own
// resources. At a rate it counts as a late start does: in the next request's
// latency, and towards making the run invalid.
func (u *User) HeldUp(wait time.Duration) {
	if u.run.plan.open() && wait > 0 {
		u.lag, u.owed = u.lag+wait, u.owed+wait
	}
}

// Context ends when the run stops its scenarios. It has the values of Run's.
func (u *User) Context() context.Context { return u.run.halted }
