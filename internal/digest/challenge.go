package digest

import (
	"iter"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// challenge is one offer of a WWW-Authenticate or Proxy-Authenticate field.
// The scheme and the parameters' names are in lower case.
type challenge struct {
	scheme string
	params map[string]string
}

// challenges yields the offers in a field's value (RFC 9110, section 11.6.1).
// Commas part both offers and parameters: a word with no "=" after it starts an
// offer. One with an unclosed quote is dropped, as nothing shows where it ends.
func challenges(field string) iter.Seq[challenge] {
	return func(yield func(challenge) bool) {
		var current challenge
		afterComma := true
		for rest := field; rest != ""; {
			var word string
			word, rest = cutToken(rest)
			if word == "" {
				afterComma, rest = afterComma || rest[0] == ',', rest[1:]
				continue
			}
			if after, isParam := strings.CutPrefix(trimSpace(rest), "="); isParam {
				value, after, closed := cutValue(trimSpace(after))
				if !closed {
					return
				}
				current.set(strings.ToLower(word), value)
				rest = after
			} else if afterComma { // otherwise it is part of a token68
				if current.scheme != "" && !yield(current) {
					return
				}
				current = challenge{scheme: strings.ToLower(word)}
			}
			afterComma = false
		}
		if current.scheme != "" {
			yield(current)
		}
	}
}

func (c *challenge) set(name, value string) {
	if c.params == nil {
		c.params = make(map[string]string)
	}
	c.params[name] = value
}

func trimSpace(s string) string { return strings.TrimLeft(s, " \t") }

func cutToken(s string) (token, rest string) {
	rest = strings.TrimLeftFunc(s, httpguts.IsTokenRune)
	return s[:len(s)-len(rest)], rest
}

// cutValue splits off a quoted string or a bare value. A bare one may hold more
// than a token may, since servers leave base64 nonces unquoted.
func cutValue(s string) (value, rest string, closed bool) {
	if !strings.HasPrefix(s, `"`) {
		if end := strings.IndexAny(s, ", \t"); end >= 0 {
			return s[:end], s[end:], true
		}
		return s, "", true
	}
	var text strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			return text.String(), s[i+1:], true
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		text.WriteByte(s[i])
	}
	return "", "", false
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(s string) string { return `"` + escaper.Replace(s) + `"` }
