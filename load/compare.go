package load

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Compare judges thresholds on the change from one result to another. A limit
// with a sign is a change:
//
//	p99<+10%        at most a tenth slower
//	rps>-5%         at most a twentieth fewer
//	p99<+20ms       at most that much slower
//	error_rate<+1%  at most one percentage point more
//
// A threshold without a sign is judged on after alone, as by Result.Judge. One
// that lacks samples in either result fails. The error is one of syntax.
func Compare(before, after *Result, thresholds ...string) ([]Verdict, error) {
	var verdicts []Verdict
	for _, text := range thresholds {
		verdict, err := judgeChange(before, after, text)
		if err != nil {
			return nil, fmt.Errorf("load: threshold %q: %w", tidy(text), err)
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

func judgeChange(before, after *Result, text string) (Verdict, error) {
	t, limit, err := splitThreshold(text)
	if err != nil {
		return Verdict{}, err
	}
	if !strings.HasPrefix(limit, "+") && !strings.HasPrefix(limit, "-") {
		t.limit, err = t.metric.parse(limit)
		if err != nil {
			return Verdict{}, fmt.Errorf("%w; a change needs its sign, as in p99<+10%%", err)
		}
		return t.judge(after), nil
	}

	change, relative := t, strings.HasSuffix(limit, "%") && !t.metric.isShare
	if relative {
		change.metric.parse, change.metric.format = parsePercent, formatPercent
	}
	change.metric = signed(change.metric)
	change.limit, err = change.metric.parse(limit)
	if err != nil {
		return Verdict{}, err
	}
	from, hadSamples := t.measure(before)
	to, hasSamples := t.measure(after)
	if !hadSamples || !hasSamples {
		return Verdict{t.text, false, noSamples}, nil
	}
	difference := to - from
	if relative && difference != 0 {
		difference /= from
	}
	actual := t.metric.format(from, 3) + " to " + t.metric.format(to, 3)
	if !math.IsInf(difference, 0) {
		actual = change.show(difference) + ", " + actual
	}
	return Verdict{t.text, change.admits(difference), actual}, nil
}

// signed returns a metric that reads and writes its values with a sign.
func signed(m metric) metric {
	parse, format := m.parse, m.format
	m.parse = func(text string) (float64, error) {
		size, err := parse(text[1:])
		if text[0] == '-' {
			size = -size
		}
		return size, err
	}
	m.format = func(value float64, digits int) string {
		if value < 0 {
			return "-" + format(-value, digits)
		}
		return "+" + format(value, digits)
	}
	return m
}

func parsePercent(text string) (float64, error) {
	share, err := strconv.ParseFloat(strings.Replace(text, "%", "e-2", 1), 64)
	if err != nil || share < 0 {
		return 0, errors.New("the change is not a percentage such as +10%")
	}
	return share, nil
}

func formatPercent(share float64, digits int) string { return significant(100*share, digits) + "%" }
