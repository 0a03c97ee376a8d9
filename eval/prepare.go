package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/mirrors"
)

// sources is all that one evaluation may see.
type sources struct {
	root   nix.Source
	self   nix.Self
	inputs []nix.Source
	origin string // what the root was resolved to, for the cache

	locked     bool // there is a flake.lock
	unprepared []Unprepared

	trees   []*inputs.Tree
	remotes []mirrors.Remote
}

func (s *sources) release() {
	for _, t := range s.trees {
		t.Release()
	}
}

func (e *Evaluator) preparing(ctx context.Context) (context.Context, context.CancelFunc) {
	late := fault.Limit.Errorf("the source was not ready after %s (eval.prepareTimeout)", e.opts.PrepareTimeout)
	return context.WithTimeoutCause(ctx, e.opts.PrepareTimeout, late)
}

// prepare brings the flake and its locked inputs into the input store, and holds
// them there. It stops short if the source turns out to have a cached result.
func (e *Evaluator) prepare(outer context.Context, j job) (_ *sources, hit *Report, err error) {
	ctx, cancel := e.preparing(outer)
	defer cancel()
	s, prepareRoot := &sources{}, e.rootFromDirectory
	if j.Source.Remote.String() != "" {
		prepareRoot = e.rootFromRepository
	}
	if hit, err = prepareRoot(ctx, j, s); err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	} else if hit == nil {
		err = cmp.Or(e.prepareInputs(ctx, s), context.Cause(outer))
	}
	if hit != nil || err != nil {
		s.release()
	}
	return s, hit, err
}

func (s *sources) setRoot(tree *inputs.Tree, self nix.Self) {
	s.root, s.self, s.trees = nix.Source{Archive: tree.Archive, Dir: tree.Dir()}, self, []*inputs.Tree{tree}
}

func (e *Evaluator) rootFromDirectory(ctx context.Context, j job, s *sources) (*Report, error) {
	tree, self, err := e.prepareDirectory(ctx, j)
	if err != nil {
		return nil, err
	}
	s.setRoot(tree, self)
	s.origin = fmt.Sprintf("%s %#v", tree.Hash, self)
	return e.lookUp(ctx, j, s.origin)
}

func (e *Evaluator) rootFromRepository(ctx context.Context, j job, s *sources) (*Report, error) {
	src := j.Source
	id, err := e.opts.Mirrors.Resolve(ctx, src.Remote, src.Rev)
	if err != nil {
		return nil, err
	}
	s.origin, s.remotes = src.commitOrigin(id), []mirrors.Remote{src.Remote}
	if hit, err := e.lookUp(ctx, j, s.origin); hit != nil || err != nil {
		return hit, err
	}
	style, history := mirrors.Archive, src.Git && !src.Shallow
	if src.Git && !j.nix.ArchivesGit() {
		style = mirrors.Raw
	}
	tree, err := e.inputs.Commit(ctx, src.Remote, id, style, history)
	if history && errors.Is(err, mirrors.ErrTooLarge) {
		err = fault.Limit.Errorf("%w, or add ?shallow=1 to do without its history", err)
	}
	if err != nil {
		return nil, err
	}
	c := tree.Commit
	s.setRoot(tree, nix.Self{Rev: c.ID, RevCount: c.Count, LastModified: c.Time, Subdir: src.Subdir})
	return nil, nil
}

// prepareDirectory takes a folder as Nix does: in a git checkout, the tracked
// files of the whole checkout; elsewhere, all that is in the folder.
func (e *Evaluator) prepareDirectory(ctx context.Context, j job) (*inputs.Tree, nix.Self, error) {
	fence, dir, err := e.locate(j)
	if err != nil {
		return nil, nix.Self{}, err
	}
	top, isCheckout := findCheckout(fence, dir)
	root, err := openWithin(fence, top)
	if err != nil {
		return nil, nix.Self{}, fault.BadRequest.Errorf("cannot read the source: %w", err)
	}
	defer root.Close()
	below, err := filepath.Rel(top, dir)
	if err != nil {
		return nil, nix.Self{}, err
	}
	self := nix.Self{Subdir: strings.TrimPrefix(path.Join("/", below, j.Source.Subdir), "/")}
	// Before the walk, which might otherwise copy a whole home directory for nothing.
	if _, err := root.Lstat(path.Join(self.Subdir, "flake.nix")); err != nil {
		return nil, self, fault.BadRequest.Errorf("there is no flake.nix in %q", path.Join(cmp.Or(j.Source.Dir, j.Source.Worktree), j.Source.Subdir))
	}
	if !isCheckout {
		tree, newest, err := e.inputs.Directory(ctx, root, nil)
		self.LastModified = newest
		return tree, self, err
	}
	checkout, err := e.opts.Mirrors.ReadCheckout(ctx, top, j.Source.Worktree != "")
	if err != nil {
		return nil, self, err
	}
	if self.LastModified = checkout.Head.Time; checkout.Dirty {
		self.DirtyRev = checkout.Head.ID
	} else {
		self.Rev, self.RevCount = checkout.Head.ID, checkout.Head.Count
	}
	tree, err := e.prepareCheckout(ctx, j, root, top, checkout)
	return tree, self, err
}

func (e *Evaluator) prepareCheckout(ctx context.Context, j job, root *os.Root, top string, c mirrors.Checkout) (*inputs.Tree, error) {
	files := append([]string{}, c.Files...)
	switch {
	case j.nix.ArchivesGit() && !c.Dirty:
		return e.inputs.CheckoutCommit(ctx, top, j.Source.Worktree != "", c.Head)
	case !j.nix.ArchivesGit() && c.Dirty:
		// In newer Nix a deleted file does not keep its folder.
		files = slices.DeleteFunc(files, func(name string) bool {
			_, err := root.Lstat(name)
			return err != nil
		})
	}
	tree, _, err := e.inputs.Directory(ctx, root, files)
	return tree, err
}

// locate returns the real paths of the source and of the folder that it may not leave.
func (e *Evaluator) locate(j job) (fence, dir string, err error) {
	if j.Source.Worktree != "" {
		if fence, err = realPath(e.opts.Threads.CheckoutsDir(j.Thread)); err == nil {
			dir, err = realPath(filepath.Join(fence, j.Source.Worktree))
		}
		if err != nil || !strings.HasPrefix(dir+"/", fence+"/") {
			return "", "", fault.BadRequest.Errorf("the thread's checkouts have no folder %q", j.Source.Worktree)
		}
		return fence, dir, nil
	}
	dir, err = realPath(strings.TrimSuffix(j.Source.Dir, "/flake.nix"))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the directory %q does not exist; a repository is owner/repo, github:owner/repo or an https URL", j.Source.Dir)
	}
	return "/", dir, fault.BadRequest.Wrap(err)
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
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
