package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/load"
)

var (
	loadURL = client{name: "asynchttp load", program: func(l *lab, j *job) (sample, error) {
		return runLoad(l, j, j.withHeaders("-H", nil, j.url(j.addr())))
	}}
	loadFile     = client{name: "asynchttp load, .http scenario", program: runLoadFile}
	loadScenario = client{name: "load.Run, Go scenario", ours: true, inChild: runScenario}
)

func loadRows() []row {
	const fixedRate = 50_000
	return []row{{
		name: "load", title: "load generators, 64 in flight: one URL, and scenarios of three steps", maxRounds: 3,
		cells: cells(small(workload{}), loadURL, loadScenario, loadFile, wrk, hey, vegeta, bombardier),
		targets: []target{
			atMost(loadURL, cpu, 1.15, wrk), atMost(loadURL, cpu, 1, hey, vegeta, bombardier),
			atMost(loadScenario, cpu, 2, loadURL), atMost(loadFile, cpu, 2, loadURL),
		},
	}, {
		name: "load-pipeline", title: "load generators, pipelined: 4 connections by 16", maxRounds: 3,
		cells:   cells(pipelined(), loadURL, wrk),
		targets: []target{atMost(loadURL, cpu, 1, wrk)},
	}, {
		name: "load-rate", title: "-R 50000 on one core", maxRounds: 3,
		cells:   cells(small(workload{rate: fixedRate}), loadURL),
		targets: []target{between(loadURL, rate, 0.995*fixedRate, 1.005*fixedRate)},
	}, {
		// A fifth of the requests fall due in the freeze, and wait evenly from
		// 0 to 1 s. So a tenth wait over 500 ms, and a hundredth over 950 ms.
		name: "load-freeze", title: "nginx freezes for 1 s of 5 at -R 1000: p90 should be 500 ms, and p99 950", maxRounds: 1,
		cells:   cells(small(workload{rate: 1000, freeze: true}), loadURL),
		targets: []target{between(loadURL, p90, 450, 550), between(loadURL, p99, 900, 1000)},
	},
		findRateRow(),
		pair("load-memory", "ten times the requests", rss, flat,
			loadURL.under("100,000", small(workload{count: 100_000})),
			loadURL.under("1,000,000", small(workload{count: 1_000_000}))).once(),
	}
}

// runLoad measures the command, as a whole process like the other programs.
func runLoad(l *lab, j *job, target []string) (sample, error) {
	command, err := l.BuildCommand(l.ctx)
	if err != nil {
		return sample{}, err
	}
	args := []string{"load", "-o", "-"}
	if j.rate > 0 {
		args = append(args, "-R", strconv.Itoa(j.rate))
	} else {
		args = append(args, "-c", strconv.Itoa(j.inFlight))
	}
	if j.pipeline > 0 {
		args = append(args, "--pipeline", strconv.Itoa(j.pipeline))
	}
	switch {
	case j.count > 0:
		args = append(args, "-n", strconv.Itoa(j.count))
	case j.freeze:
		args = append(args, "-d", "5s")
		defer l.freezeNginx(2*time.Second, time.Second)()
	default:
		args = append(args, "-d", j.programSeconds())
	}
	out, s, err := l.run(j, command, append(args, target...)...)
	if err != nil {
		return s, err
	}
	result, err := load.Read(bytes.NewReader(out))
	if err != nil {
		return s, err
	}
	return j.withResult(s, result)
}

// freezeNginx stops nginx after a delay, for a while. The result waits until it runs again.
func (l *lab) freezeNginx(delay, length time.Duration) (wait func()) {
	thawed := make(chan struct{})
	time.AfterFunc(delay, func() {
		defer close(thawed)
		_ = l.nginx.Signal(syscall.SIGSTOP) // if nginx is gone, the requests say so
		time.Sleep(length)
		_ = l.nginx.Signal(syscall.SIGCONT)
	})
	return func() { <-thawed }
}

func (j *job) withResult(s sample, r *load.Result) (sample, error) {
	if err := r.Err(); err != nil {
		return s, err
	}
	if r.Requests.Errors() > 0 || r.BytesRead < r.Requests.OK*j.reply {
		return s, fmt.Errorf("%+v, with %d bytes read", r.Requests, r.BytesRead)
	}
	s.Requests, s.Elapsed = r.Requests.OK, time.Duration(r.Seconds*float64(time.Second))
	s.P50, s.P90, s.P99 = r.Latency.Percentile(50), r.Latency.Percentile(90), r.Latency.Percentile(99)
	return s, nil
}

// Both scenarios log in, and send a value from the answer with two more requests.

func runLoadFile(l *lab, j *job) (sample, error) {
	var head []byte
	for field := range slices.Chunk(j.fields(), 2) {
		head = fmt.Appendf(head, "%s: %s\n", field[0], field[1])
	}
	text := fmt.Appendf(nil, "# @name login\nGET %s?step=login\n%s", j.url(j.addr()), head)
	for _, step := range laterSteps {
		text = fmt.Appendf(text, "\n###\n# @name %s\nGET %s?step=%[1]s\n%[3]sX-User: {{login.response.body.$.name}}\n", step, j.url(j.addr()), head)
	}
	if err := l.Write("scenario.http", text); err != nil {
		return sample{}, err
	}
	return runLoad(l, j, []string{l.Path("scenario.http")})
}

var laterSteps = []string{"browse", "buy"}

func runScenario(j *job) (sample, error) {
	step := func(name string) load.Step {
		return load.Step{Name: name, Request: asynchttp.Request{
			URL: j.url(j.addr()) + "?step=" + name, Header: asynchttp.NewHeader(j.fields()...),
		}}
	}
	login, later := step("login"), []load.Step{step(laterSteps[0]), step(laterSteps[1])}
	login.ReadBody = true
	plan := load.Plan{Concurrency: j.inFlight, Duration: j.programTime(), Scenario: func(u *load.User) error {
		resp, err := u.Do(login)
		if err != nil {
			return err
		}
		_, rest, found := bytes.Cut(resp.Body, []byte(`"name":"`))
		name, _, _ := bytes.Cut(rest, []byte(`"`))
		u.Check("has a name", found)
		for _, next := range later {
			next.Request.Header.Add("X-User", string(name))
			if _, err := u.Do(next); err != nil {
				return err
			}
		}
		return nil
	}}
	var result *load.Result
	s, err := j.meter(func() (err error) {
		result, err = load.Run(context.Background(), plan)
		return err
	})
	if err != nil {
		return s, err
	}
	return j.withResult(s, result)
}
