//go:build unix

package test

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

func (e *env) allowOnly128Descriptors() {
	var limit syscall.Rlimit
	e.check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	limit.Cur = 128
	e.check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
}

// descriptors counts the open ones.
func descriptors() int {
	dir := must(os.Open("/dev/fd"))
	defer dir.Close()
	return len(must(dir.Readdirnames(0)))
}

// exhaustDescriptors opens files until no more can be, and returns the undoing.
func (e *env) exhaustDescriptors() (restore func()) {
	e.allowOnly128Descriptors()
	var files []*os.File
	for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
		files = append(files, file)
	}
	return func() {
		for _, file := range files {
			file.Close()
		}
	}
}

func TestRunningOutOfDescriptorsFailsOnlyNewConnectionsAndPasses(t *testing.T) {
	over(t, all, func(e *env) {
		e.inChild(func() {
			known, g := e.gate()
			fresh := e.serve(site)
			warm, cold := e.client(Config{}), e.client(Config{})
			running := warm.Execute(&Request{URL: known.URL})
			receive(e, g.arrived)

			restore := e.exhaustDescriptors()
			for _, c := range []*Client{warm, cold} {
				for _, f := range e.start(c, fresh.URL, 20) {
					equal(e, "Sent", e.fails(f, syscall.EMFILE).Sent, false)
				}
			}
			close(g.pass)
			e.succeeds(running)
			e.get(warm, known.URL)

			restore()
			e.get(warm, fresh.URL)
			e.get(cold, fresh.URL)
		})
	})
}

func TestIdleConnectionsLeaveDescriptorsForTheProgram(t *testing.T) {
	over(t, all, func(e *env) {
		e.inChild(func() {
			e.allowOnly128Descriptors()
			o, c := e.serve(site), e.client(Config{})
			for i := range 200 {
				e.get(c, named(o.URL, fmt.Sprintf("host%d.test", i)))
			}
			equal(e, "Idle", c.Stats().Idle, 128/3)
			equal(e, "ConnectFailures", c.Stats().ConnectFailures, 0)
		})
	})
}

func TestIdleConnectionsGiveWayWhenDescriptorsRunOut(t *testing.T) {
	over(t, all, func(e *env) {
		e.inChild(func() {
			o, c := e.serve(site), e.client(Config{})
			for i := range 20 {
				e.get(c, named(o.URL, fmt.Sprintf("host%d.test", i)))
			}
			defer e.exhaustDescriptors()()
			e.get(c, named(o.URL, "new.test"))
			equal(e, "ConnectFailures", c.Stats().ConnectFailures, 0)
		})
	})
}

func TestABurstQueuesRatherThanRunOutOfDescriptors(t *testing.T) {
	over(t, plain, func(e *env) {
		e.inChild(func() {
			silent := faulty.Silent(e, faulty.AnyPort) // it takes none of this process's descriptors
			e.allowOnly128Descriptors()
			c := e.client(Config{})
			for _, f := range e.start(c, "http://"+silent, 300) {
				defer f.Cancel()
			}
			e.statsReach(c, "96 connecting", func(s asynchttp.Stats) bool { return s.Connecting == 96 })
			must(os.Open(os.DevNull)).Close()
			equal(e, "Pending", c.Stats().Pending, 300)
		})
	})
}
