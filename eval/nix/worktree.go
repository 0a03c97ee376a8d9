package nix

import (
	"crypto/sha512"
	"fmt"
	"path"
	"slices"

	"genie/internal/lazy"
	"genie/sandbox"
)

// Nix copies a git tree that has no commit, even one that is in the store, unless the tree has a fingerprint.
// It takes that from the work tree at the URL. So each such tree gets an empty one, with a HEAD of its own.

const worktrees = "file:///proc/self/cwd/worktrees/"

var worktreeRoot = lazy.Regexp(`«git\+` + worktrees + `([^?»]*)[^»]*»`)

func worktreeURL(h Hash) string { return worktrees + path.Base(h.StorePath()) }

// worktreeHead has the form of a commit's id. Git takes a HEAD that it cannot find for one with no files.
func worktreeHead(h Hash) string { return fmt.Sprintf("%x", h[:20]) }

// addWorktree returns the URL of the tree's empty work tree.
func (t *target) addWorktree(h Hash) string {
	git := "worktrees/" + path.Base(h.StorePath()) + "/.git/"
	if !slices.ContainsFunc(t.files, func(f sandbox.File) bool { return f.Path == sandbox.Home+"/"+git+"HEAD" }) {
		t.addFile(git+"HEAD", []byte(worktreeHead(h)+"\n"))
		t.addFile(git+"objects/.keep", nil)
		t.addFile(git+"refs/.keep", nil)
	}
	return worktreeURL(h)
}

// worktreeFingerprint ends with the hash of the work tree's changes, of which it has none.
func worktreeFingerprint(h Hash, submodules bool) string {
	head := Input{Type: "git", Rev: worktreeHead(h), Submodules: submodules}
	return fmt.Sprintf("%s;d=%x", head.Fingerprint(h), sha512.Sum512(nil))
}
