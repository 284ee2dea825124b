package main

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
	"github.com/asynchttp/asynchttp/load"
)

// flagValue is a pflag.Value made of a function. Its errors are shown after
// the flag's name and value.
type flagValue struct {
	kind string // what --help shows after the name
	set  func(string) error
}

func (v flagValue) Set(text string) error { return v.set(text) }
func (v flagValue) Type() string          { return v.kind }
func (v flagValue) String() string        { return "" }

// one returns a flag that parses into *target.
func one[T any](target *T, kind string, parse func(string) (T, error)) flagValue {
	return flagValue{kind, func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

// many returns a flag that may be repeated.
func many[T any](target *[]T, kind string, parse func(string) (T, error)) flagValue {
	return flagValue{kind, func(text string) error {
		value, err := parse(text)
		*target = append(*target, value)
		return err
	}}
}

// parseNumber reads a number that is not negative, with an optional k or M.
func parseNumber(text string) (float64, bool) {
	for suffix, exponent := range map[string]string{"k": "e3", "K": "e3", "M": "e6"} {
		if digits, ok := strings.CutSuffix(text, suffix); ok {
			text = digits + exponent // exact, where 1.1 × 1000 is not
			break
		}
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && n >= 0 && n <= 1<<53
}

func parseCount[N int | int64](text string) (N, error) {
	n, ok := parseNumber(text)
	if !ok || n < 1 || n != math.Trunc(n) || float64(N(n)) != n {
		return 0, errors.New("needs a whole number above 0, such as 100 or 10k")
	}
	return N(n), nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	d, err := input.ParseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("needs a duration above 0")
	}
	return d, err
}

func parseRate(text string) (float64, error) {
	rate, ok := parsePace(text)
	if !ok || rate == 0 {
		return 0, errors.New("needs a rate above 0, such as 5000, 5k or 300/m")
	}
	return rate, nil
}

// parsePace reads a number of starts, in a second or in the time after a slash.
func parsePace(text string) (perSecond float64, ok bool) {
	number, period, hasPeriod := strings.Cut(text, "/")
	n, ok := parseNumber(number)
	if !hasPeriod {
		return n, ok
	}
	period = strings.Replace(period, "min", "m", 1)
	if strings.IndexAny(period, "0123456789.") != 0 {
		period = "1" + period
	}
	d, err := time.ParseDuration(period)
	return n / d.Seconds(), ok && err == nil && d > 0
}

func parseStage(text string) (load.Stage, error) {
	length, target, _ := strings.Cut(text, ":")
	d, err := input.ParseDuration(length)
	rate, ok := parsePace(target)
	if err != nil || !ok {
		return load.Stage{}, errors.New("needs DURATION:RATE, such as 30s:1000")
	}
	return load.Stage{Duration: d, Rate: rate}, nil
}

func parseUserStage(text string) (load.UserStage, error) {
	length, target, _ := strings.Cut(text, ":")
	d, err := input.ParseDuration(length)
	users, ok := parseNumber(target)
	if err != nil || !ok || users != math.Trunc(users) || users > math.MaxInt32 {
		return load.UserStage{}, errors.New("needs DURATION:USERS, such as 30s:100")
	}
	return load.UserStage{Duration: d, Users: int(users)}, nil
}

// parseDrain turns 0 into the negative time by which a Plan says "none".
func parseDrain(text string) (time.Duration, error) {
	d, err := input.ParseDuration(text)
	return cmp.Or(d, -1), err
}

func parseShard(text string) (load.Shard, error) {
	index, of, _ := strings.Cut(text, "/")
	i, indexErr := strconv.Atoi(index)
	n, ofErr := strconv.Atoi(of)
	if indexErr != nil || ofErr != nil || i < 0 || i >= n {
		return load.Shard{}, errors.New("needs i/n with i from 0 to n-1, such as 0/4")
	}
	return load.Shard{Index: i, Of: n}, nil
}

func parseTime(text string) (time.Time, error) {
	if seconds, err := strconv.ParseUint(strings.TrimPrefix(text, "@"), 10, 33); err == nil && seconds >= 1e9 {
		return time.Unix(int64(seconds), 0), nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, errors.New("needs Unix seconds or a time with its zone, such as 2030-01-31T14:00:00Z")
	}
	return t, nil
}

func parseMethod(text string) (string, error) {
	if !input.IsMethod(text) {
		return "", errors.New("needs a method such as POST")
	}
	return strings.ToUpper(text), nil
}

// parseThreshold checks a threshold's syntax.
func parseThreshold(text string) (string, error) {
	return text, errors.Unwrap(new(load.Result).Judge(text)) // the outer error only repeats the text
}

func parsePath(text string) (string, error) {
	if text == "" {
		return "", errors.New("needs a file's name")
	}
	return text, nil
}
