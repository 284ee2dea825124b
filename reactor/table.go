//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package reactor

import (
	"sync/atomic"

	"github.com/panjf2000/gnet/v2/pkg/netpoll"
)

// socketTable finds a worker's sockets by descriptor. Changes need the worker's
// lock, and get needs none.
type socketTable struct {
	sockets atomic.Pointer[[]atomic.Pointer[socket]]

	// An attachment outlives its descriptor. Under the poll_opt tag the kernel holds
	// a pointer to it, which an event that is already fetched may still carry.
	attachments []*netpoll.PollAttachment
}

// get returns nil for a descriptor that has been removed.
func (t *socketTable) get(fd int) *socket { return (*t.sockets.Load())[fd].Load() }

func (t *socketTable) remove(fd int) { (*t.sockets.Load())[fd].Store(nil) }

// add returns what to register with the poller.
func (t *socketTable) add(fd int, s *socket, onEvent netpoll.PollEventHandler) *netpoll.PollAttachment {
	if fd >= len(t.attachments) {
		t.grow(max(fd+1, 2*len(t.attachments)))
	}
	(*t.sockets.Load())[fd].Store(s)
	if t.attachments[fd] == nil {
		t.attachments[fd] = &netpoll.PollAttachment{FD: fd, Callback: onEvent}
	}
	return t.attachments[fd]
}

func (t *socketTable) grow(size int) {
	sockets := make([]atomic.Pointer[socket], size)
	for fd := range t.attachments {
		sockets[fd].Store(t.get(fd))
	}
	t.sockets.Store(&sockets)
	t.attachments = append(t.attachments, make([]*netpoll.PollAttachment, size-len(t.attachments))...)
}
