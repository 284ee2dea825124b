package httpfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/script"
)

// scripts is what a step has for the sake of its scripts.
type scripts struct {
	before, after []*script.Script
	locals        []string // what those before may set for this request
	needs         []scriptVariable
	writtenBody   string
	settings      map[string]func(*session) string // for request.environment
}

func (s *scripts) hasScripts() bool { return len(s.before)+len(s.after) > 0 }

func (c *compiler) compileScripts(r *request) error {
	s := c.step
	for i, text := range slices.Concat(r.before, r.after) {
		compiled, err := c.compileScript(text)
		if err != nil {
			return err
		}
		globals, locals := compiled.Sets()
		for _, name := range globals {
			c.globals[name] = text.at
		}
		if i < len(r.before) {
			s.before, s.locals = append(s.before, compiled), append(s.locals, locals...)
		} else {
			s.after, s.ReadBody = append(s.after, compiled), s.ReadBody || compiled.ReadsBody()
		}
		c.fromJetBrains = true
		c.offerSettings(compiled)
	}
	if s.hasScripts() {
		var lines []string
		for _, line := range r.body {
			lines = append(lines, line.Text)
		}
		s.writtenBody = strings.Join(lines, "\n")
	}
	return nil
}

func (c *compiler) compileScript(text *scriptText) (*script.Script, error) {
	if text.path == "" {
		return script.Compile(strings.Join(text.lines, "\n"), text.at)
	}
	file, err := c.Files.Text(text.at.Locate(text.path))
	if err != nil {
		return nil, text.at.Errorf("%w", err)
	}
	return script.Compile(file.WithLF().Content, input.Position{File: file.File, Line: 1})
}

// offerSettings lets a script read the environment, and the --var flags and
// columns of data that it names.
func (c *compiler) offerSettings(compiled *script.Script) {
	if c.step.settings == nil {
		c.step.settings = map[string]func(*session) string{}
	}
	settings := c.step.settings
	for name, setting := range c.environment {
		if settings[name] == nil {
			settings[name] = func(*session) string { return setting.Text }
			c.note(Value{Name: name, Text: setting.Text, Secret: setting.Private})
		}
	}
	if data := c.Data; data != nil {
		for i, name := range data.Columns {
			if name != "" && compiled.ReadsSetting(name) {
				settings[name], c.step.usesData = func(s *session) string { return data.Rows[s.row].Cells[i] }, true
			}
		}
	}
	for name, text := range c.Vars {
		settings[name] = func(*session) string { return text }
		if compiled.ReadsSetting(name) {
			c.useVar(name)
		}
	}
}

// noteGlobals records that these scripts run before whatever is compiled next.
func (c *compiler) noteGlobals(scripts []*script.Script) {
	for _, s := range scripts {
		globals, _ := s.Sets()
		for _, name := range globals {
			c.setBefore[name] = true
		}
	}
}

// scriptMaySet reports whether a variable takes its value from a script, once one has set it.
func (c *compiler) scriptMaySet(name string) bool {
	setInTime := func(name string) bool { return c.setBefore[name] || slices.Contains(c.step.locals, name) }
	variable, _ := cutPath(name)
	if c.isDefined(name) { // the definition serves until then, so even a later script counts
		_, setAnywhere := c.globals[name]
		return setAnywhere || setInTime(name)
	}
	if strings.HasPrefix(name, "$") || strings.Contains(name, ".response.") {
		return false
	}
	return setInTime(name) || setInTime(variable) || setInTime(script.AnyName)
}

// scriptVariable is a reference to what a script sets, or to a part of its JSON.
type scriptVariable struct {
	name, variable string
	path           input.JSONPath
	unset          error
}

func (v *scriptVariable) in(s *session) (string, bool) {
	if value, ok := s.variable(v.name); ok || v.path == nil {
		return value.Text, ok
	}
	value, ok := s.variable(v.variable)
	if !ok || !value.JSON && !input.IsJSON(value.Text) {
		return "", false
	}
	return v.path.Find(value.Text)
}

func (s *session) variable(name string) (script.Value, bool) {
	value, ok := s.call.Locals[name]
	if !ok {
		value, ok = s.call.Globals[name]
	}
	return value, ok
}

func (c *compiler) scriptValue(pieces []piece, p piece) (_ []piece, err error) {
	v := scriptVariable{name: p.name, unset: fmt.Errorf("{{%s}} has not been set by a script", p.name)}
	v.variable, v.path = cutPath(p.name)
	fallback := []piece{{text: "{{" + p.name + "}}"}} // what a script sees of a request that is not yet whole
	if !c.isDefined(p.name) {
		c.step.needs = append(c.step.needs, v)
	} else if fallback, err = c.expandDefinition(nil, p.name, p.at); err != nil {
		return nil, err
	}
	p.origin, p.value = fromScript, func(s *session) string {
		text, ok := v.in(s)
		for i := 0; !ok && i < len(fallback); i++ {
			text += fallback[i].text
			if fallback[i].value != nil {
				text += fallback[i].value(s)
			}
		}
		return text
	}
	return append(pieces, p), nil
}

// acceptAsserted lets a request succeed with an error status that its script
// asserts, as it does in the editor.
func (s *step) acceptAsserted() {
	if len(s.Expect) > 0 {
		return
	}
	for _, handler := range s.after {
		s.Expect = append(s.Expect, handler.AssertedStatuses()...)
	}
	for status := 200; len(s.Expect) > 0 && status < 400; status++ {
		s.Expect = append(s.Expect, status)
	}
}

// scriptRequest shows a session's current step to its scripts.
type scriptRequest struct {
	session *session
	step    *step
}

func (r *scriptRequest) Method() string { return r.step.Request.Method }

// text returns a part as it is written, or filled in if that is asked for and can be done.
func (r *scriptRequest) text(part *template, written string, filled bool) string {
	if !filled {
		return written
	}
	text, err := part.text(r.session)
	if err != nil {
		return written
	}
	return text
}

func (r *scriptRequest) URL(filled bool) string { return r.text(&r.step.url, r.step.Template, filled) }

func (r *scriptRequest) Body(filled bool) string {
	return r.text(&r.step.body, r.step.writtenBody, filled)
}

func (r *scriptRequest) Header(filled bool) (fields []input.Field) {
	for _, f := range r.step.header {
		fields = append(fields, input.Field{Name: f.name, Value: r.text(&f.value, f.written, filled)})
	}
	return fields
}

func (r *scriptRequest) Setting(name string) (string, bool) {
	if value := r.step.settings[name]; value != nil {
		return value(r.session), true
	}
	return "", false
}

func (r *scriptRequest) Generate(reference string) (string, error) {
	generate, err := generator(reference)
	if err != nil {
		return "", err
	}
	return generate(), nil
}
