package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"genie/eval/nix"
	"genie/mirrors"
	"genie/quotas/cgroup"
	"genie/threads"
)

// plan is all that decides an evaluation's result. It is plain data: no host path, no open
// handle, and nothing that can move, such as a branch. Its hash is the cache's key.
type plan struct {
	Source origin      // zero with an expression, or with Files alone
	Files  []nix.Entry // laid over it

	// What the request changes, by name, and outside a flake the names that can be looked up.
	Overridden, Updated, Names []string
	// These are added once the source has been read. A plan that needs either has no result without it.
	Pins      []pin
	Unchanged []string // of Overridden and Updated, those that came to what the lock file has

	Features []string
	Question nix.Question
	Tier     threads.Tier
	Limits   cgroup.Limits
	Timeout  time.Duration

	NixVersion string
	Isolation  string
}

// hash covers every field, so that a new one cannot be left out of the key.
func (p plan) hash() string {
	// Every spelling of a repository gives the same result.
	if remote, err := mirrors.ParseRemote(p.Source.Commit.Repository); err == nil {
		p.Source.Commit.Repository = remote.Canonical()
	}
	// Go's own syntax, since JSON would spell all bytes that are not UTF-8 alike.
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", p)))
}

// plan settles all that the request left open.
func (j *job) plan(ctx context.Context) (plan, error) { return j.planFor(ctx, j.req.entry()) }

// planFor is [job.plan] for a source that, if it is a directory, must have the file entry, unless that is "".
func (j *job) planFor(ctx context.Context, entry string) (plan, error) {
	tier, err := j.currentTier()
	if err != nil {
		return plan{}, err
	}
	p := plan{
		Files:      pastedEntries(j.changes.Files),
		Overridden: sortedSet(slices.Collect(maps.Keys(j.changes.Overrides))),
		Updated:    sortedSet(j.changes.Update),
		Question:   j.req.question(),
		Tier:       tier,
		Limits:     j.opts.Limits,
		Timeout:    cmp.Or(j.req.Timeout, j.opts.Timeout),
		NixVersion: j.nix.Version,
		Isolation:  j.opts.Sandbox.Isolation().Name,
	}
	p.Limits.MemoryBytes = cmp.Or(j.req.MemoryMax, p.Limits.MemoryBytes)
	p.Features, err = j.features()
	if err != nil {
		return plan{}, err
	}
	if !p.Question.IsOfFlake() {
		p.Names = j.names()
	}
	if j.source != (Source{}) {
		fetching, done := j.preparing(ctx)
		defer done()
		p.Source, err = j.settle(fetching, j.source, entry)
	}
	return p, err
}

// entry is a file that a directory must have to be worth copying, or "" if it may be among the request's own.
func (r Request) entry() string {
	if len(r.changes().Files) > 0 {
		return ""
	}
	return cmp.Or(r.File, r.question().UsualFile(), flakeFile)
}

// mentions reports whether the request's own code has the word.
func (p plan) mentions(word string) bool {
	inFile := slices.ContainsFunc(p.Files, func(e nix.Entry) bool { return strings.Contains(e.Text, word) })
	return inFile || strings.Contains(p.Question.Expr, word) || strings.Contains(p.Question.Apply, word)
}
