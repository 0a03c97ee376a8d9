package eval_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"genie/app/config"
	"genie/eval"
	"genie/eval/nix"
	"genie/internal/progress"
	"genie/internal/testbed"
)

// oddFiles have what a git tree is particular about: modes, the order of folders, and repeated content.
var oddFiles = testbed.Files{
	"n": "7", "same": "7", "run": "#!/bin/sh\n", "link": "-> a/b", "a/b": "", "a.b": "x", "a-b/ü": "y", "a0/b": "",
	"large": testbed.Noise(1, 200_000), ".gitattributes": "hidden export-ignore\n", "hidden": "h",
}

// inspect is a function that reads all of a fetched tree, and has all that Nix says of it.
const inspect = `t: [ (import "${t}/n") (builtins.readDir t) (builtins.path { path = t; name = "copy"; })
	(if builtins.isAttrs t then builtins.toJSON (removeAttrs t [ "outPath" "sourceInfo" ]) else null) "${t}" ]`

// runs counts how often Nix is run for a request.
func (b *bed) runs(a eval.Arguments, change ...func(*eval.Request)) (r eval.Report, runs int) {
	b.t.Helper()
	req, err := b.Eval.Registry().Request(a)
	testbed.Check(b.t, err)
	for _, f := range change {
		f(&req)
	}
	r, err = b.Eval.Evaluate(progress.With(b.t.Context(), func(text string) {
		if strings.HasPrefix(text, "evaluate ") {
			runs++
		}
	}), req)
	testbed.Check(b.t, err)
	return r, runs
}

// wantOnce wants a value in one run from the second evaluation on, whatever the thread, with every server gone.
// An old Nix fetches for itself.
func (b *bed) wantOnce(outputs string, more testbed.Files, want map[string]string, stopServers func()) {
	b.t.Helper()
	files := testbed.Flake(b.t, outputs)
	maps.Copy(files, more)
	for attr, value := range want {
		if r, _ := b.runs(eval.Arguments{Files: files, Attr: attr}); r.Stdout != value+"\n" {
			b.t.Errorf("%s\n got %s\nwant %s\n%s", attr, r.Stdout, value, r.Stderr)
		}
	}
	if b.nix().IsOld() {
		return
	}
	stopServers()
	b.restart(allow())
	for attr, value := range want {
		r, runs := b.runs(eval.Arguments{Files: files, Attr: attr}, in("$other"))
		if r.Stdout != value+"\n" || runs != 1 || r.Stderr != "" || len(r.Denied) > 0 {
			b.t.Errorf("%s again, in %d runs\n got %s\nwant %s\n%s", attr, runs, r.Stdout, value, r.Stderr)
		}
	}
}

// plainValues are those that Nix gives with its own downloads.
func plainValues(t *testing.T, outputs string, attrs ...string) map[string]string {
	t.Helper()
	dir := testbed.Write(t, t.TempDir(), testbed.Flake(t, outputs))
	values := map[string]string{}
	for _, attr := range attrs {
		values[attr] = testbed.NewNix(t).Run("eval", "path:"+dir+"#"+attr)
	}
	return values
}

func TestWhatIsDownloadedByHashIsPreparedOnce(t *testing.T) { eitherWay(t, downloadsArePreparedOnce) }

func downloadsArePreparedOnce(t *testing.T, b *bed) {
	w := newWeb(t)
	b.restart(allow(w.host()))
	hashes := map[string]string{}
	for _, name := range []string{"plain", "named", "niv", "tree", "one", "two"} {
		files := maps.Clone(oddFiles)
		files["name"] = name
		hashes[name] = w.tarball("/"+name+".tar", files)
	}
	w.put("/file.nix", "8")
	tarball := func(name, more string) string {
		return fmt.Sprintf(`(fetchTarball { url = "%s/%s.tar"; sha256 = %q; %s })`, w.URL, name, hashes[name], more)
	}
	outputs := fmt.Sprintf(`inspect = %s; plain = self.inspect %s; named = self.inspect %s; niv = self.inspect %s;
		tree = self.inspect (fetchTree { type = "tarball"; url = "%s/tree.tar?a=1&b=2"; narHash = %q; });
		file = let f = builtins.fetchurl { url = "%[5]s/file.nix"; sha256 = %[7]q; }; in "${f} ${toString (import f)}";
		inValue = [ %s %s ];`,
		inspect, tarball("plain", ""), tarball("named", `name = "other";`), tarball("niv", `name = "pinned-src";`),
		w.URL, hashes["tree"], flatHash("8"), tarball("one", ""), tarball("two", ""))
	niv := testbed.Files{"nix/sources.json": fmt.Sprintf(`{"pinned": {"url": "%s/niv.tar"}}`, w.URL)}
	want := plainValues(t, outputs, "plain", "named", "niv", "tree", "file", "inValue")
	b.wantOnce(outputs, niv, want, w.Close)

	// Only what Nix will not take from the store is kept a second time.
	packs, err := filepath.Glob(b.state + "/eval/inputs/data/*/source/*.pack")
	if err != nil || len(packs) != 2 && !b.nix().IsOld() {
		t.Errorf("%q, %v", packs, err)
	}
}

