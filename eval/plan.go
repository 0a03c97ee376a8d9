package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/mirrors"
	"genie/quotas/cgroup"
	"genie/threads"
)

// plan is all that decides an evaluation's result. It is plain data: no host path, no open
// handle, and nothing that can move, such as a branch. Its hash is the cache's key.
type plan struct {
	// The source is one of these, and the other is zero.
	Commit commitSource
	Folder folderSource

	Question nix.Question
	Tier     threads.Tier
	Limits   cgroup.Limits
	Timeout  time.Duration

	NixVersion string
	Isolation  string
}

// commitSource is a flake in a repository. It need not have been fetched.
type commitSource struct {
	Repository string // its URL as the request spelled it, which is the one to fetch from
	ID         string
	Subdir     string
	Style      mirrors.Style
	History    bool // the flake is told its revCount
}

// folderSource is a flake in a copy of a directory or of a thread's checkout, known by its content.
type folderSource struct {
	Tree nix.Archive
	Self nix.Self
}

// hash covers every field, so that a new one cannot be left out of the key.
func (p plan) hash() string {
	// Every spelling of a repository gives the same result.
	if remote, err := mirrors.ParseRemote(p.Commit.Repository); err == nil {
		p.Commit.Repository = remote.Canonical()
	}
	// Go's own syntax, since JSON would spell all bytes that are not UTF-8 alike.
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", p)))
}

// plan settles all that the request left open.
func (j *job) plan(ctx context.Context) (plan, error) {
	tier, err := j.currentTier()
	if err != nil {
		return plan{}, err
	}
	p := plan{
		Question:   j.req.question(),
		Tier:       tier,
		Limits:     j.opts.Limits,
		Timeout:    cmp.Or(j.req.Timeout, j.opts.Timeout),
		NixVersion: j.nix.Version,
		Isolation:  j.opts.Sandbox.Isolation().Name,
	}
	p.Limits.MemoryBytes = cmp.Or(j.req.MemoryMax, p.Limits.MemoryBytes)
	if j.req.Source.isRepository() {
		p.Commit, err = j.planCommit(ctx)
	} else {
		p.Folder, err = j.planFolder(ctx)
	}
	return p, err
}

func (j *job) planCommit(ctx context.Context) (commitSource, error) {
	id, err := j.resolve(ctx)
	if err != nil {
		return commitSource{}, err
	}
	source := j.req.Source
	style := mirrors.Archive
	if source.Git && !j.nix.ArchivesGit() {
		style = mirrors.Raw
	}
	return commitSource{
		Repository: source.Remote.String(),
		ID:         id,
		Subdir:     source.Subdir,
		Style:      style,
		History:    source.Git && !source.Shallow,
	}, nil
}

// resolve turns the source's revision into a commit id.
func (j *job) resolve(ctx context.Context) (string, error) {
	source := j.req.Source
	// A whole id is known at once, so its cached result needs no slot.
	if mirrors.IsCommitID(source.Rev) {
		return strings.ToLower(source.Rev), nil
	}
	ctx, cancel, err := j.inSlot(ctx)
	if err != nil {
		return "", err
	}
	defer cancel()
	id, err := j.opts.Mirrors.Resolve(ctx, source.Remote, source.Rev)
	return id, fault.Cause(ctx, err)
}

// planFolder copies the folder into the input store, since only its content can name it.
func (j *job) planFolder(ctx context.Context) (folderSource, error) {
	ctx, cancel, err := j.inSlot(ctx)
	if err != nil {
		return folderSource{}, err
	}
	defer cancel()
	tree, self, err := j.copyFolder(ctx, false)
	if err != nil {
		return folderSource{}, fault.Cause(ctx, err)
	}
	j.hold(tree)
	j.folder = tree
	return folderSource{Tree: tree.Archive, Self: self}, nil
}
