package test

import (
	"context"
	"fmt"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/test/internal/faulty"
)

// countingLookups returns a client that makes a connection for each request.
func (e *env) countingLookups(cache time.Duration) (*Client, *atomic.Int32) {
	lookups := new(atomic.Int32)
	return e.client(Config{DNSCache: cache, Pool: neverReused, Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
		lookups.Add(1)
		return resolveLoopback(ctx, host)
	}}), lookups
}

func TestALookupServesNewConnectionsForTheTimeOfDNSCache(t *testing.T) {
	over(t, onReactor, func(e *env) {
		url := named(e.serve(site).URL, "a.test")
		for cache, want := range map[time.Duration]int32{time.Hour: 1, -1: 5} {
			c, lookups := e.countingLookups(cache)
			for range 5 {
				e.get(c, url)
			}
			equal(e, fmt.Sprint("lookups with a cache of ", cache), lookups.Load(), want)
		}
	})
}

func TestByDefaultALookupIsRepeatedAboutOnceASecond(t *testing.T) {
	over(t, plain, func(e *env) {
		url := named(e.serve(site).URL, "a.test")
		c, lookups := e.countingLookups(0)
		began := time.Now()
		e.eventually("a second lookup", func() bool {
			e.get(c, url)
			return lookups.Load() == 2
		})
		equal(e, "a second has passed", time.Since(began) >= time.Second, true)
	})
}

func TestAFailedConnectForgetsItsLookup(t *testing.T) {
	over(t, onReactor, func(e *env) {
		url := named(e.serve(site).URL, "a.test")
		c, lookups := e.countingLookups(time.Hour)
		e.get(c, url)
		refusing := named(e.scheme()+"://"+faulty.Refusing(e, faulty.AnyPort), "a.test")
		e.endsIn(c.Execute(&Request{URL: refusing}), syscall.ECONNREFUSED)
		equal(e, "lookups so far", lookups.Load(), 1)
		e.get(c, url)
		equal(e, "lookups", lookups.Load(), 2)
	})
}
