package httpfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

var (
	operation = regexp.MustCompile(`(?m)^\s*(?:query|mutation|subscription)\s+(\w+)`)
	// notSyntax matches the strings and comments of GraphQL, whose braces do not count.
	notSyntax = regexp.MustCompile(`"(?:\\.|[^"\\])*"|#.*`)
)

// compileGraphQL makes a JSON body of a query, and of the variables that may follow it.
func (c *compiler) compileGraphQL(r *request) (err error) {
	if len(r.body) == 0 {
		return r.url.Errorf("a GraphQL request needs a query, after a blank line")
	}
	var parts [2]template
	for i, lines := range splitGraphQL(r.body) {
		pieces, err := c.expandBody(lines, mediaType{})
		if err != nil {
			return err
		}
		if parts[i], err = c.assemble(pieces, new(jsonPlace)); err != nil { // GraphQL writes its values as JSON does
			return err
		}
	}
	query, variables := parts[0], parts[1]

	body := template{tail: `{"query":"`}
	body.append(query, jsonString)
	body.tail += `"`
	if match := operation.FindStringSubmatch(query.sample()); match != nil && len(query.holes) == 0 {
		body.tail += `,"operationName":"` + match[1] + `"`
	}
	if variables.sample() != "" {
		body.tail += `,"variables":`
		body.append(variables, verbatim)
	}
	body.tail += "}"
	c.step.body = body

	c.step.header = slices.DeleteFunc(c.step.header, func(f fieldTemplate) bool {
		return strings.EqualFold(f.name, "Content-Type") && !strings.Contains(strings.ToLower(f.value.sample()), "json")
	})
	if c.contentType().name == "" {
		c.step.header = append(c.step.header, fieldTemplate{name: "Content-Type", value: template{tail: "application/json"}})
	}
	return nil
}

// splitGraphQL returns the lines of the query, and those of its variables. These
// start at the first brace that opens a line after a whole definition.
func splitGraphQL(lines []input.Line) [2][]input.Line {
	depth, end := 0, 0 // end is just past the last definition
	for i, line := range lines {
		text := strings.TrimSpace(notSyntax.ReplaceAllString(line.Text, `""`))
		if end > 0 && strings.HasPrefix(text, "{") && !slices.ContainsFunc(lines[end:i], func(l input.Line) bool { return !isBlank(l) }) {
			return [2][]input.Line{lines[:end], lines[i:]}
		}
		depth += strings.Count(text, "{") - strings.Count(text, "}")
		if depth == 0 && (strings.HasSuffix(strings.TrimRight(text, `" `), "}") || include.MatchString(text)) {
			end = i + 1
		}
	}
	return [2][]input.Line{lines}
}

// append adds another template to the end of t, and passes all that it yields through outer.
func (t *template) append(other template, outer escape) {
	fixed := func(text string) string {
		escaped, _ := outer(nil, text)
		return string(escaped)
	}
	for _, h := range other.holes {
		inner := h.escape
		h.before, t.tail = t.tail+fixed(h.before), ""
		h.escape = func(dst []byte, value string) ([]byte, error) {
			once, err := inner(nil, value)
			if err != nil {
				return dst, err
			}
			return outer(dst, string(once))
		}
		t.holes = append(t.holes, h)
	}
	t.tail += fixed(other.tail)
}
