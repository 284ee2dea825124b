package asynchttp

import (
	"crypto/tls"
	"net/netip"
	"time"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/buffer"
)

// Response is a server's final answer. A 4xx or 5xx is a Response, not an error.
type Response struct {
	StatusCode int
	Proto      string // "HTTP/1.0", "HTTP/1.1" or "HTTP/2.0"
	Header     Header
	Trailer    Header
	Body       []byte // nil where it was streamed or discarded
	URL        string // after redirects
	Received   int64  // bytes of body that arrived, before decoding
	Timing     Timing

	RemoteAddr netip.AddrPort       // of the server or its proxy; zero for a Unix socket or an Origin.Transport
	TLS        *tls.ConnectionState `json:"-"` // nil in clear; shared, so it must not be changed
	Cached     bool                 // the body came from the cache, revalidated or not

	pooled *buffer.Buffer
	owner  *Response     // so that a copy of the struct cannot release pooled again
	held   *heldResponse // the streamed body that an interceptor can choose by returning this
}

// Timing says where a request's time went. DNS, Connect and TLS are zero on a
// reused connection. All but Total and Attempts describe the last attempt.
type Timing struct {
	Lease     time.Duration // waiting for a connection, less DNS, Connect and TLS
	DNS       time.Duration
	Connect   time.Duration // TCP and any proxy tunnel
	TLS       time.Duration
	FirstByte time.Duration // from getting the connection to the first byte of the reply
	Total     time.Duration // from Execute to the last byte
	Attempts  int           // tries for the last URL: 1, plus resends and retries
	Reused    bool          // the connection had served another request
}

// Release gives Body's buffer back to its pool and sets Body to nil. Nothing
// may use those bytes afterwards. Calling it is optional, and harmless twice.
func (r *Response) Release() {
	if r == nil {
		return
	}
	if r.owner == r {
		buffer.Put(r.pooled)
	}
	r.Body, r.pooled, r.owner = nil, nil, nil
}

// setHead fills in what a head tells.
func (r *Response) setHead(head *exchange.Head, url string) {
	r.StatusCode, r.Proto, r.Header, r.URL = head.Status, head.Proto, Header{head.Header}, url
	r.Timing, r.RemoteAddr, r.TLS = Timing(head.Timing), head.RemoteAddr, head.TLS
	r.Cached = head.Cached
}

// copyHeadTo is the reverse of setHead.
func (r *Response) copyHeadTo(head *exchange.Head) {
	head.Status, head.Proto, head.Header = r.StatusCode, r.Proto, r.Header.list
	head.Timing, head.RemoteAddr, head.TLS = exchange.Timing(r.Timing), r.RemoteAddr, r.TLS
	head.Cached = r.Cached
}

// setBody makes b the body of r, for Release to give back.
func (r *Response) setBody(b *buffer.Buffer) { r.Body, r.pooled, r.owner = b.B, b, r }
