package http1

import (
	"bytes"

	"github.com/asynchttp/asynchttp/internal/codec"
)

// maxRemembered is the largest head that is kept to compare with the next.
const maxRemembered = 2 << 10

// Memo is the last head that was parsed, and its meaning. Replies for one resource
// have the same head until Date moves on, and then share one parse and one copy.
// Parsers may take turns with a Memo. A nil Memo remembers nothing.
type Memo struct {
	text    []byte
	head    codec.Response
	framing framing
}

func (m *Memo) parseHead(b []byte, head *codec.Response, f *framing) (rest []byte, err error) {
	if m != nil && len(m.text) > 0 && bytes.HasPrefix(b, m.text) {
		*head, *f = m.head, m.framing
		return b[len(m.text):], nil
	}
	rest, err = parseHead(b, head, f)
	if size := len(b) - len(rest); m != nil && err == nil && size <= maxRemembered {
		m.text, m.head, m.framing = append(m.text[:0], b[:size]...), *head, *f
	}
	return rest, err
}
