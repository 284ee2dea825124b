//go:build !unix

package connmgr

// descriptorLimit returns 0, since these systems set no limit for a process.
func descriptorLimit() int { return 0 }
