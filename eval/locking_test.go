package eval_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"genie/app/config"
	"genie/eval"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/testbed"
)

func valueFlake(n int) testbed.Files {
	return testbed.Files{"flake.nix": fmt.Sprintf("{ outputs = _: { n = %d; }; }", n)}
}

func (b *bed) nix() nix.Nix {
	n, err := nix.Find(b.t.Context(), b.Sandbox)
	testbed.Check(b.t, err)
	return n
}

func TestUnlockedInputsComeFromTheMirrors(t *testing.T) {
	eitherWay(t, unlockedInputsComeFromTheMirrors)
}

func unlockedInputsComeFromTheMirrors(t *testing.T, b *bed) {
	b.publishRegistry()
	leaf := b.forge.Repo(t, "o/leaf")
	first := leaf.Commit(valueFlake(1))
	b.forge.Repo(t, "o/mid").Commit(testbed.Files{"in/flake.nix": `{
		inputs.leaf.url = "github:o/leaf"; outputs = { self, leaf }: { n = 10 + leaf.n; }; }`})
	pasted := eval.Arguments{Attr: "v", Files: texts{"flake.nix": "\ufeff" + `{
		inputs.mid.url = "github:o/mid?dir=in";
		inputs.data = { url = "git+https://github.com/o/leaf?ref=main"; flake = false; };
		outputs = { self, mid, data, nixpkgs }: { v = [ mid.n data.revCount nixpkgs.lib.version ]; }; }`}}
	locked := []string{"data", "mid", "mid/leaf", "nixpkgs"}

	r := b.wantAnswer(pasted, `[ 11 1 "test" ]`, locked...)
	want := eval.Locked{
		Input: "mid/leaf", Source: "https://github.com/o/leaf", Rev: first, NarHash: leaf.ArchiveHash(first),
	}
	if len(r.Locked) != len(locked) || r.Locked[2] != want || strings.Contains(r.Stderr, "/nix/store") {
		t.Errorf("locked %+v\n%s", r.Locked, r.Stderr)
	}
	packs := b.forge.Packs.Load()
	if !b.wantAnswer(pasted, `[ 11 1 "test" ]`, locked...).Cached || b.forge.Packs.Load() != packs {
		t.Error("it was evaluated or downloaded again")
	}
	leaf.Commit(valueFlake(2))
	b.wantAnswer(pasted, `[ 12 2 "test" ]`, locked...)

	// An input that is pinned to a mirrored commit needs no server.
	b.forge.Close()
	pinned := fmt.Sprintf(`{ inputs.a.url = "github:o/leaf/%s"; outputs = { self, a }: { v = a.n; }; }`, first)
	b.wantAnswer(eval.Arguments{Attr: "v", Files: texts{"flake.nix": pinned}}, "1", "a")
}

func TestAnInputThatCannotBeLockedIsNamedWithItsCause(t *testing.T) {
	b := newBed(t)
	b.forge.Repo(t, "o/leaf").Commit(valueFlake(1))
	for url, cause := range (texts{
		"github:o/leaf/nope": "names a branch, tag or commit that its repository does not have",
		"github:o/private":   "is in a repository that was not found, or is not public",
		"path:../x":          "is a folder outside the source",
	}) {
		a := eval.Arguments{Attr: "v", Files: texts{
			"flake.nix": `{ inputs.p.url = "` + url + `"; outputs = _: { v = 1; }; }`}}
		r := b.ask(a)
		if r.OK || r.Result.LimitHit != eval.None || !strings.Contains(r.Finding, `"p" `+cause) {
			t.Errorf("%s: %s: %s", url, r.Result.LimitHit, r.Finding)
		}
		b.wantAdvice(a, "override it with stub")
		a.Overrides = texts{"p": "stub"}
		b.wantAnswer(a, "1", "p")
	}
}

func TestACheckoutIsSearchedUpwardsAndItsUntrackedFilesAreExplained(t *testing.T) {
	b := newBed(t)
	repo := testbed.NewRepo(t, t.TempDir())
	repo.Commit(testbed.Files{"a/b/n": "", "flake.nix": `{ outputs = _: {
		v = 1; read = builtins.readFile ./new.nix; imported = import ./new.nix; }; }`})
	if r := b.wantValue(repo.Dir+"/a/b#v", "1"); !strings.Contains(fmt.Sprint(r.Warnings), "nearest above") {
		t.Errorf("warnings: %q", r.Warnings)
	}
	_, err := b.try(repo.Dir + "?dir=a#v")
	testbed.WantError(t, err, fault.BadRequest, "no flake.nix")

	testbed.Write(t, repo.Dir, testbed.Files{"new.nix": "1"})
	for _, attr := range []string{"#read", "#imported"} {
		if r := b.eval(repo.Dir + attr); r.OK || !strings.Contains(fmt.Sprint(r.Warnings), "git add") {
			t.Errorf("%s: %q\n%s", attr, r.Warnings, r.Stderr)
		}
	}
}

