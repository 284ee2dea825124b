package exchange

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/location"
)

// lookupPatience is how long a slow lookup holds up attempts that have other
// endpoints to go to.
const lookupPatience = 250 * time.Millisecond

const unixPrefix = "unix:"

// isUnix reports whether an endpoint is a Unix socket, which no proxy leads to.
func isUnix(endpoint string) bool { return strings.HasPrefix(endpoint, unixPrefix) }

// EndpointEntry is an entry of an origin's list of endpoints.
type EndpointEntry struct {
	address string // in normal form
	name    string // its host, unless it needs no lookup
	port    uint16
}

var errEndpointEntry = errors.New(`it is neither "host:port" nor "unix:/path"`)

// ParseEndpoint reads "host:port" or "unix:/path".
func ParseEndpoint(text string) (EndpointEntry, error) {
	if isUnix(text) && text != unixPrefix {
		return EndpointEntry{address: text}, nil
	}
	if literal, err := netip.ParseAddrPort(text); err == nil && literal.Port() != 0 {
		return EndpointEntry{address: addressOf(literal.Addr(), literal.Port())}, nil
	}
	_, port, _ := net.SplitHostPort(text)
	u, _, err := location.Parse("http://" + text)
	if err != nil || port == "" || u.Port == 0 || strings.ContainsAny(text, "/@?#") {
		return EndpointEntry{}, errEndpointEntry
	}
	return EndpointEntry{net.JoinHostPort(u.Host, strconv.Itoa(int(u.Port))), u.Host, u.Port}, nil
}

func addressOf(addr netip.Addr, port uint16) string {
	return netip.AddrPortFrom(addr.Unmap(), port).String()
}

// names follows the addresses of the entries that are names. It looks them up
// only when attempts come, so an idle origin costs nothing.
type names struct {
	entries   []EndpointEntry
	addresses [][]string // of each entry
	fixed     []string   // of the other entries

	knownAt clock.Time // when the waiters were last let go; zero: never
	looking bool
	err     error // of the latest lookup that failed
	waiters []func()
}

func (n *names) any() bool { return len(n.entries) > 0 }

func (e *Endpoints) initNames() {
	n := &e.names
	for _, entry := range e.config.Entries {
		if entry.name == "" || e.config.Lookup == nil {
			n.fixed = append(n.fixed, entry.address)
		} else {
			n.entries = append(n.entries, entry)
		}
	}
	n.addresses = make([][]string, len(n.entries))
	e.setAddresses(n.fixed)
}

// keepNamesCurrent starts a lookup if one is due, and reports whether the
// addresses are recent enough to use meanwhile. It needs the lock.
func (e *Endpoints) keepNamesCurrent(now clock.Time) bool {
	n := &e.names
	if !n.any() {
		return true
	}
	age := now.Sub(n.knownAt)
	if n.knownAt == 0 || age >= max(originLinger, e.config.LookupEvery) {
		return false
	}
	if age >= e.config.LookupEvery {
		e.startLookup()
	}
	return true
}

// startLookup needs the lock.
func (e *Endpoints) startLookup() {
	if !e.names.looking {
		e.names.looking = true
		go e.lookUpAll()
	}
}

// afterLookup calls then, which must not block, once the names have been looked up.
func (e *Endpoints) afterLookup(then func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.names.waiters = append(e.names.waiters, then)
	e.startLookup()
}

// sendAfterLookup waits under the request's own Connect timeout, if it has one.
func (e *Endpoints) sendAfterLookup(j journey) {
	x := j.req.Exchange
	j.lookedUp = true
	var once sync.Once
	resume := func(err error) {
		once.Do(func() {
			x.Go(func() {
				if err != nil {
					j.giveUp(fault.PhaseDNS, err)
				} else {
					e.send(j)
				}
			})
		})
	}
	stopTimer := func() bool { return false }
	if own := j.req.Timeouts; own != nil && own.Connect > 0 {
		stopTimer = time.AfterFunc(own.Connect, func() { resume(fault.ErrConnectTimeout) }).Stop
	}
	x.OnAbort(resume)
	e.afterLookup(func() {
		stopTimer()
		resume(nil)
	})
}

// addresses returns the endpoints that are in use, after looking up any names.
func (e *Endpoints) addresses(ctx context.Context) ([]string, error) {
	known := make(chan struct{})
	e.afterLookup(func() { close(known) })
	select {
	case <-known:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var addresses []string
	for _, p := range e.usable() {
		addresses = append(addresses, p.address)
	}
	if addresses == nil {
		return nil, e.names.err
	}
	return addresses, nil
}

func (e *Endpoints) lookUpAll() {
	ctx := context.Background()
	if timeout := e.config.LookupTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fault.ErrConnectTimeout)
		defer cancel()
	}
	left := len(e.names.entries)
	answered := make(chan struct{}, left)
	for i := range left {
		go func() {
			e.lookUp(ctx, i)
			answered <- struct{}{}
		}()
	}
	impatience := time.NewTicker(lookupPatience)
	defer impatience.Stop()
	for left > 0 {
		select {
		case <-answered:
			left--
		case <-impatience.C:
			e.releaseWaiters(false)
		}
	}
	e.releaseWaiters(true)
}

// lookUp keeps a name's addresses through a failure, unless the name is gone.
func (e *Endpoints) lookUp(ctx context.Context, i int) {
	n := &e.names
	entry := n.entries[i]
	addrs, err := e.config.Lookup(ctx, entry.name)

	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		n.err = cmp.Or(context.Cause(ctx), err)
		if dns, ok := errors.AsType[*net.DNSError](err); !ok || !dns.IsNotFound {
			return
		}
	}
	n.addresses[i] = n.addresses[i][:0]
	for _, addr := range addrs {
		n.addresses[i] = append(n.addresses[i], addressOf(addr, entry.port))
	}
	e.setAddresses(append(slices.Concat(n.addresses...), n.fixed...))
}

// releaseWaiters lets them go if the lookups are over, or there is somewhere to go.
func (e *Endpoints) releaseWaiters(over bool) {
	n := &e.names
	var waiters []func()
	e.mu.Lock()
	if over || len(e.all) > 0 {
		waiters, n.waiters, n.knownAt, n.looking = n.waiters, nil, clock.Now(), !over
	}
	e.mu.Unlock()
	for _, then := range waiters {
		then()
	}
}
