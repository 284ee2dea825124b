package main

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

const (
	// heapSlack covers what the runtime and the libraries keep once they have
	// been busy, such as the records of ended goroutines. It does not grow with
	// the number of requests.
	heapSlack = 2 << 20

	// settleTime is how long closing and ending may take.
	settleTime = 10 * time.Second
)

// usage is what the process holds.
type usage struct {
	heap                    uint64
	goroutines, descriptors int
}

func measure() (usage, error) {
	// Descriptors come first, because a collection closes a forgotten net.Conn.
	files, err := os.ReadDir("/dev/fd")
	runtime.GC()
	runtime.GC() // a sync.Pool lets go on the second cycle
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return usage{memory.HeapAlloc, runtime.NumGoroutine(), len(files)}, err
}

func (u usage) String() string {
	return fmt.Sprintf("heap %d KiB, %d goroutines, %d descriptors", u.heap>>10, u.goroutines, u.descriptors)
}

// heapWithin allows for the bytes that caches may hold.
func (u usage) heapWithin(start usage, cached uint64) error {
	if u.heap > start.heap+heapSlack+cached {
		return heapReturns.broken("%d KiB, up from %d KiB", u.heap>>10, start.heap>>10)
	}
	return nil
}

func (u usage) within(start usage) error {
	switch {
	case u.goroutines > start.goroutines:
		return goroutinesEnd.broken("%d, up from %d", u.goroutines, start.goroutines)
	case u.descriptors > start.descriptors:
		return filesClose.broken("%d, up from %d", u.descriptors, start.descriptors)
	}
	return u.heapWithin(start, 0)
}

// settle waits for the process's usage to pass check, and prints it.
func settle(stage string, check func(usage) error) error {
	var now usage
	err := eventually(func() (err error) {
		if now, err = measure(); err != nil {
			return err
		}
		return check(now)
	})
	fmt.Printf("%s: %v\n", stage, now)
	return err
}

// eventually returns nil as soon as check does, or its last error.
func eventually(check func() error) error {
	deadline := time.Now().Add(settleTime)
	for {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}
