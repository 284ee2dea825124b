package test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

const pipelineDepth = 16

func pipelining(cfg Config) Config {
	origins := make(map[string]asynchttp.Origin)
	maps.Copy(origins, cfg.Origins)
	others := origins["*"]
	others.Pipeline = pipelineDepth
	origins["*"], cfg.Origins = others, origins
	return cfg
}

func pipelined(tr transport) bool { return tr.pipelined }

// pathReply is a response whose body is the path of req.
func pathReply(req *http.Request) string {
	return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", statusOK, len(req.URL.Path), req.URL.Path)
}

func answerPath(c *faulty.Conn) {
	req, _ := c.Request()
	c.Send(pathReply(req))
}

func answerPaths(c *faulty.Conn) {
	for {
		answerPath(c)
	}
}

// warmPipeline returns a client whose one connection has had its first reply, and
// is then served by script. Later connections answer each request with its path.
func (e *env) warmPipeline(script faulty.Script) (*Client, *faulty.Server) {
	s := e.script(func(c *faulty.Conn) {
		if c.Number == 1 {
			answerPath(c)
			script(c)
		}
		answerPaths(c)
	})
	c := e.client(Config{})
	e.get(c, s.URL)
	return c, s
}

// numbered sends n GETs, for /0, /1 and so on.
func numbered(c *Client, url string, n int) []*Future {
	futures := make([]*Future, n)
	for i := range futures {
		futures[i] = c.Execute(&Request{URL: url + "/" + strconv.Itoa(i)})
	}
	return futures
}

func (e *env) eachGetsItsOwn(futures []*Future) {
	e.Helper()
	for i, f := range futures {
		equal(e, "body", string(e.succeeds(f).Body), "/"+strconv.Itoa(i))
	}
}

func readHeads(c *faulty.Conn, n int) []*http.Request {
	heads := make([]*http.Request, n)
	for i := range heads {
		heads[i] = c.Head()
	}
	return heads
}

// staysQuiet reports whether the client sends nothing for a moment.
func staysQuiet(c *faulty.Conn) bool {
	_ = c.SetReadDeadline(time.Now().Add(moment))
	n, _ := c.Read(make([]byte, 1))
	_ = c.SetReadDeadline(time.Time{})
	return n == 0
}

func TestPipelinedRequestsGoBeforeTheirAnswersAndEachGetsItsOwn(t *testing.T) {
	over(t, pipelined, func(e *env) {
		for _, send := range []func(*faulty.Conn, string){(*faulty.Conn).Send, (*faulty.Conn).Trickle} {
			c, s := e.warmPipeline(func(c *faulty.Conn) {
				var replies strings.Builder
				for _, req := range readHeads(c, pipelineDepth) {
					replies.WriteString(pathReply(req))
				}
				send(c, replies.String())
			})
			e.eachGetsItsOwn(numbered(c, s.URL, pipelineDepth))
			equal(e, "connections", s.Accepted(), 1)
			equal(e, "resends", c.Stats().Resends, 0)
		}
	})
}

func TestAPipelineKeepsEveryKindOfResponseApart(t *testing.T) {
	over(t, pipelined, func(e *env) {
		o, c := e.serve(site), e.client(Config{Pool: PoolConfig{MaxPerRoute: 2}})
		var futures []*Future
		sizes := []int{0, 1, 3000, 70_000, 300_000}
		for i := range 200 {
			method := [...]string{"GET", "GET", "HEAD"}[i%3]
			futures = append(futures, c.Execute(&Request{Method: method, URL: o.URL + "/bytes?n=" + strconv.Itoa(sizes[i%5])}))
		}
		for i, f := range futures {
			want := patterned(sizes[i%5])
			if i%3 == 2 {
				want = nil
			}
			equal(e, "the body is its own", string(e.succeeds(f).Body) == string(want), true)
		}
	})
}

