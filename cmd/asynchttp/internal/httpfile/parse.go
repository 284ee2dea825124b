// Package httpfile compiles the .http files of JetBrains' HTTP Client and VS
// Code's REST Client into scenarios.
//
// Parsing (parse.go, directive.go) splits a file into requests. Compiling
// (compile.go, variables.go) turns each URL, header and body into a template in
// which only the values that change from request to request are left open, each
// with the escaping that its place needs (place.go). A session (session.go) is
// one user: it fills the templates in, and runs the scripts.
package httpfile

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// file is a parsed .http file.
type file struct {
	requests    []*request
	definitions map[string][]input.Line // the values given to each @variable, in order
}

// request is the text between two ### lines.
type request struct {
	settings
	title    string // what follows ###
	method   string
	url      input.Line
	urlParts []string // its lines, until the request ends
	version  input.Version
	header   []field
	body     []input.Line
	graphQL  bool

	before, after []*scriptText

	// unsupported is an error only if the request is to be sent, so that --skip can leave it out.
	unsupported error
}

// scriptText is a script as the file gives it.
type scriptText struct {
	at    input.Position
	path  string   // of its own file
	lines []string // or what stands between {% and %}
}

// field is a header whose value is still a template.
type field struct {
	name  string
	value input.Line
}

// section is the part of a request that the next line belongs to.
type section uint8

const (
	beforeRequest section = iota
	afterURL              // the URL may continue
	inHeader
	inBody
	afterBody // a response handler has ended the request
)

var (
	definition = regexp.MustCompile(`^@([^\s=]+)\s*=\s*(.*)$`)
	// scriptStart matches "> {%" and "> handler.js", or the same with <.
	scriptStart = regexp.MustCompile(`^[<>](?:\s*\{%(.*)|\s+(.+\.js))$`)
	// saveTo matches a response's being saved to a file, which a run does not do.
	saveTo = regexp.MustCompile(`^>>!?\s+\S+$`)
	// history matches the links to past responses that JetBrains appends.
	history = regexp.MustCompile(`^<> \S`)
	// requestLine matches text that is far likelier a request than a body.
	requestLine = regexp.MustCompile(`^(?i:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\s+(?:https?://|\{\{|/)`)
)

type parser struct {
	file
	current *request
	section section
	open    *scriptText // a script whose %} is still to come
}

func parse(text input.Text) (*file, error) {
	p := parser{file: file{definitions: make(map[string][]input.Line)}, current: new(request)}
	for line := range text.Lines() {
		if line.Line > maxPieces {
			return nil, line.Errorf("the file has more than %d lines; send a large body with < file", maxPieces)
		}
		if err := p.take(line); err != nil {
			return nil, err
		}
	}
	if p.open != nil {
		return nil, p.open.at.Errorf("the script has no closing %%}")
	}
	return &p.file, p.endRequest("")
}

func (p *parser) take(line input.Line) error {
	text := strings.TrimSpace(line.Text)
	trimmed := input.Line{Position: line.Position, Text: text}
	switch {
	case p.open != nil:
		return p.continueScript(line)
	case strings.HasPrefix(text, "###"):
		return p.endRequest(strings.Trim(text, "# \t"))
	case strings.HasPrefix(text, "#") || strings.HasPrefix(text, "//"):
		return p.current.takeComment(trimmed, p.section >= inBody)
	case history.MatchString(text):
	case scriptStart.MatchString(text) && (p.section != inBody || text[0] == '>' || strings.Contains(text, "{%")):
		return p.startScript(trimmed)
	case p.section != beforeRequest && saveTo.MatchString(text):
		p.section = afterBody
	case p.section == inBody:
		p.current.body = append(p.current.body, line)
	case text == "":
		if p.section == afterURL || p.section == inHeader {
			p.section = inBody
		}
	case definition.MatchString(text):
		p.define(trimmed)
	case p.section == afterBody:
		return line.Errorf("a response handler ends its request; %s", missingSeparator)
	case p.section == beforeRequest:
		p.section = afterURL
		return p.current.start(trimmed)
	case p.section == afterURL && continuesURL(line.Text):
		p.current.urlParts = append(p.current.urlParts, text)
	default:
		p.section = inHeader
		return p.current.addField(trimmed)
	}
	return nil
}

// define records line if it is "@name = value".
func (p *parser) define(line input.Line) {
	if match := definition.FindStringSubmatch(strings.TrimSpace(line.Text)); match != nil {
		line.Text = match[2]
		p.definitions[match[1]] = append(p.definitions[match[1]], line)
	}
}

func (p *parser) startScript(line input.Line) error {
	match := scriptStart.FindStringSubmatch(line.Text)
	script := &scriptText{at: line.Position, path: match[2]}
	switch before := line.Text[0] == '<'; {
	case before != (p.section == beforeRequest):
		return line.Errorf("a script with < belongs between a ### and its request, and one with > below the request")
	case before:
		p.current.before = append(p.current.before, script)
	default:
		p.current.after, p.section = append(p.current.after, script), afterBody
	}
	if script.path != "" {
		return nil
	}
	p.open, line.Text = script, match[1]
	return p.continueScript(line)
}

