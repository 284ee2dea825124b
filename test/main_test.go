// Package test checks the client end to end, through its public API, against
// servers that the tests start on loopback.
package test

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

func TestMain(m *testing.M) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		os.Unsetenv(name)
		os.Unsetenv(strings.ToLower(name))
	}
	// The first socket opens the runtime's own poller, which is never closed.
	must(net.Listen("tcp", faulty.AnyPort)).Close()

	findLeaks := watchLeaks()
	code := m.Run()
	if code == 0 {
		if err := findLeaks(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// watchLeaks returns a function that reports the goroutines and descriptors
// that have appeared since, and do not go away.
func watchLeaks() func() error {
	goroutines, before := goleak.IgnoreCurrent(), descriptors()
	return func() (err error) {
		poll(func() bool {
			if err = goleak.Find(goroutines); err == nil && descriptors() > before {
				err = fmt.Errorf("%d descriptors are open, up from %d", descriptors(), before)
			}
			return err == nil
		})
		return err
	}
}

// liveHeap returns the bytes in use. Tests that measure memory run alone.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go on the second cycle
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// allocatedBy returns the bytes allocated while work ran, which bounds its peak.
func allocatedBy(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
