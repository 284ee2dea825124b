package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/load"
)

func newReportCommand() *cobra.Command {
	var outputs outputFlags
	command := &cobra.Command{
		Use:   "report [flags] RESULT.json...",
		Short: "Print a saved result, or merge the shards of a run",
		Long: `Read what "asynchttp load -o" wrote: one whole run, or every shard of one. Merge
the histograms exactly, then print and judge the result, and exit as load does.

Any --threshold flags replace the thresholds that the run was given.`,
		Example: `  asynchttp report result.json --html report.html
  asynchttp report shard-*.json --threshold 'p99<200ms' -o merged.json`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("report needs the result files that asynchttp load -o wrote")
			}
			var files input.Files
			result, err := merge(paths, &files)
			if err == nil && len(outputs.thresholds) > 0 {
				err = result.Judge(outputs.thresholds...)
			}
			if err != nil {
				return explain(err)
			}
			return outputs.publish(&files, func() (*load.Result, error) { return result, nil })
		},
	}
	command.Flags().SortFlags = false
	outputs.register(command.Flags())
	return command
}

func merge(paths []string, files *input.Files) (*load.Result, error) {
	shards := make([]*load.Result, len(paths))
	for i, path := range paths {
		shard, err := load.ReadFile(path)
		if err != nil {
			return nil, err
		}
		shards[i] = shard
		files.Include(path)
	}
	return load.Merge(shards...)
}
