package connmgr

import (
	"errors"
	"net"
	"strings"
	"syscall"
)

// spareDescriptors is more than a program's files and listeners are likely to need.
const spareDescriptors = 4096

// Affordable returns values for the pool's MaxTotal and MaxIdle that leave the
// program some of its file descriptors: a quarter and two thirds of them, or else
// 4,096 if that is fewer.
func Affordable() (total, idle int) {
	limit := descriptorLimit()
	return max(limit/4*3, limit-spareDescriptors), max(limit/3, limit-spareDescriptors)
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
