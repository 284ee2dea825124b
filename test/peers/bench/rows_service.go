package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

const limitedRate, waitingForATurn = 1000, 100_000

// serviceRows measure the rate limit and the cache.
func serviceRows() []row {
	limited := client{name: "Execute", ours: true, inChild: measureRate}
	cached := client{name: "Execute, from the cache", ours: true, inChild: measureHits}
	return []row{{
		name: "rate", title: "Rate: 1000, with 100,000 requests waiting", maxRounds: 3,
		cells:   cells(small(workload{}), limited),
		targets: []target{between(limited, rate, 0.99*limitedRate, 1.01*limitedRate)},
	}, {
		name: "cache", title: "small GET of 1,000 URLs, from the cache and from the server",
		cells:   cells(small(workload{path: "/cacheable"}), cached, execute),
		targets: []target{atMost(cached, cpu, 1.0/5, execute)},
	}}
}

// measureRate times the replies of three seconds, once the queue is full.
func measureRate(j *job) (sample, error) {
	const timed = 3 * limitedRate
	c, err := asynchttp.New(asynchttp.Config{Origins: map[string]asynchttp.Origin{"*": {Rate: limitedRate}}})
	if err != nil {
		return sample{}, err
	}
	defer c.Close()
	req := newTemplate(j).of(&call{url: j.urls()[0]})
	var queue []*future.Future[*asynchttp.Response]
	for len(queue) < waitingForATurn+timed || c.Stats().Pending < waitingForATurn+timed {
		queue = append(queue, c.Execute(&req))
	}
	await := func(futures []*future.Future[*asynchttp.Response]) error {
		for _, f := range futures {
			resp, err := f.Wait(context.Background())
			if r := buffered(resp, err, true); err != nil || r.length != j.reply {
				return errors.Join(err, fmt.Errorf("got status %d and %d bytes", r.status, r.length))
			}
		}
		return nil
	}
	begun := len(queue) - c.Stats().Pending + limitedRate/10
	if err := await(queue[:begun]); err != nil {
		return sample{}, err
	}
	s, err := j.meter(func() error { return await(queue[begun:][:timed]) })
	s.Requests = timed
	return s, err
}

// measureHits fails if anything is sent once the cache is full.
func measureHits(j *job) (sample, error) {
	c, err := asynchttp.New(asynchttp.Config{Cache: asynchttp.Cache{MaxBytes: 64 * mib}})
	if err != nil {
		return sample{}, err
	}
	drive, urls := byFutures(true)(c, j), j.urls()
	newBatch(&j.workload, urls, len(urls), 0).run(drive)
	c.CloseIdleConnections()
	connects := c.Stats().Connects
	s, err := driven(func(*job) (driver, error) { return drive, nil })(j)
	if c.Stats().Connects != connects {
		err = errors.Join(err, errors.New("a request missed the cache"))
	}
	return s, err
}
