package terminal

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/load"
)

// Progress shows a run that is under way: on a terminal as a view that is
// redrawn, and elsewhere as a plain line each second.
type Progress struct {
	out  *os.File
	live *liveView // nil: plain lines
}

// NewProgress returns a Progress that writes to out, for a run of that name.
func NewProgress(out *os.File, name string) Progress {
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" || !enableEscapes(out) {
		return Progress{out: out}
	}
	return Progress{out, &liveView{name: name, colour: os.Getenv("NO_COLOR") == ""}}
}

// Interval returns how often Show is to be called.
func (p Progress) Interval() time.Duration {
	if p.live != nil {
		return 500 * time.Millisecond
	}
	return time.Second
}

// Show prints the state of the run.
func (p Progress) Show(now load.Progress) {
	if p.live == nil {
		fmt.Fprintln(p.out, statusLine(now))
		return
	}
	columns, rows, err := term.GetSize(int(p.out.Fd()))
	if err != nil || columns <= 0 || rows <= 0 {
		columns, rows = width, 24
	}
	p.live.add(now)
	p.redraw(p.live.lines(columns-1, rows-1))
}

// Clear makes room for the summary.
func (p Progress) Clear() {
	if p.live != nil {
		fmt.Fprint(p.out, "\r"+clearBelow)
	}
}

const (
	clearLine  = "\x1b[K"
	clearBelow = "\x1b[J"
	wrapOff    = "\x1b[?7l"
	wrapOn     = "\x1b[?7h"
)

// redraw leaves the cursor at the top of the view, with no mode changed. So an
// echoed ^C or a new size is simply drawn over, and a kill leaves the terminal sound.
func (p Progress) redraw(lines []string) {
	frame := "\r" + wrapOff + strings.Join(lines, clearLine+"\r\n") + clearBelow + wrapOn + "\r"
	if len(lines) > 1 {
		frame += fmt.Sprintf("\x1b[%dA", len(lines)-1)
	}
	fmt.Fprint(p.out, frame)
}

// phase says how far the run has come, in at most four characters.
func phase(now load.Progress) string {
	switch {
	case now.Draining:
		return "end"
	case now.Elapsed < 0:
		return "warm"
	}
	return fmt.Sprintf("%.0f%%", 100*now.Fraction)
}

func trial(now load.Progress) string {
	if now.Trial == 0 {
		return ""
	}
	return fmt.Sprintf("trial %d", now.Trial)
}

func recentLatency(now load.Progress) (p50, p99 string) {
	if now.RPS == 0 {
		return "-", "-"
	}
	return describe.Duration(now.P50), describe.Duration(now.P99)
}

func statusLine(now load.Progress) string {
	p50, p99 := recentLatency(now)
	return fmt.Sprintf("%s %4s %5s %10s  p50 %-6s  p99 %-6s  %s", trial(now), phase(now), now.Elapsed.Round(time.Second),
		describe.Rate(now.RPS), p50, p99, describe.CountOf(now.Requests.Errors(), "error"))
}
