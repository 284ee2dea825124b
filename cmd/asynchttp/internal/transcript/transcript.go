// Package transcript shows one iteration in full, with its secrets masked.
package transcript

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/script"
	"github.com/asynchttp/asynchttp/load"
)

// Transcript collects an iteration. Nothing is shown until it has ended, because
// a value in an early response may turn out to be a later request's credential.
type Transcript struct {
	mu    sync.Mutex
	hops  []hop // of the step under way
	steps []step
	mask  *mask // nil: everything is shown
}

type step struct {
	*httpfile.Report
	hops []hop
}

// hop is one request on the wire, of the several that redirects make of a step.
type hop struct {
	method, url string
	header      asynchttp.Header
	body        []byte
	response    *asynchttp.Response
}

// Sending is a client's BeforeSend hook.
func (t *Transcript) Sending(out *asynchttp.Outgoing) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.hops) - 1; last >= 0 && t.hops[last].response == nil { // it is being sent again
		t.hops = t.hops[:last]
	}
	t.hops = append(t.hops, hop{method: out.Method, url: out.URL, header: out.Header, body: bytes.Clone(out.Body)})
	return nil
}

// Redirected is a client's AllowRedirect hook.
func (t *Transcript) Redirected(from *asynchttp.Response, _ string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.hops) - 1; last >= 0 {
		t.hops[last].response = &asynchttp.Response{StatusCode: from.StatusCode, Proto: from.Proto, Header: from.Header}
	}
	return true
}

// Add ends a step.
func (t *Transcript) Add(report *httpfile.Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := report.Request; len(t.hops) == 0 && r != nil { // it got no connection
		t.hops = []hop{{method: r.Method, url: r.URL, header: r.Header, body: r.Body}}
	}
	if last := len(t.hops) - 1; last >= 0 {
		t.hops[last].response = cmp.Or(report.Response, t.hops[last].response)
	}
	t.steps, t.hops = append(t.steps, step{report, t.hops}), nil
}

// Mask hides the secrets of the steps so far, and those among the variables that they were given.
func (t *Transcript) Mask(given []httpfile.Value) { t.mask = newMask(t.steps, given) }

// Write shows the steps, then those of planned that were not reached, then a verdict.
func (t *Transcript) Write(w io.Writer, planned []string) error {
	p := printer{mask: t.mask}
	var failed, tests, failedTests int64
	for _, s := range t.steps {
		p.step(s)
		if s.Err != nil {
			failed++
		}
		for _, test := range s.Tests {
			tests++
			if test.Err != nil {
				failedTests++
			}
		}
	}
	unsent := planned[min(len(t.steps), len(planned)):]
	if len(unsent) > 0 {
		p.line("Not sent: ", strings.Join(unsent, ", "))
	}
	steps := describe.CountOf(int64(len(t.steps)), "step")
	switch {
	case failed > 0:
		p.line("FAILED: ", fmt.Sprintf("%d of %s, and %d of %s", failed, steps, failedTests, describe.CountOf(tests, "test")))
	case len(unsent) > 0:
		p.line("Stopped after ", steps)
	default:
		p.line("OK: ", steps+", "+describe.CountOf(tests, "test"))
	}
	_, err := p.out.WriteTo(w)
	return err
}

type printer struct {
	out  bytes.Buffer
	mask *mask
}

// line prints a label, and text that cannot act on a terminal.
func (p *printer) line(label, text string) {
	fmt.Fprintln(&p.out, strings.TrimRight(label+describe.Text(strings.ReplaceAll(text, "\t", "    ")), " "))
}

func (p *printer) step(s step) {
	p.line("### ", s.Name)
	for _, h := range s.hops {
		p.line("> ", cmp.Or(h.method, "GET")+" "+p.mask.url(h.url))
		p.message("> ", h.header, h.body)
		if r := h.response; r != nil {
			status := strings.TrimSpace(fmt.Sprint(r.Proto, " ", r.StatusCode, " ", http.StatusText(r.StatusCode)))
			if r.Timing.Total > 0 {
				status += fmt.Sprintf(" (%s)", r.Timing.Total.Round(10*time.Microsecond))
			}
			p.line("< ", status)
			p.message("< ", r.Header, r.Body)
		}
	}
	for _, text := range s.Logs {
		p.line("log   ", p.mask.text(text))
	}
	for _, value := range s.Values {
		p.line("set   ", value.Name+" = "+p.shorten(p.mask.text(p.mask.named(value.Name, value.Text)), maxValue))
	}
	for _, test := range s.Tests {
		if test.Err == nil {
			p.line("pass  ", p.mask.text(test.Name))
		} else {
			p.line("FAIL  ", p.mask.text(test.Name)+": "+p.explain(test.Err))
		}
	}
	if s.Err != nil && !slices.ContainsFunc(s.Tests, func(test script.Test) bool { return errors.Is(test.Err, s.Err) }) {
		p.line("FAIL  ", p.explain(s.Err))
	}
	p.out.WriteByte('\n')
}

func (p *printer) explain(err error) string {
	if status, ok := errors.AsType[*load.StatusError](err); ok {
		return fmt.Sprintf("unexpected status %d; # @expect %[1]d in a .http file would accept it", status.Status)
	}
	return p.mask.text(describe.Cause(err))
}

// The most bytes that are shown of a body and of a value, unless everything is.
const (
	maxBody  = 4000
	maxValue = 200
)

func (p *printer) message(label string, header asynchttp.Header, body []byte) {
	for name, value := range header.All() {
		p.line(label, name+": "+p.mask.field(name, value))
	}
	if len(body) == 0 {
		return
	}
	p.line(label, "")
	if bytes.IndexByte(body, 0) >= 0 || !utf8.Valid(body) && !strings.HasPrefix(header.Get("Content-Type"), "text/") {
		p.line(label, fmt.Sprintf("(%s, not text)", describe.CountOf(int64(len(body)), "byte")))
		return
	}
	var indented bytes.Buffer
	if len(body) > 100 && len(body) < maxBody && bytes.IndexByte(body, '\n') < 0 && json.Indent(&indented, body, "", "  ") == nil {
		body = indented.Bytes()
	}
	for line := range strings.Lines(p.shorten(p.mask.text(head(body, p.mask)), maxBody)) {
		p.line(label, strings.TrimRight(line, "\r\n"))
	}
}

// head returns as much of a body as must be masked to show its start.
func head(body []byte, m *mask) string {
	if m != nil {
		body = body[:min(len(body), maxSearched)]
	}
	return string(body)
}

func (p *printer) shorten(text string, limit int) string {
	if p.mask == nil || len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "… (--show-secrets shows it all)"
}
