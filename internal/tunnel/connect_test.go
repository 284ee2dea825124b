package tunnel

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/asynchttp/asynchttp/internal/fault"
)

// proxy plays back its replies, and keeps what it is sent.
type proxy struct {
	io.Reader
	sent     bytes.Buffer
	writeErr error
}

func replying(replies string) *proxy { return &proxy{Reader: strings.NewReader(replies)} }

func (p *proxy) Write(b []byte) (int, error) {
	if p.writeErr != nil {
		return 0, p.writeErr
	}
	return p.sent.Write(b)
}

func (p *proxy) unread() string {
	rest, _ := io.ReadAll(p)
	return string(rest)
}

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

func connect(p *proxy) error { return Connect(p, "origin.test:443", "", 1024) }

func TestConnectSendsTheAuthorityAndCredentials(t *testing.T) {
	for authorization, field := range map[string]string{"": "", "Basic dTpw": "Proxy-Authorization: Basic dTpw\r\n"} {
		p := replying(established)
		err := Connect(p, "[::1]:443", authorization, -1)
		if want := "CONNECT [::1]:443 HTTP/1.1\r\nHost: [::1]:443\r\nUser-Agent: asynchttp\r\n" + field + "\r\n"; err != nil || p.sent.String() != want {
			t.Errorf("sent %q, want %q: %v", &p.sent, want, err)
		}
	}
}

func TestAny2xxOpensTheTunnel(t *testing.T) {
	for _, reply := range []string{
		established,
		"HTTP/1.0 204\n\n",
		"HTTP/1.1 100 Continue\r\n\r\n" + established,
		"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n",
	} {
		if err := connect(&proxy{Reader: iotest.DataErrReader(strings.NewReader(reply))}); err != nil {
			t.Errorf("%q with EOF: %v", reply, err)
		}
		for i := range len(reply) {
			p := &proxy{Reader: io.MultiReader(strings.NewReader(reply[:i]), strings.NewReader(reply[i:]), strings.NewReader("origin"))}
			if err := connect(p); err != nil || p.unread() != "origin" {
				t.Errorf("%q split at %d: %v", reply, i, err)
			}
		}
	}
}

func TestRefusalHasTheHeaderButNotTheProxysWords(t *testing.T) {
	err := connect(replying("HTTP/1.1 407 Call this number\r\nProxy-Authenticate: Basic\r\nContent-Length: 999\r\n\r\nsome"))
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || refusal.Header.Get("Proxy-Authenticate") != "Basic" || err.Error() != "proxy refused: 407 Proxy Authentication Required" {
		t.Errorf("got %v", err)
	}
}

var badAnswers = map[string]error{
	established + "injected": fault.ErrProtocol,
	"SSH-2.0":                fault.ErrProtocol,
	"HTTP/1.1 101\r\n\r\n":   fault.ErrProtocol,
	"HTTP/1.1 200 OK\r\n":    io.ErrUnexpectedEOF,
	"":                       io.ErrUnexpectedEOF,

	strings.Repeat("HTTP/1.1 100\r\n\r\n", 100): fault.ErrHeaderTooLarge,
}

func TestBadAnswersToConnectFail(t *testing.T) {
	for reply, want := range badAnswers {
		if err := connect(replying(reply)); !errors.Is(err, want) {
			t.Errorf("%.60q: got %v, want %v", reply, err, want)
		}
	}
}

func TestNothingIsSentForARequestThatCannotBeEncoded(t *testing.T) {
	p, long := replying(""), strings.Repeat("x", 256)
	for i, err := range []error{
		Connect(p, "a.test:1\r\nX: 1", "", -1),
		Connect(p, "a b:1", "", -1),
		Connect(p, "a.test:1", "Basic\nX: 1", -1),
		SOCKS5(p, "", 1, "", ""),
		SOCKS5(p, long, 1, "", ""),
		SOCKS5(p, "a.test", 1, long, ""),
		SOCKS5(p, "a.test", 1, "u", long),
	} {
		if !errors.Is(err, fault.ErrInvalidRequest) || p.sent.Len() > 0 {
			t.Errorf("case %d: sent %q: %v", i, &p.sent, err)
		}
	}
}

func TestConnectionErrorsPassThrough(t *testing.T) {
	reset := errors.New("reset")
	for _, handshake := range []func(*proxy) error{connect, socksWithLogin} {
		for _, p := range []*proxy{{Reader: iotest.ErrReader(reset)}, {writeErr: reset}} {
			if err := handshake(p); !errors.Is(err, reset) {
				t.Errorf("got %v", err)
			}
		}
	}
}

// checkClassified fails unless err is nil or of a kind that callers expect.
func checkClassified(t *testing.T, err error) {
	_, refused := errors.AsType[*Refusal](err)
	if err != nil && !refused && !errors.Is(err, fault.ErrProtocol) &&
		!errors.Is(err, fault.ErrHeaderTooLarge) && !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("unclassified error: %v", err)
	}
}

func FuzzConnect(f *testing.F) {
	f.Add(established)
	for reply := range badAnswers {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		slow := &proxy{Reader: iotest.OneByteReader(strings.NewReader(reply))}
		wholeErr, slowErr := connect(replying(reply)), connect(slow)
		checkClassified(t, wholeErr)
		checkClassified(t, slowErr)
		if endsWithHead := slowErr == nil && slow.unread() == ""; endsWithHead != (wholeErr == nil) {
			t.Fatalf("whole: %v; byte by byte: %v", wholeErr, slowErr)
		}
	})
}
