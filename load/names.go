package load

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// OtherSteps is the step that takes the requests of every name past the limit:
// 128 names, of which at most 64 are default ones.
const OtherSteps = "(other)"

// unsentStep takes the failures of scenarios that had no request to blame.
const unsentStep = "(no request)"

const (
	maxSteps        = 128 // each of a step's histograms is 230 KB
	maxDefaultSteps = 64  // so that URLs with ids in them cannot crowd out named steps
	maxTextBytes    = 300
)

// stepKey tells a scenario's steps apart without building their names: it holds
// a name, or else a method and a template or a URL up to its query.
type stepKey struct {
	scenario          int
	name, method, url string
	isTemplate        bool
}

func keyOf(scenario int, step *Step) stepKey {
	if step.Name != "" {
		return stepKey{scenario: scenario, name: step.Name}
	}
	target := withoutQuery(cmp.Or(step.Template, step.Request.URL))
	return stepKey{scenario: scenario, method: step.Request.Method, url: target, isTemplate: step.Template != ""}
}

// label returns the step's name in a result.
func (k stepKey) label() string {
	switch {
	case k.name != "":
		return tidy(k.name)
	case k.isTemplate:
		return tidy(cmp.Or(k.method, "GET") + " " + k.url)
	}
	return tidy(cmp.Or(k.method, "GET") + " " + publicURL(k.url))
}

func withoutQuery(target string) string {
	target, _, _ = strings.Cut(target, "?")
	return target
}

// publicURL returns a URL's origin and path.
func publicURL(target string) string {
	u, err := url.Parse(target)
	if err != nil || u.Host == "" {
		return "(invalid URL)" // in which a password could be anywhere
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

var (
	userinfoInText = regexp.MustCompile(`://[^/?#\s]*@`)
	queryInText    = regexp.MustCompile(`(/[^?\s]*)\?.*|\?\S*=.*`)
)

// tidy makes a caller's text fit for a result: one short printable line, in
// which a URL or a path has no userinfo and no query.
func tidy(text string) string {
	text = printable(text)
	if strings.ContainsAny(text, "/?") {
		text = queryInText.ReplaceAllString(userinfoInText.ReplaceAllString(text, "://"), "$1")
	}
	if len(text) > maxTextBytes {
		text = strings.ToValidUTF8(text[:maxTextBytes-3], "") + "..."
	}
	return text
}

// printable replaces what could move a terminal's cursor or start a new line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
