package importer

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// entry is the part of a HAR entry that matters here.
type entry struct {
	Request struct {
		Method, URL string
		Headers     []input.Field
		PostData    *postData
	}
	Response struct {
		Headers []input.Field
		Content struct{ MimeType string }
	}
	ResourceType string `json:"_resourceType"` // Chromium's

	// Tools write these numbers in several ways.
	status, bodySize int64
}

type postData struct {
	MimeType, Text, Encoding string
	Params                   []struct{ Name, Value, FileName, ContentType string }
}

func (im *Import) readHAR(text input.Text, keepAssets bool) error {
	if err := text.CheckJSON(); err != nil {
		return err
	}
	entries := gjson.Get(text.Content, "log.entries")
	if !entries.IsArray() {
		return fmt.Errorf("%s is JSON, but not a HAR file: it has no log.entries", text.File)
	}
	lines, served := text.Counter(), map[string]bool{}
	assets, others := 0, 0
	for _, raw := range entries.ForEach {
		var e entry
		err := json.Unmarshal([]byte(raw.Raw), &e)
		e.status, e.bodySize = raw.Get("response.status").Int(), raw.Get("request.bodySize").Int()
		switch {
		case err != nil:
			err = errors.New("this entry does not have the shape of a HAR file's")
		case !e.isHTTP():
			others++
		case !keepAssets && e.isAsset():
			assets++
		default:
			err = im.addEntry(&e, served)
		}
		if err != nil {
			return lines.At(raw.Index).Errorf("%w", err)
		}
	}
	if assets > 0 {
		im.note(fmt.Sprintf("static assets left out: %d; --assets keeps them", assets))
	}
	if others > 0 {
		im.note(fmt.Sprintf("entries left out that are not HTTP requests, such as WebSockets: %d", others))
	}
	im.noteHosts()
	return nil
}

// noteHosts warns that a recording holds other people's servers too.
func (im *Import) noteHosts() {
	var hosts []string
	for _, d := range im.Drafts {
		if address, err := url.Parse(d.URL); err == nil {
			hosts = append(hosts, address.Host)
		}
	}
	hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
	if len(hosts) > 1 {
		im.note("the requests go to " + strings.Join(hosts, ", ") + "; take out those to hosts that are not yours to load")
	}
}

// isHTTP tells requests from data:, blob:, ws: and browsers' own schemes.
func (e *entry) isHTTP() bool {
	scheme, _, _ := strings.Cut(strings.ToLower(e.Request.URL), ":")
	return (scheme == "http" || scheme == "https" || scheme == "") && e.status != 101
}

var (
	assetType      = regexp.MustCompile(`(?i)^(?:image|font|audio|video)/|^text/css|(?:java|ecma)script|^application/(?:wasm|(?:x-)?font)`)
	assetExtension = regexp.MustCompile(`(?i)^[^?#]*//[^/?#]*/[^?#]*\.(?:css|m?js|map|png|jpe?g|gif|svg|ico|webp|avif|woff2?|[ot]tf|eot|mp[34]|webm|wasm)(?:[?#]|$)`)
)

func (e *entry) isAsset() bool {
	switch e.ResourceType {
	case "xhr", "fetch", "document":
		return false
	case "image", "stylesheet", "script", "font", "media", "manifest":
		return true
	}
	return e.Request.Method == "GET" && (assetType.MatchString(e.Response.Content.MimeType) || assetExtension.MatchString(e.Request.URL))
}

// addEntry adds a request. Served holds the names of the cookies that earlier responses set.
func (im *Import) addEntry(e *entry, served map[string]bool) (err error) {
	d := httpfile.Draft{Method: e.Request.Method, URL: e.Request.URL}
	address, _ := url.Parse(d.URL)
	for _, field := range e.Request.Headers {
		switch strings.ToLower(field.Name) {
		case "if-none-match", "if-modified-since": // of the recording browser's cache: the server would do no work
			continue
		case "host":
			if address != nil && strings.EqualFold(field.Value, address.Host) {
				continue
			}
		case "cookie":
			field.Value = withoutCookies(field.Value, served)
			if field.Value == "" {
				continue
			}
		}
		d.Header = append(d.Header, field)
	}
	switch status := e.status; {
	case status >= 300 && status < 400 && status != 304: // the next request is an entry of its own
		d.Directives = []string{"no-redirect"}
	case status >= 400:
		d.Notes = []string{fmt.Sprintf("When recorded, this was answered with %d.", status)}
	}
	if err := e.addBody(&d); err != nil {
		return err
	}
	if d.Body == nil && e.bodySize > 0 {
		d.Notes = append(d.Notes, "The recording lacks this request's body.")
		im.note("the recording lacks a request's body; a comment marks the place")
	}
	for _, field := range e.Response.Headers {
		if strings.EqualFold(field.Name, "Set-Cookie") {
			for line := range strings.Lines(field.Value) { // Firefox joins them
				served[cookieName(line)] = true
			}
		}
	}
	return im.add(d)
}

func cookieName(cookie string) string {
	name, _, _ := strings.Cut(cookie, "=")
	return strings.TrimSpace(name)
}

// withoutCookies drops the cookies that each user will get for itself, so that
// users do not all share the recording's session.
func withoutCookies(header string, served map[string]bool) string {
	return strings.TrimSpace(strings.Join(slices.DeleteFunc(strings.Split(header, ";"), func(cookie string) bool { return served[cookieName(cookie)] }), ";"))
}

func (e *entry) addBody(d *httpfile.Draft) error {
	data := e.Request.PostData
	if data == nil || data.Text == "" && len(data.Params) == 0 {
		return nil
	}
	contentType, text := data.MimeType, data.Text
	switch {
	case data.Encoding == "base64":
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return errors.New("the request's body is not base64, as its encoding says")
		}
		d.Body = []httpfile.Chunk{{Text: string(decoded)}}
	case text != "":
		d.Body = []httpfile.Chunk{{Text: text}}
	case strings.HasPrefix(contentType, "multipart/"):
		var parts []formPart
		for _, p := range data.Params {
			parts = append(parts, formPart{p.Name, p.FileName, p.ContentType, httpfile.Chunk{Text: p.Value}})
		}
		d.Header = slices.DeleteFunc(d.Header, func(f input.Field) bool { return strings.EqualFold(f.Name, "Content-Type") })
		contentType, d.Body = multipart(parts)
	default:
		var pairs []string
		for _, p := range data.Params {
			pairs = append(pairs, url.QueryEscape(p.Name)+"="+url.QueryEscape(p.Value))
		}
		contentType, d.Body = cmp.Or(contentType, "application/x-www-form-urlencoded"), []httpfile.Chunk{{Text: strings.Join(pairs, "&")}}
	}
	if contentType != "" {
		d.Header = addDefault(d.Header, "Content-Type", contentType)
	}
	return nil
}
