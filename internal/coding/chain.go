// Package coding undoes the content codings of a response body: gzip, deflate,
// br and zstd, alone or stacked (RFC 9110, section 8.4).
package coding

import (
	"strings"

	"github.com/asynchttp/asynchttp/internal/field"
)

// Offer is the Accept-Encoding value that names every coding known here.
const Offer = "gzip, deflate, br, zstd"

// format is one content coding.
type format uint8

const (
	formatGzip format = iota + 1
	formatDeflate
	formatBrotli
	formatZstd

	formatBits = 4
	formatMask = 1<<formatBits - 1
)

// maxStacked bounds the windows that one body can hold, of up to 16 MiB each.
// Two codings are seen where a proxy compresses again; more have no use.
const maxStacked = 3

// Chain is the codings of a body, with the one applied last in its low bits.
// The zero Chain has nothing to decode.
type Chain uint16

// Gzip is the Chain of gzip alone.
const Gzip = Chain(formatGzip)

// Parse returns the codings that h's Content-Encoding fields list. It returns
// the zero Chain if one is unknown or there are more than three, since such a
// body is best left as it came.
func Parse(h field.List) Chain {
	var chain Chain
	for name, value := range h.All() {
		if !field.Is(name, "content-encoding") {
			continue
		}
		for token := range strings.SplitSeq(value, ",") {
			token = strings.Trim(token, " \t")
			if token == "" || field.Is(token, "identity") {
				continue
			}
			f, ok := formatNamed(token)
			if !ok || chain>>(formatBits*(maxStacked-1)) != 0 {
				return 0
			}
			chain = chain<<formatBits | Chain(f)
		}
	}
	return chain
}

func formatNamed(token string) (f format, ok bool) {
	switch {
	case field.Is(token, "gzip"), field.Is(token, "x-gzip"):
		return formatGzip, true
	case field.Is(token, "deflate"):
		return formatDeflate, true
	case field.Is(token, "br"):
		return formatBrotli, true
	case field.Is(token, "zstd"):
		return formatZstd, true
	}
	return 0, false
}
