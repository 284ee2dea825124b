package httpfile

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	letters      = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	maxRandomLen = 1 << 20
	isoLayout    = "2006-01-02T15:04:05.000Z07:00"
)

var errNoArguments = errors.New("takes no arguments")

// generator returns the function behind a $variable. Arguments are written
// "$name a b" in VS Code and "$name(a, b)" in JetBrains; either serves.
func generator(reference string) (func() string, error) {
	words := strings.FieldsFunc(reference, func(r rune) bool { return strings.ContainsRune(" \t(),", r) })
	switch name, args := words[0], words[1:]; name {
	case "$uuid", "$guid", "$random.uuid":
		return withoutArguments(args, uuid)
	case "$random.email":
		return withoutArguments(args, func() string { return randomText(letters[:26], 12) + "@example.com" })
	case "$randomInt", "$random.integer":
		return randomInt(args)
	case "$random.float":
		return randomFloat(args)
	case "$random.alphabetic":
		return randomOf(letters, args)
	case "$random.alphanumeric":
		return randomOf(letters+"0123456789_", args)
	case "$random.hexadecimal":
		return randomOf("0123456789abcdef", args)
	case "$timestamp":
		return clock(args, func(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) })
	case "$isoTimestamp":
		return clock(args, func(t time.Time) string { return t.UTC().Format(isoLayout) })
	case "$datetime":
		return datetime(args, time.UTC, http.TimeFormat)
	case "$localDatetime":
		return datetime(args, time.Local, time.RFC1123Z)
	}
	return nil, errors.New("is not supported; there are $uuid, $randomInt, $random.*, $timestamp, $isoTimestamp, $datetime, $processEnv and $dotenv")
}

func withoutArguments(args []string, generate func() string) (func() string, error) {
	if len(args) > 0 {
		return nil, errNoArguments
	}
	return generate, nil
}

// uuid returns a version 4 UUID (RFC 9562, section 5.4).
func uuid() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
	text := hex.AppendEncode(make([]byte, 0, 36), id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return string(text)
}

// bounds reads a range whose upper end is excluded: 0 to 1000 unless given.
func bounds[N int64 | float64](args []string, parse func(string) (N, error)) (low, span N, err error) {
	if len(args) == 0 {
		return 0, 1000, nil
	}
	if len(args) == 2 {
		low, lowErr := parse(args[0])
		high, highErr := parse(args[1])
		if span := high - low; lowErr == nil && highErr == nil && low < high && span > 0 && !math.IsInf(float64(span), 0) {
			return low, span, nil
		}
	}
	return 0, 0, errors.New("needs a lower and a higher number, or none")
}

func randomInt(args []string) (func() string, error) {
	low, span, err := bounds(args, func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) })
	return func() string { return strconv.FormatInt(low+rand.Int64N(span), 10) }, err
}

func randomFloat(args []string) (func() string, error) {
	low, span, err := bounds(args, func(s string) (float64, error) { return strconv.ParseFloat(s, 64) })
	return func() string { return strconv.FormatFloat(low+rand.Float64()*span, 'f', -1, 64) }, err
}

func randomOf(alphabet string, args []string) (func() string, error) {
	length, err := strconv.Atoi(strings.Join(args, " "))
	if err != nil || length < 1 || length > maxRandomLen {
		return nil, errors.New("needs a length from 1 to " + strconv.Itoa(maxRandomLen))
	}
	return func() string { return randomText(alphabet, length) }, nil
}

func randomText(alphabet string, length int) string {
	var text strings.Builder
	text.Grow(length)
	for range length {
		text.WriteByte(alphabet[rand.IntN(len(alphabet))])
	}
	return text.String()
}

func datetime(args []string, zone *time.Location, rfc1123 string) (func() string, error) {
	layouts := map[string]string{"iso8601": isoLayout, "rfc1123": rfc1123}
	if len(args) == 0 || layouts[args[0]] == "" {
		return nil, errors.New("needs the format iso8601 or rfc1123; others are not supported")
	}
	layout := layouts[args[0]]
	return clock(args[1:], func(t time.Time) string { return t.In(zone).Format(layout) })
}

// units are the steps of an offset such as "-3 h".
var units = map[string]struct {
	months, days int
	time         time.Duration
}{
	"y": {months: 12}, "Q": {months: 3}, "M": {months: 1}, "w": {days: 7}, "d": {days: 1},
	"h": {time: time.Hour}, "m": {time: time.Minute}, "s": {time: time.Second}, "ms": {time: time.Millisecond},
}

// clock formats the present, moved by an optional offset.
func clock(offset []string, format func(time.Time) string) (func() string, error) {
	if len(offset) == 0 {
		return func() string { return format(time.Now()) }, nil
	}
	n, err := strconv.Atoi(offset[0])
	unit, known := units[offset[len(offset)-1]]
	if len(offset) != 2 || err != nil || !known {
		return nil, errors.New("needs an offset such as -3 h, in y, Q, M, w, d, h, m, s or ms")
	}
	return func() string {
		return format(time.Now().AddDate(0, n*unit.months, n*unit.days).Add(time.Duration(n) * unit.time))
	}, nil
}
