package location

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp/internal/fault"
)

func TestURLsAreNormalized(t *testing.T) {
	for raw, want := range map[string]URL{
		"http://a.test":                 {Origin{"a.test", 80, false}, "a.test", "/"},
		"HTTPS://A.Test:443?q#f":        {Origin{"a.test", 443, true}, "a.test", "/?q"},
		"http://a_b.test:/x":            {Origin{"a_b.test", 80, false}, "a_b.test", "/x"},
		"http://u:p@ss@A.test:81/a@b":   {Origin{"a.test", 81, false}, "a.test:81", "/a@b"},
		"http://bücher.test/ü?ü":        {Origin{"xn--bcher-kva.test", 80, false}, "xn--bcher-kva.test", "/%C3%BC?%C3%BC"},
		"http://[::1]/a b?c d":          {Origin{"::1", 80, false}, "[::1]", "/a%20b?c%20d"},
		"http://[0:0::1]:8080/%2F%zz%4": {Origin{"::1", 8080, false}, "[::1]:8080", "/%2F%25zz%254"},
		"http://[fe80::1%25lo]/{}?{}%":  {Origin{"fe80::1%lo", 80, false}, "[fe80::1]", "/%7B%7D?{}%"},
	} {
		if got, _, err := Parse(raw); got != want || err != nil {
			t.Errorf("%s: got %#v, %v", raw, got, err)
		}
	}
}

func TestAByteIsEncodedWhereverItStands(t *testing.T) {
	for at := range 20 {
		before, after := strings.Repeat("a", at), strings.Repeat("z", 20-at)
		for raw, want := range map[string]string{
			"/" + before + "{" + after:   "/" + before + "%7B" + after,
			"/" + before + "?{ " + after: "/" + before + "?{%20" + after,
			"/?" + before + "<" + after:  "/?" + before + "%3C" + after,
		} {
			if got := percentEncode(raw); got != want {
				t.Errorf("%s: got %s", raw, got)
			}
		}
	}
}

func TestMalformedURLsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for _, raw := range []string{
		"", "secret", "ftp://secret/", "http://", "http:///secret", "http://a.test:0/", "http://a.test:65536/",
		"http://user:secret/x@a.test/", "http://a secret/", "http://::1/", "http://[::1/", "http://[1.2.3.4]/",
		"http://a.test\\@/secret", "http://a.test/secret\r\n", "http://a.test/#\x00", "http://secret\n@a.test/", "http://\xff/",
	} {
		if _, _, err := Parse(raw); !errors.Is(err, fault.ErrInvalidRequest) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", raw, err)
		}
	}
}

func TestAURLInNormalFormIsParsedWithoutAllocating(t *testing.T) {
	for _, raw := range []string{"https://a.test:8443/items/7?q=%20", "http://[::1]:81/"} {
		if n := testing.AllocsPerRun(10, func() { _, _, _ = Parse(raw) }); n != 0 {
			t.Errorf("%s: %v allocations", raw, n)
		}
	}
}

func TestEscapesAndZonesSurviveARedirectAndNetURL(t *testing.T) {
	const origin = "http://[::1%25lo]:81"
	l, _, _ := Parse(origin + "/a%2Fb|c/d?q")
	for reference, want := range map[string]string{
		"/x%2Fy|z":                  origin + "/x%2Fy|z",
		"./%7c|%41[]?|":             origin + "/a%2Fb|c/%7c|%41[]?|",
		"?":                         origin + "/a%2Fb|c/d?",
		"//u:p@[::2%2525]/e/../%2F": "http://u:p@[::2%2525]/%2F",
		"https://a.test":            "https://a.test/",
	} {
		if got, _, err := l.Resolve(reference); got != want || err != nil {
			t.Errorf("%s: got %s, %v", reference, got, err)
		}
	}
	if got := l.Standard().String(); got != origin+"/a%2Fb%7Cc/d?q" {
		t.Errorf("a jar or Proxy is given %s", got)
	}
}

// Whatever is accepted is fit for a request line, and net/url finds the same server in it.
func FuzzLocation(f *testing.F) {
	f.Add("http://u:p@bücher.test:81/a b/%2f?q=ü#f", "../x y?p=2")
	f.Add("HTTPS://[::1%25lo]/", "//Other.test:443/%")
	f.Fuzz(func(t *testing.T, raw, reference string) {
		l, _, err := Parse(raw)
		if err != nil {
			return
		}
		checkLocation(t, l)
		if text, next, err := l.Resolve(reference); err == nil {
			checkLocation(t, next)
			if again, _, err := Parse(text); err != nil || again.Origin != next.Origin {
				t.Fatalf("%q leads to %#v, but its text %q to %#v, %v", reference, next, text, again, err)
			}
		}
	})
}

func checkLocation(t *testing.T, l URL) {
	if strings.ContainsFunc(l.Authority+l.Target, func(r rune) bool { return r <= ' ' || r >= 0x7f }) || l.Target[0] != '/' {
		t.Fatalf("%#v cannot stand in a request", l)
	}
	host, _, _ := strings.Cut(l.Host, "%")
	if u, err := url.Parse(l.String()); err != nil || u.Hostname() != host {
		t.Fatalf("net/url reads %#v as %v, %v", l, u, err)
	}
}
