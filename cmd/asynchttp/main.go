// Asynchttp is an HTTP load generator.
//
//	asynchttp load [flags] URL|FILE
//	asynchttp run [flags] URL|FILE
//	asynchttp import [flags] FILE
//	asynchttp report [flags] RESULT.json...
//	asynchttp compare [flags] OLD.json NEW.json
//
// docs/command.md describes its flags, files and exit status.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// exitStatus is how the process ends. As an error, it is one that the summary
// has already explained.
type exitStatus int

const (
	exitFailed      exitStatus = 1 // a threshold was missed, or most of the run failed
	exitUsage       exitStatus = 2 // bad usage or input
	exitInvalid     exitStatus = 3 // the generator could not do what was asked
	exitInterrupted exitStatus = 130
)

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	// Ctrl-C also ends the rest of a pipeline, and the files are still to be written.
	signal.Ignore(syscall.SIGPIPE)

	err := newRootCommand().Execute()
	if err == nil {
		return
	}
	status, explained := errors.AsType[exitStatus](err)
	if !explained {
		fmt.Fprintln(os.Stderr, "asynchttp:", describe.Text(err.Error()))
		status = exitUsage
	}
	os.Exit(int(status))
}

var errNoCommand = errors.New("the commands are load, run, import, report and compare, as in: asynchttp load -c 100 http://localhost:8080/")

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "asynchttp",
		Short: "An HTTP load generator",
		Example: `  asynchttp load --demo
  asynchttp load -c 100 -d 30s http://localhost:8080/
  asynchttp load -R 5k --threshold 'p99<200ms' --html report.html shop.http
  asynchttp report shard-*.json`,
		Version: version(),
		Args:    cobra.ArbitraryArgs,
		RunE: func(root *cobra.Command, args []string) error {
			if len(args) == 0 {
				return root.Help()
			}
			return errNoCommand
		},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlag)
	root.AddCommand(newLoadCommand(), newRunCommand(), newImportCommand(), newReportCommand(), newCompareCommand())
	return root
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "unknown"
}

// foreignFlags are those that other tools' users type. Guessing at one could
// send a very different load.
var foreignFlags = map[string]string{
	"q":      "-q means different things in hey and oha; use -R for the total rate",
	"r":      "-r means different things in bombardier and oha; use -R for the total rate",
	"z":      "use -d for the duration, not -z",
	"s":      "Lua scripts (-s) are not supported; write the requests as a .http file",
	"script": "Lua scripts (--script) are not supported; write the requests as a .http file",
}

func explainFlag(command *cobra.Command, err error) error {
	if !command.HasParent() {
		return errNoCommand
	}
	if command.Flags().Arg(0) == "curl" { // whose flags these are
		return fmt.Errorf("the argument %w", input.ErrCurl)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("%s %q: %w", flagName(invalid.GetFlag()), invalid.GetValue(), invalid.Unwrap())
	}
	// pflag's own messages would repeat the rest of the argument, which may be a header.
	problem := err.Error()
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name := unknown.GetSpecifiedName()
		if advice, ok := foreignFlags[name]; ok {
			return errors.New(advice)
		}
		problem = "unknown flag -" + name
		if unknown.GetSpecifiedShortnames() == "" {
			problem = "unknown flag --" + name
		}
	}
	return fmt.Errorf("%s; see %s --help", problem, command.CommandPath())
}

func flagName(flag *pflag.Flag) string {
	if flag.Shorthand != "" {
		return "-" + flag.Shorthand
	}
	return "--" + flag.Name
}
