package main

import (
	"cmp"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/export"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/htmlreport"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/terminal"
	"github.com/asynchttp/asynchttp/load"
)

// compareCommand holds the flags of "asynchttp compare".
type compareCommand struct {
	thresholds  []string
	html, junit string
}

func newCompareCommand() *cobra.Command {
	var c compareCommand
	command := &cobra.Command{
		Use:   "compare [flags] OLD.json NEW.json",
		Short: "Show two saved results side by side",
		Long: `Compare two results that "asynchttp load -o" wrote. A threshold whose limit has a
sign judges the change from OLD to NEW; for an error rate, in percentage points.

Exit status: 0 fine, or no thresholds; 1 a threshold was missed or the new run
failed; 2 bad usage or input; 3 one of the runs is invalid.`,
		Example: `  asynchttp compare main.json branch.json --html changes.html
  asynchttp compare main.json branch.json --threshold 'p99<+10%' --threshold 'rps>-5%'`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE:              func(_ *cobra.Command, paths []string) error { return c.run(paths) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&c.thresholds, "threshold", nil, "exit with 1 unless the `RULE` holds, such as 'p99<+10%'; repeatable")
	flags.Var(one(&c.html, "FILE", parsePath), "html", "write the comparison with charts, as one offline page")
	flags.Var(one(&c.junit, "FILE", parsePath), "junit", "write the thresholds as JUnit XML")
	return command
}

func (c *compareCommand) run(paths []string) error {
	if len(paths) != 2 {
		return errors.New("compare needs two result files, the old and the new; asynchttp report -o merges shards into one")
	}
	var files input.Files
	comparison, err := c.compare(paths[0], paths[1], &files)
	if err != nil {
		return explain(err)
	}
	outputs := []*output[describe.Comparison]{
		{fileKind: htmlFile, path: c.html, render: htmlreport.WriteComparison},
		{fileKind: junitFile, path: c.junit, render: export.JUnitComparison},
	}
	produce := func() (describe.Comparison, error) { return comparison, nil }
	return writeOutputs(outputs, &files, produce, func(comparison describe.Comparison, w io.Writer) error {
		terminal.Comparison(w, comparison)
		outcome, _ := comparison.Judge()
		return exitStatuses[outcome]
	})
}

func (c *compareCommand) compare(oldPath, newPath string, files *input.Files) (describe.Comparison, error) {
	before, beforeErr := merge([]string{oldPath}, files)
	after, afterErr := merge([]string{newPath}, files)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return describe.Comparison{}, err
	}
	verdicts, err := load.Compare(before, after, c.thresholds...)
	return describe.Comparison{
		Old: describe.Side{File: oldPath, Result: before}, New: describe.Side{File: newPath, Result: after}, Verdicts: verdicts,
	}, err
}
