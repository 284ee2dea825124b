package input

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Table is the content of a CSV file.
type Table struct {
	File    string
	Columns []string
	Rows    []Row

	separator rune
	namedBy   string // for messages
}

// Row has one cell for each column of its table.
type Row struct {
	Line  int
	Cells []string
}

// ReadTable reads CSV separated by commas, semicolons or tabs. Empty rows are
// skipped, and so are the blanks around a cell that is not in quotes. The first
// row names the columns, unless their names are given.
func ReadTable(text Text, columns []string) (*Table, error) {
	content, separator := findSeparator(lineEnds.Replace(text.Content))
	reader := csv.NewReader(strings.NewReader(content))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t' // it would swallow empty cells

	lines := sync.OnceValue(func() []string { return strings.Split(content, "\n") })
	quoted := func(cell int) bool {
		line, column := reader.FieldPos(cell)
		return strings.HasPrefix(lines()[line-1][column-1:], `"`)
	}

	table := &Table{File: text.File, separator: separator, namedBy: "the first row, which must name the columns,"}
	if len(columns) > 0 {
		table.namedBy = "--columns"
		if err := table.name(columns); err != nil {
			return nil, fmt.Errorf("--columns: %w", err)
		}
	}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, Position{text.File, syntax.StartLine}.Errorf(
				`%w; a cell that holds a quote is written "like ""this"""`, syntax.Err)
		}
		for i, cell := range cells {
			if trimmed := strings.TrimSpace(cell); trimmed != cell && !quoted(i) {
				cells[i] = trimmed
			}
		}
		line, _ := reader.FieldPos(0)
		if err := table.add(Row{line, cells}); err != nil {
			return nil, Position{text.File, line}.Errorf("%w", err)
		}
	}
	if len(table.Rows) == 0 {
		return nil, fmt.Errorf("%s holds no data: it needs a row below the column names, or --columns to give the names", text.File)
	}
	return table, nil
}

func (t *Table) add(row Row) error {
	filled := len(row.Cells) // spreadsheets pad rows with empty cells
	for filled > 0 && strings.TrimSpace(row.Cells[filled-1]) == "" {
		filled--
	}
	switch {
	case filled == 0:
		return nil
	case t.Columns == nil:
		return t.name(row.Cells[:filled])
	case filled > len(t.Columns) || len(row.Cells) < len(t.Columns):
		return fmt.Errorf("this row has %d cells, but %s has %d", len(row.Cells), t.namedBy, len(t.Columns))
	}
	row.Cells = row.Cells[:len(t.Columns)]
	if slices.EqualFunc(row.Cells, t.Columns, strings.EqualFold) {
		return errors.New("this row repeats the column names")
	}
	t.Rows = append(t.Rows, row)
	return nil
}

func (t *Table) name(cells []string) error {
	seen := make(map[string]int)
	for i, cell := range cells {
		name := strings.TrimSpace(cell)
		if first, repeated := seen[strings.ToLower(name)]; repeated && name != "" {
			return fmt.Errorf("columns %d and %d have the same name in %s", first+1, i+1, strings.TrimSuffix(t.namedBy, ","))
		}
		seen[strings.ToLower(name)] = i
		t.Columns = append(t.Columns, name)
	}
	return nil
}

var (
	decimalComma = regexp.MustCompile(`^-?(?:0|[1-9]\d*),\d+(?:[eE][-+]?\d+)?$`)
	// oneGroup matches 1,234 and 1.234, which are a thousand in some countries and one in others.
	oneGroup = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)
	// formatted matches a number with the marks that a spreadsheet shows it with.
	formatted = regexp.MustCompile(`^[-−]?(?:\p{Sc}\pZ?)?-?(?:\d{1,3}(?:[.,'’\pZ]\d{3})+|\d*)(?:[.,]\d+)?\pZ?[%\p{Sc}]?$`)
)

// AsJSON returns a column for use outside the quotes of JSON, with a spreadsheet's
// 10,5 as 10.5 and its TRUE as true. A number that JSON has no sure form for is an error.
func (t *Table) AsJSON(column int) ([]string, error) {
	commas := t.separator != ',' && slices.ContainsFunc(t.Rows, func(row Row) bool {
		return decimalComma.MatchString(row.Cells[column]) && !oneGroup.MatchString(row.Cells[column])
	})
	cells := make([]string, len(t.Rows))
	for i, row := range t.Rows {
		cell := row.Cells[column]
		switch {
		case strings.EqualFold(cell, "true"), strings.EqualFold(cell, "false"):
			cell = strings.ToLower(cell)
		case strings.Trim(cell, digits) == "" || !strings.ContainsAny(cell, digits): // 007 is a code, and stays text
		case commas && decimalComma.MatchString(cell):
			cell = strings.Replace(cell, ",", ".", 1)
		case commas && oneGroup.MatchString(cell), !json.Valid([]byte(cell)) && formatted.MatchString(cell):
			return nil, Position{t.File, row.Line}.Errorf(
				"%s is a number with a comma, a thousands mark or a unit; write it as 1234.5, or put the variable in quotes to send text", t.Columns[column])
		}
		cells[i] = cell
	}
	return cells, nil
}

const digits = "0123456789"

// findSeparator returns the separator that Excel's "sep=" line declares, with
// that line blanked, or else the first one in the row of names.
func findSeparator(content string) (string, rune) {
	const separators = ",;\t"
	if rest, ok := strings.CutPrefix(content, "sep="); ok && strings.IndexByte(rest, '\n') == 1 && strings.IndexAny(rest, separators+"|") == 0 {
		return rest[1:], rune(rest[0])
	}
	quoted := false
	for _, r := range strings.TrimLeft(content, " \n") {
		switch {
		case r == '"':
			quoted = !quoted
		case quoted:
		case r == '\n':
			return content, ','
		case strings.ContainsRune(separators, r):
			return content, r
		}
	}
	return content, ','
}
