package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/load"
)

// format is a kind of file of requests.
type format string

const (
	targetsFormat format = "targets" // a list of URLs is the simplest case of it
	jsonFormat    format = "jsonl"
	httpFormat    format = "http"
)

// formats holds each format under its names and extensions.
var formats = map[string]format{
	"urls": targetsFormat, "targets": targetsFormat, "vegeta": targetsFormat,
	"jsonl": jsonFormat, "json": jsonFormat, "ndjson": jsonFormat,
	"http": httpFormat, "rest": httpFormat,
}

func parseFormat(text string) (format, error) {
	if f, ok := formats[strings.ToLower(text)]; ok {
		return f, nil
	}
	return "", errors.New("needs urls, targets, jsonl or http")
}

// requestFlags are the flags that say what to send. Those that may hold secrets
// are parsed late, since an error in parsing a flag repeats its value.
type requestFlags struct {
	method        string
	body          *string
	headers, vars []string
	format        format
	env           string
	only, skip    []string
	data          string
	columns       []string
	dataOnce      bool
}

func (f *requestFlags) register(flags *pflag.FlagSet) {
	method := one(&f.method, "NAME", parseMethod)
	flags.VarP(method, "method", "m", "also -X (default GET, or POST with a body)")
	flags.VarP(method, "request", "X", "")
	flags.Lookup("request").Hidden = true
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "header `FIELD`, as 'Name: value'; repeatable")
	flags.VarP(one(&f.body, "TEXT", func(text string) (*string, error) { return &text, nil }), "body", "b", "the body, or @FILE")
	flags.Var(one(&f.format, "NAME", parseFormat), "format", "urls, targets, jsonl or http (default: by extension)")
	flags.StringArrayVar(&f.vars, "var", nil, "set a {{variable}}: `NAME=VALUE`; repeatable")
	flags.StringVar(&f.env, "env", "", "use this environment of http-client.env.json: `NAME`")
	flags.StringArrayVar(&f.only, "only", nil, "send only this `STEP` of a .http file; repeatable")
	flags.StringArrayVar(&f.skip, "skip", nil, "leave this `STEP` out; repeatable")
	flags.Var(one(&f.data, "FILE", parsePath), "data", "CSV whose columns are {{variables}}")
	flags.Var(one(&f.columns, "A,B", parseColumns), "columns", "name the columns of --data that has no header")
	flags.BoolVar(&f.dataOnce, "data-once", false, "use each row once, and stop when they run out")
}

func parseColumns(text string) ([]string, error) {
	if strings.Trim(text, ", ") == "" {
		return nil, errors.New("needs names, such as user,password")
	}
	return strings.Split(text, ","), nil
}

// source turns the command's arguments into a plan's requests or scenarios.
type source struct {
	requestFlags
	client  *clientFlags
	files   *input.Files
	options httpfile.Options
}

func (s *source) fill(plan *load.Plan, arguments []string) error {
	if err := s.prepare(plan.Shard); err != nil {
		return err
	}
	if err := s.fillFromArguments(plan, arguments); err != nil {
		return err
	}
	return s.options.CheckUsed()
}

// prepare turns the flags into options.
func (s *source) prepare(shard load.Shard) (err error) {
	o := &s.options
	o.Files, o.HTTP2, o.Env, o.Only, o.Skip, o.DataOnce = s.files, s.client.http2, s.env, s.only, s.skip, s.dataOnce
	for _, text := range s.headers {
		field, err := input.ParseField(text)
		if err != nil {
			return fmt.Errorf("-H: %w", err)
		}
		o.Header = append(o.Header, field)
	}
	if s.client.noKeepAlive && !s.client.http2 { // the server closes first, and so spares this side's ports
		o.Header = append(o.Header, input.Field{Name: "Connection", Value: "close"})
	}
	o.Vars = map[string]string{}
	for _, assignment := range s.vars {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok || name == "" {
			return errors.New("--var needs NAME=VALUE")
		}
		o.Vars[name] = value
	}
	o.Data, err = s.readData(shard)
	return err
}

// readData returns the shard's rows, if there is data.
func (s *source) readData(shard load.Shard) (*input.Table, error) {
	if s.data == "" {
		if s.columns != nil || s.dataOnce {
			return nil, errors.New("--columns and --data-once need --data")
		}
		return nil, nil
	}
	text, err := s.files.Text(s.data)
	if err != nil {
		return nil, err
	}
	table, err := input.ReadTable(text, s.columns)
	if err != nil {
		return nil, err
	}
	if len(table.Rows) < shard.Of {
		return nil, fmt.Errorf("%s needs a row for each of %d shards, but has %d", s.data, shard.Of, len(table.Rows))
	}
	table.Rows = load.Share(shard, table.Rows)
	return table, nil
}

