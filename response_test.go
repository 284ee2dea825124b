package asynchttp

import (
	"testing"

	"github.com/asynchttp/asynchttp/internal/buffer"
)

func TestReleaseGivesABufferBackOnlyOnce(t *testing.T) {
	for range 100 {
		resp := new(Response)
		resp.setBody(buffer.Append(nil, []byte("body")))
		clone := *resp
		if string(resp.Body) != "body" {
			t.Fatalf("Body = %q", resp.Body)
		}
		resp.Release()
		resp.Release()
		clone.Release()
		if resp.Body != nil || clone.Body != nil {
			t.Fatal("Body is not nil after Release")
		}
		if first, second := buffer.Get(4), buffer.Get(4); first == second {
			t.Fatal("the pool lent one buffer twice")
		}
	}
}

func TestReleaseNeverPoolsTheCallersBytes(t *testing.T) {
	own := make([]byte, 64)
	(*Response)(nil).Release()
	(&Response{Body: own}).Release()
	if lent := buffer.Append(nil, []byte{1}); own[0] != 0 {
		t.Errorf("writing %v to a pooled buffer changed the caller's bytes", lent.B)
	}
}
