package eval

import (
	"os"
	"strings"
	"testing"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/progress"
	"genie/internal/testbed"
)

// take copies the thread's checkout top, and tells whether its files were read for that.
func (b checkoutBed) take(noCache bool) (_ *inputs.Tree, _ nix.Self, read bool) {
	b.t.Helper()
	ctx := progress.With(b.t.Context(), func(step string) { read = read || strings.HasPrefix(step, "hash ") })
	source := Source{Worktree: "top"}
	j, err := b.e.accept(ctx, Request{Source: source, Attr: "v", Thread: checkoutThread, NoCache: noCache})
	testbed.Check(b.t, err)
	tree, self, err := j.copyFolder(ctx, source, flakeFile)
	testbed.Check(b.t, err)
	b.t.Cleanup(tree.Release)
	return tree, self, read
}

// settle returns once the checkout is no longer read.
func (b checkoutBed) settle() (tree *inputs.Tree, self nix.Self) {
	b.t.Helper()
	testbed.Eventually(b.t, "the checkout is remembered", func() (done bool) {
		var read bool
		tree, self, read = b.take(false)
		tree.Release()
		return !read
	})
	return tree, self
}

func TestACheckoutIsReadAgainOnlyWhenItHasChanged(t *testing.T) {
	b := newCheckoutBed(t)
	clone, err := b.e.Clone(t.Context(), checkoutThread, CloneRequest{Repo: b.top})
	testbed.Check(t, err)
	file := testbed.Write(t, clone.Path, testbed.Files{"new": "1"}) + "/new"
	first, _ := b.settle()
	if tree, _, read := b.take(true); !read || tree.Hash != first.Hash {
		t.Errorf("with no cache, read is %t and the tree %s, want %s", read, tree.Hash, first.Hash)
	}

	info, err := os.Stat(file)
	testbed.Check(t, err)
	testbed.Check(t, os.WriteFile(file, []byte("2"), 0o644))
	testbed.Check(t, os.Chtimes(file, info.ModTime(), info.ModTime()))
	if tree, _, _ := b.take(false); filesOf(t, tree)["new"] != "2" {
		t.Error("an edit that kept the file's size and time was missed")
	}

	if _, self := b.settle(); self.DirtyRev != clone.Rev {
		t.Errorf("the edited checkout is %+v", self)
	}
	committed := testbed.OpenRepo(t, clone.Path).Commit(nil)
	if _, self, _ := b.take(false); self.Rev != committed {
		t.Errorf("after a commit it is %+v, want %s", self, committed)
	}
}

func TestARememberedCheckoutWhoseTreeHasGoneIsReadAgain(t *testing.T) {
	b := newCheckoutBed(t)
	testbed.Write(t, b.e.opts.Threads.CheckoutsDir(checkoutThread), testbed.Files{"top/flake.nix": "text"})
	first, _ := b.settle()
	testbed.Check(t, os.RemoveAll(first.Dir()))
	if tree, _, read := b.take(false); !read || filesOf(t, tree)["flake.nix"] != "text" {
		t.Errorf("read is %t, and the tree has %q", read, filesOf(t, tree))
	}
}
