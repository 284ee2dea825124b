package connmgr

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/reactor"
)

const (
	// maxTickets is the most servers whose TLS sessions are kept. Each takes a
	// few kilobytes.
	maxTickets = 2048

	// resumptionPause is how long a server that aborted a resumed session gets
	// full handshakes. It ends, since the server may only have been restarting.
	resumptionPause = time.Hour
)

// ticketStore is the session cache for TLS configs that bring none.
type ticketStore struct {
	mu      sync.Mutex
	tickets recent[ticketKey, ticket]
}

// ticketKey includes the config, since a session stands for the checks and the
// identity that it was made under.
type ticketKey struct {
	config *tls.Config
	addr   string
}

type ticket struct {
	session     *tls.ClientSessionState
	pausedUntil time.Time
}

// mayResumeUnasked reports whether resuming changes nothing that config decides.
// A resumed handshake skips VerifyPeerCertificate, shows VerifyConnection the old
// certificates, and goes on under the old client certificate.
func mayResumeUnasked(config *tls.Config) bool {
	return config.VerifyPeerCertificate == nil && config.VerifyConnection == nil &&
		config.GetClientCertificate == nil && len(config.Certificates) == 0
}

// resumption is one connection's view of a ticketStore.
type resumption struct {
	store   *ticketStore
	key     ticketKey
	skip    bool // offer no ticket
	offered bool
}

func (r *resumption) Get(string) (*tls.ClientSessionState, bool) {
	if r.skip {
		return nil, false
	}
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	t, _ := r.store.tickets.get(r.key)
	r.offered = t.session != nil
	return t.session, r.offered
}

func (r *resumption) Put(_ string, session *tls.ClientSessionState) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if t, _ := r.store.tickets.get(r.key); time.Now().After(t.pausedUntil) {
		r.store.tickets.put(r.key, ticket{session: session})
	}
}

// mayHaveCaused reports whether a handshake's failure can be due to its ticket.
// A nil r has offered none.
func (r *resumption) mayHaveCaused(err error) bool {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	return r != nil && r.offered && !badCertificate
}

// pause drops the server's ticket, and keeps no other for a while.
func (r *resumption) pause() {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.store.tickets.put(r.key, ticket{pausedUntil: time.Now().Add(resumptionPause)})
}

// RefusedResumption reports whether err, which ended a connection before its
// first reply, is the server's refusal of a resumed session. In TLS 1.3 that can
// come after our side of the handshake. If so, the next connects do not resume.
func (l *Link) RefusedResumption(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	if !ok || op.Op != "remote error" || l.resumption == nil || !l.TLS.DidResume {
		return false
	}
	l.resumption.pause()
	return true
}

// usersCache is the session cache of a user's config, as one connection uses it.
type usersCache struct {
	cache   tls.ClientSessionCache
	scope   string // keeps apart the origins whose own configs share a cache
	session *reactor.Session
}

func (c *usersCache) Get(key string) (*tls.ClientSessionState, bool) {
	return c.cache.Get(c.scope + key)
}

// Put is called in a turn when a TLS 1.3 ticket arrives. It lends the cache a
// goroutine, so that a panic or a Goexit ends this connection and not its worker.
func (c *usersCache) Put(key string, session *tls.ClientSessionState) {
	outcome := make(chan error)
	go dispatch.Try(func() error { c.cache.Put(c.scope+key, session); return nil }, func(err error) { outcome <- err })
	if err := <-outcome; err != nil {
		c.session.Interrupt(err)
	}
}
