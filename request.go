package asynchttp

import (
	"cmp"
	"context"
	"io"

	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/internal/body"
	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// Request is one HTTP request. The client copies it, so the caller may change
// or reuse it at once. Only Body's bytes and BodyReader are borrowed, until
// the future is done, or with Open until the response's body ends or is closed.
type Request struct {
	Context context.Context // nil: never cancelled
	Method  string          // "": GET
	URL     string          // http or https, or a path under Config.BaseURL

	// Header holds the fields to send. A Host entry changes that header, and
	// whose cookies the jar uses: the address, SNI and verification follow the URL.
	Header Header

	Body []byte

	// BodyReader is a streamed body; giving Body as well is ErrInvalidRequest.
	// It can be sent again, after a redirect or a retry, if it is an io.Seeker.
	// If it is an io.Closer it is closed once, on every path.
	BodyReader io.Reader

	// ContentLength is the size of BodyReader, and fewer or more bytes fail the
	// request. At 0, a regular file or a reader of bytes or strings is measured.
	// If it is negative or cannot be measured, the body is sent in chunks.
	ContentLength int64

	Timeouts Timeouts // zero fields inherit the client's
	Policy   *Policy  // nil, or zero fields, inherit the client's

	// PoolState binds the connection to one user for life, as NTLM needs: only
	// requests with an equal state get it afterwards. It must be comparable.
	PoolState any
}

// Validate returns an ErrInvalidRequest if r's method, URL, header or body would
// make a client refuse it. It neither reads nor closes BodyReader. It knows of
// no BaseURL, so the URL must be whole.
func (r *Request) Validate() error {
	if r == nil {
		return errNilRequest
	}
	to := exchange.Request{Policy: new(exchange.Policy)}
	if r.BodyReader != nil {
		to.Source = body.NewSource(r.BodyReader)
	}
	if err := r.copyTo(&to, ""); err != nil {
		return err
	}
	return to.Check()
}

var errNilRequest = fault.Invalid("the request is nil")

// copyTo checks r and puts it in the chain's terms. The Source must be set.
func (r *Request) copyTo(to *exchange.Request, base location.Base) error {
	to.Body, to.Length, to.PoolState = r.Body, int64(len(r.Body)), r.PoolState
	if r.Timeouts != (Timeouts{}) {
		to.Timeouts = new(exchange.Timeouts(r.Timeouts))
	}
	url, outside := base.Join(r.URL)
	if err := cmp.Or(to.SetMethod(r.Method), to.SetHeader(r.Header.list), outside, to.SetURL(url)); err != nil {
		return err
	}
	switch {
	case r.Policy != nil && r.Policy.BodyMode > Discard:
		return fault.Invalid("Policy.BodyMode is not Decode, Raw or Discard")
	case to.Source == nil && r.ContentLength > 0 && r.ContentLength != to.Length:
		return fault.Invalid("ContentLength contradicts Body")
	case to.Source == nil:
	case len(r.Body) > 0:
		return fault.Invalid("Body and BodyReader are both set")
	case r.ContentLength > 0:
		to.Length = r.ContentLength
	case r.ContentLength < 0 || to.Header.Has(field.HasContentLength|field.HasTransferEncoding):
		to.Length = codec.UnknownLength
	default:
		to.Length = to.Source.Size()
	}
	return nil
}
