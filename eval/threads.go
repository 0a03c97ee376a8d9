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

	"genie/internal/fault"
	"genie/mirrors"
	"genie/quotas"
	"genie/threads"
)

// CloneRequest asks for a commit in a thread's own checkouts.
type CloneRequest struct {
	Repo       string       `json:"repo"`
	Rev        string       `json:"rev,omitempty"`    // the default branch if empty
	Subdir     string       `json:"subdir,omitempty"` // the repository's name if empty
	SenderTier threads.Tier `json:"sender_tier,omitempty"`
}

// Checkout is a clone that root may edit.
type Checkout struct {
	WorktreeSubdir string `json:"worktreeSubdir"`
	Rev            string `json:"rev"`
	Path           string `json:"path"`
}

// Clone makes a git checkout of one commit, which shares nothing with the mirror.
func (e *Evaluator) Clone(ctx context.Context, thread string, req CloneRequest) (c Checkout, err error) {
	src, err := ParseRepository(req.Repo)
	if err != nil {
		return c, err
	}
	c.WorktreeSubdir = cmp.Or(req.Subdir, strings.TrimSuffix(path.Base(src.Remote.String()), ".git"))
	if name := c.WorktreeSubdir; len(name) > 100 || strings.ContainsAny(name, "/\x00") || name[0] == '.' {
		return c, fault.BadRequest.Errorf("subdir must be one name of at most 100 bytes that does not start with a dot")
	}
	err = e.InTurn(ctx, thread, req.SenderTier, func(ctx context.Context, _ threads.Tier) error {
		leave, err := e.takeSlot(ctx)
		if err != nil {
			return err
		}
		defer leave()
		ctx, cancel := e.preparing(ctx)
		defer cancel()
		if c.Path, err = filepath.Abs(filepath.Join(e.opts.Threads.CheckoutsDir(thread), c.WorktreeSubdir)); err != nil {
			return err
		}
		if _, err := os.Lstat(c.Path); err == nil {
			return fault.BadRequest.Errorf("the checkout %q: %w; evaluate it as it is, or give another subdir", c.WorktreeSubdir, fs.ErrExist)
		}
		if c.Rev, err = e.opts.Mirrors.Resolve(ctx, src.Remote, cmp.Or(req.Rev, src.Rev)); err == nil {
			err = e.checkOut(ctx, thread, src.Remote, c)
		}
		return cmp.Or(context.Cause(ctx), err)
	})
	return c, err
}

// checkOut copies the files from the input store, whose unpacker has already been wary of them.
func (e *Evaluator) checkOut(ctx context.Context, thread string, remote mirrors.Remote, c Checkout) error {
	tree, err := e.inputs.Commit(ctx, remote, c.Rev, mirrors.Raw, false)
	if err != nil {
		return err
	}
	defer tree.Release()
	size, err := quotas.Measure(tree.Dir())
	if err != nil {
		return err
	}
	// The objects take at most about as much again as the files.
	return e.opts.Threads.GrowCheckouts(ctx, thread, size+tree.Size, func(*os.Root) error {
		return errors.Join(e.opts.Mirrors.CheckOut(ctx, remote, c.Rev, os.DirFS(tree.Dir()), c.Path), e.opts.Mirrors.Touch(ctx, remote))
	})
}
