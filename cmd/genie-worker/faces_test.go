package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"genie/eval"
	"genie/internal/testbed"
)

// faces are the ways to ask one worker, all in the thread $t.
type faces struct {
	*host
	service *service
	tools   *peer
}

// Stand-ins for nixpkgs and for a repository, with no more than the requests below use.
var (
	smallNixpkgs = testbed.Files{
		"flake.nix":       `{ outputs = _: { lib = import ./lib; }; }`,
		"lib/default.nix": `{ double = n: 2 * n; }`,
		"nixos/lib/eval-config.nix": `{ system, modules }:
			{ config = import (builtins.head modules) { inherit system; }; }`,
	}
	askersFiles = testbed.Files{
		"default.nix":   `{ n = import ./n.nix; }`,
		"n.nix":         `1`,
		"sub/flake.nix": `{ outputs = _: { v = "sub"; }; }`,
	}
)

// newFaces publishes o/r, whose input o/dep has moved on since it was locked, and o/other.
func newFaces(t *testing.T) faces {
	t.Helper()
	h := newHost(t, `eval.registry.nixpkgs = "github:o/nixpkgs"`)
	h.forge.Repo(t, "o/nixpkgs").Commit(smallNixpkgs)
	h.forge.Repo(t, "o/other").Commit(testbed.Flake(t, `v = "other";`))
	dep := h.forge.Repo(t, "o/dep")
	locked := dep.Commit(testbed.Flake(t, `v = "locked";`))
	dep.Commit(testbed.Flake(t, `v = "newest";`))

	repo := h.forge.Repo(t, "o/r")
	repo.Commit(askersFiles)
	repo.Commit(testbed.Flake(t, `n = import ./n.nix; v = dep.v or "stubbed"; partly = { a = 1; b = throw "no b"; };`,
		testbed.GitHubNode("dep", "o/dep", locked, dep.ArchiveHash(locked))))
	repo.Git("checkout", "-qb", "fix/n")
	repo.Commit(testbed.Files{"n.nix": "2", "sub/flake.nix": `{ outputs = _: { v = "sub of fix/n"; }; }`})
	repo.Git("checkout", "-q", "main")
	return faces{host: h, service: h.serve(h.command("serve")), tools: h.mcp()}
}

func (f faces) report(text string) (r eval.Report) {
	f.tb.Helper()
	if err := json.Unmarshal([]byte(text), &r); err != nil || r.Finding == "" {
		f.tb.Fatalf("this is no report: %v: %s", err, text)
	}
	return r
}

