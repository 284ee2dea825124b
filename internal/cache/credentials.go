package cache

import (
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/internal/field"
)

// credentialsIn returns every field that might say who is asking, in a form that
// is equal for requests that agree in them.
func credentialsIn(header field.List) string {
	type pair struct{ name, value string }
	found := make([]pair, 0, 16)
	for name, value := range header.All() {
		if !isImpersonal(name) {
			found = append(found, pair{strings.ToLower(name), value})
		}
	}
	slices.SortStableFunc(found, func(a, b pair) int { return strings.Compare(a.name, b.name) })
	lines := make([]byte, 0, 512)
	for _, f := range found {
		lines = field.AppendLine(lines, f.name, f.value)
	}
	return string(lines)
}

// isImpersonal knows what is no credential, since any other name may be one.
func isImpersonal(name string) bool {
	return slices.ContainsFunc(impersonal, func(known string) bool { return field.Is(name, known) }) ||
		slices.ContainsFunc(tracePrefixes, func(prefix string) bool { return field.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(traceSuffixes, func(suffix string) bool { return field.Is(name[max(len(name)-len(suffix), 0):], suffix) })
}

var (
	impersonal = []string{
		"accept", "accept-charset", "accept-encoding", "accept-language", "cache-control", "connection", "content-length",
		"content-type", "date", "host", "if-modified-since", "if-none-match", "pragma", "priority", "te", "user-agent", "via",
		"b3", "baggage", "grpc-trace-bin", "newrelic", "sentry-trace", "traceparent", "tracestate", "x-cloud-trace-context",
	}
	tracePrefixes = []string{"x-b3-", "x-datadog-", "ot-tracer-"}
	traceSuffixes = []string{"trace-id", "span-id", "request-id", "correlation-id"}
)
