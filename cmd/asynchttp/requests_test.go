package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// take returns the requests since the last call.
func (srv *server) take() []string {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	notes := srv.notes
	srv.notes = nil
	return notes
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

var uuidShape = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`)

func TestInputThatWouldMisleadSendsNothing(t *testing.T) {
	s := newShell(t, "n.csv", "id;price\n1;1.234,5\n", "api.yaml", "openapi: 3.0.0\n", "p.json", `{"info": {}, "item": []}`,
		"s.har", `{"log": {"entries": []}}`, "c.txt", "curl 'http://h.test/?secret'", "http-client.env.json", `{"dev": {"key": "secret"}}`)
	srv := s.server(nil)
	s.write("a.http", "@baseUrl = "+srv.URL+"\n### a\n{{baseUrl}}/")
	s.write("key.http", srv.URL+"/{{key}}")
	s.write("n.http", "POST "+srv.URL+"\n\n{\"price\": {{price}}}")
	s.write("list.txt", "GET "+srv.URL+"\n@n.csv")
	for line, message := range map[string]string{
		"a.http --var baseURL=secret":     "--var baseURL is not used by any request; did you mean baseUrl?",
		"URL --var id=secret":             "--var id is not used",
		"URL/{{id}}":                      "{{id}} is not defined",
		"URL -H A:{{$uid}}":               "-H: {{$uid}} is not supported",
		"URL -b {{$uid}}":                 "-b: {{$uid}} is not supported",
		"list.txt -X PUT":                 "-m would not be used",
		"list.txt -b secret":              "-b would not be used",
		"n.http --data n.csv":             "n.csv:2: price is a number with a comma",
		"a.http --columns a":              "need --data",
		"a.http --data-once":              "need --data",
		"a.http --skip b":                 `no step is named "b"`,
		"URL --env dev":                   "for .http files",
		"a.http --env prod":               `the environments are ["dev"]`,
		"key.http":                        `choose one of ["dev"] with --env`,
		"a.http:0 key.http":               "the weight of a.http needs a whole number",
		"a.http ./a.http:2":               "two files of the mix are named a.http",
		"missing.http:3":                  "cannot read missing.http",
		"a.http list.txt":                 "a mix of .http files",
		"api.yaml":                        "is an OpenAPI description",
		"p.json":                          "is a Postman collection",
		"s.har":                           "is a HAR file",
		"c.txt":                           "is a curl command",
		"curl URL -d secret --compressed": "is a curl command",
		"curl URL?secret":                 "is a curl command",
	} {
		for _, command := range []string{"load ", "run "} {
			s.refuses(message, command+regexp.MustCompile(`\bURL`).ReplaceAllString(line, srv.URL))
		}
	}
	srv.saw(t)
}

func TestArgumentsHaveVariables(t *testing.T) {
	s := newShell(t, "body.json", `{"id": "{{ $uuid }}"}`, "page.html", "Hello {{name}}", "ids.csv", "a/b\n\"c\"\"\"\n")
	srv := s.server(nil)
	s.write("list.txt", "PUT "+srv.URL+"/a\nX-Note: own\nPUT "+srv.URL+"/b")

	s.run(0, "load -c2 -n4 -H X-Note:{{$uuid}} -b @body.json "+srv.URL+"/{{$uuid}}")
	if sent := strings.Join(srv.take(), "\n"); len(distinct(uuidShape.FindAllString(sent, -1))) != 12 || strings.Contains(sent, "{{") {
		t.Errorf("want 12 different ids in:\n%s", sent)
	}
	s.run(0, `load -c1 -n3 --data ids.csv --columns id --var base=`+srv.URL+` -b {"id":"{{id}}"} {{base}}/{{id}}`).prints("{{base}}/{{id}}")
	srv.saw(t, `POST /a%2Fb [] {"id":"a/b"}`, `POST /c%22 [] {"id":"c\""}`, `POST /a%2Fb [] {"id":"a/b"}`)
	s.run(0, "load -c1 -n2 --data ids.csv --columns id -H X-Id:{{id}} -b @page.html list.txt")
	srv.saw(t, "PUT /a [own] Hello {{name}}", "PUT /b [] Hello {{name}}")
}

func TestOutputsShowTheTemplateAndNotItsValues(t *testing.T) {
	s := newShell(t, "u.csv", "password\nsecret\n")
	srv := s.server(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.write("a.http", "GET me:secret@"+srv.Listener.Addr().String()+"/reset/{{password}}")
	for _, target := range []string{"a.http --data u.csv", "a.http --var password=secret", srv.URL + "/reset/{{password}} --data u.csv"} {
		p := s.run(1, "load -n1 --timeout 50ms -o r.json --html r.html "+target)
		p.prints("/reset/{{password}}")
		if all := p.stdout.String() + p.stderr.String() + s.read("r.json") + s.read("r.html"); strings.Contains(all, "secret") {
			t.Errorf("%s: an output holds the password:\n%s", target, &p.stdout)
		}
	}
}

func TestAFileFollowsRedirectsUnlessItAsksForThem(t *testing.T) {
	s := newShell(t)
	srv := s.server(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusFound)
		}
	})
	for source, want := range map[string][]string{
		"URL/old":                 {"GET /old []", "GET /new []"},
		"# @no-redirect\nURL/old": {"GET /old []"},
		"# @expect 302\nURL/old":  {"GET /old []"},
		"# @name a\nURL/old\n###\nPUT {{a.response.headers.location}}": {"GET /old []", "PUT /new []"},
	} {
		s.write("a.http", strings.ReplaceAll(source, "URL", srv.URL))
		s.run(0, "load -n1 a.http")
		srv.saw(t, want...)
	}
}

func TestADefinedValueIsDrawnOnceForEachIteration(t *testing.T) {
	s := newShell(t)
	srv := s.server(nil)
	s.write("a.http", strings.ReplaceAll(`@id = {{$uuid}}
@item = URL/{{id}}
@pair = {{$uuid}}+{{$uuid}}
@me = {{$uuid}}
# @once
POST URL/{{me}}
###
PUT {{item}}/{{pair}}
###
GET URL/{{id}}/{{pair}}/{{me}}/{{$uuid}}/{{$uuid}}`, "URL", srv.URL))
	s.run(0, "load -c1 -n2 a.http")
	letters := map[string]string{}
	got := uuidShape.ReplaceAllStringFunc(strings.Join(srv.take(), " "), func(id string) string {
		if letters[id] == "" {
			letters[id] = string(rune('a' + len(letters)))
		}
		return letters[id]
	})
	if want := "POST /a [] PUT /b/c+d [] GET /b/c+d/a/e/f [] PUT /g/h+i [] GET /g/h+i/a/j/k []"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestADecimalCommaIsANumberOnlyWhereJSONWantsOne(t *testing.T) {
	s := newShell(t, "p.csv", "id;price\n1;10,5\n")
	srv := s.server(nil)
	s.write("a.http", "POST "+srv.URL+"\n\n{\"price\": {{price}}, \"shown\": \"{{price}}\"}")
	s.run(0, "load -n1 --data p.csv a.http")
	srv.saw(t, `POST / [] {"price": 10.5, "shown": "10,5"}`)
}

func TestRowsThatAreUsedOnceEndTheRun(t *testing.T) {
	s := newShell(t, "codes.csv", "code\n1\n2\n3\n4\n5\n")
	srv := s.server(nil)
	s.write("a.http", srv.URL+"/{{code}}")
	s.write("b.http", srv.URL+"/{{code}}")
	s.write("once.http", "# @once\n"+srv.URL+"/{{code}}\n###\n"+srv.URL+"/1")
	want := []string{"GET /1 []", "GET /2 []", "GET /3 []", "GET /4 []", "GET /5 []"}
	for _, runs := range [][]string{{"a.http"}, {"a.http:2 b.http"}, {srv.URL + "/{{code}}"}, {"a.http --shard 0/2", "a.http --shard 1/2"}} {
		for _, target := range runs {
			s.run(0, "load -c3 -d 1h --data codes.csv --data-once "+target)
		}
		if got := slices.Sorted(slices.Values(srv.take())); !slices.Equal(got, want) {
			t.Errorf("%s sent %q", runs, got)
		}
	}
	s.run(0, "load -c9 -n 200 --data codes.csv --data-once once.http")
	if logins := slices.DeleteFunc(srv.take(), func(note string) bool { return note == want[0] }); len(logins) != len(distinct(logins)) {
		t.Errorf("two users shared a row: %q", logins)
	}
}

func TestAMixSharesTheStartsByWeight(t *testing.T) {
	s := newShell(t)
	srv := s.server(nil)
	s.write("a.http", srv.URL+"/a")
	s.write("b.http", srv.URL+"/{{b}}")
	s.run(0, "load -c2 -n8 --var b=b a.http:3 b.http:1").prints("a.http", "b.http")
	if sent := strings.Join(srv.take(), ""); strings.Count(sent, "/a") != 6 || strings.Count(sent, "/b") != 2 {
		t.Error(sent)
	}
}

func TestEnvironmentsComeBetweenTheFlagsAndTheFile(t *testing.T) {
	s := newShell(t, ".env", "DEV_KEY=a&b\n", "body.json", `{"v": {{version}}}`,
		"http-client.private.env.json", `{"dev": {"user": {"name": "ann"}}}`)
	srv := s.server(nil)
	s.write("http-client.env.json", `{"$shared": {"version": 2}, "dev": {"base": "`+srv.URL+`/v{{version}}", "keyName": "DEV_KEY", "who": "env"}}`)
	s.write("a.http", "@base = http://unused.test\nPOST {{base}}/{{user.name}}/{{who}}?k={{$dotenv %keyName}}\n\n< body.json")
	s.run(0, "load -n1 --env dev --var who=flag a.http")
	srv.saw(t, `POST /v2/ann/flag?k=a%26b [] {"v": 2}`)
}

const scriptedLogin = `@page = first
### form
GET {{base}}/form

> {% client.global.set("csrf", response.body.match(/name="csrf" value="(.*?)"/)[1]) %}

### login
POST {{base}}/login
Content-Type: application/x-www-form-urlencoded

user={{user}}&csrf={{csrf}}

> login.js

### orders
< {%
  request.variables.set("q", encodeURIComponent("a b"))
%}
GET {{base}}/orders/{{me.name}}?q={{q}}&page={{page}}
X-Note: {{token}}

> {%
  client.global.set("page", "next")
  client.test("they are mine", () => {
    client.assert(response.body.owner === request.environment.get("user"), "another's")
  })
%}
`

func shopWithLogin(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch user := r.Header.Get("X-Note"); r.URL.Path {
	case "/form":
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<input name="csrf" value="x+y/z">`)
	case "/login":
		fmt.Fprintf(w, `{"token": "t-%s", "me": {"name": %[1]q}}`, r.FormValue("user"))
	default:
		fmt.Fprintf(w, `{"owner": %q}`, strings.TrimPrefix(user, "t-"))
	}
}

