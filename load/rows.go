package load

import (
	"errors"
	"sync/atomic"
)

// ErrOutOfData, returned by a scenario, ends the run: nothing more starts, and
// the iterations under way finish. It is not a failure.
var ErrOutOfData = errors.New("load: every row of the data has been used")

// Rows hands out each row of data once. It is safe from any goroutine.
type Rows[Row any] struct {
	rows  []Row
	taken atomic.Int64
}

// NewRows returns a source of the rows, in order. Give a shard its Share.
func NewRows[Row any](rows []Row) *Rows[Row] { return &Rows[Row]{rows: rows} }

// Take returns the next row, or ErrOutOfData.
func (r *Rows[Row]) Take() (row Row, err error) {
	taken := r.taken.Add(1)
	if taken > int64(len(r.rows)) {
		return row, ErrOutOfData
	}
	return r.rows[taken-1], nil
}
