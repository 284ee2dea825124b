package main

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/export"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/transcript"
	"github.com/asynchttp/asynchttp/load"
)

// runCommand holds the flags of "asynchttp run".
type runCommand struct {
	requests    requestFlags
	client      clientFlags
	showSecrets bool
	junit       string
}

func newRunCommand() *cobra.Command {
	var r runCommand
	command := &cobra.Command{
		Use:   "run [flags] URL|FILE",
		Short: "Send a file's requests once, and show what happens",
		Long: `Send one iteration as load would, and show each request, response, captured
value and test. Use it to get a file right before loading it, or as an API test.

Exit status: 0 all went well; 1 a request or a test failed; 2 bad usage or
input; 130 interrupted.`,
		Example: `  asynchttp run shop.http
  asynchttp run --env staging --data users.csv --skip checkout shop.http`,
		RunE: func(command *cobra.Command, args []string) error { return r.run(command.Context(), args) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&r.showSecrets, "show-secrets", false, "mask nothing, and show whole bodies")
	flags.Var(one(&r.junit, "FILE", parsePath), "junit", "write the steps and tests as JUnit XML")
	r.requests.register(flags)
	r.client.register(flags)
	return command
}

func (r *runCommand) run(ctx context.Context, args []string) (err error) {
	if len(args) == 0 {
		return errors.New("run needs a URL or a file")
	}
	var files input.Files
	var record transcript.Transcript
	plan := load.Plan{Concurrency: 1, Count: 1, Drain: -1}
	if plan.Client, err = r.client.config(&files); err != nil {
		return err
	}
	plan.Client.Hooks.BeforeSend, plan.Client.Hooks.AllowRedirect = record.Sending, record.Redirected
	from := source{requestFlags: r.requests, client: &r.client, files: &files, options: httpfile.Options{Observe: record.Add}}
	if err := from.fill(&plan, args); err != nil {
		return err
	}
	if plan.Mix != nil {
		return errors.New("run takes one file")
	}

	outputs := []*output[*load.Result]{{fileKind: junitFile, path: r.junit, render: export.JUnit}}
	iterate := func() (*load.Result, error) { return load.Run(interruptible(ctx), plan) }
	return writeOutputs(outputs, &files, iterate, func(result *load.Result, w io.Writer) error {
		if !r.showSecrets {
			record.Mask(from.options.Values())
		}
		return cmp.Or(record.Write(w, plan.Steps), statusOfIteration(result))
	})
}

func statusOfIteration(result *load.Result) error {
	switch {
	case result.Interrupted:
		return exitInterrupted
	case result.Iterations.OK == 0:
		return exitFailed
	}
	return nil
}
