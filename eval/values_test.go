package eval_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"genie/app/config"
	"genie/eval"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/testbed"
)

// probe shows all that a flake knows of where it came from.
const probe = `
	source = "${self}";
	info = removeAttrs self.sourceInfo [ "outPath" ];
	drv = (derivation {
		name = "d"; system = "x86_64-linux"; builder = "/bin/sh"; whole = self; part = ./flake.nix;
	}).drvPath;
	all = { inherit (self) source info drv; };`

// eitherWay runs a test in the sandbox, and again without.
func eitherWay(t *testing.T, test func(*testing.T, *bed)) {
	for _, isolation := range []string{config.Full, config.Baseline} {
		t.Run(isolation, func(t *testing.T) {
			b := newBed(t, func(c *config.Config) { c.Isolation = isolation })
			test(t, b)
		})
	}
}

func TestValuesEqualPlainNix(t *testing.T) { eitherWay(t, valuesEqualPlainNix) }

func valuesEqualPlainNix(t *testing.T, b *bed) {
	b.restart(allow(b.forge.Host()))
	files := testbed.Flake(t, probe)
	maps.Copy(files, testbed.Files{
		"run":            "#!/bin/sh\n",
		"link":           "-> nowhere",
		"a/b":            "",
		"a.b":            "x",
		"a-b/ü \xff":     "y",
		"sub/flake.nix":  files["flake.nix"],
		".gitattributes": "a.b export-ignore\n",
	})
	folder := testbed.Write(t, t.TempDir(), files)
	clean := b.forge.Repo(t, "o/clean")
	dirty := testbed.NewRepo(t, t.TempDir())
	maps.Copy(files, testbed.Files{
		".gitattributes": "a.b export-ignore\n*.txt text eol=crlf\n",
		"lines.txt":      "a\nb\n",
		"emptied/last":   "",
	})
	for _, r := range []testbed.Repo{clean, dirty} {
		first := r.Commit(nil)
		r.Commit(files)
		r.Git("update-index", "--add", "--cacheinfo", "160000,"+first+",module")
		r.Git("commit", "-qm", "a submodule")
		testbed.Check(t, os.Mkdir(r.Dir+"/module", 0o755))
		testbed.Write(t, r.Dir, testbed.Files{"untracked": "x"})
	}
	testbed.Write(t, dirty.Dir, testbed.Files{"a/b": "edited"})
	testbed.Check(t, os.Remove(dirty.Dir+"/emptied/last"))
	linked := filepath.Join(t.TempDir(), "linked")
	clean.Git("worktree", "add", "-q", linked)
	remote := "git+" + b.forge.URL + "/o/clean?ref=main"

	for _, source := range []string{
		folder,
		clean.Dir, clean.Dir + "/sub",
		dirty.Dir, dirty.Dir + "/sub",
		linked,
		remote, remote + "&dir=sub",
	} {
		// A new Nix each time, since it remembers one tree for each commit.
		b.wantValue(source+"#all", testbed.NewNix(t).Run("eval", source+"#all"))
	}
}

func TestARepositoryKnowsItsCommit(t *testing.T) {
	b := newBed(t)
	repo := b.forge.Repo(t, "o/r")
	files := testbed.Flake(t, `about = "${self.rev} ${self.shortRev} ${toString self.lastModified} ${self.narHash}";
		here = toString ./. == "${self}";`)
	maps.Copy(files, testbed.Files{".gitattributes": "hidden export-ignore\n", "hidden": "x"})
	first := repo.Commit(files)
	repo.Git("tag", "-a", "-m", "v1", "v1")
	about := func(id string) string {
		return fmt.Sprintf(`"%s %.7[1]s %s %s"`, id, testbed.CommitTime, repo.ArchiveHash(id))
	}
	b.wantValue("o/r#about", about(first))
	second := repo.Commit(testbed.Files{"new": ""})
	for source, id := range map[string]string{
		"o/r":                        second,
		"github:O/R/main":            second,
		"https://github.com/o/r.git": second,
		"github:o/r/v1":              first,
		"github:o/r?rev=" + first:    first,
	} {
		r := b.wantValue(source+"#about", about(id))
		if r.Rev != id {
			t.Errorf("%s: the report says %s", source, r.Rev)
		}
	}
	b.forge.Close()
	b.wantValue("github:o/r/"+first+"#here", "true")
	b.wantValue("github:o/r/"+first[:8]+"#here", "true")
}

