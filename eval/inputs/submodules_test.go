package inputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/mirrors"
	"genie/sandbox"
)

func declare(name, path, url string) string {
	return fmt.Sprintf("[submodule %q]\npath = %s\nurl = %s\n", name, path, url)
}

// commitLinks commits files, and gitlinks from paths to commits.
func commitLinks(r testbed.Repo, files testbed.Files, links map[string]string) string {
	r.Commit(files)
	for path, id := range links {
		r.Git("update-index", "--add", "--cacheinfo", "160000,"+id+","+path)
	}
	r.Git("commit", "-q", "--allow-empty", "-m", "links")
	return r.Git("rev-parse", "HEAD")
}

func onGitHub(t *testing.T, name string) mirrors.Remote {
	t.Helper()
	r, err := mirrors.ParseRemote("https://github.com/" + name)
	testbed.Check(t, err)
	return r
}

func TestSubmodulesHaveNixsHash(t *testing.T) {
	s, _ := open(t, 1<<30)
	forge := testbed.NewForge(t)
	runner := sandbox.New(sandbox.Options{})
	m, err := mirrors.Open(t.Context(), mirrors.Options{
		Dir: t.TempDir(), Sandbox: runner, Rewrite: mirrors.Rewrites{forge.URL + "/": forge.URL + "/"},
	})
	testbed.Check(t, err)
	defer m.Close()
	s.opts.Mirrors = m
	installed, err := nix.Find(t.Context(), runner)
	testbed.Check(t, err)

	const attributes = "hidden export-ignore\ndos eol=crlf\nsubst export-subst\n"
	odd := testbed.Files{
		".gitattributes": attributes, "hidden": "h", "dos": "a\n", "subst": "$Format:%H$", "link": "-> dos",
		"run": "#!/bin/sh",
	}
	leafRepo := forge.Repo(t, "p/leaf")
	leaf := leafRepo.Commit(odd)
	leafRepo.Commit(testbed.Files{"later": "x"})
	middle := commitLinks(forge.Repo(t, "o/middle"),
		testbed.Files{".gitmodules": declare("l", "deep/leaf", "../../p/leaf"), "dos": "b\n"},
		map[string]string{"deep/leaf": leaf})
	odd[".gitmodules"] = declare("m", "a b/middle", "../middle") + declare("l", "leaf", forge.URL+"/p/leaf") +
		declare("stale", "gone", "../absent") + declare("skipped", "none", "../../p/leaf") + "update = none\n"
	links := map[string]string{"a b/middle": middle, "leaf": leaf, "none": leaf}
	prepare := s.CheckedOutWithSubmodules
	if !installed.ArchivesGit() {
		prepare = s.CommitWithSubmodules
		links["undeclared"] = leaf // older Nix fails on it
	}
	id := commitLinks(forge.Repo(t, "o/top"), odd, links)

	var want struct {
		NarHash  nix.Hash `json:"narHash"`
		RevCount int64    `json:"revCount"`
	}
	expr := fmt.Sprintf(`removeAttrs (fetchGit { url = %q; ref = "main"; rev = %q; submodules = true; }) ["outPath"]`,
		forge.URL+"/o/top", id)
	testbed.Check(t, json.Unmarshal([]byte(testbed.NewNix(t).Run("eval", "--json", "--expr", expr)), &want))

	remote, err := mirrors.ParseRemote(forge.URL + "/o/top")
	testbed.Check(t, err)
	tree, err := prepare(t.Context(), remote, id, true)
	testbed.Check(t, err)
	defer tree.Release()
	if tree.Hash != want.NarHash || tree.Commit.Count != want.RevCount {
		t.Errorf("%s with %d commits, want %+v", tree.Hash, tree.Commit.Count, want)
	}
	forge.Close()
	locked, err := s.LockedCommitWithSubmodules(t.Context(), remote, id, want.NarHash)
	testbed.Check(t, err)
	defer locked.Release()
	if _, err := os.Stat(filepath.Join(locked.Dir(), "a b/middle/deep/leaf/hidden")); err != nil {
		t.Error(err)
	}
	_, err = s.LockedCommitWithSubmodules(t.Context(), remote, id, nix.Hash{1})
	if mismatch, ok := errors.AsType[*MismatchError](err); !ok || mismatch.Want != (nix.Hash{1}) {
		t.Errorf("with another hash: %v", err)
	}
}

func TestSubmodulesThatCannotBeHadAreNamed(t *testing.T) {
	s, upstream := open(t, 1<<30)
	leaf := testbed.NewRepo(t, upstream+"/o/leaf").Commit(testbed.Files{"x": "1"})
	top := testbed.NewRepo(t, upstream+"/o/top")
	prepare := func(gitmodules string, links map[string]string) error {
		id := commitLinks(top, testbed.Files{".gitmodules": gitmodules}, links)
		tree, err := s.CommitWithSubmodules(t.Context(), onGitHub(t, "o/top"), id, false)
		if err == nil {
			tree.Release()
		}
		return err
	}
	one := map[string]string{"sub": leaf}
	testbed.Check(t, prepare(declare("s", "sub", "git@github.com:o/leaf.git"), one))
	for url, cause := range map[string]string{
		"git@private.test:o/leaf": "https", upstream + "/o/leaf": "https", "file://" + upstream + "/o/leaf": "https",
		"../absent": "not found", "": "https",
	} {
		testbed.WantError(t, prepare(declare("s", "sub", url), one), fault.BadRequest, `the submodule "sub"`, cause)
	}
	unlisted := testbed.NewForge(t)
	denied := prepare(declare("s", "sub", unlisted.URL+"/o/leaf"), one)
	testbed.WantError(t, denied, fault.Limit, `"sub"`, unlisted.Host())
	testbed.WantError(t, prepare("[submodule", one), fault.BadRequest, ".gitmodules is malformed")

	var gitmodules, index strings.Builder
	for n := range mirrors.MaxSubmodules + 1 {
		gitmodules.WriteString(declare(fmt.Sprint(n), fmt.Sprint("s", n), "../absent"))
		fmt.Fprintf(&index, "160000 %s\ts%d\n", leaf, n)
	}
	top.Commit(testbed.Files{".gitmodules": gitmodules.String()})
	top.Feed(index.String(), "update-index", "--index-info")
	top.Git("commit", "-q", "-m", "many")
	_, err := s.CommitWithSubmodules(t.Context(), onGitHub(t, "o/top"), top.Git("rev-parse", "HEAD"), false)
	testbed.WantError(t, err, fault.Limit, "256 submodules")

	inner := top.Commit(nil)
	for range mirrors.MaxSubmoduleDepth + 1 {
		itself := testbed.Files{".gitmodules": declare("s", "sub", "./")}
		inner = commitLinks(top, itself, map[string]string{"sub": inner})
	}
	_, err = s.CommitWithSubmodules(t.Context(), onGitHub(t, "o/top"), inner, false)
	testbed.WantError(t, err, fault.Limit, "nested 8 deep")
}
