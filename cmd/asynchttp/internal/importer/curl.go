package importer

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// curl is a command as far as it has been read.
type curl struct {
	httpfile.Draft
	urls              []string
	removed           []string // the headers that -H 'Name:' takes away
	data              []httpfile.Chunk
	form              []formPart
	json, get, follow bool
	defaultMethod     string
}

// An option is named "long" or "long,s". The lists hold those that change no request.
const (
	idleSwitches = "silent,s show-error,S verbose,v include,i fail,f fail-with-body globoff,g no-buffer,N progress-bar,# no-progress-meter " +
		"compressed http1.0,0 http1.1 http2 http2-prior-knowledge http3 ipv4,4 ipv6,6 remote-name,O remote-header-name,J path-as-is basic ssl-no-revoke tlsv1.2 tlsv1.3"
	idleOptions = "output,o write-out,w dump-header,D cookie-jar,c max-time,m connect-timeout max-redirs retry retry-delay retry-max-time trace trace-ascii"
	// flagOptions are about connections, which a .http file leaves to our flags.
	flagOptions = "proxy,x cacert cert,E key connect-to"
)

func (im *Import) addCurl(words []string) error {
	var c curl
	flags := c.flags(im)
	err := flags.Parse(words)
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return fmt.Errorf("curl's option %s is not supported; take it out", unknown.GetSpecifiedName())
	}
	if err != nil { // its text could quote a secret
		return errors.New("an option of curl's is malformed, or lacks its value")
	}
	urls := slices.Concat(c.urls, flags.Args())
	if len(urls) == 0 {
		return errors.New("the curl command has no URL")
	}
	for _, address := range urls {
		draft, err := c.draft(address)
		if err == nil {
			err = im.add(draft)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *curl) flags(im *Import) *pflag.FlagSet {
	flags := pflag.NewFlagSet("curl", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	option := func(names string, set func(value string) error) {
		long, short, _ := strings.Cut(names, ",")
		flags.FuncP(long, short, "", set)
	}
	toggle := func(names string, set func()) {
		long, short, _ := strings.Cut(names, ",")
		flags.BoolFuncP(long, short, "", func(string) error { set(); return nil })
	}
	header := func(name, prefix string) func(string) error {
		return func(value string) error { return c.addHeader(name + ": " + prefix + value) }
	}
	for names := range strings.FieldsSeq(idleSwitches) {
		toggle(names, func() {})
	}
	for names := range strings.FieldsSeq(idleOptions) {
		option(names, func(string) error { return nil })
	}
	for names := range strings.FieldsSeq(flagOptions) {
		long, _, _ := strings.Cut(names, ",")
		option(names, func(string) error { im.note("give --" + long + " to run and load, as curl had it"); return nil })
	}
	toggle("insecure,k", func() { im.note("give -k to run and load, as curl had it") })
	toggle("location,L", func() { c.follow = true })
	toggle("get,G", func() { c.get = true })
	toggle("head,I", func() { c.defaultMethod = "HEAD" })
	option("url", func(value string) error { c.urls = append(c.urls, value); return nil })
	option("request,X", func(value string) error { c.Method = value; return nil })
	option("header,H", c.addHeader)
	option("user-agent,A", header("User-Agent", ""))
	option("referer,e", header("Referer", ""))
	option("range,r", header("Range", "bytes="))
	option("oauth2-bearer", header("Authorization", "Bearer "))
	option("user,u", c.addUser)
	option("cookie,b", c.addCookie)
	for _, names := range []string{"data,d", "data-ascii", "data-binary"} {
		option(names, c.addData)
	}
	option("data-raw", func(value string) error { c.data = append(c.data, httpfile.Chunk{Text: value}); return nil })
	option("data-urlencode", c.addEncodedData)
	option("json", func(value string) error { c.json = true; return c.addData(value) })
	option("form,F", func(value string) error { return c.addPart(value, true) })
	option("form-string", func(value string) error { return c.addPart(value, false) })
	return flags
}

func (c *curl) addHeader(text string) error {
	if name, empty := strings.CutSuffix(text, ";"); empty && !strings.Contains(name, ":") {
		c.Header = append(c.Header, input.Field{Name: name})
		return nil
	}
	field, err := input.ParseField(text)
	if field.Value == "" {
		c.removed = append(c.removed, field.Name)
	} else {
		c.Header = append(c.Header, field)
	}
	return err
}

func (c *curl) addUser(credentials string) error {
	if !strings.Contains(credentials, ":") {
		return errors.New("needs user:password")
	}
	return c.addHeader("Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials)))
}

func (c *curl) addCookie(cookies string) error {
	if !strings.Contains(cookies, "=") {
		c.Notes = append(c.Notes, "curl read cookies from a file. Here each user keeps those that earlier responses set.")
		return nil
	}
	return c.addHeader("Cookie: " + cookies)
}

var errStdin = errors.New("a body from standard input cannot be imported; put it in a file")

func (c *curl) addData(value string) error {
	chunk := httpfile.Chunk{Text: value}
	if file, ok := strings.CutPrefix(value, "@"); ok {
		chunk = httpfile.Chunk{File: file}
	}
	c.data = append(c.data, chunk)
	if chunk.File == input.Stdin {
		return errStdin
	}
	return nil
}

func (c *curl) addEncodedData(value string) error {
	name, content, named := strings.Cut(value, "=")
	switch {
	case !named && strings.Contains(value, "@"):
		return errors.New("a file's content cannot be encoded; write the value")
	case !named:
		name, content = "", value
	case name != "":
		name += "="
	}
	c.data = append(c.data, httpfile.Chunk{Text: name + url.QueryEscape(content)})
	return nil
}

// draft returns the request that curl would send to a URL.
func (c *curl) draft(address string) (httpfile.Draft, error) {
	d := c.Draft
	d.Header, d.URL = slices.Clone(d.Header), address
	if !input.HasScheme(address) {
		d.URL = "http://" + address
	}
	if !c.follow {
		d.Directives = []string{"no-redirect"}
	}
	contentType, data := "application/x-www-form-urlencoded", c.joinData()
	switch {
	case len(c.data) > 0 && len(c.form) > 0:
		return d, errors.New("curl takes data or a form, not both")
	case len(data) > 1, c.get && len(data) == 1 && data[0].File != "":
		return d, errors.New("a file can only be the whole body")
	case c.get && len(data) == 1:
		separator := "?"
		d.URL, _, _ = strings.Cut(d.URL, "#")
		if strings.Contains(d.URL, "?") {
			separator = "&"
		}
		d.URL += separator + data[0].Text
	case len(c.form) > 0:
		d.Header = slices.DeleteFunc(d.Header, func(f input.Field) bool { return strings.EqualFold(f.Name, "Content-Type") })
		contentType, d.Body = multipart(c.form)
	case c.json:
		contentType, d.Body, d.Header = "application/json", data, addDefault(d.Header, "Accept", "application/json")
	default:
		d.Body = data
	}
	if d.Body == nil {
		d.Method = cmp.Or(d.Method, c.defaultMethod, "GET")
		return d, nil
	}
	d.Method = cmp.Or(d.Method, "POST")
	if !slices.ContainsFunc(c.removed, func(name string) bool { return strings.EqualFold(name, "Content-Type") }) {
		d.Header = addDefault(d.Header, "Content-Type", contentType)
	}
	return d, nil
}

// joinData makes one chunk of the data options, unless one of several is a file.
func (c *curl) joinData() []httpfile.Chunk {
	if len(c.data) == 0 || slices.ContainsFunc(c.data, func(chunk httpfile.Chunk) bool { return chunk.File != "" }) {
		return c.data
	}
	var texts []string
	for _, chunk := range c.data {
		texts = append(texts, chunk.Text)
	}
	if c.json {
		return []httpfile.Chunk{{Text: strings.Join(texts, "")}}
	}
	return []httpfile.Chunk{{Text: strings.Join(texts, "&")}}
}

// addPart reads name=text, name=@file or name=<file, with any ;type= and ;filename=.
func (c *curl) addPart(text string, special bool) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("needs name=value")
	}
	part := formPart{name: name, content: httpfile.Chunk{Text: value}}
	if special {
		part.readOptions()
	}
	c.form = append(c.form, part)
	if part.content.File == input.Stdin {
		return errStdin
	}
	return nil
}

func (p *formPart) readOptions() {
	value := p.content.Text
	for {
		i := max(strings.LastIndex(value, ";type="), strings.LastIndex(value, ";filename="))
		if i < 0 {
			break
		}
		key, setting, _ := strings.Cut(value[i+1:], "=")
		value = value[:i]
		if key == "type" {
			p.contentType = setting
		} else {
			p.fileName = withoutQuotes(setting)
		}
	}
	if value == "" || value[0] != '@' && value[0] != '<' {
		p.content.Text = withoutQuotes(value)
		return
	}
	p.content = httpfile.Chunk{File: withoutQuotes(value[1:])}
	if value[0] == '@' {
		p.fileName = cmp.Or(p.fileName, path.Base(p.content.File))
		p.contentType = cmp.Or(p.contentType, mime.TypeByExtension(path.Ext(p.content.File)), "application/octet-stream")
	}
}

// withoutQuotes undoes the quotes that curl allows around a part's value.
func withoutQuotes(text string) string {
	if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return text
	}
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(text[1 : len(text)-1])
}
