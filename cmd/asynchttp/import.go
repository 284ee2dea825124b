package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/importer"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

func newImportCommand() *cobra.Command {
	var assets bool
	command := &cobra.Command{
		Use:   "import [flags] FILE|-",
		Short: "Make a .http file of curl commands or a HAR file",
		Long: `Read curl commands, as a browser's "Copy as cURL" gives them, or a HAR file, and
write a .http file to standard output. The FILE - is standard input. Nothing is
run and nothing is sent. The output holds the cookies and tokens of the input.`,
		Example: `  asynchttp import - > shop.http     # then paste, and press Ctrl-D
  asynchttp import session.har > shop.http`,
		RunE: func(_ *cobra.Command, args []string) error { return importFile(args, assets) },
	}
	command.Flags().BoolVar(&assets, "assets", false, "keep a HAR file's images, scripts, styles and fonts")
	return command
}

func importFile(args []string, assets bool) error {
	if len(args) != 1 || input.Foreign(input.Text{Content: args[0]}) != nil {
		return errors.New("import reads one file; to paste a curl command, run: asynchttp import -")
	}
	text, err := new(input.Files).Text(args[0])
	if err != nil {
		return err
	}
	if args[0] == input.Stdin {
		text.File = "stdin"
	}
	imported, err := importer.Read(text, assets)
	if err != nil {
		return err
	}
	for _, note := range imported.Notes {
		fmt.Fprintln(os.Stderr, "Note:", describe.Text(note))
	}
	_, err = os.Stdout.Write(httpfile.Write(imported.Drafts))
	return err
}
