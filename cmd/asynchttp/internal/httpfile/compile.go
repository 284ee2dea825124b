package httpfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// compiler compiles one file.
type compiler struct {
	*Options
	file        string
	definitions map[string][]input.Line
	environment map[string]input.Setting // that of --env
	dotenv      map[string]string        // once it has been read

	// fromJetBrains says that the file uses what only JetBrains' client has.
	fromJetBrains bool

	named    map[string]*step    // the steps so far, by @name
	leftOut  map[string]bool     // the names of those that --only and --skip drop
	captures map[string]*capture // by reference
	draws    draws

	globals   map[string]input.Position // what any script may set, and where
	setBefore map[string]bool           // what a script may have set before this step is sent

	step         *step    // being compiled
	expanding    []string // the definitions being expanded, outermost first
	pieces, size int      // expanded so far
}

func newCompiler(file string, options *Options) *compiler {
	return &compiler{
		Options: options, file: file,
		named: map[string]*step{}, leftOut: map[string]bool{}, captures: map[string]*capture{},
		globals: map[string]input.Position{}, setBefore: map[string]bool{},
	}
}

// Compile turns a file into a scenario. Whatever can be known to be wrong
// before a request is sent is an error here, with its file and line.
func Compile(text input.Text, options *Options) (*Scenario, error) {
	parsed, err := parse(text)
	if err != nil {
		return nil, err
	}
	if len(parsed.requests) == 0 {
		return nil, fmt.Errorf("%s holds no requests", text.File)
	}
	c := newCompiler(text.File, options)
	c.definitions = parsed.definitions
	if err := c.chooseEnvironment(); err != nil {
		return nil, err
	}
	requests, steps := c.choose(parsed.requests)
	if len(steps) == 0 {
		return nil, cmp.Or(c.checkSelectors(), fmt.Errorf("%s: --only and --skip leave no request", text.File))
	}
	for _, stage := range []func(*request) error{c.compileScripts, c.compile} { // a request may use what a later script sets
		for i, r := range requests {
			c.step = steps[i]
			if err := stage(r); err != nil {
				return nil, err
			}
		}
	}
	return c.finish(steps)
}

// choose names the requests, and returns those that --only and --skip leave, each with its step.
func (c *compiler) choose(all []*request) (chosen []*request, steps []*step) {
	taken := map[string]bool{}
	for i, r := range all {
		s := &step{at: r.url.Position, once: r.once, think: r.think}
		s.Template = Template(r.url.Text)
		s.Name = cmp.Or(r.name, r.title, cmp.Or(r.method, "GET")+" "+label(r.url.Text))
		s.Name = s.Label()
		if taken[s.Name] {
			s.Name = fmt.Sprintf("%s #%d", s.Name, i+1)
		}
		taken[s.Name] = true
		if c.selects(s.Name, r.title) {
			chosen, steps = append(chosen, r), append(steps, s)
		} else {
			c.leaveOut(r)
		}
	}
	return chosen, steps
}

// leaveOut counts the flags that a dropped request would have used as used.
func (c *compiler) leaveOut(r *request) {
	c.leftOut[cmp.Or(r.name, r.title)] = true
	lines := append([]input.Line{r.url}, r.body...)
	for _, f := range r.header {
		lines = append(lines, f.value)
	}
	for _, line := range lines {
		for _, match := range reference.FindAllStringSubmatch(line.Text, -1) {
			c.useVar(match[1])
			_, isColumn := c.column(match[1])
			c.dataUsed = c.dataUsed || isColumn
		}
	}
}

// finish settles what depends on all the steps.
func (c *compiler) finish(steps []*step) (*Scenario, error) {
	s := &Scenario{steps: steps, captures: len(c.captures), draws: c.draws, observe: c.Observe}
	usesData := false
	for _, step := range steps {
		usesData = usesData || step.usesData
		s.rowPerUser = s.rowPerUser || step.once && step.usesData
		step.ReadBody = step.ReadBody || c.Observe != nil
		if step.wantsRedirect() {
			step.Request.Policy.MaxRedirects = -1
		}
		step.freeze()
	}
	if usesData {
		s.rows = c.useData()
	}
	if c.Observe == nil && !slices.ContainsFunc(steps, func(s *step) bool { return !s.once }) {
		return nil, fmt.Errorf("%s: every request is @once, so there is nothing to repeat", c.file)
	}
	return s, nil
}

