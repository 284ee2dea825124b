package exchange

import (
	"context"
	"io"
	"time"

	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Request is one HTTP request. The client copies it, so the caller may change
// or reuse it at once. Only Body's bytes and BodyReader are borrowed, until
// the future is done, or with Open until the response's body ends or is closed.
type Request struct {
	Context context.Context // nil: never cancelled
	Method  string          // "": GET
	URL     string

	// Header holds the fields to send. A Host entry changes that header, and
	// whose cookies the jar uses: the address, SNI and verification follow the URL.
	Header field.List

	Body []byte

	// BodyReader is a streamed body; giving Body as well is ErrInvalidRequest.
	// It can be sent again, after a redirect or a retry, if it is an io.Seeker.
	// If it is an io.Closer it is closed once, on every path.
	BodyReader io.Reader

	// ContentLength is the size of BodyReader; 0 or less: unknown. Fewer or
	// more bytes fail the request.
	ContentLength int64

	Timeouts Timeouts // zero fields inherit the client's
	Policy   *Policy  // nil, or zero fields, inherit the client's

	// PoolState binds the connection to one user for life, as NTLM needs: only
	// requests with an equal state get it afterwards. It must be comparable.
	PoolState any
}

// Timeouts bounds the parts of a request. A negative field switches one off.
type Timeouts struct {
	Lease   time.Duration // 3 min waiting for room in the pool
	Connect time.Duration // 10 s for DNS, TCP, proxy tunnel and TLS together
	Stall   time.Duration // 5 min without progress in either direction, not counting time in the caller's code while the response is incomplete
	Head    time.Duration // none; from the request's last byte to the response head
	Attempt time.Duration // none; one try, from its lease to its last byte
	Total   time.Duration // none; from Execute to the last byte, over all queueing, retries and redirects
}

// Handler receives a response as it arrives. Every field is optional.
//
// The calls come in the order of the fields, never overlap, and end with
// exactly one of OnComplete and OnError. The future completes once that call
// has returned, so a callback must not wait on its own future or on Shutdown.
// It may block on anything else: it runs on neither a worker nor the caller's
// goroutine, and holds up no other request.
//
// An error or a panic from OnHead or OnData fails the request. A panic in the
// other two is recovered and logged.
type Handler struct {
	OnHead     func(*message.Response) error // status and headers of the final response, before its body
	OnData     func([]byte) error            // streams the body; the slice is valid during the call only
	OnComplete func(*message.Response)
	OnError    func(error) // failure and cancellation
}
