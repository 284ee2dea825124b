package input

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// JSONPath leads to one value in a JSON document, by names and indexes.
type JSONPath []string

var selectorSyntax = regexp.MustCompile(`^(?:\.?\[(\d+)\]|\.?\['([^'\\]*)'\]|\.?\["([^"\\]*)"\]|\.([^\s.\[\]*()?/]+))`)

// ParseJSONPath reads a path such as $.items[0]['unit price']. VS Code lets the
// leading "$." be left out.
func ParseJSONPath(text string) (JSONPath, error) {
	rest, rooted := strings.CutPrefix(text, "$")
	if !rooted {
		rest = "." + text
	}
	path := JSONPath{}
	for rest != "" {
		match := selectorSyntax.FindStringSubmatch(rest)
		if match == nil {
			return nil, errors.New("is not supported: a path is JSONPath of names and indexes, as in $.items[0].id; a script's jsonPath can do more")
		}
		path, rest = append(path, strings.Join(match[1:], "")), rest[len(match[0]):]
	}
	return path, nil
}

// Find returns the value at the path in a valid document: a string's content,
// or any other value's JSON.
func (path JSONPath) Find(document string) (string, bool) {
	value := gjson.Parse(strings.TrimSpace(document))
	for _, name := range path {
		if value.Type != gjson.JSON {
			return "", false
		}
		value = value.Get(gjson.Escape(name))
	}
	if value.Type == gjson.String {
		return value.Str, true
	}
	return value.Raw, value.Exists()
}

// maxDepth is encoding/json's limit on nesting.
const maxDepth = 10_000

// IsJSON reports whether a document is valid. gjson checks it several times
// faster than encoding/json, but would follow any nesting until the stack ran out.
func IsJSON(document string) bool {
	if strings.Count(document, "[")+strings.Count(document, "{") <= maxDepth {
		return gjson.Valid(document)
	}
	return json.Valid([]byte(document))
}

// CheckJSON reports, with its line, what keeps the text from being one JSON value.
func (t Text) CheckJSON() error {
	if json.Valid([]byte(t.Content)) {
		return nil
	}
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(t.Content), new(struct{})))
	return t.At(max(int(syntax.Offset)-1, 0)).Errorf("the JSON is malformed: %w", syntax)
}
