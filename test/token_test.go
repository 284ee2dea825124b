package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

// numberedTokens gives t1, t2 and so on.
func numberedTokens() func(context.Context) (string, time.Time, error) {
	var issued atomic.Int32
	return func(context.Context) (string, time.Time, error) {
		return fmt.Sprint("t", issued.Add(1)), time.Time{}, nil
	}
}

// refusingFirstToken is site, but for requests that bear t1.
func refusingFirstToken(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") == "Bearer t1" {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	site(w, r)
}

func TestARefusedTokenIsReplacedInEveryWayToSend(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(refusingFirstToken)
		e.byEveryWay(func(e *env, consume consumer) {
			c := e.client(Config{Pool: oneAtATime, Origins: origins{o.URL: {Token: numberedTokens()}}})
			for range 2 {
				_, body := e.fetch(consume, c, o.URL)
				equal(e, "Authorization", e.sighting(body).Header.Get("Authorization"), "Bearer t2")
			}
		})
	})
}

func TestOnlyABodyThatCanBeReplayedFollowsANewToken(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(refusingFirstToken)
		for body, status := range map[*Request]int{
			{Body: []byte("body")}: 200, {BodyReader: newFile("body")}: 200, {BodyReader: oneShot(strings.NewReader("body"))}: 401,
		} {
			c := e.client(Config{Origins: origins{o.URL: {Token: numberedTokens()}}})
			body.Method, body.URL = "POST", o.URL
			resp := e.succeeds(c.Execute(body))
			if equal(e, "status", resp.StatusCode, status); status == 200 {
				equal(e, "body", string(e.sighting(resp.Body).Body), "body")
			}
			equal(e, "the next request's token", e.echoed(c, &Request{URL: o.URL}).Header.Get("Authorization"), "Bearer t2")
		}
	})
}

func TestATokenStaysWithItsOriginThroughRedirects(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		api, other := e.serve(site), e.serve(site)
		c := e.client(Config{Origins: origins{api.URL: {Token: numberedTokens()}}})
		equal(e, "away", e.echoed(c, &Request{URL: api.URL + redirect(302, other.URL)}).Header.Get("Authorization"), "")
		equal(e, "towards", e.echoed(c, &Request{URL: other.URL + redirect(302, api.URL)}).Header.Get("Authorization"), "Bearer t1")
	})
}

func TestATokenMayComeFromItsOwnOriginOverOneConnectionDuringShutdown(t *testing.T) {
	over(t, all, func(e *env) {
		o, proceed := e.serve(site), make(chan struct{})
		var c *Client
		c = e.client(Config{Pool: oneAtATime, Origins: origins{o.URL: {Token: func(ctx context.Context) (string, time.Time, error) {
			<-proceed
			var saw sighting
			resp, err := c.Do(ctx, &Request{URL: o.URL})
			if err == nil {
				err = resp.JSON(&saw)
			}
			return "after[" + saw.Header.Get("Authorization") + "]", time.Time{}, err
		}}}})
		var futures []*Future
		for range 50 {
			futures = append(futures, c.Execute(&Request{URL: o.URL}))
		}
		equal(e, "Cancel", futures[0].Cancel(), true)
		e.failedIn(e.fails(futures[0], context.Canceled), asynchttp.PhasePrepare, false)
		equal(e, "connects while they wait", c.Stats().Connects, 0)

		shutdown := background(func() error { return c.Shutdown(e.Context()) })
		e.eventually("new requests are refused", func() bool {
			_, err := e.outcome(c.Execute(&Request{URL: "invalid"}))
			return strings.Contains(err.Error(), asynchttp.ErrClosed.Error())
		})
		close(proceed)
		for _, f := range futures[1:] {
			equal(e, "Authorization", e.sighting(e.succeeds(f).Body).Header.Get("Authorization"), "Bearer after[]")
		}
		e.check(receive(e, shutdown))
		equal(e, "requests", o.requests.Load(), 50)
	})
}

func TestAWaitForATokenEndsWithItsFetchOrItsRequest(t *testing.T) {
	over(t, plain, func(e *env) {
		e.byEveryWay(func(e *env, consume consumer) {
			ctx, cancel := context.WithCancel(e.Context())
			defer cancel()
			c := e.client(Config{Retry: quickRetries, Origins: origins{
				"http://fails.test":  {Token: func(context.Context) (string, time.Time, error) { return "", time.Time{}, errMine }},
				"http://panics.test": {Token: func(context.Context) (string, time.Time, error) { panic(errMine) }},
				"http://hangs.test": {Token: func(ctx context.Context) (string, time.Time, error) {
					cancel()
					<-ctx.Done()
					return "", time.Time{}, ctx.Err()
				}},
			}})
			for _, url := range []string{"http://fails.test", "http://panics.test"} {
				_, _, err := consume(e, c, &Request{Context: ctx, URL: url})
				e.mentions(err, "Origin.Token")
				e.failedIn(e.failure(err, errMine), asynchttp.PhasePrepare, false)
			}
			_, _, err := consume(e, c, &Request{Context: ctx, URL: "http://hangs.test"})
			equal(e, "cancelled", errors.Is(err, context.Canceled), true)
			equal(e, "Retries", c.Stats().Retries, 0)
		})
	})
}
