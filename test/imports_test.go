package test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const modulePath = "github.com/asynchttp/asynchttp"

// A layer is a row of the table of packages in docs/architecture.md.
type layer struct {
	packages []string // folders of this module; "x/..." is x and all below it
	ignores  []string // what they may not use, beyond the rows above them
}

// The ways to name what is off limits are a folder of this module ("./pool"), an
// import path ("net"), either with all below it ("sync/..."), and a name that a
// package exports ("time.Now").
var (
	clientInsides = []string{"./connmgr", "./exchange/...", "./internal/...", "./pool", "./reactor"}
	socketAPIs    = []string{"net", "crypto/tls", "syscall", "golang.org/x/sys/...", "./reactor"}
	standardHTTP  = []string{
		"net/http.Client", "net/http.DefaultClient", "net/http.Transport", "net/http.DefaultTransport",
		"net/http.Get", "net/http.Head", "net/http.Post", "net/http.PostForm", "net/http/httputil",
		"golang.org/x/net/http2.Transport", "golang.org/x/net/http2.ClientConn",
		"golang.org/x/net/http2.ConfigureTransport", "golang.org/x/net/http2.ConfigureTransports",
	}
	anyHTTP       = []string{"net/http/...", "golang.org/x/net/...", "./exchange/...", "./internal/field", "./internal/codec", "./internal/http1", "./internal/http2"}
	clockReadings = []string{
		"./internal/clock", "context", "time.Now", "time.Since", "time.Until", "time.Sleep",
		"time.After", "time.AfterFunc", "time.Tick", "time.NewTimer", "time.NewTicker",
	}
	concurrency      = []string{goStatement, "sync/...", "golang.org/x/sync/...", "./internal/dispatch", "./future"}
	bannedEverywhere = []string{"unsafe", "reflect", "C", linkname, "github.com/panjf2000/gnet/v2"}
)

// Two uses that are not imports.
const (
	goStatement = "a go statement"
	linkname    = "go:linkname"
)

// layers runs from the top down. A package imports only from the rows below its
// own, or from a tree that it is part of.
var layers = []layer{
	{[]string{"test/...", "examples/..."}, []string{"./internal/..."}},
	{[]string{"cmd/asynchttp/..."}, slices.Concat(clientInsides, standardHTTP)},
	{[]string{"load"}, slices.Concat(clientInsides, standardHTTP)},
	{[]string{"."}, standardHTTP},
	{[]string{"exchange"}, slices.Concat(standardHTTP, []string{"./internal/http1", "./internal/http2"})},
	{[]string{"internal/wire"}, standardHTTP},
	{[]string{"internal/cache"}, slices.Concat(standardHTTP, []string{goStatement, "net", "sync"}, clockReadings)},
	{[]string{"internal/body", "internal/cookie", "internal/location"}, standardHTTP},
	{[]string{"connmgr"}, slices.Concat(standardHTTP, []string{"./internal/codec", "./internal/http1", "./internal/http2"})},
	{[]string{"pool"}, slices.Concat(socketAPIs, anyHTTP)},
	{[]string{"reactor"}, anyHTTP},
	{[]string{"internal/tunnel"}, slices.Concat(standardHTTP, socketAPIs, concurrency, clockReadings)},
	{[]string{"internal/http1", "internal/http2"}, slices.Concat(standardHTTP, socketAPIs, concurrency, clockReadings)},
	{[]string{"internal/codec"}, slices.Concat(standardHTTP, socketAPIs, concurrency, clockReadings)},
	{[]string{"internal/addrs", "internal/coding", "internal/digest", "internal/sse", "internal/trace"}, standardHTTP},
	{[]string{"future"}, slices.Concat(standardHTTP, socketAPIs)},
	{[]string{"internal/fault", "internal/field"}, slices.Concat(standardHTTP, socketAPIs)},
	{[]string{"internal/buffer", "internal/clock", "internal/dispatch"}, slices.Concat(socketAPIs, anyHTTP)},
	{[]string{"internal/errno"}, anyHTTP},
}

func TestImportsPointDownTheTableOfPackages(t *testing.T) {
	for _, breach := range importBreaches(t, os.DirFS("..")) {
		t.Error(breach)
	}
}

func TestTheLayersFollowTheOrderOfTheDocumentedTable(t *testing.T) {
	page := string(must(os.ReadFile("../docs/architecture.md")))
	_, table, _ := strings.Cut(page, "\n## Packages\n")
	table, _, _ = strings.Cut(table, "\n## ")
	above := -1
	for line := range strings.Lines(table) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		lowest := above
		for name := range strings.SplitSeq(strings.Split(line, "|")[1], ",") {
			if name = strings.Trim(name, " `"); name == "asynchttp" {
				name = "."
			}
			row, _ := placeOf(name)
			if row <= above {
				t.Errorf("%s is not below the documented row above it", name)
			}
			lowest = max(lowest, row)
		}
		above = lowest
	}
	if above < 0 {
		t.Error("docs/architecture.md has no table of packages")
	}
}

