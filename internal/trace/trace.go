// Package trace delivers httptrace events. The hooks are users' code, so events
// are queued where they happen and delivered in order on another goroutine.
package trace

import (
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"net/netip"
	"net/textproto"
	"sync"

	"github.com/asynchttp/asynchttp/internal/dispatch"
)

// Trace is one request's hooks. Its methods never block, except Wait, and do
// nothing on a nil Trace.
type Trace struct {
	hooks *httptrace.ClientTrace
	fail  func(error)

	mu    sync.Mutex
	idle  sync.Cond
	queue []func() error // the first is being delivered
}

// New returns nil for nil hooks. It passes a hook's error or panic to fail.
func New(hooks *httptrace.ClientTrace, fail func(error)) *Trace {
	if hooks == nil {
		return nil
	}
	t := &Trace{hooks: hooks, fail: fail}
	t.idle.L = &t.mu
	return t
}

// Wait returns once the events so far have been delivered.
func (t *Trace) Wait() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.queue) > 0 {
		t.idle.Wait()
	}
}

func (t *Trace) post(event func()) { t.postFallible(func() error { event(); return nil }) }

func (t *Trace) postFallible(event func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = append(t.queue, event)
	if len(t.queue) == 1 {
		go t.deliver()
	}
}

// deliver runs the first event, and those that follow.
func (t *Trace) deliver() {
	dispatch.Try(func() error {
		for {
			if err := t.first()(); err != nil {
				return err
			}
			if !t.advance() {
				return nil
			}
		}
	}, func(err error) {
		if err != nil {
			t.fail(err)
			if t.advance() {
				go t.deliver() // a hook may have ended this goroutine
			}
		}
	})
}

func (t *Trace) first() func() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queue[0]
}

// advance drops the event that has been delivered, and reports whether there is another.
func (t *Trace) advance() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = t.queue[1:]
	if len(t.queue) == 0 {
		t.idle.Broadcast()
	}
	return len(t.queue) > 0
}

// The rest mirror the hooks of httptrace.ClientTrace.

func (t *Trace) GetConn(addr func() string) {
	if t != nil && t.hooks.GetConn != nil {
		hostPort := addr()
		t.post(func() { t.hooks.GetConn(hostPort) })
	}
}

func (t *Trace) DNSStart(host string) {
	if t != nil && t.hooks.DNSStart != nil {
		t.post(func() { t.hooks.DNSStart(httptrace.DNSStartInfo{Host: host}) })
	}
}

func (t *Trace) DNSDone(addrs []netip.Addr, err error) {
	if t != nil && t.hooks.DNSDone != nil {
		info := httptrace.DNSDoneInfo{Err: err}
		for _, addr := range addrs {
			info.Addrs = append(info.Addrs, net.IPAddr{IP: addr.AsSlice(), Zone: addr.Zone()})
		}
		t.post(func() { t.hooks.DNSDone(info) })
	}
}

func (t *Trace) ConnectStart(addr func() string) {
	if t != nil && t.hooks.ConnectStart != nil {
		hostPort := addr()
		t.post(func() { t.hooks.ConnectStart("tcp", hostPort) })
	}
}

func (t *Trace) ConnectDone(addr func() string, err error) {
	if t != nil && t.hooks.ConnectDone != nil {
		hostPort := addr()
		t.post(func() { t.hooks.ConnectDone("tcp", hostPort, err) })
	}
}

func (t *Trace) TLSHandshakeStart() {
	if t != nil && t.hooks.TLSHandshakeStart != nil {
		t.post(t.hooks.TLSHandshakeStart)
	}
}

func (t *Trace) TLSHandshakeDone(state *tls.ConnectionState, err error) {
	if t != nil && t.hooks.TLSHandshakeDone != nil {
		t.post(func() { t.hooks.TLSHandshakeDone(*state, err) })
	}
}

func (t *Trace) GotConn(describe func() httptrace.GotConnInfo) {
	if t != nil && t.hooks.GotConn != nil {
		info := describe()
		t.post(func() { t.hooks.GotConn(info) })
	}
}

// WroteHeaders also reports each field.
func (t *Trace) WroteHeaders(fields func() textproto.MIMEHeader) {
	if t == nil {
		return
	}
	if t.hooks.WroteHeaderField != nil {
		for name, values := range fields() {
			t.post(func() { t.hooks.WroteHeaderField(name, values) })
		}
	}
	if t.hooks.WroteHeaders != nil {
		t.post(t.hooks.WroteHeaders)
	}
}

func (t *Trace) Wait100Continue() {
	if t != nil && t.hooks.Wait100Continue != nil {
		t.post(t.hooks.Wait100Continue)
	}
}

func (t *Trace) WroteRequest(err error) {
	if t != nil && t.hooks.WroteRequest != nil {
		t.post(func() { t.hooks.WroteRequest(httptrace.WroteRequestInfo{Err: err}) })
	}
}

func (t *Trace) GotFirstResponseByte() {
	if t != nil && t.hooks.GotFirstResponseByte != nil {
		t.post(t.hooks.GotFirstResponseByte)
	}
}

// Got1xxResponse also reports a 100 to Got100Continue.
func (t *Trace) Got1xxResponse(status int, fields func() textproto.MIMEHeader) {
	if t == nil {
		return
	}
	if status == 100 && t.hooks.Got100Continue != nil {
		t.post(t.hooks.Got100Continue)
	}
	if t.hooks.Got1xxResponse != nil {
		header := fields()
		t.postFallible(func() error { return t.hooks.Got1xxResponse(status, header) })
	}
}

func (t *Trace) PutIdleConn() {
	if t != nil && t.hooks.PutIdleConn != nil {
		t.post(func() { t.hooks.PutIdleConn(nil) })
	}
}
