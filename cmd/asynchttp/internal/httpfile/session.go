package httpfile

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/script"
	"github.com/asynchttp/asynchttp/load"
)

// session is one user's state.
type session struct {
	row      int
	captured []captured
	drawn    []string // "": not yet

	call    script.Call // holds the scripts' variables
	request scriptRequest
	report  *Report // of the step under way, if it is observed

	// Buffers that each request reuses.
	scratch, body []byte
	pairs         []string
}

// Report is all that happened in one step.
type Report struct {
	Name     string
	Request  *asynchttp.Request  // nil: it could not be made
	Response *asynchttp.Response // nil: there was none
	Values   []Value             // what it captured, and what its scripts set
	Logs     []string
	Tests    []script.Test
	Err      error // why the step failed, which may be a test's Err
}

func (s *session) sendAndReport(user *load.User, step *step) *Report {
	report, globals := &Report{Name: step.Name}, maps.Clone(s.call.Globals)
	s.report, s.call.Log = report, func(line string) { report.Logs = append(report.Logs, line) }
	report.Err = s.send(user, step)
	for _, wanted := range step.captures {
		if value := s.captured[wanted.slot]; value.from != "" {
			report.Values = append(report.Values, Value{Name: wanted.reference, Text: value.text})
		}
	}
	if step.hasScripts() {
		report.Tests = slices.Clone(s.call.Tests)
		report.Values = slices.Concat(report.Values, changes(nil, s.call.Locals), changes(globals, s.call.Globals))
	}
	return report
}

func changes(before, after script.Variables) (values []Value) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[name]; !had || old != after[name] {
			values = append(values, Value{Name: name, Text: after[name].Text})
		}
	}
	return values
}

// send makes a request, with all that comes before and after it.
func (s *session) send(user *load.User, step *step) error {
	s.call.Tests = s.call.Tests[:0]
	clear(s.call.Locals)
	if err := s.runScripts(user, step, step.before, nil); err != nil {
		return err
	}
	filled, err := s.fill(step)
	if err != nil {
		return fail(user, err)
	}
	response, err := user.Do(filled)
	if s.report == nil {
		defer response.Release()
	} else {
		sent := filled.Request
		sent.Body = bytes.Clone(sent.Body)
		s.report.Request, s.report.Response = &sent, response
	}
	if response == nil {
		return err
	}
	if err == nil {
		err = fail(user, s.capture(step, response))
	}
	// The handlers see a failure too, so that their tests count every response.
	if len(step.after) > 0 {
		err = cmp.Or(err, s.runScripts(user, step, step.after, response))
	}
	for _, test := range s.call.Tests {
		user.Test(test.Name, test.Err)
		err = cmp.Or(err, test.Err)
	}
	return err
}

// fail blames the last request for an error whose text names a variable, never its value.
func fail(user *load.User, err error) error {
	if err != nil {
		user.Check(err.Error(), false)
	}
	return err
}

func (s *session) runScripts(user *load.User, step *step, scripts []*script.Script, response *asynchttp.Response) error {
	for _, next := range scripts {
		if s.call.Globals == nil {
			s.call.Globals, s.call.Locals, s.call.Request = script.Variables{}, script.Variables{}, &s.request
		}
		s.request, s.call.Response = scriptRequest{s, step}, response
		err := next.Run(user.Context(), &s.call)
		s.call.Response = nil
		user.HeldUp(s.call.Queued)
		if failure, ok := errors.AsType[*script.Error](err); ok {
			if response == nil {
				_ = user.Think(0) // closes the step before, which would take the blame
			}
			user.Test(failure.Brief(), failure)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fill returns the step as this user sends it now. Its body is valid until the next call.
func (s *session) fill(step *step) (filled load.Step, err error) {
	filled = step.Step
	for i := range step.needs {
		if _, ok := step.needs[i].in(s); !ok {
			return filled, step.needs[i].unset
		}
	}
	if filled.Request.URL, err = step.url.text(s); err != nil {
		return filled, err
	}
	if step.headerVaries {
		if filled.Request.Header, err = s.fillHeader(step.header); err != nil {
			return filled, err
		}
	}
	if len(step.body.holes) > 0 {
		s.body, err = step.body.appendTo(s.body[:0], s)
		filled.Request.Body = s.body
	}
	return filled, err
}

func (s *session) fillHeader(fields []fieldTemplate) (asynchttp.Header, error) {
	s.pairs = s.pairs[:0]
	for i := range fields {
		value, err := fields[i].value.text(s)
		if err != nil {
			return asynchttp.Header{}, err
		}
		if fields[i].basic {
			value = basicAuthorization(value)
		}
		s.pairs = append(s.pairs, fields[i].name, value)
	}
	return asynchttp.NewHeader(s.pairs...), nil
}
