package peers

import (
	"bufio"
	"crypto/tls"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/test/peers/internal/server"
)

// As IIS does, OpenSSL's server here asks for a client certificate only once it
// has seen the request, by a second handshake.
func TestAServerMayRenegotiateToAskForAClientCertificate(t *testing.T) {
	t.Parallel()
	g, trust := newGroup(t)
	addr := server.FreeAddr()
	openssl := exec.CommandContext(limited(t), "openssl", "s_server", "-accept", addr, "-tls1_2", "-cert", g.CertFile, "-key", g.KeyFile)
	keyboard, err := openssl.StdinPipe()
	check(t, err)
	output, err := openssl.StdoutPipe()
	check(t, err)
	check(t, openssl.Start())
	t.Cleanup(func() { _ = openssl.Process.Kill(); _ = openssl.Wait() })
	screen := bufio.NewScanner(output)
	shows := func(text string) {
		for screen.Scan() {
			if strings.HasPrefix(screen.Text(), text) {
				return
			}
		}
		t.Fatalf("the server never showed %q", text)
	}
	types := func(text string) {
		_, err := io.WriteString(keyboard, text)
		check(t, err)
	}

	asked := make(chan struct{})
	trust.Renegotiation = tls.RenegotiateOnceAsClient
	trust.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		close(asked)
		return new(tls.Certificate), nil
	}
	client, err := asynchttp.New(asynchttp.Config{TLS: trust})
	check(t, err)
	defer client.Close()

	shows("ACCEPT")
	reply := client.Execute(&asynchttp.Request{URL: "https://" + addr + "/private"})
	shows("GET /private")
	types("R\n") // renegotiate, and ask for a certificate
	await(t, "the server asks for a certificate", asked)
	types("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nwelcome")
	resp, err := reply.Wait(limited(t))
	check(t, err)
	equal(t, "the body", string(resp.Body), "welcome")
}
