package main

import (
	"bytes"
	"net/http"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/load"
)

// capacity is the most requests a second that /limited answers.
const capacity = 3700

var (
	findRate = client{name: "asynchttp load --find-rate", program: runFindRate}

	foundShare = metric{"÷ the capacity", func(s sample) float64 { return known(int64(s.MaxRate)) / capacity }}
	trials     = metric{"trials", func(s sample) float64 { return known(s.Trials) }}
)

func findRateRow() row {
	return row{
		name: "load-find-rate", title: "--find-rate with p99<100ms and trials of 2 s, on a server that takes 3,700 requests a second", maxRounds: 1,
		cells:   cells(workload{server: originPlain, path: "/limited"}, findRate),
		targets: []target{between(findRate, foundShare, 0.9, 1.1), atMost(findRate, trials, 12)},
	}
}

func runFindRate(l *lab, j *job) (sample, error) {
	command, err := l.BuildCommand(l.ctx)
	if err != nil {
		return sample{}, err
	}
	out, _, err := l.run(j, command, "load", "--find-rate", "-d", "2s", "--threshold", "p99<100ms", "-o", "-", j.url(j.addr()))
	if err != nil {
		return sample{}, err
	}
	result, err := load.Read(bytes.NewReader(out))
	if err != nil {
		return sample{}, err
	}
	return sample{MaxRate: result.MaxRate, Trials: int64(len(result.Trials))}, nil
}

// turnstile answers in order of arrival, at no more than the capacity.
type turnstile struct {
	mu   sync.Mutex
	free time.Time
}

func (t *turnstile) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	wait := max(time.Until(t.free), 0) + time.Second/capacity
	t.free = time.Now().Add(wait)
	t.mu.Unlock()
	time.Sleep(wait)
	serveSmall(w, r)
}
