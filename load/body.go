package load

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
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

var decoders = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"br":      func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	"zstd":    func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
}

// decodeBody undoes the content codings that the client left in place.
func decodeBody(resp *asynchttp.Response, limit int64) error {
	if len(resp.Body) == 0 || resp.StatusCode == 206 {
		return nil
	}
	for _, coding := range slices.Backward(strings.Split(resp.Header.Get("Content-Encoding"), ",")) {
		open := decoders[strings.ToLower(strings.TrimSpace(coding))]
		if open == nil {
			return nil
		}
		var decoded []byte
		reader, err := open(bytes.NewReader(resp.Body))
		if err == nil {
			decoded, err = io.ReadAll(io.LimitReader(reader, limit+1))
		}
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
