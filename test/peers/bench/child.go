package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"golang.org/x/sys/unix"

	"github.com/asynchttp/asynchttp/test/peers/internal/server"
)

// runChild makes one measurement of a Go client, and prints its sample.
func runChild(spec string) error {
	j := new(job)
	if err := json.Unmarshal([]byte(spec), j); err != nil {
		return err
	}
	c, err := findCell(j.Row, j.Cell)
	if err != nil {
		return err
	}
	j.workload = c.work
	j.uploadFile = j.Site.MiBFile
	if j.trust, err = server.Trusting(j.Site.CertFile); err != nil {
		return err
	}
	if j.addresses > 0 {
		j.trust.ServerName = "localhost" // the certificate names none of the aliases
	}
	if !c.ours {
		j.ProfileDir = ""
	}
	if j.cohosted {
		s := httptest.NewServer(http.HandlerFunc(serveSmall))
		defer s.Close()
		j.Site.Addrs[j.server] = s.Listener.Addr().String()
	}
	s, err := c.inChild(j)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(s)
}

// driven makes a client's measurement out of the function that opens its driver.
func driven(open func(*job) (driver, error)) func(*job) (sample, error) {
	return func(j *job) (sample, error) {
		urls := j.urls()
		timed := newBatch(&j.workload, urls, j.count, 0)
		if j.count == 0 {
			timed.minCount, timed.minTime = j.inFlight, j.Round
		}
		var drive driver
		var err error
		if !j.cold {
			if drive, err = open(j); err != nil {
				return sample{}, err
			}
			j.warmUp(drive, urls)
		}
		s, err := j.meter(func() error {
			if j.cold {
				if drive, err = open(j); err != nil {
					return err
				}
			}
			if j.idle {
				time.Sleep(j.Round)
			} else {
				timed.run(drive)
			}
			return nil
		})
		s.Requests = timed.latency.TotalCount()
		s.P50 = time.Duration(timed.latency.ValueAtQuantile(50))
		s.P99 = time.Duration(timed.latency.ValueAtQuantile(99))
		if err == nil && s.Requests != int64(timed.sent) {
			err = fmt.Errorf("%d requests got %d replies", timed.sent, s.Requests)
		}
		return s, err
	}
}

func (j *job) warmUp(drive driver, urls []string) {
	switch {
	case j.warmPath != "":
		warm := *j
		warm.path, warm.inFlight = j.warmPath, 1
		newBatch(&warm.workload, warm.urls(), 1, 0).run(drive)
	case j.count == 0:
		// One request goes first, or net/http opens a connection for every HTTP/2 caller.
		newBatch(&j.workload, urls, 1, 0).run(drive)
		newBatch(&j.workload, urls, 2*max(j.inFlight, j.hosts()), j.Round/4).run(drive)
	}
	if j.idle {
		debug.FreeOSMemory() // or the runtime does it during the measurement
		time.Sleep(settleTime)
	}
}

// settleTime lets a client and the runtime wind down before idleness is measured.
const settleTime = 100 * time.Millisecond

// meter returns what the process spends on work.
func (j *job) meter(work func() error) (sample, error) {
	stopProfile, err := j.startProfile()
	if err != nil {
		return sample{}, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began, cpu := time.Now(), processCPU()
	err = work()
	s := sample{CPU: processCPU() - cpu, Elapsed: time.Since(began)}
	runtime.ReadMemStats(&after)
	s.Allocs = after.Mallocs - before.Mallocs
	s.Heap = after.HeapSys // the most that the heap has ever been
	s.RSS = peakRSS(os.Getpid())
	return s, errors.Join(err, stopProfile())
}

func processCPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // fails only for an unknown clock
	return time.Duration(t.Nano())
}

// startProfile writes ROW.CLIENT.cpu.pprof and ROW.CLIENT.allocs.pprof, if
// profiles are wanted. Each round replaces the last.
func (j *job) startProfile() (stop func() error, err error) {
	if j.ProfileDir == "" {
		return func() error { return nil }, nil
	}
	if err := os.MkdirAll(j.ProfileDir, 0o755); err != nil {
		return nil, err
	}
	name := filepath.Join(j.ProfileDir, regexp.MustCompile(`[^\w.]+`).ReplaceAllString(j.Row+"."+j.Cell, "-"))
	cpu, err := os.Create(name + ".cpu.pprof")
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		allocs, err := os.Create(name + ".allocs.pprof")
		if err != nil {
			return err
		}
		runtime.GC() // the profile ends at the last collection
		return errors.Join(pprof.Lookup("allocs").WriteTo(allocs, 0), allocs.Close(), cpu.Close())
	}, pprof.StartCPUProfile(cpu)
}
