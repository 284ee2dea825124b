// Package cookie reads Set-Cookie fields as a user agent must (RFC 6265, section
// 5). net/http holds them to the stricter grammar that section 4 sets for servers,
// and so drops cookies that browsers keep, such as JSON.
package cookie

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

// Parse returns the cookie that a Set-Cookie value sets, or nil if it sets none.
func Parse(line string) *http.Cookie {
	pair, attributes, _ := strings.Cut(line, ";")
	name, value, found := cutPair(pair)
	if !found || name == "" || !httpguts.ValidHeaderFieldValue(pair) {
		return nil
	}
	c := &http.Cookie{Name: name, Value: value, Raw: line}
	if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
		c.Value, c.Quoted = value[1:len(value)-1], true
	}
	for attribute := range strings.SplitSeq(attributes, ";") {
		name, value, _ := cutPair(attribute)
		setAttribute(c, strings.ToLower(name), value)
	}
	return c
}

// Pair returns c as it goes in a Cookie field, or "" if it cannot.
func Pair(c *http.Cookie) string {
	pair := c.Name + "=" + c.Value
	if c.Quoted {
		pair = c.Name + `="` + c.Value + `"`
	}
	if c.Name != "" && !strings.Contains(c.Name, "=") && !strings.Contains(pair, ";") && httpguts.ValidHeaderFieldValue(pair) {
		return pair
	}
	// No server set this one. String cleans its value, and is empty for a bad name.
	return (&http.Cookie{Name: c.Name, Value: c.Value, Quoted: c.Quoted}).String()
}

func cutPair(text string) (name, value string, found bool) {
	name, value, found = strings.Cut(text, "=")
	return strings.Trim(name, " \t"), strings.Trim(value, " \t"), found
}

var sameSites = map[string]http.SameSite{"lax": http.SameSiteLaxMode, "strict": http.SameSiteStrictMode, "none": http.SameSiteNoneMode}

func setAttribute(c *http.Cookie, name, value string) {
	switch name {
	case "expires":
		if date, ok := parseDate(value); ok {
			c.Expires, c.RawExpires = date, value
		}
	case "max-age":
		seconds, err := strconv.ParseInt(value, 10, 32) // one out of range comes back as the nearest
		if (err == nil || errors.Is(err, strconv.ErrRange)) && value[0] != '+' {
			c.MaxAge = cmp.Or(int(max(seconds, 0)), -1)
		}
	case "domain":
		c.Domain = cmp.Or(value, c.Domain)
	case "path":
		c.Path = value
	case "secure":
		c.Secure = true
	case "httponly":
		c.HttpOnly = true
	case "partitioned":
		c.Partitioned = true
	case "samesite":
		c.SameSite = cmp.Or(sameSites[strings.ToLower(value)], http.SameSiteDefaultMode)
	}
}

// dateParts match a time, a day, a month and a year, in the order that a token is tried.
var dateParts = sync.OnceValue(func() [4]*regexp.Regexp {
	return [4]*regexp.Regexp{
		regexp.MustCompile(`^(\d\d?:\d\d?:\d\d?)(?:\D|$)`),
		regexp.MustCompile(`^(\d\d?)(?:\D|$)`),
		regexp.MustCompile(`^(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`),
		regexp.MustCompile(`^(\d{2,4})(?:\D|$)`),
	}
})

// parseDate follows section 5.1.1, which takes the parts of a date in any order.
func parseDate(text string) (_ time.Time, ok bool) {
	if date, err := time.Parse(http.TimeFormat, text); err == nil {
		return date, date.Year() > 1600
	}
	var found [4]string
	for token := range strings.FieldsFuncSeq(text, partsTokens) {
		for i, part := range dateParts() {
			if match := part.FindStringSubmatch(token); match != nil && found[i] == "" {
				found[i] = match[1]
				break
			}
		}
	}
	year, err := strconv.Atoi(found[3])
	if err != nil {
		return time.Time{}, false
	}
	if year < 70 {
		year += 2000
	} else if year < 100 {
		year += 1900
	}
	date, err := time.Parse("15:4:5 2 Jan 2006", fmt.Sprintf("%s %s %s %04d", found[0], found[1], found[2], year))
	return date, err == nil && year > 1600
}

func partsTokens(r rune) bool {
	return r == '\t' || ' ' <= r && r <= '~' && r != ':' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}
