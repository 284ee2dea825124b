//go:build !unix

package connmgr

import "math"

// descriptorLimit is out of reach, since these systems set none for a process.
func descriptorLimit() int { return math.MaxInt32 }