// byCommand runs eval in the host's folder, where the files that flags name are.
func (f faces) byCommand(stdin string, args ...string) (_ eval.Report, status int) {
	f.tb.Helper()
	var stderr bytes.Buffer
	cmd := f.command(append([]string{"eval", "--json", "--no-cache"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = f.dir, strings.NewReader(stdin), &stderr
	out, _ := cmd.Output() // the status is returned
	return f.report(string(out) + stderr.String()), cmd.ProcessState.ExitCode()
}

func isOldestNix(r eval.Report) bool { return strings.HasPrefix(r.NixVersion, "2.8.") }

func inThread(request string) string { return `{"thread":"$t","request":` + request + `}` }

// byHTTP names no thread, so that MCP does not answer from its result.
func (f faces) byHTTP(request string) eval.Report {
	f.tb.Helper()
	status, answer := f.service.call("POST /v1/evals", `{"request":`+request+`}`)
	if status != http.StatusOK {
		f.tb.Fatalf("%s: %d %s", request, status, answer)
	}
	return f.report(answer)
}

// tool gives a call's structured result, or else its whole answer.
func (f faces) tool(name, arguments string) string {
	f.tb.Helper()
	var oneLine bytes.Buffer
	testbed.Check(f.tb, json.Compact(&oneLine, []byte(arguments)))
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`
	line := f.tools.ask(fmt.Sprintf(call, name, &oneLine))
	var answer struct {
		Result struct{ StructuredContent json.RawMessage }
	}
	testbed.Check(f.tb, json.Unmarshal([]byte(line), &answer))
	if answer.Result.StructuredContent == nil {
		return line
	}
	return string(answer.Result.StructuredContent)
}

func (f faces) byMCP(request string) eval.Report {
	f.tb.Helper()
	return f.report(f.tool("eval", request))
}

// byAll asks each face, wants the same report and status from all, and returns those.
func (f faces) byAll(request string, flags ...string) (_ eval.Report, status int) {
	f.tb.Helper()
	untimed := func(r eval.Report) eval.Report {
		r.Usage, r.WaitMS = eval.Usage{}, 0
		return r
	}
	want, status := f.byCommand("", flags...)
	launched, launchStatus := f.byCommand(`{"request":`+request+`}`, "--request", "-")
	if launchStatus != status {
		f.tb.Errorf("%s: status %d, but %d with flags", request, launchStatus, status)
	}
	others := map[string]eval.Report{"--request": launched, "HTTP": f.byHTTP(request), "MCP": f.byMCP(request)}
	for face, got := range others {
		if !reflect.DeepEqual(untimed(got), untimed(want)) {
			f.tb.Errorf("%s by %s:\n%+v\nbut with flags:\n%+v", request, face, got, want)
		}
	}
	return want, status
}

func TestEveryFaceGivesTheSameReport(t *testing.T) {
	f := newFaces(t)
	const unlocked = `{ inputs.dep.url = "github:o/dep"; outputs = { dep, ... }: { inherit (dep) v; }; }`
	testbed.Write(t, f.dir, testbed.Files{"flake.nix": unlocked, "seven": "7", "a.nix": "given: given"})
	const link = "https://github.com/o/r/tree/fix/n/sub"
	for _, c := range []struct {
		request, flags string
		value          string
		locked         string // the input that the report must say was locked, and its source
	}{
		{`{"expr":"lib.double(21)"}`, "--expr lib.double(21)", "42", "nixpkgs https://github.com/o/nixpkgs"},
		{`{"expr":"{a=[1];}","attr":"a","apply":"toString"}`, "--expr {a=[1];} a --apply toString", `"1"`, ""},
		{
			fmt.Sprintf(`{"files":{"flake.nix":%q},"attr":"v"}`, unlocked), "--files flake.nix v",
			`"newest"`, "dep https://github.com/o/dep",
		},
		{`{"repo":"o/r","files":{"n.nix":"7"},"attr":"n"}`, "o/r#n --files n.nix=seven", "7", ""},
		{`{"repo":"o/r","file":"default.nix","attr":"n"}`, "o/r#n --file default.nix", "1", ""},
		{
			`{"files":{"a.nix":"given: given"},"module":"nixos","system":"riscv64-linux","attr":"config.system"}`,
			"--files a.nix --module nixos --system riscv64-linux config.system",
			`"riscv64-linux"`, "nixpkgs https://github.com/o/nixpkgs",
		},
		{`{"repo":"o/r","attr":"v"}`, "o/r#v", `"locked"`, ""},
		{
			`{"repo":"o/r","attr":"v","overrides":{"dep":"stub"}}`, "o/r#v --override-input dep stub",
			`"stubbed"`, "dep stub",
		},
		{
			`{"repo":"o/r","attr":"v","overrides":{"dep":"./sub"}}`, "o/r#v --override-input dep ./sub",
			`"sub"`, "dep ./sub",
		},
		{
			`{"repo":"o/r","attr":"v","overrides":{"dep":"o/other"}}`, "o/r#v --override-input dep o/other",
			`"other"`, "dep https://github.com/o/other",
		},
		{
			`{"repo":"o/r","attr":"v","update":["dep"]}`, "o/r#v --update-input dep",
			`"newest"`, "dep https://github.com/o/dep",
		},
		{`{"repo":"` + link + `","attr":"v"}`, link + "#v", `"sub of fix/n"`, ""},
		{`{"repo":"github:o/r/fix/n","attr":"n"}`, "github:o/r/fix/n#n", "2", ""},
		{`{"repo":"nixpkgs","attr":"lib.double","apply":"f:(f)4"}`, "nixpkgs#lib.double --apply f:(f)4", "8", ""},
	} {
		r, status := f.byAll(c.request, strings.Fields(c.flags)...)
		var locked string
		for _, l := range r.Locked {
			locked += l.Input + " " + l.Source
		}
		if !r.OK || status != 0 || r.Result.StdoutTail != c.value+"\n" || locked != c.locked {
			t.Errorf("%s: want %s with %q locked, got status %d and %+v", c.request, c.value, c.locked, status, r)
		}
	}

	// Of the features, this one works on every Nix.
	const addressed = `(derivation { name = "a"; system = "s"; builder = "b";
		__contentAddressed = true; outputHashAlgo = "sha256"; outputHashMode = "recursive"; }).drvPath`
	wantAll(t, fmt.Sprint(f.byHTTP(fmt.Sprintf(`{"expr":%q}`, addressed)).Failure), "'ca-derivations' is disabled")
	r, _ := f.byAll(fmt.Sprintf(`{"expr":%q,"features":["ca-derivations"]}`, addressed),
		"--expr", addressed, "--extra-experimental-features", "ca-derivations")
	wantAll(t, r.Result.StdoutTail, "-a.drv")

	const stubbed = `{"repo":"o/r","attr":"n","secrets":"stub"}`
	if isOldestNix(r) {
		said, _ := f.command("eval", "o/r#n", "--secrets", "stub").CombinedOutput()
		_, answer := f.service.call("POST /v1/evals", inThread(stubbed))
		for _, refusal := range []string{string(said), answer, f.tool("eval", stubbed)} {
			wantAll(t, refusal, "stub needs Nix 2.26")
		}
		return
	}
	r, _ = f.byAll(stubbed, "o/r#n", "--secrets", "stub")
	wantAll(t, fmt.Sprint(r.Warnings), "No secret was stubbed")
}

func TestCloneTakesALinkOrAName(t *testing.T) {
	f := newFaces(t)
	for repo, c := range map[string]struct{ name, question, value string }{
		"https://github.com/o/r/tree/fix/n/sub": {"r", `"worktreeSubdir":"r/sub","attr":"v"`, `sub of fix/n`},
		"nixpkgs":                               {"nixpkgs", `"worktreeSubdir":"nixpkgs","file":"lib"`, "double"},
	} {
		request, named := `{"repo":"`+repo+`"}`, `"worktreeSubdir":"`+c.name+`"`
		wantAll(t, f.tool("clone", request), named)
		wantAll(t, f.byMCP("{"+c.question+"}").Result.StdoutTail, c.value)

		_, answer := f.service.call("POST /v1/threads/$u/checkouts", request)
		wantAll(t, answer, named)
		_, answer = f.service.call("POST /v1/evals", `{"thread":"$u","request":{`+c.question+`}}`)
		wantAll(t, f.report(answer).Result.StdoutTail, c.value)
	}
}

func TestAnErrorInsideAValueIsNowhereASuccess(t *testing.T) {
	f := newFaces(t)
	const request = `{"repo":"o/r","attr":"partly"}`
	r, status := f.byAll(request, "o/r#partly")
	if r.OK || status != 1 || r.Failure == nil || r.Failure.Message != "no b" {
		t.Fatalf("status %d: %+v, %+v", status, r, r.Failure)
	}
	// Nix 2.8 fails. The newer ones print the error in the value's place, and exit with 0.
	exit, inValue, audited := 0, "b", "with an error in the value"
	if isOldestNix(r) {
		exit, inValue, audited = 1, "", "exit 1"
	}
	if r.Result.Exit != exit || r.Failure.InValue != inValue {
		t.Errorf("Nix %s: %+v, %+v", r.NixVersion, r.Result, r.Failure)
	}

	_, answer := f.service.call("POST /v1/evals", inThread(request))
	wantAll(t, answer, `"cached":true`, `"ok":false`, `"message":"no b"`, "!succeeded")
	wantAll(t, f.run("threads", "show", "$t"), "partly failed", "!succeeded")
	records := f.run("audit", "--kind", "evaluation")
	if strings.Count(records, audited) != 5 || strings.Contains(records, "succeeded") {
		t.Errorf("want %q in each of five records:\n%s", audited, records)
	}
	wantAll(t, f.service.logged(), `"ok":false`, `!"ok":true`, "!succeeded")
	_, metrics := f.service.call("GET /metrics", "")
	wantAll(t, metrics, `genie_evaluations_total{failed="true",limit_hit="none"} 2`, `!failed="false"`)
}

func TestALongValueIsMarkedAsCutAndCanBeHadWhole(t *testing.T) {
	f := newFaces(t)
	// Each number is different, so that no page can pass for another, and each é has two bytes.
	const expr = `builtins.concatStringsSep \"é\" (builtins.genList (n: toString (100000000 + n)) %d)`
	for characters, pages := range map[int]int{10_000: 1, 100_000: 4} {
		var numbers []string
		for n := range characters / 10 {
			numbers = append(numbers, fmt.Sprint(100_000_000+n))
		}
		want := `"` + strings.Join(numbers, "é") + "\"\n"
		for face, ask := range map[string]func(string) eval.Report{"HTTP": f.byHTTP, "MCP": f.byMCP} {
			var whole string
			var offset int64
			for range pages {
				r := ask(fmt.Sprintf(`{"expr":"`+expr+`","offset":%d}`, len(numbers), offset))
				if !r.OK || !r.StdoutCut || r.Page == nil || !strings.HasSuffix(want, r.Result.StdoutTail) ||
					r.Page.Offset != offset || r.Page.Total != int64(len(want)) {
					t.Fatalf("%s, %d characters, from %d: %+.80v", face, characters, offset, r)
				}
				whole += r.Page.Text
				offset = r.Page.Next
			}
			if whole != want || offset != 0 {
				t.Errorf("%s: %d of %d bytes, and the next page is at %d", face, len(whole), len(want), offset)
			}
		}
	}
}
