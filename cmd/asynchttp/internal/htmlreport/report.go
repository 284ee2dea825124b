// Package htmlreport writes a result, or two side by side, as one page that needs no network. Its
// charts are drawn by uPlot 1.6.32, which is in uplot/ with its MIT licence.
package htmlreport

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"regexp"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/load"
)

var (
	//go:embed *.html
	templates embed.FS
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
	//go:embed uplot/uPlot.min.css
	chartStyle string
	//go:embed uplot/uPlot.iife.min.js
	chartScript string
	//go:embed uplot/LICENSE
	chartLicence string
)

// Signature matches near the start of a page that this package wrote.
var Signature = regexp.MustCompile(` · asynchttp report</title>`)

var columns = describe.Columns{50, 90, 95, 99, 99.9}

// page is what the frame of each page is given.
type page[Content any] struct {
	Title, Subtitle string
	Outcome         describe.Outcome
	Reason          string
	Content         Content
	Charts          charts

	Style      template.CSS
	Script     template.JS
	ScriptHash string // the page's policy lets no other script run
	Licence    string
}

// Write writes the report of a run.
func Write(r *load.Result, w io.Writer) error {
	p := page[*load.Result]{
		Title: r.Settings.Name, Subtitle: "asynchttp load report · " + r.Start.UTC().Format("2 Jan 2006, 15:04:05 UTC"),
		Content: r, Charts: runCharts(r),
	}
	p.Outcome, p.Reason = describe.Judge(r)
	return p.write("run.html", w)
}

// WriteComparison writes the report of two runs side by side.
func WriteComparison(c describe.Comparison, w io.Writer) error {
	p := page[describe.Comparison]{Title: c.New.Settings.Name, Subtitle: "asynchttp comparison", Content: c, Charts: comparisonCharts(c)}
	p.Outcome, p.Reason = c.Judge()
	return p.write("comparison.html", w)
}

// write fills the frame with the template of that name.
func (p page[Content]) write(content string, w io.Writer) error {
	layout, err := template.New("page.html").Funcs(template.FuncMap{
		"text": describe.Text, "count": describe.Count, "rate": describe.Rate, "percent": describe.Percent,
		"figure": describe.Figure, "figures": columns.Figures, "figureNames": columns.Names,
		"facts": describe.Facts, "timings": describe.Timings, "failures": describe.Failures, "trialVerdict": describe.TrialVerdict,
	}).ParseFS(templates, "page.html", content)
	if err != nil {
		return err
	}
	// A browser hashes the script with its line ends as \n, whatever a checkout made of them.
	script := strings.ReplaceAll(chartScript+pageScript, "\r\n", "\n")
	hash := sha256.Sum256([]byte(script))
	p.Style, p.Script = template.CSS(chartStyle+pageStyle), template.JS(script)
	p.ScriptHash, p.Licence = base64.StdEncoding.EncodeToString(hash[:]), chartLicence
	return layout.Execute(w, p)
}
