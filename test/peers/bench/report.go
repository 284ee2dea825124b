package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// report prints each row as it finishes, and all the targets at the end.
type report struct {
	out        io.Writer
	targets    [][]string
	verdicts   map[verdict]int
	failedRows []string
}

var (
	columns        = []metric{cpu, rate, p50, p99, allocs, rss, busy}
	yardsticks     = []string{netHTTP.name, fastHTTP.name}
	targetHeadings = []string{"Client", "Figure", "Measured", "Target", "Verdict"}
)

func newReport(out io.Writer, o *options) *report {
	fmt.Fprintf(out, "# asynchttp benchmark\n\n`%s` with %s on %s, %d cores. Medians of up to %d rounds; a timed round takes %v.\n",
		strings.Join(append([]string{"go run ./bench"}, os.Args[1:]...), " "),
		runtime.Version(), procField("/proc/cpuinfo", "model name"), runtime.NumCPU(), o.rounds, o.round)
	return &report{out: out, verdicts: map[verdict]int{}}
}

func (r *report) add(row row, rs results) {
	fmt.Fprintf(r.out, "\n## %s: %s\n", row.name, row.title)
	r.figures(row, rs)
	if rs.failed() {
		r.failedRows = append(r.failedRows, row.name)
	}
	var lines [][]string
	for _, t := range row.targets {
		if rs[t.cell] == nil {
			continue // left out by -clients
		}
		v := t.judge(rs)
		r.verdicts[v]++
		line := []string{t.cell, t.figure(), number(t.measured(rs)), t.bounds(), string(v)}
		lines = append(lines, line)
		r.targets = append(r.targets, append([]string{row.name}, line...))
	}
	r.table(targetHeadings, lines)
}

func (r *report) figures(row row, rs results) {
	peers := slices.DeleteFunc(slices.Clone(yardsticks), func(name string) bool { return rs[name] == nil })
	columns := slices.Concat(columns, row.columns)
	headings := []string{"Client", "Rounds"}
	for _, m := range columns {
		headings = append(headings, m.name)
	}
	for _, p := range peers {
		headings = append(headings, "CPU ÷ "+p)
	}
	var lines [][]string
	for _, c := range row.cells {
		line := []string{c.name, rs[c.name].status()}
		for _, m := range columns {
			line = append(line, number(rs.median(c.name, m)))
		}
		for _, p := range peers {
			line = append(line, number(rs.median(c.name, cpu)/rs.median(p, cpu)))
		}
		lines = append(lines, line)
	}
	r.table(headings, lines)
	for _, c := range row.cells {
		if res := rs[c.name]; res.failed() {
			fmt.Fprintf(r.out, "\n%s failed: %q\n", c.name, res.err)
		}
	}
}

// finish prints every target again, and returns an error if a row failed.
func (r *report) finish() error {
	fmt.Fprintf(r.out, "\n## Targets: %d met, %d missed, %d failed, %d not measured\n",
		r.verdicts[met], r.verdicts[missed], r.verdicts[failed], r.verdicts[unmeasured])
	r.table(append([]string{"Row"}, targetHeadings...), r.targets)
	if len(r.failedRows) > 0 {
		return fmt.Errorf("failed rows: %s", strings.Join(r.failedRows, ", "))
	}
	return nil
}

// table prints a Markdown table that also lines up on a terminal.
func (r *report) table(headings []string, lines [][]string) {
	if len(lines) == 0 {
		return
	}
	rule := make([]string, len(headings))
	all := slices.Concat([][]string{headings, rule}, lines)
	for i := range rule {
		width := 3
		for _, line := range all {
			width = max(width, len([]rune(line[i])))
		}
		rule[i] = strings.Repeat("-", width)
	}
	fmt.Fprintln(r.out)
	for _, line := range all {
		for i, text := range line {
			fmt.Fprintf(r.out, "| %-*s ", len(rule[i]), text)
		}
		fmt.Fprintln(r.out, "|")
	}
}

func (t target) figure() string {
	switch len(t.peers) {
	case 0:
		return t.metric.name
	case 1:
		return t.metric.name + " ÷ " + t.peers[0]
	}
	return t.metric.name + " ÷ the better of " + strings.Join(t.peers, " and ")
}

func (t target) bounds() string {
	switch {
	case t.low == 0:
		return "≤ " + number(t.high)
	case math.IsInf(t.high, 1):
		return "≥ " + number(t.low)
	}
	return number(t.low) + " to " + number(t.high)
}

// number gives three significant digits, or all of a whole part that has more.
func number(v float64) string {
	switch {
	case math.IsNaN(v):
		return "-"
	case v >= 100:
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func printRows(out io.Writer, rows []row) {
	for _, r := range rows {
		var names []string
		for _, c := range r.cells {
			names = append(names, c.name)
		}
		fmt.Fprintf(out, "%-16s %s\n%-16s   %s\n", r.name, r.title, "", strings.Join(names, "; "))
	}
}
