package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/load"
)

// binary is the command as a user would build it.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "asynchttp")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "asynchttp.exe") // Windows needs the extension, and the others ignore it
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, output)
	}
	m.Run()
}

// shell is a test's own directory, in which it runs the command.
type shell struct {
	*testing.T
	dir string
}

// newShell returns a directory that holds the given names and contents, in turn.
func newShell(t *testing.T, files ...string) shell {
	t.Parallel()
	s := shell{t, t.TempDir()}
	for file := range slices.Chunk(files, 2) {
		s.write(file[0], file[1])
	}
	return s
}

func (s shell) write(name, content string) {
	s.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600); err != nil {
		s.Fatal(err)
	}
}

func (s shell) read(name string) string {
	s.Helper()
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil {
		s.Fatal(err)
	}
	return string(content)
}

// process is one run of a program.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

func (s shell) command(program string, args ...string) *process {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	s.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, program, args...), t: s.T}
	p.Dir, p.Stdout, p.Stderr = s.dir, &p.stdout, &p.stderr
	p.Env = append(os.Environ(), "HTTP_PROXY=", "HTTPS_PROXY=", "http_proxy=", "https_proxy=")
	return p
}

// run runs the command, with line's words and then more as its arguments.
func (s shell) run(status int, line string, more ...string) *process {
	s.Helper()
	p := s.command(binary, append(strings.Fields(line), more...)...)
	return p.exits(status, p.Run())
}

func (p *process) exits(status int, err error) *process {
	p.t.Helper()
	if p.ProcessState.ExitCode() != status {
		p.t.Fatalf("%q: %v, want exit status %d\n%s%s", p.Args[1:], err, status, &p.stdout, &p.stderr)
	}
	return p
}

func (p *process) prints(texts ...string) {
	p.t.Helper()
	expectIn(p.t, strings.Join(strings.Fields(p.stdout.String()), " "), texts...)
}

// refuses expects exit status 2 and one line that starts with message.
func (s shell) refuses(message, line string) {
	s.Helper()
	p := s.run(2, line)
	got := p.stderr.String()
	if !strings.HasPrefix(got, "asynchttp: ") || !strings.Contains(got, message) || strings.Count(got, "\n") != 1 ||
		strings.Contains(got, "secret") || p.stdout.Len() > 0 {
		s.Errorf("%s: got %q and %q, want one line with %q", line, &p.stdout, got, message)
	}
}

func expectIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func (s shell) result(content string) *load.Result {
	s.Helper()
	result, err := load.Read(strings.NewReader(content))
	if err != nil {
		s.Fatal(err)
	}
	return result
}

// server notes each request as "METHOD target [X-Note] body".
type server struct {
	*httptest.Server
	mu    sync.Mutex
	notes []string
}

func (s shell) unstartedServer(handle http.HandlerFunc) *server {
	srv := new(server)
	srv.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		srv.mu.Lock()
		srv.notes = append(srv.notes, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", r.Method, r.RequestURI, r.Header["X-Note"], body)))
		srv.mu.Unlock()
		if handle != nil {
			handle(w, r)
		}
	}))
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Cleanup(srv.Close)
	return srv
}

func (s shell) server(handle http.HandlerFunc) *server {
	srv := s.unstartedServer(handle)
	srv.Start()
	return srv
}

// saw expects exactly these requests since the last call, in order.
func (srv *server) saw(t *testing.T, want ...string) {
	t.Helper()
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if !slices.Equal(srv.notes, want) {
		t.Errorf("the server saw %q\nwant %q", srv.notes, want)
	}
	srv.notes = nil
}
