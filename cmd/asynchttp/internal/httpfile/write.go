package httpfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// Draft is a request to be written to a file.
type Draft struct {
	Method, URL string
	Header      []input.Field
	Body        []Chunk
	Notes       []string // comments above it: our own words, on one line
	Directives  []string // such as "no-redirect"
}

// Chunk is a stretch of a body: text, or else the content of a file, which
// starts and ends a line.
type Chunk struct{ Text, File string }

// Check reports a draft that no file can hold.
func (d *Draft) Check() error {
	if !input.IsMethod(d.Method) || slices.Contains([]string{"GRAPHQL", "CURL", "IMPORT", "RUN", "GRPC", "WEBSOCKET"}, d.Method) {
		return errors.New("the method is not a method's name")
	}
	for _, field := range d.Header {
		if err := field.Check(); err != nil {
			return err
		}
		if strings.IndexAny(field.Name, "#&") == 0 || strings.EqualFold(field.Name, "X-Request-Type") && strings.EqualFold(field.Value, "GraphQL") {
			return fmt.Errorf("a .http file would not send the header %s", field.Name)
		}
	}
	return cmp.Or(input.CheckURL(d.URL), (&asynchttp.Request{URL: d.URL}).Validate())
}

// Write returns a .http file that sends exactly these requests. Whatever in them
// would be read as syntax, or lost, is written as {{"text"}}.
func Write(drafts []Draft) []byte {
	var out bytes.Buffer
	for i, d := range drafts {
		if i > 0 {
			out.WriteByte('\n')
		}
		out.WriteString("###\n")
		for _, note := range d.Notes {
			fmt.Fprintf(&out, "# %s\n", note)
		}
		for _, directive := range d.Directives {
			fmt.Fprintf(&out, "# @%s\n", directive)
		}
		fmt.Fprintf(&out, "%s %s\n", d.Method, protect(d.URL, unicode.IsSpace))
		var kind mediaType
		for _, field := range d.Header {
			if kind.name == "" && strings.EqualFold(field.Name, "Content-Type") {
				kind = parseMediaType(field.Value)
			}
			fmt.Fprintln(&out, strings.TrimSpace(field.Name+": "+protect(strings.Trim(field.Value, " \t"), nil)))
		}
		if lines := bodyLines(d.Body, kind); len(lines) > 0 {
			fmt.Fprintf(&out, "\n%s\n", strings.Join(lines, "\n"))
		}
	}
	return out.Bytes()
}

// startsLikeSyntax matches the lines that a parser would not take as a body's.
var startsLikeSyntax = regexp.MustCompile(`^(?:#|//|@|>|<(?:[>@\s]|\{%))`)

func bodyLines(body []Chunk, kind mediaType) (lines []string) {
	var special func(rune) bool
	if kind.isForm() { // whose blanks are taken for layout
		special = unicode.IsSpace
	}
	for i, chunk := range body {
		if chunk.File != "" {
			lines = append(lines, "< "+protect(chunk.File, nil))
			continue
		}
		text, last := chunk.Text, i == len(body)-1
		if i > 0 {
			text = strings.TrimPrefix(text, kind.lineEnd())
		}
		if !last || kind.isMultipart() {
			text = strings.TrimSuffix(text, kind.lineEnd())
		}
		split := []string{text}
		if kind.lineEnd() != "" {
			split = strings.Split(text, kind.lineEnd())
		}
		for j, line := range split {
			atEdge := i == 0 && j == 0 || last && j == len(split)-1
			if chunk.Text != "" {
				lines = append(lines, protectLine(line, atEdge, special))
			}
		}
	}
	return lines
}

// protectLine writes a line of a body. At the body's edges a parser also drops blanks.
func protectLine(line string, atEdge bool, special func(rune) bool) string {
	written := protect(line, special)
	trimmed := strings.TrimSpace(written)
	if startsLikeSyntax.MatchString(trimmed) || requestLine.MatchString(trimmed) || input.HasScheme(written) || atEdge && (trimmed != written || line == "") {
		return literal(line)
	}
	return written
}

// protect makes literals of the braces that would start a variable, and of the
// characters that are special or that a file or a terminal would not keep.
func protect(text string, special func(rune) bool) string {
	var out strings.Builder
	for text != "" {
		n := 0
		for n < len(text) {
			r, size := utf8.DecodeRuneInString(text[n:])
			// A single brace is harmless.
			brace := r == '{' && (n > 0 || strings.HasPrefix(text, "{{"))
			if !brace && r != utf8.RuneError && (unicode.IsPrint(r) || r == '\t') && (special == nil || !special(r)) {
				break
			}
			n += size
		}
		if n > 0 {
			out.WriteString(literal(text[:n]))
		} else {
			_, n = utf8.DecodeRuneInString(text)
			out.WriteString(text[:n])
		}
		text = text[n:]
	}
	return out.String()
}

// literal returns {{"text"}}, without the blanks that a form's layout would take.
func literal(text string) string {
	return "{{" + blankBesideSeparator.ReplaceAllStringFunc(strconv.Quote(text), func(match string) string {
		return strings.ReplaceAll(match, " ", `\x20`)
	}) + "}}"
}

var blankBesideSeparator = regexp.MustCompile(` *[=&] *`)
