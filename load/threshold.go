package load

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Verdict is a threshold, judged.
type Verdict struct {
	Threshold string `json:"threshold"`
	Passed    bool   `json:"passed"`
	// Actual is "231ms", "0.52%", "4980/s" or "no samples". It has more than
	// three digits where rounding would contradict Passed.
	Actual string `json:"actual"`
}

// Judge replaces the result's verdicts with those on the given thresholds. The
// error is one of syntax, and leaves the verdicts as they were.
//
// A threshold is [STEP:]METRIC, one of < <= > >=, and a limit:
//
//	p99<200ms  p99.9<1s  mean<5ms  max<2s   latency
//	ok_p99<200ms                            the latency of successes alone
//	first_byte_p99<300ms                    to the first byte of the body
//	event_gap_p99<100ms                     between server-sent events
//	service_p99<50ms                        service time; not for a single step
//	error_rate<1%  errors<0.01              failed and dropped requests
//	iteration_errors<1%                     failed and dropped iterations
//	rps>=5k                                 requests a second, as in Result.RPS
//	login:p95<300ms                         the step named login alone
//	shop:p95<1s  shop/login:p95<300ms       one scenario of a Mix, or one of its steps
//
// One with no samples to judge fails.
func (r *Result) Judge(thresholds ...string) error {
	parsed, err := parseThresholds(thresholds)
	if err != nil {
		return err
	}
	r.Thresholds = nil
	for _, t := range parsed {
		r.Thresholds = append(r.Thresholds, t.judge(r))
	}
	return nil
}

// threshold is a bound on one figure of a run, or of a step or a scenario.
type threshold struct {
	text, scope string
	metric      metric
	comparison  string
	limit       float64
}

const noSamples = "no samples"

func (t threshold) judge(r *Result) Verdict {
	value, ok := t.measure(r)
	if !ok {
		return Verdict{t.text, false, noSamples}
	}
	return Verdict{t.text, t.admits(value), t.show(value)}
}

func (t threshold) measure(r *Result) (value float64, hasSamples bool) {
	of, _ := r.scope(t.scope)
	value, samples := t.metric.measure(of)
	return value, samples > 0
}

// boundsErrors reports whether it is an upper limit on the whole run's errors.
func (t threshold) boundsErrors() bool {
	return t.metric.isShare && t.scope == "" && t.comparison[0] == '<'
}

func (t threshold) admits(value float64) bool {
	return value < t.limit && t.comparison[0] == '<' ||
		value > t.limit && t.comparison[0] == '>' ||
		value == t.limit && strings.HasSuffix(t.comparison, "=")
}

// show rounds value as far as it can without changing the verdict on it.
func (t threshold) show(value float64) string {
	const usualDigits, allDigits = 3, 17
	for digits := usualDigits; ; digits++ {
		text := t.metric.format(value, digits)
		if shown, err := t.metric.parse(text); digits == allDigits || err == nil && t.admits(shown) == t.admits(value) {
			return text
		}
	}
}

const maxThresholds = 1000

func parseThresholds(texts []string) ([]threshold, error) {
	if len(texts) > maxThresholds {
		return nil, errors.New("load: there are more than 1,000 thresholds")
	}
	parsed := make([]threshold, len(texts))
	for i, text := range texts {
		var err error
		parsed[i], err = parseThreshold(text)
		if err != nil {
			return nil, fmt.Errorf("load: threshold %q: %w", tidy(text), err)
		}
	}
	return parsed, nil
}

// thresholdSyntax lets a step's name hold anything, colons included.
var thresholdSyntax = regexp.MustCompile(`^ *(?:(.*[^ ]) *:)? *([\w.-]+) *([<>]=?) *([^<>=:]{1,64})$`)

func parseThreshold(text string) (threshold, error) {
	t, limit, err := splitThreshold(text)
	if err == nil {
		t.limit, err = t.metric.parse(limit)
	}
	return t, err
}

// splitThreshold reads all of a threshold but its limit.
func splitThreshold(text string) (t threshold, limit string, err error) {
	parts := thresholdSyntax.FindStringSubmatch(printable(text))
	if parts == nil {
		return t, "", errors.New("want a metric, one of < <= > >=, and a limit, as in p99<200ms or login:error_rate<1%")
	}
	name, limit := strings.ToLower(parts[2]), strings.ReplaceAll(parts[4], " ", "")
	t = threshold{text: name + parts[3] + limit, scope: tidy(parts[1]), comparison: parts[3]}
	if t.scope != "" {
		t.text = t.scope + ":" + t.text
		if strings.HasPrefix(name, "service_") {
			return t, "", errors.New("service time is kept for the whole run, not for a step")
		}
	}
	t.metric, err = parseMetric(name)
	return t, limit, err
}
