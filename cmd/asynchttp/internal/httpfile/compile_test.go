package httpfile

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/load"
)

func compile(source string, options Options) (*Scenario, error) {
	options.Files = new(input.Files)
	scenario, err := Compile(input.Text{File: "f.http", Content: source}, &options)
	if err != nil {
		return nil, err
	}
	return scenario, options.CheckUsed()
}

// withCell returns options whose data has one column, v, and one row.
func withCell(value string) Options {
	return Options{Data: &input.Table{File: "d.csv", Columns: []string{"v"}, Rows: []input.Row{{Line: 2, Cells: []string{value}}}}}
}

// play returns the requests of one iteration, each of which gets the same reply.
func play(source string, options Options, reply asynchttp.Response) ([]load.Step, error) {
	scenario, err := compile(source, options)
	if err != nil {
		return nil, err
	}
	s := scenario.newSession()
	var sent []load.Step
	for _, step := range scenario.steps {
		filled, err := s.fill(step)
		if err != nil {
			return nil, err
		}
		sent, s.body, reply.URL = append(sent, filled), nil, filled.Request.URL
		if err := s.capture(step, &reply); err != nil {
			return nil, err
		}
	}
	return sent, nil
}

// transcript returns play's requests as text, or its error.
func transcript(source string, options Options, reply asynchttp.Response) string {
	sent, err := play(source, options, reply)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, step := range sent {
		line := step.Request.Method + " " + step.Request.URL
		for name, value := range step.Request.Header.All() {
			line += " [" + name + ": " + value + "]"
		}
		if step.Request.Body != nil {
			line += " " + string(step.Request.Body)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " | ")
}

var cannedReply = asynchttp.Response{
	Header: asynchttp.NewHeader("X-Token", "h1", "Location", "/orders/7?full=1", "Link", "//elsewhere.test/"),
	Body:   []byte(`{"token": "t\u00e9", "items": [{"id": 1}, {"id": 2, "unit price": 2.50, "tags": ["x"]}]}`),
}

const first = "# @name a\nhttp://h/\n###\n"

// editorFiles holds what each file sends.
var editorFiles = map[string]string{
	"h:8080/a": "GET http://h:8080/a",
	"post https://h/a HTTP/1.1\nA:1\n\n\nx\n\n y \n\n":                                            "POST https://h/a [A: 1] x\n\n y",
	"GET /a\nHost: {{h}}\n###\n@h = h:443":                                                        "GET http://h:443/a [Host: h:443]",
	"GET /a\nHost: h:443":                                                                         "GET https://h:443/a [Host: h:443]",
	"GET http://h/a\n?x=1\n# &no=1\n  &y=2 HTTP/1.1\n  A: 1":                                      "GET http://h/a?x=1&y=2 [A: 1]",
	"GET http://h\n  /a\n  /b?\n  x=1:2&\n  y=2":                                                  "GET http://h/a/b?x=1:2&y=2",
	"// c\n# @no-log\n# @old = 1\nhttp://h/a\n\n<> 1.json\n####\n###\nhttp://h/b\n###":            "GET http://h/a | GET http://h/b",
	"@u = {{s}}://{{ h }}\n@s=https\n@h = h\n{{u}}/a":                                             "GET https://h/a",
	"@n = 1\nPUT h/{{n}}\n\nx\n\n@n = 2\n###\nh/{{n}}":                                            "PUT http://h/1 x | GET http://h/2",
	"@n = A & B\nh/{{%n}}":                                                                        "GET http://h/A%20%26%20B",
	"h/?k={{$processEnv KEY}}&{{$env.KEY}}":                                                       "GET http://h/?k=a%3Db&a=b",
	"h/\nAuthorization: Basic user pass word":                                                     "GET http://h/ [Authorization: Basic dXNlcjpwYXNzIHdvcmQ=]",
	"@u = user\nh/\nAuthorization: Basic {{u}}:pass word":                                         "GET http://h/ [Authorization: Basic dXNlcjpwYXNzIHdvcmQ=]",
	"@u = J D\nh/\nAuthorization: Basic {{u}}:p\nAuthorization: Basic {{u}} p":                    "GET http://h/ [Authorization: Basic SiBEOnA=] [Authorization: Basic SiBEOnA=]",
	"@c = u:p\nh/\nAuthorization: Basic {{c}}":                                                    "GET http://h/ [Authorization: Basic dTpw]",
	"h/\nAuthorization: Basic dTpw\nContent-Length: 9":                                            "GET http://h/ [Authorization: Basic dTpw]",
	"POST h/\nContent-Type: application/x-www-form-urlencoded\n\na = 1 &\nb=2\n  &c=3":            "POST http://h/ [Content-Type: application/x-www-form-urlencoded] a=1&b=2&c=3",
	"POST h/\n\n<a>\n// note\n</a>":                                                               "POST http://h/ <a>\n</a>",
	"POST h/\n\n< ./my body.txt":                                                                  "POST http://h/ {{n}}\r\n",
	"@n = 5\nPOST h/\n\n<@ my body.txt":                                                           "POST http://h/ 5\r\n",
	"POST h/\nContent-Type: multipart/form-data; boundary=b\n\n--b\nA: 1\n\n< my body.txt\n--b--": "POST http://h/ [Content-Type: multipart/form-data; boundary=b] --b\r\nA: 1\r\n\r\n{{n}}\r\n\r\n--b--\r\n",
	"@m = \"a\": 1\n@q = \"\n@e = \\n\nPOST h/\n\n{{{m}}, \"b\": {\"c\": \"{{q}}{{e}}\"}}":        `POST http://h/ {"a": 1, "b": {"c": "\"\n"}}`,

	"// @name = a\nhttp://h/\n###\n@t = {{a.response.body.$.token}}\nh/\nA: {{t}} {{a.response.headers.x-token}}": "GET http://h/ | GET http://h/ [A: té h1]",
	first + "h/{{a.response.body.items[1].id}}/{{a.response.body.$.items[1]['unit price']}}":                      "GET http://h/ | GET http://h/2/2.50",
	first + "PUT h/\n\n[{{a.response.body.$.items[1].tags}}, {{a.response.body.$.token}}]":                        `GET http://h/ | PUT http://h/ [["x"], "té"]`,
	first + "PUT h/\n\n{{a.response.body.*}}":                                                                     "GET http://h/ | PUT http://h/ " + string(cannedReply.Body),
	first + "{{a.response.headers.Location}}":                                                                     "GET http://h/ | GET http://h/orders/7?full=1",
	first + "http://g{{a.response.headers.Location}}":                                                             "GET http://h/ | GET http://g/orders/7?full=1",
	"### a\nh/\nAccept-Encoding: gzip\n###\nh/{{a.response.body.$.items[0].id}}":                                  "GET http://h/ [Accept-Encoding: gzip] | GET http://h/1",

	"# @author bob\n// @since 2.0\n# @date 2024\n# @note\nh/\n\n# @todo more\n>> out.json": "GET http://h/",
	"PUT h/{{\"{{\"}}\n\n{{\"###\"}} {{{\"{{a}}\\r\"}}":                                    "PUT http://h/{{ ### {{{a}}\r",

	"GRAPHQL h/\n\nquery A($id: ID) {\n  a(s: \"}\")\n}\n\n{\"id\": 1}":                                             `POST http://h/ [Content-Type: application/json] {"query":"query A($id: ID) {\n  a(s: \"}\")\n}","operationName":"A","variables":{"id": 1}}`,
	"POST h/\nX-REQUEST-TYPE: GraphQL\nContent-Type: application/graphql\n\nquery\n{ a }\n\nfragment F on T\n{ b }": `POST http://h/ [Content-Type: application/json] {"query":"query\n{ a }\n\nfragment F on T\n{ b }"}`,
	first + "GRAPHQL h/\n\n{ a(s: \"{{a.response.body.$.items[1].tags}}\") }\n{\"t\": {{a.response.body.$.token}}}": `GET http://h/ | POST http://h/ [Content-Type: application/json] {"query":"{ a(s: \"[\\\"x\\\"]\") }","variables":{"t": "té"}}`,
}

func TestFilesSendWhatTheEditorsSend(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("KEY", "a=b")
	if err := os.WriteFile("my body.txt", []byte("{{n}}\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for source, want := range editorFiles {
		for _, spelling := range []string{source, "\n" + strings.ReplaceAll(source, "\n", "\r\n") + "\r\n"} {
			if got := transcript(spelling, Options{}, cannedReply); got != want {
				t.Errorf("%q\n got %q\nwant %q", spelling, got, want)
			}
		}
	}
}

func TestWhatCannotRunIsAnErrorWithItsLine(t *testing.T) {
	laughs := "h/{{v0}}\n###\n@v40 =\n"
	for i := range 40 {
		laughs += fmt.Sprintf("@v%d = {{v%d}}{{v%[2]d}}\n", i, i+1)
	}
	for source, want := range map[string]string{
		"# nothing":                                  " holds no requests",
		"# @once\nh/":                                ": every request is @once",
		"h/\n\n> {% client.log(1)":                   ":3: the script has no closing %}",
		"h/\n> {%\n\nlet a = ;\n%}":                  ":4: SyntaxError",
		"h/\n> {% '%}' %}":                           ":2: %} ends a script",
		"h/\n> handler.js":                           ":2: cannot read handler.js",
		"> {%\n%}\nh/":                               ":1: a script with < belongs",
		"h/\n\n< {% %}\nh/":                          ":3: a script with < belongs",
		"< {% %}\n###\nh/":                           ":1: no request follows this script",
		"h/\n> {% %}\nGET h/b":                       ":3: a response handler ends its request",
		"h/{{t}}\n> {% client.global.set('t', 1) %}": ":1: {{t}} is set by the script at f.http:2, which does not run before",
		"< {% request.variables.set('t', 1) %}\nh/\n###\nh/{{t}}": ":4: {{t}} is not defined",
		"curl -H 'A: secret' http://h/":                           ":1: this is a curl command",
		"GRAPHQL http://h/":                                       ":1: a GraphQL request needs a query",
		"WEBSOCKET ws://h/":                                       ":1: websocket is not supported",
		"h/{{$dotenv KEY}}":                                       ":1: {{$dotenv KEY}} needs a .env file",
		"# @ocne a\nh/":                                           ":1: @ocne is not a directive; did you mean @once?",
		"# @noRedirect\nh/":                                       ":1: @noRedirect is not a directive; did you mean @no-redirect?",
		"# @disabled\nh/":                                         ":1: @disabled is not supported",
		"GET":                                                     `:1: expected "METHOD URL"`,
		"@token secret":                                           `:1: expected "METHOD URL"`,
		"GET h/ HTTP/2":                                           ":1: the request asks for HTTP/2",
		"GET h/a // the list":                                     ":1: a comment needs a line",
		"@b = h/api # local\n{{b}}/a":                             ":2: a comment needs a line",
		"POST h/\nTransfer-Encoding: chunked\n\nx":                ":1: invalid request: Transfer-Encoding",
		"http://h{{$uuid}}":                                       ":1: {{$uuid}} follows the host",
		"h/\n\n# @name b\n###\nh/":                                ":3: @name belongs between",
		"h/\n\n# @once\n###\nh/":                                  ":3: @once belongs between",
		"GET /a?secret":                                           ":1: the URL has no host",
		"GET h/\nGET http://h/?secret":                            ":2: a line of ###",
		"GET h/\n\nGET http://h/":                                 ":3: a line of ###",
		"POST h/\n{\"a\": \"secret\"}":                            ":2: a header is written",
		"h/\nAuthorization: Digest user secret":                   ":2: this kind of authorization",
		"h/\nA: {{nope}}":                                         ":2: {{nope}} is not defined",
		"@a = {{b}}\n@b = {{a}}\nh/{{a}}":                         ":2: {{a}} is defined in terms of itself",
		"h/{{%}}":                                                 ":1: {{}} is not defined",
		"h/{{a":                                                   ":1: {{ is not followed",
		"h/{{$aadToken}}":                                         ":1: {{$aadToken}} is not supported",
		"h/{{$randomInt 5 5}}":                                    ":1: {{$randomInt 5 5}} needs",
		"h/{{$timestamp 1 eon}}":                                  ":1: {{$timestamp 1 eon}} needs",
		"h/{{$env.ASYNCHTTP_UNSET}}":                              ":1: {{$env.ASYNCHTTP_UNSET}} is not set",
		"# @name a\nh/{{a.response.body.$.id}}":                   ":2: {{a.response.body.$.id}} needs an earlier request",
		first + "h/{{a.response.body.$..id}}":                     ":4: {{a.response.body.$..id}} is not supported",
		first + "h/{{a.response.body.//id}}":                      ":4: {{a.response.body.//id}} is not supported",
		first + "h/{{a.request.body.$.id}}":                       ":4: {{a.request.body.$.id}} is not supported",
		first + "http://{{a.response.body.$.h}}/":                 ":4: {{a.response.body.$.h}} would let a response choose the host",
		first + first:                                             ":5: the request at line 2",
		"# @exepct 200\nh/":                                       ":1: @exepct is not a directive; did you mean @expect?",
		"# @expect fine\nh/":                                      ":1: @expect needs",
		"# @think long\nh/":                                       ":1: @think needs",
		"h/\n###\n# @think 1s\n###\nh/":                           ":3: no request follows",
		"POST h/\n\n< missing.json":                               ":3: cannot read missing.json",
		"POST h/\n\n<@latin1 a.json":                              ":3: the encoding",
		"POST h/\n\n< {{$uuid}}.json":                             ":3: a file's name cannot change",
		laughs:                                                    ":43: the file expands",
	} {
		_, err := compile(source, Options{})
		if err == nil || !strings.HasPrefix(err.Error(), "f.http"+want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.80q\n got %v\nwant %s", source, err, want)
		}
	}
}

func TestDirectivesAndNamesReachTheSteps(t *testing.T) {
	scenario, err := compile(`### ignored
# @name login
// @once
# @expect 201, 3xx
# @timeout 500 ms
POST http://user:secret@h/login
### List the items ###
# @no-cookie-jar
h/items
# @think 1.5-3s
###
http://user:secret@h/items/{{$uuid}}?key=secret
###
h/items/{{$uuid}}
### Search /items?page=1
h/items
### Search /items?page=2
h/items`, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(scenario.StepNames(), "|"); got != "login|List the items|GET /items/{{$uuid}}|GET /items/{{$uuid}} #4|Search /items|Search /items #6" {
		t.Error(got)
	}
	if s := scenario.steps[0]; !s.once || len(s.Expect) != 101 || s.Expect[100] != 399 || s.Request.Timeouts.Total != time.Second/2 {
		t.Errorf("%+v", s)
	}
	if s := scenario.steps[1]; s.once || s.think != (pause{1500 * time.Millisecond, 3 * time.Second}) || s.Request.Policy.Jar != asynchttp.NoCookies {
		t.Errorf("%+v", s)
	}
}

func TestFlagsComeBeforeDataAndDataBeforeTheFile(t *testing.T) {
	options := withCell("cell")
	options.Data.Columns, options.Data.Rows[0].Cells = []string{"V", "w"}, []string{"cell", "cell"}
	options.Vars = map[string]string{"w": `"flag"`, "base": "https://g/api"}
	options.Header = []input.Field{{Name: "a", Value: "{{w}}"}}
	got := transcript("@v = file\n@w = file\nPUT {{base}}/{{v}}\nA: {{unset}}\n\n[\"{{w}}\", {{w}}]", options, cannedReply)
	if want := `PUT https://g/api/cell [a: "flag"] ["\"flag\"", "flag"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFlagThatNothingUsesIsRefused(t *testing.T) {
	const source = "@baseUrl = http://h\n@old = {{spare}}\n### a\n{{baseUrl}}/\n### b\n{{baseUrl}}/{{id}}"
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Vars: map[string]string{"id": "1", "baseURL": "secret"}}, "--var baseURL is not used by any request; did you mean baseUrl?"},
		{Options{Vars: map[string]string{"id": "1", "spare": "secret"}}, "--var spare is not used by any request, as {{spare}} would use it"},
		{Options{Vars: map[string]string{"id": "1"}, Skip: []string{"c"}}, `--only and --skip: no step is named "c"; the steps are ["a" "b"]`},
		{Options{Only: []string{"c"}}, `--only and --skip: no step is named "c"; the steps are ["a" "b"]`},
		{Options{Only: []string{"a"}, Skip: []string{"a"}}, "f.http: --only and --skip leave no request"},
		{Options{Vars: map[string]string{"id": "1"}, Skip: []string{"b"}}, "GET http://h/"},
		{Options{Vars: map[string]string{"id": "1"}, Only: []string{"b"}}, "GET http://h/1"},
	} {
		if got := transcript(source, c.options, cannedReply); got != c.want {
			t.Errorf("%+v\n got %s\nwant %s", c.options, got, c.want)
		}
	}
}

func TestAStepThatIsLeftOutNeedNotBeOneThatCouldRun(t *testing.T) {
	skip := Options{Skip: []string{"a"}}
	if got := transcript("### a\nWEBSOCKET ws://{{unset}}\n###\nh/", skip, cannedReply); got != "GET http://h/" {
		t.Error(got)
	}
	if got := transcript(first+"h/{{a.response.body.$.token}}", skip, cannedReply); !strings.HasSuffix(got, "needs the request a, which --only or --skip leaves out") {
		t.Error(got)
	}
}

func TestGeneratedValuesHaveTheirShape(t *testing.T) {
	for reference, shape := range map[string]string{
		"$guid":                    `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`,
		"$randomInt":               `\d{1,3}`,
		"$randomInt -2 1":          `-2|-1|0`,
		"$random.integer(7, 9)":    `7|8`,
		"$random.float(1.5, 1.6)":  `1\.5\d*`,
		"$random.hexadecimal(3)":   `[0-9a-f]{3}`,
		"$random.alphanumeric(40)": `\w{40}`,
		"$random.email":            `[a-z]+@example\.com`,
		"$timestamp":               `\d{10}`,
		"$timestamp 400 y":         `\d{11}`,
		"$isoTimestamp":            `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z`,
		"$datetime rfc1123 -1 d":   `\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT`,
	} {
		generate, err := generator(reference)
		if err != nil {
			t.Fatal(reference, err)
		}
		pattern := regexp.MustCompile("^(" + shape + ")$")
		for range 100 {
			if got := generate(); !pattern.MatchString(got) {
				t.Fatalf("%s gave %s", reference, got)
			}
		}
	}
}

func FuzzCompile(f *testing.F) {
	for source := range editorFiles {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for line := range (input.Text{Content: source}).Lines() {
			if include.MatchString(strings.TrimSpace(line.Text)) || strings.Contains(line.Text, ".js") {
				return // it would read whichever file it names
			}
		}
		if _, err := compile(source, Options{}); err != nil && !strings.HasPrefix(err.Error(), "f.http") {
			t.Fatalf("the error does not name the file: %v", err)
		}
		sent, _ := play(source, Options{}, cannedReply)
		for _, step := range sent {
			for name, value := range step.Request.Header.All() {
				if err := (input.Field{Name: name, Value: value}).Check(); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}

func BenchmarkThreeSteps(b *testing.B) {
	scenario, err := compile("# @name a\nPOST h/login\nContent-Type: application/json\n\n{\"user\": \"{{v}}\"}\n###\n"+
		"h/items/{{$randomInt}}\nAuthorization: Bearer {{a.response.body.$.items[1].id}}\n###\nh/logout", withCell("ann"))
	if err != nil {
		b.Fatal(err)
	}
	s := scenario.newSession()
	for b.Loop() {
		for _, step := range scenario.steps {
			if _, err := s.fill(step); err != nil || s.capture(step, &cannedReply) != nil {
				b.Fatal(err)
			}
		}
	}
}
