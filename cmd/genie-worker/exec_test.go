package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"genie/internal/testbed"
)

// listener counts the requests that reach it.
func listener(t *testing.T) (address string, hits *atomic.Int64) {
	t.Helper()
	hits = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		fmt.Fprint(w, "reached")
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), hits
}

// allow replaces the empty allowlist.
func (h *host) allow(address string) {
	settings, err := os.ReadFile(h.dir + "/settings.toml")
	testbed.Check(h.tb, err)
	allowing := strings.Replace(string(settings), "[]", fmt.Sprintf("[%q]", address), 1)
	testbed.Write(h.tb, h.dir, testbed.Files{"settings.toml": allowing})
}

func TestExecReachesOnlyAllowedHosts(t *testing.T) {
	h := newHost(t, "")
	listed, _ := listener(t)
	unlisted, hits := listener(t)
	h.allow(listed)
	const script = `curl -s "$0"; curl -sf "$1" || curl -s --noproxy '*' "$1" || echo " and no further"`
	out, err := h.command("exec", "--dir", t.TempDir(), "sh", "-c", script, listed, unlisted).CombinedOutput()
	wantAll(t, string(out), "reached and no further", "egress to "+unlisted+" is denied")
	if err != nil || hits.Load() > 0 {
		t.Errorf("%v, with %d requests", err, hits.Load())
	}
	wantAll(t, h.run("audit", "--kind", "egress"), listed, "allowed", unlisted, "denied")
}

func TestExecOutlastsCtrlZAndLeavesTheTerminalAsItWas(t *testing.T) {
	outer, inner, err := pty.Open()
	testbed.Check(t, err)
	defer outer.Close()
	defer inner.Close()
	before, err := term.GetState(int(inner.Fd()))
	testbed.Check(t, err)
	cmd := newHost(t, "").command("exec", "--dir", t.TempDir(), "sh", "-c", "stty raw -echo; echo; head -c1")
	cmd.Stdin, cmd.Stdout = inner, inner
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	testbed.Check(t, cmd.Start())
	_, err = outer.Read(make([]byte, 1))
	testbed.Check(t, err)
	testbed.Check(t, cmd.Process.Signal(syscall.SIGTSTP))
	_, err = outer.WriteString("x")
	testbed.Check(t, err)
	testbed.Check(t, cmd.Wait())
	if after, err := term.GetState(int(inner.Fd())); err != nil || *after != *before {
		t.Errorf("%+v became %+v: %v", before, after, err)
	}
}

func TestExecKeepsNamedVariablesOffCommandLines(t *testing.T) {
	h := newHost(t, "")
	secret := rand.Text()
	t.Setenv("NAMED", secret)
	p := h.talk("exec", "--dir", t.TempDir(), "--env", "NAMED", "sh", "-c", `echo "$NAMED"; cat`)
	if got := p.next(); got != secret || testbed.Processes(secret) > 0 {
		t.Errorf("it printed %q, and %d command lines have it", got, testbed.Processes(secret))
	}
}
