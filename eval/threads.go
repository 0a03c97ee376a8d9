package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"genie/internal/fault"
	"genie/mirrors"
	"genie/quotas"
	"genie/threads"
)

var errNoThreads = fault.BadRequest.Errorf(
	"this evaluator keeps no threads; set eval.Options.Threads, or name no thread")

// InTurn runs f in a thread's turn, with the thread's tier as it is by then; see [threads.Store.TakeTurn].
// With no thread it waits for nothing, and the tier is the sender's.
//
// Deprecated: the turn is the thread store's; call TakeTurn.
func (e *Evaluator) InTurn(
	ctx context.Context, thread string, sender threads.Tier, f func(context.Context, threads.Tier) error,
) (err error) {
	if err := sender.Check(); err != nil {
		return err
	}
	if thread == "" {
		return f(ctx, cmp.Or(sender, threads.Public))
	}
	if e.opts.Threads == nil {
		return errNoThreads
	}
	ctx, turn, err := e.opts.Threads.TakeTurn(ctx, thread, sender)
	if err != nil {
		return err
	}
	defer func() { err = turn.End(err) }()
	tier, err := turn.Tier()
	if err != nil {
		return err
	}
	return f(ctx, tier)
}

// CloneRequest asks for a commit in a thread's own checkouts.
type CloneRequest struct {
	Repo       string       `json:"repo"`
	Rev        string       `json:"rev,omitempty"`    // the default branch if empty
	Subdir     string       `json:"subdir,omitempty"` // the repository's name if empty
	SenderTier threads.Tier `json:"sender_tier,omitempty"`
}

// Checkout is a clone that root may edit.
type Checkout threads.Checkout

// Clone fetches one commit for [threads.Store.Clone]. The checkout shares nothing with the mirror.
func (e *Evaluator) Clone(ctx context.Context, thread string, req CloneRequest) (Checkout, error) {
	if e.opts.Threads == nil {
		return Checkout{}, errNoThreads
	}
	source, err := e.opts.Registry.repository(req.Repo, req.Rev)
	if err != nil {
		return Checkout{}, err
	}
	name := cmp.Or(req.Subdir, strings.TrimSuffix(path.Base(source.Remote.String()), ".git"))
	checkout, err := e.opts.Threads.Clone(ctx, thread, req.SenderTier, name,
		func(ctx context.Context, add func(threads.Commit) error) error {
			return e.Aside(ctx, thread, func(ctx context.Context) error { return e.withCommit(ctx, source, add) })
		})
	return Checkout(checkout), err
}

// CloneFiles makes a checkout whose one commit has pasted texts, by their paths. Its name is "pasted" unless given.
func (e *Evaluator) CloneFiles(
	ctx context.Context, thread string, sender threads.Tier, subdir string, files map[string]string,
) (Checkout, error) {
	if e.opts.Threads == nil {
		return Checkout{}, errNoThreads
	}
	bytes, err := checkoutBytes(files)
	if err != nil {
		return Checkout{}, fault.BadRequest.Wrap(err)
	}
	var id string
	commit := threads.Commit{Bytes: bytes}
	checkout, err := e.opts.Threads.Clone(ctx, thread, sender, cmp.Or(subdir, "pasted"),
		func(ctx context.Context, add func(threads.Commit) error) error {
			return e.Aside(ctx, thread, func(ctx context.Context) error {
				commit.CloneTo = func(dir string) (err error) {
					id, err = e.opts.Mirrors.CheckOutTexts(ctx, files, dir)
					return err
				}
				return add(commit)
			})
		})
	checkout.Rev = id
	return Checkout(checkout), err
}

// checkoutBytes checks pasted files, and returns about what they take on the disk with git's copy of each.
func checkoutBytes(files map[string]string) (bytes int64, err error) {
	if len(files) == 0 {
		return 0, errors.New("files is empty; give each pasted text by its path")
	}
	for name, text := range files {
		if strings.HasPrefix(name, "../") {
			return 0, fmt.Errorf("files: %.100q is outside the checkout; give paths from its top", name)
		}
		bytes += 2 * quotas.Cost(int64(len(text)))
	}
	return bytes, checkFiles(files)
}

// withCommit fetches a commit, and holds it while use runs.
func (e *Evaluator) withCommit(ctx context.Context, source Source, use func(threads.Commit) error) error {
	remote := source.Remote
	revision, err := e.resolve(ctx, source)
	if err != nil {
		return err
	}
	// The files come from the input store, whose unpacker has already been wary of them.
	tree, err := e.inputs.Commit(ctx, remote, revision.id, mirrors.Raw, false)
	if err != nil {
		return err
	}
	defer tree.Release()
	id := tree.Commit.ID // it differs if rev was an annotated tag's own id
	filesBytes, err := quotas.Measure(tree.Dir())
	if err != nil {
		return err
	}
	return use(threads.Commit{
		ID:    id,
		Bytes: filesBytes + tree.Size, // the objects take at most about as much again as the files
		CloneTo: func(dir string) error {
			cloneErr := e.opts.Mirrors.CheckOut(ctx, remote, id, os.DirFS(tree.Dir()), dir)
			if cloneErr == nil {
				e.inputs.Claim(ctx, tree, dir)
			}
			return errors.Join(cloneErr, e.opts.Mirrors.Touch(ctx, remote))
		},
	})
}

// CommitPatch is what a commit of a repository changed in a path.
func (e *Evaluator) CommitPatch(ctx context.Context, repo, rev, path string) (patch mirrors.Patch, err error) {
	source, err := e.opts.Registry.repository(repo, rev)
	if err != nil {
		return mirrors.Patch{}, err
	}
	err = e.Aside(ctx, "", func(ctx context.Context) error {
		revision, err := e.resolve(ctx, source)
		if err != nil {
			return err
		}
		patch, err = e.opts.Mirrors.DiffCommit(ctx, source.Remote, revision.id, path)
		return err
	})
	return patch, err
}
