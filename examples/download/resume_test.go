package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// cutOff drops the connection once room bytes have been written.
type cutOff struct {
	http.ResponseWriter
	room int
}

func (c *cutOff) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.room)])
	if c.room -= n; n < len(p) {
		_ = http.NewResponseController(c.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// reply is how the server meets one request.
type reply struct {
	content, etag string
	room          int  // for the body; 0: the server is down
	ignoresIf     bool // it gives the range whatever If-Range says
}

func TestABrokenDownloadGoesOnOnlyWithTheSameContent(t *testing.T) {
	const old, changed, whole = "0123456789", "abcdefghij", 99
	for name, c := range map[string]struct {
		replies      []reply
		runs         int
		ranges, want string
	}{
		"in one run":          {[]reply{{old, `"1"`, 4, false}, {old, `"1"`, 4, false}, {old, `"1"`, whole, false}}, 1, "[ bytes=4- bytes=8-]", old},
		"in the next run":     {[]reply{{old, `"1"`, 4, false}, {}, {old, `"1"`, whole, false}}, 2, "[ bytes=4- bytes=4-]", old},
		"by its date":         {[]reply{{old, "", 4, false}, {old, "", whole, false}}, 1, "[ bytes=4-]", old},
		"changed":             {[]reply{{old, `"1"`, 4, false}, {changed, `"2"`, whole, false}}, 1, "[ bytes=4-]", changed},
		"If-Range is ignored": {[]reply{{old, `"1"`, 4, false}, {changed, `"2"`, whole, true}, {changed, `"2"`, whole, true}}, 1, "[ bytes=4- ]", changed},
		"out of range":        {[]reply{{old, `"1"`, 4, false}, {"ab", `"2"`, whole, true}, {"ab", `"2"`, whole, true}}, 1, "[ bytes=4- ]", "ab"},
		"a weak tag":          {[]reply{{old, `W/"1"`, 4, false}, {changed, `W/"1"`, whole, false}}, 2, "[ ]", changed},
	} {
		ranges := make(chan string, 10)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := c.replies[len(ranges)]
			ranges <- r.Header.Get("Range")
			if reply.room == 0 {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			if reply.ignoresIf {
				r.Header.Del("If-Range")
			}
			if reply.etag != "" {
				w.Header().Set("ETag", reply.etag)
			}
			http.ServeContent(&cutOff{w, reply.room}, r, "", time.Unix(1e9, 0), strings.NewReader(reply.content))
		}))
		dir := t.TempDir()
		for run := 1; run <= c.runs; run++ {
			if _, err := download(t.Context(), server.URL, filepath.Join(dir, "file")); (err == nil) != (run == c.runs) {
				t.Errorf("%s: run %d gave %v", name, run, err)
			}
		}
		server.Close()
		var asked []string
		for len(ranges) > 0 {
			asked = append(asked, <-ranges)
		}
		got, _ := os.ReadFile(filepath.Join(dir, "file"))
		if entries, _ := os.ReadDir(dir); string(got) != c.want || fmt.Sprint(asked) != c.ranges || len(entries) != 1 {
			t.Errorf("%s: got %q by the ranges %q, in the directory %v", name, got, asked, entries)
		}
	}
}
