package peers

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/peers/internal/server"
)

type nginx struct {
	site
	*server.Group
}

// startNginx serves its directory, and at /id the query's id, which it also logs.
func startNginx(t *testing.T, d dialect, directives string) nginx {
	t.Helper()
	g, trust := newGroup(t)
	addr, options := server.FreeAddr(), ""
	if d.tls {
		options += " ssl"
	}
	if d.proto == http2 {
		options += " http2"
	}
	_, err := g.Nginx(addr, fmt.Sprintf(`
		log_format id $arg_id;
		server {
			listen %s%s;
			location = /id { access_log ids.log id; return 200 $arg_id; }
			%s
		}`, addr, options, directives))
	check(t, err)
	return nginx{d.site(addr, trust), g}
}

// numbered returns request i to /id, and the body of its reply. Odd ones are POSTs.
func (n nginx) numbered(i int) (asynchttp.Request, []byte) {
	id := strconv.Itoa(i)
	req := asynchttp.Request{URL: n.url + "/id?id=" + id}
	if i%2 == 1 {
		req.Method, req.Body = http.MethodPost, []byte("order "+id)
	}
	return req, []byte(id)
}

// checkNoPostRepeated reads nginx's own record of the numbered requests.
func (n nginx) checkNoPostRepeated(t *testing.T) {
	t.Helper()
	text, err := os.ReadFile(n.Path("ids.log"))
	check(t, err)
	posts := map[int]int{}
	for line := range strings.FieldsSeq(string(text)) {
		if id, _ := strconv.Atoi(line); id%2 == 1 {
			if posts[id]++; posts[id] > 1 {
				t.Errorf("nginx executed POST %d again", id)
			}
		}
	}
	if len(posts) == 0 {
		t.Error("nginx logged no POST")
	}
}

func TestNginxServesFilesOnOneConnection(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		n := startNginx(t, d, `location = /text { gzip on; gzip_types *; } location = /moved { return 301 /file; }`)
		file, text := noise(5<<20+1), bytes.Repeat([]byte("a line that repeats\n"), 50_000)
		check(t, errors.Join(n.Write("file", file), n.Write("text", text), n.Write("empty", nil)))
		c, url := newClient(t, n.config), n.url+"/file"

		whole := get(t, c, url)
		equal(t, "Proto", whole.Proto, d.proto)
		sameBytes(t, "buffered", whole.Body, file)

		_, body, err := c.Open(&asynchttp.Request{URL: url})
		check(t, err)
		streamed, err := io.ReadAll(body)
		check(t, errors.Join(err, body.Close()))
		sameBytes(t, "streamed", streamed, file)

		head := expect(t, c, http.StatusOK, asynchttp.Request{Method: http.MethodHead, URL: url})
		equal(t, "HEAD's Content-Length", head.Header.Get("Content-Length"), strconv.Itoa(len(file)))
		sameBytes(t, "HEAD", head.Body, nil)

		part := expect(t, c, http.StatusPartialContent, asynchttp.Request{URL: url, Header: asynchttp.NewHeader("Range", "bytes=100-199")})
		sameBytes(t, "range", part.Body, file[100:200])

		expect(t, c, http.StatusNotModified, asynchttp.Request{URL: url, Header: asynchttp.NewHeader("If-None-Match", whole.Header.Get("ETag"))})
		expect(t, c, http.StatusNotFound, asynchttp.Request{URL: n.url + "/missing"})
		sameBytes(t, "empty", get(t, c, n.url+"/empty").Body, nil)
		equal(t, "URL after a redirect", get(t, c, n.url+"/moved").URL, url)

		decoded := get(t, c, n.url+"/text")
		sameBytes(t, "gzip", decoded.Body, text)
		equal(t, "that it came compressed", decoded.Received < int64(len(text)/10), true)

		equal(t, "Connects", c.Stats().Connects, 1)
	})
}

func TestNginxStoresUploadsIntact(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		n := startNginx(t, d, `dav_methods PUT; client_max_body_size 0;`)
		c, file := newClient(t, n.config), noise(3<<20+1)
		for name, req := range map[string]asynchttp.Request{
			"bytes":    {Body: file},
			"sized":    {BodyReader: oneWay(file), ContentLength: int64(len(file))},
			"unsized":  {BodyReader: oneWay(file)},
			"expected": {Body: file, Header: asynchttp.NewHeader("Expect", "100-continue")},
		} {
			req.Method, req.URL = http.MethodPut, n.url+"/"+name
			expect(t, c, http.StatusCreated, req)
			stored, err := os.ReadFile(n.Path(name))
			check(t, err)
			sameBytes(t, name, stored, file)
		}
	})
}

func TestNginxRefusalArrivesDuringAnUpload(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		n := startNginx(t, d, `client_max_body_size 1k;`)
		c, file := newClient(t, n.config), noise(16<<20)
		for i := range 10 {
			req := asynchttp.Request{Method: http.MethodPost, URL: n.url + "/id", Body: file}
			if i%2 == 1 {
				req.Header.Set("Expect", "100-continue")
			}
			expect(t, c, http.StatusRequestEntityTooLarge, req)
			next, want := n.numbered(i)
			check(t, answers(c, next, want))
		}
	})
}

