package http2

import (
	"bytes"
	"encoding/binary"
	"math"

	"golang.org/x/net/http2/hpack"

	"github.com/asynchttp/asynchttp/internal/buffer"
)

// decoder reads header blocks (RFC 7541). It stands in for hpack.Decoder, which
// makes a string of every literal. nginx sends little else, so that its usual
// head costs six allocations there and none here.
type decoder struct {
	table table
	text  *buffer.Buffer // the current field, where it is not whole in a table

	// known holds the Huffman strings of earlier blocks by their position, since
	// a server that indexes nothing repeats most of them in the same order.
	known    []knownText
	position int
}

// The bounds on decoder.known, which keep it under 6 KiB.
const (
	maxKnown     = 32
	maxKnownCode = 64
)

// knownText is a Huffman code, followed at split by what it stands for.
type knownText struct {
	both  []byte
	split int
}

// beginBlock applies the table size updates that a block may start with.
func (d *decoder) beginBlock(block []byte) (rest []byte, ok bool) {
	d.position = 0
	for len(block) > 0 && sizeUpdate.matches(block[0]) {
		var size int
		size, block, ok = cutInt(block, sizeUpdate)
		if !ok || size > tableSize {
			return nil, false
		}
		d.table.resize(size)
	}
	return block, true
}

// cutField decodes the field that block begins with. The name and the value are
// valid until the next call.
func (d *decoder) cutField(block []byte) (name, value, rest []byte, ok bool) {
	form := literal // literalSecret differs only for those who encode the field again
	switch first := block[0]; {
	case indexed.matches(first):
		form = indexed
	case literalAdded.matches(first):
		form = literalAdded
	case sizeUpdate.matches(first):
		return nil, nil, nil, false
	}
	index, rest, ok := cutInt(block, form)
	switch {
	case !ok || index > staticLen+len(d.table.entries):
		return nil, nil, nil, false
	case index > staticLen:
		name, value = d.table.at(index - staticLen)
	case index > 0:
		name, value = static.at(index)
	}
	if form == indexed {
		return name, value, rest, index > 0
	}

	d.text = buffer.Append(emptied(d.text), name)
	if index == 0 {
		rest, ok = d.cutText(rest)
		if !ok {
			return nil, nil, nil, false
		}
	}
	split := len(d.text.B)
	rest, ok = d.cutText(rest)
	if !ok {
		return nil, nil, nil, false
	}
	name, value = d.text.B[:split], d.text.B[split:]
	if form == literalAdded {
		d.table.add(name, value)
	}
	return name, value, rest, true
}

// cutText appends the string that p begins with to d.text.
func (d *decoder) cutText(p []byte) (rest []byte, ok bool) {
	size, rest, ok := cutInt(p, plainText)
	if !ok || size > len(rest) {
		return nil, false
	}
	if plainText.matches(p[0]) {
		d.text.B = append(d.text.B, rest[:size]...)
		return rest[size:], true
	}
	return rest[size:], d.appendHuffman(rest[:size])
}

// appendHuffman appends the meaning of code to d.text, if it has one.
func (d *decoder) appendHuffman(code []byte) (ok bool) {
	var known *knownText
	if d.position < maxKnown && len(code) <= maxKnownCode {
		if d.position == len(d.known) {
			d.known = append(d.known, knownText{})
		}
		known = &d.known[d.position]
		if d.position++; bytes.Equal(code, known.both[:known.split]) {
			d.text.B = append(d.text.B, known.both[known.split:]...)
			return true
		}
	}
	start := len(d.text.B)
	if _, err := hpack.HuffmanDecode(d.text, code); err != nil {
		return false
	}
	if known != nil {
		*known = knownText{append(append(known.both[:0], code...), d.text.B[start:]...), len(code)}
	}
	return true
}

// cutInt decodes the integer that p begins with.
func cutInt(p []byte, form prefix) (n int, rest []byte, ok bool) {
	if len(p) == 0 {
		return 0, nil, false
	}
	n = int(p[0] & form.mask)
	if n < int(form.mask) {
		return n, p[1:], true
	}
	more, size := binary.Uvarint(p[1:])
	if size <= 0 || more > math.MaxInt32/2 {
		return 0, nil, false
	}
	return n + int(more), p[1+size:], true
}

// emptied returns b, which may be nil, without its bytes.
func emptied(b *buffer.Buffer) *buffer.Buffer {
	if b != nil {
		b.Reset()
	}
	return b
}
