package input

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// These name the things that people bring, and that hold no requests to send as they are.
var (
	ErrCurl    = errors.New("is a curl command; to make a .http file of it, paste it into: asynchttp import -")
	ErrHAR     = errors.New("is a HAR file; make a .http file of it with: asynchttp import")
	errPostman = errors.New("is a Postman collection, which cannot be read; export its requests as curl commands for: asynchttp import")
	errOpenAPI = errors.New("is an OpenAPI description, not requests; write those that you want as a .http file")
)

var (
	curlCommand = regexp.MustCompile(`^(?:\s*#.*\n)*\s*(?:\$ )?curl(?:\.exe)?\s`)
	openAPIYAML = regexp.MustCompile(`(?m)^(?:openapi|swagger):[ \t]*["']?\d`)
)

// Foreign returns an error that says what the text is, if it is one of the things above.
func Foreign(text Text) error {
	start := text.Content[:min(len(text.Content), 4096)]
	has := func(path string) bool {
		return strings.HasPrefix(strings.TrimSpace(start), "{") && gjson.Get(text.Content, path).Exists()
	}
	var kind error
	switch {
	case curlCommand.MatchString(start):
		kind = ErrCurl
	case has("url"): // a target, whatever else it holds
		return nil
	case has("log.entries"):
		kind = ErrHAR
	case has("info") && has("item"), has("collection.item"):
		kind = errPostman
	case has("openapi"), has("swagger"), openAPIYAML.MatchString(start):
		kind = errOpenAPI
	default:
		return nil
	}
	return fmt.Errorf("%s %w", text.File, kind)
}
