package asynchttp_test

import (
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
const statements = `
func _(ctx context.Context, client *asynchttp.Client, cfg asynchttp.Config, req *asynchttp.Request) error {
%s
return nil
}
`

func TestEveryGoSampleInTheDocsCompiles(t *testing.T) {
	// All but the whole files share one package, since each costs a second.
	sources := []string{samplePrelude}
	for _, page := range append(must(filepath.Glob("docs/*.md")), "README.md") {
		for i, match := range goSample.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			source := fmt.Sprintf("\n//line %s sample %d:1\n%s", page, i+1, match[1])
			switch {
			case strings.HasPrefix(match[1], "package "):
				sources = append(sources, source)
			case declaration.MatchString(match[1]):
				sources[0] += source
			default:
				sources[0] += fmt.Sprintf(statements, source)
			}
		}
	}
	if sources[0] == samplePrelude {
		t.Fatal("no samples were found")
	}
	for _, source := range sources {
		file := filepath.Join(t.TempDir(), "sample.go")
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", os.DevNull, file).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	}
}
