package load

import (
	"maps"
	"slices"
	"strings"
)

const maxHosts = 32

// hosts is the origins that requests went to. Past maxHosts, the rest are OtherSteps.
type hosts struct {
	last  string // the start of the latest URL, up to its path
	known map[string]bool
}

func (h *hosts) add(url string) {
	if rest, same := strings.CutPrefix(url, h.last); same && h.last != "" && (rest == "" || rest[0] == '/' || rest[0] == '?') {
		return
	}
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok {
		return
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	h.last = url[:len(scheme)+len("://")+len(rest)]
	if userinfo := strings.LastIndexByte(rest, '@'); userinfo >= 0 {
		h.addOrigin(scheme + "://" + rest[userinfo+1:])
	} else {
		h.addOrigin(h.last)
	}
}

func (h *hosts) addOrigin(origin string) {
	if h.known == nil {
		h.known = map[string]bool{}
	}
	if !h.known[origin] && len(h.known) >= maxHosts {
		origin = OtherSteps
	}
	h.known[origin] = true
}

func (h *hosts) sorted() []string {
	origins := slices.Sorted(maps.Keys(h.known))
	for i, origin := range origins {
		origins[i] = tidy(origin)
	}
	if len(origins) > 0 && origins[0] == OtherSteps {
		origins = append(origins[1:], OtherSteps)
	}
	return origins
}
