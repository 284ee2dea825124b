package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// Each fixture is the merged result of two real shards. They never change.
var fixturePaths = []string{"testdata/format1.json", "testdata/format2.json"}

func fixture(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// holds reports where got lacks something of the JSON value want. It may have more fields.
func holds(t *testing.T, path string, got, want any) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if stored, ok := value.(float64); ok && strings.HasPrefix(path, fixturePaths[0]) && percentileSyntax.MatchString(name) {
				// Format 1 rounded a rank to the nearest, so a percentile can only have risen.
				between(t, path+"."+name, fields[name].(float64), stored, want["max"].(float64))
				continue
			}
			holds(t, path+"."+name, fields[name], value)
		}
	case []any:
		items, _ := got.([]any)
		equal(t, path+" length", len(items), len(want))
		for i := range min(len(items), len(want)) {
			holds(t, path+"[]", items[i], want[i])
		}
	default:
		equal(t, path, got, want)
	}
}

func TestAFileOfEachFormatOpensWholeAndMerges(t *testing.T) {
	var halves []*Result
	for i, path := range fixturePaths {
		r, err := ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var got, want any
		equal(t, "rewritten", json.Unmarshal([]byte(written(t, r)), &got), nil)
		equal(t, "fixture", json.Unmarshal([]byte(fixture(t, path)), &want), nil)
		holds(t, path, got, want)

		twin := reread(t, r)
		r.Shard, twin.Shard = Shard{i, 2}, Shard{1 - i, 2}
		whole := mustMerge(t, r, twin)
		equal(t, "merged format and rate", [2]float64{float64(whole.Format), whole.RPS}, [2]float64{float64(i + 1), 2 * r.RPS})
		halves = append(halves, r)
	}
	_, err := Merge(halves...)
	refused(t, err, "differ in the format")
}

func TestTheLargestResultThatARunCanWriteOpens(t *testing.T) {
	plan := Plan{Mix: make([]Scenario, maxScenarios)}
	for i := range plan.Mix {
		plan.Mix[i].Name = fmt.Sprint(i)
	}
	recorder := newRecorder(&plan)
	for second := range maxPoints {
		for i := range maxSteps + maxScenarios {
			step := recorder.steps.find(stepKey{scenario: i % maxScenarios, name: fmt.Sprint(i)})
			step.enterTest(fmt.Sprint(second), false)
			recorder.enter(step, &sample{ended: time.Duration(second) * time.Second, outcome: failed, kind: fmt.Sprint(kindCheck, second)})
		}
	}
	r := recorder.close(0)
	r.Settings, r.Shard, r.Start = Settings{Model: closedModel}, Shard{0, 1}, someDay
	r.conclude()
	equal(t, "steps", len(reread(t, r).Steps), maxSteps+maxScenarios)
}

func TestAFileSavedByAnEditorStillOpens(t *testing.T) {
	file := written(t, synthetic(Shard{0, 1}, time.Second, time.Millisecond))
	crlf := strings.ReplaceAll(file, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, saved := range map[string]string{
		"BOM and CRLF":     "\ufeff" + crlf,
		"UTF-16":           utf16,
		"no final newline": strings.TrimSpace(file),
		"a later field":    strings.Replace(file, "{", `{"later": [1, {}],`, 1),
	} {
		r, err := Read(strings.NewReader(saved))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, name, written(t, r), file)
	}
}

func TestBadFilesAreRefusedClearly(t *testing.T) {
	good := written(t, synthetic(Shard{0, 1}, time.Second, time.Millisecond, time.Millisecond))
	with := func(field, value string) string {
		at := regexp.MustCompile(`"` + field + `": [^,\n]*`).FindStringIndex(good)
		return good[:at[0]] + `"` + field + `": ` + value + good[at[1]:]
	}
	for want, files := range map[string][]string{
		"it is empty":            {"", "\ufeff\r\n"},
		"not a JSON object":      {"<html>", "[]", "null"},
		"no format number":       {"{}", with("format", `"one"`)},
		"has format 3":           {`{"format": 3, "requests": "changed"}`},
		"truncated":              {good[:1], good[:len(good)/2], good[:len(good)-2]},
		"bad JSON at byte":       {with("rps", "fast")},
		"damaged result file":    {`{"format": 1}`, good + good, with("rps", `"fast"`), with("latency_ms", `7, "x": {`)},
		"400,000 values":         {`{"format": 1, "steps": [` + strings.Repeat("{},", maxFileValues+1)},
		"not the sum":            {with("scheduled", "3")},
		"count is out of range":  {with("sockets", "-1"), with("resends", "9000000000000000000")},
		"rps contradicts":        {with("rps", "9")},
		"valid contradicts":      {with("valid", "false")},
		"shard is not":           {with("of", "2000000000"), with("index", "-1")},
		"sending_s is missing":   {with("duration_s", "1e300")},
		"timeline's times":       {with("interval_s", "0"), with("interval_s", "3"), with("at_s", "-5")},
		"statuses or protocols":  {with("200", "1")},
		"control characters":     {with("name", `"\u001b[2J"`)},
		"do not add up to its c": {with("histogram_us", `"1000:3"`), with("histogram_us", `""`)},
		"has a bucket": {
			with("histogram_us", `"x"`), with("histogram_us", `"-1:2"`), with("histogram_us", `"5:1 5:1"`),
			with("histogram_us", `"1:-1 2:3"`), with("histogram_us", `"9000000000000000000:2"`), with("histogram_us", `"1:9000000000000000000"`),
		},
	} {
		for _, file := range files {
			_, err := Read(strings.NewReader(file))
			refused(t, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestAnEndlessFileIsRefused(t *testing.T) {
	_, err := Read(io.MultiReader(strings.NewReader(`{"format": 1`), endless{}))
	refused(t, err, "over 128 MiB")
}

func TestReadFileNamesThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shard-2.json")
	_, err := ReadFile(path)
	refused(t, err, path)
	equal(t, "WriteFile", os.WriteFile(path, []byte("{"), 0o600), nil)
	_, err = ReadFile(path)
	refused(t, err, path+": damaged")
}

// Whatever opens can be shown, judged, merged, and written so that it opens again.
func FuzzRead(f *testing.F) {
	var small bytes.Buffer
	equal(f, "Compact", json.Compact(&small, []byte(written(f, synthetic(Shard{0, 1}, time.Second, time.Second)))), nil)
	f.Add(small.String())
	for _, path := range fixturePaths {
		f.Add(fixture(f, path))
	}
	f.Fuzz(func(t *testing.T, file string) {
		r, err := Read(strings.NewReader(file))
		if err != nil {
			return
		}
		twin := reread(t, r)
		equal(t, "rewritten", written(t, twin), written(t, r))
		equal(t, "has a curve", len(r.Latency.Curve()) > 0, r.Latency.Count() > 0)
		equal(t, "Judge", r.Judge("p99<1s", "errors<1%", "rps>1"), nil)
		r.Shard, twin.Shard = Shard{0, 2}, Shard{1, 2}
		if whole, err := Merge(r, twin); err == nil {
			equal(t, "merged samples", whole.Latency.Count(), 2*r.Latency.Count())
		}
	})
}