func TestScriptsCaptureAndCheckForEachUser(t *testing.T) {
	users := "user\n"
	for i := range 20 {
		users += fmt.Sprintf("u%d\n", i)
	}
	s := newShell(t, "a.http", scriptedLogin, "users.csv", users,
		"login.js", "client.global.set('token', response.body.token)\r\nclient.global.set('me', jsonPath(response.body, '$.me'))")
	srv := s.server(shopWithLogin)
	flags := "load -o - --data users.csv --var base=" + srv.URL
	s.run(0, flags+" -c1 -n2 a.http")
	srv.saw(t, "GET /form []", "POST /login [] user=u0&csrf=x%2By%2Fz", "GET /orders/u0?q=a%20b&page=first [t-u0]",
		"GET /form []", "POST /login [] user=u1&csrf=x%2By%2Fz", "GET /orders/u1?q=a%20b&page=next [t-u1]")

	tests := s.result(s.run(0, flags+" -c20 -n400 a.http").stdout.String()).Steps[2].Tests
	if len(tests) != 1 || tests[0].Name != "they are mine" || tests[0].Passed != 400 {
		t.Errorf("%+v", tests)
	}
}

func TestAScriptsFailureFailsItsRequestAndNamesItsLine(t *testing.T) {
	s := newShell(t)
	srv := s.server(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gone" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, "secret")
	})
	for source, want := range map[string]string{
		"URL\n> {%\nclient.test('is json', () => client.assert(false, response.body))\n%}": "check is json",
		"URL\n> {%\n\nthrow new Error(response.body)\n%}":                                  "a.http:4: Error",
		"< {% nope() %}\nURL": "a.http:1: ReferenceError",
		"URL\n> {% client.global.set('t', response.body.token) %}\n###\nURL/{{t}}": "{{t}} has not been set by a script",
		"URL/gone\n> {% client.assert(response.status !== 500) %}":                 "status 404",
	} {
		s.write("a.http", strings.ReplaceAll(source, "URL", srv.URL))
		s.run(1, "load -n2 -o r.json a.http").prints(want)
		if strings.Contains(s.read("r.json"), "secret") {
			t.Errorf("%q: the result holds a body", source)
		}
	}
	s.write("a.http", srv.URL+"/gone\n> {% client.test('gone', () => client.assert(response.status === 404)) %}")
	s.run(0, "load -n2 a.http")
}

