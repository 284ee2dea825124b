// Http3 fetches a URL over HTTP/3, and writes the body to standard output. The
// I/O is quic-go's, behind Origin.Transport, so neither the reactor nor the pool
// takes part. Redirects, retries, decoding and hooks are still the client's. It is
// a module of its own, so that the library does not depend on quic-go.
//
//	go run -C examples/http3 . URL
package main

import (
	"context"
	"io"
	"log"
	"net/url"
	"os"

	"github.com/quic-go/quic-go/http3"

	"github.com/asynchttp/asynchttp"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: http3 URL")
	}
	if err := fetch(context.Background(), new(http3.Transport), os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// newClient speaks HTTP/3 to the origin of address. Other origins use the pool.
func newClient(transport *http3.Transport, address string) (*asynchttp.Client, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return asynchttp.New(asynchttp.Config{
		Retry:   asynchttp.RetryPolicy{MaxAttempts: 3},
		Origins: map[string]asynchttp.Origin{u.Scheme + "://" + u.Host: {Transport: transport}},
	})
}

func fetch(ctx context.Context, transport *http3.Transport, address string, out io.Writer) error {
	defer transport.Close() // the client leaves a Transport open
	client, err := newClient(transport, address)
	if err != nil {
		return err
	}
	defer client.Close()

	resp, body, err := client.Open(&asynchttp.Request{Context: ctx, URL: address})
	if err != nil {
		return err
	}
	defer body.Close()
	if err := resp.Err(); err != nil {
		return err
	}
	_, err = io.Copy(out, body)
	return err
}
