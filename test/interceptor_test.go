package test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

// nativeWays is every way to send that interceptors wrap.
var nativeWays = func() map[string]consumer {
	ways := maps.Clone(consumers)
	ways["Do"] = func(_ *env, c *Client, req *Request) (*Response, []byte, error) {
		ctx, plain := cmp.Or(req.Context, context.Background()), *req
		plain.Context = nil
		return withBody(c.Do(ctx, &plain))
	}
	ways["OnHead"] = func(e *env, c *Client, req *Request) (*Response, []byte, error) {
		return withBody(e.outcome(c.ExecuteWith(req, Handler{OnHead: func(*Response) error { return nil }})))
	}
	ways["ExecuteAll"] = func(_ *env, c *Client, req *Request) (*Response, []byte, error) {
		result := slices.Collect(c.ExecuteAll(slices.Values([]*Request{req}), 0))[0]
		return withBody(result.Response, result.Err)
	}
	return ways
}()

func withBody(resp *Response, err error) (*Response, []byte, error) {
	if err != nil {
		return nil, nil, err
	}
	return resp, resp.Body, nil
}

func (e *env) byEachNativeWay(test func(*env, consumer)) {
	for way, consume := range nativeWays {
		e.run(way, func(e *env) { test(e, consume) })
	}
}

// observed returns cfg with an Observe hook, and where its outcomes go.
func observed(cfg Config) (Config, chan asynchttp.Outcome) {
	outcomes := make(chan asynchttp.Outcome, 8)
	cfg.Hooks.Observe = func(o asynchttp.Outcome) { outcomes <- o }
	return cfg, outcomes
}

// failsThenServes answers every other request with a 500 whose body outgrows any buffer.
func (e *env) failsThenServes() *origin {
	var requests atomic.Int32
	return e.serve(func(w http.ResponseWriter, r *http.Request) {
		content := must(io.ReadAll(r.Body))
		if requests.Add(1)%2 == 1 {
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = w.Write(patterned(3 << 20))
			return
		}
		fmt.Fprint(w, "second ", string(content))
	})
}

func TestTheCallerGetsAnInterceptorsVerdictBeforeAnyOfTheBody(t *testing.T) {
	over(t, all, func(e *env) {
		e.byEachNativeWay(func(e *env, consume consumer) {
			cfg, outcomes := observed(intercepting(func(req *Request, next func(*Request) *Future) *Future {
				return future.Then(next(req), func(r *Response) (*Response, error) { return nil, fmt.Errorf("%d: %w", r.StatusCode, errMine) })
			}))
			c := e.client(cfg)
			_, body, err := consume(e, c, &Request{URL: e.failsThenServes().URL})
			failure := e.failure(err, errMine)
			equal(e, "bytes delivered", len(body), 0)
			equal(e, "Sent, and the status", fmt.Sprint(failure.Sent, failure.Response.StatusCode), "true 500")
			equal(e, "the outcome", receive(e, outcomes).Err, err)
			equal(e, "further outcomes, requests and failures", fmt.Sprint(len(outcomes), c.Stats().Requests, c.Stats().Failures), "0 1 1")
		})
	})
}

func TestAnInterceptorMaySendAgainOnTheOnlyConnectionAndChooseEitherResponse(t *testing.T) {
	over(t, all, func(e *env) {
		for choice, want := range map[int]string{500: string(patterned(3 << 20)), 200: "second body"} {
			cfg := intercepting(func(req *Request, next func(*Request) *Future) *Future {
				return future.Chain(next(req), func(first *Response, _ error) *Future {
					return future.Then(next(req), func(second *Response) (*Response, error) {
						chosen := *map[int]*Response{500: first, 200: second}[choice]
						chosen.Header.Set("X-Chosen", "yes")
						return &chosen, nil
					})
				})
			})
			cfg.Pool = oneAtATime
			cfg, outcomes := observed(cfg)
			c, o := e.client(cfg), e.failsThenServes()
			e.byEachNativeWay(func(e *env, consume consumer) {
				file := newFile("body")
				resp, body, err := consume(e, c, &Request{Method: "PUT", URL: o.URL, BodyReader: file})
				e.check(err)
				equal(e, "body", string(body), want)
				equal(e, "head", fmt.Sprint(resp.StatusCode, resp.Header.Get("X-Chosen")), fmt.Sprint(choice, "yes"))
				equal(e, "closes", file.closes.Load(), 1)
				equal(e, "observed status", receive(e, outcomes).StatusCode, choice)
				equal(e, "further outcomes", len(outcomes), 0)
			})
		}
	})
}

func TestAnInterceptorMayReplaceTheBody(t *testing.T) {
	over(t, plain, func(e *env) {
		c := e.client(intercepting(func(req *Request, next func(*Request) *Future) *Future {
			return future.Then(next(req), func(r *Response) (*Response, error) { r.Body = []byte("mine"); return r, nil })
		}))
		o := e.serve(site)
		e.byEachNativeWay(func(e *env, consume consumer) {
			_, body, err := consume(e, c, &Request{URL: o.URL + "/bytes?n=1000000"})
			e.check(err)
			equal(e, "body", string(body), "mine")
		})
	})
}

