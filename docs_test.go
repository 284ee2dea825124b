package asynchttp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	goSample    = regexp.MustCompile("(?ms)^```go\r?\n(.*?)^```")
	declaration = regexp.MustCompile(`\A(//.*\n)*(func|type|var|const) `)
)

// samplePrelude completes a sample that is not a whole file.
const samplePrelude = `package sample

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
	"github.com/asynchttp/asynchttp/load"
)

var _ = []any{
	context.Background, errors.New, fmt.Print, io.Copy, http.Get, cookiejar.New, httptest.NewRecorder, url.Parse, os.Open,
	testing.Short, time.Second, asynchttp.New, future.Go[int], load.Run,
}
`

// statements is the function that a sample of statements stands in.
const statements = `func _(ctx context.Context, client *asynchttp.Client, cfg asynchttp.Config, req *asynchttp.Request) error {
%s
return nil
}`

func TestEveryGoSampleInTheDocsCompiles(t *testing.T) {
	// Each sample is a package of one build, inside this module by an overlay.
	scratch, overlay := t.TempDir(), map[string]string{}
	var packages []string
	for _, page := range append(must(filepath.Glob("docs/*.md")), "README.md") {
		for i, match := range goSample.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			source := match[1]
			if declaration.MatchString(source) {
				source = samplePrelude + source
			} else if !strings.HasPrefix(source, "package ") {
				source = samplePrelude + fmt.Sprintf(statements, source)
			}
			name := fmt.Sprintf("%s-%d", strings.TrimSuffix(filepath.Base(page), ".md"), i+1)
			file := filepath.Join(scratch, name+".go")
			if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
				t.Fatal(err)
			}
			overlay[filepath.Join("samples", name, "sample.go")], packages = file, append(packages, "./samples/"+name)
		}
	}
	if len(packages) == 0 {
		t.Fatal("no samples were found")
	}
	index := filepath.Join(scratch, "overlay.json")
	if err := os.WriteFile(index, must(json.Marshal(map[string]map[string]string{"Replace": overlay})), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), "go", append([]string{"build", "-overlay", index}, packages...)...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
