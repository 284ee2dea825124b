package httpfile

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// capture is a part of a step's response that a later step uses.
type capture struct {
	reference string
	slot      int            // in session.captured
	header    string         // the field's name; "": the body
	path      input.JSONPath // nil: all of the body
	missing   error
	uses      template // every hole that the value must fit
}

// capture arranges for the value of "step.response.…" to be kept.
func (c *compiler) capture(reference string) (*capture, error) {
	if wanted := c.captures[reference]; wanted != nil {
		return wanted, nil
	}
	name, part, _ := strings.Cut(reference, ".response.")
	source := c.named[name]
	if source == nil && c.leftOut[name] {
		return nil, fmt.Errorf("needs the request %s, which --only or --skip leaves out", name)
	}
	if source == nil {
		return nil, fmt.Errorf("needs an earlier request with # @name %s", name)
	}
	wanted := &capture{reference: reference, slot: len(c.captures), missing: fmt.Errorf("{{%s}} is not in the response", reference)}
	switch kind, path, _ := strings.Cut(part, "."); {
	case kind == "headers" && path != "":
		wanted.header = path
	case kind != "body":
		return nil, errors.New("must continue with .response.body.$.field or .response.headers.Name")
	case path != "" && path != "*":
		var err error
		if wanted.path, err = input.ParseJSONPath(path); err != nil {
			return nil, err
		}
	}
	source.ReadBody = source.ReadBody || wanted.header == ""
	source.readsJSON = source.readsJSON || wanted.path != nil
	source.captures = append(source.captures, wanted)
	c.captures[reference] = wanted
	return wanted, nil
}

// captured is a value from a response.
type captured struct {
	text string
	from string // the response's URL
}

var errNotJSON = errors.New("the response is not JSON")

// capture keeps the parts of a step's response that later steps use. One that
// they could not use fails this step, whose server is to blame.
func (s *session) capture(step *step, response *asynchttp.Response) (err error) {
	var body string
	if step.readsJSON {
		body = strings.TrimPrefix(string(response.Body), "\ufeff") // as some servers send
		if !input.IsJSON(body) {
			return errNotJSON
		}
	}
	for _, wanted := range step.captures {
		text, found := wanted.from(response, body)
		if !found {
			return wanted.missing
		}
		s.captured[wanted.slot] = captured{text, response.URL}
		if s.scratch, err = wanted.uses.appendTo(s.scratch[:0], s); err != nil {
			return err
		}
	}
	return nil
}

func (c *capture) from(response *asynchttp.Response, document string) (string, bool) {
	switch {
	case c.header != "":
		return response.Header.Lookup(c.header)
	case c.path != nil:
		text, found := c.path.Find(document)
		return strings.Clone(text), found // or each user would keep a whole body alive
	}
	return string(response.Body), true
}

// asURL resolves a link against the response that held it. It returns "" for
// one that leaves that origin: a server cannot turn the load on another.
func (c captured) asURL() string {
	base, err := url.Parse(c.from)
	if err != nil {
		return ""
	}
	link, err := base.Parse(c.text)
	if err != nil || link.Scheme != base.Scheme || !strings.EqualFold(link.Host, base.Host) {
		return ""
	}
	return link.String()
}
