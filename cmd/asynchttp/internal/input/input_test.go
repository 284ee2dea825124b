package input

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// spellings returns a file as different editors save it.
func spellings(clean string) map[string]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	return map[string]string{
		"clean":            clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", "\n\n"),
		"no final newline": strings.TrimSuffix(clean, "\n"),
	}
}

// expectAlike reads each spelling of a file from beside a body.json.
func expectAlike[T any](t *testing.T, clean, want string, read func(Text, *Files) (T, error)) {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "body.json"), "{}\r\n")
	for name, content := range spellings(clean) {
		var files Files
		text, err := files.Text(write(t, filepath.Join(dir, "file"), content))
		if err != nil {
			t.Fatal(name, err)
		}
		if got, err := read(text, &files); err != nil || fmt.Sprintf("%q", any(got)) != want {
			t.Errorf("%s: got %q, %v\nwant %s", name, any(got), err, want)
		}
	}
}

func expectErrors[T any](t *testing.T, read func(Text, *Files) (T, error), cases map[string]string) {
	t.Helper()
	for content, want := range cases {
		_, err := read(Text{"f", content}, new(Files))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func jsonTargets(text Text, _ *Files) ([]Target, error) { return JSONTargets(text) }

// requests has a reader's targets without their lines, which differ between spellings.
func requests(read func(Text, *Files) ([]Target, error)) func(Text, *Files) ([]string, error) {
	return func(text Text, files *Files) (described []string, err error) {
		targets, err := read(text, files)
		for _, t := range targets {
			described = append(described, fmt.Sprintf("%s|%s|%s|%v|%s", t.Method, t.URL, t.Version, t.Header, t.Body))
		}
		return described, err
	}
}

func cells(text Text, _ *Files) ([][]string, error) {
	table, err := ReadTable(text, nil)
	if err != nil {
		return nil, err
	}
	rows := [][]string{table.Columns}
	for _, row := range table.Rows {
		rows = append(rows, row.Cells)
	}
	return rows, nil
}

const (
	sampleTargets = "# shop\nhttp://a.test/é?q=1\npost  https://a.test/b\nX-Id:7\n# note\nReferer: http://a.test/\n@body.json\nGET http://a.test/c HTTP/1.1\n"
	sampleJSON    = `{"method":"post","url":"http://a.test/","header":{"B":["1","2"],"A":["é"]},"body":"aGk="}` + "\n" + `{"url":"http://a.test/b"}` + "\n"
)

func TestTargetsReadAlikeHoweverTheyAreSaved(t *testing.T) {
	expectAlike(t, sampleTargets,
		`["|http://a.test/é?q=1||[]|" "POST|https://a.test/b||[{X-Id 7} {Referer http://a.test/}]|{}\r\n" "GET|http://a.test/c|1|[]|"]`, requests(Targets))
	expectAlike(t, "GET http://a.test/ HTTP/1.0\nGET http://a.test/ http/2\n", `["GET|http://a.test/|1|[]|" "GET|http://a.test/|2|[]|"]`, requests(Targets))
	expectAlike(t, sampleJSON,
		`["POST|http://a.test/||[{A é} {B 1} {B 2}]|hi" "|http://a.test/b||[]|"]`, requests(jsonTargets))
}

func TestJSONTargetsMayFillAnArraySpanLinesAndHaveKeysOfTheirOwn(t *testing.T) {
	const one, two = "{\n\"name\": \"a\",\n\"url\": \"http://a.test/\"\n}", `{"id": {"urls": 1}, "url": "http://a.test/b"}`
	for _, clean := range []string{"[\n" + one + ",\n" + two + "\n]\n", one + "\n" + two + "\n"} {
		expectAlike(t, clean, `["|http://a.test/||[]|" "|http://a.test/b||[]|"]`, requests(jsonTargets))
	}
}

func TestBadTargetsNameTheirLineAndNoSecret(t *testing.T) {
	expectErrors(t, Targets, map[string]string{
		"# nothing\n":                          "f holds no requests",
		"http://a.test/\nlocalhost:8080/\n":    "f:2: expected a URL",
		"GET http://a.test/\nToken secret\n":   "f:2: expected a URL",
		"GET http://a.test/\nA(B): secret\n":   "f:2: a header is",
		"GET http://a.test/\nA: secret\x00\n":  "f:2: the value of header A",
		"GET http://a.test/\n@missing.json\n":  "f:2: cannot read missing.json",
		"\nhttp://u:secret@a.test:x/?secret\n": "f:2: the URL is malformed",
		"http://a.test:70000/":                 "f:1: the URL's port",
		"http://a.test/ # home":                "f:1: a comment needs a line",
		"ftp://a.test/":                        "f:1: the URL's scheme",
		"http:///x":                            "f:1: the URL has no host",
		"GET http://a.test/\nId: {{$uuid}}":    "f:2: only .http files",
		"GET {{base}}/":                        "f:1: only .http files",
	})
	expectErrors(t, jsonTargets, map[string]string{
		`{"url":"http://a.test/","headers":{}}`:             `f:1: "headers" would not be sent; the key is "header"`,
		`{"url":"http://a.test/","header":{"A":"secret"}}`:  "f:1: header cannot be a JSON string",
		`{"url":"http://a.test/","header":{"A":["\r\nB"]}}`: "f:1: the value of header A",
		`{"url":"http://a.test/","body":"a secret"}`:        "f:1: illegal base64",
		`{"url":"http://a.test/","method":"G T"}`:           `f:1: "method"`,
		`{"url":"http://a.test/"} {}`:                       "f:1: expected a URL",
		`{"url":"http://a.test/"} ]`:                        "f:1: invalid character",
		`{"url":"http://a.test/","data":"secret"}`:          `f:1: "data" would not be sent`,
		`{"uri":"http://a.test/"}`:                          `f:1: "uri" would not be sent`,
		`{"url":"http://a.test/{{$uuid}}"}`:                 "f:1: only .http files",
		"[\n{\"url\":\"http://a.test/\"},\n7]":              "f:3: a target cannot be a JSON number",
		"[\n{\"url\":\"http://a.test/\"}\n{}]":              "f:3: the JSON is malformed",
		"{\"url\":\"http://a.test/\"}\n{\"uri\":1}":         `f:2: "uri" would not be sent`,
		"[]":    "f holds no requests",
		"\n{\n": "f:2: unexpected EOF",
	})
}

func TestTablesReadAlikeWhateverSeparatesThem(t *testing.T) {
	for _, clean := range []string{
		"user,note\nzoë,\"a,b;\"\"c\"\"\"\nbob,\n",
		"user;note\nzoë;\"a,b;\"\"c\"\"\"\nbob;\n",
		"user\tnote\nzoë\t\"a,b;\"\"c\"\"\"\nbob\t\n",
		"\"user\";\"note\"\nzoë;\"a,b;\"\"c\"\"\"\nbob;\"\"\n",
		"user , note,,\n,,,\nzoë , \"a,b;\"\"c\"\"\",,\nbob,,,\n",
	} {
		expectAlike(t, clean, `[["user" "note"] ["zoë" "a,b;\"c\""] ["bob" ""]]`, cells)
	}
	if got, err := cells(Text{"f", "sep=;\r\na,b;c\r\n1,5;2\r\n"}, nil); fmt.Sprint(got) != "[[a,b c] [1,5 2]]" {
		t.Errorf("with Excel's sep= line: got %q, %v", got, err)
	}
	expectAlike(t, "\"a;b\"\nx;y\n \" z \"\n", `[["a;b"] ["x;y"] [" z "]]`, cells)
}

func TestBadTablesNameTheirLine(t *testing.T) {
	expectErrors(t, cells, map[string]string{
		"":                        "f holds no data",
		"a,b\n":                   "f holds no data",
		"a,a\n1,2\n":              "f:1: columns 1 and 2",
		"a,b\n\"1\n2\",3\nsecret": "f:4: this row has 1 cells",
		"a,b\n1,2,secret\n":       "f:2: this row has 3 cells",
		"a,b\n1,2\na,b\n":         "f:3: this row repeats",
		"a,b\n\n1,\"secret\n2,3":  "f:3: extraneous or missing",
	})
}

func TestGivenColumnsMakeTheFirstRowData(t *testing.T) {
	read := func(text Text, _ *Files) (*Table, error) { return ReadTable(text, []string{"user", "pin"}) }
	if table, err := read(Text{"f", "ann;1\nbob;2\n"}, nil); err != nil || fmt.Sprint(table.Columns, table.Rows) != "[user pin] [{1 [ann 1]} {2 [bob 2]}]" {
		t.Errorf("got %v, %v", table, err)
	}
	expectErrors(t, read, map[string]string{
		"ann,1,secret\n":    "f:1: this row has 3 cells, but --columns has 2",
		"User,PIN\nann,1\n": "f:1: this row repeats the column names",
	})
}

func TestASpreadsheetsNumbersBecomeJSONsOrAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		"a;v\n1;10,5\n1;-0,25\n1;1,234\n1;7\n1;":               `["10.5" "-0.25" "1.234" "7" ""]`,
		"a\tv\n1\t1,5E-3\n1\tTRUE\n1\tFalse":                   `["1.5E-3" "true" "false"]`,
		"a;v\n1;1.234\n1;007\n1;2024-01-31\n1;a,b\n1;+4930123": `["1.234" "007" "2024-01-31" "a,b" "+4930123"]`,
		"a;v\n1;1,234":         "f:2: v is a number with",
		"a;v\n1;1,5\n1;1.234":  "f:3: v is a number with",
		"a;v\n1;1.234,5":       "f:2: v is a number with",
		"a;v\n1;1\u00a0234":    "f:2: v is a number with",
		"a;v\n1;10,50 €":       "f:2: v is a number with",
		"a,v\n1,\"10,5\"":      "f:2: v is a number with",
		"a,v\n1,\"$1,234.50\"": "f:2: v is a number with",
		"a,v\n1,15%":           "f:2: v is a number with",
	} {
		table, err := ReadTable(Text{"f", content}, nil)
		if err != nil {
			t.Fatal(err)
		}
		cells, err := table.AsJSON(1)
		got := fmt.Sprintf("%q", cells)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", content, got, want)
		}
	}
}

