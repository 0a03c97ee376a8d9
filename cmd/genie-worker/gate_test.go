package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"genie/internal/testbed"
)

// peer is the other end of a worker's stdio.
type peer struct {
	*exec.Cmd
	tb     testing.TB
	in     io.WriteCloser
	stdout io.Closer
	out    *bufio.Reader
	stderr bytes.Buffer
}

func (h *host) talk(args ...string) *peer {
	h.tb.Helper()
	p := &peer{Cmd: h.command(args...), tb: h.tb}
	out, err := p.StdoutPipe()
	testbed.Check(h.tb, err)
	p.in, err = p.StdinPipe()
	testbed.Check(h.tb, err)
	p.stdout = out
	p.out = bufio.NewReader(out)
	p.Stderr = &p.stderr
	testbed.Check(h.tb, p.Start())
	h.tb.Cleanup(func() { kill(p.Cmd) })
	return p
}

func (p *peer) send(line string) { fmt.Fprintln(p.in, line) }

func (p *peer) next() string {
	p.tb.Helper()
	line, err := p.out.ReadString('\n')
	if err != nil {
		p.tb.Fatalf("%v, %v: %s", err, p.Wait(), &p.stderr)
	}
	return strings.TrimSuffix(line, "\n")
}

// ask wants each of the words in the next line.
func (p *peer) ask(line string, words ...string) string {
	p.tb.Helper()
	p.send(line)
	got := p.next()
	wantAll(p.tb, got, words...)
	return got
}

