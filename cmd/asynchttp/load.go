package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/metrics"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/terminal"
	"github.com/asynchttp/asynchttp/load"
)

// loadCommand holds the flags of "asynchttp load".
type loadCommand struct {
	plan     load.Plan
	requests requestFlags
	client   clientFlags
	outputs  outputFlags
	demo     bool
	findRate bool
	metrics  string
}

func newLoadCommand() *cobra.Command {
	var l loadCommand
	command := &cobra.Command{
		Use:   "load [flags] URL|FILE",
		Short: "Send load to a server and measure it",
		Long: `Send load to a URL, or send the requests of a file: a list of URLs, vegeta's
targets, or a .http file, which each user runs from top to bottom. The FILE - is
standard input.

Without -R or --stage, -c requests are in flight at all times. With them,
requests start on schedule whatever the server does, and latency counts from
the scheduled time. For a .http file, -c, -n and -R count runs of the whole file.

Exit status: 0 passed; 1 a threshold was missed, or most requests or iterations
failed; 2 bad usage or input; 3 this machine could not generate the load; 130
interrupted.`,
		Example: `  asynchttp load --demo
  asynchttp load -t2 -c100 -d30s --latency http://localhost:8080/
  asynchttp load -R 5k -d 1m --threshold 'p99<200ms' http://localhost:8080/
  asynchttp load -H 'Content-Type: application/json' -b @order.json -n 10k URL
  asynchttp load --stage 30s:1000 --stage 2m:1000 --html report.html urls.txt
  asynchttp load --find-rate -d 5s --threshold 'p99<200ms' URL
  asynchttp load --var host=localhost:8080 --data users.csv shop.http`,
		RunE: func(command *cobra.Command, args []string) error { return l.run(command.Context(), args) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	l.register(flags)
	l.requests.register(flags)
	l.client.register(flags)
	l.outputs.register(flags)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "connections" { // wrk's name
			return "concurrency"
		}
		return pflag.NormalizedName(name)
	})
	_ = command.RegisterFlagCompletionFunc("format", // fails only for a flag that does not exist
		cobra.FixedCompletions([]string{"urls", "targets", "jsonl", "http"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (l *loadCommand) register(flags *pflag.FlagSet) {
	p := &l.plan
	flags.VarP(one(&p.Concurrency, "N", parseCount[int]), "concurrency", "c", "requests in flight (default 64); with a rate, a cap")
	flags.VarP(one(&p.Duration, "TIME", parsePositiveDuration), "duration", "d", "how long to run: 30s, 2m or seconds (default 10s)")
	flags.VarP(one(&p.Count, "N", parseCount[int64]), "count", "n", "how many requests to send")
	flags.VarP(one(&p.Rate, "RATE", parseRate), "rate", "R", "total rate: 5000, 5k or 300/m")
	flags.Var(many(&p.Stages, "TIME:RATE", parseStage), "stage", "ramp to RATE over TIME, as in 30s:1000; repeatable")
	flags.Var(many(&p.Ramp, "TIME:USERS", parseUserStage), "ramp", "ramp to USERS in flight over TIME; repeatable")
	flags.Var(one(&p.Warmup, "TIME", input.ParseDuration), "warmup", "load before the measured run, in none of its figures")
	flags.Var(one(&p.Drain, "TIME", parseDrain), "drain", "time left to running iterations at the end (default 2s)")
	flags.BoolVar(&l.findRate, "find-rate", false, "search for the highest rate that meets the thresholds")
	flags.BoolVar(&p.ShareConnections, "share-connections", false, "one pool for all users, rather than connections for each")
	flags.BoolVar(&p.Poisson, "poisson", false, "random gaps between starts, rather than even ones")
	flags.Var(one(&p.Shard, "I/N", parseShard), "shard", "share of the rate, count and data; I counts from 0")
	flags.Var(one(&p.StartAt, "WHEN", parseTime), "start-at", "wait until then: RFC 3339 or Unix seconds")
	flags.StringVar(&l.metrics, "metrics", "", "serve live Prometheus metrics at `ADDR`: PORT or HOST:PORT")
	flags.BoolVar(&l.demo, "demo", false, "load a built-in server on this machine")
}

func (l *loadCommand) run(ctx context.Context, args []string) (err error) {
	switch {
	case l.demo && len(args) > 0:
		return errors.New("--demo loads its own server, so it takes no URL or file")
	case l.demo:
		url, stop, err := startDemo()
		if err != nil {
			return err
		}
		defer stop()
		args = []string{url}
	case len(args) == 0:
		return errors.New("load needs a URL or a file; to try it out, run: asynchttp load --demo")
	}

	if l.findRate && l.plan.Rate == 0 { // what is sent depends on whether there is a rate
		l.plan.Rate = load.FirstTrialRate
	}
	var files input.Files
	l.plan.Thresholds = l.outputs.thresholds
	l.plan.ShareConnections = l.plan.ShareConnections || l.client.pipeline > 1 // a user has only one request in flight
	l.plan.Client, err = l.client.config(&files)
	if err != nil {
		return err
	}
	from := source{requestFlags: l.requests, client: &l.client, files: &files}
	if err := from.fill(&l.plan, args); err != nil {
		return err
	}
	if l.demo { // names without the port, which differs from shard to shard
		l.plan.Name = "demo server"
		for i := range l.plan.Requests {
			l.plan.Requests[i].Name = "demo"
		}
	}
	if err := cmp.Or(l.plan.Validate(), l.plan.CheckScopes()); err != nil {
		return explain(err)
	}

	return l.outputs.publish(&files, func() (*load.Result, error) { return l.generate(interruptible(ctx)) })
}

// interruptible returns a context that a signal ends. Further signals are absorbed
// until the process exits: draining is brief, and the result is the point.
func interruptible(ctx context.Context) context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, _ = signal.NotifyContext(ctx, signals...)
	return ctx
}

// planFlags gives the flag that sets each field of a Plan.
var planFlags = map[string]string{
	"Concurrency": "-c", "Duration": "-d", "Count": "-n", "Rate": "-R", "Stages": "--stage", "Ramp": "--ramp",
	"Warmup": "--warmup", "Poisson": "--poisson", "Shard": "--shard", "StartAt": "--start-at",
	"Thresholds": "--threshold", "Mix": "the mix", "Users": "the number of users",
}

// explain words an error of package load for someone who wrote flags.
func explain(err error) error {
	if wrong, ok := errors.AsType[*load.FieldError](err); ok {
		return errors.New(wrong.Describe(func(field string) string { return cmp.Or(planFlags[field], field) }))
	}
	return errors.New(strings.TrimPrefix(err.Error(), "load: "))
}

func (l *loadCommand) generate(ctx context.Context) (*load.Result, error) {
	progress := terminal.NewProgress(os.Stderr, runName(&l.plan))
	defer progress.Clear()
	l.plan.OnProgress, l.plan.ProgressEvery = progress.Show, progress.Interval()
	if l.metrics != "" {
		server, err := metrics.Listen(l.metrics)
		if err != nil {
			return nil, fmt.Errorf("--metrics: %w", err)
		}
		defer server.Close()
		fmt.Fprintln(os.Stderr, "Metrics are at", server.URL)
		l.plan.OnProgress = func(now load.Progress) {
			server.Show(now)
			progress.Show(now)
		}
	}
	if wait := time.Until(l.plan.StartAt); wait > 0 {
		fmt.Fprintf(os.Stderr, "Starting in %s, at %s\n", wait.Round(time.Second), l.plan.StartAt.Format(time.RFC3339))
	}
	generate := load.Run
	if l.findRate {
		generate = load.FindRate
	}
	result, err := generate(ctx, l.plan)
	if err != nil {
		return nil, explain(err)
	}
	return result, nil
}

func runName(plan *load.Plan) string {
	if plan.Name == "" && len(plan.Requests) > 0 {
		return plan.Requests[0].Label()
	}
	return plan.Name
}
