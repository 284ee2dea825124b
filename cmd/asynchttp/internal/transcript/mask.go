package transcript

import (
	"cmp"
	"encoding/json"
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
)

const hidden = "***"

// maxSearched is how much of a body is searched for secrets. Far less is shown.
const maxSearched = 256 << 10

// mask hides secrets in two ways: by where they stand, and wherever else a value
// that is known to be one turns up. A nil mask hides nothing.
type mask struct {
	secrets  map[string]bool
	replacer *strings.Replacer
}

var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|auth(?:$|[^o]|oriz)|bearer|cookie|session|credential|signature|jwt|[cx]srf|verifier|assertion|cvv|` +
		`(?:^|[^a-z])(?:pin|otp|sid|sig|pw)(?:$|[^a-z])`)

	harmlessHeader = regexp.MustCompile(`^(?i:accept(?:-\w+)?|access-control-.*|age|allow|cache-control|connection|content-(?:type|length|encoding|language|range)|date|etag|expires|` +
		`host|keep-alive|last-modified|origin|pragma|range|retry-after|sec-(?:ch|fetch)-.*|server|strict-transport-security|transfer-encoding|user-agent|vary|www-authenticate|` +
		`x-(?:content-type-options|frame-options|powered-by|request-id|ratelimit-.*))$`)

	// Each of these has a name and then a value as its groups.
	namedValues = []*regexp.Regexp{
		regexp.MustCompile(`["']([^"'\\\n]{1,80})\\?["']\s*:\s*(?:"((?:\\.|[^"\\])*)|\\"([^"\\]*)|'([^']*)|(-?\d[\d.]*))`), // JSON, also inside a string
		regexp.MustCompile(`([\w.%\[\]-]+)=([^&\s"'<>;]+)`),                                                                // a form or a query
		regexp.MustCompile(`(\w+)\s*[:=]\s*\\?["']([^"'\\]+)`),                                                             // GraphQL, code and attributes
		regexp.MustCompile(`\bname=["']([^"']+)["'][^<>]*?\b(?:value|content)=["']([^"']+)`),                               // HTML's input and meta
		regexp.MustCompile(`\bname="([^"]+)"\r?\n\r?\n([^\r\n]+)`),                                                         // a multipart form
		regexp.MustCompile(`<([\w:-]+)[^<>]*>([^<>\n]+)</`),                                                                // XML
	}
	webToken = regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]*`)
	password = regexp.MustCompile(`(://[^/?#:@\s]*:)[^/?#\s]*@`)
	// scheme matches the start of an Authorization header.
	scheme = regexp.MustCompile(`^(?i:Basic|Bearer|Digest|Token) +`)
)

func newMask(steps []step, given []httpfile.Value) *mask {
	m := &mask{secrets: map[string]bool{}, replacer: strings.NewReplacer()}
	// Masking learns the secrets that it meets, so all is masked once before any is shown.
	for _, s := range steps {
		given = append(given, s.Values...)
		for _, h := range s.hops {
			m.url(h.url)
			m.message(h.header, h.body)
			if h.response != nil {
				m.message(h.response.Header, h.response.Body)
			}
		}
	}
	for _, value := range given {
		if value.Secret {
			m.learn(value.Text)
		}
		m.text(m.named(value.Name, value.Text))
	}
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(m.secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, secret, hidden)
	}
	m.replacer = strings.NewReplacer(pairs...)
	return m
}

func (m *mask) message(header asynchttp.Header, body []byte) {
	for name, value := range header.All() {
		m.field(name, value)
	}
	m.text(head(body, m))
}

// learn notes a secret in each of its spellings, and returns what stands for it.
// One of under four bytes would be found in everything.
func (m *mask) learn(secret string) string {
	decoded, _ := url.QueryUnescape(secret)
	var unquoted string
	_ = json.Unmarshal([]byte(`"`+secret+`"`), &unquoted)
	for _, plain := range []string{secret, decoded, unquoted} {
		quoted, _ := json.Marshal(plain)
		escaped := url.QueryEscape(plain)
		for _, spelling := range []string{
			plain, escaped, strings.ReplaceAll(escaped, "+", "%20"), html.EscapeString(plain),
			string(quoted[1 : len(quoted)-1]), strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(plain),
		} {
			if len(plain) >= 4 {
				m.secrets[spelling] = true
			}
		}
	}
	return hidden
}

// named hides a value whose name says that it is secret.
func (m *mask) named(name, value string) string {
	name = name[strings.LastIndexByte(name, '.')+1:] // of auth.response.body.$.id, only id
	if m == nil || value == "" || !secretName.MatchString(name) || harmlessName.MatchString(name) {
		return value
	}
	return m.learn(value)
}

// harmlessName matches names such as token_type and authUrl, which only describe a secret.
var harmlessName = regexp.MustCompile(`(?i)(?:type|url|host|expires(?:_?(?:in|at))?)$`)

// unnamed hides a header's or a query's value whatever its name, unless it is too short to be a secret.
func (m *mask) unnamed(name, value string) string {
	value = m.named(name, value)
	if len(value) > 5 {
		return hidden
	}
	return m.replacer.Replace(value)
}

func (m *mask) text(text string) string {
	if m == nil {
		return text
	}
	text = webToken.ReplaceAllStringFunc(m.replacer.Replace(text), m.learn)
	for _, pattern := range namedValues {
		var out strings.Builder
		done := 0
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			value := slices.DeleteFunc(match[4:], func(index int) bool { return index < 0 }) // the one group that matched
			start, end := value[0], value[1]
			out.WriteString(text[done:start] + m.named(text[match[2]:match[3]], text[start:end]))
			done = end
		}
		text = out.String() + text[done:]
	}
	return password.ReplaceAllString(text, "$1"+hidden+"@")
}

func (m *mask) url(address string) string {
	if m == nil {
		return address
	}
	address, query, hasQuery := strings.Cut(address, "?")
	if !hasQuery {
		return m.text(address)
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			pairs[i] = m.replacer.Replace(name) + "=" + m.unnamed(name, value)
		} else {
			pairs[i] = m.unnamed("", pair)
		}
	}
	return m.text(address) + "?" + strings.Join(pairs, "&")
}

func (m *mask) field(name, value string) string {
	if m == nil {
		return value
	}
	switch strings.ToLower(name) {
	case "location", "referer", "content-location":
		return m.url(value)
	case "cookie":
		return m.cookies(value)
	case "set-cookie":
		pair, _, _ := strings.Cut(value, ";")
		return m.cookies(pair) + value[len(pair):]
	}
	if harmlessHeader.MatchString(name) {
		return m.replacer.Replace(value)
	}
	prefix := scheme.FindString(value)
	return prefix + m.unnamed(name, value[len(prefix):])
}

// cookies hides each cookie's value. Short ones are settings, and are not sought elsewhere.
func (m *mask) cookies(list string) string {
	pairs := strings.Split(list, ";")
	for i, pair := range pairs {
		start := strings.IndexByte(pair, '=') + 1
		if len(pair[start:]) >= 8 {
			m.learn(pair[start:])
		}
		m.named(pair[:max(start-1, 0)], pair[start:])
		pairs[i] = pair[:start] + hidden
	}
	return strings.Join(pairs, ";")
}
