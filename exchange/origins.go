package exchange

import (
	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// ByOrigin gives each request to the sender of its URL's origin, or to others.
func ByOrigin(named map[location.Origin]Sender, others Sender) Sender {
	if len(named) == 0 {
		return others
	}
	return SenderFunc(func(req *Request, to Receiver) {
		next, found := named[req.URL.Origin]
		if !found {
			next = others
		}
		next.Send(req, to)
	})
}

// DefaultHeader adds the fields of header whose names a request lacks.
func DefaultHeader(header field.List) Layer {
	if header == (field.List{}) {
		return nil
	}
	return func(next Sender) Sender {
		return SenderFunc(func(req *Request, to Receiver) {
			req = new(*req)
			req.Header = req.Header.WithDefaults(header)
			next.Send(req, to)
		})
	}
}
