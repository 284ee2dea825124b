package httpfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// origin is where a piece of a template comes from, which decides how far it
// may shape the request.
type origin uint8

const (
	written    origin = iota // the request's own text
	defined                  // an @variable's text
	given                    // --var or an environment
	generated                // $uuid and the like
	fromData                 // a cell of the data file
	fromReply                // part of an earlier response
	fromScript               // what a script has set
)

// piece is fixed text, or a value that is found for each request.
type piece struct {
	origin  origin
	at      input.Position
	name    string // as written between the braces
	text    string
	value   func(*session) string // nil: fixed
	percent bool                  // written {{%name}}
	example string                // one value, where origin is generated
	column  int                   // where origin is fromData
	reply   *capture              // where origin is fromReply

	afterBase bool // only fixed variables come before it, as in {{base}}{{path}}
}

// Variables that refer to others can multiply a small file into a huge request.
const (
	maxPieces  = 1 << 20
	maxNesting = 64
)

// expand splits line at its {{references}}, and replaces each with what it
// stands for.
func (c *compiler) expand(pieces []piece, line input.Line, from origin) ([]piece, error) {
	onlyFixedVariables := len(pieces) == 0
	for rest := line.Text; rest != ""; {
		if c.pieces++; c.pieces > maxPieces {
			return nil, line.Errorf("the file expands to more than %d lines and variables", maxPieces)
		}
		text, name, after, err := cutReference(rest)
		if err != nil {
			return nil, line.Errorf("%w", err)
		}
		if literal, err := strconv.Unquote(name); err == nil && name[0] == '"' {
			text, name = text+literal, ""
		}
		if text != "" {
			if pieces, err = c.appendText(pieces, piece{origin: from, at: line.Position, name: c.innermost(), text: text}); err != nil {
				return nil, err
			}
		}
		rest = after
		if name == "" {
			onlyFixedVariables = false
			continue
		}
		start := len(pieces)
		name, percent := strings.CutPrefix(name, "%")
		if pieces, err = c.resolve(pieces, name, line.Position, len(rest)); err != nil {
			return nil, err
		}
		onlyFixedVariables = onlyFixedVariables && text == ""
		if onlyFixedVariables && start < len(pieces) {
			pieces[start].afterBase = true
		}
		for i := start; i < len(pieces); i++ {
			pieces[i].percent = pieces[i].percent || percent
			onlyFixedVariables = onlyFixedVariables && pieces[i].value == nil
		}
	}
	return pieces, nil
}

func (c *compiler) appendText(pieces []piece, p piece) ([]piece, error) {
	c.size += len(p.text)
	if c.size > input.MaxBytes {
		return nil, p.at.Errorf("the requests add up to more than 256 MiB")
	}
	return append(pieces, p), nil
}

const literalBraces = `to send the braces themselves, write {{"{{"}}`

// cutReference splits text around its first {{name}} or {{"text"}}. Name is empty if there is none.
func cutReference(text string) (before, name, after string, err error) {
	start := strings.Index(text, "{{")
	if start < 0 {
		return text, "", "", nil
	}
	for strings.HasPrefix(text[start+1:], "{{") { // JSON's own brace, as in {{{members}}}
		start++
	}
	if quoted, err := strconv.QuotedPrefix(text[start+2:]); err == nil { // it may hold braces
		if after, closed := strings.CutPrefix(text[start+2+len(quoted):], "}}"); closed {
			return text[:start], quoted, after, nil
		}
	}
	name, after, closed := strings.Cut(text[start+2:], "}}")
	name = strings.TrimSpace(name)
	if !closed || name == "" {
		return "", "", "", errors.New("{{ is not followed by a variable's name and }}; " + literalBraces)
	}
	return text[:start], name, after, nil
}

