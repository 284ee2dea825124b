// Package export writes results for other programs: JUnit XML and CSV.
package export

import (
	"encoding/xml"
	"fmt"
	"io"
	"regexp"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/describe"
	"github.com/asynchttp/asynchttp/load"
)

// JUnitSignature matches the start of a file that JUnit wrote.
var JUnitSignature = regexp.MustCompile(`<testsuites name="asynchttp"`)

type totals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
}

type testSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	totals
	Seconds string      `xml:"time,attr,omitempty"`
	Suites  []testSuite `xml:"testsuite"`
}

type testSuite struct {
	totals
	Cases []testCase `xml:"testcase"`
}

type testCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Failure *testFailure `xml:"failure"`
	Output  string       `xml:"system-out,omitempty"`
}

type testFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"` // the same, since readers differ in which they show
}

// add puts a case in the last suite, or in a new one if that has another name.
func (all *testSuites) add(suiteName, name string, passed bool, detail string) {
	suiteName, name, detail = describe.Text(suiteName), describe.Text(name), describe.Text(detail)
	if len(all.Suites) == 0 || all.Suites[len(all.Suites)-1].Name != suiteName {
		all.Suites = append(all.Suites, testSuite{totals: totals{Name: suiteName}})
	}
	suite := &all.Suites[len(all.Suites)-1]
	c := testCase{Name: name, Class: suiteName, Output: detail}
	if !passed {
		c.Failure, c.Output = &testFailure{detail, detail}, ""
		suite.Failures++
		all.Failures++
	}
	suite.Cases = append(suite.Cases, c)
	suite.Tests++
	all.Tests++
}

func (all *testSuites) addVerdicts(verdicts []load.Verdict) {
	for _, verdict := range verdicts {
		all.add("thresholds", verdict.Threshold, verdict.Passed, verdict.Actual)
	}
}

func (all *testSuites) write(w io.Writer) error {
	all.Name = "asynchttp"
	content, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, content)
	}
	return err
}

// JUnit writes a case for each threshold and for each test of each step. One
// more fails where the run itself does, so that no failed run looks green.
func JUnit(r *load.Result, w io.Writer) error {
	all := testSuites{Seconds: fmt.Sprintf("%.3f", r.Seconds)}
	sound, detail := r.Valid && !r.Interrupted && r.Breakdown() == "", describe.Percent(r.Requests.ErrorRate())+" errors"
	if !sound {
		outcome, reason := describe.Judge(r)
		detail = string(outcome) + ": " + reason
	}
	all.add("run", r.Settings.Name, sound, detail)
	all.addVerdicts(r.Thresholds)
	for _, step := range r.Steps {
		for _, test := range step.Tests {
			all.add(step.Label(), test.Name, test.Failed == 0, describe.Count(test.Passed)+" passed, "+describe.Count(test.Failed)+" failed")
		}
	}
	return all.write(w)
}

// JUnitComparison writes a case for each threshold, and one for the whole.
func JUnitComparison(c describe.Comparison, w io.Writer) error {
	var all testSuites
	outcome, reason := c.Judge()
	all.add("comparison", c.New.Settings.Name, outcome == "" || outcome.Passed(), reason)
	all.addVerdicts(c.Verdicts)
	return all.write(w)
}