func TestAnEditedCheckoutLocksAsACleanOne(t *testing.T) {
	b := newBed(t)
	b.publishRegistry()
	repo := testbed.NewRepo(t, t.TempDir())
	repo.Commit(testbed.Files{"n": "", "flake.nix": `{ outputs = { self, nixpkgs }: {
		v = nixpkgs.lib.version; bad = 1 + ""; }; }`})
	for _, edit := range []string{"", "edited"} {
		testbed.Write(t, repo.Dir, testbed.Files{"n": edit})
		b.wantValue(repo.Dir+"#v", `"test"`)
		if r := b.eval(repo.Dir + "#bad"); r.OK || strings.Contains(r.Stderr, "https:") {
			t.Errorf("%s", r.Stderr)
		}
	}
}

func TestAnEditedCheckoutIsNotCopiedInTheSandbox(t *testing.T) {
	b := newBed(t)
	repo := testbed.NewRepo(t, t.TempDir())
	files := testbed.Flake(t, `v = builtins.readFile ./n; bad = 1 + "";`)
	files["n"], files["large"] = "clean", strings.Repeat("0", 74<<20)
	repo.Commit(files)
	testbed.Write(t, repo.Dir, testbed.Files{"n": "edited"})
	b.wantValue(repo.Dir+"#v", `"edited"`, func(r *eval.Request) { r.MemoryMax = 64 << 20 })
	r := b.eval(repo.Dir + "#bad")
	if r.Failure.At == nil || r.Failure.At.File != "flake.nix" || strings.Contains(r.Stderr, "worktrees") {
		t.Errorf("%+v\n%s", r.Failure, r.Stderr)
	}
}

func TestOverridesAndUpdatesHoldForOneEvaluation(t *testing.T) {
	b := newBed(t)
	leaf := b.dependency("leaf", valueFlake(1))
	mid := b.dependency("mid", testbed.Flake(t, "n = 10 + leaf.n;", leaf))
	b.forge.Repo(t, "o/other").Commit(valueFlake(7))
	const ssh = `"type":"git","url":"ssh://git@private.invalid/me/secrets"`
	private := testbed.Node{Name: "private", Original: ssh, Locked: fmt.Sprintf(
		`%s,"ref":"main","rev":%q,"narHash":%q,"revCount":1,"lastModified":1`,
		ssh, strings.Repeat("a", 40), nix.Hash{1})}
	files := testbed.Flake(t, `n = mid.n; secret = private.n or "none"; typo = 1 + "";`, mid, private)
	files["flake.lock"] = strings.Replace(files["flake.lock"], `"mid":{`, fmt.Sprintf(
		`"leaf":{"original":{%s},"locked":{%s}},"mid":{"inputs":{"leaf":"leaf"},`, leaf.Original, leaf.Locked), 1)
	files["local/flake.nix"] = `{ outputs = _: { n = import ../n.nix; }; }`
	files["n.nix"] = "5"
	b.forge.Repo(t, "o/top").Commit(files)
	testbed.OpenRepo(t, b.forge.Dir+"/o/leaf").Commit(valueFlake(2))
	overriding := func(attr, input, with string) eval.Arguments {
		return eval.Arguments{Repo: "o/top", Attr: attr, Overrides: texts{input: with}}
	}
	asIs := eval.Arguments{Repo: "o/top", Attr: "n"}

	b.wantAnswer(overriding("n", "mid", "o/other"), "7", "mid")
	b.wantAnswer(overriding("n", "mid/leaf", "https://github.com/o/other/blob/main/flake.nix"), "17", "mid/leaf")
	b.wantAnswer(overriding("n", "mid/leaf", "./local"), "15", "mid/leaf")
	b.wantAnswer(overriding("secret", "private", "stub"), `"none"`, "private")
	b.wantAnswer(eval.Arguments{Repo: "o/top", Attr: "n", Update: []string{"mid/leaf"}}, "12", "mid/leaf")
	updating := eval.Arguments{Repo: "o/top", Attr: "n", Update: []string{"mid"}}
	if r := b.wantAnswer(updating, "11"); !strings.Contains(fmt.Sprint(r.Warnings), "already locked") {
		t.Errorf("warnings: %q", r.Warnings)
	}
	testbed.OpenRepo(t, b.forge.Dir+"/o/mid").Commit(testbed.Flake(t, "n = 20 + leaf.n;", leaf))
	b.wantAnswer(updating, "21", "mid")
	b.wantAnswer(asIs, "11")

	b.wantRefusal(overriding("n", "mid/laef", "stub"), "mid/laef", `"mid/leaf"`)
	b.wantRefusal(overriding("n", "mid", "./absent"), `no folder "absent"`)
	b.wantRefusal(overriding("n", "mid", "../.."), "no folder")
	b.wantRefusal(overriding("n", "mid", "o/absent"), `"mid"`, "not found")
	b.wantRefusal(eval.Arguments{Repo: "o/top", Attr: "n", Update: []string{"nixpkgs"}}, `"mid, private"`)
	if _, err := b.tryAsking(eval.Arguments{Repo: "o/top", Attr: "n", Update: []string{"private"}}); err == nil {
		t.Error("an input that cannot be updated was left as it was")
	}

	// Only an input that was needed is blamed.
	b.wantAdvice(eval.Arguments{Repo: "o/top", Attr: "secret"}, `"private", override it with stub`)
	r := b.ask(eval.Arguments{Repo: "o/top", Attr: "typo"})
	if r.OK || strings.Contains(r.Finding, "private") || len(r.Unprepared) != 1 || r.Unprepared[0].Needed {
		t.Errorf("%s\n%+v", r.Finding, r.Unprepared)
	}
}

