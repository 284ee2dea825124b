package script

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

// timeLimit is for one run of a script, with its tests.
const timeLimit = 2 * time.Second

const maxCallDepth = 1000

// An interrupt does not reach a regular expression while it backtracks.
func init() { regexp2.DefaultMatchTimeout = timeLimit }

// idle holds the engines that are not in use; nil stands for one not yet made.
// There are few, so that slow scripts queue rather than eat each other's time limit.
var idle = func() chan *engine {
	engines := make(chan *engine, runtime.GOMAXPROCS(0)+1)
	for range cap(engines) {
		engines <- nil
	}
	return engines
}()

// borrow returns an idle engine, and how long it had to wait for one.
func borrow(ctx context.Context) (*engine, time.Duration, error) {
	select {
	case e := <-idle:
		return e, 0, nil
	default:
	}
	began := time.Now()
	select {
	case e := <-idle:
		return e, time.Since(began), nil
	case <-ctx.Done():
		return nil, time.Since(began), ctx.Err()
	}
}

// engine is a JavaScript runtime with the editors' objects. Two things keep one
// user's state from the next: the globals are new in each run, and every object
// that outlives a run is frozen.
type engine struct {
	vm        *goja.Runtime
	globals   globals
	functions map[*Script]goja.Callable
	stringify goja.Callable
	promise   goja.Value // one to compare types with
	watchdog  *time.Timer
	spoilt    bool // it was interrupted, and is not used again

	// The run under way.
	script *Script
	call   *Call
	body   goja.Value // response.body, once it has been asked for
	tests  []pendingTest
}

type pendingTest struct {
	name string
	run  goja.Callable
}

// The reasons for which a script is interrupted.
var (
	errTooSlow = errors.New("the script ran for more than " + timeLimit.String())
	errExited  = errors.New("client.exit")
)

func newEngine() *engine {
	e := &engine{vm: goja.New(), functions: map[*Script]goja.Callable{}}
	e.vm.SetMaxCallStackSize(maxCallDepth)
	e.vm.SetParserOptions(parser.WithDisableSourceMaps) // for eval
	e.watchdog = time.AfterFunc(time.Hour, func() { e.vm.Interrupt(errTooSlow) })
	e.watchdog.Stop()
	e.stringify, _ = goja.AssertFunction(e.vm.Get("JSON").ToObject(e.vm).Get("stringify"))
	promise, _, _ := e.vm.NewPromise()
	e.promise = e.vm.ToValue(promise)

	e.globals = globals{builtin: e.vm.GlobalObject(), own: map[string]goja.Value{}}
	for name, value := range e.api() {
		must(e.globals.builtin.Set(name, value))
	}
	e.addGenerators()
	e.addDocumentMethods()
	global := e.vm.NewDynamicObject(&e.globals)
	must(e.globals.builtin.Set("globalThis", global))
	e.vm.SetGlobalObject(global)
	return e
}

//go:embed freeze.js
var freezeSource string

// freeze makes the engine fit to share.
func (e *engine) freeze() {
	_, err := e.function(goja.MustCompile("freeze.js", freezeSource, true))(nil, e.globals.builtin, e.vm.GlobalObject())
	must(err)
}

// function returns the function that a program consists of.
func (e *engine) function(program *goja.Program) goja.Callable {
	value, err := e.vm.RunProgram(program)
	must(err)
	function, _ := goja.AssertFunction(value)
	return function
}

// must is for errors that only a mistake in this package can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (e *engine) run(s *Script, call *Call) error {
	function := e.functions[s]
	if function == nil {
		function = e.function(s.program)
		e.functions[s] = function
	}
	e.script, e.call = s, call
	e.watchdog.Reset(timeLimit)
	defer e.reset()

	err := e.invoke(function)
	// As in the editors, the tests run after the script. One may add others.
	for i := 0; i < len(e.tests) && !e.spoilt; i++ {
		call.Tests = append(call.Tests, Test{e.tests[i].name, e.invoke(e.tests[i].run)})
	}
	return err
}

func (e *engine) reset() {
	e.spoilt = !e.watchdog.Stop() || e.spoilt
	e.vm.ClearInterrupt()
	clear(e.globals.own)
	clear(e.tests)
	e.script, e.call, e.body, e.tests = nil, nil, nil, e.tests[:0]
}

// invoke calls a script or a test, and explains its failure.
func (e *engine) invoke(function goja.Callable) error {
	result, err := function(goja.Undefined())
	if err == nil {
		return e.explainPromise(result)
	}
	if errors.Is(err, errExited) {
		return nil
	}
	if interrupted, ok := errors.AsType[*goja.InterruptedError](err); ok {
		e.spoilt = true
		return e.errorAt(interrupted.Stack(), errTooSlow.Error(), "")
	}
	if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return e.errorAt(overflow.Stack(), "too much recursion", "")
	}
	if exception, ok := errors.AsType[*goja.Exception](err); ok {
		return e.explainThrown(exception.Value(), exception.Stack())
	}
	return e.errorAt(nil, "Error", err.Error())
}

// explainPromise keeps an async test from passing merely because it did not throw.
func (e *engine) explainPromise(result goja.Value) error {
	object, isObject := result.(*goja.Object)
	if !isObject || object.ExportType() != e.promise.ExportType() {
		return nil
	}
	promise := object.Export().(*goja.Promise)
	switch promise.State() {
	case goja.PromiseStateRejected:
		return e.explainThrown(promise.Result(), nil)
	case goja.PromiseStatePending:
		return e.errorAt(nil, "a promise never settled", "")
	}
	return nil
}

const assertionFailed = "assertion failed"

// errorKinds are the names of errors that may be shown without their message.
var errorKinds = []string{assertionFailed, "TypeError", "ReferenceError", "RangeError", "SyntaxError", "URIError"}

func (e *engine) explainThrown(thrown goja.Value, stack []goja.StackFrame) error {
	failure := e.errorAt(stack, "Error", "")
	// Reading what was thrown can run the script's code, so it is done as a call.
	read, _ := goja.AssertFunction(e.native(func(goja.FunctionCall) goja.Value {
		if object, ok := thrown.(*goja.Object); ok && object.Get("message") != nil {
			if name := object.Get("name"); name != nil && slices.Contains(errorKinds, name.String()) {
				failure.Kind = name.String()
			}
			thrown = object.Get("message")
		}
		failure.Message = thrown.String()
		return goja.Undefined()
	}))
	if _, err := read(goja.Undefined()); errors.Is(err, errTooSlow) { // as when a regular expression gives up
		e.spoilt = true
		return e.errorAt(stack, errTooSlow.Error(), "")
	}
	return failure
}

func (e *engine) errorAt(stack []goja.StackFrame, kind, message string) *Error {
	at := e.script.start
	if i := slices.IndexFunc(stack, func(frame goja.StackFrame) bool { return frame.SrcName() == programName }); i >= 0 {
		at = e.script.line(stack[i].Position().Line)
	}
	return &Error{at, kind, message}
}

// globals is the global object. What a script assigns without declaring it goes
// into own, and lasts for that run.
type globals struct {
	builtin *goja.Object
	own     map[string]goja.Value
}

func (g *globals) Get(name string) goja.Value {
	if value, ok := g.own[name]; ok {
		return value
	}
	return g.builtin.Get(name)
}

func (g *globals) Set(name string, value goja.Value) bool {
	g.own[name] = value
	return true
}

func (g *globals) Has(name string) bool { return g.Get(name) != nil }

func (g *globals) Delete(name string) bool {
	delete(g.own, name)
	return true
}

func (g *globals) Keys() []string { return slices.Sorted(maps.Keys(g.own)) }
