package exchange

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynchttp/asynchttp/internal/fault"
)

const (
	cachedURL = "http://a.test/doc"
	control   = "Cache-Control"
)

// onCache runs test on both layers of a cache with the retries between them, and
// then checks that no fetch has left anything behind.
func onCache(t *testing.T, test func(*rig)) {
	t.Helper()
	c := NewCache(1<<20, false)
	onLayer(t, func(next Sender) Sender { return Chain([]Layer{c.StaleIfError(), Retries, c.Layer(false)}, next) }, func(r *rig) {
		test(r)
		expect(r, "sends that the test did not expect", r.waiting(), 0)
		r.group.Close(func() {})
		r.Helper()
		if err := r.group.Drain(context.Background()); err != nil {
			r.Fatal(err)
		}
		expect(r, "fetches under way", len(c.underWay), 0)
		expect(r, "refreshes under way", len(c.refreshing), 0)
		expect(r, "bytes set aside", c.filling, 0)
	})
}

// fill has the cache fetch cachedURL.
func fill(r *rig, content string, header ...string) {
	r.Helper()
	o := r.get(cachedURL)
	r.next().reply(200, content, header...)
	o.is(200, content)
	expect(r, "Cached", o.head.Cached, false)
}

func hit(r *rig, o *outcome, content string) {
	r.Helper()
	o.is(200, content)
	expect(r, "Cached", o.head.Cached, true)
}

func TestAStaleResponseIsRevalidatedAndFreshAgain(t *testing.T) {
	onCache(t, func(r *rig) {
		fill(r, "one", control, "max-age=10", "ETag", `"1"`)
		time.Sleep(9 * time.Second)
		o := r.get(cachedURL)
		hit(r, o, "one")
		expect(r, "Age", o.head.Header.Get("Age"), "9")

		time.Sleep(time.Second)
		first, second := r.get(cachedURL), r.get(cachedURL)
		s := r.next()
		expect(r, "If-None-Match", s.req.Header.Get("If-None-Match"), `"1"`)
		s.reply(304, "", "Set-Cookie", "a=b", control, "max-age=10, public")
		hit(r, first, "one")
		hit(r, second, "one")
		expect(r, "the first caller's cookie", first.head.Header.Get("Set-Cookie"), "a=b")
		expect(r, "the second's", second.head.Header.Get("Set-Cookie"), "")
	})
}

func TestA304AboutAnotherVersionIsAskedAgainWithoutConditions(t *testing.T) {
	onCache(t, func(r *rig) {
		fill(r, "one", "ETag", `"1"`)
		o := r.get(cachedURL)
		r.next().reply(304, "", "ETag", `"2"`)
		s := r.next()
		expect(r, "If-None-Match", s.req.Header.Get("If-None-Match"), "")
		s.reply(200, "two")
		o.is(200, "two")
	})
}

func TestSomeRequestsPassTheCacheBy(t *testing.T) {
	onCache(t, func(r *rig) {
		r.get(cachedURL, control, "only-if-cached").is(504, "")
		fill(r, "one", control, "max-age=10, public")
		for _, header := range [][]string{{"Range", "bytes=0-1"}, {"If-None-Match", `"1"`}, {control, "no-store"}} {
			o := r.get(cachedURL, header...)
			r.next().reply(200, "own", control, "max-age=10, public")
			o.is(200, "own")
		}
		hit(r, r.get(cachedURL, control, "only-if-cached"), "one")
	})
}

func TestAChangeInvalidatesWhatIsStoredAndWhatIsOnItsWay(t *testing.T) {
	onCache(t, func(r *rig) {
		post := func(url string) *fakeSend {
			r.send(url, func(req *Request) { req.Method = "POST" })
			return r.next()
		}
		fill(r, "one", control, "max-age=10")
		post(cachedURL).reply(403, "")
		post("http://b.test/").reply(201, "", "Location", cachedURL)
		hit(r, r.get(cachedURL), "one")
		post("http://a.test/new").reply(201, "", "Content-Location", "/doc")
		fill(r, "two", control, "max-age=10")
		post(cachedURL).reply(204, "")

		early := r.get(cachedURL)
		s := r.next()
		post(cachedURL).reply(204, "")
		late := r.get(cachedURL)
		s.reply(200, "old", control, "max-age=10")
		early.is(200, "old")
		r.next().reply(200, "new")
		late.is(200, "new")
		fill(r, "newer")
	})
}

func TestABodyThatMayBeCutOffIsNotStored(t *testing.T) {
	onCache(t, func(r *rig) {
		for _, c := range []struct {
			length int64
			err    error
		}{{9, errTest}, {9, nil}, {-1, nil}} {
			r.get(cachedURL)
			s := r.next()
			s.head(200, c.length, control, "max-age=10")
			s.data("cut")
			s.end(Result{Err: c.err})
		}
		fill(r, "whole")
	})
}

