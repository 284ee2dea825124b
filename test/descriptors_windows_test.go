package test

import "syscall"

// descriptors counts the open sockets. A process's handles are small multiples of 4.
func descriptors() (sockets int) {
	for handle := syscall.Handle(4); handle < 1<<14; handle += 4 {
		if _, err := syscall.Getsockname(handle); err == nil {
			sockets++
		}
	}
	return sockets
}