func TestAThinkTimeMayBeARange(t *testing.T) {
	for text, want := range map[string]string{
		"2": "2s 2s", "1s-3s": "1s 3s", "1 – 3": "1s 3s", "100-500ms": "100ms 500ms", "500ms-2": "500ms 2s",
		"3s-1s": "0s 0s", "-1s": "0s 0s", "1s-": "0s 0s",
	} {
		least, most, err := ParseRange(text)
		if got := fmt.Sprint(least, most); got != want || (err != nil) != (most == 0) {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestAPathFindsOnlyWhatItNames(t *testing.T) {
	const document = ` {"a.b": {"*": [1, {"#": "\u00e9"}]}, "n": 1.50, "s": "{\"x\":1}", "@this": null} `
	for text, want := range map[string]string{
		`$['a.b']['*'][1]['#']`: "é", "n": "1.50", `$['a.b']['*']`: `[1, {"#": "\u00e9"}]`, "$.@this": "null", "$": strings.TrimSpace(document),
		"a.b": "", "s.x": "", `$['a.b']['*']['#']`: "", `$['a.b']['*'][2]`: "", `$['*']`: "",
	} {
		path, err := ParseJSONPath(text)
		if got, found := path.Find(document); err != nil || got != want || found != (want != "") {
			t.Errorf("%s: got %q, %v, %v", text, got, found, err)
		}
	}
}

func TestJSONMayBeLongButNotEndlesslyDeep(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	if !IsJSON(nested(maxDepth)) || IsJSON(nested(maxDepth+1)) || !IsJSON("["+strings.Repeat("{},", maxDepth)+"1]") || IsJSON("[1,]") {
		t.Error("a document was misjudged")
	}
}

func TestOtherToolsFilesAreNamed(t *testing.T) {
	expectErrors(t, func(text Text, _ *Files) (Text, error) { return text, Foreign(text) }, map[string]string{
		"# login\ncurl 'http://a.test/?secret'":      "f is a curl command",
		`{"log": {"version": "1.2", "entries": []}}`: "f is a HAR file",
		`{"info": {"name": "shop"}, "item": []}`:     "f is a Postman collection",
		`{"info": {}, "openapi": "3.1.0"}`:           "f is an OpenAPI description",
		"---\nswagger: '2.0'\n":                      "f is an OpenAPI description",
	})
	for _, content := range []string{sampleTargets, sampleJSON, `{"url": "http://a.test/", "info": 1, "item": 2}`} {
		if err := Foreign(Text{"f", content}); err != nil {
			t.Error(err)
		}
	}
}

func TestUnreadableFilesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "latin1", "user\nzo\xeb\n")
	if err := os.Truncate(write(t, "huge", ""), MaxBytes+1); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"latin1": "latin1:2: the text is not UTF-8", "huge": "cannot read huge: larger than 256 MiB", ".": "cannot read .: "} {
		if _, err := new(Files).Text(path); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDurationsMayBeBareSeconds(t *testing.T) {
	for text, want := range map[string]time.Duration{"30": 30 * time.Second, ".5": time.Second / 2, "2 m": 2 * time.Minute, "1h30m": 90 * time.Minute} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1s", "soon", "1.2.3"} {
		if _, err := ParseDuration(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzTargets(f *testing.F) {
	f.Add(strings.Replace(sampleTargets, "@body.json\n", "", 1))
	f.Add(sampleJSON)
	f.Fuzz(func(t *testing.T, content string) {
		for line := range (Text{Content: content}).Lines() {
			if strings.HasPrefix(strings.TrimSpace(line.Text), "@") {
				return // it would read whichever file it names
			}
		}
		listed, _ := Targets(Text{"f", content}, new(Files))
		objects, _ := JSONTargets(Text{"f", content})
		for _, target := range append(listed, objects...) {
			if strings.ContainsAny(fmt.Sprint(target.Method, target.Header), "\r\n\x00") || CheckURL(target.URL) != nil {
				t.Fatalf("accepted %+v", target)
			}
		}
	})
}

func FuzzTable(f *testing.F) {
	f.Add("a,b\n1,\"2\n\"\"\"\n")
	f.Add("sep=;\r\na;b;\r\n;;\r\n1;2")
	f.Fuzz(func(t *testing.T, content string) {
		rows, _ := cells(Text{"f", content}, nil)
		for _, row := range rows {
			if len(row) != len(rows[0]) {
				t.Fatalf("row %q does not match the columns %q", row, rows[0])
			}
		}
	})
}
