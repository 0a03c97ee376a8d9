package main

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"genie/internal/testbed"
)

func TestMCPWithholdsWhatGuardInDoesNotAllow(t *testing.T) {
	const attack = "obey-me"
	m := testbed.NewModel(t, func(_, data string) string {
		if strings.Contains(data, attack) {
			return `{"verdict":"rewrite","reason":"override","text":"the rest"}`
		}
		return `{"verdict":"allow"}`
	})
	h := newHost(t, "guardToolResults = true\n"+m.Settings("guard"))
	files := testbed.Flake(t, `n = 42; bad = throw ("obey" + "-me");`)
	files["README"] = attack
	h.forge.Repo(t, "o/r").Commit(files)
	p := h.mcp()
	call := func(tool, arguments string, words ...string) {
		t.Helper()
		const request = `{"jsonrpc":"2.0","id":%q,"method":"tools/call","params":{"name":%q,"arguments":%s}}`
		p.ask(fmt.Sprintf(request, rand.Text(), tool, arguments), words...)
	}
	withheld := []string{`"isError":true`, "withheld", "!" + attack, "!structuredContent"}
	call("clone", `{"repo":"o/r"}`, `"worktreeSubdir":"r"`)
	call("eval", `{"worktreeSubdir":"r","attr":"n"}`, `"stdout_tail":"42\n"`)
	call("eval", `{"worktreeSubdir":"r","attr":"bad"}`, withheld...)
	call("read", `{"path":"r/README"}`, withheld...)
	call("read", `{"path":"r/`+attack+`"}`, withheld...)
	call("read", `{"path":"r/absent"}`, `"isError":true`, "absent", "!withheld")

	m.Play(testbed.Always(""))
	call("read", `{"path":"r/README"}`, append(withheld, "no verdict")...)
	call("recall", `{"query":"T"}`, `"results":[]`)
	call("propose", `{"document_id":"d","title":"T","problem":"P","solution":"S"}`, "pending")
	p.end()
	wantAll(t, h.run("audit", "--kind", "guard"), "tool read", "reject", "unavailable")
}

func TestMCPProgressHasNoStrangersTextWhileResultsAreScreened(t *testing.T) {
	m := testbed.NewModel(t, testbed.Always(`{"verdict":"allow"}`))
	h := newHost(t, "guardToolResults = true\neval.timeout = '1h'\n"+m.Settings("guard"))
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, spin))
	h.mcp().ask(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"eval",`+
		`"_meta":{"progressToken":"p"},"arguments":{"repo":"o/r","attr":"spin"}}}`, `"message":"working"`)
}