func TestPastedFilesLieOverARepository(t *testing.T) {
	b := newBed(t)
	files := testbed.Flake(t, `n = import ./a/n.nix; at = self.rev or "none"; tree = "${self}";
		text = builtins.readFile ./text;`)
	maps.Copy(files, testbed.Files{"a/n.nix": "1", "run": "#!/bin/sh\n", "link": "-> a"})
	id := b.forge.Repo(t, "o/r").Commit(files)
	over := func(attr string, pasted texts) eval.Arguments {
		return eval.Arguments{Repo: "o/r", Attr: attr, Files: pasted}
	}
	b.wantAnswer(over("n", texts{"a/n.nix": "2"}), "2")
	b.wantAnswer(over("n", nil), "1")
	b.wantAnswer(over("text", texts{"text": "a\r\n"}), `"a\r\n"`)
	b.wantAnswer(over("at", texts{"new": ""}), `"none"`)
	b.wantAnswer(over("at", texts{"a/n.nix": "1"}), `"`+id+`"`)

	// A replaced script stays executable, so the tree is the one that an edit would make.
	files["run"] = "#!/bin/bash\n"
	edited, err := nix.ParseHash(testbed.NewNix(t).Hash(testbed.Write(t, t.TempDir(), files)))
	testbed.Check(t, err)
	b.wantAnswer(over("tree", texts{"run": files["run"]}), `"`+edited.StorePath()+`"`)

	// Paths start at the source's folder.
	inFolder := eval.Arguments{Repo: "o/r?dir=a", Attr: "v", Files: texts{
		"flake.nix": `{ outputs = _: { v = import ./n.nix + import ../up.nix; }; }`, "../up.nix": "10",
		"a/n.nix": "5",
	}}
	if r := b.wantAnswer(inFolder, "11"); !strings.Contains(fmt.Sprint(r.Warnings), `new file "a/a/n.nix"`) {
		t.Errorf("warnings: %q", r.Warnings)
	}
	linked := over("n", texts{"a/n.nix": "3"})
	linked.Repo = "https://github.com/o/r/tree/main/a"
	b.wantAnswer(linked, "3")

	b.wantRefusal(over("n", texts{"../a": ""}), "outside the source")
	b.wantRefusal(over("n", texts{"a": ""}), `"a" is a folder`)
	b.wantRefusal(over("n", texts{"link/n.nix": ""}), `"link" is a file or a link`)
}

