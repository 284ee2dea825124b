package load

import (
	"fmt"
	"time"

	"github.com/asynchttp/asynchttp"
)

// list is a Plan's Requests.
type list struct {
	run   *run
	steps []*stepRecorder // of each request
}

func newList(r *run) *list { return &list{r, r.recorder.listed} }

// sender is the slot of a list. It runs in the client's callbacks, and needs
// no goroutine and no allocation of its own.
type sender struct {
	*list
	watcher        watcher
	plain, watched asynchttp.Handler

	// The request in flight.
	index    int64
	step     *Step // the list's own, or filled
	filled   Step
	due, lag time.Duration
}

func (l *list) newSender(int) slot {
	s := &sender{list: l}
	s.plain.OnComplete = func(resp *asynchttp.Response) { s.finish(resp, nil) }
	s.plain.OnError = func(err error) { s.finish(nil, err) }
	s.watched = s.watcher.attach(l.run, s.plain)
	return s
}

func (s *sender) start(t ticket) {
	plan := &s.run.plan
	if len(s.steps) > 1 { // together the shards send what a single process would
		s.index = (t.sequence*int64(plan.Shard.Of) + int64(plan.Shard.Index)) % int64(len(s.steps))
	}
	s.due, s.lag = t.due, s.run.lag(t)
	handler := &s.plain
	if s.watcher.begin(s.steps[s.index], t.due >= 0) {
		handler = &s.watched
	}
	s.step = &plan.Requests[s.index]
	if s.step.Fill != nil {
		s.filled, s.step = *s.step, &s.filled
		if err := s.filled.Fill(&s.filled.Request, t.sequence); err != nil {
			// In this goroutine, a run of such errors would recurse without end.
			go s.finish(nil, &asynchttp.Error{Method: s.step.Request.Method, Err: fmt.Errorf("%w: %w", asynchttp.ErrInvalidRequest, err)})
			return
		}
	}
	s.run.client.ExecuteWith(&s.step.Request, *handler)
}

func (s *sender) finish(resp *asynchttp.Response, err error) {
	next, ok := s.record(resp, err)
	if ok {
		s.start(next)
	}
}

// record enters the request, and gives the slot back or gets its next ticket.
func (s *sender) record(resp *asynchttp.Response, err error) (ticket, bool) {
	r := s.run
	var done sample
	r.observe(&done, s.step, &s.watcher, s.due+s.lag, s.lag, resp, err)
	resp.Release()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.recorder.enter(s.steps[s.index], &done)
	return r.release(s, s.due, s.lag, done.ended)
}

func (*sender) close() {}
