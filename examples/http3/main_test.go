package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go/http3"

	"github.com/asynchttp/asynchttp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve starts quic-go's server, and returns its URL and a transport that trusts it.
func serve(t *testing.T, handler http.HandlerFunc) (string, *http3.Transport) {
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback
	lender.Close()
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	server := &http3.Server{Handler: handler, TLSConfig: &tls.Config{Certificates: lender.TLS.Certificates}}
	go func() { _ = server.Serve(socket) }()
	transport := &http3.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	t.Cleanup(func() {
		transport.Close()
		server.Close()
		socket.Close()
	})
	return "https://" + socket.LocalAddr().String(), transport
}

func clientOf(t *testing.T, handler http.HandlerFunc) (*asynchttp.Client, string) {
	url, transport := serve(t, handler)
	client, err := newClient(transport, url)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client, url
}

func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

var large = strings.Repeat("0123456789", 200_000)

func TestFetchDecodesWhatComesOverHTTP3(t *testing.T) {
	url, transport := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		_, _ = io.WriteString(zipped, r.Proto+large)
	})
	var out bytes.Buffer
	check(t, fetch(limited(t), transport, url, &out))
	if out.String() != "HTTP/3.0"+large {
		t.Errorf("got %d bytes: %.20q", out.Len(), &out)
	}
}

func TestABodyIsSentAgainAfterARedirectAndARetry(t *testing.T) {
	var arrivals atomic.Int32
	client, url := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/old":
			http.Redirect(w, r, "/new", http.StatusTemporaryRedirect)
		case arrivals.Add(1)%2 == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Trailer", "Done")
			_, _ = w.Write(body)
			w.Header().Set("Done", "yes")
		}
	})
	for _, req := range []*asynchttp.Request{{Body: []byte(large)}, {BodyReader: strings.NewReader(large)}} {
		req.Method, req.URL = "PUT", url+"/old"
		resp, err := client.Do(limited(t), req)
		check(t, err)
		if string(resp.Body) != large || resp.URL != url+"/new" || resp.Timing.Attempts != 2 || resp.Trailer.Get("Done") != "yes" {
			t.Errorf("got %d bytes from %s, at attempt %d, with the trailer %v", len(resp.Body), resp.URL, resp.Timing.Attempts, resp.Trailer)
		}
		if resp.Proto != "HTTP/3.0" || resp.TLS.NegotiatedProtocol != "h3" || client.Stats().Connects != 0 {
			t.Errorf("it came by %s, and the pool has %+v", resp.Proto, client.Stats())
		}
	}
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	client, url := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		for word := make([]byte, 4); ; {
			w.(http.Flusher).Flush()
			if _, err := io.ReadFull(r.Body, word); err != nil {
				return
			}
			_, _ = w.Write(word)
		}
	})
	upload, send := io.Pipe()
	_, body, err := client.Open(&asynchttp.Request{Context: limited(t), Method: "POST", URL: url, BodyReader: upload})
	check(t, err)
	for _, word := range []string{"ping", "pong"} {
		_, err := io.WriteString(send, word)
		check(t, err)
		echo := make([]byte, 4)
		if _, err := io.ReadFull(body, echo); err != nil || string(echo) != word {
			t.Fatalf("the echo of %s is %q, %v", word, echo, err)
		}
	}
	send.Close()
	_, err = io.ReadAll(body)
	check(t, errors.Join(err, body.Close()))
}

func TestACancelReachesTheServerBeforeOrAfterTheHead(t *testing.T) {
	arrived, gone := make(chan struct{}, 1), make(chan struct{}, 1)
	client, url := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/partial" {
			_, _ = io.WriteString(w, "partial")
			w.(http.Flusher).Flush()
		} else {
			arrived <- struct{}{}
		}
		<-r.Context().Done()
		gone <- struct{}{}
	})
	ctx := limited(t)
	await := func(event <-chan struct{}) {
		select {
		case <-event:
		case <-ctx.Done():
			t.Fatal("the awaited event never came")
		}
	}
	for _, path := range []string{"/silent", "/partial"} {
		pending := client.ExecuteWith(&asynchttp.Request{URL: url + path}, asynchttp.Handler{
			OnHead: func(*asynchttp.Response) error { arrived <- struct{}{}; return nil },
		})
		await(arrived)
		pending.Cancel()
		if _, err := pending.Wait(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: the error is %v", path, err)
		}
		await(gone)
	}
}

func TestABodyThatBreaksOffIsAnError(t *testing.T) {
	client, url := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "partial")
	})
	if resp, err := client.Do(limited(t), &asynchttp.Request{URL: url}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %+v, %v", resp, err)
	}
}
