package main

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp"
)

// API is a client of the issue tracker. An answer other than a 2xx is an
// *asynchttp.StatusError.
type API struct{ client *asynchttp.Client }

// Repo names a repository.
type Repo struct{ Owner, Name string }

// Issue is what the tracker has on one issue.
type Issue struct {
	Number int    `json:"number,omitempty"`
	Title  string `json:"title"`
}

// NewAPI returns a client of the tracker at baseURL. No other server sees the token.
func NewAPI(baseURL string, token func(context.Context) (string, time.Time, error)) (*API, error) {
	base, err := url.Parse(baseURL)
	if err != nil {
		return nil, err
	}
	client, err := asynchttp.New(asynchttp.Config{
		BaseURL:  baseURL,
		Timeouts: asynchttp.Timeouts{Total: time.Minute},
		Retry:    asynchttp.RetryPolicy{MaxAttempts: 3},
		Origins: map[string]asynchttp.Origin{
			base.Scheme + "://" + base.Host: {Header: asynchttp.NewHeader("Accept", "application/json"), Token: token},
		},
	})
	if err != nil {
		return nil, err
	}
	return &API{client}, nil
}

// Close releases the connections.
func (a *API) Close() error { return a.client.Close() }

// Issues yields the issues in that state. It fetches each page when it is needed.
func (a *API) Issues(ctx context.Context, repo Repo, state string) iter.Seq2[Issue, error] {
	first := asynchttp.Request{URL: repo.issuesPath()}
	first.SetQuery(url.Values{"state": {state}})
	return paged[Issue](ctx, a.client, first)
}

// CreateIssue files an issue, and returns it with its number.
func (a *API) CreateIssue(ctx context.Context, repo Repo, title string) (Issue, error) {
	req := &asynchttp.Request{Method: "POST", URL: repo.issuesPath()}
	if err := req.SetJSON(Issue{Title: title}); err != nil {
		return Issue{}, err
	}
	issue, _, err := call[Issue](ctx, a.client, req)
	return issue, err
}

func (r Repo) issuesPath() string {
	return "repos/" + url.PathEscape(r.Owner) + "/" + url.PathEscape(r.Name) + "/issues"
}

func call[T any](ctx context.Context, client *asynchttp.Client, req *asynchttp.Request) (value T, resp *asynchttp.Response, err error) {
	if resp, err = client.Do(ctx, req); err == nil {
		err = resp.JSON(&value)
	}
	return value, resp, err
}

// paged yields the items of each page. An error ends the sequence.
func paged[T any](ctx context.Context, client *asynchttp.Client, first asynchttp.Request) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		seen := map[string]bool{}
		for req := first; req.URL != ""; {
			items, resp, err := call[[]T](ctx, client, &req)
			if err == nil && seen[resp.URL] {
				err = errors.New("the pages form a loop")
			}
			if err == nil {
				seen[resp.URL] = true
				req.URL, err = nextPage(resp)
			}
			if err != nil {
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// These follow RFC 8288: <target>; name=value; name="value", <target>; ...
var (
	link      = regexp.MustCompile(`<([^>]*)>((?:"(?:\\.|[^"\\])*"|[^",])*)`)
	parameter = regexp.MustCompile(`;\s*([^=;\s]+)\s*=\s*("(?:\\.|[^"\\])*"|[^;\s]*)`)
)

// nextPage returns the URL of the page after resp, or "".
func nextPage(resp *asynchttp.Response) (string, error) {
	for _, l := range link.FindAllStringSubmatch(strings.Join(resp.Header.Values("Link"), ","), -1) {
		for _, p := range parameter.FindAllStringSubmatch(strings.ToLower(l[2]), -1) {
			if p[1] == "rel" && slices.Contains(strings.Fields(strings.Trim(p[2], `"`)), "next") {
				return resolve(resp.URL, l[1])
			}
		}
	}
	return "", nil
}

// resolve reads a link against its page, where BaseURL would put it under the base.
func resolve(page, target string) (string, error) {
	u, err := url.Parse(page)
	if err == nil {
		u, err = u.Parse(target)
	}
	if err != nil {
		return "", err
	}
	return u.String(), nil
}
