package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp"
)

// robots holds the path prefixes that a site disallows. It errs towards staying
// out: Allow lines are ignored, and a pattern ends at its first wildcard.
type robots []string

// fetchRobots follows RFC 9309: a missing file allows everything, and one that
// cannot be read allows nothing.
func fetchRobots(ctx context.Context, client *asynchttp.Client, site *url.URL) (robots, error) {
	req := get(ctx, site.ResolveReference(&url.URL{Path: "/robots.txt"}).String())
	req.Policy = &asynchttp.Policy{MaxRedirects: 5}
	resp, err := client.Execute(req).Wait(ctx)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests:
		return nil, fmt.Errorf("robots.txt: status %d", resp.StatusCode)
	case resp.StatusCode >= 300:
		return nil, nil
	}
	return parseRobots(string(resp.Body)), nil
}

func parseRobots(text string) (rules robots) {
	applies, inRules := false, false
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		line, _, _ = strings.Cut(line, "#")
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		name = strings.ToLower(strings.TrimSpace(name))
		switch name {
		case "user-agent": // several in a row share the rules that follow
			applies = applies && !inRules || value == "*" || strings.EqualFold(value, agent)
			inRules = false
		case "allow", "disallow":
			inRules = true
			if applies && name == "disallow" && value != "" {
				prefix, _, _ := strings.Cut(strings.TrimSuffix(value, "$"), "*")
				rules = append(rules, unescape(prefix))
			}
		}
	}
	return rules
}

func (r robots) allow(target string) bool {
	target = unescape(target)
	return !slices.ContainsFunc(r, func(prefix string) bool { return strings.HasPrefix(target, prefix) })
}

// unescape lets "/%7Eann" match "/~ann".
func unescape(path string) string {
	if plain, err := url.PathUnescape(path); err == nil {
		return plain
	}
	return path
}