func TestEachKindOfForbiddenUseIsFound(t *testing.T) {
	for _, c := range []struct{ file, source, want string }{
		{"novel/a.go", ``, "no row"},
		{"internal/novel/a.go", ``, "no row"},
		{"reactor/a_windows.go", `import "` + modulePath + `/pool"`, "./pool"},
		{"internal/http1/a.go", `import "` + modulePath + `/internal/http2"`, "./internal/http2"},
		{"exchange/a.go", `import "` + modulePath + `"`, "not below"},
		{"load/a.go", `import "` + modulePath + `/exchange"`, "./exchange"},
		{"cmd/asynchttp/internal/input/a.go", `import "` + modulePath + `/internal/clock"`, "./internal/clock"},
		{"internal/http2/a.go", `import "net"`, "net"},
		{"internal/http2/a.go", `import "sync/atomic"`, "sync/atomic"},
		{"internal/http1/a.go", `import wall "time"; var now = wall.Now`, "time.Now"},
		{"internal/http1/a.go", `func f() { go f() }`, goStatement},
		{"exchange/a.go", `import "net/http"; var c http.Client`, "net/http.Client"},
		{"exchange/a.go", `import . "net/http"`, "dot"},
		{"a.go", `import "unsafe"`, "unsafe"},
		{"examples/crawler/a.go", `import "reflect"`, "reflect"},
		{"pool/a.go", `import "C"`, "C"},
		{"future/a.go", "//go:" + "linkname now runtime.nanotime", linkname},
		{"reactor/a.go", `import "github.com/panjf2000/gnet/v2"`, "gnet"},
	} {
		tree := fstest.MapFS{c.file: {Data: []byte("package p\n" + c.source)}}
		if found := importBreaches(t, tree); len(found) != 1 || !strings.Contains(found[0], c.want) {
			t.Errorf("%s with %q: found %q, want one breach that names %s", c.file, c.source, found, c.want)
		}
	}
}

// importBreaches reads every Go file of the module but the tests, whatever
// system it is for.
func importBreaches(t *testing.T, tree fs.FS) (breaches []string) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			_, noModule := fs.Stat(tree, path.Join(name, "go.mod"))
			if noModule == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			file, err := parser.ParseFile(token.NewFileSet(), name, must(fs.ReadFile(tree, name)), parser.ParseComments)
			if err != nil {
				return err
			}
			for _, breach := range breachesOf(path.Dir(name), file) {
				breaches = append(breaches, name+": "+breach)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return breaches
}

func breachesOf(folder string, file *ast.File) (breaches []string) {
	row, tree := placeOf(folder)
	if row < 0 {
		return []string{"its package has no row in the layers of test/imports_test.go"}
	}
	for _, spec := range file.Imports {
		if spec.Name != nil && spec.Name.Name == "." {
			breaches = append(breaches, "a dot import hides what it uses")
		}
	}
	forbidden := slices.Concat(bannedEverywhere, layers[row].ignores)
	for _, use := range usesOf(file) {
		if slices.ContainsFunc(forbidden, func(pattern string) bool { return covers(pattern, use) }) {
			breaches = append(breaches, "may not use "+use)
		} else if own := path.Clean(use); strings.HasPrefix(use, "./") && !covers(tree, own) {
			if itsRow, _ := placeOf(own); itsRow <= row {
				breaches = append(breaches, fmt.Sprintf("imports %s, which is not below it", use))
			}
		}
	}
	return breaches
}

// usesOf lists a file's imports, the names that it takes from other modules'
// packages, and its go statements and linknames.
func usesOf(file *ast.File) (uses []string) {
	imported := map[string]string{}
	for _, spec := range file.Imports {
		importPath := must(strconv.Unquote(spec.Path.Value))
		switch {
		case covers(modulePath+"/...", importPath):
			importPath = "./" + strings.TrimPrefix(importPath[len(modulePath):], "/")
		case spec.Name != nil:
			imported[spec.Name.Name] = importPath
		default:
			imported[path.Base(importPath)] = importPath
		}
		uses = append(uses, importPath)
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.GoStmt:
			uses = append(uses, goStatement)
		case *ast.SelectorExpr:
			if qualifier, ok := node.X.(*ast.Ident); ok && imported[qualifier.Name] != "" {
				uses = append(uses, imported[qualifier.Name]+"."+node.Sel.Name)
			}
		}
	}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if strings.HasPrefix(comment.Text, "//"+linkname) {
				uses = append(uses, linkname)
			}
		}
	}
	slices.Sort(uses)
	return slices.Compact(uses)
}

// placeOf returns a folder's row, or -1, and the pattern that puts it there.
func placeOf(folder string) (row int, pattern string) {
	for row, layer := range layers {
		for _, pattern := range layer.packages {
			if covers(pattern, folder) {
				return row, pattern
			}
		}
	}
	return -1, ""
}

func covers(pattern, name string) bool {
	root, isTree := strings.CutSuffix(pattern, "/...")
	return name == root || isTree && strings.HasPrefix(name, root+"/")
}
