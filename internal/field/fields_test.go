package field_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"

	"github.com/asynchttp/asynchttp/internal/field"
)

// oddFields are made of the pieces that a List's own form gives a meaning to.
var oddFields = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) pair {
	text := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "Host", "Cookie", ":", " ", "\t", "\r", "\n", "\r\n", "\x00", "\x01", "\x7f", "\x80"}), 0, 3)
	return pair{strings.Join(text.Draw(t, "name"), ""), strings.Join(text.Draw(t, "value"), "")}
}), 0, 4)

func TestOddFieldsComeBackAsGivenAndMarkTheirHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := oddFields.Draw(t, "fields")
		var h field.List
		var want field.Traits
		var lines string
		for _, f := range fields {
			h.Add(f.name, f.value)
			if httpguts.ValidHeaderFieldName(f.name) && httpguts.ValidHeaderFieldValue(f.value) && f.value == strings.Trim(f.value, " \t") {
				want |= field.NameTrait(f.name)
			} else {
				want |= field.Irregular
			}
			lines += f.name + ": " + f.value + "\r\n"
		}
		if got := fieldsOf(h); !slices.Equal(got, fields) {
			t.Fatalf("got %q", got)
		}
		if got := field.TraitsOf(h); got != want {
			t.Fatalf("traits %b, want %b", got, want)
		}
		if got := string(field.AppendLines(nil, h)); got != lines {
			t.Fatalf("lines %q, want %q", got, lines)
		}
	})
}

func TestAReceivedHeaderTakesOddFieldsAndStillNeedsChecking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := field.Received([]byte("A:1\nB \t: \t2: 3 \r\nC:\r\n"))
		want := []pair{{"A", "1"}, {"B", "2: 3"}, {"C", ""}}
		for _, f := range oddFields.Draw(t, "fields") {
			h.Add(f.name, f.value)
			want = append(want, f)
		}
		if got := fieldsOf(h); !slices.Equal(got, want) || field.TraitsOf(h)&field.Irregular == 0 {
			t.Fatalf("got %q, with traits %b", got, field.TraitsOf(h))
		}
	})
}