func TestAttributesAreFoundAsNixFindsThem(t *testing.T) {
	b := newBed(t)
	dir := b.dir(`packages = { x86_64-linux.tool = 1; aarch64-linux.tool = 1; }; "-x" = 2; checks = { a = 3; };`)
	b.wantValue(dir+"#tool", "1")
	b.wantValue(dir+"#-x", "-2", func(r *eval.Request) { r.Apply = "x: -x" })
	b.wantValue(dir+`#"checks"`, "{ a = 3; }")
	b.wantFailure(dir+"#checks", eval.None, "The flake check failed")
	b.wantFailure(dir+"#absent", eval.None, "with an error from Nix 2.")
	r := b.eval(dir+"#tool", func(r *eval.Request) { r.Apply = "--impure" })
	if !strings.Contains(r.Stderr, "undefined variable 'impure'") {
		t.Errorf("an apply that looks like an option: %s", r.Stderr)
	}
}

// Nix itself writes the lock file here, so it has every shape that this version uses.
func TestALockedFlakeNeedsNoNetwork(t *testing.T) { eitherWay(t, aLockedFlakeNeedsNoNetwork) }

func aLockedFlakeNeedsNoNetwork(t *testing.T, b *bed) {
	at := func(name string) string { return "git+" + b.forge.URL + "/o/" + name + "?ref=main" }
	b.forge.Repo(t, "o/data").Commit(testbed.Files{
		"n":              "1",
		".gitattributes": "n eol=crlf\nhidden export-ignore\n",
		"hidden":         "x",
	})
	b.forge.Repo(t, "o/leaf").Commit(testbed.Files{"deep/flake.nix": `{ outputs = _: { n = 2; }; }`})
	b.forge.Repo(t, "o/mid").Commit(testbed.Files{"flake.nix": `{ outputs = { self, leaf }: { n = leaf.n + 1; }; }`})
	root := b.forge.Repo(t, "o/root")
	flake := fmt.Sprintf(`{
		inputs = {
			data = { url = %q; flake = false; };
			leaf.url = %q;
			mid = { url = %q; inputs.leaf.follows = "leaf"; };
			local.url = "path:./local";
		};
		outputs = { self, data, leaf, mid, local }: { all = [ "${data}" data.rev data.revCount leaf.n mid.n local.n
			(derivation { name = "d"; system = "x86_64-linux"; builder = "/bin/sh"; inherit data; }).drvPath ]; };
	}`, at("data"), at("leaf")+"&dir=deep", at("mid"))
	root.Commit(testbed.Files{"flake.nix": flake, "local/flake.nix": `{ outputs = _: { n = 4; }; }`})
	plain := testbed.NewNix(t)
	plain.Run("flake", "lock", root.Dir)
	root.Commit(nil)
	want := plain.Run("eval", root.Dir+"#all")

	// The inputs come by a rewrite, so Nix could not have fetched them itself.
	b.restart(func(c *config.Config) { c.Mirrors.Rewrite[b.forge.URL+"/"] = "file://" + b.forge.Dir + "/" })
	r := b.wantValue("o/root#all", want)
	if len(r.Denied) > 0 || len(r.Unprepared) > 0 || r.Stderr != "" {
		t.Errorf("%+v", r)
	}
	listing, err := b.Mirrors.List(t.Context())
	if err != nil || len(listing.Mirrors) != 4 {
		t.Errorf("%+v, %v", listing, err)
	}
}

func TestAnInputIsPreparedOnceAndNeverReadAgain(t *testing.T) {
	b := newBed(t)
	dep := b.dependency("dep", testbed.Files{"flake.nix": `{ outputs = _: { n = 5; }; }`, "untouched": "x"})
	root := b.forge.Repo(t, "o/root")
	files := testbed.Flake(t, "n = dep.n;", dep)
	files["untouched"] = "x"
	target := "github:o/root/" + root.Commit(files) + "#n"
	b.wantValue(target, "5")
	b.forge.Close()
	// A tree that Nix hashed again would no longer match.
	planted, _ := filepath.Glob(filepath.Join(b.state, "eval/inputs/data/*/source/untouched"))
	for _, file := range planted {
		testbed.Write(t, "/", testbed.Files{file: "changed"})
	}
	b.restart()
	b.wantValue(target, "5")
	if len(planted) != 2 {
		t.Errorf("trees: %q", planted)
	}
}

