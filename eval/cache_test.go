package eval_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"genie/app/config"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/threads"
)

func inThread(r *eval.Request) { r.Thread, r.SenderTier = "$t", threads.Trusted }

func TestTheCacheIsKeyedOnAllThatDecidesTheValue(t *testing.T) {
	b := newBed(t)
	repo := b.forge.Repo(t, "o/r")
	first := repo.Commit(testbed.Flake(t, "n = 1; m = 1;"))
	dir := b.dir("n = 1;")
	want := func(cached bool, target, value string, change ...func(*eval.Request)) {
		t.Helper()
		change = append([]func(*eval.Request){inThread}, change...)
		r := b.wantValue(target, value, change...)
		if r.Cached != cached || r.Stdout != value+"\n" {
			t.Errorf("%s: cached is %t, with %q", target, r.Cached, r.Stdout)
		}
	}
	want(false, "o/r#n", "1")
	want(false, dir+"#n", "1")
	b.restart()
	want(true, "o/r#n", "1")
	want(true, "github:O/r/"+first+"#n", "1")
	want(true, dir+"#n", "1")
	want(false, "o/r#m", "1")
	for _, change := range []func(*eval.Request){
		func(r *eval.Request) { r.Apply = "x: x" },
		func(r *eval.Request) { r.Trusted = true },
		func(r *eval.Request) { r.NoCache = true },
		func(r *eval.Request) { r.Thread = "$other" },
		// Twice, since nothing is cached outside a thread.
		func(r *eval.Request) { r.Thread = "" },
		func(r *eval.Request) { r.Thread = "" },
	} {
		want(false, "o/r#n", "1", change)
	}
	repo.Commit(testbed.Flake(t, "n = 2;"))
	testbed.Write(t, dir, testbed.Flake(t, "n = 2;"))
	want(false, "o/r#n", "2")
	want(false, dir+"#n", "2")
}

func TestOnlyWhatWouldRepeatIsCached(t *testing.T) {
	b := newBed(t)
	dir := b.dir(fmt.Sprintf(`thrown = throw "no"; hog = let f = s: builtins.seq s (f (s + s)); in f "x";
		gone = builtins.fetchurl { url = "%s/absent"; sha256 = "%064d"; };`, b.forge.URL, 0))
	b.restart(allow(b.forge.Host()), func(c *config.Config) { c.Eval.MemoryMax.Bytes = 128 << 20 })
	unused := b.dependency("dep", testbed.Flake(t, ""))
	stale := testbed.Write(t, b.dir("", unused), testbed.Files{"flake.nix": "{ outputs = _: { n = 1; }; }"})
	for target, cached := range map[string]bool{
		dir + "#thrown": true,
		dir + "#hog":    false,
		dir + "#gone":   false,
		stale + "#n":    false,
	} {
		first := b.eval(target, inThread)
		second := b.eval(target, inThread)
		if second.Cached != cached || second.Result.Exit != first.Result.Exit {
			t.Errorf("%s: %+v", target, second)
		}
	}
}

func TestACloneIsEvaluatedEditedOrNot(t *testing.T) { eitherWay(t, aCloneIsEvaluatedEditedOrNot) }

func aCloneIsEvaluatedEditedOrNot(t *testing.T, b *bed) {
	ctx := t.Context()
	files := testbed.Flake(t, `at = self.rev or "dirty"; n = import ./n.nix;`)
	files["run"] = "#!/bin/sh"
	files["out"] = "-> /etc/passwd"
	repo := b.forge.Repo(t, "o/r")
	repo.Commit(nil)
	id := repo.Commit(files)
	c, err := b.Eval.Clone(ctx, "$t", eval.CloneRequest{Repo: "o/r"})
	testbed.Check(t, err)
	want := func(attr, value string) {
		t.Helper()
		req := eval.Request{Source: eval.Source{Worktree: c.WorktreeSubdir}, Attr: attr, Thread: "$t"}
		r, err := b.Eval.Evaluate(ctx, req)
		if err != nil || strings.Trim(r.Stdout, "\"\n") != value {
			t.Errorf("%s is %q, %v: %s", attr, r.Stdout, err, r.Stderr)
		}
	}
	source, _ := eval.ParseRepository("o/r")
	_, err = b.Mirrors.Evict(ctx, source.Remote)
	testbed.Check(t, err)
	want("at", id)
	clone := testbed.OpenRepo(t, c.Path)
	status := clone.Git("status", "--porcelain") + clone.Git("fsck")
	if status != "" || c.Rev != id {
		t.Errorf("%+v: %s", c, status)
	}
	testbed.Check(t, b.Threads.WriteFile(ctx, "$t", "r/n.nix", []byte("1")))
	want("n", "1")
	want("at", "dirty")
	testbed.Check(t, os.WriteFile(c.Path+"/n.nix", []byte("2"), 0o644))
	want("n", "2")

	for subdir, cause := range map[string]string{"r": "already exists", "../r": "one name", ".git": "one name"} {
		_, err = b.Eval.Clone(ctx, "$t", eval.CloneRequest{Repo: "o/r", Subdir: subdir})
		testbed.WantError(t, err, fault.BadRequest, cause)
	}
	b.restart(func(c *config.Config) { c.Threads.CheckoutsMax.Bytes = 8 << 10 })
	_, err = b.Eval.Clone(ctx, "$u", eval.CloneRequest{Repo: "o/r"})
	testbed.WantError(t, err, fault.Limit, "threads.checkoutsMax")
}

func TestACloneByATagsOwnIDIsOfItsCommit(t *testing.T) {
	b := newBed(t)
	repo := b.forge.Repo(t, "o/r")
	commit := repo.Commit(testbed.Flake(t, "n = 1;"))
	repo.Git("tag", "-a", "-m", "v1", "v1")
	c, err := b.Eval.Clone(t.Context(), "$t", eval.CloneRequest{Repo: "o/r", Rev: repo.Git("rev-parse", "v1")})
	testbed.Check(t, err)
	if head := testbed.OpenRepo(t, c.Path).Git("rev-parse", "HEAD"); c.Rev != commit || head != commit {
		t.Errorf("the clone says %s and is at %s, not %s", c.Rev, head, commit)
	}
}
