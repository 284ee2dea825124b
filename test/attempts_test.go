package test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// writerFunc is a Dump that a test scripts.
type writerFunc func(text string)

func (f writerFunc) Write(p []byte) (int, error) { f(string(p)); return len(p), nil }

// watched is a Config that keeps all that the client shows of its attempts.
type watched struct {
	Config
	attempts []asynchttp.Outcome
	dump     strings.Builder
	logs     *observer.ObservedLogs
}

func watch(cfg Config) *watched {
	w := &watched{Config: cfg}
	core, logs := observer.New(zap.DebugLevel)
	w.Logger, w.logs, w.Dump = zap.New(core), logs, &w.dump
	w.Hooks.ObserveAttempt = func(o asynchttp.Outcome) { w.attempts = append(w.attempts, o) }
	return w
}

// logged returns one field of each attempt's line.
func (w *watched) logged(key string) string {
	var values []string
	for _, line := range w.logs.FilterMessage("attempt").All() {
		values = append(values, fmt.Sprint(line.ContextMap()[key]))
	}
	return strings.Join(values, ", ")
}

func TestEachAttemptIsShownInOrderWithWhyItWasMade(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		e.byEachNativeWay(func(e *env, consume consumer) {
			statuses := make(chan int, 6)
			for _, status := range []int{503, 302, 401, 401, 200} {
				statuses <- status
			}
			o := e.serve(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/next")
				w.WriteHeader(<-statuses)
			})
			w := watch(Config{Retry: quickRetries, Origins: origins{o.URL: {Token: numberedTokens()}}})
			w.Hooks.Authenticate = func(asynchttp.Challenge) (string, error) { return "Basic e30=", nil }
			w.Hooks.Observe = func(asynchttp.Outcome) { equal(e, "attempts before Observe", len(w.attempts), 5) }
			e.fetch(consume, e.client(w.Config), o.URL+"/first?key=secret")

			var seen []string
			for _, a := range w.attempts {
				e.check(a.Err)
				seen = append(seen, fmt.Sprint(strings.TrimPrefix(a.URL, o.URL), " ", a.Timing.Attempts, a.StatusCode))
			}
			equal(e, "attempts", strings.Join(seen, ", "), "/first 1 503, /first 2 302, /next 1 401, /next 2 401, /next 3 200")
			equal(e, "why", w.logged("why"), "first, retry, redirect, new token, challenge")
			equal(e, "logged statuses", w.logged("status"), "503, 302, 401, 401, 200")
			equal(e, "requests in the dump", strings.Count(w.dump.String(), "> GET "), 5)
			equal(e, "a secret is shown", strings.Contains(fmt.Sprint(w.logs.All(), w.dump.String()), "secret"), false)
		})
	})
}

func TestAResendAndAFailedConnectAreAttemptsToo(t *testing.T) {
	over(t, plain, func(e *env) {
		w := watch(Config{})
		c, url := e.client(w.Config), e.script(goesStale((*faulty.Conn).Drop)).URL
		e.get(c, url)
		e.get(c, url)
		e.endsIn(c.Execute(&Request{URL: "http://" + faulty.Refusing(e, faulty.AnyPort)}), nil)
		equal(e, "why", w.logged("why"), "first, first, dead connection, first")
		e.failedIn(e.failure(w.attempts[1].Err, nil), asynchttp.PhaseHead, true)
		e.failedIn(e.failure(w.attempts[3].Err, nil), asynchttp.PhaseConnect, false)
		equal(e, "failures in the dump", strings.Count(w.dump.String(), ": failed: "), 2)
	})
}

func TestACancelledAttemptIsShownInEveryWay(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		e.byEveryWay(func(e *env, consume consumer) {
			ctx, cancel := context.WithCancel(e.Context())
			defer cancel()
			o := e.serve(func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
			w := watch(Config{})
			c := e.client(w.Config)
			_, _, err := consume(e, c, &Request{Context: ctx, URL: o.URL})
			equal(e, "cancelled", errors.Is(err, context.Canceled), true)
			e.check(c.Shutdown(e.Context()))
			equal(e, "attempts", len(w.attempts), 1)
			e.matches(w.attempts[0].Err, context.Canceled)
			equal(e, "logged", w.logged("error"), "context canceled")
		})
	})
}