// resolve appends what name stands for: a --var, else a column of the data, else
// what a script has set, else what a file says. Offset tells a line's references apart.
func (c *compiler) resolve(pieces []piece, name string, at input.Position, offset int) ([]piece, error) {
	p := piece{at: at, name: name}
	text, isGiven := c.Vars[name]
	column, isColumn := c.column(name)
	var err error
	switch {
	case isGiven:
		p.origin, p.text = given, text
		c.useVar(name)
	case isColumn:
		p.origin, p.column = fromData, column
		rows := c.Data.Rows
		p.value = func(s *session) string { return rows[s.row].Cells[column] }
		c.step.usesData = true
	case c.scriptMaySet(name):
		return c.scriptValue(pieces, p)
	case c.isDefined(name):
		return c.expandDefinition(pieces, name, at)
	case strings.HasPrefix(name, "$"):
		err = c.builtin(&p, offset)
	case strings.Contains(name, ".response."):
		reply, failure := c.capture(name)
		p.origin, p.reply, err = fromReply, reply, failure
		p.value = func(s *session) string { return s.captured[reply.slot].text }
	default:
		err = c.undefined(name)
	}
	if err != nil {
		return nil, at.Errorf("{{%s}} %w", name, err)
	}
	return c.appendText(pieces, p)
}

func (c *compiler) isDefined(name string) bool {
	_, inEnvironment := c.setting(name)
	return inEnvironment || c.definitions[name] != nil
}

// expandDefinition uses the environment, or else the nearest definition above
// the request, or else the first one below it.
func (c *compiler) expandDefinition(pieces []piece, name string, at input.Position) ([]piece, error) {
	if slices.Contains(c.expanding, name) {
		return nil, at.Errorf("{{%s}} is defined in terms of itself", name)
	}
	if len(c.expanding) == maxNesting {
		return nil, at.Errorf("variables are nested more than %d deep", maxNesting)
	}
	c.expanding = append(c.expanding, name)
	defer func() { c.expanding = c.expanding[:len(c.expanding)-1] }()

	if setting, ok := c.setting(name); ok {
		c.note(Value{Name: name, Text: setting.Text, Secret: setting.Private})
		return c.expand(pieces, setting.Line, given)
	}
	all := c.definitions[name]
	below, _ := slices.BinarySearchFunc(all, c.step.at.Line, func(d input.Line, line int) int { return cmp.Compare(d.Line, line) })
	line := all[max(0, below-1)]
	c.note(Value{Name: name, Text: line.Text})
	return c.expand(pieces, line, defined)
}

// innermost returns the name of the definition that is being expanded, if any.
func (c *compiler) innermost() string {
	if len(c.expanding) == 0 {
		return ""
	}
	return c.expanding[len(c.expanding)-1]
}

// cutPath splits a name such as user.roles[0] into a variable and a path inside its JSON.
func cutPath(name string) (variable string, path input.JSONPath) {
	if i := strings.IndexAny(name, ".["); i > 0 {
		if path, err := input.ParseJSONPath("$" + name[i:]); err == nil {
			return name[:i], path
		}
	}
	return name, nil
}

func (c *compiler) undefined(name string) error {
	variable, _ := cutPath(name)
	setAt, setLater := c.globals[variable]
	switch {
	case strings.Contains(name, ".request."):
		return errors.New("is not supported; put the value in an @variable that both requests use")
	case setLater:
		return fmt.Errorf("is set by the script at %s, which does not run before this request", setAt)
	case c.step.at.Line == 0:
		return fmt.Errorf("is not defined; add --var %s=… or a --data column; %s", name, literalBraces)
	case c.Env == "" && len(c.environmentNames()) > 0:
		return fmt.Errorf("is not defined; add --var %s=…, or choose one of %q with --env", name, c.environmentNames())
	case c.Data != nil: // its first row is not shown: in a file that lacks the names, it may hold a password
		return fmt.Errorf("is not defined, and %s names no such column; without a row of names, it needs --columns", c.Data.File)
	}
	return fmt.Errorf("is not defined; add @%s = …, --var %[1]s=… or a --data column", name)
}