func (p *parser) continueScript(line input.Line) error {
	code, rest, closed := strings.Cut(line.Text, "%}")
	p.open.lines = append(p.open.lines, code)
	if !closed {
		return nil
	}
	p.open = nil
	rest = strings.TrimSpace(rest)
	if rest != "" && rest[0] != '#' && !strings.HasPrefix(rest, "//") {
		return line.Errorf("%%} ends a script, so nothing may follow it on its line")
	}
	return p.take(input.Line{Position: line.Position, Text: rest})
}

// continuesURL reports whether the line after a URL is more of it: one that
// starts with ? or &, or an indented one that is not a header.
func continuesURL(line string) bool {
	text := strings.TrimSpace(line)
	if text[0] == '?' || text[0] == '&' {
		return true
	}
	_, err := input.ParseField(text)
	return err != nil && (line[0] == ' ' || line[0] == '\t')
}

func (p *parser) endRequest(nextTitle string) error {
	r, started := p.current, p.section != beforeRequest
	p.current, p.section = &request{title: nextTitle}, beforeRequest
	if !started {
		if r.firstDirective.Line != 0 {
			return r.firstDirective.Errorf("no request follows this directive before the next ###")
		}
		if len(r.before) > 0 {
			return r.before[0].at.Errorf("no request follows this script before the next ###")
		}
		return nil
	}
	p.requests = append(p.requests, r)
	r.endURL()

	// Definitions for the next request often trail a body.
	end := len(r.body)
	for end > 0 && (isBlank(r.body[end-1]) || definition.MatchString(strings.TrimSpace(r.body[end-1].Text))) {
		end--
	}
	for _, line := range r.body[end:] {
		p.define(line)
	}
	for r.body = r.body[:end]; len(r.body) > 0 && isBlank(r.body[0]); {
		r.body = r.body[1:]
	}
	if last := len(r.body) - 1; last >= 0 {
		r.body[last].Text = strings.TrimRight(r.body[last].Text, " \t")
	}
	if r.unsupported != nil {
		return nil
	}
	return r.checkSeparated()
}

func isBlank(line input.Line) bool { return strings.TrimSpace(line.Text) == "" }

func (r *request) start(line input.Line) error {
	r.method, line.Text = input.CutMethod(line.Text)
	r.url, r.urlParts = line, []string{line.Text}
	switch r.method {
	case "GRAPHQL":
		r.method, r.graphQL = "POST", true
	case "CURL":
		return line.Errorf("this %w", input.ErrCurl)
	case "IMPORT", "RUN":
		return line.Errorf("%s is not supported; put the requests in this file", strings.ToLower(r.method))
	case "GRPC", "WEBSOCKET":
		r.unsupported = line.Errorf("%s is not supported; leave the request out with --skip", strings.ToLower(r.method))
	}
	if r.method == "" && input.IsMethod(line.Text) && line.Text != "localhost" || line.Text[0] == '@' {
		return line.Errorf(`expected "METHOD URL" or "@name = value"`)
	}
	return nil
}

// endURL joins the URL's lines and takes the version off its end.
func (r *request) endURL() {
	for i, part := range r.urlParts {
		if rest, version := input.CutVersion(part); version != "" {
			r.urlParts[i], r.version = rest, version
		}
	}
	r.url.Text = strings.Join(r.urlParts, "")
}

func (r *request) addField(line input.Line) error {
	if requestLine.MatchString(line.Text) || input.HasScheme(line.Text) {
		return line.Errorf(missingSeparator)
	}
	parsed, err := input.ParseField(line.Text)
	if err != nil {
		return line.Errorf("%w; a blank line comes before a body", err)
	}
	if strings.EqualFold(parsed.Name, "X-Request-Type") && strings.EqualFold(parsed.Value, "GraphQL") {
		r.method, r.graphQL = cmp.Or(r.method, "POST"), true
		return nil
	}
	line.Text = parsed.Value
	r.header = append(r.header, field{parsed.Name, line})
	return nil
}

const missingSeparator = "a line of ### must come between two requests"

// checkSeparated refuses a body that holds the next request. Batch requests,
// which are multipart, really do hold request lines.
func (r *request) checkSeparated() error {
	if content, ok := r.field("Content-Type"); ok && strings.Contains(strings.ToLower(content.Text), "multipart/") {
		return nil
	}
	for _, line := range r.body {
		bareURL := (r.method == "" || r.method == "GET") && input.HasScheme(line.Text)
		if bareURL || requestLine.MatchString(strings.TrimSpace(line.Text)) {
			return line.Errorf(missingSeparator)
		}
	}
	return nil
}

// field returns the value of the named header.
func (r *request) field(name string) (input.Line, bool) {
	for _, f := range r.header {
		if strings.EqualFold(f.name, name) {
			return f.value, true
		}
	}
	return input.Line{}, false
}