// argument is a URL, or else a file with its weight in a mix.
type argument struct {
	url, path string
	weight    int // 0: none given
}

var (
	// bareAddress matches host:port/path, and the hosts that no file is named after.
	bareAddress = regexp.MustCompile(`^(?:[\w.-]+:\d+|\[[\da-fA-F:.]+\](?::\d+)?|localhost)(?:[/?]|$)|^\{\{`)
	weighted    = regexp.MustCompile(`^(.+):([^:/\\]*)$`)
)

func parseArgument(text string) (argument, error) {
	if err := input.Foreign(input.Text{File: "the argument", Content: text + " "}); err != nil {
		return argument{}, err
	}
	if input.HasScheme(text) {
		return argument{url: text}, nil
	}
	_, err := os.Stat(text)
	if text == input.Stdin || err == nil {
		return argument{path: text}, nil
	}
	// "shop.http:3" is never a host and a port, even if the file is missing.
	if match := weighted.FindStringSubmatch(text); match != nil && (formatOf(match[1]) == httpFormat || isFile(match[1])) {
		weight, err := parseCount[int](strings.TrimSuffix(match[2], "%"))
		if err != nil {
			return argument{}, fmt.Errorf("the weight of %s %w", match[1], err)
		}
		return argument{path: match[1], weight: weight}, nil
	}
	if bareAddress.MatchString(text) {
		return argument{url: text}, nil
	}
	name, _, _ := strings.Cut(text, "?")
	name = name[strings.LastIndexByte(name, '@')+1:]
	return argument{}, fmt.Errorf("cannot read %s: %w (a URL starts with http:// or https://)", name, input.WithoutPath(err))
}

// isFile reports whether a path that could be a host's name is a file with an extension.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && filepath.Ext(path) != ""
}

func formatOf(path string) format {
	return formats[strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))]
}

func (s *source) fillFromArguments(plan *load.Plan, texts []string) error {
	var mix []argument
	for _, text := range texts {
		a, err := parseArgument(text)
		switch {
		case err != nil && (len(texts) == 1 || text == "curl" || strings.Contains(text, ".http")): // other words may be parts of a secret
			return err
		case a.path != "" && cmp.Or(s.format, formatOf(a.path)) == httpFormat:
			mix = append(mix, a)
		case len(texts) > 1 || a.weight != 0:
			return errors.New("give one URL or file, or a mix of .http files; quote values that hold spaces, and list several URLs in a file")
		default:
			return s.fillFromList(plan, a)
		}
	}
	return s.fillFromScenarios(plan, mix)
}

// read returns a file of requests, and the name that a result gives it.
func (s *source) read(path string) (text input.Text, name string, err error) {
	if text, err = s.files.Text(path); err != nil {
		return text, "", err
	}
	name = filepath.Base(path)
	if path == input.Stdin {
		name, text.File = "standard input", "stdin"
	}
	return text, name, input.Foreign(text)
}

func (s *source) fillFromScenarios(plan *load.Plan, mix []argument) error {
	if s.method != "" || s.body != nil {
		return errors.New("-m and -b do not apply to a .http file, whose requests have their own")
	}
	var names []string
	for _, a := range mix {
		text, name, err := s.read(a.path)
		if err != nil {
			return err
		}
		if slices.Contains(names, name) {
			return fmt.Errorf("two files of the mix are named %s, so a result could not tell them apart", name)
		}
		scenario, err := httpfile.Compile(text, &s.options)
		if err != nil {
			return err
		}
		names = append(names, name)
		plan.Mix = append(plan.Mix, load.Scenario{Name: name, Weight: a.weight, Run: scenario.Run, Steps: scenario.StepNames()})
		if plan.Rate > 0 || len(plan.Stages) > 0 {
			plan.Users = max(plan.Users, scenario.Users())
		}
	}
	plan.Name = strings.Join(names, " + ")
	if len(mix) == 1 {
		plan.Scenario, plan.Steps, plan.Mix = plan.Mix[0].Run, plan.Mix[0].Steps, nil
	}
	return nil
}
