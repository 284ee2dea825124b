package http1

import "math"

const (
	// maxChunkLine bounds a chunk size line with its extensions. Each line
	// draws on this allowance and each chunk restores its size plus chunkCredit,
	// so a server cannot send much but extensions and stay under a body limit.
	maxChunkLine = 4096
	// chunkCredit is room for a signature on every chunk, however small.
	chunkCredit = 256
)

// chunkState is the part of a chunk that comes next. Chunks are read a byte at
// a time between their data, which needs no buffer however they are split.
type chunkState uint8

const (
	atSize chunkState = iota
	inSize
	afterSize
	inExtension
	atSizeLF
	inData
	atDataCR
	atDataLF
)

func (p *Parser) nextChunk(in []byte) (ev Event, data, rest []byte, err error) {
	for ; p.chunk != inData; in = in[1:] {
		if len(in) == 0 {
			return NeedMore, nil, nil, nil
		}
		if err := p.stepChunk(in[0]); err != nil {
			return NeedMore, nil, nil, err
		}
	}
	if p.remaining == 0 {
		p.state, p.allowance = inTrailer, p.maxSection
		ev, rest, err = p.nextTrailer(in)
		return ev, nil, rest, err
	}
	ev, data, rest = p.nextData(in)
	if p.remaining == 0 {
		p.chunk = atDataCR
	}
	return ev, data, rest, nil
}

// stepChunk takes one byte that is not data. Unlike in a head, a bare LF ends
// no line here: parsers that differ on that differ on where the body ends.
func (p *Parser) stepChunk(c byte) error {
	switch p.chunk {
	case atDataCR:
		return p.expect(c, '\r', atDataLF)
	case atDataLF:
		return p.expect(c, '\n', atSize)
	case atSizeLF:
		p.allowance = min(p.allowance+chunkCredit+min(p.remaining, maxChunkLine), maxChunkLine)
		return p.expect(c, '\n', inData)
	}
	if c == '\r' && p.chunk != atSize {
		p.chunk = atSizeLF
		return nil
	}
	if p.allowance--; p.allowance < 0 {
		return errChunkLineTooLong
	}
	switch digit, isDigit := hexDigit(c); {
	case isDigit && p.chunk <= inSize:
		if p.remaining > math.MaxInt64>>4 {
			return errChunkOverflow
		}
		p.chunk, p.remaining = inSize, p.remaining<<4|int64(digit)
	case p.chunk == atSize:
		return errChunkSize
	case c == '\n':
		return errChunkLineEnd
	case c == ';' || p.chunk == inExtension:
		p.chunk = inExtension
	case isBlank(c):
		p.chunk = afterSize
	default:
		return errChunkSize
	}
	return nil
}

func (p *Parser) expect(c, want byte, next chunkState) error {
	if c != want {
		return errChunkLineEnd
	}
	p.chunk = next
	return nil
}

func hexDigit(c byte) (value byte, ok bool) {
	if isDigit(c) {
		return c - '0', true
	}
	letter := (c | 0x20) - 'a'
	return letter + 10, letter < 6
}
