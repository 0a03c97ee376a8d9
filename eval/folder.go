package eval

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/realpath"
)

// copyFolder takes a folder as Nix takes a flake's: in a git checkout, the tracked files of the whole
// checkout; elsewhere, all that is in the folder. The folder must have the file entry, unless that is "".
func (j *job) copyFolder(ctx context.Context, source Source, entry string) (*inputs.Tree, nix.Self, error) {
	fence, dir, err := j.locate(source)
	if err != nil {
		return nil, nix.Self{}, err
	}
	top, isCheckout := findCheckout(fence, dir)
	if source.Plain {
		top, isCheckout = dir, false
	}
	folder, err := openWithin(fence, top)
	if err != nil {
		return nil, nix.Self{}, fault.BadRequest.Errorf("cannot read the source: %w", err)
	}
	defer folder.Close()
	// Both are real paths, and dir is at or below top.
	subdir := strings.TrimPrefix(path.Join("/", strings.TrimPrefix(dir, top), source.Subdir), "/")
	if source == (Source{Dir: source.Dir}) && entry == flakeFile && j.req.question().IsOfFlake() {
		subdir = j.searchUp(folder, subdir)
	}
	// Before the walk, which might otherwise copy a whole home directory for nothing.
	if _, err := folder.Lstat(path.Join(subdir, entry)); err != nil && entry != "" {
		named := path.Join(cmp.Or(source.Dir, source.Worktree), source.Subdir)
		return nil, nix.Self{}, fault.BadRequest.Errorf("there is no %.200s in %q", entry, named)
	}
	f := openFolder{
		workingTree: workingTree{folder: folder, top: top, source: source},
		subdir:      subdir, isCheckout: isCheckout, holdsOriginals: source.Worktree != "" && top == fence,
	}
	if f.confined() && !j.req.NoCache {
		return j.readUnlessUnchanged(ctx, f)
	}
	return j.readFolder(ctx, f)
}

// openFolder is the folder that is taken for a source, which may lie below its top.
type openFolder struct {
	workingTree
	subdir         string
	isCheckout     bool
	holdsOriginals bool // it is all of a thread's checkouts
}

func (j *job) readFolder(ctx context.Context, f openFolder) (_ *inputs.Tree, _ nix.Self, err error) {
	// Outside a flake, Nix does not ask git what is there. In a thread's checkouts every file counts anyway.
	var listed []string
	if !j.req.question().IsOfFlake() && f.source.Dir != "" || f.holdsOriginals {
		listed, err = j.listFolder(f.folder, f.subdir)
		if err != nil {
			return nil, nix.Self{}, err
		}
	}
	if !f.isCheckout {
		tree, newest, err := j.inputs.Directory(ctx, f.folder, listed)
		return tree, nix.Self{Subdir: f.subdir, LastModified: newest}, err
	}
	checkout, err := j.readCheckout(ctx, f.workingTree)
	if err != nil {
		return nil, nix.Self{}, err
	}
	if listed != nil {
		checkout.Files = append(checkout.Files, listed...)
		checkout.Dirty = true // it may be, and nothing outside a flake asks for its commit
	}
	tree, err := j.copyCheckout(ctx, f.workingTree, checkout)
	return tree, selfOf(checkout, f.subdir, f.source.Submodules), err
}

// searchUp is the nearest folder with a flake, as Nix finds it from a bare path, or else subdir.
func (j *job) searchUp(top *os.Root, subdir string) string {
	from := path.Clean(subdir)
	for dir := from; ; dir = path.Dir(dir) {
		_, err := top.Lstat(path.Join(dir, flakeFile))
		switch {
		case err == nil && dir != from:
			j.warn("The folder has no flake.nix, so the nearest above it was taken, as Nix does.")
			return strings.TrimPrefix(path.Join("/", dir), "/")
		case err == nil, dir == ".":
			return subdir
		}
	}
}

// locate returns the real paths of the folder that the source may not leave, and of the source.
func (j *job) locate(source Source) (fence, dir string, err error) {
	if source.Worktree != "" {
		return j.opts.Threads.Locate(j.req.Thread, source.Worktree)
	}
	dir, err = realpath.Of(strings.TrimSuffix(source.Dir, "/flake.nix"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", "", fault.BadRequest.Errorf("the directory %q does not exist; "+
			"a repository is owner/repo, github:owner/repo or an https URL", source.Dir)
	}
	return "/", dir, fault.BadRequest.Wrap(err)
}

// openWithin holds the fence even against a link that is swapped in after locate.
func openWithin(fence, dir string) (*os.Root, error) {
	if fence == "/" {
		return os.OpenRoot(dir)
	}
	outer, err := os.OpenRoot(fence)
	if err != nil {
		return nil, err
	}
	defer outer.Close()
	return outer.OpenRoot("." + strings.TrimPrefix(dir, fence))
}

// findCheckout returns the top of the git checkout that holds dir, or else dir.
func findCheckout(fence, dir string) (top string, found bool) {
	for top = dir; top != "/"; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top, true
		}
		if top == fence {
			break
		}
	}
	return dir, false
}
