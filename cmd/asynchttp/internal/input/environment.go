package input

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

// The files of JetBrains' environments. The private one overrides the other.
const (
	publicEnvironments  = "http-client.env.json"
	privateEnvironments = "http-client.private.env.json"
	sharedEnvironment   = "$shared"
)

// Setting is a variable of an environment.
type Setting struct {
	Line         // a string's content, or any other value's JSON
	Private bool // it is from the private file
}

// Environments holds variables by the environment's name, then by their own.
type Environments map[string]map[string]Setting

// ReadEnvironments reads the environment files that lie beside a .http file, if any.
func ReadEnvironments(files *Files, httpFile string) (Environments, error) {
	all := Environments{}
	for _, name := range []string{publicEnvironments, privateEnvironments} {
		text, err := files.Text(Position{File: httpFile}.Locate(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = all.add(text, name == privateEnvironments)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (e Environments) add(text Text, private bool) error {
	text.Content = string(pretty.Spec([]byte(lineEnds.Replace(text.Content)))) // the editors allow comments and last commas
	if strings.TrimSpace(text.Content) == "" {
		return nil
	}
	if err := text.CheckJSON(); err != nil {
		return err
	}
	root, lines := gjson.Parse(text.Content), text.Counter()
	for name, variables := range root.ForEach {
		if name.Str == "$schema" {
			continue
		}
		if !root.IsObject() || !variables.IsObject() {
			return lines.At(variables.Index).Errorf(`expected environments, as in {"dev": {"host": "localhost:8080"}}`)
		}
		if e[name.Str] == nil {
			e[name.Str] = map[string]Setting{}
		}
		for key, value := range variables.ForEach {
			content, _ := JSONPath{}.Find(value.Raw)
			e[name.Str][key.Str] = Setting{Line{lines.At(value.Index), content}, private}
		}
	}
	return nil
}

// Names lists the environments that can be chosen.
func (e Environments) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e)), func(name string) bool { return name == sharedEnvironment })
}

// Choose returns an environment's variables, and the shared ones that it lacks.
func (e Environments) Choose(name string) (map[string]Setting, error) {
	if len(e) == 0 {
		return nil, fmt.Errorf("there is no environment in a %s or %s beside the file", publicEnvironments, privateEnvironments)
	}
	if e[name] == nil {
		return nil, fmt.Errorf("there is no such environment; the environments are %q", e.Names())
	}
	chosen := map[string]Setting{}
	maps.Copy(chosen, e[sharedEnvironment])
	maps.Copy(chosen, e[name])
	return chosen, nil
}

// assignment matches an entry of a .env file, or a line without one. A value in
// quotes may span lines.
var assignment = regexp.MustCompile(`^[ \t]*(?:#.*|` +
	`(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*?(?:"((?:\\.|[^"\\])*)"|'([^']*)'||([^"'\s].*?))(?:[ \t]+#.*)?` +
	`)?[ \t]*(?:\n|$)`)

var dotenvEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`)

// ReadDotenv reads a .env file. A $ in a value is only a dollar sign, as it is
// in the editors: libraries that expand it would change passwords.
func ReadDotenv(text Text) (map[string]string, error) {
	text.Content = lineEnds.Replace(text.Content)
	values := map[string]string{}
	for offset := 0; offset < len(text.Content); {
		match := assignment.FindStringSubmatch(text.Content[offset:])
		if match == nil {
			return nil, text.At(offset).Errorf("expected NAME=value, with any quotes closed")
		}
		if match[1] != "" {
			values[match[1]] = dotenvEscapes.Replace(match[2]) + match[3] + match[4]
		}
		offset += len(match[0])
	}
	return values, nil
}
