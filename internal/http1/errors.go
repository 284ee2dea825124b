package http1

import (
	"errors"
	"fmt"
	"io"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
)

// errIncomplete is how the parsers of a section ask for more input. It never
// leaves the package.
var errIncomplete = errors.New("incomplete section")

// The errors are fixed texts, so none can repeat what a server sent.
var (
	errNotHTTP          = protocolError("the reply is not HTTP/1.x")
	errStatusLine       = protocolError("malformed status line")
	errFieldName        = protocolError("header line without a valid name and colon")
	errLineByte         = protocolError("NUL or bare CR in a header line")
	errContentLength    = protocolError("Content-Length is not a valid number")
	errLengthsDiffer    = protocolError("conflicting Content-Length values")
	errTransferEncoding = protocolError("Transfer-Encoding is other than chunked")
	errUnaskedUpgrade   = protocolError("101 Switching Protocols to a request without Upgrade")
	errTooManyInterim   = protocolError(fmt.Sprintf("more than %d interim responses", codec.MaxInterim))
	errChunkSize        = protocolError("malformed chunk size")
	errChunkOverflow    = protocolError("chunk size overflows 63 bits")
	errChunkLineEnd     = protocolError("chunk or chunk size not followed by CRLF")
	errChunkLineTooLong = protocolError(fmt.Sprintf("chunk size lines exceed their allowance of %d bytes", maxChunkLine))
	errNotExpecting     = protocolError("no response is expected")

	errTrailerTooLarge = fmt.Errorf("trailer: %w", fault.ErrHeaderTooLarge)

	errNoResponse = fmt.Errorf("connection closed before a response: %w", io.ErrUnexpectedEOF)
	errHeadCut    = fmt.Errorf("connection closed within the response head: %w", io.ErrUnexpectedEOF)
	errBodyCut    = fmt.Errorf("connection closed within the response body: %w", io.ErrUnexpectedEOF)
)

func protocolError(what string) error { return fmt.Errorf("%w: %s", fault.ErrProtocol, what) }
