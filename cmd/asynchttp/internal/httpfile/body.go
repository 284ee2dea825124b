package httpfile

import (
	"mime"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// include matches "< path", which sends a file as it is, and "<@ path", which
// fills in its variables. An encoding may follow the @.
var include = regexp.MustCompile(`^<(@\S*)?\s+(.+)$`)

func (c *compiler) compileBody(r *request) error {
	if r.graphQL {
		return c.compileGraphQL(r)
	}
	if len(r.body) == 0 {
		return nil
	}
	kind := c.contentType()
	pieces, err := c.expandBody(r.body, kind)
	if err != nil {
		return err
	}
	where := kind.place(pieces)
	if len(pieces) == 1 && pieces[0].origin == fromScript { // the script has made the whole body
		where = plainPlace{verbatim}
	}
	c.step.body, err = c.assemble(pieces, where)
	return err
}

func (c *compiler) expandBody(lines []input.Line, kind mediaType) (pieces []piece, err error) {
	for i, line := range lines {
		if i > 0 && kind.lineEnd() != "" {
			pieces = append(pieces, piece{text: kind.lineEnd()})
		}
		if kind.isForm() {
			line.Text = tightenForm(line.Text)
		}
		if match := include.FindStringSubmatch(strings.TrimSpace(line.Text)); match != nil {
			pieces, err = c.include(pieces, line.Position, match[1], match[2])
		} else {
			pieces, err = c.expand(pieces, line, written)
		}
		if err != nil {
			return nil, err
		}
	}
	if kind.isMultipart() {
		pieces = append(pieces, piece{text: kind.lineEnd()})
	}
	return pieces, nil
}

func (c *compiler) contentType() mediaType {
	i := slices.IndexFunc(c.step.header, func(f fieldTemplate) bool { return strings.EqualFold(f.name, "Content-Type") })
	if i < 0 {
		return mediaType{}
	}
	return parseMediaType(c.step.header[i].value.sample())
}

var formSpacing = regexp.MustCompile(`\s*([=&])\s*`)

// tightenForm removes the blanks that JetBrains lays a form out with, as in "id = 7 &".
func tightenForm(line string) string {
	if strings.HasPrefix(line, "<") {
		return line
	}
	return formSpacing.ReplaceAllString(strings.TrimSpace(line), "$1")
}

func (c *compiler) include(pieces []piece, at input.Position, mode, path string) ([]piece, error) {
	if !slices.Contains([]string{"", "@", "@utf8", "@utf-8"}, strings.ToLower(mode)) {
		return nil, at.Errorf("the encoding in <%s is not supported; save the file as UTF-8 and write <@", mode)
	}
	name, err := c.expand(nil, input.Line{Position: at, Text: path}, written)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(name, func(p piece) bool { return p.value != nil }) {
		return nil, at.Errorf("a file's name cannot change from request to request")
	}
	path = at.Locate(fixedText(name))
	if mode == "" {
		content, err := c.Files.Bytes(path)
		if err != nil {
			return nil, at.Errorf("%w", err)
		}
		if !c.fromJetBrains || !c.usesKnownVariable(content) {
			return c.appendText(pieces, piece{at: at, text: string(content)})
		}
	}
	text, err := c.Files.Text(path)
	if err != nil {
		return nil, at.Errorf("%w", err)
	}
	at = input.Position{File: path}
	for line := range strings.Lines(text.Content) { // with their endings, which are part of the body
		at.Line++
		if pieces, err = c.expand(pieces, input.Line{Position: at, Text: line}, written); err != nil {
			return nil, err
		}
	}
	return pieces, nil
}

var reference = regexp.MustCompile(`\{\{\s*([^{}\n]+?)\s*\}\}`)

// usesKnownVariable reports whether content is text that JetBrains' client would
// fill in. Unlike VS Code's, it does so after a plain <.
func (c *compiler) usesKnownVariable(content []byte) bool {
	return utf8.Valid(content) && slices.ContainsFunc(reference.FindAllSubmatch(content, -1), func(match [][]byte) bool {
		return c.isKnown(string(match[1]))
	})
}

// isKnown reports whether a name is that of a variable, rather than some other template's.
func (c *compiler) isKnown(name string) bool {
	_, isGiven := c.Vars[name]
	_, isColumn := c.column(name)
	return isGiven || isColumn || c.isDefined(name) || c.scriptMaySet(name) || isBuiltin(name)
}

// mediaType is a body's Content-Type, which decides its syntax.
type mediaType struct{ name, boundary string }

func parseMediaType(text string) mediaType {
	name, _, _ := strings.Cut(text, ";")
	_, parameters, _ := mime.ParseMediaType(text)
	return mediaType{strings.ToLower(strings.TrimSpace(name)), parameters["boundary"]}
}

func (t mediaType) isForm() bool      { return t.name == "application/x-www-form-urlencoded" }
func (t mediaType) isMultipart() bool { return strings.HasPrefix(t.name, "multipart/") }

// lineEnd returns what joins the lines of a body.
func (t mediaType) lineEnd() string {
	switch {
	case t.isForm():
		return ""
	case t.isMultipart():
		return "\r\n"
	}
	return "\n"
}

// place returns the syntax of a body. One that looks like JSON and has no type is JSON.
func (t mediaType) place(body []piece) place {
	switch {
	case t.isForm():
		return new(formPlace)
	case t.isMultipart():
		return &multipartPlace{boundary: t.boundary}
	case strings.Contains(t.name, "json"), t.name == "" && strings.IndexAny(strings.TrimSpace(fixedText(body)), "{[") == 0:
		return new(jsonPlace)
	case strings.HasSuffix(t.name, "xml"):
		return plainPlace{xmlText}
	}
	return plainPlace{verbatim}
}
