package cache

import (
	"bytes"
	"slices"

	"github.com/asynchttp/asynchttp/internal/field"
)

// credentialsIn returns every field that might say who is asking, in a form that
// is equal for requests that agree in them. Each hit pays for it, so it allocates
// only its result.
func credentialsIn(header field.List) string {
	type place struct{ start, nameEnd, end int }
	text, places := make([]byte, 0, 512), make([]place, 0, 8)
	for name, value := range header.All() {
		start := len(text)
		text = append(text, name...)
		lowered := text[start:]
		for i, c := range lowered {
			if 'A' <= c && c <= 'Z' {
				lowered[i] = c + 'a' - 'A'
			}
		}
		if isImpersonal(lowered) {
			text = text[:start]
			continue
		}
		text = append(append(append(text, ':'), value...), '\n')
		places = append(places, place{start, start + len(name), len(text)})
	}

	byName := func(a, b place) int { return bytes.Compare(text[a.start:a.nameEnd], text[b.start:b.nameEnd]) }
	slices.SortStableFunc(places, byName)
	sorted := make([]byte, 0, 512)
	for _, p := range places {
		sorted = append(sorted, text[p.start:p.end]...)
	}
	return string(sorted)
}

// isImpersonal knows what is no credential, since any other name may be one.
func isImpersonal(name []byte) bool {
	switch string(name) {
	case "accept", "accept-charset", "accept-encoding", "accept-language", "cache-control", "connection", "content-length",
		"content-type", "date", "host", "if-modified-since", "if-none-match", "pragma", "priority", "te", "user-agent", "via":
		return true
	case "b3", "baggage", "grpc-trace-bin", "newrelic", "sentry-trace", "traceparent", "tracestate", "x-cloud-trace-context":
		return true
	}
	starts := func(prefix string) bool { return bytes.HasPrefix(name, []byte(prefix)) }
	ends := func(suffix string) bool { return bytes.HasSuffix(name, []byte(suffix)) }
	return starts("x-b3-") || starts("x-datadog-") || starts("ot-tracer-") ||
		ends("trace-id") || ends("span-id") || ends("request-id") || ends("correlation-id")
}