func TestACommitThatIsFetchedComesFromItsMirror(t *testing.T) { eitherWay(t, commitsComeFromMirrors) }

func commitsComeFromMirrors(t *testing.T, b *bed) {
	b.restart(allow(b.forge.Host()))
	repo := b.forge.Repo(t, "o/r")
	first := repo.Commit(oddFiles)
	second := repo.Commit(testbed.Files{"n": "8"})
	third := repo.Commit(testbed.Files{"n": "9"})
	repo.Git("branch", "master") // an old Nix's default
	outputs := fmt.Sprintf(`inspect = %s; url = "%s/o/r";
		git = self.inspect (fetchGit { inherit (self) url; rev = %q; });
		named = self.inspect (fetchGit { inherit (self) url; ref = "main"; rev = %q; name = "other"; });
		tree = self.inspect (fetchTree { type = "git"; inherit (self) url; rev = %q; });`,
		inspect, b.forge.URL, second, first, third)
	want := plainValues(t, outputs, "git", "named", "tree")
	b.wantOnce(outputs, nil, want, b.forge.Close)
}

func TestAForgesArchiveComesFromItsMirror(t *testing.T) {
	b := newBed(t)
	repo := b.forge.Repo(t, "o/r")
	id := repo.Commit(oddFiles)
	hash := repo.ArchiveHash(id)
	// The same commit as a locked input is what the others must equal.
	node := testbed.GitHubNode("dep", "o/r", id, hash)
	node.NotFlake = true
	locked := b.dir(fmt.Sprintf("tree = (%s) dep; path = (%[1]s) dep.outPath;", inspect), node)
	asInput := b.eval(locked + "#tree")
	asPath := b.eval(locked + "#path")
	github := fmt.Sprintf(`type = "github"; owner = "o"; repo = "r"; rev = %q;`, id)
	outputs := fmt.Sprintf(`inspect = %s;
		tree = self.inspect (fetchTree { %s narHash = %q; });
		compat = self.inspect (fetchTarball { url = "https://api.github.com/repos/o/r/tarball/%s"; sha256 = %[3]q; });
		wrong = "${fetchTree { %[2]s narHash = %[5]q; }}";`, inspect, github, hash, id, nix.Hash{1})
	if b.nix().IsOld() {
		b.wantFailure(b.dir(outputs)+"#wrong", eval.Egress, "refused access", "api.github.com:443")
		return
	}
	if r := b.eval(b.dir(outputs) + "#wrong"); r.Result.LimitHit != eval.None || !strings.Contains(r.Stderr, hash) {
		t.Errorf("%s\n%s", r.Finding, r.Stderr)
	}
	want := map[string]string{"tree": strings.TrimSpace(asInput.Stdout), "compat": strings.TrimSpace(asPath.Stdout)}
	b.wantOnce(outputs, nil, want, b.forge.Close)
}

func TestAHashAloneShowsNothingThatAnotherThreadFetched(t *testing.T) {
	w := newWeb(t)
	b := newBed(t, allow(w.host()))
	hash := w.tarball("/private.tar", testbed.Files{"n": "7"})
	from := func(path string) func(*eval.Request) {
		return applying(fmt.Sprintf(`_: import "${fetchTarball { url = "%s%s"; sha256 = %q; }}/n"`, w.URL, path, hash))
	}
	target := b.dir("n = 1;") + "#n"
	for _, thread := range []string{"$first", ""} {
		b.wantValue(target, "7", in(thread), from("/private.tar"))
	}
	for _, thread := range []string{"$second", ""} {
		if r := b.eval(target, in(thread), from("/guess.tar")); r.OK || !strings.Contains(r.Stderr, "404") {
			t.Errorf("%q: %s\n%s", thread, r.Stdout, r.Stderr)
		}
	}
}

