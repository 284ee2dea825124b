package httpfile

import (
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/load"
)

// step is one request of a scenario.
type step struct {
	load.Step    // with all that is the same for each request
	url, body    template
	header       []fieldTemplate
	headerVaries bool
	scripts

	at        input.Position
	once      bool
	think     pause
	usesData  bool
	captures  []*capture
	readsJSON bool
}

type fieldTemplate struct {
	name, written string
	value         template
	basic         bool // value is user:password, to be encoded
}

// freeze moves the parts that have no holes into the request, so that no user
// builds or copies them.
func (s *step) freeze() {
	if len(s.body.holes) == 0 && s.body.tail != "" {
		s.Request.Body = []byte(s.body.tail)
		if !s.hasScripts() { // which may ask for it
			s.body.tail = ""
		}
	}
	s.headerVaries = slices.ContainsFunc(s.header, func(f fieldTemplate) bool { return len(f.value.holes) > 0 })
	if !s.headerVaries {
		s.Request.Header, _ = new(session).fillHeader(s.header) // only a hole can fail
	}
}

// wantsRedirect reports whether a later step uses this one's Location, which
// following a redirect would lose.
func (s *step) wantsRedirect() bool {
	return slices.ContainsFunc(s.captures, func(c *capture) bool { return strings.EqualFold(c.header, "Location") })
}

// sample returns the request with a stand-in for each value that changes.
func (s *step) sample() *asynchttp.Request {
	request := &asynchttp.Request{Method: s.Request.Method, URL: s.sampleURL(), Body: []byte(s.body.sample())}
	var pairs []string
	for _, f := range s.header {
		pairs = append(pairs, f.name, f.value.sample())
	}
	request.Header = asynchttp.NewHeader(pairs...)
	return request
}

func (s *step) sampleURL() string {
	if len(s.url.holes) > 0 && s.url.holes[0].before == "" { // a value supplies the scheme
		return "http://" + s.url.sample()
	}
	return s.url.sample()
}
