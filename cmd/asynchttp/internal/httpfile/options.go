package httpfile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/load"
)

// Options is what the command line adds to the files of a run. It notes what
// they use, so that CheckUsed can refuse a flag that would do nothing.
type Options struct {
	Files      *input.Files      // reads what a file names
	Vars       map[string]string // --var
	Data       *input.Table      // --data, or nil
	DataOnce   bool              // no row is used twice
	Env        string            // --env
	Only, Skip []string
	Header     []input.Field // -H: for every request, in place of its fields of those names
	HTTP2      bool

	// Observe, if set, is told all about each step. It is for a single iteration.
	Observe func(*Report)

	values    map[Value]bool  // of the variables that were used
	usedVars  map[string]bool // of Vars
	stepNames []string        // all that --only and --skip could name
	dataUsed  bool
	rows      *rowSource
}

// Value is a variable and what it holds.
type Value struct {
	Name, Text string
	Secret     bool // it comes from where people keep secrets
}

// Values returns the fixed variables that the requests use, and the first row of the data.
func (o *Options) Values() []Value {
	values := slices.Collect(maps.Keys(o.values))
	if o.Data != nil {
		for i, name := range o.Data.Columns {
			values = append(values, Value{Name: name, Text: o.Data.Rows[0].Cells[i]})
		}
	}
	return values
}

func (o *Options) note(value Value) {
	if o.values == nil {
		o.values = map[Value]bool{}
	}
	o.values[value] = true
}

func (o *Options) useVar(name string) {
	if o.usedVars == nil {
		o.usedVars = map[string]bool{}
	}
	if text, ok := o.Vars[name]; ok {
		o.usedVars[name] = true
		o.note(Value{Name: name, Text: text})
	}
}

func (o *Options) column(name string) (index int, ok bool) {
	if o.Data == nil {
		return 0, false
	}
	index = slices.IndexFunc(o.Data.Columns, func(column string) bool { return strings.EqualFold(column, name) })
	return index, index >= 0
}

// selects reports whether --only and --skip leave a step that goes by these names.
func (o *Options) selects(name, title string) bool {
	o.stepNames = append(o.stepNames, name, title)
	in := func(list []string) bool {
		return slices.Contains(list, name) || title != "" && slices.Contains(list, title)
	}
	return (len(o.Only) == 0 || in(o.Only)) && !in(o.Skip)
}

func (o *Options) checkSelectors() error {
	for _, name := range slices.Concat(o.Only, o.Skip) {
		if name == "" || !slices.Contains(o.stepNames, name) {
			steps := slices.Compact(slices.DeleteFunc(slices.Clone(o.stepNames), func(name string) bool { return name == "" }))
			return fmt.Errorf("--only and --skip: no step is named %q; the steps are %q", name, steps[:min(len(steps), 12)])
		}
	}
	return nil
}

// CheckUsed reports a flag that nothing compiled so far has used. A misspelt
// --var would otherwise send the load to the host that the file names.
func (o *Options) CheckUsed() error {
	for _, name := range slices.Sorted(maps.Keys(o.Vars)) {
		if o.usedVars[name] {
			continue
		}
		var names []string
		for value := range o.values {
			names = append(names, value.Name)
		}
		if meant := input.Misspelt(name, slices.Sorted(slices.Values(names))...); meant != "" {
			return fmt.Errorf("--var %s is not used by any request; did you mean %s?", name, meant)
		}
		return fmt.Errorf("--var %s is not used by any request, as {{%[1]s}} would use it", name)
	}
	var unusedData error
	if o.Data != nil && !o.dataUsed {
		unusedData = fmt.Errorf("no request uses a column of %s; its first row or --columns names the columns, and {{name}} uses one", o.Data.File)
	}
	return cmp.Or(o.checkSelectors(), unusedData)
}

// rowSource hands out the numbers of the data's rows, to all the files of a run.
type rowSource struct {
	count  int
	unused *load.Rows[int] // nil where rows are used round and round

	mu   sync.Mutex
	kept map[userKey]int // the unused rows that users have taken for good
}

// userKey is the same for a user in each file of a mix, and new in each trial of a search.
type userKey struct {
	run context.Context
	id  int
}

func (o *Options) useData() *rowSource {
	o.dataUsed = true
	if o.rows != nil {
		return o.rows
	}
	o.rows = &rowSource{count: len(o.Data.Rows), kept: map[userKey]int{}}
	if o.DataOnce {
		numbers := make([]int, o.rows.count)
		for i := range numbers {
			numbers[i] = i
		}
		o.rows.unused = load.NewRows(numbers)
	}
	return o.rows
}

// take returns the row for a turn, or load.ErrOutOfData.
func (r *rowSource) take(turn int64) (int, error) {
	if r.unused != nil {
		return r.unused.Take()
	}
	return int(turn % int64(r.count)), nil
}

// keptBy returns the row that a user keeps, or load.ErrOutOfData.
func (r *rowSource) keptBy(user *load.User) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := userKey{user.Context(), user.ID}
	if row, ok := r.kept[key]; ok {
		return row, nil
	}
	row, err := r.take(int64(user.ID))
	if err == nil && r.unused != nil {
		r.kept[key] = row
	}
	return row, err
}
