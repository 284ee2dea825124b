package test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/internal/faulty"
	"github.com/asynchttp/asynchttp/test/internal/pki"
	"github.com/asynchttp/asynchttp/test/internal/proxy"
)

// onEachTLSVersion gives test a client's config for each version that resumes differently.
func onEachTLSVersion(t *testing.T, test func(*env, *tls.Config)) {
	over(t, encrypted, func(e *env) {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			e.run(tls.VersionName(version), func(e *env) { test(e, &tls.Config{RootCAs: trustAll, MaxVersion: version}) })
		}
	})
}

// neverReused has each request make a connection.
var neverReused = PoolConfig{MaxUses: 1}

func TestAVerifierThatStartsToRefuseStopsNewConnections(t *testing.T) {
	onEachTLSVersion(t, func(e *env, config *tls.Config) {
		var refusing atomic.Bool
		config.VerifyPeerCertificate = func([][]byte, [][]*x509.Certificate) error {
			if refusing.Load() {
				return errMine
			}
			return nil
		}
		o, c := e.serve(site), e.client(Config{TLS: config, Pool: neverReused})
		e.get(c, o.URL)
		refusing.Store(true)
		e.failedIn(e.fails(c.Execute(&Request{URL: o.URL}), errMine), asynchttp.PhaseTLS, false)
	})
}

func TestVerifyConnectionSeesTheServersCurrentCertificate(t *testing.T) {
	onEachTLSVersion(t, func(e *env, config *tls.Config) {
		var issued atomic.Int32
		o := e.serveOn(faulty.Listen(e, faulty.AnyPort), &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			cert, _ := pki.SelfSigned(fmt.Sprint("server", issued.Add(1)))
			return &cert, nil
		}}, site)
		seen := make(chan string, 2)
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			seen <- state.PeerCertificates[0].Subject.CommonName
			return nil
		}
		c := e.client(Config{TLS: config, Pool: neverReused})
		for _, want := range []string{"server1", "server2"} {
			e.get(c, o.URL)
			equal(e, "certificate", receive(e, seen), want)
		}
	})
}

func TestANewClientCertificateIsUsedOnTheNextConnection(t *testing.T) {
	onEachTLSVersion(t, func(e *env, config *tls.Config) {
		var issued atomic.Int32
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			cert, _ := pki.SelfSigned(fmt.Sprint("client", issued.Add(1)))
			return &cert, nil
		}
		server := serverTLS()
		server.ClientAuth = tls.RequireAnyClientCert
		o := e.serveOn(faulty.Listen(e, faulty.AnyPort), server, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
		})
		c := e.client(Config{TLS: config, Pool: neverReused})
		for _, want := range []string{"client1", "client2"} {
			equal(e, "identity", string(e.get(c, o.URL).Body), want)
		}
	})
}

func TestAUsersOwnCacheResumesWhateverTheHooks(t *testing.T) {
	onEachTLSVersion(t, func(e *env, config *tls.Config) {
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		config.VerifyConnection = func(tls.ConnectionState) error { return nil }
		o, c := e.serve(site), e.client(Config{TLS: config, Pool: neverReused})
		e.get(c, o.URL)
		equal(e, "resumed", e.echoed(c, &Request{URL: o.URL}).Resumed, true)
	})
}

// abortingResumption returns a server's config that fails every handshake that
// brings a ticket, and counts them.
func abortingResumption(aborted *atomic.Int32) *tls.Config {
	config := serverTLS()
	config.UnwrapSession = func(ticket []byte, _ tls.ConnectionState) (*tls.SessionState, error) {
		if len(ticket) == 0 {
			return nil, nil
		}
		aborted.Add(1)
		return nil, errors.New("no resumption")
	}
	return config
}

func TestAServerThatAbortsAResumedSessionIsAskedOnce(t *testing.T) {
	onEachTLSVersion(t, func(e *env, config *tls.Config) {
		var aborted atomic.Int32
		o := e.serveOn(faulty.Listen(e, faulty.AnyPort), abortingResumption(&aborted), site)
		c := e.client(Config{TLS: config, Pool: neverReused})
		for range 5 {
			e.succeeds(c.Execute(&Request{Method: "POST", URL: o.URL}))
		}
		equal(e, "aborted handshakes", aborted.Load(), 1)
		equal(e, "requests", o.requests.Load(), 5)

		other := e.serve(site)
		e.get(c, other.URL)
		equal(e, "another server is resumed", e.echoed(c, &Request{URL: other.URL}).Resumed, true)
	})
}

func TestAProxyThatAbortsAResumedSessionIsAskedOnce(t *testing.T) {
	onEachTLSVersion(t, func(e *env, config *tls.Config) {
		var aborted atomic.Int32
		o, p := e.serve(site), proxy.HTTP(e, abortingResumption(&aborted), nil)
		c := e.client(Config{TLS: config, Pool: neverReused, Proxy: p.As(nil)})
		for range 4 {
			e.get(c, o.URL)
		}
		equal(e, "aborted handshakes", aborted.Load(), 1)
		equal(e, "the origin is resumed", e.echoed(c, &Request{URL: o.URL}).Resumed, true)
	})
}

func TestRenegotiationMayBeAllowedWhereNoneHappens(t *testing.T) {
	onEachTLSVersion(t, func(e *env, config *tls.Config) {
		config.Renegotiation = tls.RenegotiateFreelyAsClient
		o, c := e.serve(site), e.client(Config{TLS: config})
		body := patterned(300_000)
		for range 3 {
			equal(e, "body", string(e.echoed(c, &Request{Method: "POST", URL: o.URL, Body: body}).Body), string(body))
		}
		equal(e, "connections", o.accepted.Load(), 1)
		c.CloseIdleConnections()
		e.eventually("the server sees the close", func() bool { return o.open.Load() == 0 })
	})
}

// In TLS 1.3 the client's side of the handshake has ended by the time that
// VerifyConnection refuses.
func TestAServerThatRefusesAResumedSessionLateIsAskedOnce(t *testing.T) {
	onEachTLSVersion(t, func(e *env, config *tls.Config) {
		var aborted atomic.Int32
		server := serverTLS()
		server.VerifyConnection = func(state tls.ConnectionState) error {
			if !state.DidResume {
				return nil
			}
			aborted.Add(1)
			return errors.New("no resumption")
		}
		o, c := e.serveOn(faulty.Listen(e, faulty.AnyPort), server, site), e.client(Config{TLS: config, Pool: neverReused})
		for range 5 {
			e.get(c, o.URL)
		}
		equal(e, "aborted handshakes", aborted.Load(), 1)
	})
}
