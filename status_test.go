package asynchttp_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp"
)

func TestOnlyA2xxHasNoError(t *testing.T) {
	for status, want := range map[int]string{
		200: "", 204: "", 299: "", 101: "asynchttp: status 101 Switching Protocols", 304: "asynchttp: status 304 Not Modified", 599: "asynchttp: status 599",
	} {
		err := (&asynchttp.Response{StatusCode: status, Body: []byte("secret")}).Err()
		if (err == nil) != (want == "") || err != nil && err.Error() != want {
			t.Errorf("%d: Err = %v, want %q", status, err, want)
		}
	}
}

func TestAStatusErrorKeepsItsOwnCopyOfTheFirstKiB(t *testing.T) {
	resp := &asynchttp.Response{StatusCode: 500, Body: []byte("1" + strings.Repeat(" ", 5000))}
	var into int
	refusal, ok := errors.AsType[*asynchttp.StatusError](resp.JSON(&into))
	clear(resp.Body)
	if !ok || refusal.StatusCode != 500 || string(refusal.Body) != "1"+strings.Repeat(" ", 1023) || into != 0 {
		t.Errorf("got %+v, and decoded %d", refusal, into)
	}
}

func TestJSONTakesOneWholeValue(t *testing.T) {
	for body, valid := range map[string]bool{`{"ID":7}`: true, ``: false, `{"ID":7} {}`: false, `<html>`: false} {
		var into struct{ ID int }
		err := (&asynchttp.Response{StatusCode: 200, Body: []byte(body)}).JSON(&into)
		if _, syntax := errors.AsType[*json.SyntaxError](err); syntax == valid || valid && into.ID != 7 {
			t.Errorf("%q: got %+v, %v", body, into, err)
		}
	}
}

func TestAHeaderSurvivesNetHTTPAndJSON(t *testing.T) {
	header := asynchttp.NewHeader("set-cookie", "b=2", "Empty", "", "Set-Cookie", "a=1")
	want := http.Header{"Set-Cookie": {"b=2", "a=1"}, "Empty": {""}}
	var stored asynchttp.Response
	if err := json.Unmarshal(must(json.Marshal(asynchttp.Response{Header: header})), &stored); err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string]asynchttp.Header{"itself": header, "HeaderOf": asynchttp.HeaderOf(want), "JSON": stored.Header} {
		if !reflect.DeepEqual(got.HTTP(), want) {
			t.Errorf("%s: got %v, want %v", name, got.HTTP(), want)
		}
	}
	if got := string(must(json.Marshal(header))); got != `{"Empty":[""],"Set-Cookie":["b=2","a=1"]}` {
		t.Errorf("JSON = %s", got)
	}
	if json.Unmarshal([]byte(`["a"]`), &header) == nil || json.Unmarshal([]byte(`null`), &header) != nil || header.Get("Set-Cookie") != "b=2" {
		t.Errorf("bad JSON or null left %v", header)
	}
}
