// Package codec defines the heads that the HTTP/1.1 and HTTP/2 codecs have in
// common, so that the layers above them treat both alike.
package codec

import (
	"net/http"
	"net/textproto"
	"slices"

	"github.com/asynchttp/asynchttp/internal/field"
)

// UnknownLength is the length of a body whose size was not announced.
const UnknownLength = -1

// MaxInterim stops endless 1xx where heads have no size limit. It allows for a
// 102 Processing every 20 s over two days.
const MaxInterim = 10_000

// Request is a request head that has been validated and is ready to encode.
type Request struct {
	Method    string
	Authority string // the Host header, or :authority
	Target    string // origin form; absolute form to a forwarding proxy, or by choice; authority form for CONNECT

	// Header holds the caller's fields and Added the client's. Neither has
	// Host, Content-Length or Transfer-Encoding, which the codec writes.
	Header, Added field.List

	Length int64 // of the body: 0 for none, or UnknownLength

	TLS            bool // the scheme is https
	Close          bool // Header has Connection: close
	ExpectContinue bool // Header has Expect: 100-continue, and there is a body
	Upgrade        bool // Header has Upgrade, so a 101 is a valid answer
	Idempotent     bool // by its method (RFC 9110, section 9.2.2) or an Idempotency-Key
}

// SwitchedBy reports whether an answer of that status ends HTTP on the connection.
// It does not for a CONNECT with a body: there the two bodies are the tunnel.
func (r *Request) SwitchedBy(status int) bool {
	return status == http.StatusSwitchingProtocols || r.Method == "CONNECT" && r.Length == 0 && status/100 == 2
}

// Chunked reports whether HTTP/1.1 sends the body in chunks. The bytes for a
// tunnel go as they are.
func (r *Request) Chunked() bool { return r.Length == UnknownLength && r.Method != "CONNECT" }

// AnnouncesLength reports whether the head carries Content-Length. An empty
// body is announced only where the method expects one (RFC 9110, section 8.6).
func (r *Request) AnnouncesLength() bool {
	return r.Length > 0 || r.Length == 0 && (r.Method == "POST" || r.Method == "PUT" || r.Method == "PATCH")
}

// Response is a response head, interim or final.
type Response struct {
	Status int
	Reason string // empty where it is absent or the usual text for Status
	Proto  string // "HTTP/1.0", "HTTP/1.1" or "HTTP/2.0"
	Header field.List

	// Length is the size of the body that follows, or UnknownLength. It is 0
	// where no body can follow, whatever Content-Length says.
	Length  int64
	Encoded bool // Header has Content-Encoding
}

// Map returns the fields of headers under canonical names, as net/http has them.
func Map(headers ...field.List) textproto.MIMEHeader {
	count := 0
	for _, h := range headers {
		count += h.Lines()
	}
	fields := make(textproto.MIMEHeader, count)
	values := make([]string, 0, count) // one array serves every name that occurs once
	for _, h := range headers {
		for name, value := range h.All() {
			name = textproto.CanonicalMIMEHeaderKey(name)
			if earlier, repeated := fields[name]; repeated {
				fields[name] = append(earlier, value)
				continue
			}
			values = append(values, value)
			fields[name] = values[len(values)-1 : len(values) : len(values)]
		}
	}
	return fields
}

// List returns the fields of h, in order of name.
func List(h http.Header) field.List {
	return AppendMap(field.Builder{Lines: make([]byte, 0, 1024)}, h, func(string) bool { return true }).List()
}

// AppendMap adds the fields of h whose names keep accepts, in order of name.
func AppendMap(fields field.Builder, h http.Header, keep func(name string) bool) field.Builder {
	names := make([]string, 0, 32)
	for name := range h {
		if keep(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		for _, value := range h[name] {
			fields = fields.Append(name, value)
		}
	}
	return fields
}
