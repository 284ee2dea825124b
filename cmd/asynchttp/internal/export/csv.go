package export

import (
	"encoding/csv"
	"io"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/asynchttp/asynchttp/load"
)

// CSVSignature matches the start of a file that CSV wrote.
var CSVSignature = regexp.MustCompile(`^time,at_s,duration_s,`)

// CSV writes the timeline, a row for each point. It holds only times and
// numbers, so nothing in it can be a spreadsheet's formula.
func CSV(r *load.Result, w io.Writer) error {
	rows := [][]string{{
		"time", "at_s", "duration_s", "rps", "target_rate", "in_flight", "ok", "failed", "dropped", "cancelled",
		"p50_ms", "p90_ms", "p95_ms", "p99_ms", "max_ms",
	}}
	number := func(x float64) string { return strconv.FormatFloat(math.Round(1000*x)/1000, 'f', -1, 64) }
	for _, p := range r.Timeline.Points {
		target := ""
		if r.Settings.Model == "open" {
			target = number(r.Settings.RateAt(p.At+p.Seconds/2) / float64(r.Shard.Of))
		}
		inFlight := ""
		if r.Format > 1 {
			inFlight = number(p.InFlight())
		}
		began := r.Start.Add(time.Duration(p.At * float64(time.Second))).UTC().Format("2006-01-02T15:04:05.000Z")
		row := []string{began, number(p.At), number(p.Seconds), number(p.RPS()), target, inFlight}
		for _, n := range []int64{p.Requests.OK, p.Requests.Failed, p.Requests.Dropped, p.Requests.Cancelled} {
			row = append(row, strconv.FormatInt(n, 10))
		}
		for _, percentile := range []float64{50, 90, 95, 99, 100} {
			cell := ""
			if p.Latency.Count() > 0 {
				cell = number(1000 * p.Latency.Percentile(percentile).Seconds())
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}
