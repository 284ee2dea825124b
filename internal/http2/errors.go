package http2

import (
	"errors"
	"fmt"
	"io"

	xhttp2 "golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// code is an error code of RST_STREAM or GOAWAY (RFC 9113, section 7).
type code uint32

const (
	codeNone        code = 0x0
	codeProtocol    code = 0x1
	codeFlowControl code = 0x3
	codeClosed      code = 0x5
	codeFrameSize   code = 0x6
	codeRefused     code = 0x7
	codeCancel      code = 0x8
	codeCompression code = 0x9
	codeCalm        code = 0xb
	codeHTTP1       code = 0xd
)

var codeNames = [...]string{
	"NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT",
	"STREAM_CLOSED", "FRAME_SIZE_ERROR", "REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR",
	"CONNECT_ERROR", "ENHANCE_YOUR_CALM", "INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
}

func (c code) String() string {
	if c < code(len(codeNames)) {
		return codeNames[c]
	}
	return fmt.Sprintf("code %#x", uint32(c))
}

// violation is something that the server must not do. It matches
// fault.ErrProtocol.
type violation struct {
	code code // what the server is told
	what string
}

func (v *violation) Error() string { return fault.ErrProtocol.Error() + ": HTTP/2: " + v.what }
func (v *violation) Unwrap() error { return fault.ErrProtocol }

// The violations that end a connection.
var (
	errNoSettings    = &violation{codeProtocol, "the server did not begin with SETTINGS"}
	errFrameSize     = &violation{codeFrameSize, "frame larger than SETTINGS_MAX_FRAME_SIZE"}
	errFrame         = &violation{codeProtocol, "frame with the wrong length or stream for its type"}
	errPadding       = &violation{codeProtocol, "padding or priority longer than its frame"}
	errContinuation  = &violation{codeProtocol, "CONTINUATION missing or out of place"}
	errIdleStream    = &violation{codeProtocol, "frame for a stream that was never opened"}
	errPush          = &violation{codeProtocol, "server push, which is switched off"}
	errSetting       = &violation{codeProtocol, "setting out of range"}
	errZeroIncrement = &violation{codeProtocol, "WINDOW_UPDATE of zero"}
	errWindow        = &violation{codeFlowControl, "flow-control window above 2^31-1"}
	errOverrun       = &violation{codeFlowControl, "DATA beyond the flow-control window"}
	errCompression   = &violation{codeCompression, "invalid HPACK block"}
	errIdleFlood     = &violation{codeCalm, "flood of frames that advance no request"}
	errReplyFlood    = &violation{codeCalm, "flood of frames whose replies the server does not read"}

	errInterimFlood = fmt.Errorf("%w: %w", &violation{codeCalm, "flood of 1xx responses"}, fault.ErrHeaderTooLarge)
	errHeaderFlood  = fmt.Errorf("%w: %w", &violation{codeCalm, "flood of header fields"}, fault.ErrHeaderTooLarge)
)

// The violations that end one stream: malformed responses (section 8.1.1).
var (
	errField         = &violation{codeProtocol, "invalid header field"}
	errStatus        = &violation{codeProtocol, "missing, misplaced or invalid :status"}
	errContentLength = &violation{codeProtocol, "invalid Content-Length"}
	errEarlyData     = &violation{codeProtocol, "DATA before the response head"}
	errLongBody      = &violation{codeProtocol, "body longer than the head allows"}
	errAfterEnd      = &violation{codeClosed, "frame after the end of the response"}
	errTrailer       = &violation{codeProtocol, "second head that is not a trailer"}

	errShortBody = fmt.Errorf("%w: %w", &violation{codeProtocol, "body shorter than Content-Length"}, io.ErrUnexpectedEOF)
)

// codeOf returns what to tell the server about err, or otherwise if the server
// is not to blame.
func codeOf(err error, otherwise code) code {
	if v, ok := errors.AsType[*violation](err); ok {
		return v.code
	}
	return otherwise
}

var errFromPeer = errors.New("received from peer")

// resetError is the server's RST_STREAM. It has the type and the text that
// net/http gives it, because connect-go and others read the code from those.
func resetError(stream uint32, why code) error {
	return xhttp2.StreamError{StreamID: stream, Code: xhttp2.ErrCode(why), Cause: errFromPeer}
}

// RequiresHTTP1 reports whether err is the server's HTTP_1_1_REQUIRED.
func RequiresHTTP1(err error) bool {
	reset, ok := errors.AsType[xhttp2.StreamError](err)
	return ok && code(reset.Code) == codeHTTP1 || errors.Is(err, goAwayError(codeHTTP1))
}

// goAwayError is the server's GOAWAY.
type goAwayError code

func (e goAwayError) Error() string {
	return "the server ended the HTTP/2 connection with GOAWAY " + code(e).String()
}
