package connmgr

import (
	"runtime"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/pool"
)

// connect is the pool's request for a new connection, until it has its answer.
type connect[D Driver] struct {
	manager  *Manager[D]
	entry    *pool.Entry[Route, *Connection[D]]
	waiter   *receiver[D] // nil if no request is waiting for it
	deadline clock.Time
	freed    uint64 // the manager's count when the latest dial began
}

func (m *Manager[D]) connect(entry *pool.Entry[Route, *Connection[D]], first pool.Receiver[Route, *Connection[D]]) {
	c := &connect[D]{manager: m, entry: entry}
	timeout := m.config.ConnectTimeout
	if waiter, ok := first.(*receiver[D]); ok {
		c.waiter, timeout = waiter, waiter.lease.ConnectTimeout
	}
	c.deadline = clock.Now().Deadline(timeout)
	c.dial(timeout)
}

func (c *connect[D]) dial(timeout time.Duration) {
	m := c.manager
	variant := parseVariant(c.entry.Variant())
	d := &dial{dialer: m.dialer, route: c.entry.Route(), endpoint: variant.endpoint}
	if variant.http1 {
		d.route.Protocol = HTTP1
	}
	if w := c.waiter; w != nil {
		d.values, d.trace, d.shownPhase = w.Context, w.Trace, &w.phase
	}
	c.freed = m.freed.Load()
	d.start(timeout, func(link Link, err error) {
		if err != nil {
			m.failures.add(func() { c.failed(err) })
		} else {
			c.succeeded(link)
		}
	})
}

func (c *connect[D]) succeeded(link Link) {
	m, entry := c.manager, c.entry
	if c.waiter != nil {
		c.waiter.connected.Store(true)
	}
	m.connects.Add(1)
	conn := &Connection[D]{Link: link, entry: entry}
	conn.Driver = m.newDriver(conn)
	conn.capacity = conn.Driver.Capacity()
	if last := entry.LastCapacity(); last > 0 {
		conn.capacity = min(conn.capacity, last)
	}
	// The driver's first turn may report the connection dead, so it comes after
	// the pool knows of it. It then finds the first exchanges waiting.
	if link.HTTP2 {
		entry.Connected(conn, conn.capacity)
	} else {
		entry.ConnectedPipeline(conn, conn.capacity)
	}
	conn.Session.Attach(conn.Driver)
}

// failed dials again if descriptors ran out and idle connections have given some
// back since the dial began, and otherwise tells the pool.
func (c *connect[D]) failed(err error) {
	m := c.manager
	lacking := outOfDescriptors(err)
	if lacking && m.freed.Load() == c.freed {
		m.freeDescriptors()
	}
	if lacking && m.freed.Load() > c.freed {
		if c.deadline == clock.Never {
			c.dial(0)
		} else {
			c.dial(max(c.deadline.Sub(clock.Now()), 1))
		}
		return
	}
	m.connectFailures.Add(1)
	m.config.Logger.Debug("connect failed", zap.Stringer("route", c.entry.Route()), zap.Error(err))
	c.entry.Failed(err)
}

// serialQueue runs tasks one at a time on a goroutine that exists while it has
// any, and lets other goroutines run between them.
type serialQueue struct {
	mu      sync.Mutex
	tasks   []func()
	running bool
}

func (q *serialQueue) add(task func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = append(q.tasks, task)
	if !q.running {
		q.running = true
		go q.run()
	}
}

func (q *serialQueue) run() {
	for tasks := q.take(); len(tasks) > 0; tasks = q.take() {
		for _, task := range tasks {
			task()
			runtime.Gosched()
		}
	}
}

func (q *serialQueue) take() []func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	tasks := q.tasks
	q.tasks, q.running = nil, len(tasks) > 0
	return tasks
}