func TestNoRequestFailsWhileNginxRetiresConnections(t *testing.T) {
	const requests, perConnection = 10_000, 100
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, inFlight := range []int{16, 300} {
			t.Run(fmt.Sprint(inFlight, " in flight"), func(t *testing.T) {
				n := startNginx(t, d, fmt.Sprintf("keepalive_requests %d;", perConnection))
				c := newClient(t, n.config)
				concurrently(t, requests, inFlight, func(i int) error {
					req, want := n.numbered(i)
					return answers(c, req, want)
				})
				n.checkNoPostRepeated(t)
				if connects := c.Stats().Connects; connects < requests/perConnection {
					t.Errorf("%d connections cannot have been retired so often", connects)
				}
			})
		}
	})
}

func TestNoPipelinedRequestFailsWhileNginxRetiresConnections(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, perConnection := range []int{1, 5, 100} {
			t.Run(fmt.Sprint(perConnection, " on a connection"), func(t *testing.T) {
				n := startNginx(t, d, fmt.Sprintf("keepalive_requests %d;", perConnection))
				n.config.Origins = map[string]asynchttp.Origin{n.url: {Pipeline: 16}}
				c := newClient(t, n.config)
				requests := 200 + 50*perConnection
				concurrently(t, requests, 64, func(i int) error {
					id := 2 * i
					if i%20 == 0 {
						id++ // a POST
					}
					req, want := n.numbered(id)
					return answers(c, req, want)
				})
				n.checkNoPostRepeated(t)
				if resends := c.Stats().Resends; d.proto != http2 && (resends == 0 || resends > uint64(requests)) {
					t.Errorf("%d resends for %d requests", resends, requests)
				}
			})
		}
	})
}

// Most requests are turned away by GOAWAY again and again, each time to the back of the queue.
func TestNoRequestFailsWhenFarMoreWaitThanAConnectionServes(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		n := startNginx(t, d, "keepalive_requests 10;")
		n.config.Pool.MaxPerRoute = 2
		c := newClient(t, n.config)
		concurrently(t, 2000, 500, func(i int) error {
			req, want := n.numbered(i)
			return answers(c, req, want)
		})
		n.checkNoPostRepeated(t)
	})
}

// Each caller comes back at about the moment when nginx closes its connection.
func TestNginxClosingIdleConnectionsLosesNoGetAndRepeatsNoPost(t *testing.T) {
	const callers, turns = 8, 84
	eachDialect(t, func(t *testing.T, d dialect) {
		n := startNginx(t, d, `keepalive_timeout 5ms;`)
		var clients [callers]*asynchttp.Client
		for i := range clients {
			clients[i] = newClient(t, n.config)
		}
		concurrently(t, callers, callers, func(caller int) error {
			c := clients[caller]
			for turn := range turns {
				time.Sleep(4*time.Millisecond + time.Duration(turn%21)*100*time.Microsecond)
				req, want := n.numbered(caller*turns + turn)
				err := answers(c, req, want)
				// Nobody can tell whether a POST was read before the close.
				if e, ok := errors.AsType[*asynchttp.Error](err); ok && e.Sent && !e.Timeout() && req.Method == http.MethodPost {
					continue
				}
				if err != nil {
					return err
				}
			}
			if c.Stats().Connects < 2 {
				return errors.New("nginx never closed a connection")
			}
			return nil
		})
		n.checkNoPostRepeated(t)
	})
}

func TestNginxResumesTLSSessions(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			n := startNginx(t, tlsHTTP1, `keepalive_timeout 0; location = /reused { return 200 $ssl_session_reused; }`)
			n.config.TLS.MaxVersion = version
			c := newClient(t, n.config)
			equal(t, "the first session", string(get(t, c, n.url+"/reused").Body), ".")
			equal(t, "the second session", string(get(t, c, n.url+"/reused").Body), "r")
		})
	}
}

func TestNginxGetsTheClientCertificate(t *testing.T) {
	n := startNginx(t, tlsHTTP2, `ssl_verify_client on; ssl_client_certificate cert.pem; location = /who { return 200 $ssl_client_s_dn; }`)
	expect(t, newClient(t, n.config), http.StatusBadRequest, asynchttp.Request{URL: n.url + "/who"})

	cert, err := tls.LoadX509KeyPair(n.CertFile, n.KeyFile)
	check(t, err)
	n.config.TLS = n.config.TLS.Clone()
	n.config.TLS.Certificates = []tls.Certificate{cert}
	equal(t, "the subject", string(get(t, newClient(t, n.config), n.url+"/who").Body), "CN=localhost")
}

func TestUntrustedNginxIsSentNothing(t *testing.T) {
	n := startNginx(t, tlsHTTP2, "")
	_, err := send(newClient(t, asynchttp.Config{}), asynchttp.Request{URL: n.url + "/id"})
	_ = cause[*tls.CertificateVerificationError](t, err)
	e := cause[*asynchttp.Error](t, err)
	equal(t, "Phase", e.Phase, asynchttp.PhaseTLS)
	equal(t, "Sent", e.Sent, false)
}

func TestProtocolHTTP1DeclinesNginxHTTP2(t *testing.T) {
	n := startNginx(t, tlsHTTP2, "")
	n.config.Protocol = asynchttp.HTTP1
	equal(t, "Proto", get(t, newClient(t, n.config), n.url+"/id").Proto, http1)
}
