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

// TraitsOf returns the traits of h.
func TraitsOf(h List) Traits { return h.traits }

// NameTrait returns the trait that a field of that name gives, if any.
func NameTrait(name string) Traits {
	switch {
	case sameName(name, "Host"):
		return HasHost
	case sameName(name, "Content-Length"):
		return HasContentLength
	case sameName(name, "Transfer-Encoding"):
		return HasTransferEncoding
	case sameName(name, "Connection"):
		return HasConnection
	case sameName(name, "Expect"):
		return HasExpect
	case sameName(name, "Upgrade"):
		return HasUpgrade
	case sameName(name, "User-Agent"):
		return HasUserAgent
	case sameName(name, "Cookie"):
		return HasCookie
	case sameName(name, "Proxy-Authorization"):
		return HasProxyAuthorization
	case sameName(name, "Idempotency-Key"), sameName(name, "X-Idempotency-Key"):
		return HasIdempotencyKey
	case sameName(name, "Accept-Encoding"), sameName(name, "Range"):
		return HasEncodingChoice
	}
	return 0
}
