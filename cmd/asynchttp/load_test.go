package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestWrksUsualFlagsWorkAsTyped(t *testing.T) {
	s := newShell(t)
	p := s.run(0, "load -t2 -c5 -d1.5s --latency "+s.server(nil).URL)
	p.prints("5 in flight", "200 (", "5 opened, HTTP/1.1", "p75", "OK: no errors")
	expectIn(t, p.stderr.String(), "p99", "0 errors\n")
	if output := p.stdout.String() + p.stderr.String(); strings.ContainsAny(output, "\r\x1b") || strings.Count(output, "\n") > 24 {
		t.Errorf("the output is not one screen of plain lines:\n%q", output)
	}
}

func TestHelpVersionCompletionAndDemoNeedNothingElse(t *testing.T) {
	s := newShell(t)
	s.run(0, "").prints("asynchttp load --demo")
	s.run(0, "load --help").prints("Examples:", "--connect-to", "Exit status")
	s.run(0, "--version").prints("asynchttp version")
	s.run(0, "completion bash").prints("complete -o")
	s.run(0, "load --demo -n 20").prints("20 ok")
}

func TestFlagsShapeTheRequest(t *testing.T) {
	s := newShell(t, "body", "from a file")
	srv := s.server(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/host" && r.Host != "shop.test" {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	s.run(0, "load "+srv.URL+"/a?b -n 1 -X put -b @body -H X-Note:1,2 -H", "X-Note:  3")
	s.run(0, "load -n1 -b text -H Host:shop.test "+srv.Listener.Addr().String()+"/host")
	s.run(0, "load -n1 -m DELETE http://shop.test/host --connect-to other.test:::1 --connect-to SHOP.test:80:"+srv.Listener.Addr().String())
	s.run(0, "load -n1 http://shop.test/host --proxy "+srv.URL)
	srv.saw(t, "PUT /a?b [1,2 3] from a file", "POST /host [] text", "DELETE /host []", "GET http://shop.test/host []")
	s.run(0, "load -c1 -n5 --disable-keepalive "+srv.URL).prints("5 opened")
}

func TestTLSFlags(t *testing.T) {
	s := newShell(t)
	srv := s.unstartedServer(func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(200 + len(r.TLS.PeerCertificates)) })
	srv.EnableHTTP2, srv.TLS = true, &tls.Config{ClientAuth: tls.RequestClientCert, NextProtos: []string{"h2", "http/1.1"}}
	srv.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(srv.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	s.write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: srv.Certificate().Raw})))
	s.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	s.run(1, "load -n1 "+srv.URL).prints("certificate", "no request succeeded")
	s.run(0, "load -n1 -k "+srv.URL).prints("200 (1)", "HTTP/1.1")
	s.run(0, "load -n1 --cacert cert --cert cert --key key "+srv.URL).prints("201 (1)")
	s.run(0, "load -n9 -k --http2 "+srv.URL).prints("200 (9)", "HTTP/2.0")
	s.run(0, "load -n9 --http2 --demo").prints("200 (9)", "HTTP/2.0")
}

func TestRatesAndStagesSetTheSchedule(t *testing.T) {
	s := newShell(t)
	url := s.server(nil).URL
	for _, flags := range []string{"-R 0.1k -d 0.2", "-R 6000/m -n 20", "-R 10/100ms -n 20 --poisson", "--stage 0:100 --stage 100ms:100 --stage 200ms:0"} {
		p := s.command(binary, strings.Fields("load -o - "+flags+" "+url)...)
		_ = p.Run() // a busy machine may fall behind, but the schedule is the same
		if r := s.result(p.stdout.String()); r.Settings.Model != "open" || r.Requests.Scheduled != 20 {
			t.Errorf("%s: %+v, %+v", flags, r.Settings, r.Requests)
		}
	}
}