func TestConcurrentMissesShareAFetchThatOutlivesItsFirstCaller(t *testing.T) {
	for _, afterHead := range []bool{false, true} {
		onCache(t, func(r *rig) {
			first, second, third := r.get(cachedURL), r.get(cachedURL), r.get(cachedURL)
			s := r.next()
			if afterHead {
				s.head(200, 3, control, "max-age=10")
			}
			for _, o := range []*outcome{first, second} {
				o.x.Abort(errTest)
				o.fails(errTest)
			}
			if !afterHead {
				s.head(200, 3, control, "max-age=10")
			}
			s.data("one")
			s.end(Result{})
			hit(r, third, "one")
			expect(r, "Sent", first.x.Sent(), true)
		})
	}
}

func TestAFetchStopsWhenItsLastCallerHasLeft(t *testing.T) {
	onCache(t, func(r *rig) {
		first, second := r.get(cachedURL), r.get(cachedURL)
		s := r.next()
		for _, o := range []*outcome{first, second} {
			expect(r, "ended", s.ended, false)
			o.x.Abort(errTest)
			o.fails(errTest)
		}
		expect(r, "ended", s.ended, true)
	})
}

func TestASharedFetchThatIsLostIsResentOnceForAll(t *testing.T) {
	onCache(t, func(r *rig) {
		outcomes := []*outcome{r.get(cachedURL), r.get(cachedURL), r.get(cachedURL)}
		r.next().end(Result{Err: errTest, loss: loss{staleConn, true}})
		r.next().reply(200, "one", control, "max-age=10")
		for _, o := range outcomes {
			o.is(200, "one")
		}
	})
}

func TestWaitersSendTheirOwnRequestsWhereAFetchCannotServeThem(t *testing.T) {
	chunked := []string{control, "max-age=10", "Transfer-Encoding", "chunked"}
	for name, fate := range map[string]func(*fakeSend){
		"failure":    func(s *fakeSend) { s.end(Result{Err: errTest}) },
		"private":    func(s *fakeSend) { s.head(200, 9, control, "private, max-age=10") },
		"too large":  func(s *fakeSend) { s.head(200, 1<<19+1, control, "max-age=10") },
		"events":     func(s *fakeSend) { s.head(200, -1, append(chunked, "Content-Type", "text/event-stream")...) },
		"overflow":   func(s *fakeSend) { s.head(200, -1, chunked...); s.data(strings.Repeat("x", 1<<19+1)) },
		"slow body":  func(s *fakeSend) { s.head(200, -1, chunked...); time.Sleep(streamPatience) },
		"no answers": func(*fakeSend) { time.Sleep(sharePatience) },
	} {
		t.Run(name, func(t *testing.T) {
			onCache(t, func(r *rig) {
				r.get(cachedURL)
				waiters := []*outcome{r.get(cachedURL), r.get(cachedURL)}
				fate(r.next())
				expect(r, "own requests", r.waiting(), 2)
				r.next().reply(200, "own")
				r.next().reply(200, "own")
				for _, o := range waiters {
					o.is(200, "own")
				}
			})
		})
	}
}

func TestRequestsForWhatWasNotStoredLastTimeDoNotWaitForEachOther(t *testing.T) {
	onCache(t, func(r *rig) {
		fill(r, "one")
		r.get(cachedURL)
		r.get(cachedURL)
		r.next()
		r.next()
	})
}

func TestARequestWaitsOnlyForAFetchWithItsOwnTimeouts(t *testing.T) {
	onCache(t, func(r *rig) {
		r.get(cachedURL)
		r.next()
		r.send(cachedURL, func(req *Request) { req.Timeouts = &Timeouts{Total: time.Hour} })
		r.send(cachedURL, func(req *Request) { req.Timeouts = &Timeouts{Head: time.Second} })
		expect(r, "Timeouts.Head", r.next().req.Timeouts.Head, time.Second)
	})
}

func TestAWaiterNeverGetsAnotherVariant(t *testing.T) {
	onCache(t, func(r *rig) {
		r.get(cachedURL, "Accept", "a")
		waiters := []*outcome{r.get(cachedURL, "Accept", "b"), r.get(cachedURL, "Accept", "b")}
		for range 2 {
			s := r.next()
			s.reply(200, s.req.Header.Get("Accept"), control, "max-age=10", "Vary", "Accept")
		}
		for _, o := range waiters {
			o.is(200, "b")
		}
	})
}

func TestAPausedCallerHoldsUpOnlyAFetchThatIsItsAlone(t *testing.T) {
	onCache(t, func(r *rig) {
		first := r.get(cachedURL)
		first.pause.Store(true)
		s := r.next()
		s.head(200, 6, control, "max-age=10")
		s.data("one")
		expect(r, "body so far", string(first.body), "one")
		expect(r, "paused", s.paused(), true)
		r.get(cachedURL)
		expect(r, "wakes", s.wakes.Load(), 1)
		expect(r, "paused with a waiter", s.paused(), false)
	})
}

