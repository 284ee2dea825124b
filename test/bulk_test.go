package test

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

func TestExecuteAllYieldsEachResultWithItsRequestWithinTheLimit(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		var taken atomic.Int64
		requests := func(yield func(*Request) bool) {
			for more := yield(&Request{URL: "nonsense"}); more && taken.Add(1) <= 100; {
				more = yield(&Request{URL: o.URL + "/" + strconv.FormatInt(taken.Load(), 10)})
			}
		}
		seen := make(map[string]bool)
		for result := range c.ExecuteAll(requests, 5) {
			atMost(e, "requests taken and not yielded", int(taken.Load())-len(seen), 5+1)
			seen[result.Request.URL] = true
			if result.Request.URL == "nonsense" {
				e.matches(result.Err, asynchttp.ErrInvalidRequest)
				continue
			}
			e.check(result.Err)
			equal(e, "response", o.URL+e.sighting(result.Response.Body).Target, result.Request.URL)
		}
		equal(e, "results", len(seen), 101)
	})
}

func TestLeavingExecuteAllCancelsTheRest(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		requests := func(yield func(*Request) bool) {
			for more := yield(&Request{URL: o.URL}); more; {
				more = yield(&Request{URL: o.URL + "/hang"})
			}
		}
		for result := range c.ExecuteAll(requests, 4) {
			equal(e, "the first to finish", result.Request.URL, o.URL)
			break
		}
		e.settled(c)
	})
}

func TestCombinedFuturesCancelTheRequestsThatLose(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{})
		hanging := e.occupy(c, o)
		_, err := future.All(hanging, c.Execute(&Request{})).Wait(e.Context())
		e.matches(err, asynchttp.ErrInvalidRequest)
		e.endsIn(hanging, context.Canceled)

		paths := []string{"/hang", "/status?n=503", "/status?n=204"}
		hedged := future.Hedge(len(paths), moment,
			func(int) *Future {
				path := paths[0]
				paths = paths[1:]
				return c.Execute(&Request{URL: o.URL + path})
			},
			func(resp *Response) error {
				if resp.StatusCode >= http.StatusInternalServerError {
					return errMine
				}
				return nil
			})
		equal(e, "StatusCode", e.succeeds(hedged).StatusCode, 204)
		e.settled(c)
	})
}