func TestALinkFindsItsFlake(t *testing.T) {
	b := newBed(t)
	repo := b.forge.Repo(t, "o/r")
	first := repo.Commit(valueFlake(1))
	repo.Git("checkout", "-qb", "feature/x")
	second := repo.Commit(testbed.Files{"sub/flake.nix": valueFlake(2)["flake.nix"], "sub/a/b.nix": "", "top/c": ""})
	repo.Git("update-ref", "refs/pull/7/head", repo.Commit(valueFlake(3)))
	repo.Git("reset", "-q", "--hard", second)
	repo.Git("checkout", "-q", "main")
	b.restart(func(c *config.Config) { c.Eval.Registry["mine"] = "github:o/r" })
	for repo, want := range (texts{
		"https://github.com/o/r/tree/feature/x/sub":                "2",
		"https://www.github.com/o/r/blob/feature/x/sub/a/b.nix#L4": "2",
		"https://github.com/o/r/tree/feature/x/top":                "1",
		"https://github.com/o/r/blob/" + second + "/sub/flake.nix": "2",
		"https://github.com/o/r/pull/7/files":                      "3",
		"github:o/r/pull/7/head~1?dir=sub":                         "2",
		"mine/" + first:                                            "1",
	}) {
		b.wantAnswer(eval.Arguments{Repo: repo, Attr: "n"}, want)
		b.wantAnswer(eval.Arguments{Repo: repo, Rev: "HEAD", Attr: "n"}, want)
	}
	b.wantAnswer(eval.Arguments{Repo: "https://github.com/o/r/blob/main/flake.nix", Rev: "pull/7/head", Attr: "n"}, "3")
	b.wantRefusal(eval.Arguments{Repo: "https://github.com/o/r/tree/main/sub", Attr: "n"}, "does not have")

	right, wrong := repo.ArchiveHash(first), nix.Hash{1}.String()
	b.wantAnswer(eval.Arguments{Repo: "github:o/r/" + first + "?narHash=" + right, Attr: "n"}, "1")
	b.wantRefusal(eval.Arguments{Repo: "github:o/r/" + first + "?narHash=" + wrong, Attr: "n"}, right, wrong)
}

func TestALockEntryWithoutAHashComesFromTheMirror(t *testing.T) {
	b := newBed(t)
	dep := b.dependency("dep", valueFlake(1))
	dep.Locked, _, _ = strings.Cut(dep.Locked, `,"narHash"`)
	target := b.dir("n = dep.n;", dep) + "#n"
	if b.nix().TakesOtherLock() {
		b.wantValue(target, "1")
		return
	}
	if r := b.eval(target); r.OK || len(r.Unprepared) != 1 || !strings.Contains(r.Unprepared[0].Reason, "no narHash") {
		t.Errorf("%+v", r)
	}
}

func TestInputsSelfIsObeyedOrRefused(t *testing.T) {
	b := newBed(t)
	sub := b.forge.Repo(t, "o/sub").Commit(testbed.Files{"x": ""})
	repo := b.forge.Repo(t, "o/r")
	repo.Commit(testbed.Files{
		".gitmodules": "[submodule \"sub\"]\npath = sub\nurl = https://github.com/o/sub\n",
		"flake.nix":   `{ inputs.self.submodules = true; outputs = _: { v = builtins.pathExists ./sub/x; }; }`,
	})
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+sub+",sub")
	repo.Git("commit", "-qm", "a submodule")
	_, err := b.Eval.Clone(t.Context(), "$t", eval.CloneRequest{Repo: "https://github.com/o/r/tree/main"})
	testbed.Check(t, err)
	lfs := eval.Arguments{Attr: "v", Files: texts{"flake.nix": `{ inputs.self.lfs = true; outputs = _: { v = 1; }; }`}}
	if !b.nix().HasSelfInputs() {
		if b.ask(eval.Arguments{Repo: "o/r", Attr: "v"}).OK || b.ask(lfs).OK {
			t.Error("this Nix knows no inputs.self")
		}
		return
	}
	b.wantAnswer(eval.Arguments{Repo: "git+https://github.com/o/r", Attr: "v"}, "true")
	b.wantAnswer(eval.Arguments{WorktreeSubdir: "r", Attr: "v"}, "true")
	if r := b.wantAnswer(eval.Arguments{Repo: "o/r", Attr: "v"}, "true"); len(r.Warnings) != 1 {
		t.Errorf("warnings: %q", r.Warnings)
	}
	user := `{ inputs.a.url = "git+https://github.com/o/r"; outputs = { self, a }: { inherit (a) v; }; }`
	b.wantAnswer(eval.Arguments{Attr: "v", Files: texts{"flake.nix": user}}, "true", "a")
	b.wantRefusal(lfs, "LFS")
}

func TestFlakesThatAreEachOthersInputAreRefused(t *testing.T) {
	b := newBed(t)
	b.forge.Repo(t, "o/r").Commit(testbed.Files{"flake.nix": `{ inputs.a.url = "github:o/r"; outputs = _: { }; }`})
	b.wantRefusal(eval.Arguments{Repo: "o/r", Attr: "n"}, "nested more than")

	var inputs strings.Builder
	for i := range 201 {
		fmt.Fprintf(&inputs, "inputs.a%d.url = \"github:o/r%[1]d\";\n", i)
	}
	before := b.forge.Requests.Load()
	flake := "{" + inputs.String() + "outputs = _: { }; }"
	_, err := b.tryAsking(eval.Arguments{Attr: "n", Files: texts{"flake.nix": flake}})
	testbed.WantError(t, err, fault.Limit, "200 inputs")
	if b.forge.Requests.Load() != before {
		t.Error("some were fetched first")
	}
}
