package connmgr

import "testing"

func TestRecentStaysWithinItsLimitAndKeepsWhatIsUsed(t *testing.T) {
	r := recent[int, int]{limit: 10}
	r.put(-1, 7)
	for key := range 1000 {
		r.put(key, key)
		if value, _ := r.get(-1); value != 7 || len(r.newer)+len(r.older) > r.limit {
			t.Fatalf("after %d keys: got %d, and %d entries", key, value, len(r.newer)+len(r.older))
		}
	}
	if _, kept := r.get(0); kept {
		t.Error("the oldest key is still there")
	}
}
