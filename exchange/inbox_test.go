package exchange

import (
	"errors"
	"testing"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// A turn reads into space without the lock, while the reviewer discards the body.
func TestABodyRefusedAsTooLargeLendsNoSpace(t *testing.T) {
	b := inbox{announced: 1 << 20}
	if err := b.put([]byte("ahead of the review")); err != nil {
		t.Fatal(err)
	}
	if err := b.collect(1 << 10); !errors.Is(err, fault.ErrBodyTooLarge) {
		t.Fatalf("got %v", err)
	}
	if lent := len(b.space()); lent > 0 {
		t.Errorf("lent %d bytes of a buffer that is about to go back to its pool", lent)
	}
}
