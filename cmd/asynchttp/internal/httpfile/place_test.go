package httpfile

import (
	"encoding/json"
	"encoding/xml"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/asynchttp/asynchttp"
)

func TestCellsAndRepliesStayText(t *testing.T) {
	const requests = `PUT http://h/a/x{{v}}/b?q={{v}}&end=1

{"quoted": "\"{{v}}", "bare": {{v}}}
###
PUT http://h/
Content-Type: application/x-www-form-urlencoded

q={{v}}&end=1
###
PUT http://h/
Content-Type: text/xml

<a b="{{v}}">{{v}}</a>`
	values := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 é\n\"'\\/?#&=%@:;,.{}[]<>+")), 3, 12, -1)
	rapid.Check(t, func(t *rapid.T) {
		value := values.Draw(t, "value")
		source, options := requests, withCell(value)
		if rapid.Bool().Draw(t, "from a reply") {
			source, options = first+"@v = {{a.response.body.$}}\n"+requests, Options{}
		}
		reply, _ := json.Marshal(value)
		sent, err := play(source, options, asynchttp.Response{Body: reply})
		if err != nil {
			t.Fatal(err)
		}
		sent = sent[len(sent)-3:]

		pairs := url.Values{"q": {value}, "end": {"1"}}
		u, _ := url.Parse(sent[0].Request.URL)
		if u.Path != "/a/x"+value+"/b" || strings.Count(u.EscapedPath(), "/") != 3 || !maps.EqualFunc(u.Query(), pairs, slices.Equal) {
			t.Fatal(u)
		}
		var object map[string]any
		if err := json.Unmarshal(sent[0].Request.Body, &object); err != nil || len(object) != 2 || object["quoted"] != `"`+value {
			t.Fatalf("%s", sent[0].Request.Body)
		}
		if form, _ := url.ParseQuery(string(sent[1].Request.Body)); !maps.EqualFunc(form, pairs, slices.Equal) {
			t.Fatal(form)
		}
		var element struct {
			Attribute string `xml:"b,attr"`
			Text      string `xml:",chardata"`
		}
		if err := xml.Unmarshal(sent[2].Request.Body, &element); err != nil || element.Attribute != value || element.Text != value {
			t.Fatalf("%s", sent[2].Request.Body)
		}
	})
}

func TestCellsFitTheirPlaceOrAreRefusedBeforeTheRun(t *testing.T) {
	const multipart = "PUT h/\nContent-Type: multipart/form-data; boundary=b\n\n--b\nA: b=\"{{v}}\"\n--b--"
	for _, c := range []struct{ source, cell, want string }{
		{"{{v}}/a", "https://g:1/api", "GET https://g:1/api/a"},
		{"http://{{v}}.h/", "tenant", "GET http://tenant.h/"},
		{"http://h:{{v}}/", "81", "GET http://h:81/"},
		{"http://h{{v}}", "/a/b?c", "GET http://h/a/b?c"},
		{"h/\nAuthorization: Basic {{v}} {{v}}", "a b", "GET http://h/ [Authorization: Basic YSBiOmEgYg==]"},
		{"@b = http://h/api\n{{b}}{{v}}/{{v}}", "/a/b", "GET http://h/api/a/b/%2Fa%2Fb"},
		{"@b = http://h/api\n@u = {{b}}{{v}}\n{{u}}", "/a/b", "GET http://h/api/a/b"},
		{"@b = http://h/api/\n{{b}}{{v}}", "a/b", "GET http://h/api/a%2Fb"},
		{"@b = x\n@n = {{b}}{{v}}\nh/{{n}}", "/", "GET http://h/x%2F"},
		{"@b = http://h/api\n{{b}}{{v}}", "a", "d.csv:2: v follows the host or the base"},
		{"{{v}}/a", "g", "d.csv:2: v starts the URL"},
		{"http://{{v}}.h/", "g/", "d.csv:2: v is not part of a host"},
		{"http://h{{v}}", "@g/", "d.csv:2: v follows the host"},
		{"http://h/a/{{v}}/b", "..", "d.csv:2: v is . or .."},
		{"h/\nA: {{v}}", "1\r\nB: 2", "d.csv:2: v holds a line break"},
		{"PUT h/\n\n[\"\\{{v}}\"]", "a", "f.http:3: {{v}} follows a backslash"},
		{multipart, `"`, "d.csv:2: v holds a quote"},
		{strings.Replace(multipart, "A:", "\nA:", 1), "\r\n--b", "d.csv:2: v holds the multipart boundary"},
		{"h/{{w}}", "a", `f.http:1: {{w}} is not defined, and d.csv names no such column`},
		{"h/", "a", "no request uses a column of d.csv"},
	} {
		if got := transcript(c.source, withCell(c.cell), cannedReply); !strings.HasPrefix(got, c.want) {
			t.Errorf("%q with %q\n got %s\nwant %s", c.source, c.cell, got, c.want)
		}
	}
}

func TestAReplyThatDoesNotFitFailsItsOwnStepWithoutBeingRepeated(t *testing.T) {
	for _, c := range []struct{ request, body, want string }{
		{"h/\nA: {{a.response.body.$}}", `"1\r\nB: 2"`, "{{a.response.body.$}} holds a line break or another control character, which a header cannot"},
		{"{{a.response.headers.Link}}", "", "{{a.response.headers.Link}} leads away from the server that sent it"},
		{"h/{{a.response.body.$.id}}", `{"ID": 1}`, "{{a.response.body.$.id}} is not in the response"},
		{"h/{{a.response.body.$.id}}", `{"id": 1`, "the response is not JSON"},
	} {
		reply := asynchttp.Response{URL: "http://h/", Header: cannedReply.Header, Body: []byte(c.body)}
		scenario, err := compile(first+c.request, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if err := scenario.newSession().capture(scenario.steps[0], &reply); err == nil || err.Error() != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestAJSONReplyMayHaveAByteOrderMark(t *testing.T) {
	got := transcript(first+"h/{{a.response.body.$.id}}", Options{}, asynchttp.Response{Body: []byte("\ufeff{\"id\": 7}")})
	if got != "GET http://h/ | GET http://h/7" {
		t.Error(got)
	}
}