func TestAResponseThatAnInterceptorKeepsSurvivesTheCallersRelease(t *testing.T) {
	over(t, plain, func(e *env) {
		var kept atomic.Pointer[Response]
		c := e.client(intercepting(func(req *Request, next func(*Request) *Future) *Future {
			if r := kept.Load(); r != nil && strings.HasSuffix(req.URL, "/kept") {
				return future.Resolved(r)
			}
			return future.Then(next(req), func(r *Response) (*Response, error) { kept.CompareAndSwap(nil, r); return r, nil })
		}))
		o := e.serve(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
		for range 20 {
			resp := e.get(c, o.URL+"/kept")
			equal(e, "body", string(resp.Body), "/kept")
			resp.Release()
			e.get(c, o.URL+"/else").Release()
		}

		kept.Store(nil)
		_, body, err := consumers["Open"](e, c, &Request{URL: o.URL + "/kept"})
		equal(e, "a streamed body", fmt.Sprint(string(body), err), "/kept<nil>")
		e.mentions(e.fails(c.Execute(&Request{URL: o.URL + "/kept"}), nil), "streamed to another caller")
	})
}

func TestARequestThatAnInterceptorSettlesByItselfIsObservedAndNotSent(t *testing.T) {
	over(t, plain, func(e *env) {
		e.byEachNativeWay(func(e *env, consume consumer) {
			cfg, outcomes := observed(intercepting(func(req *Request, _ func(*Request) *Future) *Future {
				equal(e, "Method and Context", fmt.Sprint(req.Method, req.Context.Value(contextKey{})), "GETctx")
				if strings.HasSuffix(req.URL, "/answer") {
					return future.Resolved(&Response{StatusCode: 203})
				}
				return future.Failed[*Response](errMine)
			}))
			c, ctx := e.client(cfg), context.WithValue(e.Context(), contextKey{}, "ctx")
			_, _, err := consume(e, c, &Request{Context: ctx, URL: "http://a.test/answer"})
			e.check(err)
			o := receive(e, outcomes)
			equal(e, "outcome", fmt.Sprint(o.Method, " ", o.URL, " ", o.StatusCode, o.Err), "GET http://a.test/answer 203 <nil>")

			_, _, err = consume(e, c, &Request{Context: ctx, URL: "http://a.test/"})
			e.failedIn(e.failure(err, errMine), asynchttp.PhasePrepare, false)
			equal(e, "outcome", receive(e, outcomes).Err, err)
			equal(e, "requests and failures", fmt.Sprint(c.Stats().Requests, c.Stats().Failures), "2 1")
		})
	})
}

func TestARequestThatAnInterceptorLeavesRunningIsBufferedAndOutlivesItsCaller(t *testing.T) {
	over(t, all, func(e *env) {
		refreshes := make(chan *Future, 1)
		c := e.client(intercepting(func(req *Request, next func(*Request) *Future) *Future {
			refreshes <- next(req)
			return future.Resolved(&Response{StatusCode: 200, Body: []byte("stale")})
		}))
		o, g := e.gate()
		e.byEachNativeWay(func(e *env, consume consumer) {
			_, body, err := consume(e, c, &Request{URL: o.URL + "/bytes?n=5"})
			equal(e, "answer", fmt.Sprint(string(body), err), "stale<nil>")
			g.pass <- struct{}{}
			equal(e, "the refreshed body", len(e.succeeds(receive(e, refreshes)).Body), 5)
		})
	})
}

func TestAStreamOutlivesTheVerdictAndStillEndsWithItsCaller(t *testing.T) {
	over(t, all, func(e *env) {
		c := e.client(intercepting(func(req *Request, next func(*Request) *Future) *Future {
			req.Context = context.Background()
			return future.Then(next(req), func(r *Response) (*Response, error) { return r, nil })
		}))
		ctx, cancel := context.WithCancel(e.Context())
		_, body, err := c.Open(&Request{Context: ctx, URL: e.serve(site).URL + "/partial"})
		e.check(err)
		defer body.Close()
		must(io.ReadFull(body, make([]byte, len("partial"))))
		cancel()
		_, err = io.ReadAll(body)
		e.failedIn(e.failure(err, context.Canceled), asynchttp.PhaseBody, true)
	})
}

func TestABodyIsClosedOnceHoweverAnInterceptorWrapsIt(t *testing.T) {
	type closing struct{ io.ReadCloser }
	over(t, plain, func(e *env) {
		for _, wrap := range []func(io.Reader) io.Reader{oneShot, func(r io.Reader) io.Reader { return closing{r.(io.ReadCloser)} }} {
			c, file := e.client(intercepting(func(req *Request, next func(*Request) *Future) *Future {
				req.BodyReader = wrap(req.BodyReader)
				return next(req)
			})), newFile("body")
			equal(e, "body", string(e.echoed(c, &Request{Method: "PUT", URL: e.serve(site).URL, BodyReader: file}).Body), "body")
			equal(e, "closes", file.closes.Load(), 1)
		}
	})
}
