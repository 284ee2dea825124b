// Package describe puts a run's figures into words, the same way for the
// terminal and for the HTML report.
package describe

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/asynchttp/asynchttp/load"
)

// Text makes text from a file or a server harmless to show: one line, in which
// control and direction characters are spelled out.
func Text(text string) string {
	var safe strings.Builder
	for _, r := range text { // a stray byte, which could be a C1 control, becomes U+FFFD
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// Count returns n with its thousands marked.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// CountOf returns n and a noun, in the plural unless n is 1.
func CountOf(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// threeDigits returns x to three significant digits, or more where it is above 999.
func threeDigits(x float64) string {
	switch {
	case x >= 99.95 || x == 0:
		return Count(int64(math.Round(x)))
	case x >= 9.995:
		return strconv.FormatFloat(x, 'f', 1, 64)
	case x >= 0.995:
		return strconv.FormatFloat(x, 'f', 2, 64)
	}
	return strconv.FormatFloat(x, 'f', min(9, 1-int(math.Floor(math.Log10(x)))), 64)
}

// Rate returns a number a second.
func Rate(perSecond float64) string { return threeDigits(perSecond) + "/s" }

// Percent returns a fraction as a percentage.
func Percent(fraction float64) string { return threeDigits(100*fraction) + "%" }

// Duration returns d to three significant digits.
func Duration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return fmt.Sprintf("%dµs", d.Microseconds())
	case d < 999500*time.Microsecond:
		return threeDigits(float64(d)/1e6) + "ms"
	case d < 100*time.Second:
		return threeDigits(d.Seconds()) + "s"
	}
	return d.Round(time.Second).String()
}

// fromSeconds returns a result's seconds as a time.Duration.
func fromSeconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// byteSize returns a size in powers of 1000.
func byteSize(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1000, "kMGTPE"
	for size >= 999.5 {
		size, units = size/1000, units[1:]
	}
	return threeDigits(size) + " " + units[:1] + "B"
}

// Figure returns a percentile, or "-" where there is no sample.
func Figure(d load.Distribution, percentile float64) string {
	if d.Count() == 0 {
		return "-"
	}
	return Duration(d.Percentile(percentile))
}

// Columns is the percentiles that a table shows, between the mean and the maximum.
type Columns []float64

// Names heads the columns that Figures fills.
func (c Columns) Names() []string {
	names := []string{"mean"}
	for _, p := range c {
		names = append(names, fmt.Sprint("p", p))
	}
	return append(names, "max")
}

// Figures returns a row of a distribution's figures.
func (c Columns) Figures(d load.Distribution) []string {
	figures := []string{"-"}
	if d.Count() > 0 {
		figures[0] = Duration(d.Mean())
	}
	for _, p := range c {
		figures = append(figures, Figure(d, p))
	}
	return append(figures, Figure(d, 100))
}
