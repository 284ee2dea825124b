package terminal

import (
	"io"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
)

// Comparison prints two results side by side.
func Comparison(w io.Writer, c describe.Comparison) {
	const nameWidth = 37
	var t text
	t.wrapped("Old", c.Old.Summary())
	t.wrapped("New", c.New.Summary())
	t.line("")
	t.row("", nameWidth, "old", "new", "change")
	for _, group := range c.Groups() {
		indent := ""
		if group.Name != "" {
			t.row(group.Name, width-2)
			indent = "  "
		}
		for _, change := range group.Changes {
			t.row(indent+change.Name, nameWidth, change.Old, change.New, change.By, change.Trend)
		}
	}
	warnings := c.Warnings()
	if len(c.Verdicts)+len(warnings) > 0 {
		t.line("")
	}
	t.verdicts(c.Verdicts)
	for _, warning := range warnings {
		t.wrapped("Warning", warning)
	}
	if outcome, reason := c.Judge(); outcome != "" {
		t.line("%s: %s", outcome, reason)
	}
	t.printTo(w)
}
