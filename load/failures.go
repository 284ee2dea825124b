package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// failures counts failed requests by kind.
type failures map[string]Failure

// These bound the kinds, of which only the names of checks can be endless.
const (
	maxKinds     = 128
	maxStepKinds = 32 // also of a step's tests
)

func (f failures) add(more Failure, limit int) {
	sum, known := f[more.Kind]
	if !known && len(f) >= limit && strings.HasPrefix(more.Kind, kindCheck) {
		more.Kind = kindCheck + OtherSteps
		sum = f[more.Kind]
	}
	if sum.Err != nil {
		more.Err = sum.Err
	}
	more.Count += sum.Count
	f[more.Kind] = more
}

func (f failures) addAll(more []Failure, limit int) failures {
	for _, failure := range more {
		f.add(failure, limit)
	}
	return f
}

func (f failures) sorted() []Failure {
	return slices.SortedFunc(maps.Values(f), func(a, b Failure) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Kind, b.Kind))
	})
}

// testNamed finds or adds a step's test. Names past the limit share one.
func testNamed(tests *[]TestResult, name string) *TestResult {
	if i := slices.IndexFunc(*tests, func(t TestResult) bool { return t.Name == name }); i >= 0 {
		return &(*tests)[i]
	}
	if len(*tests) >= maxStepKinds && name != OtherSteps {
		return testNamed(tests, OtherSteps)
	}
	*tests = append(*tests, TestResult{Name: name})
	return &(*tests)[len(*tests)-1]
}
