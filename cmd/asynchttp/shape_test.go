package main

import (
	"net/http"
	"sync/atomic"
	"testing"
)

func TestFlagsShapeTheLoad(t *testing.T) {
	s := newShell(t)
	url := s.server(nil).URL
	s.run(0, "load --ramp 0:3 --ramp 1s:3 "+url).prints("2 stages up to 3 in flight, for 1s", "peak of 3")
	s.run(0, "load -c2 -n4 --warmup 200ms "+url).prints("after a warm-up of 200ms", "4: 4 ok")
	s.write("slow.http", "# @think 1s\n"+url+"/a\n###\n"+url+"/b")
	s.run(1, "load -c2 -d 500ms --drain 0 slow.http").prints("step GET /b never ran", "no iteration finished")
	s.run(0, "load -c2 -d 500ms --drain 1m slow.http").prints("Iterations 2: 2 ok", "2 opened")

	for line, message := range map[string]string{
		"--ramp 5s":                          "DURATION:USERS",
		"--ramp 5s:1.5":                      "DURATION:USERS",
		"--ramp 5s:0":                        "--ramp would start no user",
		"--ramp 5s:5 -R 5":                   "--ramp sets the number of users, so it excludes -R and --stage",
		"--pipeline 4 --http2":               "excludes --http2",
		"--pipeline 5k":                      "--pipeline is above 4,096",
		"--warmup -1s":                       "--warmup",
		"--metrics nine":                     "--metrics: needs PORT or HOST:PORT",
		"--find-rate":                        "--threshold must say",
		"--find-rate --threshold p99<1s -n5": "-n cannot be set in a search",
	} {
		s.refuses(message, "load "+url+" "+line)
	}
}

func TestPipeliningPutsSeveralRequestsOnAConnection(t *testing.T) {
	s := newShell(t)
	url := s.server(nil).URL
	s.write("a.http", url)
	for _, target := range []string{url, "a.http"} {
		r := s.result(s.run(0, "load -c16 -n200 --pipeline 8 -o - "+target).stdout.String())
		if r.Requests.OK != 200 || r.Sockets > 4 {
			t.Errorf("%s: %+v over %d sockets", target, r.Requests, r.Sockets)
		}
	}
}

func TestRedirectsAreFollowedOnlyIfAsked(t *testing.T) {
	s := newShell(t)
	url := s.server(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "/page", http.StatusFound)
		}
	}).URL
	s.run(0, "load -n2 "+url).prints("302 (2)", "responses were 3xx")
	s.run(0, "load -n2 -L "+url).prints("200 (2)", "2 redirects")
}

func TestNoResumeMakesEveryHandshakeAFullOne(t *testing.T) {
	s := newShell(t)
	srv := s.unstartedServer(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS.DidResume {
			w.WriteHeader(http.StatusAccepted)
		}
	})
	srv.StartTLS()
	s.run(0, "load -k -c1 -n4 --disable-keepalive --latency "+srv.URL).prints("202 (", "TLS handshake", "Connect")
	s.run(0, "load -k -c1 -n4 --disable-keepalive --no-resume "+srv.URL).prints("200 (4)")
}

func TestFindRateReportsItsTrialsInEveryOutput(t *testing.T) {
	s := newShell(t)
	var served atomic.Int64
	url := s.server(func(w http.ResponseWriter, _ *http.Request) {
		if served.Add(1) > 5 { // after the first trial
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}).URL
	s.run(0, "load --find-rate -R 5 -d 1s --threshold p99<1h -o r.json --html r.html "+url).prints("20.0/s", "failed", "OK: the highest rate is 5.00/s")
	expectIn(t, s.read("r.json"), `"max_rate": 5,`)
	expectIn(t, s.read("r.html"), "Trials", `"rates":[5,`)
	s.run(0, "report r.json").prints("highest")
	s.run(1, "load --find-rate -R 5 -d 1s --threshold p99<1h "+url).prints("no rate met the thresholds")
}

func TestAUserKeepsOneRowInEveryFileOfAMix(t *testing.T) {
	s := newShell(t, "users.csv", "name\nann\n")
	srv := s.server(nil)
	for _, name := range []string{"a", "b"} {
		s.write(name+".http", "# @once\n"+srv.URL+"/"+name+"/{{name}}\n###\n"+srv.URL)
	}
	s.run(0, "load -c1 -n6 --data users.csv --data-once a.http b.http").prints("Iterations 6: 6 ok")
}

func TestAScriptThatFailsBeforeItsRequestIsNotBlamedOnTheStepBefore(t *testing.T) {
	s := newShell(t)
	url := s.server(nil).URL
	s.write("a.http", "### one\n"+url+"\n### two\n< {% missing() %}\n"+url)
	r := s.result(s.run(1, "load -c1 -n3 -o - a.http").stdout.String())
	if one := r.Steps[0].Requests; one.OK != 3 || r.Iterations.Failed != 3 {
		t.Errorf("step one: %+v, iterations: %+v", one, r.Iterations)
	}
}

func TestARateThatTheScriptsCannotKeepIsInvalid(t *testing.T) {
	s := newShell(t)
	s.write("a.http", "< {% for (const end = Date.now() + 100; Date.now() < end;); %}\n"+s.server(nil).URL)
	p := s.command(binary, "load", "-R200", "-n40", "a.http")
	p.Env = append(p.Env, "GOMAXPROCS=4") // five engines, and so 50 of these scripts a second
	p.exits(3, p.Run()).prints("the generator fell behind")
}