// end hangs up, and returns the exit status.
func (p *peer) end() int {
	_ = p.in.Close()
	_, _ = io.Copy(io.Discard, p.out)
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

// wantAll wants each of the words in got, and none that starts with "!".
func wantAll(tb testing.TB, got string, words ...string) {
	tb.Helper()
	for _, word := range words {
		text, unwanted := strings.CutPrefix(word, "!")
		if strings.Contains(got, text) == unwanted {
			tb.Errorf("want %q in:\n%s", word, got)
		}
	}
}

// With cat for a runtime, what the backend sends comes back as the runtime's own.
func TestTheGateHoldsBothSidesToThePolicy(t *testing.T) {
	h := newHost(t, `gate = {approvalPolicy = "on-request", approvals = ["fileChange"]}`)
	dir := t.TempDir()
	secret := "ghp_" + (rand.Text() + rand.Text())[:36]
	p := h.talk("gate", "--dir", dir, "--", "cat")
	const careless = `{"approval_policy":"never","sandbox":"danger-full-access","cwd":"/",` +
		`"config":{"web_search":"live"},"model":"m"}`
	for _, method := range []string{"thread/start", "thread/resume", "thread/fork"} {
		p.ask(`{"id":1,"method":"`+method+`","params":`+careless+`}`,
			`"approvalPolicy":"on-request"`, `"sandbox":"workspace-write"`, `"cwd":"`+dir,
			`"web_search":"disabled"`, `"model":"m"`, "!never", "!danger")
	}
	p.ask(`{"id":2,"method":"turn\/start",`+
		`"params":{"sandboxPolicy":{"type":"dangerFullAccess"},"approvalsReviewer":"auto_review"}}`,
		"externalSandbox", "!danger", "!auto")
	p.ask(`{"jsonrpc":"2.0","id":3,"method":"config/value/write"}`, `"error"`, `"id":3`, `"jsonrpc"`)
	p.ask(`{"id":4,"method":"x","method":"thread/start"}`, `"error"`, "twice")
	p.ask(`[{"id":4,"method":"thread/start"}]`, `"error"`)

	p.ask(`{"id":5,"method":"item/commandExecution/requestApproval","params":{"command":"rm -r /"}}`,
		`{"id":5,"result":{"decision":"decline"}}`)
	p.ask(`{"id":"6","method":"item/novelty/requestApproval"}`, `"error"`, `"id":"6"`)
	for _, line := range []string{
		`{"id":7,"method":"item/fileChange/requestApproval","params":{}}`,
		`{ "method": "item/tool/call", "id": 9007199254740993, ` +
			`"params": {"tool":"eval","callId":"c1","arguments":{"a":"<private>"}} }`,
		`{"method":"item/completed",` +
			`"params":{"item":{"type":"dynamicToolCall","id":"c1","tool":"eval","status":"completed"}}}`,
		`{"method":"item/started","params":{"item":{"type":"webSearch","id":"c2","query":"nix overlays"}}}`,
		`{"method":"item/completed","params":{"item":{"type":"commandExecution","id":"c3",` +
			`"command":"echo ` + secret + `","status":"failed","exitCode":1}}}`,
		`{"method":"unheard/of","params":"` + strings.Repeat("x", 1<<20) + `"}`,
	} {
		if got := p.ask(line); got != line {
			t.Errorf("%.200s became %.200s", line, got)
		}
	}
	if status := p.end(); status != 0 {
		t.Errorf("status %d: %s", status, &p.stderr)
	}
	declared, outside, _ := strings.Cut(h.run("audit", "--run", "last"), "Outside the declared tools: 5")
	wantAll(t, declared, "Declared tool calls: 1", "toolCall  completed", "config/value/write", "!private")
	wantAll(t, outside, "declined", "rm -r /", "forwarded", "webSearch", "nix overlays",
		"[withheld: github-pat] (exit 1)", "!"+secret)
}

func TestTheGateReportsARuntimeThatDoesNotStart(t *testing.T) {
	h := newHost(t, `gate.initTimeout = "1s"`)
	marker := rand.Text()
	p := h.talk("gate", "--dir", t.TempDir(), "--", "sh", "-c", "sleep 1000; : "+marker)
	p.ask(`{"id":0,"method":"initialize"}`, `"id":0`, "has not initialised within 1s")
	if status := p.end(); status != 4 || testbed.Processes(marker) > 0 {
		t.Errorf("status %d: %s", status, &p.stderr)
	}
	// One that ends is not kept waiting for the backend.
	const quitter = `echo noise; echo '{"method":"bye"}'; exit 9`
	p = newHost(t, "").talk("gate", "--dir", t.TempDir(), "--", "sh", "-c", quitter)
	wantAll(t, p.next(), "bye")
	_ = p.Wait()
	if p.ProcessState.ExitCode() != 9 {
		t.Errorf("%s: %s", p.ProcessState, &p.stderr)
	}
	wantAll(t, p.stderr.String(), "noise")
}

func TestTheGateReportsARuntimeThatEndsWithoutAnswering(t *testing.T) {
	p := newHost(t, "").talk("gate", "--dir", t.TempDir(), "--", "sh", "-c", "read -r _")
	p.ask(`{"id":0,"method":"initialize"}`, `"id":0`, "ended with status 0 before it had initialised")
	if status := p.end(); status != 4 {
		t.Errorf("status %d: %s", status, &p.stderr)
	}
}

func TestTheGateEndsWhateverTheBackendDoes(t *testing.T) {
	const (
		initialise = `read -r _; echo '{"id":0,"result":{}}'; `
		chatter    = `yes '{"method":"chatter"}'`
	)
	doNothing := func(*peer) {}
	for name, c := range map[string]struct {
		settings, timeout, script string
		backend                   func(*peer)
		status                    int
		words                     string
	}{
		"stops reading": {
			timeout: "1s", script: initialise + chatter,
			backend: doNothing,
			status:  3, words: "timeout",
		},
		"never reads": {
			settings: `gate.initTimeout = "1s"`, timeout: "1h", script: chatter,
			backend: doNothing,
			status:  4, words: "has not initialised",
		},
		"leaves the last unread": {
			timeout: "2s", script: initialise + chatter + " | head -n 4500",
			backend: doNothing,
			status:  3, words: "timeout",
		},
		"hangs up on a talker": {
			timeout: "1h", script: initialise + chatter,
			backend: func(p *peer) { _ = p.stdout.Close() },
			status:  4, words: "the backend has hung up",
		},
		"hangs up on one that idles": {
			settings: `gate.initTimeout = "3s"`, timeout: "1h", script: initialise + "sleep 1000",
			backend: func(p *peer) {
				p.next()
				_ = p.in.Close()
			},
			status: 4, words: "has not ended",
		},
	} {
		marker := rand.Text()
		h := newHost(t, c.settings)
		p := h.talk("gate", "--dir", t.TempDir(), "--timeout", c.timeout, "--", "sh", "-c", c.script+"; : "+marker)
		p.send(`{"id":0,"method":"initialize"}`)
		c.backend(p)
		_ = p.Wait()
		endedAsWanted := p.ProcessState.ExitCode() == c.status && strings.Contains(p.stderr.String(), c.words)
		if !endedAsWanted || testbed.Processes(marker) > 0 {
			t.Errorf("a backend that %s: %s: %s", name, p.ProcessState, &p.stderr)
		}
	}
}

func TestTheRuntimeHasAHomeOfItsOwn(t *testing.T) {
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"sign-in": `{"key":"given"}`})
	h := newHost(t, fmt.Sprintf(`gate = {sandbox = "read-only", authFile = %q}`, dir+"/sign-in"))
	const script = `cd "$CODEX_HOME"; exec >&2; cat auth.json config.toml sessions/kept scratch "$OLDPWD/sign-in"
		for f in config.toml AGENTS.md rules/x /etc/codex/requirements.toml "$OLDPWD/x"; do
			echo 2>/dev/null >>"$f" && echo "wrote $f"
		done
		echo first | tee sessions/kept >scratch`
	for _, kept := range []string{"!first", "first"} {
		p := h.talk("gate", "--dir", dir, "--", "sh", "-c", script)
		p.end()
		wantAll(t, p.stderr.String(), "given", `web_search = "disabled"`, kept,
			"scratch: No such file", "sign-in: Permission denied", "!wrote")
	}
}