func TestTarballInputs(t *testing.T) {
	served := t.TempDir()
	requests := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.Path
		http.FileServer(http.Dir(served)).ServeHTTP(w, r)
	}))
	defer server.Close()
	b := newBed(t, allow(server.Listener.Addr().String()))
	content := testbed.Write(t, t.TempDir(), testbed.Files{"top/n": "7", "top/run": "#!x", "top/link": "-> n"})
	testbed.Check(t, os.Link(content+"/top/n", content+"/top/same"))
	hash := testbed.NewNix(t).Hash(content + "/top")
	for _, name := range []string{"a.tar", "a.tar.gz", "a.tar.xz", "a.tar.bz2", "a.tar.zst"} {
		tarball := filepath.Join(served, name)
		testbed.Run(t, exec.CommandContext(t.Context(), "tar", "-caf", tarball, "-C", content, "./top"))
		original := fmt.Sprintf(`"type":"tarball","url":"%s/%s"`, server.URL, name)
		locked := fmt.Sprintf(`%s,"narHash":%q`, original, hash)
		channel := testbed.Node{Name: "channel", NotFlake: true, Original: original, Locked: locked}
		dir := b.dir(`n = import "${channel}/same";`, channel)
		b.wantValue(dir+"#n", "7")
		b.wantValue(dir+"#n", "7")
		if len(requests) != 1 {
			t.Fatalf("%s was asked for %d times", name, len(requests))
		}
		<-requests
	}
}

func TestFetchesDuringEvaluationGoThroughTheProxy(t *testing.T) {
	b := newBed(t)
	id := b.forge.Repo(t, "o/r").Commit(testbed.Files{"n": "8"})
	secure, bundle := testbed.ServeTLS(t, b.forge.Config.Handler)
	t.Setenv("NIX_SSL_CERT_FILE", bundle)
	b.restart(allow(b.forge.Host(), secure.Listener.Addr().String()))
	headHash := sha256.Sum256([]byte("ref: refs/heads/main\n"))
	for _, base := range []string{b.forge.URL, secure.URL} {
		dir := b.dir(fmt.Sprintf(`
			git = import "${builtins.fetchGit { url = "%s/o/r"; ref = "main"; rev = %q; }}/n";
			file = builtins.readFile (builtins.fetchurl { url = "%[1]s/o/r/HEAD"; sha256 = "%[3]x"; });
		`, base, id, headHash))
		b.wantValue(dir+"#git", "8")
		b.wantValue(dir+"#file", `"ref: refs/heads/main\n"`)
	}
}

func TestMissingAndStaleLockFiles(t *testing.T) {
	b := newBed(t)
	b.forge.Repo(t, "o/dep").Commit(testbed.Files{"flake.nix": `{ outputs = _: { n = 9; }; }`})
	url := "git+" + b.forge.URL + "/o/dep?ref=main"
	flake := fmt.Sprintf(`{ inputs.dep.url = "%s"; outputs = { self, dep }: { n = dep.n; }; }`, url)
	missing := testbed.Write(t, t.TempDir(), testbed.Files{"flake.nix": flake})
	stale := testbed.Write(t, b.dir(""), testbed.Files{"flake.nix": flake})
	b.wantFailure(missing+"#n", eval.Egress, "no flake.lock", b.forge.Host())
	b.wantFailure(stale+"#n", eval.Egress, "refused access", b.forge.Host())
	b.restart(allow(b.forge.Host()))
	for _, dir := range []string{missing, stale} {
		before := testbed.NewNix(t).Hash(dir)
		r := b.wantValue(dir+"#n", "9")
		if !strings.Contains(r.Stderr, "not writing modified lock file") {
			t.Errorf("Nix gave no warning: %s", r.Stderr)
		}
		if after := testbed.NewNix(t).Hash(dir); after != before {
			t.Errorf("the source changed: %s", r.Stderr)
		}
	}
	conflicted := testbed.Write(t, b.dir("n = 1;"), testbed.Files{"flake.lock": "{ <<<<<<< HEAD"})
	b.wantFailure(conflicted+"#n", eval.None, "error from Nix")
}

