package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

func newTracker(t *testing.T) *API {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/repos/{owner}/{name}/issues", func(w http.ResponseWriter, r *http.Request) {
		page := r.URL.Query().Get("page")
		switch {
		case r.PathValue("name") == "loop":
			w.Header().Set("Link", `<?page=1>; rel=next`)
		case r.PathValue("name") != "a/b" || r.URL.Query().Get("state") != "open":
			http.NotFound(w, r)
			return
		case page == "":
			w.Header().Set("Link", `<?page=9>; title="a, b; rel=next"; rel="last", </v1/repos/me/a%2Fb/issues?state=open&page=2&x=,>; rel="next"`)
		case page == "2":
			w.Header().Add("Link", `<?page=1>; rel="prev"`)
			w.Header().Add("Link", `<http://`+r.Host+r.URL.EscapedPath()+`?state=open&page=3>; REL="last next"`)
		}
		fmt.Fprintf(w, `[{"number":1%s},{"number":2%[1]s}]`, page)
	})
	mux.HandleFunc("POST /v1/repos/me/app/issues", func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, strings.Replace(string(sent), "{", `{"number":7,`, 1))
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" || r.Header.Get("Accept") != "application/json" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	api, err := NewAPI(server.URL+"/v1", func(context.Context) (string, time.Time, error) { return "secret", time.Time{}, nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { api.Close() })
	return api
}

func numbers(t *testing.T, api *API, name string) (found []int, err error) {
	for issue, err := range api.Issues(t.Context(), Repo{"me", name}, "open") {
		if err != nil {
			return found, err
		}
		found = append(found, issue.Number)
	}
	return found, nil
}

func TestIssuesFollowsEachFormOfLinkToTheLastPage(t *testing.T) {
	if found, err := numbers(t, newTracker(t), "a/b"); fmt.Sprint(found) != "[1 2 12 22 13 23]" || err != nil {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestARefusalOrALoopEndsTheIssues(t *testing.T) {
	api := newTracker(t)
	_, err := numbers(t, api, "missing")
	if refusal, ok := errors.AsType[*asynchttp.StatusError](err); !ok || refusal.StatusCode != http.StatusNotFound {
		t.Errorf("a missing repository gave %v", err)
	}
	if found, err := numbers(t, api, "loop"); len(found) != 4 || err == nil {
		t.Errorf("a loop gave %v, %v", found, err)
	}
}

func TestCreateIssueReturnsWhatTheTrackerMade(t *testing.T) {
	if issue, err := newTracker(t).CreateIssue(t.Context(), Repo{"me", "app"}, "It leaks"); issue != (Issue{7, "It leaks"}) || err != nil {
		t.Errorf("got %v, %v", issue, err)
	}
}
