package script

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// fixedRequest says whether each part was asked for filled in.
type fixedRequest struct{}

func (fixedRequest) Method() string          { return "PUT" }
func (fixedRequest) URL(filled bool) string  { return fmt.Sprint("url ", filled) }
func (fixedRequest) Body(filled bool) string { return fmt.Sprint("body ", filled) }
func (fixedRequest) Header(filled bool) []input.Field {
	return []input.Field{{Name: "X-A", Value: strconv.FormatBool(filled)}}
}
func (fixedRequest) Setting(name string) (string, bool) { return "key", name == "secret" }
func (fixedRequest) Generate(reference string) (string, error) {
	return strconv.Itoa(len(reference)), nil
}

var reply = &asynchttp.Response{
	StatusCode: 201,
	Header:     asynchttp.NewHeader("Content-Type", "application/problem+JSON; charset=utf-8", "Set-Cookie", "a=1", "set-cookie", "b=2"),
	Body:       []byte(`{"token": "t\u00e9", "__proto__": 1, "x-y": null, "items": [{"id": 1, "price": 2.5}, {"id": 2, "price": 9}]}`),
}

func newCall(response *asynchttp.Response) *Call {
	return &Call{Request: fixedRequest{}, Response: response, Globals: Variables{}, Locals: Variables{}}
}

// play returns what a script at line 10 of f logs, then its tests, then its error.
func play(t testing.TB, source string, call *Call) string {
	var lines []string
	call.Log = func(line string) { lines = append(lines, line) }
	s, err := Compile(source, input.Position{File: "f", Line: 10})
	if err == nil {
		err = s.Run(t.Context(), call)
	}
	for _, test := range call.Tests {
		lines = append(lines, fmt.Sprintf("%s: %v", test.Name, test.Err))
	}
	if err != nil {
		lines = append(lines, err.Error())
	}
	return strings.Join(lines, " | ")
}

func TestScriptsHaveTheEditorsObjects(t *testing.T) {
	for expression, want := range map[string]string{
		`response.status, response.contentType`: `201 {"charset":"utf-8","mimeType":"application/problem+json"}`,
		`response.body`:                         `{"token":"té","__proto__":1,"x-y":null,"items":[{"id":1,"price":2.5},{"id":2,"price":9}]}`,
		`response.body.hasOwnProperty("token"), response.body.items.map(i => i.id)`:   `true [1,2]`,
		`response.headers.valueOf("set-cookie"), response.headers.valueOf("none")`:    `a=1 null`,
		`response.headers.valuesOf("Set-Cookie"), response.headers.valuesOf("none")`:  `["a=1","b=2"] []`,
		`jsonPath(response.body, "$.items[1].id"), jsonPath(response.body, "$.a.b")`:  `2 null`,
		`jsonPath(response.body, "$..id"), jsonPath(response.body, "$.items[-1].id")`: `[1,2] 2`,
		`jsonPath(response.body, "$.items[?(@.price > 3)]")`:                          `[{"id":2,"price":9}]`,
		`jsonPath('{"a": [7]}', "$.a.length()")`:                                      `1`,
		`request.method, request.url.getRaw(), request.body.tryGetSubstituted()`:      `PUT url false body true`,
		`request.url(), request.headers.findByName("x-a").getRawValue()`:              `url true false`,
		`request.headers.all()[0].value(), request.headers.findByName("b")`:           `true null`,
		`request.environment.get("secret"), request.environment.get("none")`:          `key null`,
		`$uuid + 1, $timestamp + 1, $random.integer(1, 10)`:                           `51 11 21`,
		`btoa("é:b"), atob("6Tpi"), atob("fn5-")`:                                     `6Tpi é:b ~~~`,
		`crypto.md5().updateWithText("a").updateWithHex("6263").digest().toHex()`:     `900150983cd24fb0d6963f7d28e17f72`,
		// RFC 4231, test case 2.
		`crypto.hmac.sha256().withTextSecret("Jefe").updateWithText("what do ya want for nothing?").digest().toBase64()`:  `W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM=`,
		`[typeof require, typeof fetch, typeof process, typeof XMLHttpRequest, typeof Java].every(t => t == "undefined")`: `true`,
	} {
		if got := play(t, "client.log("+expression+")", newCall(reply)); got != want {
			t.Errorf("%s\n got %s\nwant %s", expression, got, want)
		}
	}
	page := &asynchttp.Response{Header: asynchttp.NewHeader("Content-Type", "text/html"), Body: []byte(`<input name="csrf" value="é1">`)}
	if got := play(t, `console.log(response.body.match(/(?<=name="csrf" )value="(.*?)"/)[1])`, newCall(page)); got != "é1" {
		t.Error(got)
	}
}

