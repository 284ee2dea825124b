package script

import (
	"maps"
	"mime"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// members are the properties of an object.
type members map[string]goja.Value

// arguments are those of a call from JavaScript.
type arguments = goja.FunctionCall

// api returns the globals that JetBrains' HTTP Client gives a script. They are
// made once, and look at e.call whenever they are used.
func (e *engine) api() members {
	log := e.procedure(e.log)
	api := members{
		"client": e.object(members{
			"global": e.variables(func() Variables { return e.call.Globals }),
			"test":   e.procedure(e.addTest),
			"assert": e.procedure(e.assert),
			"log":    log,
			"exit":   e.procedure(func(arguments) { e.vm.Interrupt(errExited) }),
		}),
		"console":  e.object(members{"log": log, "info": log, "warn": log, "error": log, "debug": log}),
		"request":  e.request(),
		"response": e.response(),
		"jsonPath": e.native(e.jsonPath),
	}
	maps.Copy(api, e.helpers())
	return api
}

func (e *engine) object(properties members) *goja.Object {
	object := e.vm.NewObject()
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		must(object.Set(name, properties[name]))
	}
	return object
}

func (e *engine) native(function func(arguments) goja.Value) *goja.Object {
	return e.vm.ToValue(function).(*goja.Object)
}

// procedure returns a function that has no result.
func (e *engine) procedure(function func(arguments)) *goja.Object {
	return e.native(func(args arguments) goja.Value {
		function(args)
		return goja.Undefined()
	})
}

// text returns a function without arguments whose result is a string.
func (e *engine) text(function func() string) *goja.Object {
	return e.native(func(arguments) goja.Value { return e.vm.ToValue(function()) })
}

// getter gives an object a property that is worked out when it is read.
func (e *engine) getter(object *goja.Object, name string, get func() goja.Value) {
	must(object.DefineAccessorProperty(name, e.native(func(arguments) goja.Value { return get() }), nil, goja.FLAG_FALSE, goja.FLAG_TRUE))
}

func (e *engine) orNull(text string, found bool) goja.Value {
	if !found {
		return goja.Null()
	}
	return e.vm.ToValue(text)
}

func (e *engine) variables(store func() Variables) *goja.Object {
	return e.object(members{
		"set": e.procedure(func(args arguments) {
			name := args.Argument(0).String()
			if value, ok := e.export(args.Argument(1)); ok {
				store()[name] = value
			} else { // such as a token that the response lacks, which must not be sent as "undefined"
				delete(store(), name)
			}
		}),
		"get": e.native(func(args arguments) goja.Value {
			value, found := store()[args.Argument(0).String()]
			if value.JSON {
				return e.parseJSON(value.Text)
			}
			return e.orNull(value.Text, found)
		}),
		"isEmpty":  e.native(func(arguments) goja.Value { return e.vm.ToValue(len(store()) == 0) }),
		"clear":    e.procedure(func(args arguments) { delete(store(), args.Argument(0).String()) }),
		"clearAll": e.procedure(func(arguments) { clear(store()) }),
	})
}

// maxTests bounds what a loop around client.test can cost.
const maxTests = 100_000

func (e *engine) addTest(args arguments) {
	test, ok := goja.AssertFunction(args.Argument(1))
	if !ok || len(e.tests) == maxTests {
		panic(e.vm.NewTypeError("client.test takes a name and a function, at most %d times", maxTests))
	}
	e.tests = append(e.tests, pendingTest{args.Argument(0).String(), test})
}

func (e *engine) assert(args arguments) {
	if args.Argument(0).ToBoolean() {
		return
	}
	message, _ := e.export(args.Argument(1))
	failure, err := e.vm.New(e.globals.builtin.Get("Error"), e.vm.ToValue(message.Text))
	if err != nil {
		panic(err)
	}
	must(failure.Set("name", assertionFailed))
	panic(failure)
}

func (e *engine) log(args arguments) {
	if e.call.Log == nil {
		return
	}
	var words []string
	for _, argument := range args.Arguments {
		var word Value
		ok := false
		_ = e.vm.Try(func() { word, ok = e.export(argument) }) // what has no JSON must not fail only where it is shown
		if !ok {
			word.Text = argument.String()
		}
		words = append(words, word.Text)
	}
	e.call.Log(strings.Join(words, " "))
}

func (e *engine) request() *goja.Object {
	// The editors have request.url.getRaw() before a request, and request.url() after it.
	part := func(text func(r Request, filled bool) string) *goja.Object {
		filled := func() string { return text(e.call.Request, true) }
		function := e.text(filled)
		must(function.Set("getRaw", e.text(func() string { return text(e.call.Request, false) })))
		must(function.Set("tryGetSubstituted", e.text(filled)))
		return function
	}
	request := e.object(members{
		"variables": e.variables(func() Variables { return e.call.Locals }),
		"environment": e.object(members{"get": e.native(func(args arguments) goja.Value {
			return e.orNull(e.call.Request.Setting(args.Argument(0).String()))
		})}),
		"url":  part(Request.URL),
		"body": part(Request.Body),
		"headers": e.object(members{
			"all": e.native(func(arguments) goja.Value { return e.array(e.requestFields()) }),
			"findByName": e.native(func(args arguments) goja.Value {
				for _, field := range e.requestFields() {
					if strings.EqualFold(field.ToObject(e.vm).Get("name").String(), args.Argument(0).String()) {
						return field
					}
				}
				return goja.Null()
			}),
		}),
	})
	e.getter(request, "method", func() goja.Value { return e.vm.ToValue(e.call.Request.Method()) })
	return request
}

func (e *engine) requestFields() (fields []goja.Value) {
	value := func(field input.Field) goja.Value { return e.text(func() string { return field.Value }) }
	raw := e.call.Request.Header(false)
	for i, filled := range e.call.Request.Header(true) {
		fields = append(fields, e.object(members{
			"name": e.vm.ToValue(filled.Name), "value": value(filled), "tryGetSubstitutedValue": value(filled), "getRawValue": value(raw[i]),
		}))
	}
	return fields
}

func (e *engine) response() *goja.Object {
	response := e.object(members{"headers": e.object(members{
		"valueOf": e.native(func(args arguments) goja.Value {
			return e.orNull(e.received().Header.Lookup(args.Argument(0).String()))
		}),
		"valuesOf": e.native(func(args arguments) goja.Value {
			var values []goja.Value
			for _, value := range e.received().Header.Values(args.Argument(0).String()) {
				values = append(values, e.vm.ToValue(value))
			}
			return e.array(values)
		}),
	})})
	e.getter(response, "status", func() goja.Value { return e.vm.ToValue(e.received().StatusCode) })
	e.getter(response, "contentType", func() goja.Value {
		mimeType, parameters, _ := mime.ParseMediaType(e.received().Header.Get("Content-Type"))
		return e.object(members{"mimeType": e.vm.ToValue(mimeType), "charset": e.vm.ToValue(parameters["charset"])})
	})
	e.getter(response, "body", func() goja.Value {
		if e.body == nil {
			e.body = e.decodeBody(e.received())
		}
		return e.body
	})
	return response
}

func (e *engine) received() *asynchttp.Response {
	if e.call.Response == nil {
		panic(e.vm.NewTypeError("there is no response before the request is sent"))
	}
	return e.call.Response
}
