package importer

import (
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// convert returns the file and the notes, with | for each line break, or the error.
func convert(content string, assets bool) string {
	imported, err := Read(input.Text{File: "f", Content: content}, assets)
	if err != nil {
		return err.Error()
	}
	text := strings.NewReplacer("###\n# @no-redirect\n", "", "\n", "|").Replace(string(httpfile.Write(imported.Drafts)))
	return text + strings.Join(imported.Notes, "|")
}

const form = "Content-Type: application/x-www-form-urlencoded||"

var commands = map[string]string{
	"curl 'https://h/a b?c#d' \\\n  -H 'accept: */*' \\\n  -b 'a=1; b=2' \\\n  --data-raw $'it\\'s\\u0021 100%' \\\n  --compressed": "POST https://h/a%20b?c|accept: */*|Cookie: a=1; b=2|" + form + `it's!{{" "}}100%|`,
	"$ curl -sSL -XPUT h:81 -u a:b -A me -H 'E;' -H 'Content-Type:' -H 'Connection: close' -d x | jq .":                             "###|PUT http://h:81|Authorization: Basic YTpi|User-Agent: me|E:||x|",
	`# two` + "\n" + `curl h/a\&b -I && /usr/bin/curl --url "h/\$\"\a"; `:                                                           `HEAD http://h/a&b||GET http://h/$"\a|`,
	"curl h -d a=1 --data-urlencode 'b=x y&' --data-urlencode =é":                                                                   "POST http://h|" + form + "a=1&b=x+y%26&%C3%A9|",
	"curl -G h/?a -d b=1":          "GET http://h/?a&b=1|",
	"curl h --json @a.json -x p:1": "POST http://h|Accept: application/json|Content-Type: application/json||< a.json|give --proxy to run and load, as curl had it",
	"curl h -X POST -d ''":         "POST http://h|Content-Type: application/x-www-form-urlencoded|",

	"curl ^\"https://h/?a=1^&b=%^2F^\" ^\n  -H ^\"Content-Type: a/json^\" ^\n  --data-raw ^\"^{^\\^\"a^\\^\":^\n\n^\\^\"^\\^\\n^\\^\"^}^\" &\ncurl ^\"h^\"": `POST https://h/?a=1&b=%2F|Content-Type: a/json||{"a":|"\n"}||GET http://h|`,
	"curl.exe \"https://h/?a&b\" ^\n -H \"A: ^\"": "GET https://h/?a&b|A: ^|",
}

func TestCurlCommandsBecomeTheirRequests(t *testing.T) {
	for command, want := range commands {
		for _, spelling := range []string{command, "\r\n" + strings.ReplaceAll(command, "\n", "\r\n") + "\r\n", strings.ReplaceAll(command, "\\\n", "\\  \n")} {
			if got := convert(spelling, false); got != want {
				t.Errorf("%q\n got %s\nwant %s", spelling, got, want)
			}
		}
	}
}

func TestWhatCannotBeImportedNamesItsLineAndNoSecret(t *testing.T) {
	for content, want := range map[string]string{
		"":                                  "f holds no requests",
		"\ncurl h -H \"A: $(echo secret)\"": "f:2: a shell's variables and commands are not run",
		"curl h \\\n -u $secret":            "f:2: a shell's variables",
		"curl h\necho secret":               "f:2: expected a curl command",
		"for a in b; do curl h; done":       "f:1: expected a curl command",
		"curl h -d 'secret":                 "f:1: this is not a shell command",
		"curl ^\"h^\" ^\"secret":            "f:1: this is not a cmd.exe command",
		"curl h --digest -u a:secret":       "f:1: curl's option digest is not supported",
		"curl h -H secret":                  "f:1: --header: a header is written",
		"curl h -H $'A: secret\\r\\nB: 1'":  "f:1: --header: the value of header A",
		"curl h -H '#A: secret'":            "f:1: a .http file would not send the header #A",
		"curl h -X 'GET /secret'":           "f:1: the method",
		"curl h -d @-":                      "f:1: --data: a body from standard input",
		"curl h -d @a -d b":                 "f:1: a file can only be the whole body",
		"curl ftp://h/secret":               "f:1: the URL's scheme",
		"curl -v":                           "f:1: the curl command has no URL",
		strings.Repeat("(", 1e6):            "f:1: ",
		`{"info": {}, "item": []}`:          "f is a Postman collection",
		`{"a": 1}`:                          "f is JSON, but not a HAR file",
		"{\"log\":\n[secret":                "f:2: the JSON is malformed",
		`{"log": {"entries": [` + "\n" + `{"request": {"headers": "secret"}}]}}`: "f:2: this entry",
	} {
		if got := convert(content, false); !strings.HasPrefix(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%.80q\n got %s\nwant %s", content, got, want)
		}
	}
}

const recording = `{"log": {"entries": [
{"request": {"method": "POST", "url": "https://h/login", "headers": [{"name": ":path", "value": "/login"}, {"name": "Host", "value": "h"}, {"name": "content-length", "value": "9"}],
  "postData": {"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "user", "value": "a b"}]}},
 "response": {"status": 302, "headers": [{"name": "Set-Cookie", "value": "s=1; Path=/\nt=2"}]}},
{"request": {"method": "GET", "url": "https://h/app.js?v=1"}, "response": {"status": 304}},
{"request": {"method": "GET", "url": "https://cdn/logo"}, "response": {"status": 200, "content": {"mimeType": "image/png"}}},
{"request": {"method": "GET", "url": "data:text/plain,a"}},
{"request": {"method": "GET", "url": "https://h/repos/vue.js", "headers": [{"name": "cookie", "value": "s=1; lang=en; t=2"}, {"name": "If-None-Match", "value": "x"}]},
 "response": {"status": 404}, "_resourceType": "fetch"},
{"request": {"method": "PUT", "url": "https://h/", "postData": {"text": "AP8=", "encoding": "base64"}}}
]}}`

func TestARecordingLosesItsAssetsAndItsSession(t *testing.T) {
	want := "POST https://h/login|" + form + "user=a+b||" +
		"###|# When recorded, this was answered with 404.|GET https://h/repos/vue.js|cookie: lang=en||" +
		`###|PUT https://h/||{{"\x00\xff"}}|` +
		"static assets left out: 2; --assets keeps them|entries left out that are not HTTP requests, such as WebSockets: 1"
	if got := convert(recording, false); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := convert(recording, true); !strings.Contains(got, "GET https://h/app.js?v=1") || !strings.Contains(got, "the requests go to cdn, h;") {
		t.Error(got)
	}
}

// FuzzRead expects whatever is imported to be a file that compiles, to as many requests.
func FuzzRead(f *testing.F) {
	for command := range commands {
		f.Add(command)
	}
	f.Add(recording)
	f.Add(`curl h -F 'a="b";type=c' --form-string d=@e`)
	f.Fuzz(func(t *testing.T, content string) {
		imported, err := Read(input.Text{File: "f", Content: content}, true)
		if err != nil {
			return
		}
		for _, draft := range imported.Drafts {
			for _, chunk := range draft.Body {
				if chunk.File != "" {
					return // compiling would read it
				}
			}
		}
		file := string(httpfile.Write(imported.Drafts))
		scenario, err := httpfile.Compile(input.Text{File: "f.http", Content: file}, &httpfile.Options{Files: new(input.Files)})
		if err != nil || len(scenario.StepNames()) != len(imported.Drafts) {
			t.Fatalf("%v in\n%s", err, file)
		}
	})
}
