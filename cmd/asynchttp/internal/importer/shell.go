package importer

import (
	"errors"
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// command is the words of one call of a program.
type command struct {
	at    input.Position
	words []string
}

// forCmd matches the carets with which browsers quote and continue lines for Windows' cmd.exe.
var forCmd = regexp.MustCompile(`(?m)^\s*curl(?:\.exe)? +(?:\^"|[^'\n]* \^$)`)

func (im *Import) readCommands(text input.Text) error {
	split := splitShell
	if forCmd.MatchString(text.Content) {
		split = splitCmd
	}
	commands, err := split(text)
	if err != nil {
		return err
	}
	for _, c := range commands {
		if c.words[0] == "$" { // a prompt that was copied too
			c.words = c.words[1:]
		}
		if len(c.words) == 0 || strings.TrimSuffix(path.Base(c.words[0]), ".exe") != "curl" {
			return c.at.Errorf(`expected a curl command, as from a browser's "Copy as cURL", or a HAR file`)
		}
		if err := im.addCurl(c.words[1:]); err != nil {
			return c.at.Errorf("%w", err)
		}
	}
	return nil
}

// splitShell splits commands as bash would.
func splitShell(text input.Text) (commands []command, err error) {
	at := func(position syntax.Pos) input.Position {
		return input.Position{File: text.File, Line: max(1, int(position.Line()))}
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text.Content), "")
	if err != nil { // its text could quote a secret
		failure, _ := errors.AsType[syntax.ParseError](err)
		return nil, at(failure.Pos).Errorf("this is not a shell command: check that its quotes are closed")
	}
	var visit func(*syntax.Stmt) error
	visit = func(statement *syntax.Stmt) error {
		if pair, ok := statement.Cmd.(*syntax.BinaryCmd); ok {
			if err := visit(pair.X); err != nil || pair.Op == syntax.Pipe { // what follows a pipe only shows the response
				return err
			}
			return visit(pair.Y)
		}
		call, ok := statement.Cmd.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			return at(statement.Pos()).Errorf("expected a curl command; nothing else of the shell is run")
		}
		c := command{at: at(statement.Pos())}
		for _, word := range call.Args {
			literal, ok := unquote(word.Parts, false)
			if !ok {
				return at(word.Pos()).Errorf("a shell's variables and commands are not run; write the value, or put the text in single quotes")
			}
			c.words = append(c.words, literal)
		}
		commands = join(commands, c)
		return nil
	}
	for _, statement := range file.Stmts {
		if err := visit(statement); err != nil {
			return nil, err
		}
	}
	return commands, nil
}

// join adds a command, unless it is the rest of one whose line ended in a
// backslash and then blanks, as pasted text often does.
func join(commands []command, next command) []command {
	if len(commands) > 0 {
		last := &commands[len(commands)-1]
		if end := len(last.words) - 1; last.words[end] == " " {
			last.words = append(last.words[:end], next.words...)
			return commands
		}
	}
	return append(commands, next)
}

var (
	escapedOutside = regexp.MustCompile(`(?s)\\(.)`)
	escapedInside  = regexp.MustCompile("\\\\([\"\\\\$`])")
)

// unquote returns the text of a word, or false if a shell would have to work it out.
func unquote(parts []syntax.WordPart, inQuotes bool) (string, bool) {
	var text strings.Builder
	for _, part := range parts {
		var piece string
		ok := true
		switch part := part.(type) {
		case *syntax.Lit:
			escaped := escapedOutside
			if inQuotes {
				escaped = escapedInside
			}
			piece = escaped.ReplaceAllString(part.Value, "$1")
		case *syntax.SglQuoted:
			piece = part.Value
			if part.Dollar { // unlike a shell, keep what follows a NUL
				var err error
				piece, _, err = expand.Format(nil, part.Value, nil)
				ok = err == nil
			}
		case *syntax.DblQuoted:
			piece, ok = unquote(part.Parts, true)
		default:
			ok = false
		}
		if !ok {
			return "", false
		}
		text.WriteString(piece)
	}
	return text.String(), true
}

// splitCmd splits commands in the form that browsers write for cmd.exe, which
// takes the carets out before the program takes the quotes out.
func splitCmd(text input.Text) (commands []command, err error) {
	lines := text.Counter()
	for offset := 0; offset < len(text.Content); {
		at := lines.At(offset)
		line, length := cmdLine(text.Content[offset:])
		offset += length
		words, closed := windowsWords(line)
		if !closed {
			return nil, at.Errorf("this is not a cmd.exe command: check that its quotes are closed")
		}
		if len(words) > 0 {
			commands = append(commands, command{at, words})
		}
	}
	return commands, nil
}

// cmdLine returns the first command without its carets, and how much of text it took.
func cmdLine(text string) (string, int) {
	var line strings.Builder
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', c == '&' && !quoted:
			return line.String(), i + 1
		case c == '"':
			quoted = !quoted
		case c == '^' && !quoted:
			i++
			if i < len(text) && text[i] == '\n' { // the line goes on, and its next character is text, even a line break
				i++
			}
		}
		if i < len(text) {
			line.WriteByte(text[i])
		}
	}
	return line.String(), len(text)
}

// windowsWords splits a line at the blanks outside quotes. A backslash escapes a
// quote or, as browsers write them, another backslash.
func windowsWords(line string) (words []string, closed bool) {
	var word strings.Builder
	quoted, started := false, false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && i+1 < len(line) && (line[i+1] == '"' || line[i+1] == '\\'):
			i++
			word.WriteByte(line[i])
		case c == '"':
			quoted = !quoted
		case (c == ' ' || c == '\t' || c == '\n') && !quoted:
			if started {
				words = append(words, word.String())
			}
			word.Reset()
			started = false
			continue
		default:
			word.WriteByte(c)
		}
		started = true
	}
	if started {
		words = append(words, word.String())
	}
	return words, !quoted
}
