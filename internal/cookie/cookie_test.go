package cookie_test

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/cookie"
)

func TestDatesAreReadInAnyOfTheFormsThatServersSend(t *testing.T) {
	want := time.Date(2009, 4, 5, 7, 8, 9, 0, time.UTC)
	for _, date := range []string{
		"Sun, 05 Apr 2009 07:08:09 GMT", "Sunday, 05-Apr-09 07:08:09 GMT", "Sun Apr  5 07:08:09 2009", "7:8:9 5th APRIL 2009", `"5 apr 2009 07:08:09"`,
	} {
		if got := cookie.Parse("a=b; EXPIRES = " + date).Expires; !got.Equal(want) {
			t.Errorf("%s: got %v", date, got)
		}
	}
	for _, date := range []string{"", "0", "31 Feb 2009 07:08:09", "5 Apr 2009", "5 Apr 1600 07:08:09", "5 Apr 2009 24:00:00"} {
		if got := cookie.Parse("a=b; Expires=" + date).Expires; !got.IsZero() {
			t.Errorf("%s: got %v", date, got)
		}
	}
}

func TestMaxAgeIsAnyRunOfDigits(t *testing.T) {
	for value, want := range map[string]int{"007": 7, "0": -1, "00": -1, "-3": -1, "99999999999999999999": math.MaxInt32, "+1": 0, "1x": 0, "": 0} {
		if got := cookie.Parse("a=b; Max-Age=" + value).MaxAge; got != want {
			t.Errorf("%q: got %d, want %d", value, got, want)
		}
	}
}

func TestAJarsValueCannotAddACookie(t *testing.T) {
	if got := cookie.Pair(&http.Cookie{Name: "a", Value: "1;admin=1\r\n"}); strings.ContainsAny(got, ";\r\n") {
		t.Errorf("got %q", got)
	}
}

func FuzzACookieGoesBackAsItCame(f *testing.F) {
	for _, line := range []string{` s = {"id":7} ; Path=/`, `a="b"`, `a="`, "=b", "a", "a=b=c; Secure"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		pair, _, _ := strings.Cut(line, ";")
		name, value, found := strings.Cut(pair, "=")
		name, value = strings.Trim(name, " \t"), strings.Trim(value, " \t")
		c := cookie.Parse(line)
		if sets := found && name != "" && httpguts.ValidHeaderFieldValue(pair); sets != (c != nil) {
			t.Fatalf("Parse = %v", c)
		}
		if c != nil && cookie.Pair(c) != name+"="+value {
			t.Errorf("Pair = %q", cookie.Pair(c))
		}
	})
}