func TestAScriptSignsTheBodyThatIsSent(t *testing.T) {
	s := newShell(t)
	srv := s.server(nil)
	s.write("a.http", `< {%
  const body = request.body.tryGetSubstituted()
  request.variables.set("mac", crypto.hmac.sha256().withTextSecret(request.environment.get("key")).updateWithText(body).digest().toHex())
%}
POST `+srv.URL+"\nX-Note: {{mac}}\n\n{{$uuid}}")
	s.run(0, "load -c1 -n2 --var key=k a.http")
	sent := distinct(srv.take())
	for _, note := range sent {
		mac := hmac.New(sha256.New, []byte("k"))
		mac.Write([]byte(uuidShape.FindString(note)))
		if len(sent) != 2 || !strings.Contains(note, fmt.Sprintf("[%x]", mac.Sum(nil))) {
			t.Error(sent)
		}
	}
}

func TestALoginIsRepeatedAfterA401(t *testing.T) {
	s := newShell(t)
	var seen atomic.Int32
	srv := s.server(func(w http.ResponseWriter, _ *http.Request) {
		if seen.Add(1) == 4 {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	s.write("a.http", "# @once\n"+srv.URL+"/login\n###\n# @think 1-2ms\n"+srv.URL+"/a")
	s.run(0, "load -c1 -n4 a.http")
	srv.saw(t, "GET /login []", "GET /a []", "GET /a []", "GET /a []", "GET /login []", "GET /a []")
}