func TestListsAreSentInTurn(t *testing.T) {
	s := newShell(t, "body", "b")
	srv := s.server(nil)
	s.write("list.txt", fmt.Sprintf("\ufeff%s/a\r\n\r\npost %[1]s/b\r\nX-Note: file\r\n@body", srv.URL))
	s.run(0, "load -c1 -n3 list.txt").prints("POST " + srv.URL + "/b")
	srv.saw(t, "GET /a []", "POST /b [file] b", "GET /a []")

	p := s.command(binary, "load", "-n1", "-H", "x-note: flag", "--format", "jsonl", "-")
	p.Stdin = strings.NewReader(`{"method": "PUT", "url": "` + srv.URL + `", "header": {"X-Note": ["file"]}, "body": "aGk="}`)
	p.exits(0, p.Run())
	srv.saw(t, "PUT / [flag] hi")
}

const shop = `# @name login
# @once
POST {{base}}/login

{"user": "{{user}}"}
### item
# @expect 404
# @think 1ms
GET {{base}}/items/{{user}}
X-Note: {{login.response.body.$.token}}
`

func TestAScenarioCarriesValuesAndCookies(t *testing.T) {
	s := newShell(t, "shop.http", shop, "each.http", strings.Replace(shop, "# @once\n", "", 1),
		"typo.http", strings.Replace(shop, "$.token", "$.tokn", 1), "users.csv", "id;user\n1;a/b\n2;c\n")
	srv := s.server(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
			fmt.Fprint(w, `{"token": "t"}`)
		} else if len(r.Cookies()) == 1 {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	flags := "load -c1 -n2 --data users.csv --var base=" + srv.URL
	s.run(0, flags+" shop.http --threshold item:errors<1%").prints("3 ok", "1 threshold met")
	srv.saw(t, `POST /login [] {"user": "a/b"}`, "GET /items/a%2Fb [t]", "GET /items/a%2Fb [t]")
	s.run(0, flags+" each.http")
	srv.saw(t, `POST /login [] {"user": "a/b"}`, "GET /items/a%2Fb [t]", `POST /login [] {"user": "c"}`, "GET /items/c [t]")
	_ = s.command(binary, "load", "-R5", "-n2", "--data=users.csv", "--var=base="+srv.URL, "shop.http").Run() // a busy machine may fall behind
	srv.mu.Lock()
	slices.Sort(srv.notes)
	srv.mu.Unlock()
	srv.saw(t, "GET /items/a%2Fb [t]", "GET /items/c [t]", `POST /login [] {"user": "a/b"}`, `POST /login [] {"user": "c"}`)
	s.run(1, flags+" typo.http").prints("2 × check {{login.response.body.$.tokn}} is not in the response")
}

func TestAMissedThresholdOrNoSuccessExitsWithOne(t *testing.T) {
	s := newShell(t)
	url := s.server(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/slow":
			<-r.Context().Done()
		}
	}).URL
	s.run(1, "load -n3 --threshold p99<1ns --threshold errors<1% "+url).prints("Missed p99<1ns", "Met errors<1%", "1 of 2 thresholds missed")
	s.run(1, "load -n3 "+url+"/down").prints("503 (3)", "no request succeeded")
	s.run(1, "load -n3 --timeout 50ms "+url+"/slow").prints("3 × timeout")
}

