package httpfile

import (
	"encoding/json"
	"errors"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// escape appends a value in the form that keeps it text where it stands, or
// says why it cannot stand there. The error never repeats the value.
type escape func(dst []byte, value string) ([]byte, error)

const hexDigits = "0123456789ABCDEF"

func verbatim(dst []byte, value string) ([]byte, error) { return append(dst, value...), nil }

// only returns an escape that refuses the values that do not fit, and leaves
// the rest to then.
func only(fits func(string) bool, otherwise string, then escape) escape {
	refusal := errors.New(otherwise)
	return func(dst []byte, value string) ([]byte, error) {
		if !fits(value) {
			return dst, refusal
		}
		return then(dst, value)
	}
}

// percentEncoded leaves only RFC 3986's unreserved characters as they are.
func percentEncoded(dst []byte, value string) ([]byte, error) {
	for _, c := range []byte(value) {
		if isAlphanumeric(rune(c)) || c == '-' || c == '.' || c == '_' || c == '~' {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	return dst, nil
}

// encodedOnce returns an escape that percent-encodes all but the characters of
// keep and the escapes that are already there. The editors leave those alone
// too, so scripts call encodeURIComponent themselves.
func encodedOnce(keep string) escape {
	isHex := func(c byte) bool { return strings.IndexByte(hexDigits+"abcdef", c) >= 0 }
	return func(dst []byte, value string) ([]byte, error) {
		for i, c := range []byte(value) {
			if c == '%' && i+2 < len(value) && isHex(value[i+1]) && isHex(value[i+2]) || strings.IndexByte(keep, c) >= 0 {
				dst = append(dst, c)
			} else {
				dst, _ = percentEncoded(dst, value[i:i+1])
			}
		}
		return dst, nil
	}
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// Servers resolve dot segments even when they are percent-encoded.
func isNoDotSegment(value string) bool { return value != "." && value != ".." }

const changesPath = "is . or .., which would change the URL's path"

var encodedDots = strings.NewReplacer("%2e", ".", "%2E", ".")

var (
	pathSegment       = only(isNoDotSegment, changesPath, percentEncoded)
	scriptPathSegment = only(func(v string) bool { return isNoDotSegment(encodedDots.Replace(v)) }, changesPath, encodedOnce(""))

	wholePath = only(func(v string) bool { return v == "" || v[0] == '/' },
		"follows the host or the base URL, so it must start with /", verbatim)

	baseURL = only(func(v string) bool { return input.CheckURL(v) == nil },
		"starts the URL, so it must be an http or https URL", verbatim)

	// ownOrigin takes what captured.asURL returns.
	ownOrigin = only(func(v string) bool { return v != "" },
		"leads away from the server that sent it", verbatim)

	hostPart = only(func(v string) bool {
		return v != "" && !strings.ContainsFunc(v, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("-_.:", r) })
	}, "is not part of a host name or a port", verbatim)

	headerValue = only(httpguts.ValidHeaderFieldValue,
		"holds a line break or another control character, which a header cannot", verbatim)

	partHeaderValue = only(func(v string) bool { return !strings.Contains(v, `"`) },
		"holds a quote, which the header of a part cannot", headerValue)
)

// jsonString writes the inside of a JSON string.
func jsonString(dst []byte, value string) ([]byte, error) {
	for _, c := range []byte(value) {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, '\\', 'n')
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst, nil
}

// jsonValue writes exactly one JSON value: the text itself if it is one, such
// as a number, and otherwise the text as a string.
func jsonValue(dst []byte, value string) ([]byte, error) {
	start := len(dst)
	dst = append(dst, value...)
	if json.Valid(dst[start:]) {
		return dst, nil
	}
	dst, err := jsonString(append(dst[:start], '"'), value)
	return append(dst, '"'), err
}

var xmlEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;")

func xmlText(dst []byte, value string) ([]byte, error) {
	return append(dst, xmlEntities.Replace(value)...), nil
}
