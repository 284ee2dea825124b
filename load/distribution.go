package load

import (
	"encoding/json"
	"errors"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Histograms count microseconds. A longer time than longest is taken as that.
const (
	longest      = int64(24 * time.Hour / time.Microsecond)
	fineDigits   = 3 // within 0.1%
	coarseDigits = 2 // within 1%, at an eighth of the size: for views over time

	maxCount = 1 << 48 // of anything in a result, so that sums over shards cannot overflow
)

// tally is a histogram being filled. It takes a few nanoseconds to record in,
// but 230 KB from its first sample on, unless it is coarse.
type tally struct {
	histogram *hdrhistogram.Histogram
	coarse    bool
}

func (t *tally) record(d time.Duration) {
	if t.histogram == nil {
		digits := fineDigits
		if t.coarse {
			digits = coarseDigits
		}
		t.histogram = hdrhistogram.New(1, longest, digits)
	}
	_ = t.histogram.RecordValue(min(max(d.Microseconds(), 0), longest)) // in range, so it cannot fail
}

// drain returns what the tally holds, and empties it.
func (t *tally) drain() Distribution {
	d := t.distribution()
	if d.Count() > 0 {
		t.histogram.Reset()
	}
	return d
}

// Distribution is an HDR histogram of times, accurate to a microsecond or three
// significant digits. The zero value is empty, and every figure of it is zero.
type Distribution struct {
	packed *hdrhistogram.PackedHistogram // nil when empty; never changed once set
}

func newPacked() *hdrhistogram.PackedHistogram { return hdrhistogram.NewPacked(1, longest, fineDigits) }

// distribution returns what the tally holds so far.
func (t *tally) distribution() Distribution {
	if t.histogram == nil || t.histogram.TotalCount() == 0 {
		return Distribution{}
	}
	packed := newPacked()
	packed.MergeFrom(t.histogram)
	return Distribution{packed}
}

// plus returns the samples of both, exactly.
func (d Distribution) plus(other Distribution) Distribution {
	switch {
	case d.packed == nil:
		return other
	case other.packed == nil:
		return d
	}
	sum := d.packed.Clone()
	sum.Merge(other.packed)
	return Distribution{sum}
}

// Count returns the number of samples.
func (d Distribution) Count() int64 {
	if d.packed == nil {
		return 0
	}
	return d.packed.TotalCount()
}

func (d Distribution) perSecond(seconds float64) float64 { return ratio(float64(d.Count()), seconds) }

// Percentile returns the least time that at least p percent of the samples did
// not exceed. Percentile(0) is the least sample and Percentile(100) the greatest.
func (d Distribution) Percentile(p float64) time.Duration {
	if d.packed == nil {
		return 0
	}
	if p > 0 && p < 100 {
		// The histogram rounds a rank to the nearest, which could hide the slowest
		// sample, so it is given a whole one. The factor absorbs the error in 99.9.
		n := float64(d.Count())
		p = 100 * math.Ceil(p/100*n*(1-1e-15)) / n
	}
	return time.Duration(d.packed.ValueAtPercentile(p)) * time.Microsecond
}

// Buckets yields the lowest time of each occupied bucket, in ascending order,
// with its number of samples.
func (d Distribution) Buckets() iter.Seq2[time.Duration, int64] {
	return func(yield func(time.Duration, int64) bool) {
		if d.packed != nil {
			d.packed.ForEachBucket(func(value, count int64) bool { return yield(time.Duration(value)*time.Microsecond, count) })
		}
	}
}

// Max returns the greatest sample.
func (d Distribution) Max() time.Duration { return d.Percentile(100) }

// Mean returns the average, to the microsecond.
func (d Distribution) Mean() time.Duration {
	if d.packed == nil {
		return 0
	}
	return time.Duration(math.Round(d.packed.Mean())) * time.Microsecond
}

// CurvePoint is one point of a percentile curve.
type CurvePoint struct {
	Percentile float64
	Time       time.Duration
}

// Curve returns percentiles from 0 to 100, evenly spaced on an axis of nines
// (90, 99, 99.9), for as many nines as there are samples to tell apart.
func (d Distribution) Curve() []CurvePoint {
	const pointsPerNine = 20
	if d.packed == nil {
		return nil
	}
	var curve []CurvePoint
	for i := range int(pointsPerNine*math.Log10(float64(d.Count()))) + 1 {
		p := 100 - 100*math.Pow(10, -float64(i)/pointsPerNine)
		curve = append(curve, CurvePoint{p, d.Percentile(p)})
	}
	return append(curve, CurvePoint{100, d.Max()})
}

// storedDistribution is a Distribution in a file. The figures are for other
// readers: this one works them out from the histogram.
type storedDistribution struct {
	Count     int64   `json:"count"`
	Min       float64 `json:"min"`
	Mean      float64 `json:"mean"`
	P50       float64 `json:"p50"`
	P90       float64 `json:"p90"`
	P99       float64 `json:"p99"`
	P999      float64 `json:"p999"`
	Max       float64 `json:"max"`
	Histogram string  `json:"histogram_us"` // "value:count value:count", ascending
}

// MarshalJSON writes the usual figures in milliseconds, and the histogram.
func (d Distribution) MarshalJSON() ([]byte, error) {
	var buckets []byte
	for value, count := range d.Buckets() {
		buckets = append(strconv.AppendInt(buckets, value.Microseconds(), 10), ':')
		buckets = append(strconv.AppendInt(buckets, count, 10), ' ')
	}
	at := func(p float64) float64 { return milliseconds(d.Percentile(p)) }
	return json.Marshal(storedDistribution{
		Count: d.Count(), Mean: milliseconds(d.Mean()),
		Min: at(0), P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: at(100),
		Histogram: strings.TrimSpace(string(buckets)),
	})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (d *Distribution) UnmarshalJSON(data []byte) error {
	var stored storedDistribution
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	packed, previous := newPacked(), int64(-1)
	for bucket := range strings.FieldsSeq(stored.Histogram) {
		valueText, countText, _ := strings.Cut(bucket, ":")
		value, valueErr := strconv.ParseInt(valueText, 10, 64)
		count, countErr := strconv.ParseInt(countText, 10, 64)
		if valueErr != nil || countErr != nil || value <= previous || value > longest ||
			count <= 0 || count > maxCount || packed.RecordValues(value, count) != nil {
			return errors.New("a histogram has a bucket that is malformed, out of order or out of range")
		}
		previous = value
	}
	if packed.TotalCount() != stored.Count {
		return errors.New("a histogram's buckets do not add up to its count")
	}
	*d = Distribution{}
	if stored.Count > 0 {
		d.packed = packed
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
