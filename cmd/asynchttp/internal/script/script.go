// Package script runs the JavaScript of JetBrains' .http files, on goja.
//
// A script is compiled once. Users own no engine: each borrows one for the few
// microseconds that a script takes, so thousands of users share a handful. All
// that outlives a script is in its Call, as Go values. Nothing in an engine
// reaches a file or the network.
package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// Script is a compiled script. Any number of goroutines may run it at once.
type Script struct {
	start   input.Position
	source  string
	program *goja.Program

	// changesBuiltins says that the script needs an engine of its own for each run.
	changesBuiltins bool
}

// Value is what a variable holds.
type Value struct {
	Text string
	JSON bool // it was not a string, and Text is its JSON
}

// Variables holds values by name.
type Variables map[string]Value

// Request is the request that a script stands beside.
type Request interface {
	Method() string
	// The parts are as the file has them, or with their variables filled in.
	URL(filled bool) string
	Header(filled bool) []input.Field
	Body(filled bool) string
	// Setting returns a variable of the environment or the command line.
	Setting(name string) (string, bool)
	// Generate returns a new value of a variable such as $uuid.
	Generate(reference string) (string, error)
}

// Call is what a script reads and writes.
type Call struct {
	Request  Request
	Response *asynchttp.Response // nil before the request is sent

	Globals Variables // client.global
	Locals  Variables // request.variables

	Tests []Test            // each client.test is appended
	Log   func(line string) // nil: client.log does nothing

	Queued time.Duration // how long the latest run waited for an engine
}

// Test is the outcome of a client.test.
type Test struct {
	Name string
	Err  error
}

// Error is a script's failure.
type Error struct {
	At      input.Position
	Kind    string // such as "TypeError": never text from a server
	Message string
}

// Brief returns the error without its message, which may quote a secret.
func (e *Error) Brief() string { return fmt.Sprintf("%s: %s", e.At, e.Kind) }

func (e *Error) Error() string { return strings.TrimSuffix(e.Brief()+": "+e.Message, ": ") }

// programName marks a script's own frames in a stack.
const programName = "script"

// maxSource bounds the depth to which the parser can recurse.
const maxSource = 1 << 20

// polyfill matches code that adds to a prototype, which a shared engine forbids.
var polyfill = regexp.MustCompile(`\bprototype(?:\.\w+|\[.*?\])\s*=[^=]|\(\s*\w+\.prototype\s*,`)

// Compile compiles source, whose first line is at start.
func Compile(source string, start input.Position) (*Script, error) {
	if len(source) > maxSource {
		return nil, start.Errorf("the script is larger than 1 MiB")
	}
	s := &Script{start: start, source: source, changesBuiltins: polyfill.MatchString(source)}
	// As a function's body, its declarations are new in each run. A source map would be read from a file.
	tree, err := goja.Parse(programName, "(function(){"+source+"\n})", parser.WithDisableSourceMaps)
	if err == nil && !isOneFunction(tree) {
		return nil, start.Errorf("SyntaxError: the script closes a brace that it did not open")
	}
	if err == nil {
		s.program, err = goja.CompileAST(tree, false)
	}
	if syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && syntax.File != nil {
		return nil, s.line(syntax.File.Position(syntax.Offset).Line).Errorf("SyntaxError: %s", syntax.Message)
	}
	if err != nil {
		return nil, start.Errorf("%w", err)
	}
	return s, nil
}

func isOneFunction(tree *ast.Program) bool {
	statement, ok := tree.Body[0].(*ast.ExpressionStatement)
	if ok {
		_, ok = statement.Expression.(*ast.FunctionLiteral)
	}
	return ok && len(tree.Body) == 1
}

// line returns where a line of the script stands in its file.
func (s *Script) line(n int) input.Position {
	return input.Position{File: s.start.File, Line: s.start.Line + min(n-1, strings.Count(s.source, "\n"))}
}

// Run runs the script and then its tests. Its error is an *Error, or ctx's if
// that ends while every engine is busy. A failed test is no error.
func (s *Script) Run(ctx context.Context, call *Call) error {
	e, queued, err := borrow(ctx)
	call.Queued = queued
	if err != nil {
		return err
	}
	defer func() { idle <- e }()
	if s.changesBuiltins {
		return newEngine().run(s, call)
	}
	if e == nil || e.spoilt {
		e = newEngine()
		e.freeze()
	}
	return e.run(s, call)
}

// What follows is read from the script's text, so that a file can be checked before it runs.

var (
	setter         = regexp.MustCompile(`(\w*)\s*\.set\(\s*(?:["'\x60]([^"'\x60$]+)["'\x60]\s*,)?`)
	assertion      = regexp.MustCompile(`\bassert\(\s*[^,;]*`)
	statusEquality = regexp.MustCompile(`\bstatus\s*===?\s*([45]\d\d)\b|\b([45]\d\d)\s*===?\s*response\.status`)
	// onlyHead matches the uses of a response that need no body.
	onlyHead = regexp.MustCompile(`^response\s*\.\s*(?:status|headers|contentType)\b`)
	response = regexp.MustCompile(`\bresponse\b`)
)

// AnyName stands for the variables whose names a script computes.
const AnyName = "*"

// Sets returns the names that the script may set, in client.global and in request.variables.
func (s *Script) Sets() (globals, locals []string) {
	for _, match := range setter.FindAllStringSubmatch(s.source, -1) {
		switch store, name := match[1], match[2]; {
		case store == "variables":
			locals = append(locals, cmp.Or(name, AnyName))
		case store == "global", name != "": // the store may go by another name
			globals = append(globals, cmp.Or(name, AnyName))
		}
	}
	return globals, locals
}

// ReadsSetting reports whether the script may ask request.environment for a name.
func (s *Script) ReadsSetting(name string) bool {
	quoted := func(quote string) bool { return strings.Contains(s.source, quote+name+quote) }
	return strings.Contains(s.source, "environment") && slices.ContainsFunc([]string{`"`, "'", "`"}, quoted)
}

// AssertedStatuses returns each 4xx and 5xx that the script asserts the status to be.
func (s *Script) AssertedStatuses() (statuses []int) {
	for _, condition := range assertion.FindAllString(s.source, -1) {
		for _, match := range statusEquality.FindAllStringSubmatch(condition, -1) {
			status, _ := strconv.Atoi(match[1] + match[2])
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// ReadsBody reports whether the script may look at the response's body.
func (s *Script) ReadsBody() bool {
	return slices.ContainsFunc(response.FindAllStringIndex(s.source, -1), func(at []int) bool { return !onlyHead.MatchString(s.source[at[0]:]) })
}
