package terminal

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/load"
)

func TestACrowdedSummaryFitsAScreenAndStaysText(t *testing.T) {
	unruly := "\x1b[2J" + strings.Repeat("long ", 30)
	result := &load.Result{Settings: load.Settings{Name: unruly}}
	for i := range 100 {
		result.Steps = append(result.Steps, load.StepResult{
			Name: unruly, Failures: []load.Failure{{Kind: fmt.Sprint("kind ", i), Err: errors.New("\x1b]0;title\a")}},
		})
	}
	var out strings.Builder
	Summary(&out, result, false)
	lines := strings.Split(out.String(), "\n")
	for _, line := range lines {
		if utf8.RuneCountInString(line) > width || strings.ContainsAny(line, "\x1b\a") {
			t.Errorf("%q", line)
		}
	}
	if len(lines) > 32 {
		t.Errorf("%d lines:\n%s", len(lines), &out)
	}
}

func TestTheLiveViewFitsAnyTerminalAndStaysText(t *testing.T) {
	unruly := "\x1b[2J" + strings.Repeat("long ", 40)
	view := liveView{name: unruly}
	for i := range 500 {
		view.add(load.Progress{
			Elapsed: 5 * time.Hour, Fraction: 0.5, InFlight: 10000, RPS: float64(1000 * i), P50: time.Millisecond, P99: time.Second,
			Requests: load.Counts{Scheduled: 2469134, OK: 1234567, Failed: 1234567},
			SoFar: &load.Totals{
				Statuses: map[int]int64{200: 1234567, 201: 1, 302: 2, 404: 3, 500: 4, 503: 1234557},
				Failures: []load.Failure{{Kind: unruly, Count: 10}},
			},
		})
	}
	for _, columns := range []int{1, 20, 59, 60, 79, 300} {
		for _, rows := range []int{1, 5, 8, 13, 16, 23, 80} {
			lines := view.lines(columns, rows)
			all := strings.Join(lines, "\n")
			if len(lines) > rows || strings.Contains(all, "\x1b") || columns >= 59 && !strings.Contains(all, "1,234,567") {
				t.Errorf("%d by %d:\n%s", columns, rows, all)
			}
			for _, line := range lines {
				if utf8.RuneCountInString(strings.TrimRight(line, " ")) > max(columns, 3) {
					t.Errorf("%d columns: %q", columns, line)
				}
			}
		}
	}
}

func TestAChartShowsTheWholeHistoryToScale(t *testing.T) {
	chart := history{1, 1, 2, 2, 0, 0, 3, 5}.chart(14, 2, mean, describe.Rate)
	if got := fmt.Sprint(chart); got != "[{   4.00/s│    █} {   2.00/s│ ▄█ █}]" {
		t.Error(got)
	}
}
