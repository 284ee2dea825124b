package input

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Target is one request of a list. What it leaves out, the flags supply.
type Target struct {
	At      Position // zero for a URL on the command line
	Method  string   // "": none given
	URL     string
	Version Version
	Header  []Field
	Body    []byte // nil: none given
}

// Targets reads a list of URLs or vegeta's text form, in which a request line
// may be followed by headers and then by "@path" for a body.
func Targets(text Text, files *Files) ([]Target, error) {
	var targets []Target
	open := false // whether headers and a body may still follow
	for line := range text.Lines() {
		entry := strings.TrimSpace(line.Text)
		method, url := CutMethod(entry)
		var err error
		switch {
		case entry == "" || entry[0] == '#':
		case open && entry[0] == '@':
			open = false
			targets[len(targets)-1].Body, err = files.Bytes(line.Locate(strings.TrimSpace(entry[1:])))
		case open && method == "" && targets[len(targets)-1].takesAsHeader(entry):
			err = targets[len(targets)-1].addField(entry)
		default:
			open = true
			url, version := CutVersion(url)
			targets, err = append(targets, Target{At: line.Position, Method: method, URL: url, Version: version}), checkListed(url)
		}
		if err != nil {
			return nil, line.Errorf("%w", err)
		}
	}
	return someTargets(text, targets)
}

// takesAsHeader tells a header of t from the next target. In a list of bare
// URLs, "localhost:8080" is a URL that lacks its scheme.
func (t *Target) takesAsHeader(entry string) bool {
	return !HasScheme(entry) && (t.Method != "" || strings.Contains(entry, ": "))
}

func (t *Target) addField(entry string) error {
	field, err := ParseField(entry)
	t.Header = append(t.Header, field)
	return cmp.Or(err, checkNoVariable(field.Value, "{{$"))
}

func checkListed(url string) error { return cmp.Or(checkNoVariable(url, "{{"), CheckURL(url)) }

// checkNoVariable keeps what was meant as a variable from being sent with its braces.
func checkNoVariable(text, opening string) error {
	if strings.Contains(text, opening) {
		return errors.New("only .http files, -H and -b have variables; use --format http")
	}
	return nil
}

// JSONTargets reads vegeta's JSON form: an object for each request, with its
// body in base64. The objects follow one another, or fill an array.
func JSONTargets(text Text) ([]Target, error) {
	text = text.WithLF()
	decoder, lines := json.NewDecoder(strings.NewReader(text.Content)), text.Counter()
	inArray := strings.HasPrefix(strings.TrimSpace(text.Content), "[")
	if inArray {
		if err := text.CheckJSON(); err != nil {
			return nil, err
		}
		_, _ = decoder.Token() // the bracket
	}
	var targets []Target
	for !inArray || decoder.More() {
		rest := strings.TrimLeft(text.Content[decoder.InputOffset():], ", \t\n")
		if rest == "" {
			break
		}
		start := len(text.Content) - len(rest)
		at := lines.At(start)
		target, err := jsonTarget(decoder)
		if err == nil {
			err = checkKeys(gjson.Parse(text.Content[start:decoder.InputOffset()]), target)
		}
		if err != nil {
			return nil, at.Errorf("%w", err)
		}
		target.At = at
		targets = append(targets, target)
	}
	return someTargets(text, targets)
}

func jsonTarget(decoder *json.Decoder) (Target, error) {
	var object struct {
		Method, URL string
		Header      map[string][]string
		Body        []byte
	}
	if err := decoder.Decode(&object); err != nil {
		return Target{}, explainJSON(err)
	}
	if !IsMethod(cmp.Or(object.Method, "GET")) {
		return Target{}, errors.New(`"method" is not a method's name`)
	}
	target := Target{Method: strings.ToUpper(object.Method), URL: object.URL, Body: object.Body}
	for _, name := range slices.Sorted(maps.Keys(object.Header)) {
		for _, value := range object.Header[name] {
			field := Field{name, value}
			if err := cmp.Or(field.Check(), checkNoVariable(value, "{{$")); err != nil {
				return Target{}, err
			}
			target.Header = append(target.Header, field)
		}
	}
	return target, nil
}

var targetKeys = []string{"method", "url", "header", "body"}

// checkKeys lets a target have keys of its author's own, but none that was meant
// to be sent. It then checks the URL, which such a key may explain the lack of.
func checkKeys(object gjson.Result, target Target) error {
	for key := range object.ForEach {
		name := strings.ToLower(key.Str)
		if slices.Contains(targetKeys, name) {
			continue
		}
		meant := Misspelt(name, targetKeys...)
		if target.Body == nil && slices.Contains([]string{"data", "json", "payload"}, name) {
			meant = "body"
		}
		if meant != "" {
			return fmt.Errorf("%q would not be sent; the key is %q", key.Str, meant)
		}
	}
	return checkListed(target.URL)
}

func explainJSON(err error) error {
	const shape = `a target is {"method": "POST", "url": "…", "header": {"Name": ["value"]}, "body": "base64"}`
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s; %s", strings.ToLower(cmp.Or(mismatch.Field, "a target")), mismatch.Value, shape)
	}
	return fmt.Errorf("%s; %s", strings.TrimPrefix(err.Error(), "json: "), shape)
}

func someTargets(text Text, targets []Target) ([]Target, error) {
	if len(targets) == 0 {
		return nil, fmt.Errorf("%s holds no requests", text.File)
	}
	return targets, nil
}
