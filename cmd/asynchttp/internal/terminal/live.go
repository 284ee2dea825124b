package terminal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/load"
)

// liveView draws a run that is under way.
type liveView struct {
	name   string
	colour bool

	now       load.Progress
	rate, p99 history
}

// Select Graphic Rendition codes.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

func (v *liveView) paint(style, text string) string {
	if !v.colour || text == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[m"
}

func (v *liveView) add(now load.Progress) {
	v.now = now
	v.rate.add(now.RPS)
	v.p99.add(now.P99.Seconds())
}

// lines returns the view for a terminal of that size. A small one gets less.
func (v *liveView) lines(columns, rows int) []string {
	const (
		leastColumns, mostColumns = 60, 140
		chartRows                 = 6
		tableRows                 = 5
	)
	if columns < leastColumns || rows < 5 {
		return []string{clip(strings.Join(strings.Fields(statusLine(v.now)), " "), max(columns, 3))}
	}
	columns = min(columns, mostColumns)
	half := (columns - 2) / 2
	lines := []string{v.heading(columns), v.bar(columns), "", v.figures(), v.counts()}
	if rows >= len(lines)+2+chartRows {
		rate := v.rate.chart(half, chartRows, mean, describe.Rate)
		p99 := v.p99.chart(half, chartRows, slices.Max, func(s float64) string { return describe.Duration(time.Duration(s * 1e9)) })
		lines = append(lines, "", v.titles(half, "Requests a second", "Latency, p99"))
		for i := range rate {
			lines = append(lines, v.paint(faint, rate[i].axis)+v.paint(cyan, rate[i].bars)+"  "+v.paint(faint, p99[i].axis)+v.paint(yellow, p99[i].bars))
		}
	}
	if room := min(rows-len(lines)-2, tableRows); room > 0 {
		statuses, errors := v.statuses(half, room), v.errors(half, room)
		lines = append(lines, "", v.titles(half, "Statuses", "Errors"))
		for i := range max(len(statuses), len(errors)) {
			lines = append(lines, cellAt(statuses, i, half)+"  "+cellAt(errors, i, 0))
		}
	}
	return lines
}

func (v *liveView) heading(columns int) string {
	state := strings.TrimSpace(trial(v.now) + "  " + v.now.Elapsed.Round(time.Second).String())
	switch {
	case v.now.Draining:
		state += ", finishing"
	case v.now.Elapsed < 0:
		state += ", warming up"
	}
	room := columns - len(state) - 2
	return v.paint(bold, fmt.Sprintf("%-*s", room, clip(v.name, room))) + "  " + state
}

func (v *liveView) bar(columns int) string {
	length := columns - 5
	filled := int(min(max(v.now.Fraction, 0), 1) * float64(length))
	return v.paint(green, strings.Repeat("█", filled)) + v.paint(faint, strings.Repeat("░", length-filled)) + fmt.Sprintf(" %4s", phase(v.now))
}

func (v *liveView) labelled(label, value string) string {
	return v.paint(faint, label) + " " + v.paint(bold, value) + "   "
}

func (v *liveView) figures() string {
	rate := describe.Rate(v.now.RPS)
	p50, p99 := recentLatency(v.now)
	return v.labelled("Rate", rate) + v.labelled("p50", p50) + v.labelled("p99", p99) +
		v.labelled("In flight", describe.Count(int64(v.now.InFlight)))
}

func (v *liveView) counts() string {
	requests := v.now.Requests
	errors := describe.Count(requests.Errors())
	if requests.Errors() > 0 {
		errors = v.paint(red, errors+" ("+describe.Percent(requests.ErrorRate())+")")
	}
	line := v.labelled("Requests", describe.Count(requests.Scheduled)) + v.labelled("Errors", errors)
	if v.now.TargetRate > 0 {
		line += v.labelled("Starts due", describe.Rate(v.now.TargetRate))
	}
	return line
}

func (v *liveView) titles(half int, left, right string) string {
	return v.paint(bold, fmt.Sprintf("%-*s  %s", half, left, right))
}

// statuses returns the commonest statuses, each line as wide as columns.
func (v *liveView) statuses(columns, rows int) (lines []string) {
	counts := v.now.SoFar.Statuses
	commonest := slices.SortedFunc(maps.Keys(counts), func(a, b int) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), a-b) })
	for _, status := range commonest[:min(len(commonest), rows)] {
		style := green
		if status >= 400 {
			style = red
		} else if status >= 300 {
			style = yellow
		}
		room := columns - 18
		bar := strings.Repeat("▇", 1+int(int64(room-1)*counts[status]/counts[commonest[0]]))
		lines = append(lines, fmt.Sprintf("%03d %13s ", status, describe.Count(counts[status]))+v.paint(style, fmt.Sprintf("%-*s", room, bar)))
	}
	return lines
}

func (v *liveView) errors(columns, rows int) (lines []string) {
	failures := v.now.SoFar.Failures
	if dropped := v.now.Requests.Dropped; dropped > 0 {
		failures = append([]load.Failure{{Kind: "dropped", Count: dropped}}, failures...)
	}
	for _, failure := range failures[:min(len(failures), rows)] {
		lines = append(lines, v.paint(red, clip(describe.Count(failure.Count)+" × "+failure.Kind, columns)))
	}
	if len(lines) == 0 {
		return []string{v.paint(faint, "none")}
	}
	return lines
}

// cellAt returns a line of a table, or blanks past its end.
func cellAt(lines []string, i, columns int) string {
	if i < len(lines) {
		return lines[i]
	}
	return strings.Repeat(" ", columns)
}