func TestNothingIsPipelinedAheadOfAConnectionsFirstReply(t *testing.T) {
	over(t, pipelined, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			first := c.Head()
			equal(e, "quiet ahead of the first reply", staysQuiet(c), true)
			c.Send(pathReply(first))
			answerPaths(c)
		})
		e.eachGetsItsOwn(numbered(e.client(Config{}), s.URL, 4*pipelineDepth))
		atMost(e, "connections", s.Accepted(), 5)
	})
}

func TestOnlySafeRequestsWithoutABodyShareAConnection(t *testing.T) {
	over(t, pipelined, func(e *env) {
		for name, req := range map[string]Request{
			"POST":            {Method: "POST"},
			"Idempotency-Key": {Method: "POST", Header: asynchttp.NewHeader("Idempotency-Key", "1")},
			"DELETE":          {Method: "DELETE"},
			"a streamed body": {BodyReader: oneShot(strings.NewReader("body"))},
			"an upgrade":      {Header: asynchttp.NewHeader("Connection", "Upgrade", "Upgrade", "other")},
		} {
			o, g := e.gate()
			c := e.client(Config{})
			warm := c.Execute(&Request{URL: o.URL})
			receive(e, g.arrived)
			g.pass <- struct{}{}
			e.succeeds(warm)

			// The server takes one request at a time from each connection.
			req.URL = o.URL
			var futures []*Future
			for _, req := range []*Request{{URL: o.URL}, &req, {URL: o.URL}} {
				futures = append(futures, c.Execute(req))
			}
			receive(e, g.arrived)
			receive(e, g.arrived)
			close(g.pass)
			peers := make([]string, len(futures))
			for i, f := range futures {
				peers[i] = e.sighting(e.succeeds(f).Body).Peer
			}
			equal(e, name+": it has its own connection", peers[1] != peers[0], true)
			equal(e, name+": the GETs share theirs", peers[2], peers[0])
		}
	})
}

func TestWhatAClosingConnectionLeavesUnansweredIsSentAgain(t *testing.T) {
	over(t, pipelined, func(e *env) {
		for name, end := range map[string]func(*faulty.Conn, *http.Request){
			"announced": func(c *faulty.Conn, req *http.Request) {
				c.Send(strings.Replace(pathReply(req), statusOK, statusOK+"Connection: close\r\n", 1))
				c.Hang()
			},
			"closed": func(c *faulty.Conn, _ *http.Request) { c.Close() },
			"reset":  func(c *faulty.Conn, _ *http.Request) { c.Reset() },
		} {
			e.run(name, func(e *env) {
				c, s := e.warmPipeline(func(c *faulty.Conn) {
					heads := readHeads(c, pipelineDepth)
					c.Send(pathReply(heads[0]))
					end(c, heads[1])
				})
				e.eachGetsItsOwn(numbered(c, s.URL, pipelineDepth))
				atMost(e, "connections", s.Accepted(), 4)
			})
		}
	})
}

// The resend after a dead connection is the only one, so it must not risk another pipeline.
func TestARequestSurvivesAServerThatClosesEveryConnectionUnannounced(t *testing.T) {
	over(t, pipelined, func(e *env) {
		s := e.script(func(c *faulty.Conn) {
			answerPath(c)
			if c.Number == 1 {
				c.Head()
			}
			c.Head()
			c.Close()
		})
		c := e.client(Config{Pool: asynchttp.PoolConfig{MaxPerRoute: 1}})
		e.get(c, s.URL)
		e.eachGetsItsOwn(numbered(c, s.URL, 2))
	})
}

func TestAServerThatKeepsDroppingPipelinedRequestsGetsOneAtATime(t *testing.T) {
	over(t, pipelined, func(e *env) {
		var drops atomic.Int32
		s := e.script(func(c *faulty.Conn) {
			for {
				req := c.Head()
				alone := staysQuiet(c)
				c.Send(pathReply(req))
				if !alone {
					drops.Add(1)
					_ = c.Conn.(interface{ CloseWrite() error }).CloseWrite()
					c.Drain() // closing with bytes unread could lose the reply
					return
				}
			}
		})
		c := e.client(Config{})
		e.eachGetsItsOwn(numbered(c, s.URL, pipelineDepth))
		e.eachGetsItsOwn(numbered(c, s.URL, pipelineDepth))
		learnt := drops.Load()
		equal(e, "it tried to pipeline", learnt > 0, true)
		e.eachGetsItsOwn(numbered(c, s.URL, pipelineDepth))
		equal(e, "drops", drops.Load(), learnt)
	})
}

