package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestRunShowsOneIteration(t *testing.T) {
	s := newShell(t, "a.http", scriptedLogin, "login.js", "client.log('got', response.status); client.global.set('token', response.body.token); client.global.set('me', response.body.me)")
	srv := s.server(shopWithLogin)
	s.run(0, "run --show-secrets --var user=ann --var base="+srv.URL+" a.http").prints(
		"### form > GET "+srv.URL+"/form", "< HTTP/1.1 200 OK", `< <input name="csrf" value="x+y/z">`, "set csrf = x+y/z",
		"> user=ann&csrf=x%2By%2Fz", "log got 200", `set me = {"name":"ann"}`, "> X-Note: t-ann", "pass they are mine", "OK: 3 steps, 1 test")
	if sent := srv.take(); len(sent) != 3 {
		t.Error(sent)
	}
}

func TestRunExitsWithOneAndSaysWhy(t *testing.T) {
	s := newShell(t)
	srv := s.server(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/old":
			http.SetCookie(w, &http.Cookie{Name: "id", Value: "7"})
			http.Redirect(w, r, "/gone", http.StatusFound)
		case "/gone":
			http.Error(w, "no such \x1b[2Jpage", http.StatusNotFound)
		}
	})
	for source, want := range map[string][]string{
		"URL/old\n### later\nURL": {"< HTTP/1.1 302 Found", "/gone", "> Cookie: id=***", `< no such \x1b[2Jpage`, "FAIL unexpected status 404", "Not sent: later", "FAILED: 1 of 1 step"},
		"# @once\nURL\n> {%\nclient.test('a', () => {})\nclient.test('b', () => client.assert(false, 'why'))\n%}": {"pass a", "FAIL b: a.http:5: assertion failed: why", "1 of 2 tests"},
		"# @name a\nURL\n###\nURL/{{a.response.body.$.id}}":                                                       {"FAIL the response is not JSON"},
	} {
		s.write("a.http", strings.ReplaceAll(source, "URL", srv.URL))
		s.run(1, "run --junit r.xml a.http").prints(want...)
		expectIn(t, s.read("r.xml"), "<failure")
	}
	s.write("list.txt", srv.URL+"/gone\n"+srv.URL)
	s.run(1, "run list.txt").prints("404 Not Found", "200 OK", "FAILED: 1 of 2 steps")
	s.run(0, "run -b {{$randomInt(1,2)}} "+srv.URL).prints("> POST", "> 1 <")
	srv.Close()
	s.run(1, "run "+srv.URL).prints("> GET "+srv.URL, "refused")
}

func TestRunMasksSecretsWhereverTheyTurnUp(t *testing.T) {
	s := newShell(t, ".env", "A=secret 1\n", "u.csv", "user,password\nann,\"secret\"\"2\"\n", "http-client.private.env.json", `{"dev": {"b": "secret3"}}`)
	srv := s.server(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		http.SetCookie(w, &http.Cookie{Name: "s", Value: "secret-4", Path: "/"})
		fmt.Fprintf(w, `{"id": 4711, "v": "secret5", "refresh_token": "secret6", "token_type": "Bearer", "echo": %q, "page": "<i name='csrf' value='secret7'>", "c": "secret-4"}`, r.URL.EscapedPath())
	})
	s.write("a.http", strings.ReplaceAll(`# @name login
POST URL/{{$dotenv A}}/{{password}}/{{b}}?page=2&x=secret8
X-Other: secret9

{"user": "{{user}}", "p": "{{password}}", "clientSecret": "secret10", "pin": 9753}

> {% client.log(response.body.v, request.body()); client.global.set("code", response.body.refresh_token) %}
###
PUT URL/{{login.response.body.$.id}}
Authorization: Bearer {{login.response.body.$.v}}
Content-Type: application/x-www-form-urlencoded

a=b&passwd=secret11`, "URL", strings.Replace(srv.URL, "://", "://me:secret12@", 1)))
	p := s.run(0, "run --env dev --data u.csv a.http")
	p.prints("?page=2&x=***", `"user": "ann"`, "Authorization: Bearer ***", "login.response.body.$.id = 4711", "Set-Cookie: s=***; Path=/", `"token_type": "Bearer"`, "a=b&passwd=***")
	if shown := p.stdout.String() + p.stderr.String(); strings.Contains(shown, "secret") || strings.Contains(shown, `": 9753`) {
		t.Errorf("a secret is shown:\n%s", shown)
	}
	s.run(0, "run --env dev --data u.csv a.http --show-secrets").prints("Bearer secret5", "passwd=secret11")
}

func TestAnImportedCommandSendsWhatCurlWould(t *testing.T) {
	s := newShell(t, "photo.png", "\x89PNG {{x}}")
	srv := s.server(func(w http.ResponseWriter, r *http.Request) {
		if file, header, err := r.FormFile("f"); r.URL.Path == "/form" && (err != nil || header.Size != 10 || r.FormValue("a") != "###") {
			t.Error(file, header, err)
		}
	})
	p := s.command(binary, "import", "-")
	p.Stdin = strings.NewReader("curl -k '" + srv.URL + "/a?b={{c}}' \\\r\n -H 'X-Note: {{$uuid}}' --data-raw $'{{d}}\\n###\\n> {% e() %}' ;\n" +
		"curl -F f=@photo.png -F 'a=###' " + srv.URL + "/form")
	p.exits(0, p.Run())
	expectIn(t, p.stderr.String(), "give -k")
	srv.saw(t)
	s.write("a.http", p.stdout.String())
	s.run(0, "run a.http")
	if sent := srv.take(); len(sent) != 2 || sent[0] != "POST /a?b={{c}} [{{$uuid}}] {{d}}\n###\n> {% e() %}" {
		t.Errorf("%q", sent)
	}
	s.refuses("asynchttp import -", "import curl http://h.test/?secret")
}
