// Package tunnel asks a proxy for a connection to another host, by HTTP CONNECT
// or by SOCKS5. The handshakes block, and leave timeouts and TLS to the caller.
// After one that succeeds, the next byte to be read is the other host's first.
package tunnel

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/asynchttp/asynchttp/internal/buffer"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/http1"
)

// Refusal is the error for a proxy that answered, and said no.
type Refusal struct {
	Status int        // the HTTP status, or the SOCKS5 code
	Reason string     // what Status means, never in the proxy's own words
	Header field.List // of an HTTP answer
}

func (r *Refusal) Error() string {
	return strings.TrimSpace("proxy refused: " + strconv.Itoa(r.Status) + " " + r.Reason)
}

// userAgent is sent because some proxies refuse a CONNECT without one.
const userAgent = "asynchttp"

// readSize holds nearly any proxy's answer in one read.
const readSize = 4 << 10

var (
	errUnsafeConnect = fmt.Errorf("%w: the address or credentials for CONNECT hold a forbidden character", fault.ErrInvalidRequest)
	errEarlyBytes    = fmt.Errorf("%w: the proxy sent bytes beyond its answer to CONNECT", fault.ErrProtocol)
)

// Connect asks the HTTP proxy on rw for a tunnel to addr, a host and port.
// authorization is the value of Proxy-Authorization, or "" for none.
// maxHeadBytes bounds the answer unless it is negative.
//
// The client speaks first in a tunnel, so bytes that come along with a 2xx are
// an error.
func Connect(rw io.ReadWriter, addr, authorization string, maxHeadBytes int64) error {
	if strings.ContainsAny(addr, " \t\r\n\x00") || strings.ContainsAny(authorization, "\r\n\x00") {
		return errUnsafeConnect
	}
	request := codec.Request{Method: http.MethodConnect, Authority: addr, Target: addr}
	fields := []string{"User-Agent", userAgent}
	if authorization != "" {
		fields = append(fields, "Proxy-Authorization", authorization)
	}
	request.Added = field.NewList(fields...)
	buf := buffer.Get(readSize)
	defer buffer.Put(buf)
	if _, err := rw.Write(http1.AppendRequest(buf.B, &request)); err != nil {
		return err
	}

	var parser http1.Parser
	parser.Reset(&request, maxHeadBytes)
	defer parser.Release()
	rest, err := readHead(rw, &parser, buf.B[:readSize])
	switch head := parser.Head(); {
	case err != nil:
		return err
	case head.Status/100 != 2:
		return &Refusal{Status: head.Status, Reason: http.StatusText(head.Status), Header: head.Header}
	case len(rest) > 0:
		return errEarlyBytes
	}
	return nil
}

// readHead feeds parser up to the final head, and returns what was read past it.
func readHead(r io.Reader, parser *http1.Parser, buf []byte) ([]byte, error) {
	for {
		n, readErr := r.Read(buf)
		for in := buf[:n]; len(in) > 0; {
			event, _, rest, err := parser.Next(in)
			if err != nil || event == http1.Head {
				return rest, err
			}
			in = rest
		}
		if errors.Is(readErr, io.EOF) {
			return nil, parser.Finish()
		} else if readErr != nil {
			return nil, readErr
		}
	}
}
