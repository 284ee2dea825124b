package load

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// metric is a figure, with the way that it is read and written.
type metric struct {
	name    string
	measure func(scope) (value float64, samples int64)
	parse   func(string) (float64, error)
	format  func(value float64, digits int) string
	isShare bool
}

// timings are the distributions that a statistic can be of, by its prefix.
var timings = map[string]func(scope) Distribution{
	"":            func(of scope) Distribution { return of.latency },
	"ok_":         func(of scope) Distribution { return of.okLatency },
	"service_":    func(of scope) Distribution { return of.service },
	"first_byte_": func(of scope) Distribution { return of.firstByte },
	"event_gap_":  func(of scope) Distribution { return of.eventGap },
}

func parseMetric(name string) (metric, error) {
	switch name {
	case "error_rate", "error-rate", "errors":
		return errorShare(name, func(of scope) Counts { return of.requests }), nil
	case "iteration_errors":
		return errorShare(name, func(of scope) Counts { return of.iterations }), nil
	case "rps":
		return metric{
			name:    name,
			measure: func(of scope) (float64, int64) { return of.latency.perSecond(of.seconds), of.latency.Count() },
			parse:   parseRate,
			format:  func(rate float64, digits int) string { return significant(rate, digits) + "/s" },
		}, nil
	}
	split := strings.LastIndexByte(name, '_') + 1
	timing := timings[name[:split]]
	statistic, ok := parseStatistic(name[split:])
	if !ok || timing == nil {
		return metric{}, errors.New("the metric is not one such as p99, mean, max, ok_p99, first_byte_p99, service_p99, error_rate, iteration_errors or rps")
	}
	return metric{
		name:    name,
		measure: func(of scope) (float64, int64) { return float64(statistic(timing(of))), timing(of).Count() },
		parse:   parseTime,
		format:  formatTime,
	}, nil
}

func errorShare(name string, counts func(scope) Counts) metric {
	return metric{
		name: name,
		measure: func(of scope) (float64, int64) {
			c := counts(of)
			return c.ErrorRate(), c.OK + c.Errors()
		},
		parse:   parseShare,
		format:  formatPercent,
		isShare: true,
	}
}

// percentileSyntax takes p50, p99.9 and p100, and p999 for p99.9.
var percentileSyntax = regexp.MustCompile(`^p(?:(100)|(\d\d?)(?:\.(\d+))?|(99)(\d+))$`)

func parseStatistic(name string) (func(Distribution) time.Duration, bool) {
	switch name {
	case "mean":
		return Distribution.Mean, true
	case "max":
		return Distribution.Max, true
	}
	parts := percentileSyntax.FindStringSubmatch(name)
	if parts == nil {
		return nil, false
	}
	p, err := strconv.ParseFloat(parts[1]+parts[2]+parts[4]+"."+parts[3]+parts[5], 64)
	return func(d Distribution) time.Duration { return d.Percentile(p) }, err == nil
}

func parseTime(text string) (float64, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("the limit is not a time with a unit, such as 200ms")
	}
	return float64(d), nil
}

func parseShare(text string) (float64, error) {
	// Scaling in the text rounds once, so that 0.7% equals 7 in 1,000.
	share, err := strconv.ParseFloat(strings.Replace(text, "%", "e-2", 1), 64)
	// A bare 1 more likely means 1% or one error than a bound that nothing breaks.
	if err != nil || !(share >= 0 && share <= 1) || share == 1 && !strings.HasSuffix(text, "%") {
		return 0, errors.New("the limit is not a percentage such as 1%, or a fraction below 1")
	}
	return share, nil
}

func parseRate(text string) (float64, error) {
	rate, err := strconv.ParseFloat(strings.Replace(strings.ToLower(strings.TrimSuffix(text, "/s")), "k", "e3", 1), 64)
	if err != nil || !(rate >= 0) || math.IsInf(rate, 0) {
		return 0, errors.New("the limit is not a rate such as 5000 or 5k")
	}
	return rate, nil
}

func formatTime(ns float64, digits int) string {
	switch d := time.Duration(ns); {
	case d < time.Millisecond:
		return d.String()
	case d < time.Second:
		return significant(ns/1e6, digits) + "ms"
	}
	return significant(ns/1e9, digits) + "s"
}

// significant rounds the fraction of x, so that it has at most that many digits
// or is whole.
func significant(x float64, digits int) string {
	if x == 0 {
		return "0"
	}
	decimals := max(0, digits-1-int(math.Floor(math.Log10(x))))
	text := strconv.FormatFloat(x, 'f', decimals, 64)
	if decimals == 0 {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}
