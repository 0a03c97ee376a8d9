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

// readCheckout examines the git checkout whose top is open as folder, and judges it as this Nix would.
func (j *job) readCheckout(
	ctx context.Context, folder *os.Root, top string, submodules bool,
) (mirrors.Checkout, error) {
	confined := j.req.Source.Worktree != ""
	read := j.opts.Mirrors.ReadCheckout
	if submodules {
		read = j.opts.Mirrors.ReadCheckoutWithSubmodules
	}
	c, err := read(ctx, top, confined)
	if err != nil {
		return c, err
	}
	if _, err := folder.Lstat(".git/shallow"); err == nil && !j.nix.CountsShallowCommits() {
		c.Head.Count = 0
	}
	if c.Moved && j.nix.ArchivesGit() {
		c.Dirty = true
	}
	switch {
	case len(c.Absent) == 0 || confined:
		// A clone checks no submodule out, so the mirrors stand in for that.
	case !j.nix.ArchivesGit():
		return c, fault.BadRequest.Errorf("the submodule %.200q is not checked out, so Nix would fail; "+
			"run git submodule update --init --recursive, or remove it from .gitmodules", c.Absent[0].Path)
	case c.Dirty:
		c.Absent = nil // older Nix fetches them only for a clean checkout
	}
	return c, nil
}

func selfOf(c mirrors.Checkout, subdir string) nix.Self {
	if c.Dirty {
		return nix.Self{Subdir: subdir, LastModified: c.Head.Time, DirtyRev: c.Head.ID}
	}
	return nix.Self{Subdir: subdir, LastModified: c.Head.Time, Rev: c.Head.ID, RevCount: c.Head.Count}
}

// copyCheckout prepares the tree that Nix would make of the checkout.
func (j *job) copyCheckout(
	ctx context.Context, folder *os.Root, top string, c mirrors.Checkout, submodules bool,
) (*inputs.Tree, error) {
	if j.nix.ArchivesGit() && !c.Dirty && !submodules {
		return j.inputs.CheckoutCommit(ctx, top, j.req.Source.Worktree != "", c.Head)
	}
	tree, _, err := j.inputs.Directory(ctx, folder, j.visibleFiles(folder, c))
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
	// In newer Nix a deleted file does not keep its folder.
	return slices.DeleteFunc(files, func(name string) bool {
		_, err := folder.Lstat(name)
		return err != nil
	})
}
