package location

import (
	"errors"
	"net/url"
	"strings"

	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Base is a URL that is put before those without a scheme. An empty one is none.
type Base string

var errLeavesBase = fault.Invalid("the URL would leave BaseURL")

// Check returns an error unless paths can be added to b.
func (b Base) Check() error {
	if b == "" {
		return nil
	}
	if strings.ContainsAny(string(b), "?#") {
		return errors.New("it has a query or a fragment")
	}
	_, _, err := Parse(string(b))
	return err
}

// Join returns reference under b, or as it is if it has a scheme.
func (b Base) Join(reference string) (string, error) {
	if b == "" || hasScheme(reference) {
		return reference, nil
	}
	path, _ := cutAt(reference, '?')
	path, _ = cutAt(path, '#')
	if path == "" {
		return string(b) + reference, nil
	}
	if namesHost(path) || climbsOut(path) {
		return "", errLeavesBase
	}
	return strings.TrimSuffix(string(b), "/") + "/" + strings.TrimPrefix(reference, "/"), nil
}

// hasScheme is false of "users:search", which some APIs have as a path.
func hasScheme(reference string) bool {
	scheme, rest := cutAt(reference, ':')
	if rest == "" || strings.ContainsAny(scheme, "/?#") {
		return false
	}
	return strings.HasPrefix(rest, "://") || field.Is(scheme, "http") || field.Is(scheme, "https")
}

func isSlash(c rune) bool { return c == '/' || c == '\\' }

func namesHost(path string) bool {
	return len(path) > 1 && isSlash(rune(path[0])) && isSlash(rune(path[1]))
}

// climbsOut reports whether any server could take path to go above its start.
// Servers differ on whether they merge slashes, split at "\" and "%2F", and drop
// ";parameters", so each doubt counts against the path.
func climbsOut(path string) bool {
	if !strings.Contains(path, "..") && !strings.Contains(path, "%") {
		return false
	}
	depth := 0
	for segment := range strings.SplitSeq(percentEncode(path), "/") {
		decoded, _ := url.PathUnescape(segment) // percentEncode leaves no bad escape
		descended := false
		for piece := range strings.FieldsFuncSeq(decoded, isSlash) {
			switch name, _ := cutAt(piece, ';'); {
			case name == "..":
				depth--
			case name != "." && name != "" && !descended:
				depth, descended = depth+1, true
			}
			if depth < 0 {
				return true
			}
		}
	}
	return false
}
