// Package field stores the fields of an HTTP head. Apart from a List's methods it
// trusts its input.
package field

import (
	"fmt"
	"iter"
	"strings"
	"sync"
)

// List is a list of HTTP fields. It keeps order and repeats, and matches
// names in any case. The zero value is empty and ready to use. A copy is cheap
// and independent: changing one List never changes another.
type List struct {
	text   string // fields.go gives its form
	room   *room
	traits Traits
}

// room is the spare capacity behind a List's text, which keeps a long run
// of Adds linear. Copies share it, and the first to append claims it.
type room struct {
	mu   sync.Mutex
	text strings.Builder
}

// NewList returns a List of the given names and values, in turn. It panics
// if the last name has no value.
func NewList(pairs ...string) List {
	if len(pairs)%2 != 0 {
		panic("asynchttp: NewHeader needs a value for each name")
	}
	fields := Builder{Lines: make([]byte, 0, 512)}
	for i := 0; i < len(pairs); i += 2 {
		fields = fields.Append(pairs[i], pairs[i+1])
	}
	return fields.List()
}

// Get returns the first value of the named field, or "" if there is none.
func (h List) Get(name string) string {
	value, _ := h.Lookup(name)
	return value
}

// Lookup is like Get, but tells an empty field from a missing one.
func (h List) Lookup(name string) (value string, ok bool) {
	for n, v := range h.All() {
		if Is(n, name) {
			return v, true
		}
	}
	return "", false
}

// Values returns every value of the named field, in order.
func (h List) Values(name string) []string {
	var values []string
	for n, v := range h.All() {
		if Is(n, name) {
			values = append(values, v)
		}
	}
	return values
}

// All yields each name and value in order, spelled as they were given.
func (h List) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		var name, value string
		for rest := h.text; rest != ""; {
			name, value, rest = cutField(rest)
			if !yield(name, value) {
				return
			}
		}
	}
}

// Size returns about the bytes that the fields take.
func (h List) Size() int { return len(h.text) }

// Lines returns the number of fields without parsing them. It is exact unless a
// program has added an irregular one.
func (h List) Lines() int { return strings.Count(h.text, "\n") }

// Add appends a field, keeping any others of that name.
func (h *List) Add(name, value string) {
	field := Builder{Lines: make([]byte, 0, 256)}.Append(name, value)
	h.traits |= field.traits
	if h.room == nil || !h.claimRoom(field.Lines) {
		h.room = new(room)
		h.room.text.Grow(2 * (len(h.text) + len(field.Lines)))
		h.room.text.WriteString(h.text)
		h.claimRoom(field.Lines)
	}
}

// claimRoom appends field in place, unless a copy of h has appended first.
func (h *List) claimRoom(field []byte) bool {
	h.room.mu.Lock()
	defer h.room.mu.Unlock()
	if h.room.text.Len() != len(h.text) {
		return false
	}
	h.room.text.Write(field)
	h.text = h.room.text.String()
	return true
}

// Set gives the named field one value, in the place of its first occurrence.
func (h *List) Set(name, value string) {
	if !h.replace(name, value) {
		h.Add(name, value)
	}
}

// Del removes every field of that name.
func (h *List) Del(name string) { h.replace(name) }

// replace puts values where name first occurs and drops the repeats. It reports
// whether name occurred.
func (h *List) replace(name string, values ...string) bool {
	if _, ok := h.Lookup(name); !ok {
		return false
	}
	kept := Builder{Lines: make([]byte, 0, 1024)}
	for n, v := range h.All() {
		if !Is(n, name) {
			kept = kept.Append(n, v)
			continue
		}
		for _, value := range values {
			kept = kept.Append(name, value)
		}
		values = nil
	}
	*h = kept.List()
	return true
}

// WithDefaults returns h and then those fields of defaults whose names h lacks.
func (h List) WithDefaults(defaults List) List {
	if h.text == "" {
		return defaults
	}
	joined := Builder{append(make([]byte, 0, 1024), h.text...), h.traits}
	for name, value := range defaults.All() {
		if _, given := h.Lookup(name); !given {
			joined = joined.Append(name, value)
		}
	}
	return joined.List()
}

// Filter returns the fields that keep accepts, with their values trimmed.
func (h List) Filter(keep func(name, value string) bool) List {
	kept := Builder{Lines: make([]byte, 0, 1024)}
	for name, value := range h.All() {
		value = strings.Trim(value, " \t")
		if keep(name, value) {
			kept = kept.Append(name, value)
		}
	}
	return kept.List()
}

// String lists the fields for debugging, one to a line, with quoted values.
func (h List) String() string {
	var lines strings.Builder
	for name, value := range h.All() {
		fmt.Fprintf(&lines, "%s: %q\n", name, value)
	}
	return lines.String()
}

// Is compares a name or a token in any case. Equal lengths keep Unicode folding, under
// which the Kelvin sign is a K, from matching an ASCII name.
func Is(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

// HasPrefix is strings.HasPrefix in any case.
func HasPrefix(text, prefix string) bool {
	return len(text) >= len(prefix) && Is(text[:len(prefix)], prefix)
}