func TestACancelOrATimeoutInAPipelineFailsOnlyItsOwnRequest(t *testing.T) {
	const size = 5
	over(t, pipelined, func(e *env) {
		for victim := range size {
			for _, want := range []error{context.Canceled, asynchttp.ErrTotalTimeout, asynchttp.ErrAttemptTimeout} {
				arrived, resume := make(chan struct{}), make(chan struct{})
				c, s := e.warmPipeline(func(c *faulty.Conn) {
					heads := readHeads(c, victim+1)
					close(arrived)
					c.Await(resume)
					for _, req := range heads {
						c.Send(pathReply(req))
					}
				})
				futures := make([]*Future, size)
				for i := range futures {
					req := &Request{URL: s.URL + "/" + strconv.Itoa(i)}
					if i == victim {
						req.Timeouts = map[error]Timeouts{asynchttp.ErrTotalTimeout: {Total: moment}, asynchttp.ErrAttemptTimeout: {Attempt: moment}}[want]
					}
					futures[i] = c.Execute(req)
				}
				if want == context.Canceled { //nolint:errorlint // the table's own value
					receive(e, arrived)
					futures[victim].Cancel()
				}
				e.endsIn(futures[victim], want)
				close(resume)
				for i, f := range futures {
					if i != victim {
						equal(e, "body", string(e.succeeds(f).Body), "/"+strconv.Itoa(i))
					}
				}
				c.CloseIdleConnections()
			}
		}
	})
}

func TestTimeSpentBehindAHungRequestFailsNoOther(t *testing.T) {
	over(t, pipelined, func(e *env) {
		for _, timeouts := range []Timeouts{{Head: moment}, {}} {
			c, s := e.warmPipeline((*faulty.Conn).Hang)
			hung := c.Execute(&Request{URL: s.URL, Timeouts: timeouts})
			e.eachGetsItsOwn(numbered(c, s.URL, 3))
			hung.Cancel()
		}
	})
}

func TestAReaderThatStopsDoesNotHoldThePipelineForEver(t *testing.T) {
	over(t, pipelined, func(e *env) {
		const size = 16 << 20
		o, c := e.serve(site), e.client(Config{})
		e.get(c, o.URL)
		_, body, err := c.Open(&Request{URL: o.URL + "/bytes?n=" + strconv.Itoa(size)})
		e.check(err)
		defer body.Close()
		for _, f := range numbered(c, o.URL, 3) {
			e.succeeds(f)
		}
		equal(e, "bytes of the slow body", must(io.Copy(io.Discard, body)), size)
	})
}

func TestAForgottenRequestNeverGetsALaterOnesAnswer(t *testing.T) {
	over(t, pipelined, func(e *env) {
		c, s := e.warmPipeline(func(c *faulty.Conn) { c.Send(pathReply(readHeads(c, 2)[0])) })
		futures := numbered(c, s.URL, 2)
		e.succeeds(futures[0])
		later := c.Execute(&Request{URL: s.URL + "/later"})
		e.eachGetsItsOwn(futures)
		equal(e, "body", string(e.succeeds(later).Body), "/later")
	})
}

func TestPipelineIsCheckedByNew(t *testing.T) {
	over(t, plain, func(e *env) {
		for _, depth := range []int{-1, 5000} {
			_, err := asynchttp.New(Config{Origins: map[string]asynchttp.Origin{"*": {Pipeline: depth}}})
			e.mentions(err, "Pipeline")
		}
	})
}