func TestAPageCanBeSearchedAsADocument(t *testing.T) {
	page := &asynchttp.Response{Body: []byte(`<FORM id=f><input value="a&amp;b" name=csrf><p class="x y">one <b>two</b></form><input>`)}
	got := play(t, `const page = response.body, form = page.getElementById("f")
		client.log(page.getElementsByName("csrf")[0].getAttribute("value"), form.getElementsByClassName("y")[0].textContent,
			page.getElementsByTagName("INPUT").length, form.tagName, form.getAttribute("none"), page.getElementById("none"))`, newCall(page))
	if got != "a&b one two 2 form null null" {
		t.Error(got)
	}
}

func TestVariablesKeepTheirTypesAndNothingIsNotAValue(t *testing.T) {
	call := newCall(reply)
	play(t, `const g = client.global
		g.set("s", "7"); g.set("n", 7); g.set("o", response.body.items[0]); g.set("d", new Date(0))
		g.set("gone", 1); g.set("gone", response.body.missing); g.set("nan", NaN); g.set("cleared", 1); g.clear("cleared")
		request.variables.set("local", true)`, call)
	if got := fmt.Sprint(call.Globals, call.Locals); got != `map[d:{1970-01-01T00:00:00.000Z false} n:{7 true} o:{{"id":1,"price":2.5} true} s:{7 false}] map[local:{true true}]` {
		t.Error(got)
	}
	got := play(t, `const g = client.global; client.log(g.get("s") + 1, g.get("n") + 1, g.get("o").id, g.get("gone"), g.isEmpty()); g.clearAll(); client.log(g.isEmpty())`, call)
	if got != "71 8 1 null false | true" {
		t.Error(got)
	}
}

func TestFailuresNameTheirLine(t *testing.T) {
	for source, want := range map[string]string{
		"client.test('a', () => client.log(2))\nclient.test('b', () => {\nclient.assert(false, 'no')})\nclient.log(1)": "1 | 2 | a: <nil> | b: f:12: assertion failed: no",
		"client.test('a', async () => { await 1; client.assert(false) })":                                              "a: f:10: assertion failed",
		"client.test('a', () => {})\nclient.exit()\nclient.log(1)":                                                     "a: <nil>",
		"\nclient.assert(0)":                          "f:11: assertion failed",
		"\n\nresponse.body.a.b":                       "f:12: TypeError: Cannot read property 'b' of undefined",
		"\nthrow 'mine'":                              "f:11: Error: mine",
		"throw {get message() { throw 1 }}":           "f:10: Error",
		"\nfunction f() { f() }\nf()":                 "f:11: too much recursion",
		"\nlet a = ;":                                 "f:11: SyntaxError: Unexpected token ;",
		"let a\nlet a":                                "f:11: SyntaxError: Identifier 'a' has already been declared",
		"if (1) {":                                    "f:10: SyntaxError",
		"}); leak = 1; (function() {":                 "f:10: SyntaxError: the script closes a brace",
		"crypto.hmac.md5().withTextSecret(null)":      "f:10: TypeError: expected a string",
		"jsonPath({}, '$[')":                          "f:10: TypeError: jsonpath",
		"const a = []; a[0] = a; jsonPath(a, '$..b')": "f:10: TypeError: Converting circular",
	} {
		if got := play(t, source, newCall(reply)); !strings.HasPrefix(got, want) || strings.Count(got, "|") != strings.Count(want, "|") {
			t.Errorf("%q\n got %s\nwant %s", source, got, want)
		}
	}
	if got := play(t, "response.status", newCall(nil)); !strings.Contains(got, "no response before") {
		t.Error(got)
	}
}

func TestAScriptThatNeverEndsIsStoppedAndHarmsNoOther(t *testing.T) {
	var running sync.WaitGroup
	for _, source := range []string{
		"for (;;) try { for (;;); } catch {}",
		"client.test('a', () => { /^(?=a)(a+)+$/.test('a'.repeat(60) + '!'); for (;;); })",
	} {
		running.Go(func() {
			if got := play(t, source, newCall(reply)); !strings.HasSuffix(got, "f:10: the script ran for more than 2s") {
				t.Errorf("%q: %s", source, got)
			}
		})
	}
	running.Wait()
	for range cap(idle) {
		if got := play(t, "client.log(1)", newCall(reply)); got != "1" {
			t.Error(got)
		}
	}
}

