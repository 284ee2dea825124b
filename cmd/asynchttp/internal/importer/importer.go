// Package importer reads what browsers export, curl commands and HAR files, as
// drafts of a .http file. It runs nothing, and opens no file that they name.
package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// Import is what a file held.
type Import struct {
	Drafts []httpfile.Draft
	Notes  []string // what was left out, and what the command line must add
}

// Read reads curl commands or a HAR file. A HAR file's static assets are left out unless asked for.
func Read(text input.Text, assets bool) (*Import, error) {
	text = text.WithLF()
	var result Import
	var err error
	switch kind := input.Foreign(text); {
	case kind != nil && !errors.Is(kind, input.ErrCurl) && !errors.Is(kind, input.ErrHAR):
		err = kind
	case strings.HasPrefix(strings.TrimSpace(text.Content), "{"):
		err = result.readHAR(text, assets)
	default:
		err = result.readCommands(text)
	}
	if err == nil && len(result.Drafts) == 0 {
		err = fmt.Errorf("%s holds no requests to import", text.File)
		if len(result.Notes) > 0 {
			err = fmt.Errorf("%w: %s", err, result.Notes[0])
		}
	}
	return &result, err
}

func (im *Import) note(text string) {
	if !slices.Contains(im.Notes, text) {
		im.Notes = append(im.Notes, text)
	}
}

// ofTheConnection holds the headers that a client writes for itself.
var ofTheConnection = []string{"connection", "content-length", "expect", "keep-alive", "proxy-connection", "te", "transfer-encoding"}

// add checks a draft, and drops the headers that are not the request's own.
func (im *Import) add(d httpfile.Draft) error {
	d.Method = strings.ToUpper(d.Method)
	d.URL, _, _ = strings.Cut(d.URL, "#")
	d.URL = strings.ReplaceAll(d.URL, " ", "%20")
	d.Header = slices.DeleteFunc(d.Header, func(field input.Field) bool {
		return strings.HasPrefix(field.Name, ":") || slices.Contains(ofTheConnection, strings.ToLower(field.Name))
	})
	im.Drafts = append(im.Drafts, d)
	return d.Check()
}

// addDefault adds a header unless there is one of that name.
func addDefault(header []input.Field, name, value string) []input.Field {
	if input.HasField(header, name) {
		return header
	}
	return append(header, input.Field{Name: name, Value: value})
}
