package location

import (
	"net/url"
	"strings"
)

// WithQuery returns the URL text with values in the place of its parameters of
// those names. The others keep their order and their spelling.
func WithQuery(text string, values url.Values) string {
	if len(values) == 0 {
		return text
	}
	text, fragment := cutAt(text, '#')
	path, query, _ := strings.Cut(text, "?")
	var parameters []string
	for parameter := range strings.SplitSeq(query, "&") {
		name, _ := cutAt(parameter, '=')
		if decoded, err := url.QueryUnescape(name); err == nil {
			name = decoded
		}
		if parameter != "" && !values.Has(name) {
			parameters = append(parameters, parameter)
		}
	}
	if added := values.Encode(); added != "" {
		parameters = append(parameters, added)
	}
	if len(parameters) == 0 {
		return path + fragment
	}
	return path + "?" + strings.Join(parameters, "&") + fragment
}

// Mask stands for a secret in text that is shown.
const Mask = "***"

// Masked returns a URL or a reference with its userinfo, query values and
// fragment masked. A parameter with no value may be a secret itself.
func Masked(text string) string {
	text, fragment := cutAt(text, '#')
	text, query, hasQuery := strings.Cut(text, "?")
	if scheme, rest, ok := strings.Cut(text, "//"); ok && !strings.Contains(scheme, "/") {
		authority, _ := cutAt(rest, '/')
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			text = scheme + "//" + Mask + rest[at:]
		}
	}
	if hasQuery {
		parameters := strings.Split(query, "&")
		for i, parameter := range parameters {
			if name, value, _ := strings.Cut(parameter, "="); strings.Trim(value, "=") != "" { // "=" also pads base64
				parameters[i] = name + "=" + Mask
			} else if parameter != "" {
				parameters[i] = Mask
			}
		}
		text += "?" + strings.Join(parameters, "&")
	}
	if fragment != "" {
		text += "#" + Mask
	}
	return text
}