func TestNoRunLeavesAnythingForTheNext(t *testing.T) {
	for _, place := range []string{
		"undeclared", "globalThis.a", "this.a", "client.a", "client.global.a", "response.a", "response.body.a", "request.url.a", "Math.a", "JSON.parse.a",
		"Array.prototype.a", "({}).__proto__.a", "({}).toString.a", "[].values().__proto__.a", "(function*(){}).__proto__.a", "crypto.hmac.md5().withTextSecret.a",
	} {
		s, err := Compile(fmt.Sprintf("client.assert(typeof %s === 'undefined'); %[1]s = 1", place), input.Position{File: place})
		if err != nil {
			t.Fatal(err)
		}
		for range cap(idle) + 1 {
			if err := s.Run(t.Context(), newCall(reply)); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestSharingAnEngineTakesNothingFromOrdinaryScripts(t *testing.T) {
	for source, want := range map[string]string{
		`token = 1; client.test("a", () => client.log(token))`:                                                                                                "1 | a: <nil>",
		`Date.prototype.year = function() { return this.getUTCFullYear() }; client.log(new Date(0).year())`:                                                   "1970",
		`class E extends Error { constructor() { super("m"); this.name = "E" } }; client.log("" + new E)`:                                                     "E: m",
		`const seen = {}; seen["constructor"] = 1; seen.toString = () => "s"; client.log("" + seen, seen)`:                                                    `s {"constructor":1}`,
		`const b = response.body; b.items[0].id = 5; delete b.token; b.n = 1; client.log(b.items === b.items, {...b}.items[0], "token" in b, Object.keys(b))`: `true {"id":5,"price":2.5} false ["__proto__","x-y","items","n"]`,
		`response.body.items.pop(); client.log(response.body.items.length)`:                                                                                   "1",
	} {
		if got := play(t, source, newCall(reply)); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestASourceMapIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "map")
	if err := os.WriteFile(path, []byte("no map, which would be an error"), 0o600); err != nil {
		t.Fatal(err)
	}
	comment := "\n//# sourceMappingURL=file://" + filepath.ToSlash(path)
	if got := play(t, "client.log(eval(`1"+comment+"`))"+comment, newCall(reply)); got != "1" {
		t.Error(got)
	}
}

func TestAScriptsTextSaysWhatItNeeds(t *testing.T) {
	for source, want := range map[string]string{
		`client.global.set("a", response.status); request.variables.set( 'b.c', response.headers.valueOf("x"))`: "[a] [b.c] [] false",
		"client.global.set(`id${n}`, response.body)":                                                            "[*] [] [] true",
		`const {body} = response; client.assert(response.status == 404 || 409 === response.status, "500")`:      "[] [] [404 409] true",
		`client.assert(response.status !== 500); if (response.status === 401) client.log(1)`:                    "[] [] [] false",
	} {
		s, err := Compile(source, input.Position{})
		if err != nil {
			t.Fatal(err)
		}
		globals, locals := s.Sets()
		if got := fmt.Sprint(globals, locals, s.AssertedStatuses(), s.ReadsBody()); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

// FuzzBody compares response.body with what JSON.parse makes of the same bytes.
func FuzzBody(f *testing.F) {
	f.Add(string(reply.Body))
	f.Add(` [1e2, -0.5, "", {"": [[]], "a": 1, "a": 2}, true] `)
	s, err := Compile(`let want = request.variables.get("text")
		try { want = JSON.parse(want) } catch {}
		client.assert(JSON.stringify(response.body) === JSON.stringify(want), JSON.stringify(response.body))`, input.Position{})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, body string) {
		body = strings.TrimLeft(strings.ToValidUTF8(body, ""), "\ufeff")
		call := newCall(&asynchttp.Response{Header: reply.Header, Body: []byte(body)})
		call.Locals["text"] = Value{Text: body}
		if err := s.Run(t.Context(), call); err != nil && !strings.Contains(strings.ToLower(body), `\ud`) { // half a surrogate pair has no one right form
			t.Fatal(err)
		}
	})
}

func BenchmarkCaptureAndTest(b *testing.B) {
	s, err := Compile(`client.global.set("token", response.body.token)
		client.test("has items", () => client.assert(response.body.items.length > 0, "none"))`, input.Position{})
	call := newCall(reply)
	for b.Loop() {
		call.Tests = call.Tests[:0]
		if err := errors.Join(err, s.Run(b.Context(), call), call.Tests[0].Err); err != nil {
			b.Fatal(err)
		}
	}
}
