package httpfile

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

var contentTypes = []string{"application/json", "text/xml", "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"}

// roundTrip expects a file that is written for a request to send that request.
func roundTrip(t interface{ Fatalf(string, ...any) }, contentType, path, field, body string) {
	if strings.HasPrefix(contentType, "multipart/") {
		body += "-\r\n" // a file always ends the last line of one
	}
	header := []input.Field{{Name: "Content-Type", Value: contentType}, {Name: "A", Value: field}}
	draft := Draft{Method: "PUT", URL: "http://h/" + path, Header: header, Body: []Chunk{{Text: body}}}
	if draft.Check() != nil {
		return
	}
	file := string(Write([]Draft{draft, draft}))
	sent, err := play(file, Options{}, asynchttp.Response{})
	if err != nil || len(sent) != 2 {
		t.Fatalf("%v, with %d requests of\n%s", err, len(sent), file)
	}
	got := sent[0].Request
	if !slices.Equal([]string{got.URL, got.Header.Get("A"), string(got.Body)}, []string{draft.URL, strings.Trim(field, " \t"), body}) {
		t.Fatalf("sent %q, %v, %q from\n%s", got.URL, got.Header, got.Body, file)
	}
}

func TestWrittenTextStaysText(t *testing.T) {
	texts := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		"{{", "}}", "{", "}", "$uuid", "###", "#", "//", "> {%", "%}", "< ", "<@ a", "<> a", ">> a", "@a = b", "GET /", "http://h", " HTTP/2",
		"\n", "\r", "\r\n", " ", "\t", "=", "&", `"`, `\`, "a", "é", "\xff", "\x00", "\x1b", "\u00a0", "\ufeff", "--b",
	}), 0, 8), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		for _, contentType := range contentTypes {
			roundTrip(t, contentType, "", "", text)
		}
		roundTrip(t, contentTypes[0], text, "", "")
		roundTrip(t, contentTypes[0], "", text, "")
	})
}

func FuzzWrite(f *testing.F) {
	f.Add(uint8(0), "a?b={{c}}", "Basic {{a}} b", "{\"a\": \"{{b}}\"}\n###\n> {% x %}\n")
	f.Fuzz(func(t *testing.T, kind uint8, path, field, body string) {
		roundTrip(t, contentTypes[int(kind)%len(contentTypes)], path, field, body)
	})
}
