package peers

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// flakyShop returns a server on which /pay fails.
func flakyShop(t *testing.T) (url string) {
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/pay" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(shop.Close)
	return shop.URL
}

func TestChromiumDrawsEveryChartAndRunsNoName(t *testing.T) {
	const unruly = `</script><img src=x onerror="document.title='run'">`
	g, _ := newGroup(t)
	command, err := g.BuildCommand(t.Context())
	check(t, err)
	url := flakyShop(t)
	check(t, g.Write("shop.http", []byte("### "+unruly+"\nGET "+url+"/\n###\nGET "+url+"/pay\n")))
	for page, c := range map[string]struct {
		args   []string
		charts int
	}{
		"run.html":     {[]string{"load", "-R", "50", "-d", "2s", g.Path("shop.http")}, 9},
		"search.html":  {[]string{"load", "--find-rate", "-R", "20", "-d", "1s", "--threshold", "max<1ns", url}, 7},
		"format1.html": {[]string{"report", "../../load/testdata/format1.json"}, 4},
		"compare.html": {[]string{"compare", "../../load/testdata/format1.json", "../../load/testdata/format2.json"}, 4},
	} {
		said, _ := exec.CommandContext(limited(t), command, append(c.args, "--html", g.Path(page))...).CombinedOutput() // some runs are meant to fail
		browser := exec.CommandContext(t.Context(), "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
			"--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", "--user-data-dir="+g.Path("profile"), "--dump-dom", "file://"+g.Path(page))
		var log strings.Builder
		browser.Stderr = &log
		dom, err := browser.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s%s", page, err, said, &log)
		}
		equal(t, page+": charts", strings.Count(string(dom), "<canvas"), c.charts)
		equal(t, page+": images", strings.Count(string(dom), "<img"), 0)
		equal(t, page+": console", regexp.MustCompile(`CONSOLE.*`).FindString(log.String()), "")
	}
}

func TestTheLiveViewFillsATerminalAndLeavesOnlyTheSummary(t *testing.T) {
	g, _ := newGroup(t)
	command, err := g.BuildCommand(t.Context())
	check(t, err)
	url := flakyShop(t)
	check(t, g.Write("urls.txt", []byte(url+"/\n"+url+"/pay\n")))
	tmux := func(args ...string) string {
		out, err := exec.Command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", g.Path("tmux")}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("tmux %s: %v\n%s", args[0], err, out)
		}
		return string(out)
	}
	// A screen has no events to wait on.
	await := func(pattern string) (screen string) {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
			screen = tmux("capture-pane", "-p")
			if regexp.MustCompile("(?s)" + pattern).MatchString(screen) {
				return screen
			}
		}
		t.Fatalf("the screen never matched %s:\n%s", pattern, screen)
		return ""
	}

	tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", `trap : INT; "$@"; echo "status $?"; exec cat`, "sh", command, "load", "-R", "50", "-d", "5m", g.Path("urls.txt"))
	defer tmux("kill-server")
	screen := await(`urls\.txt +[2-9]\d*s.*In flight.*Requests a second +Latency, p99.*█.*Statuses +Errors.*\d+ × status 503`)
	equal(t, "views on the screen", strings.Count(screen, "In flight"), 1)

	tmux("resize-window", "-x", "70", "-y", "12")
	await(`\Aurls\.txt[^\n]*\n[░█]{64} .*In flight[^│]*× status 503`)

	tmux("resize-window", "-x", "100", "-y", "40")
	tmux("send-keys", "C-c")
	screen = await(`INTERRUPTED.*status 130`)
	equal(t, "what is left of the view", strings.ContainsAny(screen, "░│"), false)
}
