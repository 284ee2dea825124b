package load

import "fmt"

// Shard is one of several processes that share a run. Of the run's starts it
// takes number Index, then Index+Of, and so on. The zero Shard is a whole run.
type Shard struct {
	Index int `json:"index"` // from 0
	Of    int `json:"of"`
}

// String returns "Index/Of".
func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, max(s.Of, 1)) }

// Share returns the rows that belong to a shard. No two shards have the same
// row, so with fewer rows than shards some have none.
func Share[Row any](s Shard, rows []Row) []Row {
	var own []Row
	for i := s.Index; i < len(rows); i += max(s.Of, 1) {
		own = append(own, rows[i])
	}
	return own
}

// count returns how many of total starts are the shard's.
func (s Shard) count(total int64) int64 {
	n := total / int64(s.Of)
	if int64(s.Index) < total%int64(s.Of) {
		n++
	}
	return n
}

func (s Shard) valid() bool { return 0 <= s.Index && s.Index < s.Of && s.Of <= maxShards }
