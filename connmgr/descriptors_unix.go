//go:build unix

package connmgr

import (
	"math"
	"syscall"
)

// descriptorLimit returns how many files the process may have open, or 0 if that
// is not known.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0
	}
	return int(min(limit.Cur, math.MaxInt32))
}
