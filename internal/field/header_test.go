package field_test

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/asynchttp/asynchttp/internal/field"
)

type pair struct{ name, value string }

func fieldsOf(h field.List) (fields []pair) {
	for name, value := range h.All() {
		fields = append(fields, pair{name, value})
	}
	return fields
}

func TestHeadersAndTheirCopiesBehaveAsSeparateLists(t *testing.T) {
	names := rapid.SampledFrom([]string{"Accept", "accept", "ACCEPT", "X-A", "x-a", "X-B", ""})
	// The lengths straddle those at which a length prefix grows.
	values := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(string([]byte{rapid.Byte().Draw(t, "byte")}), rapid.SampledFrom([]int{0, 1, 2, 127, 128, 16384}).Draw(t, "size"))
	})
	rapid.Check(t, func(t *rapid.T) {
		var headers [3]field.List
		var models [3][]pair
		for range 40 {
			i := rapid.IntRange(0, 2).Draw(t, "header")
			f := pair{names.Draw(t, "name"), values.Draw(t, "value")}
			named := func(other pair) bool { return strings.EqualFold(other.name, f.name) }
			switch rapid.SampledFrom([]string{"add", "add", "set", "del", "copy"}).Draw(t, "step") {
			case "add":
				headers[i].Add(f.name, f.value)
				models[i] = append(models[i], f)
			case "set":
				headers[i].Set(f.name, f.value)
				at := slices.IndexFunc(models[i], named)
				if at < 0 {
					at = len(models[i])
				}
				models[i] = slices.Insert(slices.DeleteFunc(models[i], named), at, f)
			case "del":
				headers[i].Del(f.name)
				models[i] = slices.DeleteFunc(models[i], named)
			case "copy":
				headers[i], models[i] = headers[(i+1)%3], slices.Clone(models[(i+1)%3])
			}
			for j, h := range headers {
				if !slices.Equal(fieldsOf(h), models[j]) {
					t.Fatalf("header %d differs from its model", j)
				}
			}
		}
	})
}

func TestNamesMatchInAnyASCIICase(t *testing.T) {
	h := field.NewList("Key", "1", "Empty", "", "KEY", "2")
	if got := h.Values("key"); h.Get("kEy") != "1" || !slices.Equal(got, []string{"1", "2"}) {
		t.Errorf("Get = %q, Values = %q", h.Get("kEy"), got)
	}
	for name, want := range map[string]bool{"empty": true, "missing": false, "\u212Aey": false} {
		if value, ok := h.Lookup(name); value != "" || ok != want {
			t.Errorf("Lookup(%q) = %q, %v", name, value, ok)
		}
	}
}

func TestCopiesOfAHeaderCanGrowAtOnce(t *testing.T) {
	for range 200 {
		var base field.List
		base.Add("Base", "1")
		var wg sync.WaitGroup
		for i := range 4 {
			wg.Go(func() {
				own := base
				own.Add("Own", strconv.Itoa(i))
				if got := fieldsOf(own); !slices.Equal(got, []pair{{"Base", "1"}, {"Own", strconv.Itoa(i)}}) {
					t.Errorf("copy %d = %v", i, got)
				}
			})
		}
		wg.Wait()
	}
}

func TestALongRunOfAddsCopiesLinearly(t *testing.T) {
	const adds = 20_000
	var before, after runtime.MemStats
	var h field.List
	runtime.ReadMemStats(&before)
	for range adds {
		h.Add("Name", "value")
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / adds; each > 512 || len(h.Values("name")) != adds {
		t.Errorf("%d fields, at %d bytes for each Add", len(h.Values("name")), each)
	}
}

func TestAHeaderOutlivesTheFieldsItWasMadeFrom(t *testing.T) {
	fields := field.Builder{}.Append("A", "1\n")
	h := fields.List()
	clear(fields.Lines)
	if got, want := h.String(), "A: \"1\\n\"\n"; got != want {
		t.Errorf("String = %q; want %q", got, want)
	}
}

func TestNewHeaderRefusesANameWithoutAValue(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	field.NewList(strings.Fields("A 1 B")...)
}
