package script

import (
	"github.com/dop251/goja"
	"github.com/tidwall/gjson"
)

// lazyObject is a JSON object that is decoded as it is read. Most scripts take
// a member or two, and those are found by a scan. Any other use builds the
// object, though not yet the objects inside it.
type lazyObject struct {
	engine *engine
	raw    string

	scanned [3]member // kept, so that reading one again gives the same object
	scans   int
	built   *goja.Object
}

type member struct {
	name  string
	value goja.Value // nil: there is none
}

func (o *lazyObject) recall(name string) (goja.Value, bool) {
	for _, m := range o.scanned[:o.scans] {
		if m.name == name {
			return m.value, true
		}
	}
	return nil, false
}

func (o *lazyObject) Get(name string) goja.Value {
	value, known := o.recall(name)
	if o.built != nil || !known && o.scans == len(o.scanned) {
		return o.build().Get(name)
	}
	if known {
		return value
	}
	var last gjson.Result // of a name that is repeated, as in JSON.parse
	for key, candidate := range gjson.Parse(o.raw).ForEach {
		if key.Str == name {
			last = candidate
		}
	}
	if last.Exists() {
		value = o.engine.fromJSON(last)
	}
	o.scanned[o.scans] = member{name, value}
	o.scans++
	return value
}

func (o *lazyObject) build() *goja.Object {
	if o.built != nil {
		return o.built
	}
	o.built = o.engine.vm.CreateObject(nil) // with no prototype, "__proto__" is only a name
	for key, raw := range gjson.Parse(o.raw).ForEach {
		value, known := o.recall(key.Str)
		if !known {
			value = o.engine.fromJSON(raw)
		}
		must(o.built.Set(key.Str, value))
	}
	return o.built
}

func (o *lazyObject) Has(name string) bool { return o.Get(name) != nil }
func (o *lazyObject) Set(name string, value goja.Value) bool {
	return o.build().Set(name, value) == nil
}
func (o *lazyObject) Delete(name string) bool { return o.build().Delete(name) == nil }
func (o *lazyObject) Keys() []string          { return o.build().Keys() }
