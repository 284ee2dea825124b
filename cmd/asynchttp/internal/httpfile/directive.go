package httpfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// settings is what the "# @directive" comments of a request say.
type settings struct {
	name       string
	expect     []int
	once       bool
	think      pause
	noCookies  bool
	noRedirect bool
	timeouts   asynchttp.Timeouts

	firstDirective input.Position
}

// pause is a time to think, drawn anew between its bounds.
type pause struct{ least, most time.Duration }

var directive = regexp.MustCompile(`^(?:#+|//+)\s*@([A-Za-z][\w-]*)\s*=?\s*(.*)$`)

// takeComment notes any directive in line, which is late if a blank line has
// come between the request and it.
func (s *settings) takeComment(line input.Line, late bool) (err error) {
	match := directive.FindStringSubmatch(line.Text)
	if match == nil {
		return nil
	}
	name, argument := strings.ToLower(match[1]), match[2]
	if late && (name == "name" || name == "once") { // likely meant for the request after the next ###
		return line.Errorf("@%s belongs between a ### and its request", match[1])
	}
	switch name {
	case "name":
		s.name = argument
		return nil // harmless above a request that is commented out
	case "no-redirect":
		s.noRedirect = true
		return nil
	case "expect":
		err = s.addStatuses(argument)
	case "once":
		s.once = true
		if argument != "" {
			err = errors.New("takes no value")
		}
	case "think":
		s.think.least, s.think.most, err = input.ParseRange(argument)
	case "timeout":
		s.timeouts.Total, err = input.ParseDuration(argument)
	case "connection-timeout":
		s.timeouts.Connect, err = input.ParseDuration(argument)
	case "no-cookie-jar":
		s.noCookies = true
	default:
		if definition.MatchString(strings.TrimLeft(line.Text, "#/ \t")) {
			return nil // a variable that is commented out
		}
		if err = checkOtherTag(name); err == nil {
			return nil
		}
	}
	if err != nil {
		return line.Errorf("@%s %w", match[1], err)
	}
	if s.firstDirective.Line == 0 {
		s.firstDirective = line.Position
	}
	return nil
}

var (
	directives = []string{"name", "expect", "once", "think", "timeout", "connection-timeout", "no-cookie-jar", "no-redirect"}
	// otherToolsDirectives decide what is sent or what passes, so ignoring one would mislead.
	otherToolsDirectives = []string{"disabled", "skip", "ref", "forceref", "import", "loop", "sleep", "delay", "assert", "capture"}
)

// checkOtherTag lets a tag such as @author be a comment, unless it was meant to act.
func checkOtherTag(name string) error {
	if meant := input.Misspelt(name, directives...); meant != "" {
		return fmt.Errorf("is not a directive; did you mean @%s?", meant)
	}
	if slices.Contains(otherToolsDirectives, name) {
		return fmt.Errorf("is not supported; the directives are @%s", strings.Join(directives, ", @"))
	}
	return nil
}

// addStatuses reads a list such as "200, 404" or "2xx".
func (s *settings) addStatuses(list string) error {
	words := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(words) == 0 {
		return errors.New("needs a status, such as 200 or 2xx")
	}
	for _, word := range words {
		count, digits := 1, word
		if class, ok := strings.CutSuffix(strings.ToLower(word), "xx"); ok {
			count, digits = 100, class+"00"
		}
		first, err := strconv.Atoi(digits)
		if err != nil || first < 100 || first > 599 {
			return fmt.Errorf("needs statuses such as 200 or 2xx, not %q", word)
		}
		for status := first; status < first+count; status++ {
			if !slices.Contains(s.expect, status) {
				s.expect = append(s.expect, status)
			}
		}
	}
	return nil
}
