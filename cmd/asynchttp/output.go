package main

import (
	"io"

	"github.com/spf13/pflag"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/export"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/htmlreport"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/terminal"
	"github.com/asynchttp/asynchttp/load"
)

// outputFlags are the flags that load and report share.
type outputFlags struct {
	thresholds             []string
	json, html, junit, csv string
	latency                bool
}

func (f *outputFlags) register(flags *pflag.FlagSet) {
	flags.Var(many(&f.thresholds, "RULE", parseThreshold), "threshold", "exit with 1 unless, say, 'p99<200ms'; repeatable")
	flags.VarP(one(&f.json, "FILE", parsePath), "output", "o", "write the result as JSON; - for standard output")
	flags.Var(one(&f.html, "FILE", parsePath), "html", "write a report with charts, as one offline page")
	flags.Var(one(&f.junit, "FILE", parsePath), "junit", "write the thresholds and tests as JUnit XML")
	flags.Var(one(&f.csv, "FILE", parsePath), "csv", "write the timeline as CSV")
	flags.BoolVar(&f.latency, "latency", false, "print more percentiles and timings")
}

// publish gets a result, writes and prints it, and returns its exit status.
func (f *outputFlags) publish(inputs *input.Files, produce func() (*load.Result, error)) error {
	return writeOutputs([]*output[*load.Result]{
		{fileKind: resultFile, path: f.json, render: (*load.Result).Write},
		{fileKind: htmlFile, path: f.html, render: htmlreport.Write},
		{fileKind: junitFile, path: f.junit, render: export.JUnit},
		{fileKind: csvFile, path: f.csv, render: export.CSV},
	}, inputs, produce, func(result *load.Result, w io.Writer) error {
		terminal.Summary(w, result, f.latency)
		outcome, _ := describe.Judge(result)
		return exitStatuses[outcome]
	})
}

var exitStatuses = map[describe.Outcome]error{
	describe.Interrupted: exitInterrupted,
	describe.Invalid:     exitInvalid,
	describe.Failed:      exitFailed,
}
