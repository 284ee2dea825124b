package input

import (
	"errors"
	"strings"
	"time"
)

// ParseDuration reads a length of time as Go writes it, or as bare seconds.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("needs a duration such as 30s, 500ms or 2m")
	}
	return d, nil
}

// ParseRange reads a length of time, or two such as 1s-3s. In 100-500ms the unit serves both.
func ParseRange(text string) (least, most time.Duration, err error) {
	first, second, isRange := strings.Cut(strings.NewReplacer(" ", "", "–", "-").Replace(text), "-")
	if !isRange {
		second = first
	} else if strings.Trim(first, "0123456789.") == "" {
		first += strings.TrimLeft(second, "0123456789.")
	}
	least, firstErr := ParseDuration(first)
	most, secondErr := ParseDuration(second)
	if firstErr != nil || secondErr != nil || least > most {
		return 0, 0, errors.New("needs a duration such as 500ms, or a range such as 1s-3s")
	}
	return least, most, nil
}