func TestAHashIsJudgedByWhatTheServerHasNow(t *testing.T) {
	w := newWeb(t)
	b := newBed(t, allow(w.host()))
	pinning := func(hash string) string {
		const outputs = `n = import "${fetchTarball { url = "%s/a.tar"; sha256 = %q; }}/n";`
		return b.dir(fmt.Sprintf(outputs, w.URL, hash)) + "#n"
	}
	b.wantValue(pinning(w.tarball("/a.tar", testbed.Files{"n": "1"})), "1")
	b.wantValue(pinning(w.tarball("/a.tar", testbed.Files{"n": "2"})), "2")
	if r := b.eval(pinning(nix.Hash{1}.String())); r.OK || !strings.Contains(r.Stderr, "hash mismatch") {
		t.Errorf("%s\n%s", r.Stdout, r.Stderr)
	}
}

func TestANewURLWithAnOldHashIsAMismatch(t *testing.T) {
	w := newWeb(t)
	b := newKeepingBed(t, allow(w.host()))
	hash := w.tarball("/old.tar", testbed.Files{"n": "1"})
	w.tarball("/new.tar", testbed.Files{"n": "2"})
	from := func(name string) string {
		return fmt.Sprintf(`import "${fetchTarball { url = "%s/%s.tar"; sha256 = %q; }}/n"`, w.URL, name, hash)
	}
	files := testbed.Flake(t, fmt.Sprintf("old = %s; new = %s; n = 0;", from("old"), from("new")))
	for _, old := range []eval.Arguments{
		{Expr: from("old")}, {Files: files, Attr: "old"}, {Files: files, Attr: "n", Apply: "_: " + from("old")},
	} {
		if r := b.ask(old, in("$t")); r.Stdout != "1\n" {
			t.Fatal(r.Stderr)
		}
	}
	noCache := func(r *eval.Request) { r.NoCache = true }
	for _, r := range []eval.Report{
		b.ask(eval.Arguments{Expr: from("new")}, in("$t")),
		b.ask(eval.Arguments{Files: files, Attr: "n", Apply: "_: " + from("new")}, in("$t")),
		b.ask(eval.Arguments{Files: files, Attr: "new"}, in("$t"), noCache),
	} {
		if r.OK || !strings.Contains(r.Stderr, "hash mismatch") {
			t.Errorf("%s\n%s", r.Stdout, r.Stderr)
		}
	}
}

func TestASuppliedCommitChangesNoOtherFetchOfItsRepository(t *testing.T) {
	b := newBed(t)
	b.restart(allow(b.forge.Host()))
	repo := b.forge.Repo(t, "o/r")
	first := repo.Commit(testbed.Files{"n": "1"})
	last := repo.Commit(testbed.Files{"n": "2"})
	repo.Git("branch", "master") // an old Nix's default
	outputs := fmt.Sprintf(`n = a: import "${fetchGit ({ url = "%s/o/r"; } // a)}/n";
		byRev = self.n { rev = %q; }; byHash = self.n { narHash = %q; }; mistyped = self.n { rev = %q; };`,
		b.forge.URL, first, repo.ArchiveHash(last), strings.Repeat("2", 40))
	dir := b.dir(outputs)
	b.wantValue(dir+"#byRev", "1")
	for _, attr := range []string{"byHash", "mistyped"} {
		// Which of the two fails depends on the version of Nix.
		plain, err := testbed.NewNix(t).Command("eval", "path:"+dir+"#"+attr).Output()
		r := b.eval(dir + "#" + attr)
		if r.OK != (err == nil) || r.Stdout != string(plain) || strings.Contains(r.Stderr, "default-branch") {
			t.Errorf("%s is %q, want %q, %v\n%s", attr, r.Stdout, plain, err, r.Stderr)
		}
	}
}

