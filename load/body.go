package load

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/asynchttp/asynchttp"
)

// bodyHandling returns what the client is to do with a step's body, and whether
// to decode what is still encoded after that. Left to itself a scenario offers
// no compression, and sees the decoded body whatever its own headers offer.
func (p *Plan) bodyHandling(step *Step, asked asynchttp.BodyMode) (mode asynchttp.BodyMode, decode bool) {
	exempt := step.ReadBody && p.Client.BodyMode == asynchttp.Discard
	if asked == 0 && !exempt {
		asked = p.Client.BodyMode
	}
	return cmp.Or(asked, asynchttp.Raw), asked == 0 || asked == asynchttp.Decode
}

// bodyLimit returns the size of the largest body that the client would keep.
func (p *Plan) bodyLimit(policy *asynchttp.Policy) int64 {
	if limit := cmp.Or(policy.MaxBodyBytes, p.Client.MaxBodyBytes, 256<<20); limit > 0 {
		return limit
	}
	return math.MaxInt64 - 1
}

// decoder undoes a content coding. Its state is large, so it is used again.
type decoder interface {
	io.Reader
	Reset(io.Reader) error
}

var decoders = map[string]*sync.Pool{
	"gzip":    {New: func() any { return new(gzip.Reader) }},
	"deflate": {New: func() any { return new(zlibDecoder) }},
	"br":      {New: func() any { return brotli.NewReader(nil) }},
	"zstd": {New: func() any {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20)) // RFC 9659's window
		return d
	}},
}

type zlibDecoder struct{ io.Reader }

func (d *zlibDecoder) Reset(source io.Reader) (err error) {
	d.Reader, err = zlib.NewReader(source)
	return err
}

// decodeBody undoes the content codings that the client left in place, since it
// had not offered them itself.
func decodeBody(resp *asynchttp.Response, limit int64) error {
	codings := resp.Header.Get("Content-Encoding")
	if codings == "" || len(resp.Body) == 0 || resp.StatusCode == http.StatusPartialContent {
		return nil
	}
	for _, coding := range slices.Backward(strings.Split(codings, ",")) {
		pool := decoders[strings.ToLower(strings.TrimSpace(coding))]
		if pool == nil {
			return nil
		}
		decoded, err := decodeWith(pool, resp.Body, limit+1)
		if err != nil {
			return fmt.Errorf("%w: cannot decode the body: %w", asynchttp.ErrProtocol, err)
		}
		if int64(len(decoded)) > limit {
			return fmt.Errorf("%w (%d)", asynchttp.ErrBodyTooLarge, limit)
		}
		resp.Release()
		resp.Body = decoded
	}
	return nil
}

func decodeWith(pool *sync.Pool, encoded []byte, most int64) ([]byte, error) {
	d := pool.Get().(decoder)
	defer pool.Put(d)
	if err := d.Reset(bytes.NewReader(encoded)); err != nil {
		return nil, err
	}
	if members, ok := d.(*gzip.Reader); ok {
		members.Multistream(false) // as in browsers, what follows the first is ignored
	}
	return io.ReadAll(io.LimitReader(d, most))
}
