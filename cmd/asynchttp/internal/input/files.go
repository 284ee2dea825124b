// Package input reads the files that a run is given: lists of targets, tables
// of data and request bodies. Its errors name the file and the line, and never
// repeat a query, a password or a header's value.
package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 256 << 20

// Stdin is the path that stands for standard input.
const Stdin = "-"

var errTooLarge = errors.New("larger than 256 MiB")

// Position is a line of a file, or an argument of the command.
type Position struct {
	File string
	Line int // from 1; 0 for an argument
}

// Errorf returns an error that starts with the position.
func (p Position) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Line is a line of text without its ending.
type Line struct {
	Position
	Text string
}

// Text is the decoded content of a file.
type Text struct {
	File    string
	Content string
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Lines yields each line, whichever way it ends.
func (t Text) Lines() iter.Seq[Line] {
	return func(yield func(Line) bool) {
		at := Position{File: t.File}
		for line := range strings.Lines(lineEnds.Replace(t.Content)) {
			at.Line++
			if !yield(Line{at, strings.TrimSuffix(line, "\n")}) {
				return
			}
		}
	}
}

// At returns the line that holds the byte at an offset.
func (t Text) At(offset int) Position { return t.Counter().At(offset) }

// LineCounter finds the lines of offsets that never decrease, in one pass over a text.
type LineCounter struct {
	text         Text
	offset, line int
}

// Counter returns a LineCounter at the start of the text.
func (t Text) Counter() *LineCounter { return &LineCounter{text: t, line: 1} }

// At returns the line that holds the byte at an offset.
func (c *LineCounter) At(offset int) Position {
	if offset > c.offset {
		c.line += strings.Count(c.text.Content[c.offset:offset], "\n")
		c.offset = offset
	}
	return Position{c.text.File, c.line}
}

// WithLF returns the text with each line ended by LF.
func (t Text) WithLF() Text { return Text{t.File, lineEnds.Replace(t.Content)} }

// Files reads files, each once, and remembers which, so that no output
// overwrites one. The zero value is ready to use.
type Files struct {
	contents map[string][]byte
	read     []fs.FileInfo
}

// Bytes returns a file's content, which the caller must not change.
func (f *Files) Bytes(path string) ([]byte, error) {
	if content, ok := f.contents[path]; ok {
		return content, nil
	}
	content, err := f.load(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, WithoutPath(err))
	}
	if f.contents == nil {
		f.contents = make(map[string][]byte)
	}
	f.contents[path] = content
	return content, nil
}

func (f *Files) load(path string) (_ []byte, err error) {
	file := os.Stdin
	if path != Stdin {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxBytes {
		return nil, errTooLarge
	}
	f.read = append(f.read, info)
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := content.ReadFrom(io.LimitReader(file, MaxBytes+1)); err != nil {
		return nil, err
	}
	if content.Len() > MaxBytes { // a pipe has no size to check beforehand
		return nil, errTooLarge
	}
	return content.Bytes(), nil
}

// Text returns a file that is UTF-8, or UTF-16 with a byte order mark.
func (f *Files) Text(path string) (Text, error) {
	content, err := f.Bytes(path)
	if err != nil {
		return Text{}, err
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), content)
	if err != nil {
		at := Position{path, 1 + bytes.Count(decoded, []byte("\n"))}
		return Text{}, at.Errorf("the text is not UTF-8; save the file as UTF-8")
	}
	return Text{path, string(decoded)}, nil
}

// Include counts a file that is read by other means among the inputs.
func (f *Files) Include(path string) {
	if info, err := os.Stat(path); err == nil {
		f.read = append(f.read, info)
	}
}

// Includes reports whether file is one that was read, under whatever name.
func (f *Files) Includes(file fs.FileInfo) bool {
	for _, read := range f.read {
		if os.SameFile(read, file) {
			return true
		}
	}
	return false
}

// Locate returns where a path written at p leads: beside p's file if it is
// there, and otherwise from the working directory.
func (p Position) Locate(path string) string {
	beside := filepath.Join(filepath.Dir(p.File), path)
	if _, err := os.Stat(beside); err == nil && !filepath.IsAbs(path) {
		return beside
	}
	return path
}

// WithoutPath returns the cause of a file system error, for a message that
// names the file itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
