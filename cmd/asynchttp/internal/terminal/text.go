// Package terminal prints a run's progress, its summary, and a comparison of two
// runs. It lets no escape sequence through, and only its live view writes any.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/load"
)

// These keep a summary on one screen. The result file and the report have the rest.
const (
	width    = 80
	maxNotes = 4 // of each kind
)

// text is a summary under construction.
type text struct{ strings.Builder }

func (t *text) printTo(w io.Writer) {
	_, _ = io.WriteString(w, t.String()) // a closed pipe changes nothing about the run
}

func (t *text) line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

// wrapped prints words after a label, and breaks the line between them.
func (t *text) wrapped(label, words string) {
	label = fmt.Sprintf("  %-12s", label)
	line := label
	for word := range strings.SplitSeq(describe.Text(words), " ") {
		if len(line) > len(label) && utf8.RuneCountInString(line+word) > width {
			t.line("%s", strings.TrimRight(line, " "))
			line = strings.Repeat(" ", len(label))
		}
		line += word + " "
	}
	t.line("%s", strings.TrimRight(line, " "))
}

// row prints a name, and then cells in right-aligned columns.
func (t *text) row(name string, nameWidth int, cells ...string) {
	line := fmt.Sprintf("  %-*s", nameWidth, clip(name, nameWidth))
	for _, cell := range cells {
		line += fmt.Sprintf(" %9s", cell)
	}
	t.line("%s", strings.TrimRight(line, " "))
}

// notes prints the first few texts.
func (t *text) notes(label string, texts []string) {
	for _, note := range texts[:min(len(texts), maxNotes)] {
		t.wrapped(label, note)
	}
	if more := len(texts) - maxNotes; more > 0 {
		t.wrapped("", fmt.Sprintf("and %d more, which -o and --html hold", more))
	}
}

func (t *text) verdicts(verdicts []load.Verdict) {
	for _, verdict := range verdicts {
		label := "Missed"
		if verdict.Passed {
			label = "Met"
		}
		t.wrapped(label, verdict.Threshold+" ("+verdict.Actual+")")
	}
}

// clip returns harmless text of at most limit characters. It cuts the middle,
// since URLs mostly differ at the end.
func clip(text string, limit int) string {
	runes := []rune(describe.Text(text))
	if len(runes) <= limit {
		return string(runes)
	}
	head := limit / 3
	return string(runes[:head]) + "…" + string(runes[len(runes)-(limit-head-1):])
}
