package asynchttp

import (
	"encoding/json"
	"iter"
	"net/http"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Header is a list of HTTP fields. It keeps order and repeats, and matches
// names in any case. The zero value is empty and ready to use. A copy is cheap
// and independent: changing one Header never changes another.
type Header struct{ list field.List }

// NewHeader returns a Header of the given names and values, in turn. It panics
// if the last name has no value.
func NewHeader(pairs ...string) Header { return Header{field.NewList(pairs...)} }

// HeaderOf returns the fields of h, in order of name.
func HeaderOf(h http.Header) Header { return Header{codec.List(h)} }

// HTTP returns the fields in a new map, under canonical names.
func (h Header) HTTP() http.Header { return http.Header(codec.Map(h.list)) }

// MarshalJSON writes h as an [http.Header] is written: {"Name": ["value"]}.
func (h Header) MarshalJSON() ([]byte, error) { return json.Marshal(h.HTTP()) }

// UnmarshalJSON replaces h with what MarshalJSON wrote.
func (h *Header) UnmarshalJSON(text []byte) error {
	var fields http.Header
	if err := json.Unmarshal(text, &fields); err != nil || fields == nil {
		return err
	}
	*h = HeaderOf(fields)
	return nil
}

// Get returns the first value of the named field, or "" if there is none.
func (h Header) Get(name string) string { return h.list.Get(name) }

// Lookup is like Get, but tells an empty field from a missing one.
func (h Header) Lookup(name string) (value string, ok bool) { return h.list.Lookup(name) }

// Values returns every value of the named field, in order.
func (h Header) Values(name string) []string { return h.list.Values(name) }

// All yields each name and value in order, spelled as they were given.
func (h Header) All() iter.Seq2[string, string] { return h.list.All() }

// Add appends a field, keeping any others of that name.
func (h *Header) Add(name, value string) { h.list.Add(name, value) }

// Set gives the named field one value, in the place of its first occurrence.
func (h *Header) Set(name, value string) { h.list.Set(name, value) }

// Del removes every field of that name.
func (h *Header) Del(name string) { h.list.Del(name) }

// String lists the fields for debugging, one to a line, with quoted values.
func (h Header) String() string { return h.list.String() }
