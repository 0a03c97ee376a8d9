package eval

import (
	"context"
	"os"
	"path"
	"slices"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/mirrors"
)

// workingTree is a git checkout, and the source that led to it.
type workingTree struct {
	folder *os.Root // its top
	top    string
	source Source
}

// confined is true for a thread's.
func (w workingTree) confined() bool { return w.source.Worktree != "" }

// readCheckout examines a checkout, and judges it as this Nix would.
func (j *job) readCheckout(ctx context.Context, w workingTree) (mirrors.Checkout, error) {
	read := j.opts.Mirrors.ReadCheckout
	if w.source.Submodules {
		read = j.opts.Mirrors.ReadCheckoutWithSubmodules
	}
	c, err := read(ctx, w.top, w.confined())
	if err != nil {
		return c, err
	}
	if !j.hasRevCount(w) {
		c.Head.Count = 0
	}
	if c.Moved && j.nix.ArchivesGit() {
		c.Dirty = true
	}
	switch {
	case w.confined():
		// A clone checks no submodule out, so the mirrors stand in for that.
	case w.source.committed:
		if c.Dirty || c.Moved || slices.ContainsFunc(c.Files, isAttributes) {
			j.warn("The checkout's files were read. With inputs.self.submodules, Nix reads a clean checkout's " +
				"commit, and so misses a change inside a submodule, and what .gitattributes converts.")
		}
	case len(c.Absent) == 0:
	case !j.nix.ArchivesGit():
		return c, fault.BadRequest.Errorf("the submodule %.200q is not checked out, so Nix would fail; "+
			"run git submodule update --init --recursive, or remove it from .gitmodules", c.Absent[0].Path)
	case c.Dirty:
		c.Absent = nil // older Nix fetches them only for a clean checkout
	}
	return c, nil
}

func isAttributes(name string) bool { return path.Base(name) == ".gitattributes" }

func (j *job) hasRevCount(w workingTree) bool {
	if j.nix.CountsShallowCommits() {
		return true
	}
	if w.source.Shallow {
		return false
	}
	if _, err := w.folder.Lstat(".git/shallow"); err != nil {
		return true
	}
	if !j.nix.ArchivesGit() {
		// Nix notices a shallow checkout only when it makes a reference out of a bare path.
		return w.source.Git
	}
	if !w.confined() {
		j.warn("The checkout is shallow, which a Nix as old as this refuses without ?shallow=1.")
	}
	return false
}

func selfOf(c mirrors.Checkout, subdir string, submodules bool) nix.Self {
	self := nix.Self{Subdir: subdir, LastModified: c.Head.Time, Git: true, Submodules: submodules}
	if c.Dirty {
		self.DirtyRev = c.Head.ID
	} else {
		self.Rev, self.RevCount = c.Head.ID, c.Head.Count
	}
	return self
}

// copyCheckout prepares the tree that Nix would make of the checkout.
func (j *job) copyCheckout(ctx context.Context, w workingTree, c mirrors.Checkout) (*inputs.Tree, error) {
	if j.nix.ArchivesGit() && !c.Dirty && !w.source.Submodules {
		return j.inputs.CheckoutCommit(ctx, w.top, w.confined(), c.Head)
	}
	tree, _, err := j.inputs.Directory(ctx, w.folder, j.visibleFiles(w.folder, c))
	if err != nil || len(c.Absent) == 0 {
		return tree, err
	}
	defer tree.Release()
	return j.inputs.AddSubmodules(ctx, tree, c.Absent, j.submoduleStyle())
}

// submoduleStyle is how this Nix takes a commit with its submodules.
func (j *job) submoduleStyle() mirrors.Style {
	if j.nix.ArchivesGit() {
		return mirrors.CheckedOut
	}
	return mirrors.Raw
}

// visibleFiles is never nil, which would take every file.
func (j *job) visibleFiles(folder *os.Root, c mirrors.Checkout) []string {
	files := append([]string{}, c.Files...)
	if j.nix.ArchivesGit() {
		// In older Nix a submodule that is left out keeps the folders above it.
		for _, name := range c.Gitlinks {
			files = append(files, path.Dir(name))
		}
		return files
	}
	if !c.Dirty {
		return files
	}
	// In newer Nix a deleted file does not keep its folder. Once another does, it need not be looked for.
	kept := map[string]bool{}
	return slices.DeleteFunc(files, func(name string) bool {
		dir := path.Dir(name)
		if !kept[dir] {
			_, err := folder.Lstat(name)
			kept[dir] = err == nil
		}
		return !kept[dir]
	})
}
