package test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http2"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// tripFails returns the error of RoundTrip, or else of reading the body, and
// the bytes that came before it.
func (e *env) tripFails(c *Client, req *http.Request) (arrived string, err error) {
	e.Helper()
	resp, err := c.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil {
		e.Fatal("the request succeeded")
	}
	return string(body), err
}

// bare requires err to be of type E itself, as a type assertion does.
func bare[E error](e *env, err error) E {
	e.Helper()
	typed, ok := err.(E) //nolint:errorlint // the point of the test
	if !ok {
		e.Fatalf("got %T (%v), want %T", err, err, typed)
	}
	return typed
}

func TestRoundTripGivesAContextsErrorBare(t *testing.T) {
	over(t, all, func(e *env) {
		observed := make(chan error, 8)
		o, c := e.serve(site), e.client(Config{Hooks: Hooks{Observe: func(o asynchttp.Outcome) { observed <- o.Err }}})
		ctx, cancel := context.WithCancel(e.Context())
		defer cancel()
		resp, err := c.RoundTrip(e.request("GET", o.URL+"/partial", nil).WithContext(ctx))
		e.check(err)
		defer resp.Body.Close()
		cancel()
		_, err = io.ReadAll(resp.Body)
		equal(e, "in the body", err, context.Canceled)
		equal(e, "the observer's phase", e.failure(receive(e, observed), context.Canceled).Phase, asynchttp.PhaseBody)

		_, err = e.tripFails(c, e.request("GET", o.URL, nil).WithContext(ctx))
		equal(e, "before the start", err, context.Canceled)

		ctx, cancel = context.WithTimeout(e.Context(), moment)
		defer cancel()
		_, err = e.tripFails(c, e.request("GET", o.URL+"/hang", nil).WithContext(ctx))
		equal(e, "before the head", err, context.DeadlineExceeded)
	})
}

func TestRoundTripKeepsTheClientsOwnFailuresAsErrors(t *testing.T) {
	over(t, all, func(e *env) {
		o, c := e.serve(site), e.client(Config{Timeouts: Timeouts{Total: moment}})
		_, err := e.tripFails(c, e.request("GET", o.URL+"/hang", nil))
		e.matches(bare[*asynchttp.Error](e, err), asynchttp.ErrTotalTimeout)
	})
}

func TestRoundTripGivesWhatArrivedOfAShortBodyAndThenUnexpectedEOF(t *testing.T) {
	over(t, all, func(e *env) {
		o := e.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "3")
			_, _ = io.WriteString(w, "12")
		})
		arrived, err := e.tripFails(e.client(Config{}), e.request("GET", o.URL, nil))
		equal(e, "bytes", arrived, "12")
		equal(e, "error", err, io.ErrUnexpectedEOF)
	})
}

func TestRoundTripGivesEOFForAServerThatClosesWithoutAReply(t *testing.T) {
	over(t, http1, func(e *env) {
		s := e.script(func(c *faulty.Conn) { c.Request(); c.Drop() })
		_, err := e.tripFails(e.client(Config{}), e.request("GET", s.URL, nil))
		equal(e, "error", err, io.EOF)
	})
}

func TestRoundTripGivesAStreamsResetBare(t *testing.T) {
	over(t, h2Only, func(e *env) {
		o, c := e.serve(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/late" {
				flush(w, "some")
			}
			panic(http.ErrAbortHandler)
		}), e.client(Config{})
		for _, path := range []string{"/early", "/late"} {
			_, err := e.tripFails(c, e.request("GET", o.URL+path, nil))
			equal(e, path, bare[http2.StreamError](e, err).Code, http2.ErrCodeInternal)
		}
	})
}

func TestRoundTripGivesTheNetworksErrorsAsOpErrors(t *testing.T) {
	over(t, all, func(e *env) {
		c, refusing := e.client(Config{}), faulty.Refusing(e, faulty.AnyPort)
		_, err := e.tripFails(c, e.request("GET", e.scheme()+"://"+refusing, nil))
		equal(e, "refused", bare[*net.OpError](e, err).Op, "dial")

		if !e.portable {
			_, err = e.tripFails(c, e.request("GET", e.scheme()+"://a.invalid", nil))
			equal(e, "no such host", bare[*net.DNSError](e, bare[*net.OpError](e, err).Err).IsNotFound, true)
		}

		_, err = e.tripFails(e.client(Config{Proxy: fixedProxy("http://" + refusing)}), e.request("GET", e.scheme()+"://a.test", nil))
		viaProxy := bare[*net.OpError](e, err)
		equal(e, "a proxy that refuses", viaProxy.Op+" "+bare[*net.OpError](e, viaProxy.Err).Op, "proxyconnect dial")
	})
}

func TestRoundTripGivesTLSErrorsBare(t *testing.T) {
	over(t, encrypted, func(e *env) {
		_, err := e.tripFails(e.client(Config{TLS: &tls.Config{RootCAs: x509.NewCertPool()}}), e.request("GET", e.serve(site).URL, nil))
		_ = causedBy[x509.UnknownAuthorityError](e, bare[*tls.CertificateVerificationError](e, err))

		inClear := (&env{e.T, transports[0]}).serve(site)
		_, err = (&http.Client{Transport: e.client(Config{})}).Get("https://" + inClear.Addr)
		e.wraps(err, http.ErrSchemeMismatch)
	})
}

func TestRoundTripGivesBackTheErrorsOfTheCallersOwnCode(t *testing.T) {
	over(t, all, func(e *env) {
		o, mine := e.serve(site), errors.New("mine")
		_, err := e.tripFails(e.client(Config{}), e.request("POST", o.URL, iotest.ErrReader(mine)))
		equal(e, "of the body", err, mine)

		c := e.client(Config{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, mine }})
		_, err = e.tripFails(c, e.request("GET", o.URL, nil))
		equal(e, "of Dial", err, mine)
	})
}

func TestRoundTripRefusesABadRequestInTheWordsOfNetHTTP(t *testing.T) {
	over(t, plain, func(e *env) {
		o, c, reference := e.serve(site), e.client(Config{}), new(http.Transport)
		defer reference.CloseIdleConnections()
		for name, spoil := range map[string]func(*http.Request){
			"nil URL":       func(r *http.Request) { r.URL = nil },
			"scheme":        func(r *http.Request) { r.URL.Scheme = "ftp" },
			"no host":       func(r *http.Request) { r.URL = &url.URL{Scheme: "http"} },
			"method":        func(r *http.Request) { r.Method = "G T" },
			"header name":   func(r *http.Request) { r.Header["X A"] = []string{"1"} },
			"header value":  func(r *http.Request) { r.Header.Set("X-Key", secret+"\n") },
			"trailer name":  func(r *http.Request) { r.Trailer = http.Header{"X A": nil} },
			"trailer value": func(r *http.Request) { r.Trailer = http.Header{"X-Key": {secret + "\n"}} },
			"no body":       func(r *http.Request) { r.ContentLength = 1 },
		} {
			req := e.request("POST", o.URL, nil)
			spoil(req)
			_, got := e.tripFails(c, req)
			_, want := reference.RoundTrip(req)
			equal(e, name, got.Error(), want.Error())
			equal(e, name+" shows the value", strings.Contains(got.Error(), secret), false)
			e.wraps(got, asynchttp.ErrInvalidRequest)
		}
	})
}

func (e *env) wraps(err, want error) {
	e.Helper()
	if !errors.Is(err, want) {
		e.Fatalf("got %v, want %v", err, want)
	}
}
