package script

import (
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
	"github.com/tidwall/gjson"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// decodeBody returns a JSON body as the value that it spells, and any other as a string.
func (e *engine) decodeBody(response *asynchttp.Response) goja.Value {
	body := strings.TrimPrefix(string(response.Body), "\ufeff")
	if strings.Contains(strings.ToLower(response.Header.Get("Content-Type")), "json") && input.IsJSON(body) {
		return e.parseJSON(body)
	}
	return e.vm.ToValue(body)
}

// parseJSON is JSON.parse for a valid document, but decodes only what is then read.
func (e *engine) parseJSON(document string) goja.Value { return e.fromJSON(gjson.Parse(document)) }

func (e *engine) fromJSON(value gjson.Result) goja.Value {
	switch {
	case value.IsObject():
		return e.vm.NewDynamicObject(&lazyObject{engine: e, raw: value.Raw})
	case value.IsArray():
		var elements []any
		for _, element := range value.ForEach {
			elements = append(elements, e.fromJSON(element))
		}
		return e.vm.NewArray(elements...)
	}
	return e.vm.ToValue(value.Value())
}

func (e *engine) array(values []goja.Value) goja.Value {
	elements := make([]any, len(values))
	for i, value := range values {
		elements[i] = value
	}
	return e.vm.NewArray(elements...)
}

// export returns a value in the form that variables keep, or false if it is null or has no JSON.
func (e *engine) export(value goja.Value) (Value, bool) {
	if goja.IsString(value) || goja.IsBigInt(value) {
		return Value{Text: strings.Clone(value.String())}, true // or a short token would keep a long body alive
	}
	encoded, err := e.stringify(goja.Undefined(), value)
	if err != nil {
		panic(err)
	}
	switch parsed := gjson.Parse(encoded.String()); {
	case goja.IsUndefined(encoded), parsed.Type == gjson.Null:
		return Value{}, false
	case parsed.Type == gjson.String: // a Date
		return Value{Text: parsed.Str}, true
	default:
		return Value{Text: parsed.Raw, JSON: true}, true
	}
}

// jsonPath gives the value at a path of names and indexes, or null. For any
// other query of RFC 9535 it gives an array of the matches.
func (e *engine) jsonPath(args arguments) goja.Value {
	root, query := args.Argument(0), args.Argument(1).String()
	if goja.IsString(root) && input.IsJSON(root.String()) {
		root = e.parseJSON(root.String())
	}
	if path, err := input.ParseJSONPath(strings.Replace(query, ".length()", ".length", 1)); err == nil {
		return descend(root, path)
	}
	path, err := jsonpath.Parse(query)
	if err != nil {
		panic(e.vm.NewTypeError("%s", err.Error()))
	}
	document, _ := e.export(root) // unlike a script's object, JSON cannot hold a cycle
	nodes := path.SelectLocated(gjson.Parse(document.Text).Value())
	nodes.Sort() // Go's maps have no order
	var matches []goja.Value
	for location := range nodes.Paths() {
		matches = append(matches, descend(root, namesOf(location)))
	}
	if path.Query().Singular() == nil {
		return e.array(matches)
	}
	return append(matches, goja.Null())[0]
}

func namesOf(location spec.NormalizedPath) (names input.JSONPath) {
	for _, selector := range location {
		switch selector := selector.(type) {
		case spec.Name:
			names = append(names, string(selector))
		case spec.Index:
			names = append(names, strconv.Itoa(int(selector)))
		}
	}
	return names
}

func descend(value goja.Value, path input.JSONPath) goja.Value {
	for _, name := range path {
		object, ok := value.(*goja.Object)
		if !ok {
			return goja.Null()
		}
		value = object.Get(name)
		if value == nil {
			return goja.Null()
		}
	}
	return value
}