func TestInputsThatCannotBePreparedAreNamed(t *testing.T) {
	b := newBed(t)
	good := b.dependency("dep", testbed.Files{"flake.nix": `{ outputs = _: { n = 1; }; }`})
	b.wantValue(b.dir("n = dep.n;", good)+"#n", "1")
	repo := testbed.OpenRepo(t, b.forge.Dir+"/o/dep")
	id := repo.Git("rev-parse", "HEAD")
	goodHash := repo.ArchiveHash(id)
	otherHash := nix.Hash{1}.String()
	git := func(url, hash, extra string) testbed.Node {
		original := fmt.Sprintf(`"type":"git","url":%q%s`, url, extra)
		locked := fmt.Sprintf(`%s,"ref":"main","rev":%q,"narHash":%q,"revCount":1,"lastModified":1`, original, id, hash)
		return testbed.Node{Name: "dep", Original: original, Locked: locked}
	}
	b.restart(func(c *config.Config) { c.Mirrors.Rewrite["https://forge.invalid/"] = b.forge.URL + "/" })
	const url, host = "https://forge.invalid/o/dep", "forge.invalid:443"
	// The tree with this hash is in the store, but this origin never produced it.
	dir := b.dir("n = dep.n; other = 2;", git("https://forge.invalid/o/absent", goodHash, ""))
	b.wantFailure(dir+"#n", eval.Egress, `the input "dep" is in a repository that was not found`, host)
	b.wantValue(dir+"#other", "2")

	mismatch := fmt.Sprintf(`the input "dep" does not match its narHash in flake.lock, %s, but has %s`,
		otherHash, goodHash)
	for _, extra := range []string{"", `,"submodules":true`} {
		b.wantFailure(b.dir("n = dep.n;", git(url, otherHash, extra))+"#n", eval.None, mismatch, host)
	}
	unused := git("https://forge.invalid/o/unused", goodHash, "")
	unused.Name = "another"
	absent := git("https://forge.invalid/o/absent", otherHash, "")
	b.wantFailure(b.dir("n = dep.n;", unused, absent)+"#n", eval.Egress, `the input "dep"`, host)

	byFileURL := git("file://"+b.forge.Dir+"/o/dep", goodHash, "")
	b.wantFailure(b.dir("n = dep.n;", byFileURL)+"#n", eval.None, "not at a plain, public https URL")

	path := fmt.Sprintf(`"type":"path","path":"%s/o/dep"`, b.forge.Dir)
	byPath := testbed.Node{Name: "dep", Original: path, Locked: fmt.Sprintf(`%s,"narHash":%q`, path, goodHash)}
	b.wantFailure(b.dir("n = dep.n;", byPath)+"#n", eval.None, "absolute path")
}

func TestSourcesThatAreNotFlakes(t *testing.T) {
	b := newBed(t)
	repo := b.forge.Repo(t, "o/r")
	repo.Commit(testbed.Files{"default.nix": "1"})
	testbed.Write(t, repo.Dir, testbed.Flake(t, "n = 1;"))
	piped := b.dir("n = 1;")
	testbed.Run(t, exec.CommandContext(t.Context(), "mkfifo", piped+"/pipe"))
	for source, words := range map[string]string{
		"o/r":             `has no "flake.nix"`,
		repo.Dir:          "git add",
		t.TempDir():       "no flake.nix",
		"./absent":        "does not exist",
		piped:             `"pipe" is not a file`,
		"o/absent":        "not found",
		"github:o/r/nope": `no branch, tag or commit "nope"`,
	} {
		_, err := b.try(source + "#n")
		testbed.WantError(t, err, fault.BadRequest, words)
	}
	b.wantFailure("https://denied.invalid/o/r#n", eval.Egress, "not an allowed host", "denied.invalid:443")
}
