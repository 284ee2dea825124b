package errno

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
)

func TestAWinsockErrorMatchesBothNumbersAndKeepsItsTypeAndText(t *testing.T) {
	for number, meaning := range map[syscall.Errno]syscall.Errno{
		10054: syscall.ECONNRESET,
		10060: syscall.ETIMEDOUT,
		10061: syscall.ECONNREFUSED,
	} {
		given := &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connectex", number)}
		err := fromWindows(given)
		if !errors.Is(err, number) || !errors.Is(err, meaning) || errors.Is(err, syscall.EPIPE) || err.Error() != given.Error() {
			t.Errorf("%d became %#v", number, err)
		}
		if op, ok := errors.AsType[*net.OpError](err); !ok || op.Timeout() != (meaning == syscall.ETIMEDOUT) {
			t.Errorf("%d: got %#v", number, err)
		}
	}
}

func TestOtherErrorsAreLeftAlone(t *testing.T) {
	for _, err := range []error{nil, io.EOF, syscall.Errno(5)} {
		if got := fromWindows(err); !errors.Is(err, got) {
			t.Errorf("%v became %#v", err, got)
		}
	}
}
