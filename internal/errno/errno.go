// Package errno makes a socket's errors match the same syscall constants on
// every system. On Windows, syscall.ECONNREFUSED and its kin are numbers that Go
// invented, and no call ever returns them.
package errno

import (
	"errors"
	"net"
	"runtime"
	"syscall"
)

// windowsNumbers gives the POSIX meaning of Winsock's errors, and of the Win32
// errors in which an overlapped call can end.
var windowsNumbers = map[syscall.Errno]syscall.Errno{
	64:    syscall.ECONNRESET,    // ERROR_NETNAME_DELETED
	121:   syscall.ETIMEDOUT,     // ERROR_SEM_TIMEOUT
	1225:  syscall.ECONNREFUSED,  // ERROR_CONNECTION_REFUSED
	1231:  syscall.ENETUNREACH,   // ERROR_NETWORK_UNREACHABLE
	1232:  syscall.EHOSTUNREACH,  // ERROR_HOST_UNREACHABLE
	1236:  syscall.ECONNRESET,    // ERROR_CONNECTION_ABORTED
	10024: syscall.EMFILE,        // WSAEMFILE
	10048: syscall.EADDRINUSE,    // WSAEADDRINUSE
	10049: syscall.EADDRNOTAVAIL, // WSAEADDRNOTAVAIL
	10050: syscall.ENETDOWN,      // WSAENETDOWN
	10051: syscall.ENETUNREACH,   // WSAENETUNREACH
	10052: syscall.ECONNRESET,    // WSAENETRESET
	10053: syscall.ECONNRESET,    // WSAECONNABORTED, which is how a reset ends a write
	10054: syscall.ECONNRESET,    // WSAECONNRESET
	10055: syscall.EADDRNOTAVAIL, // WSAENOBUFS, which is how a connect runs out of ports
	10058: syscall.EPIPE,         // WSAESHUTDOWN
	10060: syscall.ETIMEDOUT,     // WSAETIMEDOUT
	10061: syscall.ECONNREFUSED,  // WSAECONNREFUSED
	10065: syscall.EHOSTUNREACH,  // WSAEHOSTUNREACH
}

// Portable returns an error that matches all that err does, and the POSIX
// constant of the same meaning too. A *net.OpError stays one.
func Portable(err error) error {
	if runtime.GOOS != "windows" {
		return err
	}
	return fromWindows(err)
}

func fromWindows(err error) error {
	number, _ := errors.AsType[syscall.Errno](err)
	meaning, known := windowsNumbers[number]
	if !known {
		return err
	}
	if op, ok := err.(*net.OpError); ok { //nolint:errorlint // only the outermost error can be rebuilt
		rebuilt := *op
		rebuilt.Err = &synonym{op.Err, meaning}
		return &rebuilt
	}
	return &synonym{err, meaning}
}

// synonym is an error that also answers to another number.
type synonym struct {
	error
	meaning syscall.Errno
}

func (s *synonym) Unwrap() error        { return s.error }
func (s *synonym) Is(target error) bool { return target == s.meaning }
func (s *synonym) Timeout() bool        { return s.meaning.Timeout() }
