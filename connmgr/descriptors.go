package connmgr

import (
	"errors"
	"net"
	"strings"
	"syscall"
)

// spareDescriptors is more than a program's files and listeners are likely to need.
const spareDescriptors = 4096

// maxIdle returns how many idle connections leave the program enough file
// descriptors: two thirds of them or spareDescriptors, whichever is fewer. Zero
// means any number.
func maxIdle() int {
	limit := descriptorLimit()
	return max(limit/3, limit-spareDescriptors)
}

// outOfDescriptors reports whether err says that the process or the system can
// open no more files. The resolver keeps only the text of its errors.
func outOfDescriptors(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return strings.Contains(dns.Err, syscall.EMFILE.Error())
	}
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// freeDescriptors closes the older half of the idle connections.
func (m *Manager[D]) freeDescriptors() {
	closed := m.Pool.CloseOldest((m.Pool.Stats().Idle + 1) / 2)
	m.freed.Add(uint64(closed))
}