func TestTheDumpShowsTheHeadsAsTheNetworkHasThem(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serveCoded("gzip", codings[0].encode([]byte("text")))
		for secrets, want := range map[bool]string{false: "***", true: "secret"} {
			w := watch(Config{DumpSecrets: secrets, Hooks: Hooks{BeforeSend: func(out *asynchttp.Outgoing) error {
				if secrets {
					time.Sleep(moment) // the connection goes back, and it is still one attempt
				}
				out.Header.Set("X-Signature", "secret")
				return nil
			}}})
			e.succeeds(e.client(w.Config).Execute(&Request{Method: "POST", URL: o.URL + "/?key=secret", Body: []byte("body")}))
			for _, line := range []string{
				"> POST /?key=" + want + " " + e.proto(), "> Host: " + o.Addr, "> X-Signature: " + want, "> Content-Length: 4",
				"> User-Agent: asynchttp", "< " + e.proto() + " 200 OK", "< Content-Encoding: gzip",
			} {
				equal(e, "times that the dump has "+line, strings.Count(strings.ToLower(w.dump.String()), strings.ToLower(line)+"\n"), 1)
			}
			equal(e, "attempts", len(w.attempts), 1)
		}
	})
}

func TestConcurrentHeadsAreDumpedWholeAndCanBePaired(t *testing.T) {
	part := regexp.MustCompile(`^\* (#\d+) .*\n(?:(?:> .*\n)+>|(?:< .*\n)+<)\n$`)
	over(t, bothVersions, func(e *env) {
		a, b, parts := e.serve(site), e.serve(site), map[string]int{}
		c := e.client(Config{Origins: origins{a.URL: {}}, Dump: writerFunc(func(text string) { parts[part.FindStringSubmatch(text)[1]]++ })})
		var sending sync.WaitGroup
		for range 20 {
			sending.Go(func() { equal(e, "length", len(e.get(c, a.URL+"/bytes?n=300000").Body), 300000) })
			sending.Go(func() { e.get(c, b.URL) })
		}
		sending.Wait()
		equal(e, "attempts", len(parts), 40)
		for number, count := range parts {
			equal(e, "parts of "+number, count, 2)
		}
	})
}

func TestAServersTextStaysTextInTheLogAndTheDump(t *testing.T) {
	over(t, plain, func(e *env) {
		const unruly = "\u009b2J\u202e"
		w := watch(Config{DumpSecrets: true, Origins: origins{"http://a.test": {
			Transport: hookedTransport(func(context.Context) error { return errors.New("\x1b[2J\n" + unruly) }),
		}}})
		c := e.client(w.Config)
		e.get(c, e.script(faulty.Reply("HTTP/1.1 200 "+unruly+"\r\nServer: "+unruly+"\r\n"+okLength)).URL)
		e.endsIn(c.Execute(&Request{URL: "http://a.test"}), nil)
		shown := w.dump.String() + w.logged("error")
		equal(e, "raw controls", strings.ContainsAny(shown, "\x1b\u009b\u202e"), false)
		equal(e, "escaped texts", strings.Count(shown, `\u009b2J\u202e`), 4)
	})
}

func TestAPanicOrAGoexitInAWatcherIsLoggedAndFailsNothing(t *testing.T) {
	over(t, bothVersions, func(e *env) {
		o := e.serve(site)
		for _, exit := range []func(){func() { panic(errMine) }, runtime.Goexit} {
			e.byEveryWay(func(e *env, consume consumer) {
				w := watch(Config{})
				w.Dump, w.Hooks.ObserveAttempt = writerFunc(func(string) { exit() }), func(asynchttp.Outcome) { exit() }
				c := e.client(w.Config)
				_, body := e.fetch(consume, c, o.URL)
				equal(e, "method", e.sighting(body).Method, "GET")
				e.check(c.Shutdown(e.Context()))
				equal(e, "panics logged", w.logs.FilterMessage("panic in a callback").Len(), 3)
			})
		}
	})
}

func TestTheLineForEachAttemptFollowsTheLoggersLevel(t *testing.T) {
	over(t, plain, func(e *env) {
		level := zap.NewAtomicLevelAt(zap.InfoLevel)
		core, logs := observer.New(level)
		c, o := e.client(Config{Logger: zap.New(core)}), e.serve(site)
		e.get(c, o.URL)
		level.SetLevel(zap.DebugLevel)
		e.get(c, o.URL)
		equal(e, "lines", logs.Len(), 1)
	})
}
