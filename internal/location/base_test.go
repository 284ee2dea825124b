package location

import (
	"errors"
	"net/url"
	"testing"

	"github.com/asynchttp/asynchttp/internal/fault"
)

func TestAReferenceGoesUnderItsBase(t *testing.T) {
	for _, base := range []Base{"https://a.test/v2", "https://a.test/v2/"} {
		for reference, want := range map[string]string{
			"":                       string(base),
			"?q=../..":               string(base) + "?q=../..",
			"/":                      "https://a.test/v2/",
			"users/7":                "https://a.test/v2/users/7",
			"/users/7?to=//b.test#x": "https://a.test/v2/users/7?to=//b.test#x",
			"users:search":           "https://a.test/v2/users:search",
			"go?to=https://b.test":   "https://a.test/v2/go?to=https://b.test",
			"files/a%2Fb/../..c":     "https://a.test/v2/files/a%2Fb/../..c",
			"@b.test":                "https://a.test/v2/@b.test",
			"100%":                   "https://a.test/v2/100%",
			"HTTP://b.test/x":        "HTTP://b.test/x",
			"ftp://b.test/x":         "ftp://b.test/x",
			"https:b.test":           "https:b.test",
		} {
			if got, err := base.Join(reference); got != want || err != nil {
				t.Errorf("%q under %q = %q, %v; want %q", reference, base, got, err, want)
			}
		}
	}
}

func TestNoSpellingLeavesTheBase(t *testing.T) {
	for _, reference := range []string{
		"//b.test", `\\b.test`, `/\b.test`, "..", "../x", "/../x", "./../x", "%2e%2e/x", ".%2E/x", "..%2fx", `..\x`, "..%5Cx",
		"..;a/x", "a/../../x", "a//../../x", "a%2Fb/../../x", "a/..%2f..%2fx", "../v2/x", "..?q", "%/../../x",
	} {
		if got, err := Base("https://a.test/v2").Join(reference); !errors.Is(err, fault.ErrInvalidRequest) {
			t.Errorf("%q = %q, %v; want ErrInvalidRequest", reference, got, err)
		}
	}
}

func TestWithQueryTouchesOnlyTheNamedParameters(t *testing.T) {
	for _, c := range []struct {
		text   string
		values url.Values
		want   string
	}{
		{"/x", url.Values{"b": {"1 &", "2"}, "a": {""}}, "/x?a=&b=1+%26&b=2"},
		{"/x?z=%7e&a=1&flag&a=2&y=%zz;1#top?a", url.Values{"a": {"3"}}, "/x?z=%7e&flag&y=%zz;1&a=3#top?a"},
		{"/x?a%5B%5D=1&a+b=2", url.Values{"a[]": {"3"}, "a b": nil}, "/x?a%5B%5D=3"},
		{"/x?a=1#top", url.Values{"a": nil}, "/x#top"},
		{"/x?", nil, "/x?"},
	} {
		if got := WithQuery(c.text, c.values); got != c.want {
			t.Errorf("%q with %v = %q, want %q", c.text, c.values, got, c.want)
		}
	}
}

func TestMaskedLeavesOnlyNames(t *testing.T) {
	for text, want := range map[string]string{
		"/a//b@c":                         "/a//b@c",
		"/a?key=secret&secret&c2VjcmV0==": "/a?key=***&***&***",
		"https://me:p@ss@a.test/x#t=1":    "https://***@a.test/x#***",
		"//me@a.test?":                    "//***@a.test?",
	} {
		if got := Masked(text); got != want {
			t.Errorf("Masked(%q) = %q, want %q", text, got, want)
		}
	}
}
