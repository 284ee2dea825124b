package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/load"
)

// fillFromList gives the plan one URL, or the targets of a file.
func (s *source) fillFromList(plan *load.Plan, a argument) (err error) {
	if s.env != "" || len(s.only)+len(s.skip) > 0 {
		return errors.New("--env, --only and --skip are for .http files")
	}
	targets := []input.Target{{}} // the URL is among the arguments
	if a.path != "" {
		targets, plan.Name, err = s.readTargets(a.path)
	} else if s.format != "" {
		err = errors.New("--format is for a file, not a URL")
	}
	if err != nil {
		return err
	}
	l := list{source: s, url: a.url, compiled: map[bodyUse]*httpfile.Arguments{}}
	if l.body, err = s.readBody(); err != nil {
		return err
	}
	plan.Requests = make([]load.Step, len(targets))
	for i, target := range targets {
		if plan.Requests[i], err = l.step(target); err != nil {
			return err
		}
	}
	if s.dataOnce || s.options.Observe != nil {
		s.listAsScenario(plan)
	}
	return s.checkDefaultsUsed(targets)
}

// listAsScenario sends a plan's requests from a scenario, which can end the run
// when the data runs out, and can show each response.
func (s *source) listAsScenario(plan *load.Plan) {
	steps, observe := plan.Requests, s.options.Observe
	send := func(user *load.User, step load.Step) error {
		step.ReadBody, step.Request.Policy = observe != nil, &asynchttp.Policy{Jar: asynchttp.NoCookies}
		report := httpfile.Report{Name: step.Label(), Request: &step.Request}
		if step.Fill != nil {
			report.Err = step.Fill(&step.Request, user.Sequence)
		}
		if report.Err == nil {
			report.Response, report.Err = user.Do(step)
		}
		if observe != nil {
			observe(&report)
		}
		return report.Err
	}
	plan.Name, plan.Requests = cmp.Or(plan.Name, steps[0].Label()), nil
	plan.Scenario = func(user *load.User) (err error) {
		if observe == nil {
			return send(user, steps[user.Sequence%int64(len(steps))])
		}
		for i := 0; i < len(steps) && user.Context().Err() == nil; i++ { // none depends on another, so all are shown
			err = cmp.Or(err, send(user, steps[i]))
		}
		return err
	}
}

func (s *source) readTargets(path string) (targets []input.Target, name string, err error) {
	text, name, err := s.read(path)
	switch {
	case err != nil:
	case cmp.Or(s.format, formatOf(path)) == jsonFormat:
		targets, err = input.JSONTargets(text)
	default:
		targets, err = input.Targets(text, s.files)
	}
	return targets, name, err
}

func (s *source) readBody() ([]byte, error) {
	if s.body == nil {
		return nil, nil
	}
	path, isFile := strings.CutPrefix(*s.body, "@")
	if !isFile {
		return []byte(*s.body), nil
	}
	body, err := s.files.Bytes(path)
	if err != nil {
		return nil, fmt.Errorf("-b: %w", err)
	}
	return body, nil
}

// checkDefaultsUsed refuses a -m or -b that every target overrides.
func (s *source) checkDefaultsUsed(targets []input.Target) error {
	if s.method != "" && !slices.ContainsFunc(targets, func(t input.Target) bool { return cmp.Or(t.Method, s.method) == s.method }) {
		return errors.New("-m would not be used: every target has a method of its own")
	}
	if s.body != nil && !slices.ContainsFunc(targets, func(t input.Target) bool { return t.Body == nil }) {
		return errors.New("-b would not be used: every target has a body of its own")
	}
	return nil
}

// list adds the command line's URL, -H and -b to targets.
type list struct {
	*source
	url      string
	body     []byte
	compiled map[bodyUse]*httpfile.Arguments
}

// bodyUse is all about a target that the compiled arguments depend on.
type bodyUse struct {
	takesBody   bool
	contentType string
}

func (l *list) step(target input.Target) (load.Step, error) {
	var pairs []string
	for _, field := range target.Header {
		if !input.HasField(l.options.Header, field.Name) {
			pairs = append(pairs, field.Name, field.Value)
		}
	}
	request := asynchttp.Request{Method: cmp.Or(target.Method, l.method), URL: target.URL, Header: asynchttp.NewHeader(pairs...), Body: target.Body}
	if request.Method == "" && (target.Body != nil || l.body != nil) {
		request.Method = "POST"
	}
	arguments, err := l.argumentsFor(&request)
	if err != nil {
		return load.Step{}, err
	}

	step := load.Step{Request: arguments.Sample(request)}
	if strings.Contains(l.url, "{{") {
		step.Template = httpfile.Template(l.url)
	}
	if arguments.Vary() {
		step.Fill = func(next *asynchttp.Request, sequence int64) error {
			next.Header = request.Header
			return arguments.Fill(next, sequence)
		}
	}
	err = cmp.Or(target.Version.Check(l.client.http2), step.Request.Validate())
	if err != nil && target.At.Line > 0 {
		err = target.At.Errorf("%w", err)
	}
	return step, err
}

func (l *list) argumentsFor(request *asynchttp.Request) (_ *httpfile.Arguments, err error) {
	var use bodyUse
	var body []byte
	if request.Body == nil && l.body != nil {
		use, body = bodyUse{true, request.Header.Get("Content-Type")}, l.body
	}
	if l.compiled[use] == nil {
		l.compiled[use], err = httpfile.CompileArguments(l.url, body, use.contentType, &l.options)
	}
	return l.compiled[use], err
}
