package exchange

import (
	"compress/gzip"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/asynchttp/asynchttp/internal/codec"
	"github.com/asynchttp/asynchttp/internal/fault"
)

func gzipped(content string) string {
	var encoded strings.Builder
	w := gzip.NewWriter(&encoded)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return encoded.String()
}

func TestABodyIsDecodedOnlyIfItsCodingWasOffered(t *testing.T) {
	onLayer(t, Decoding, func(r *rig) {
		encoded := gzipped("plain")
		o := r.get("http://a.test/")
		r.next().reply(200, encoded, "Content-Encoding", "gzip", "Content-Length", "9", "X-A", "1")
		o.is(200, "plain")
		expect(r, "header", o.head.Header.String(), "X-A: \"1\"\n")
		expect(r, "Received", o.result.Received, int64(len(encoded)))

		o = r.get("http://a.test/", "Range", "bytes=0-")
		r.next().reply(200, encoded, "Content-Encoding", "gzip")
		o.is(200, encoded)
	})
}

func TestDecodingWaitsForAPausedReceiverAndStopsAtAnAbort(t *testing.T) {
	onLayer(t, Decoding, func(r *rig) {
		content := strings.Repeat("a", 1<<20)
		for _, aborts := range []bool{false, true} {
			o := r.get("http://a.test/")
			o.pause.Store(true)
			r.next().reply(200, gzipped(content), "Content-Encoding", "gzip")
			synctest.Wait()
			expect(r, "bytes while paused", len(o.body), 0)
			if aborts {
				o.x.Abort(errTest)
				o.fails(errTest)
				expect(r, "bytes after the abort", len(o.body), 0)
				continue
			}
			o.pause.Store(false)
			o.head.Control.Wake()
			o.is(200, content)
		}
	})
}

func TestADamagedCodingStopsItsStream(t *testing.T) {
	onLayer(t, Decoding, func(r *rig) {
		o, s := r.get("http://a.test/"), r.next()
		s.head(200, codec.UnknownLength, "Content-Encoding", "gzip")
		s.data("this is no gzip at all")
		o.fails(fault.ErrProtocol)
		expect(r, "the stream has ended", s.ended, true)
	})
}
