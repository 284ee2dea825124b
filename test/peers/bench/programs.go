package main

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Other load generators. Each is charged for its whole process, so it runs for
// longer than a round. They check statuses, but cannot check lengths.
var (
	wrk        = client{name: "wrk", program: runWrk}
	hey        = client{name: "hey", program: runHey}
	vegeta     = client{name: "vegeta", program: runVegeta}
	bombardier = client{name: "bombardier", program: runBombardier}
	h2load     = client{name: "h2load", program: runH2load}
)

// programTime is two rounds, in the whole seconds that every program takes.
func (j *job) programTime() time.Duration {
	return time.Duration(math.Ceil(2*j.Round.Seconds())) * time.Second
}

func (j *job) programSeconds() string { return fmt.Sprint(j.programTime().Seconds(), "s") }

// withHeaders returns args, a flag for each header, and then rest.
func (j *job) withHeaders(flag string, args []string, rest ...string) []string {
	for field := range slices.Chunk(j.fields(), 2) {
		args = append(args, flag, field[0]+": "+field[1])
	}
	return append(args, rest...)
}

// summary is a program's printed report.
type summary []byte

// find returns what the pattern's group matches, or "".
func (s summary) find(pattern string) string {
	if m := regexp.MustCompile(pattern).FindSubmatch(s); m != nil {
		return string(m[1])
	}
	return ""
}

func (s summary) count(pattern string) int64 {
	n, _ := strconv.ParseInt(s.find(pattern), 10, 64)
	return n
}

func (s summary) duration(pattern, unit string) time.Duration {
	d, _ := time.ParseDuration(s.find(pattern) + unit)
	return d
}

// checked fails a sample unless it has requests, and all of them went well.
func (s summary) checked(measured sample, allWell bool) (sample, error) {
	if !allWell || measured.Requests == 0 || measured.Elapsed == 0 {
		return sample{}, fmt.Errorf("requests failed: %.1000s", []byte(s))
	}
	return measured, nil
}

// wrkPipeline has wrk write so many requests at once, made ahead.
const wrkPipeline = `
function init() batch = string.rep(wrk.format(), %d) end
function request() return batch end
`

func runWrk(l *lab, j *job) (sample, error) {
	args := []string{"-t1", "-c", strconv.Itoa(j.connections()), "-d", j.programSeconds(), "--latency"}
	if j.pipeline > 0 {
		if err := l.Write("pipeline.lua", fmt.Appendf(nil, wrkPipeline, j.pipeline)); err != nil {
			return sample{}, err
		}
		args = append(args, "-s", l.Path("pipeline.lua"))
	}
	out, s, err := l.run(j, "wrk", j.withHeaders("-H", args, j.url(j.addr()))...)
	if err != nil {
		return s, err
	}
	s.Requests, s.Elapsed = out.count(`(\d+) requests in`), out.duration(`requests in (\S+),`, "")
	s.P50, s.P99 = out.duration(` 50%\s+(\S+)`, ""), out.duration(` 99%\s+(\S+)`, "")
	return out.checked(s, out.find(`(Socket errors|Non-2xx)`) == "")
}

func runHey(l *lab, j *job) (sample, error) {
	args := []string{"-cpus", "1", "-c", strconv.Itoa(j.inFlight), "-z", j.programSeconds()}
	out, s, err := l.run(j, "hey", j.withHeaders("-H", args, j.url(j.addr()))...)
	if err != nil {
		return s, err
	}
	s.Requests, s.Elapsed = out.count(`\[200\]\s+(\d+) responses`), out.duration(`Total:\s+(\S+) secs`, "s")
	s.P50, s.P99 = out.duration(`50% in (\S+)`, "s"), out.duration(`99% in (\S+)`, "s")
	return out.checked(s, out.find(`(Error distribution|\[[^2]\d\d\]\s+\d+ responses)`) == "")
}

func runH2load(l *lab, j *job) (sample, error) {
	if err := l.Write("h2load.urls", []byte(strings.Join(j.urls(), "\n"))); err != nil {
		return sample{}, err
	}
	args := []string{"-c1", "-m", strconv.Itoa(j.inFlight), "-D", j.programSeconds(), "-i", l.Path("h2load.urls")}
	out, s, err := l.run(j, "h2load", j.withHeaders("-H", args)...)
	if err != nil {
		return s, err
	}
	s.Requests, s.Elapsed = out.count(`(\d+) succeeded`), j.programTime()
	return out.checked(s, out.find(`( 0 failed, 0 errored, 0 timeout)`) != "" && out.find(`Application protocol: (\S+)`) == "h2")
}

func runBombardier(l *lab, j *job) (sample, error) {
	args := []string{"-c", strconv.Itoa(j.inFlight), "-d", j.programSeconds(), "--latencies", "--print=result", "--format=json"}
	out, s, err := l.run(j, "bombardier", j.withHeaders("-H", args, j.url(j.addr()))...)
	if err != nil {
		return s, err
	}
	s.Requests, s.Elapsed = out.count(`"req2xx":(\d+)`), out.duration(`"timeTakenSeconds":([\d.]+)`, "s")
	s.P50, s.P99 = out.duration(`"50":(\d+)`, "us"), out.duration(`"99":(\d+)`, "us")
	return out.checked(s, out.find(`"(req[1345]xx|others)":[1-9]`) == "")
}

func runVegeta(l *lab, j *job) (sample, error) {
	if err := l.Write("vegeta.targets", []byte("GET "+j.url(j.addr())+"\n")); err != nil {
		return sample{}, err
	}
	workers, results := strconv.Itoa(j.inFlight), l.Path("vegeta.results")
	_, s, err := l.run(j, "vegeta", j.withHeaders("-header", []string{
		"attack", "-rate=0", "-workers", workers, "-max-workers", workers, "-max-body=0",
		"-duration", j.programSeconds(), "-targets", l.Path("vegeta.targets"), "-output", results,
	})...)
	if err != nil {
		return s, err
	}
	out, _, err := l.run(j, "vegeta", "report", "-type=json", results) // not charged
	if err != nil {
		return s, err
	}
	var report struct {
		Requests  int64
		Duration  time.Duration
		Success   float64
		Latencies map[string]time.Duration
	}
	if err := json.Unmarshal(out, &report); err != nil {
		return s, err
	}
	s.Requests, s.Elapsed, s.P50, s.P99 = report.Requests, report.Duration, report.Latencies["50th"], report.Latencies["99th"]
	return out.checked(s, report.Success == 1)
}
