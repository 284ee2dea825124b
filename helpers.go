package asynchttp

import (
	"fmt"
	"io"
	"iter"
	"net/netip"
	"time"

	"github.com/asynchttp/asynchttp/internal/addrs"
	"github.com/asynchttp/asynchttp/internal/digest"
	"github.com/asynchttp/asynchttp/internal/location"
	"github.com/asynchttp/asynchttp/internal/sse"
)

// Event is one server-sent event. To resume a stream, wait for the last event's
// Retry and send its ID as Last-Event-ID.
type Event struct {
	Type  string        // "message" unless the event names another
	Data  string        // its data lines, joined by "\n"
	ID    string        // the latest that the stream has given
	Retry time.Duration // likewise
}

// Events reads Server-Sent Events from r, usually the body that Open returns,
// and yields each as soon as it is whole. An error ends the sequence: r's own,
// an event over 16 MiB, or io.ErrUnexpectedEOF in place of an event that the
// end of r cuts off. It neither closes r nor reconnects.
func Events(r io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for event, err := range sse.Events(r) {
			if !yield(Event(event), err) {
				return
			}
		}
	}
}

// PublicOnly is a Config.AllowAddr for URLs that strangers supply. It accepts
// unicast addresses on the public Internet, and so refuses loopback, private,
// link-local (where cloud metadata services live) and the rest of IANA's
// special-purpose blocks, however they are wrapped in IPv6.
func PublicOnly(to netip.AddrPort) bool { return addrs.PublicOnly(to) }

// Digest returns a Hooks.Authenticate that answers Digest challenges (RFC 7616)
// with MD5, SHA-256 or SHA-512-256, from origin alone. That is the URL of a
// server or a proxy, of which only the scheme, host and port count. Anyone else's
// challenge is left unanswered. If origin is not an http or https URL, every
// challenge fails its request with ErrInvalidRequest.
func Digest(origin, user, password string) Authenticator {
	trusted, _, err := location.Parse(origin)
	return func(c Challenge) (string, error) {
		if err != nil {
			return "", fmt.Errorf("the origin given to Digest: %w", err)
		}
		if asker, _, _ := location.Parse(c.Origin); asker.Origin != trusted.Origin {
			return "", nil
		}
		return digest.Request{User: user, Password: password, Method: c.Method, Target: c.Target}.Answer(c.Offers), nil
	}
}
