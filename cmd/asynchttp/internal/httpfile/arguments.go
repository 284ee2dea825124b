package httpfile

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// Arguments is the part of a request that the command line gives: the URL, -H
// and -b. They have variables as a file's requests do.
type Arguments struct {
	step     *step
	rows     *rowSource // nil: they use no data
	sessions sync.Pool
}

// CompileArguments compiles the -H flags, with a URL unless it is empty and a body
// unless it is nil. ContentType is the body's, if -H gives none.
func CompileArguments(url string, body []byte, contentType string, options *Options) (*Arguments, error) {
	c := newCompiler("", options)
	c.step = new(step)
	if url != "" {
		if err := c.compileURL(&request{url: input.Line{Position: input.Position{File: "URL"}, Text: url}}); err != nil {
			return nil, err
		}
	}
	if err := c.compileHeaderFlags(); err != nil {
		return nil, err
	}
	kind := c.contentType()
	if kind.name == "" {
		kind = parseMediaType(contentType)
	}
	if err := c.compileBodyFlag(body, kind); err != nil {
		return nil, err
	}
	c.step.freeze()
	a := &Arguments{step: c.step, sessions: sync.Pool{New: func() any { return new(session) }}}
	if c.step.usesData {
		a.rows = c.useData()
	}
	return a, nil
}

var ownSyntax = regexp.MustCompile(`\{\{(?:\s*\$\w|"\{\{"\}\})`)

// compileBodyFlag leaves a body as it is unless it names one of our variables,
// since a file that is sent may be another program's template.
func (c *compiler) compileBodyFlag(body []byte, kind mediaType) error {
	isTemplate := c.usesKnownVariable(body) || utf8.Valid(body) && ownSyntax.Match(body)
	if !isTemplate {
		c.step.Request.Body = body
		return nil
	}
	pieces, err := c.expand(nil, input.Line{Position: input.Position{File: "-b"}, Text: string(body)}, written)
	if err == nil {
		c.step.body, err = c.assemble(pieces, kind.place(pieces))
	}
	return err
}

// Vary reports whether the arguments change from request to request.
func (a *Arguments) Vary() bool {
	return a.step.headerVaries || len(a.step.url.holes)+len(a.step.body.holes) > 0
}

// Sample returns request with the arguments, and a stand-in for each value that changes.
func (a *Arguments) Sample(request asynchttp.Request) asynchttp.Request {
	own := a.step.Request
	if a.Vary() {
		own = *a.step.sample()
		if len(a.step.body.holes) == 0 {
			own.Body = a.step.Request.Body
		}
	}
	own.URL = a.step.sampleURL()
	merge(&request, &own)
	return request
}

// Fill adds the arguments to a request, for the start of that number.
func (a *Arguments) Fill(request *asynchttp.Request, sequence int64) (err error) {
	s := a.sessions.Get().(*session)
	defer a.sessions.Put(s)
	if a.rows != nil {
		if s.row, err = a.rows.take(sequence); err != nil {
			return err
		}
	}
	filled, err := s.fill(a.step)
	if err != nil {
		return fmt.Errorf("the arguments: %w", err)
	}
	if len(a.step.body.holes) > 0 { // the request outlives this use of the session
		filled.Request.Body = slices.Clone(filled.Request.Body)
	}
	merge(request, &filled.Request)
	return nil
}

func merge(request, arguments *asynchttp.Request) {
	if arguments.URL != "" {
		request.URL = arguments.URL
	}
	if arguments.Body != nil {
		request.Body = arguments.Body
	}
	for range request.Header.All() { // it has fields of its own
		for name, value := range arguments.Header.All() {
			request.Header.Add(name, value)
		}
		return
	}
	request.Header = arguments.Header
}
