package eval

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/mirrors"
	"genie/threads"
)

const checkoutThread = "$checkouts"

// checkoutBed has a forge with o/top, whose submodule a/middle has the submodule leaf.
type checkoutBed struct {
	t   *testing.T
	e   *Evaluator
	top string // its URL
}

func newCheckoutBed(t *testing.T) checkoutBed {
	t.Helper()
	forge := testbed.NewForge(t)
	forge.Repo(t, "o/leaf").Commit(testbed.Files{"x": "leaf", "folder/y": "leaf"})
	for _, link := range []struct{ from, url, path string }{
		{"o/middle", "../leaf", "leaf"}, {"o/top", forge.URL + "/o/middle", "a/middle"},
	} {
		repo := forge.Repo(t, link.from)
		const flake = "{ outputs = { self }: { v = self.sourceInfo; }; }"
		repo.Commit(testbed.Files{"flake.nix": flake, ".gitignore": "local*"})
		repo.Git("remote", "add", "origin", forge.URL+"/"+link.from)
		repo.Git("submodule", "-q", "add", link.url, link.path)
		repo.Commit(nil)
	}
	m, err := mirrors.Open(t.Context(), mirrors.Options{
		Dir: t.TempDir(), Rewrite: mirrors.Rewrites{forge.URL + "/": forge.URL + "/"},
	})
	testbed.Check(t, err)
	store, err := threads.Open(threads.Options{Dir: t.TempDir()})
	testbed.Check(t, err)
	e, err := Open(t.Context(), Options{Dir: t.TempDir(), Mirrors: m, Threads: store})
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, errors.Join(e.Close(), store.Close(), m.Close())) })
	return checkoutBed{t: t, e: e, top: forge.URL + "/o/top"}
}

func (b checkoutBed) clone(options ...string) testbed.Repo {
	dir := b.t.TempDir()
	repo := testbed.OpenRepo(b.t, dir)
	repo.Git(append([]string{"clone", "-q", b.top, "."}, options...)...)
	return repo
}

func (b checkoutBed) copy(source Source, submodules bool) (*inputs.Tree, nix.Self, error) {
	installed, err := nix.Find(b.t.Context(), b.e.opts.Sandbox)
	testbed.Check(b.t, err)
	j := &job{Evaluator: b.e, nix: installed, req: Request{Source: source, Thread: checkoutThread}}
	source.Submodules = submodules
	tree, self, err := j.copyFolder(b.t.Context(), source, flakeFile)
	if err == nil {
		b.t.Cleanup(tree.Release)
	}
	return tree, self, err
}

// wantAsNix compares the source with what plain Nix makes of dir.
func (b checkoutBed) wantAsNix(what string, source Source, dir string, submodules bool) {
	b.t.Helper()
	target := dir
	if submodules {
		target = "git+file://" + dir + "?submodules=1"
		if _, err := os.Stat(dir + "/.git/shallow"); err == nil {
			target += "&shallow=1"
		}
	}
	tree, self, err := b.copy(source, submodules)
	const apply = `info: removeAttrs info ["outPath"]`
	out, nixErr := testbed.NewNix(b.t).Command("eval", "--json", target+"#v", "--apply", apply).Output()
	if nixErr != nil {
		testbed.WantError(b.t, err, fault.BadRequest, `"a/middle" is not checked out`)
		return
	}
	testbed.Check(b.t, err)
	var want struct {
		NarHash  nix.Hash `json:"narHash"`
		Rev      string   `json:"rev"`
		RevCount int64    `json:"revCount"`
	}
	testbed.Check(b.t, json.Unmarshal(out, &want))
	if tree.Hash != want.NarHash || self.Rev != want.Rev || self.RevCount != want.RevCount {
		b.t.Errorf("%s, submodules %t: %+v with %q, want %s", what, submodules, self, filesOf(b.t, tree), out)
	}
}

func filesOf(t *testing.T, tree *inputs.Tree) map[string]string {
	t.Helper()
	files := map[string]string{}
	top := os.DirFS(tree.Dir())
	testbed.Check(t, fs.WalkDir(top, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := fs.ReadFile(top, name)
			files[name] = string(data)
		}
		return err
	}))
	return files
}

func TestADirectorysSubmodulesAndDepthAreAsNixTakesThem(t *testing.T) {
	b := newCheckoutBed(t)
	compare := func(what string, repo testbed.Repo) {
		t.Helper()
		for _, submodules := range []bool{false, true} {
			b.wantAsNix(what, Source{Dir: repo.Dir}, repo.Dir, submodules)
		}
	}
	compare("shallow", b.clone("--depth=1", "--recurse-submodules"))

	bare := b.clone()
	compare("not checked out", bare)
	testbed.Write(t, bare.Dir, testbed.Files{".gitignore": "changed"})
	compare("not checked out, and dirty", bare)

	whole := b.clone("--recurse-submodules")
	leaf := testbed.OpenRepo(t, filepath.Join(whole.Dir, "a/middle/leaf"))
	testbed.Write(t, whole.Dir, testbed.Files{"a/middle/local.nix": "ignored"})
	compare("checked out", whole)
	testbed.Write(t, leaf.Dir, testbed.Files{"x": "changed"})
	compare("a dirty submodule", whole)
	leaf.Commit(nil)
	compare("a submodule at another commit", whole)
}

func TestAllThatIsWrittenIntoAThreadsCheckoutCounts(t *testing.T) {
	b := newCheckoutBed(t)
	clone, err := b.e.Clone(t.Context(), checkoutThread, CloneRequest{Repo: b.top})
	testbed.Check(t, err)
	source := Source{Worktree: "top"}
	b.wantAsNix("a new clone", source, clone.Path, false)

	askers, _, err := b.copy(Source{Dir: b.clone("--recurse-submodules").Dir}, true)
	testbed.Check(t, err)
	tree, self, err := b.copy(source, true)
	testbed.Check(t, err)
	if tree.Hash != askers.Hash || self.Rev != clone.Rev {
		t.Errorf("with submodules: %+v with %q", self, filesOf(t, tree))
	}

	before, _, err := b.copy(source, false)
	testbed.Check(t, err)
	testbed.NewRepo(t, clone.Path+"/nested")
	written := testbed.Files{
		"local.nix": "1", "nested/a/b": "2",
		"a/middle/local.nix": "3", "a/middle/leaf/x": "4", "a/middle/leaf/folder": "5",
	}
	for name, text := range written {
		testbed.Check(t, b.e.opts.Threads.WriteFile(t.Context(), checkoutThread, "top/"+name, []byte(text)))
	}
	for submodules, base := range map[bool]*inputs.Tree{false: before, true: askers} {
		want := filesOf(t, base)
		delete(want, "a/middle/leaf/folder/y")
		maps.Copy(want, written)
		tree, self, err := b.copy(source, submodules)
		testbed.Check(t, err)
		if got := filesOf(t, tree); !maps.Equal(got, want) || self.DirtyRev != clone.Rev {
			t.Errorf("submodules %t: %+v with %q, want %q", submodules, self, got, want)
		}
	}
}
