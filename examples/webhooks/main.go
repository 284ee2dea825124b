// Webhooks delivers events to URLs that customers chose. It connects only to
// public addresses, keeps to a rate at each host, and stops calling a host that
// keeps failing, so that one cannot hold up the rest.
//
// It reads a JSON object such as {"id": "7", "url": "https://example.com/hook",
// "payload": {}} for each event, and prints how each ended.
//
//	go run ./examples/webhooks < EVENTS
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/asynchttp/asynchttp"
)

const inFlight = 1000

type event struct {
	ID      string          `json:"id"`
	URL     string          `json:"url"`
	Payload json.RawMessage `json:"payload"`
}

func main() {
	if err := deliver(os.Stdin, os.Stdout, asynchttp.PublicOnly); err != nil {
		log.Fatal(err)
	}
}

func deliver(events io.Reader, report io.Writer, allow func(netip.AddrPort) bool) error {
	client, err := asynchttp.New(asynchttp.Config{
		AllowAddr:    allow,
		Proxy:        asynchttp.NoProxy,
		MaxRedirects: -1,                // a redirect would turn the POST into a GET
		BodyMode:     asynchttp.Discard, // only the status matters
		Timeouts:     asynchttp.Timeouts{Connect: 5 * time.Second, Attempt: 10 * time.Second},
		Retry:        asynchttp.RetryPolicy{MaxAttempts: 3, Budget: 0.2},
		Origins: map[string]asynchttp.Origin{
			"*": {Rate: 50, Burst: 10, Breaker: asynchttp.Breaker{Failures: 5, Cooldown: 30 * time.Second}},
		},
	})
	if err != nil {
		return err
	}
	defer client.Close()

	var unreadable error
	requests := func(yield func(*asynchttp.Request) bool) {
		for decoder, more := json.NewDecoder(events), true; more; {
			var e event
			unreadable = decoder.Decode(&e)
			if unreadable == nil && e.ID == "" {
				unreadable = errors.New("an event has no id")
			}
			// The key lets the receiver drop a repeat, so the POST is safe to retry.
			header := asynchttp.NewHeader("Content-Type", "application/json", "Idempotency-Key", e.ID)
			more = unreadable == nil && yield(&asynchttp.Request{Method: http.MethodPost, URL: e.URL, Header: header, Body: e.Payload})
		}
	}
	undelivered := 0
	for result := range client.ExecuteAll(requests, inFlight) {
		id, err := result.Request.Header.Get("Idempotency-Key"), result.Err
		if err == nil {
			err = result.Response.Err()
		}
		if err != nil {
			undelivered++
		}
		fmt.Fprintf(report, "%q: %v\n", id, cmp.Or[any](err, "delivered"))
	}
	if !errors.Is(unreadable, io.EOF) {
		return fmt.Errorf("reading events: %w", unreadable)
	}
	if undelivered > 0 {
		return fmt.Errorf("%d events were not delivered", undelivered)
	}
	return nil
}
