package httpfile

import (
	"cmp"
	"errors"

	"github.com/asynchttp/asynchttp/load"
)

// Scenario is a compiled file. Any number of users may run it at once.
type Scenario struct {
	steps    []*step
	captures int
	draws    draws
	rows     *rowSource // nil: it uses no data
	observe  func(*Report)

	// rowPerUser is set where a @once step uses the data. Its user has logged
	// in as that row, and so keeps it; otherwise each iteration takes the next.
	rowPerUser bool
}

// StepNames returns what the result calls each request.
func (s *Scenario) StepNames() []string {
	names := make([]string, len(s.steps))
	for i, step := range s.steps {
		names[i] = step.Name
	}
	return names
}

// maxUsers bounds the memory that a long data file costs.
const maxUsers = 10_000

// Users returns how many users it takes to use all the data, or 0 if any number will do.
func (s *Scenario) Users() int {
	if !s.rowPerUser {
		return 0
	}
	return min(s.rows.count, maxUsers)
}

// Run is one iteration: each request in order, until one fails.
func (s *Scenario) Run(user *load.User) error {
	state, err := s.begin(user)
	if err != nil {
		return err
	}
	for _, step := range s.steps {
		if step.once {
			err = user.Once(step.Name, func() error { return s.take(step, state, user) })
		} else {
			err = s.take(step, state, user)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// begin returns the user's session, with the row and the draws of a new iteration.
func (s *Scenario) begin(user *load.User) (state *session, err error) {
	state, known := user.State.(*session)
	if !known {
		state = s.newSession()
	}
	switch {
	case s.rowPerUser && !known:
		if state.row, err = s.rows.keptBy(user); errors.Is(err, load.ErrOutOfData) {
			return nil, load.ErrUserDone
		}
	case s.rows != nil && !s.rowPerUser:
		if state.row, err = s.rows.take(user.Sequence); err != nil {
			return nil, err
		}
	}
	for slot, perUser := range s.draws.perUser {
		if !perUser {
			state.drawn[slot] = ""
		}
	}
	user.State = state
	return state, nil
}

func (s *Scenario) newSession() *session {
	return &session{captured: make([]captured, s.captures), drawn: make([]string, len(s.draws.perUser))}
}

// take sends a step, and then thinks: after a failure too, or failing users would speed up.
func (s *Scenario) take(step *step, state *session, user *load.User) (err error) {
	if s.observe != nil {
		report := state.sendAndReport(user, step)
		s.observe(report)
		if err = report.Err; err != nil || step == s.steps[len(s.steps)-1] {
			return err // a single iteration has nothing left to wait for
		}
	} else {
		err = state.send(user, step)
	}
	if step.think.most > 0 {
		err = cmp.Or(err, user.ThinkBetween(step.think.least, step.think.most))
	}
	return err
}