func TestEveryMistakeIsOneLineAndSendsNothing(t *testing.T) {
	s := newShell(t, "shop.http", shop, "users.csv", "user\nann\n", "empty.txt", "", "old.json", "kept")
	srv := s.server(nil)
	s.write("late.txt", srv.URL+"\nPUT "+srv.URL+"\nTransfer-Encoding: chunked")
	s.write("h2.txt", "GET "+srv.URL+" HTTP/2")
	s.write("late.http", srv.URL+"\n###\n"+srv.URL+"/{{\x1b[2Jnope}}")
	for line, message := range map[string]string{
		"URL":                                  "the commands are load,",
		"-c 10 URL":                            "the commands are load,",
		"load":                                 "needs a URL or a file",
		"load URL URL":                         "one URL or file",
		"load --demo URL":                      "takes no URL",
		"load URL -q 10":                       "use -R",
		"load URL -r5":                         "use -R",
		"load URL -s x.lua":                    ".http file",
		"load URL -Ysecret":                    "unknown flag -Y; see asynchttp load --help",
		"load URL --nope=secret":               "unknown flag --nope;",
		"load URL -c":                          "needs an argument",
		"load URL -c 0":                        `-c "0": needs a whole number`,
		"load URL --connections 2M":            "-c is above 1,000,000",
		"load URL -n 1.5":                      "-n",
		"load URL -t -1":                       "-t",
		"load URL -d 0":                        "-d",
		"load URL -R NaN":                      "-R",
		"load URL -R 5/0s":                     "-R",
		"load URL --stage 30s":                 "DURATION:RATE",
		"load URL --stage 1s:0":                "--stage would schedule nothing",
		"load URL --poisson":                   "--poisson needs -R or --stage",
		"load URL --shard 4/4":                 "from 0",
		"load URL --start-at 14:00":            "--start-at",
		"load URL -H secret":                   "-H: a header is written",
		"load URL -H Content-Length:5":         "contradicts",
		"load URL -m G/T":                      "needs a method",
		"load URL -b @none":                    "-b: cannot read none",
		"load URL --threshold p99<200":         "a time with a unit",
		"load URL --connect-to a:1":            "HOST:PORT:TO-HOST:TO-PORT",
		"load URL --proxy ftp://u:secret@p":    "--proxy",
		"load URL --cacert users.csv":          "no PEM certificate",
		"load URL --key users.csv":             "--key needs --cert",
		"load URL --cert users.csv":            "--cert and --key",
		"load URL --data users.csv":            "no request uses a column of users.csv",
		"load URL --format http":               "not a URL",
		"load URL -o none/r.json":              "-o: cannot write none/r.json",
		"load URL -o old.json --html .":        "--html: cannot write .",
		"load URL -o new.json --html new.json": "different files",
		"load URL -o - --html -":               "different files",
		"load URL -b @old.json -o ./old.json":  "would overwrite an input",
		"load u:secret@none.test/?secret":      "a URL starts with http://",
		"load http://u:secret@h:x/?secret":     "malformed",
		"load empty.txt -o old.json":           "holds no requests",
		"load late.txt":                        "late.txt:2: invalid request",
		"load h2.txt":                          "h2.txt:1: the request asks for HTTP/2",
		"load shop.http --var user=a --var base=URL -H Content-Length:5": "shop.http:3: invalid request",
		"load late.http":                                                    `late.http:3: {{\x1b[2Jnope}} is not defined`,
		"load shop.http -m PUT":                                             "do not apply",
		"load shop.http --var secret":                                       "NAME=VALUE",
		"load shop.http --data users.csv --shard 0/2":                       "a row for each of 2 shards",
		"load shop.http --data users.csv --var base=URL --html users.csv":   "would overwrite an input",
		"load shop.http --var user=a --var base=URL --threshold log:p99<1s": "names no step",
		"report": "needs the result files",
	} {
		s.refuses(message, strings.ReplaceAll(line, "URL", srv.URL))
	}
	srv.saw(t)
	if files, _ := os.ReadDir(s.dir); len(files) != 7 || s.read("old.json") != "kept" {
		t.Errorf("a refused run changed the files: %v", files)
	}
}

func TestOutputsHoldNoSecretAndNoLiveMarkup(t *testing.T) {
	s := newShell(t, "r.json", `{"format": 1, "valid": true, "warnings": ["`+strings.Repeat("an older, longer file ", 10000))
	url := strings.Replace(s.server(nil).URL, "://", "://user:secret@", 1)
	s.write("a.http", "### </script><img src=x>\x1b[31m\nPOST "+url+"/?secret\nA: secret\n\nsecret\n###\n"+url+"/?secret")
	for _, target := range []string{url + "/?secret", "a.http"} {
		p := s.run(0, "load -n2 -H B:secret -o r.json --html r.html", target)
		s.result(s.read("r.json"))
		all := p.stdout.String() + p.stderr.String() + s.read("r.json") + s.read("r.html")
		if strings.Contains(all, "secret") || strings.Contains(all, "\x1b") || strings.Contains(s.read("r.html"), "<img") {
			t.Errorf("%s: an output holds a secret, an escape sequence or markup", target)
		}
	}
	expectIn(t, s.read("r.html"), "&lt;/script&gt;&lt;img src=x&gt;", "default-src 'none'", "The MIT License", `"percentiles":[0,`)
}
