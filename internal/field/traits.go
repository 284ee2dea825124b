package field

// Traits says what a client must act on in a request's header. A List keeps
// them up to date as it is built, so sending one that has none takes no scan.
type Traits uint16

// The traits. All but the first say that a field of that name is present.
const (
	// Irregular says that a field is quoted, or is spelled as a server sent it.
	// The header needs checking, and its other traits are not known.
	Irregular Traits = 1 << iota

	HasHost
	HasContentLength
	HasTransferEncoding
	HasConnection
	HasExpect
	HasUpgrade
	HasUserAgent
	HasCookie
	HasProxyAuthorization
	HasIdempotencyKey
	HasEncodingChoice // Accept-Encoding or Range
)

// WrittenByCodec are the fields that a codec writes from other parts of a request.
const WrittenByCodec = HasHost | HasContentLength | HasTransferEncoding

// Has reports whether h has any of those traits.
func (h List) Has(traits Traits) bool { return h.traits&traits != 0 }

// NameTrait returns the trait that a field of that name gives, if any.
func NameTrait(name string) Traits {
	switch {
	case Is(name, "Host"):
		return HasHost
	case Is(name, "Content-Length"):
		return HasContentLength
	case Is(name, "Transfer-Encoding"):
		return HasTransferEncoding
	case Is(name, "Connection"):
		return HasConnection
	case Is(name, "Expect"):
		return HasExpect
	case Is(name, "Upgrade"):
		return HasUpgrade
	case Is(name, "User-Agent"):
		return HasUserAgent
	case Is(name, "Cookie"):
		return HasCookie
	case Is(name, "Proxy-Authorization"):
		return HasProxyAuthorization
	case Is(name, "Idempotency-Key"), Is(name, "X-Idempotency-Key"):
		return HasIdempotencyKey
	case Is(name, "Accept-Encoding"), Is(name, "Range"):
		return HasEncodingChoice
	}
	return 0
}
