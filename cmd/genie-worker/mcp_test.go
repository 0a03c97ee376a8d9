package main

import (
	"crypto/rand"
	"fmt"
	"syscall"
	"testing"

	"genie/internal/testbed"
)

func (h *host) mcp() *peer {
	h.tb.Helper()
	p := h.talk("mcp", "--thread", "$t")
	p.ask(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18",`+
		`"capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`, "genie-worker")
	p.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return p
}

func TestMCPToolsWorkInTheThreadOfTheCommandLine(t *testing.T) {
	h := newHost(t, "")
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, "n = 42;"))
	p := h.mcp()
	call := func(tool, arguments string, words ...string) {
		t.Helper()
		const request = `{"jsonrpc":"2.0","id":%q,"method":"tools/call","params":{"name":%q,"arguments":%s}}`
		p.ask(fmt.Sprintf(request, rand.Text(), tool, arguments), words...)
	}
	call("eval", `{"repo":"o/r","attr":"n"}`, `"stdout_tail":"42\n"`, `"tier":"public"`)
	call("clone", `{"repo":"o/r"}`, `"worktreeSubdir":"r"`, "!"+h.dir)
	call("eval", `{"worktreeSubdir":"r","attr":"n","apply":"n: n + 1"}`, `"43\n"`)
	call("propose", `{"document_id":"d","title":"T","problem":"P","solution":"S"}`, "pending")
	call("recall", `{"query":"T"}`, `"results":[]`)
	for _, arguments := range []string{
		`"repo":"o/r","thread":"$other"`,
		`"repo":"o/r","trusted":"yes"`,
		`"repo":"` + h.dir + `"`,
		`"worktreeSubdir":"../.."`,
		`"worktreeSubdir":"r","rev":"v1"`,
	} {
		call("eval", `{"attr":"n",`+arguments+`}`, `"isError":true`)
	}
	if status := p.end(); status != 0 {
		t.Errorf("status %d: %s", status, &p.stderr)
	}
	wantAll(t, h.run("threads", "list"), "$t", "!$other")
	wantAll(t, h.run("audit", "--thread", "$t"), "Declared tool calls: 8", "pending")
}

func TestMCPEndsOnASignalDuringACall(t *testing.T) {
	h := newHost(t, `eval.timeout = "1h"`)
	// The marker names the flake's folder, since a kept evaluator's command line has no apply.
	marker := rand.Text()
	h.forge.Repo(t, "o/r").Commit(testbed.Files{marker + "/flake.nix": testbed.Flake(t, spin)["flake.nix"]})
	p := h.mcp()
	p.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"eval",` +
		`"arguments":{"repo":"github:o/r?dir=` + marker + `","attr":"spin"}}}`)
	testbed.Eventually(t, "Nix runs", func() bool { return testbed.Processes(marker) > 2 })
	testbed.Check(t, p.Process.Signal(syscall.SIGTERM))
	_ = p.Wait()
	if p.ProcessState.ExitCode() != 143 || testbed.Processes(marker) > 0 {
		t.Errorf("%s: %s", p.ProcessState, &p.stderr)
	}
	wantAll(t, h.run("audit", "--kind", "toolCall"), "cancelled")
}

func TestMCPNamesALineThatIsNoMessage(t *testing.T) {
	p := newHost(t, "").mcp()
	p.send("hello")
	if status := p.end(); status != 2 {
		t.Errorf("status %d", status)
	}
	wantAll(t, p.stderr.String(), "one JSON-RPC message")
}

func TestMCPReportsTheProgressOfALongCall(t *testing.T) {
	h := newHost(t, `eval.timeout = "1h"`)
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, spin))
	p := h.mcp()
	p.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"eval","_meta":{"progressToken":"mine"},`+
		`"arguments":{"repo":"o/r","attr":"spin"}}}`,
		"notifications/progress", `"progressToken":"mine"`, `"progress":1`)
	testbed.Check(t, p.Process.Signal(syscall.SIGTERM))
	_ = p.Wait()
}

func TestMCPAsksEachKindOfQuestion(t *testing.T) {
	h := newHost(t, "")
	repo := h.forge.Repo(t, "o/r")
	good := repo.Commit(testbed.Flake(t, "n = 1;"))
	bad := repo.Commit(testbed.Flake(t, "n = { }.typo;"))
	p := h.mcp()
	call := func(tool, arguments string, words ...string) {
		t.Helper()
		const request = `{"jsonrpc":"2.0","id":%q,"method":"tools/call","params":` +
			`{"name":%q,"arguments":{"repo":"o/r"%s}}}`
		p.ask(fmt.Sprintf(request, rand.Text(), tool, arguments), words...)
	}
	call("eval", `,"attr":"n"`, `"file":"flake.nix"`, "!isError")
	call("compare", `,"attr":"n","from":"`+good+`"`, `"same":false`, "!isError")
	call("bisect", `,"attr":"n","good":"`+good+`"`, `"first_bad":"`+bad)
	call("outputs", `,"attr":"n"`, `"isError":true`, "attr")
	if hasOldNix(t) {
		call("outputs", "", "need Nix 2.26")
		return
	}
	call("outputs", "", `"name":"n"`, "!isError")
	call("option", `,"option":"a"`, "attr must name a module evaluation", "!isError")
}