func TestWhatIsFetchedWithNoHashIsNotCached(t *testing.T) {
	w := newWeb(t)
	b := newBed(t, allow(w.host()))
	w.tarball("/a.tar", testbed.Files{"n": "1"})
	repo := b.forge.Repo(t, "o/r")
	first := repo.Commit(testbed.Files{"n": "1"})
	repo.Commit(testbed.Files{"n": "2"})
	repo.Git("branch", "master") // an old Nix's default
	b.restart(allow(w.host(), b.forge.Host()))
	for expr, want := range map[string]string{
		fmt.Sprintf(`import "${fetchTarball "%s/a.tar"}/n"`, w.URL): "1\n",
		// The commit that the worker supplies must not pass for the branch.
		fmt.Sprintf(`let n = a: import "${builtins.fetchGit ({ url = "%s/o/r"; } // a)}/n";
			in 10 * n { rev = %q; } + n { ref = "main"; } + 100 * n { }`, b.forge.URL, first): "212\n",
	} {
		for range 2 {
			if r := b.ask(eval.Arguments{Expr: expr}, inThread); r.Stdout != want || r.Cached {
				t.Errorf("%s: %q, cached %t\n%s", expr, r.Stdout, r.Cached, r.Stderr)
			}
		}
	}
}

func TestFetchesPastTheLimitAreLeftToNix(t *testing.T) {
	w := newWeb(t)
	b := newBed(t, allow(w.host()))
	var all string
	for i := range 101 {
		n := fmt.Sprint(i)
		w.put("/"+n, n)
		all += fmt.Sprintf(`(import (builtins.fetchurl { url = "%s/%s"; sha256 = %q; })) `, w.URL, n, flatHash(n))
	}
	target := b.dir("all = [ "+all+"];") + "#all"
	first := b.eval(target)
	w.forget()
	if again := b.eval(target); !first.OK || again.Stdout != first.Stdout {
		t.Errorf("%s\n%s\n%s", first.Stdout, again.Stdout, again.Stderr)
	}
	if !b.nix().IsOld() {
		w.wantAsked("/100")
	}
}

func TestAFetchThatStallsEndsInTheTimeout(t *testing.T) {
	w := newWeb(t)
	b := newBed(t, allow(w.host()), func(c *config.Config) { c.Eval.Timeout.Value = time.Second })
	dir := b.dir(fmt.Sprintf(`n = builtins.fetchurl { url = "%s/stall"; sha256 = %q; };`, w.URL, flatHash("")))
	b.wantFailure(dir+"#n", eval.Timeout, "time limit")
}

func TestTheEvaluatorThatGotWhatItLackedIsKept(t *testing.T) {
	w := newWeb(t)
	b := newKeepingBed(t, allow(w.host()))
	outputs := fmt.Sprintf(`n = a.n + z.n + import "${fetchTarball { url = "%s/a.tar"; sha256 = %q; }}/n";
		m = -self.n;`, w.URL, w.tarball("/a.tar", testbed.Files{"n": "100"}))
	dir := b.dir(outputs,
		b.dependency("a", valueFlake(1)), b.dependency("z", valueFlake(10)), b.dependency("unused", valueFlake(0)))
	b.wantKept(b.wantValue(dir+"#n", "111", in("$t")), false)
	b.wantKept(b.wantValue(dir+"#m", "-111", in("$t")), true)
	b.wantMirrored("a z")
}

func TestAnInputThatFlakeCompatFetchesAgainIsKnownToEveryThread(t *testing.T) {
	b := newBed(t)
	dep := b.dependency("dep", valueFlake(1))
	files := testbed.Flake(t, `n = (import "${fetchTree {
		inherit ((builtins.fromJSON (builtins.readFile ./flake.lock)).nodes.dep.locked)
			type owner repo rev narHash lastModified;
	}}/flake.nix").outputs { };`, dep)
	asked := eval.Arguments{Files: files, Attr: "n", Apply: "x: x.n"}
	first, _ := b.runs(asked, in("$first"))
	second, runs := b.runs(asked, in("$second"))
	// An old Nix takes it from the store, as it does the input.
	if first.Stdout != "1\n" || second.Stdout != "1\n" || runs != 1 {
		t.Errorf("%q, then %q in %d runs\n%s", first.Stdout, second.Stdout, runs, second.Stderr)
	}
}
