package main

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func downAtDown(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/down" {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func TestARunWithErrorsIsNeverGreenAndFailsIfTheyAreMost(t *testing.T) {
	s := newShell(t)
	url := s.server(downAtDown).URL
	s.write("few.txt", fmt.Sprintf("%s/a\n%[1]s/b\n%[1]s/down", url))
	s.write("most.txt", fmt.Sprintf("%s/a\n%[1]s/down\n%[1]s/down", url))
	s.run(0, "load -n3 few.txt --threshold p90<1h --html r.html").prints("Hosts "+url, "1 × status 503 in GET "+url+"/down", "PASSED WITH ERRORS: 33.3% errors")
	expectIn(t, s.read("r.html"), `class="outcome PASSED WITH ERRORS"`, "<td>"+url+"</td>")
	s.run(1, "load -n3 most.txt --threshold p90<1h").prints("FAILED: most requests failed: 66.7%")
	s.run(0, "load -n3 most.txt --threshold errors<70%").prints("PASSED WITH ERRORS")
}

func TestATimeoutNamesItsStepAndFlagButNoSecret(t *testing.T) {
	s := newShell(t)
	url := s.server(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: 1\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}).URL
	s.write("a.http", "GET "+url+"/reset/{{password}}")
	p := s.run(1, "load -n1 --timeout 2s a.http --var password=secret --html r.html --junit r.xml -o r.json")
	p.prints("200 (1)", "9 B read", "Events 1", "1 × timeout in GET /reset/{{password}} (not finished within --timeout, while the body was arriving)")
	if all := p.stdout.String() + s.read("r.html") + s.read("r.xml") + s.read("r.json"); strings.Contains(all, "secret") {
		t.Error("an output holds the password")
	}
}

func TestAnOutputReplacesOnlyAnEarlierOneOfItsKind(t *testing.T) {
	s := newShell(t, "notes.md", "kept", "package.json", `{"format": 1, "name": "kept"}`, "users.csv", "time,name\n", "empty", "")
	const all = "load --demo -n1 -o r.json --html r.html --junit r.xml --csv empty"
	s.run(0, all)
	s.run(0, all)
	for line, message := range map[string]string{
		"-o out.csv":      "for a CSV timeline use --csv out.csv",
		"-o out.HTML":     "use --html",
		"--html out.xml":  "use --junit",
		"--csv r.json":    "use -o",
		"-o notes.md":     "not a JSON result",
		"-o package.json": "not a JSON result",
		"--csv users.csv": "not a CSV timeline",
		"--html empty":    "not an HTML report",
	} {
		s.refuses(message, "load --demo "+line)
	}
	if files, _ := os.ReadDir(s.dir); len(files) != 7 || s.read("notes.md") != "kept" {
		t.Errorf("a refused run changed the files: %v", files)
	}
}

func TestJUnitAndCSVHoldTheThresholdsAndTheTimeline(t *testing.T) {
	const name = `]]><a b="&.http`
	s := newShell(t)
	s.write("a.http", "### "+name+"\nGET "+s.server(nil).URL)
	s.run(1, "load a.http -n7 --junit r.xml --csv r.csv --threshold max<1h --threshold", name+":max<1ns")
	var junit struct {
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string    `xml:"name,attr"`
			Failure *struct{} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	err := xml.Unmarshal([]byte(s.read("r.xml")), &junit)
	if err != nil || junit.Failures != 1 || len(junit.Cases) != 3 || junit.Cases[2].Name != name+":max<1ns" || junit.Cases[2].Failure == nil {
		t.Errorf("%v\n%s", err, s.read("r.xml"))
	}
	rows, err := csv.NewReader(strings.NewReader(s.read("r.csv"))).ReadAll()
	if err != nil || rows[0][6] != "ok" {
		t.Fatal(err, rows)
	}
	total := 0
	for _, row := range rows[1:] {
		var ok int
		_, _ = fmt.Sscan(row[6], &ok)
		total += ok
	}
	if total != 7 {
		t.Error(rows)
	}
	s.run(1, "load -n1 --junit r.xml "+s.server(downAtDown).URL+"/down")
	expectIn(t, s.read("r.xml"), `failures="1"`, "no request succeeded")
}

func TestMetricsAreServedOnLoopbackWhileTheRunLasts(t *testing.T) {
	s := newShell(t)
	scraped := make(chan struct{})
	var served atomic.Int64
	s.write("a.http", "### a\"b\\\nGET "+s.server(func(_ http.ResponseWriter, r *http.Request) {
		if served.Add(1) == 3 {
			select {
			case <-scraped:
			case <-r.Context().Done():
			}
		}
	}).URL)
	p := s.command(binary, "load", "-c1", "-n3", "--metrics", ":0", "a.http")
	p.Stderr = nil
	stderr, err := p.StderrPipe()
	if err := cmp.Or(err, p.Start()); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stderr)
	lines.Scan()
	url := strings.TrimPrefix(lines.Text(), "Metrics are at ")
	expectIn(t, url, "http://127.0.0.1:")
	var page []byte
	for !strings.Contains(string(page), `le="+Inf"} 2`) && lines.Scan() { // each line of progress follows an update
		resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}).Get(url)
		if err != nil {
			t.Fatal(err)
		}
		page, _ = io.ReadAll(resp.Body)
		resp.Body.Close()
	}
	close(scraped)
	expectIn(t, string(page), "asynchttp_load_in_flight 1\n", `asynchttp_load_requests_total{step="a\"b\\",outcome="ok"} 2`, `asynchttp_load_responses_total{status="200"} 2`)
	_, _ = io.Copy(io.Discard, stderr)
	p.exits(0, p.Wait())
}