func TestAHitKeepsToItsReceiversPaceAndCanBeAborted(t *testing.T) {
	onCache(t, func(r *rig) {
		content := strings.Repeat("x", 3*replayPiece)
		fill(r, content, control, "max-age=10")
		pausedGet := func() *outcome {
			x := r.group.New(context.Background())
			x.Request.Method, x.Request.Policy = "GET", &r.policy
			expect(r, "SetURL", x.Request.SetURL(cachedURL), nil)
			expect(r, "Start", x.Start(Watched, 0), nil)
			o := &outcome{rig: r, x: x}
			o.pause.Store(true)
			r.sender.Send(&x.Request, o)
			o.head.Control.Wake()
			synctest.Wait()
			expect(r, "bytes while paused", len(o.body), replayPiece)
			return o
		}
		resumed, aborted := pausedGet(), pausedGet()
		resumed.pause.Store(false)
		resumed.head.Control.Wake()
		hit(r, resumed, content)
		aborted.x.Abort(errTest)
		aborted.fails(errTest)
	})
}

func TestStaleWhileRevalidateAnswersAtOnceAndRefreshesOnce(t *testing.T) {
	onCache(t, func(r *rig) {
		fill(r, "one", control, "max-age=1, stale-while-revalidate=100")
		time.Sleep(2 * time.Second)
		hit(r, r.get(cachedURL), "one")
		r.next()
		time.Sleep(refreshTimeout)
		synctest.Wait()
		for range 3 {
			hit(r, r.get(cachedURL), "one")
		}
		r.next().reply(200, "two", control, "max-age=10")
		hit(r, r.get(cachedURL), "two")
	})
}

func TestStaleIfErrorComesOnlyAfterResendsAndRetries(t *testing.T) {
	onCache(t, func(r *rig) {
		r.policy.Retry = RetryPolicy{MaxAttempts: 2}
		stale := []string{control, "max-age=0, stale-if-error=100"}
		fill(r, "one", stale...)
		o := r.get(cachedURL)
		r.next().end(Result{Err: errTest, loss: loss{staleConn, true}})
		r.next().reply(503, "")
		r.next().reply(200, "two", stale...)
		o.is(200, "two")

		o = r.get(cachedURL)
		r.next().reply(503, "down")
		r.next().reply(503, "down")
		hit(r, o, "two")

		o = r.get(cachedURL)
		r.next().Abort(errTest)
		hit(r, o, "two")

		o = r.get(cachedURL)
		r.next()
		o.x.Abort(errTest)
		o.fails(errTest)
		expect(r, "status of a cancelled request", o.head.Status, 0)

		time.Sleep(101 * time.Second)
		o = r.get(cachedURL)
		r.next().reply(500, "down")
		o.is(500, "down")
	})
}

func TestTimeInAQueueDoesNotAgeAResponse(t *testing.T) {
	c := NewCache(1<<20, false)
	layers := []Layer{c.Layer(false), Rate(1.0/60, 1, Timeouts{}, new(RateQueue))}
	onLayer(t, func(next Sender) Sender { return Chain(layers, next) }, func(r *rig) {
		r.answerWith(200)
		o := r.get(cachedURL)
		time.Sleep(time.Minute + time.Second)
		r.next().reply(200, "one", control, "max-age=10")
		o.is(200, "one")
		o = r.get(cachedURL)
		hit(r, o, "one")
		expect(r, "Age", o.head.Header.Get("Age"), "1")
	})
}

func TestOnlyChunksShowTheEndOfABodyOfUnknownLength(t *testing.T) {
	for coding, stored := range map[string]bool{"Chunked": true, "identity, chunked": true, "identity": false} {
		onCache(t, func(r *rig) {
			r.get(cachedURL)
			s := r.next()
			s.head(200, -1, control, "max-age=10", "Transfer-Encoding", coding)
			s.data("one")
			s.end(Result{})
			o := r.get(cachedURL, control, "only-if-cached")
			expect(r, coding+" is stored", o.head.Cached, stored)
		})
	}
}

func TestABreakerHearsOfASharedFetchWhoseCallersTimeOut(t *testing.T) {
	for reason, want := range map[error]string{fault.ErrTotalTimeout: CircuitOpen, context.Canceled: CircuitClosed} {
		breakers := NewBreakers(BreakerPolicy{Failures: 1, Cooldown: time.Minute})
		layers := []Layer{NewCache(1<<20, false).Layer(false), breakers.Layer()}
		onLayer(t, func(next Sender) Sender { return Chain(layers, next) }, func(r *rig) {
			outcomes := []*outcome{r.get(cachedURL), r.get(cachedURL)}
			origin := r.next().req.URL.Origin
			time.Sleep(time.Second)
			for _, o := range outcomes {
				o.x.Abort(reason)
				o.fails(reason)
			}
			expect(r, "the circuit after "+reason.Error(), breakers.States()[origin], want)
		})
	}
}

func TestARefreshWithASlowBodyIsStillTheOnlyOne(t *testing.T) {
	onCache(t, func(r *rig) {
		fill(r, "one", control, "max-age=1, stale-while-revalidate=100")
		time.Sleep(2 * time.Second)
		hit(r, r.get(cachedURL), "one")
		r.next().head(200, -1, control, "max-age=10", "Transfer-Encoding", "chunked")
		time.Sleep(2 * streamPatience)
		hit(r, r.get(cachedURL), "one")
	})
}
