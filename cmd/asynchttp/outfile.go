package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/export"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/htmlreport"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// fileKind is a kind of file that the command writes.
type fileKind struct {
	flag, content string
	extensions    []string
	signature     *regexp.Regexp // matches near the start of one
}

var (
	resultFile = &fileKind{"-o", "a JSON result", []string{".json"}, regexp.MustCompile(`^\W*"format":\s*\d+,\s*"valid":`)}
	htmlFile   = &fileKind{"--html", "an HTML report", []string{".html", ".htm"}, htmlreport.Signature}
	junitFile  = &fileKind{"--junit", "JUnit XML", []string{".xml"}, export.JUnitSignature}
	csvFile    = &fileKind{"--csv", "a CSV timeline", []string{".csv"}, export.CSVSignature}

	fileKinds = []*fileKind{resultFile, htmlFile, junitFile, csvFile}
)

// output is a file that is held open, untouched, until there is a Content for it.
type output[Content any] struct {
	*fileKind
	path   string
	render func(Content, io.Writer) error

	file        *os.File
	info        fs.FileInfo
	placeholder bool // made by open, and still empty
}

// writeOutputs makes sure that the outputs with a path can be written, gets
// their content, writes it, and has summarize print it wherever no output goes.
// If there is no content, it leaves every file as it was.
func writeOutputs[Content any](outputs []*output[Content], inputs *input.Files, produce func() (Content, error), summarize func(Content, io.Writer) error) error {
	outputs = slices.DeleteFunc(outputs, func(o *output[Content]) bool { return o.path == "" })
	summary := os.Stdout
	for i, o := range outputs {
		defer o.close()
		if err := o.open(inputs); err != nil {
			return err
		}
		for _, earlier := range outputs[:i] {
			if os.SameFile(earlier.info, o.info) {
				return fmt.Errorf("%s and %s need different files", earlier.flag, o.flag)
			}
		}
		if o.file == os.Stdout {
			summary = os.Stderr
		}
	}
	for _, o := range outputs {
		if err := cmp.Or(o.checkName(), o.checkContent()); err != nil {
			return err
		}
	}

	content, err := produce()
	if err != nil {
		return err
	}
	for _, o := range outputs {
		err = cmp.Or(err, o.write(content))
	}
	return cmp.Or(err, summarize(content, summary))
}

func (o *output[Content]) open(inputs *input.Files) (err error) {
	if o.path == "-" {
		o.file = os.Stdout
	} else {
		_, absent := os.Lstat(o.path)
		o.file, err = os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return o.failure(err)
		}
		o.placeholder = absent != nil
	}
	o.info, err = o.file.Stat()
	if err != nil {
		return o.failure(err)
	}
	if o.info.Mode().IsRegular() && inputs.Includes(o.info) {
		return fmt.Errorf("%s %s would overwrite an input", o.flag, o.path)
	}
	// Under another name, standard output must still be kept clear of the summary.
	if stdout, _ := os.Stdout.Stat(); o.file != os.Stdout && os.SameFile(o.info, stdout) && o.info.Mode()&fs.ModeCharDevice == 0 {
		o.file.Close()
		o.file = os.Stdout
	}
	return nil
}

// checkName refuses a path whose extension asks for another kind of file.
func (o *output[Content]) checkName() error {
	for _, kind := range fileKinds {
		if kind != o.fileKind && slices.Contains(kind.extensions, strings.ToLower(filepath.Ext(o.path))) {
			return fmt.Errorf("%s writes %s; for %s use %s %s", o.flag, o.content, kind.content, kind.flag, o.path)
		}
	}
	return nil
}

// checkContent refuses to replace anything but an earlier output of the same kind.
func (o *output[Content]) checkContent() error {
	if !o.isReplaced() {
		return nil
	}
	existing, err := os.Open(o.path)
	if err != nil {
		return o.failure(err)
	}
	defer existing.Close()
	start, err := io.ReadAll(io.LimitReader(existing, 4096))
	if err != nil {
		return o.failure(err)
	}
	if len(bytes.TrimSpace(start)) > 0 && !o.signature.Match(start) {
		return fmt.Errorf("%s %s would overwrite a file that is not %s of asynchttp's; remove it, or choose another name", o.flag, o.path, o.content)
	}
	return nil
}

func (o *output[Content]) isReplaced() bool { return o.file != os.Stdout && o.info.Mode().IsRegular() }

func (o *output[Content]) write(content Content) error {
	var rendered bytes.Buffer
	err := o.render(content, &rendered)
	if err == nil && o.isReplaced() {
		err = o.file.Truncate(0)
	}
	if err == nil {
		_, err = rendered.WriteTo(o.file)
	}
	if err != nil {
		return o.failure(err)
	}
	o.placeholder = false
	return nil
}

func (o *output[Content]) close() {
	if o.file != nil && o.file != os.Stdout {
		o.file.Close()
	}
	if o.placeholder {
		os.Remove(o.path)
	}
}

func (o *output[Content]) failure(err error) error {
	return fmt.Errorf("%s: cannot write %s: %w", o.flag, o.path, input.WithoutPath(err))
}
