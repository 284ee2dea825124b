package cache

import (
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp/internal/field"
)

// forever is the 2^31 seconds at which RFC 9111, section 1.2.2, lets a time stop.
const forever = (1 << 31) * time.Second

// directives is a Cache-Control field, of a request or of a response.
type directives struct {
	noStore, noCache, onlyIfCached                   bool
	public, private, mustRevalidate, proxyRevalidate bool

	maxAge, sharedMaxAge, minFresh, maxStale span
	staleWhileRevalidate, staleIfError       span
}

// span is the seconds of a directive.
type span struct {
	time.Duration
	given bool
}

// set takes the lesser of a repeated directive's values, and 0 for a malformed one.
func (s *span) set(value string) {
	if d := seconds(value); !s.given || d < s.Duration {
		*s = span{d, true}
	}
}

// covers reports whether s was given, and is at least d.
func (s span) covers(d time.Duration) bool { return s.given && d <= s.Duration }

func seconds(value string) time.Duration {
	n, err := strconv.ParseUint(value, 10, 31)
	if errors.Is(err, strconv.ErrRange) {
		return forever
	}
	return time.Duration(n) * time.Second
}

// add reads one line. A list of names after no-cache or private is ignored, so
// the directive covers the whole response, as section 5.2.2 allows.
func (d *directives) add(line string) {
	for item := range items(line) {
		name, value, hasValue := strings.Cut(item, "=")
		value = strings.Trim(value, `"`)
		switch strings.ToLower(strings.TrimRight(name, " \t")) {
		case "no-store":
			d.noStore = true
		case "no-cache":
			d.noCache = true
		case "only-if-cached":
			d.onlyIfCached = true
		case "public":
			d.public = true
		case "private":
			d.private = true
		case "must-revalidate":
			d.mustRevalidate = true
		case "proxy-revalidate":
			d.proxyRevalidate = true
		case "max-age":
			d.maxAge.set(value)
		case "s-maxage":
			d.sharedMaxAge.set(value)
		case "min-fresh":
			d.minFresh.set(value)
		case "max-stale":
			if hasValue {
				d.maxStale.set(value)
			} else {
				d.maxStale = span{forever, true}
			}
		case "stale-while-revalidate":
			d.staleWhileRevalidate.set(value)
		case "stale-if-error":
			d.staleIfError.set(value)
		}
	}
}

// items yields the members of a list, which commas part except in a quoted string.
// A quote that is never closed hides nothing.
func items(line string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, unclosed := 0, false
		for i := 0; i <= len(line); i++ {
			if i < len(line) && line[i] == '"' && !unclosed {
				length := quotedLength(line[i+1:])
				i, unclosed = i+length, length == 0
			} else if i == len(line) || line[i] == ',' {
				if item := strings.Trim(line[start:i], " \t"); item != "" && !yield(item) {
					return
				}
				start = i + 1
			}
		}
	}
}

// quotedLength returns the length of rest up to and with its closing quote, or 0.
func quotedLength(rest string) int {
	for i := 0; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
}

// namesIn returns the members of a field that lists names, in lower case.
func namesIn(header field.List, name string) (names []string) {
	for _, line := range header.Values(name) {
		for item := range items(line) {
			names = append(names, strings.ToLower(item))
		}
	}
	return names
}
