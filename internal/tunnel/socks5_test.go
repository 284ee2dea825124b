package tunnel

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/asynchttp/asynchttp/internal/fault"
)

const (
	noLoginNeeded = "\x05\x00"
	loggedIn      = "\x05\x02" + "\x01\x00"
	granted       = "\x05\x00\x00\x01\x7f\x00\x00\x01\x12\x34"
)

func socksWithLogin(p *proxy) error { return SOCKS5(p, "a.test", 443, "user", "pw") }

func TestSOCKSSendsNamesUnresolvedAndLiteralsAsAddresses(t *testing.T) {
	for host, address := range map[string]string{
		"localhost":        "\x03\x09localhost",
		"127.0.0.2":        "\x01\x7f\x00\x00\x02",
		"::ffff:127.0.0.2": "\x01\x7f\x00\x00\x02",
		"::1":              "\x04" + strings.Repeat("\x00", 15) + "\x01",
	} {
		p := replying(noLoginNeeded + granted)
		err := SOCKS5(p, host, 443, "", "")
		if want := "\x05\x01\x00" + "\x05\x01\x00" + address + "\x01\xbb"; err != nil || p.sent.String() != want {
			t.Errorf("%s: sent %q, want %q: %v", host, &p.sent, want, err)
		}
	}
}

func TestSOCKSLogsInOnlyWhenAsked(t *testing.T) {
	long := strings.Repeat("x", 255)
	login := "\x01\xff" + long + "\xff" + long
	for replies, sent := range map[string]string{noLoginNeeded: "", loggedIn: login, "\x05\x02\x05\x00": login} {
		p := replying(replies + granted)
		err := SOCKS5(p, long, 80, long, long)
		if want := "\x05\x02\x00\x02" + sent + "\x05\x01\x00\x03\xff" + long + "\x00\x50"; err != nil || p.sent.String() != want {
			t.Errorf("%q: sent %q: %v", replies, &p.sent, err)
		}
	}
}

func TestSOCKSReadsExactlyItsReplies(t *testing.T) {
	for _, bound := range []string{"\x01abcd", "\x04" + strings.Repeat("6", 16), "\x03\x00", "\x03\xff" + strings.Repeat("n", 255)} {
		replies := loggedIn + "\x05\x00\x00" + bound + "\x12\x34"
		for _, p := range []*proxy{replying(replies + "origin"), {Reader: iotest.OneByteReader(strings.NewReader(replies + "origin"))}} {
			if err := socksWithLogin(p); err != nil || p.unread() != "origin" {
				t.Errorf("%q: %v", bound, err)
			}
		}
		for cut := range len(replies) {
			if err := socksWithLogin(replying(replies[:cut])); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%q: %v", replies[:cut], err)
			}
		}
	}
}

func TestSOCKSRefusalsGiveTheCodeAndItsMeaning(t *testing.T) {
	for _, tc := range []struct {
		user, replies string
		want          Refusal
	}{
		{"u", "\x05\xff", Refusal{Status: 255, Reason: "no acceptable authentication method"}},
		{"", "\x05\x02", Refusal{Status: 255, Reason: "no acceptable authentication method"}},
		{"u", "\x05\x02\x01\x01", Refusal{Status: 1, Reason: "user or password rejected"}},
		{"", noLoginNeeded + "\x05\x05", Refusal{Status: 5, Reason: "connection refused"}},
		{"", noLoginNeeded + "\x05\x63", Refusal{Status: 99, Reason: "unassigned SOCKS5 reply code"}},
	} {
		err := SOCKS5(replying(tc.replies), "a.test", 80, tc.user, "")
		if got, ok := errors.AsType[*Refusal](err); !ok || *got != tc.want {
			t.Errorf("%q: got %v, want %v", tc.replies, err, &tc.want)
		}
	}
}

var notSOCKS5 = []string{
	"HTTP/1.1 400", "\x04\x00", "\x05\x01", "\x05\x02\x00\x00", noLoginNeeded + "\x04\x00", noLoginNeeded + "\x05\x00\x00\x02\x00",
}

func TestMalformedSOCKSRepliesAreProtocolErrors(t *testing.T) {
	for _, replies := range notSOCKS5 {
		if err := socksWithLogin(replying(replies)); !errors.Is(err, fault.ErrProtocol) {
			t.Errorf("%q: %v", replies, err)
		}
	}
}

func FuzzSOCKS5(f *testing.F) {
	for _, replies := range append(notSOCKS5, noLoginNeeded+granted, loggedIn+granted+"origin") {
		f.Add(replies)
	}
	f.Fuzz(func(t *testing.T, replies string) {
		p := replying(replies)
		err := socksWithLogin(p)
		if checkClassified(t, err); err != nil {
			return
		}
		used := len(replies) - len(p.unread())
		if socksWithLogin(replying(replies[:used-1])) == nil {
			t.Fatalf("read %d bytes, and needs fewer", used)
		}
	})
}
