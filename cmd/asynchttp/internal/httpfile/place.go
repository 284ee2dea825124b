package httpfile

import (
	"encoding/json"
	"errors"
	"strings"
)

// place follows the syntax of a URL, header or body from left to right, to say
// how each piece is escaped. The file's own text shapes the request. A --var
// may too, as a base URL does, except inside a value. Data and replies never do.
type place interface {
	// escapeFor returns the escape for p, which next follows.
	escapeFor(p piece, next string) (escape, error)
	// pass moves over text.
	pass(text string)
}

// standIn takes the place of a changing value while the syntax is followed.
const standIn = "1"

// plainPlace is a place with no syntax to follow.
type plainPlace struct{ escape escape }

func (pl plainPlace) pass(string) {}

func (pl plainPlace) escapeFor(p piece, _ string) (escape, error) {
	if p.origin <= defined {
		return verbatim, nil
	}
	return pl.escape, nil
}

// formPlace is a query or a form: name=value pairs between ampersands.
type formPlace struct{ inValue bool }

func (pl *formPlace) pass(text string) {
	if i := strings.LastIndexAny(text, "=&"); i >= 0 {
		pl.inValue = text[i] == '='
	}
}

func (pl *formPlace) escapeFor(p piece, _ string) (escape, error) {
	switch {
	case p.origin <= defined, p.origin == given && !pl.inValue:
		return verbatim, nil
	case p.origin == fromScript && pl.inValue:
		return encodedOnce(""), nil
	case p.origin == fromScript: // whole pairs, which the script has put together
		return encodedOnce("=&+"), nil
	}
	return percentEncoded, nil
}

// urlPlace is a URL that starts with its scheme.
type urlPlace struct {
	slashes int // the third ends the host
	last    byte
	query   *formPlace
}

func (pl *urlPlace) pass(text string) {
	if pl.query == nil && text != "" {
		path, query, hasQuery := strings.Cut(text, "?")
		pl.slashes += strings.Count(path, "/")
		pl.last = text[len(text)-1]
		if hasQuery {
			pl.query, text = new(formPlace), query
		}
	}
	if pl.query != nil {
		pl.query.pass(text)
	}
}

func (pl *urlPlace) afterSeparator() bool { return strings.IndexByte("/.-:", pl.last) >= 0 }

func (pl *urlPlace) escapeFor(p piece, next string) (escape, error) {
	switch {
	case pl.query != nil:
		return pl.query.escapeFor(p, next)
	case p.value == nil:
		return verbatim, nil
	case pl.slashes > 2 && p.afterBase && !pl.afterSeparator():
		return wholePath, nil
	case pl.slashes > 2 && p.origin == fromScript:
		return scriptPathSegment, nil
	case pl.slashes > 2:
		return pathSegment, nil
	case pl.last == 0 && p.origin == fromReply:
		pl.slashes = 2
		return ownOrigin, nil
	case pl.last == 0:
		pl.slashes = 2
		return baseURL, nil
	case !pl.afterSeparator() && strings.IndexAny(next, ".-:@") != 0:
		pl.slashes++
		return wholePath, nil
	case p.origin == fromReply:
		return nil, errors.New("would let a response choose the host")
	}
	return hostPart, nil
}

// jsonPlace is a JSON document.
type jsonPlace struct{ quoted, escaped bool }

func (pl *jsonPlace) pass(text string) {
	for _, c := range []byte(text) {
		if c == '"' && !pl.escaped {
			pl.quoted = !pl.quoted
		}
		pl.escaped = c == '\\' && !pl.escaped
	}
}

func (pl *jsonPlace) escapeFor(p piece, _ string) (escape, error) {
	switch {
	case p.origin == written, p.value == nil && !pl.quoted:
		return verbatim, nil
	case p.origin == defined && json.Valid([]byte(`"`+p.text+`"`)): // its author has escaped it
		return verbatim, nil
	case pl.escaped:
		return nil, errors.New("follows a backslash, which would undo its escaping")
	case pl.quoted:
		return jsonString, nil
	}
	return jsonValue, nil
}

// multipartPlace is a body of parts, each with headers of its own. It is passed
// each line's ending apart from the line.
type multipartPlace struct {
	boundary            string
	inHeader, lineEnded bool
}

func (pl *multipartPlace) pass(text string) {
	switch {
	case strings.HasPrefix(text, "--"+pl.boundary):
		pl.inHeader = true
	case text == "\r\n" && pl.lineEnded:
		pl.inHeader = false
	}
	pl.lineEnded = text == "\r\n"
}

func (pl *multipartPlace) escapeFor(p piece, _ string) (escape, error) {
	switch {
	case p.origin <= defined:
		return verbatim, nil
	case pl.inHeader:
		return partHeaderValue, nil
	}
	return only(func(v string) bool { return !strings.Contains(v, "--"+pl.boundary) }, "holds the multipart boundary", verbatim), nil
}
