package asynchttp_test

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp"
)

func TestCredentialsReplaceEarlierOnes(t *testing.T) {
	var req asynchttp.Request
	req.SetBasicAuth("Aladdin", "open sesame")
	if got := req.Header.Get("Authorization"); got != "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==" {
		t.Errorf("Basic: %q", got)
	}
	req.SetBearer("token")
	if got := req.Header.Values("Authorization"); !slices.Equal(got, []string{"Bearer token"}) {
		t.Errorf("Bearer: %q", got)
	}
}

func TestANewBodyLeavesNothingOfTheOld(t *testing.T) {
	req := asynchttp.Request{
		Header:     asynchttp.NewHeader("content-type", "text/plain", "Content-Length", "3"),
		BodyReader: strings.NewReader("old"), ContentLength: 3,
	}
	want := func(contentType, body string) {
		t.Helper()
		if req.Header != asynchttp.NewHeader("Content-Type", contentType) || string(req.Body) != body ||
			req.BodyReader != nil || req.ContentLength != 0 {
			t.Errorf("request = %+v; want %s %s", req, contentType, body)
		}
	}
	req.SetForm(url.Values{"q": {"a b", "c&d"}})
	want("application/x-www-form-urlencoded", "q=a+b&q=c%26d")
	if err := req.SetJSON(map[string]int{"n": 1}); err != nil {
		t.Fatal(err)
	}
	want("application/json", `{"n":1}`)
	if err := req.SetJSON(make(chan int)); !errors.Is(err, asynchttp.ErrInvalidRequest) {
		t.Errorf("SetJSON of a channel = %v", err)
	}
	want("application/json", `{"n":1}`)
}
