package tunnel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// The numbers of RFC 1928, and of RFC 1929 for the login.
const (
	socksVersion = 5
	loginVersion = 1

	methodNone         = 0
	methodLogin        = 2
	methodUnacceptable = 0xff

	commandConnect = 1
	reserved       = 0
	succeeded      = 0

	addressIPv4 = 1
	addressName = 3
	addressIPv6 = 4

	maxText  = math.MaxUint8 // a name, user or password has one byte for its length
	portSize = 2
)

var socksReasons = map[byte]string{
	1: "general SOCKS server failure",
	2: "connection not allowed by ruleset",
	3: "network unreachable",
	4: "host unreachable",
	5: "connection refused",
	6: "TTL expired",
	7: "command not supported",
	8: "address type not supported",
}

// Unreachable reports whether a refusal is a SOCKS5 proxy's failure to reach the
// host. A refused login can carry the same numbers, so the reason decides too.
func Unreachable(status int, reason string) bool {
	const networkUnreachable, ttlExpired = 3, 6
	return networkUnreachable <= status && status <= ttlExpired && reason == socksReasons[byte(status)]
}

var (
	errHostLength  = fmt.Errorf("%w: SOCKS5 needs a host name of 1 to %d bytes", fault.ErrInvalidRequest, maxText)
	errLoginLength = fmt.Errorf("%w: SOCKS5 allows a user and a password of %d bytes each", fault.ErrInvalidRequest, maxText)
	errNotSOCKS5   = fmt.Errorf("%w: the proxy's reply is not SOCKS5", fault.ErrProtocol)
	errMethod      = fmt.Errorf("%w: the SOCKS5 proxy chose an authentication method that was not offered", fault.ErrProtocol)
	errAddressType = fmt.Errorf("%w: unknown address type in the SOCKS5 reply", fault.ErrProtocol)
	errSOCKSCut    = fmt.Errorf("connection closed within the SOCKS5 handshake: %w", io.ErrUnexpectedEOF)
)

// SOCKS5 asks the proxy on rw for a connection to host and port. host is an IP
// address without brackets, or a name for the proxy to resolve. It offers to
// log in unless both user and password are empty.
func SOCKS5(rw io.ReadWriter, host string, port uint16, user, password string) error {
	if host == "" || len(host) > maxText {
		return errHostLength
	}
	if len(user) > maxText || len(password) > maxText {
		return errLoginLength
	}
	s := &socks{rw: rw}
	if err := s.authenticate(user, password); err != nil {
		return err
	}
	return s.connect(host, port)
}

// socks is one handshake. It reads exact lengths, and so never past the end.
type socks struct {
	rw  io.ReadWriter
	buf [1 + 2*(1+maxText)]byte // the login is the longest message
}

func (s *socks) authenticate(user, password string) error {
	hasLogin := user != "" || password != ""
	greeting := append(s.buf[:0], socksVersion, 1, methodNone)
	if hasLogin {
		greeting = append(s.buf[:0], socksVersion, 2, methodNone, methodLogin)
	}
	version, method, err := s.ask(greeting)
	switch {
	case err != nil:
		return err
	case version != socksVersion:
		return errNotSOCKS5
	case method == methodNone:
		return nil
	case method == methodLogin && hasLogin:
		return s.logIn(user, password)
	case method == methodLogin || method == methodUnacceptable:
		return &Refusal{Status: methodUnacceptable, Reason: "no acceptable authentication method"}
	}
	return errMethod
}

func (s *socks) logIn(user, password string) error {
	version, status, err := s.ask(appendText(appendText(append(s.buf[:0], loginVersion), user), password))
	switch {
	case err != nil:
		return err
	case version != loginVersion && version != socksVersion: // some proxies answer with the latter
		return errNotSOCKS5
	case status != succeeded:
		return &Refusal{Status: int(status), Reason: "user or password rejected"}
	}
	return nil
}

func (s *socks) connect(host string, port uint16) error {
	request := appendAddress(append(s.buf[:0], socksVersion, commandConnect, reserved), host)
	version, code, err := s.ask(binary.BigEndian.AppendUint16(request, port))
	switch {
	case err != nil:
		return err
	case version != socksVersion:
		return errNotSOCKS5
	case code != succeeded:
		reason, ok := socksReasons[code]
		if !ok {
			reason = "unassigned SOCKS5 reply code"
		}
		return &Refusal{Status: int(code), Reason: reason}
	}
	return s.skipBoundAddress()
}

// skipBoundAddress reads the rest of the reply, which is of no use to a client.
func (s *socks) skipBoundAddress() error {
	start, err := s.read(3) // reserved, the type, and the address's first byte
	if err != nil {
		return err
	}
	var left int
	switch start[1] {
	case addressIPv4:
		left = 4 - 1
	case addressIPv6:
		left = 16 - 1
	case addressName:
		left = int(start[2])
	default:
		return errAddressType
	}
	_, err = s.read(left + portSize)
	return err
}

// ask sends request and reads the two bytes that every reply begins with.
func (s *socks) ask(request []byte) (version, code byte, err error) {
	if _, err := s.rw.Write(request); err != nil {
		return 0, 0, err
	}
	reply, err := s.read(2)
	return reply[0], reply[1], err
}

func (s *socks) read(n int) ([]byte, error) {
	_, err := io.ReadFull(s.rw, s.buf[:n])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errSOCKSCut
	}
	return s.buf[:n], err
}

func appendAddress(dst []byte, host string) []byte {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return appendText(append(dst, addressName), host)
	}
	addr = addr.Unmap()
	if addr.Is4() {
		return append(append(dst, addressIPv4), addr.AsSlice()...)
	}
	return append(append(dst, addressIPv6), addr.AsSlice()...)
}

func appendText(dst []byte, text string) []byte {
	return append(append(dst, byte(len(text))), text...)
}
