package test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp"
)

// announcing starts a server that announces so many bytes, sends sent and waits.
func (e *env) announcing(length int, sent []byte) *origin {
	return e.serve(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(length))
		if flush(w, string(sent)); len(sent) < length {
			<-r.Context().Done()
		}
	})
}

func TestALongBodyArrivesIntactThroughReadsOfAnySize(t *testing.T) {
	want := patterned(3 << 20)
	over(t, all, func(e *env) {
		o, c := e.announcing(len(want), want), e.client(Config{})
		sizes := []int{1, 100, 16<<10 - 1, 16 << 10, 64 << 10, 200 << 10, 1 << 20}
		random, slice := rand.New(rand.NewPCG(1, 2)), make([]byte, 1<<20)
		for range 2 {
			_, body, err := c.Open(&Request{URL: o.URL})
			e.check(err)
			var got []byte
			for err == nil {
				p := slice[:sizes[random.IntN(len(sizes))]]
				var n int
				n, err = body.Read(p)
				got = append(got, p[:n]...)
				clear(p) // the slice is the caller's again
			}
			equal(e, "the end", err, io.EOF)
			equal(e, "the body is intact", bytes.Equal(got, want), true)
			e.check(body.Close())
		}
		equal(e, "connections", o.accepted.Load(), 1)
	})
}

func TestAReadOfALongBodyCanBeEndedAndKeepsNoHoldOnItsSlice(t *testing.T) {
	sent := patterned(1 << 20)
	over(t, all, func(e *env) {
		o := e.announcing(1<<30, sent)
		for _, stopAt := range []int{1, len(sent)} { // in full flow, and while it waits
			for _, way := range []string{"context", "body", "client"} {
				c := e.client(Config{})
				ctx, cancel := context.WithCancel(e.Context())
				_, body, err := c.Open(&Request{Context: ctx, URL: o.URL})
				e.check(err)
				p, reached := make([]byte, 32<<10), make(chan struct{})
				read := background(func() error {
					for got := 0; ; {
						n, err := body.Read(p)
						equal(e, "the data is intact", bytes.Equal(p[:n], sent[got:got+n]), true)
						if clear(p); err != nil {
							return err
						}
						if got < stopAt && got+n >= stopAt {
							close(reached)
						}
						got += n
					}
				})
				receive(e, reached)
				switch way {
				case "context":
					cancel()
					e.matches(receive(e, read), context.Canceled)
				case "body":
					e.check(body.Close())
					equal(e, "Read's error", receive(e, read), http.ErrBodyReadAfterClose)
				case "client":
					e.check(c.Close())
					e.matches(receive(e, read), asynchttp.ErrClosed)
				}
				e.settled(c)
				equal(e, "bytes untouched after Read", bytes.Count(p, []byte{0}), len(p))
				cancel()
				body.Close()
			}
		}
	})
}

func TestTheStallTimeoutOfALongBodyRunsOnlyWhileAReadWaits(t *testing.T) {
	sent := patterned(1 << 20)
	overAtOnce(t, http1, func(e *env) {
		o, c := e.announcing(1<<30, sent), e.client(Config{})
		_, body, err := c.Open(&Request{URL: o.URL, Timeouts: Timeouts{Stall: roomy}})
		e.check(err)
		defer body.Close()
		p := make([]byte, len(sent)/2)
		_, first := io.ReadFull(body, p)
		time.Sleep(3 * roomy / 2)
		_, second := io.ReadFull(body, p)
		e.check(errors.Join(first, second))
		_, err = body.Read(p)
		e.matches(err, asynchttp.ErrStallTimeout)
	})
}
