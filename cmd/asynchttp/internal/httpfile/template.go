package httpfile

import (
	"fmt"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// template is a URL, header value or body, with a hole for each value that
// changes from request to request.
type template struct {
	holes []hole
	tail  string // the whole text, where there are no holes
}

type hole struct {
	before  string
	value   func(*session) string
	escape  escape
	failure string // what an error starts with
}

// appendTo appends the template, filled in for s.
func (t *template) appendTo(dst []byte, s *session) (_ []byte, err error) {
	for i := range t.holes {
		h := &t.holes[i]
		if dst, err = h.escape(append(dst, h.before...), h.value(s)); err != nil {
			return dst, fmt.Errorf("%s %w", h.failure, err)
		}
	}
	return append(dst, t.tail...), nil
}

// text returns the template, filled in for s.
func (t *template) text(s *session) (_ string, err error) {
	if len(t.holes) == 0 {
		return t.tail, nil
	}
	s.scratch, err = t.appendTo(s.scratch[:0], s)
	return string(s.scratch), err
}

// sample returns the template with a stand-in in each hole.
func (t *template) sample() string {
	var text []byte
	for _, h := range t.holes {
		text = append(append(text, h.before...), standIn...)
	}
	return string(text) + t.tail
}

// assemble escapes the fixed pieces for their place, and leaves holes for the rest.
func (c *compiler) assemble(pieces []piece, where place) (template, error) {
	var t template
	var fixed []byte
	for i, p := range pieces {
		next := ""
		if i+1 < len(pieces) {
			next = pieces[i+1].text
		}
		escape, err := where.escapeFor(p, next)
		if p.percent {
			escape = percentEncoded
		}
		start := len(fixed)
		if err == nil && p.value == nil {
			fixed, err = escape(fixed, p.text)
		}
		if err != nil {
			return t, p.at.Errorf("{{%s}} %w", p.name, err)
		}
		if p.value == nil {
			where.pass(string(fixed[start:]))
			continue
		}
		if inJSON, ok := where.(*jsonPlace); ok && !inJSON.quoted && p.origin == fromData && !p.percent {
			if p.value, err = c.cellsAsJSON(p); err != nil {
				return t, err
			}
		}
		open := hole{value: p.value, escape: escape, failure: "{{" + p.name + "}}"}
		if err := c.checkFit(p, open); err != nil {
			return t, err
		}
		open.before = string(fixed)
		t.holes = append(t.holes, open)
		fixed = fixed[:0]
		where.pass(standIn)
	}
	t.tail = string(fixed)
	return t, nil
}

// checkFit finds a value of p that cannot stand in its hole, as soon as the value
// is known: now, or when its response arrives.
func (c *compiler) checkFit(p piece, open hole) error {
	switch p.origin {
	case fromData:
		return c.checkCells(p, open.escape)
	case fromReply:
		p.reply.uses.holes = append(p.reply.uses.holes, open)
	case generated:
		if _, err := open.escape(nil, p.example); err != nil {
			return p.at.Errorf("%s %w", open.failure, err)
		}
	}
	return nil
}

func (c *compiler) checkCells(p piece, escape escape) (err error) {
	var scratch []byte
	for _, row := range c.Data.Rows {
		if scratch, err = escape(scratch[:0], row.Cells[p.column]); err != nil {
			return input.Position{File: c.Data.File, Line: row.Line}.Errorf("%s %w (it is used at %s)", p.name, err, p.at)
		}
	}
	return nil
}

// cellsAsJSON returns the value of a column that stands outside the quotes of JSON.
func (c *compiler) cellsAsJSON(p piece) (func(*session) string, error) {
	cells, err := c.Data.AsJSON(p.column)
	if err != nil {
		return nil, fmt.Errorf("%w (it is used at %s)", err, p.at)
	}
	return func(s *session) string { return cells[s.row] }, nil
}