// maxRedirects is a browser's limit.
const maxRedirects = 20

func (c *compiler) compile(r *request) error {
	if r.unsupported != nil {
		return r.unsupported
	}
	if err := r.version.Check(c.HTTP2); err != nil {
		return r.url.Errorf("%w", err)
	}
	s := c.step
	s.Expect = r.expect
	s.Request = asynchttp.Request{Method: cmp.Or(r.method, "GET"), Timeouts: r.timeouts, Policy: &asynchttp.Policy{MaxRedirects: maxRedirects}}
	if r.noCookies {
		s.Request.Policy.Jar = asynchttp.NoCookies
	}
	if r.noRedirect || slices.ContainsFunc(r.expect, isRedirect) {
		s.Request.Policy.MaxRedirects = -1
	}
	c.noteGlobals(s.before)
	for _, part := range []func(*request) error{c.compileURL, c.compileHeader, c.compileBody} {
		if err := part(r); err != nil {
			return err
		}
	}
	c.noteGlobals(s.after)
	s.acceptAsserted()
	if err := s.sample().Validate(); err != nil {
		return r.url.Errorf("%w", err)
	}
	if r.name != "" && c.named[r.name] != nil {
		return r.url.Errorf("the request at line %d is also named %s", c.named[r.name].at.Line, r.name)
	}
	if name := cmp.Or(r.name, r.title); r.name != "" || c.named[name] == nil {
		c.named[name] = s
	}
	return nil
}

func isRedirect(status int) bool { return 301 <= status && status <= 308 && status != 304 }

// Template returns a URL as it is written, for load.Step. It has a scheme,
// which is how a result finds the password to leave out.
func Template(url string) string {
	if input.HasScheme(url) || !strings.Contains(url, "@") {
		return url
	}
	return "http://" + url
}

// label returns the path of a URL as it is written, variables and all, which
// leaves out the password and the query.
func label(url string) string {
	url, _, _ = strings.Cut(url, "?")
	url, _, _ = strings.Cut(url, "#")
	if input.HasScheme(url) {
		_, url, _ = strings.Cut(url, "://")
	}
	if slash := strings.IndexByte(url, '/'); slash >= 0 {
		return url[slash:]
	}
	if strings.HasPrefix(url, "{{") && !strings.Contains(url, "@") {
		return url
	}
	return "/"
}

func (c *compiler) compileURL(r *request) error {
	line := r.url
	if host, ok := r.field("Host"); ok && strings.HasPrefix(line.Text, "/") {
		line.Text = host.Text + line.Text
		if strings.HasSuffix(host.Text, ":443") {
			line.Text = "https://" + line.Text
		}
	}
	pieces, err := c.expand(nil, line, written)
	if err != nil {
		return err
	}
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.value == nil && p.text == "" })
	open := len(pieces) > 0 && pieces[0].value != nil // a value supplies the scheme
	if !open && !input.HasScheme(fixedText(pieces)) {
		pieces = slices.Insert(pieces, 0, piece{text: "http://"})
	}
	if open && pieces[0].origin == fromReply {
		slot := pieces[0].reply.slot
		pieces[0].value = func(s *session) string { return s.captured[slot].asURL() }
	}
	if c.step.url, err = c.assemble(pieces, new(urlPlace)); err != nil {
		return err
	}
	if err := input.CheckURL(c.step.sampleURL()); err != nil {
		return line.Errorf("%w", err)
	}
	return nil
}

// fixedText returns the text of pieces, with a stand-in for each changing value.
func fixedText(pieces []piece) string { return textUpTo(given, pieces) }

// textUpTo returns the text of pieces, with a stand-in for each from a later origin.
func textUpTo(last origin, pieces []piece) string {
	var text strings.Builder
	for _, p := range pieces {
		if p.origin > last {
			p.text = standIn
		}
		text.WriteString(p.text)
	}
	return text.String()
}
