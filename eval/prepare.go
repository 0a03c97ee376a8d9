package eval

import (
	"context"
	"errors"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/mirrors"
)

// sources is all that one evaluation may see, as it lies on this host.
type sources struct {
	flake  nix.Source
	self   nix.Self
	inputs []nix.Source

	hasLock    bool
	unprepared []Unprepared
	remotes    []mirrors.Remote // the repositories that the trees came from
}

// prepare brings the plan's flake and its locked inputs into the input store, where the job holds them.
func (j *job) prepare(ctx context.Context, p plan) (*sources, error) {
	fetching, cancel, err := j.inSlot(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	s, err := j.prepareFlake(fetching, p)
	if err != nil {
		return nil, fault.Cause(fetching, err)
	}
	if err := j.prepareInputs(fetching, s); err != nil {
		return nil, err
	}
	// Inputs that took too long are only noted, so the end of fetching is no error. The end of ctx is.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return s, nil
}

func (j *job) prepareFlake(ctx context.Context, p plan) (*sources, error) {
	if p.Commit == (commitSource{}) {
		return &sources{flake: sourceOf(j.folder), self: p.Folder.Self}, nil
	}
	remote, err := mirrors.ParseRemote(p.Commit.Repository)
	if err != nil {
		return nil, err
	}
	tree, err := j.inputs.Commit(ctx, remote, p.Commit.ID, p.Commit.Style, p.Commit.History)
	if p.Commit.History && errors.Is(err, mirrors.ErrTooLarge) {
		return nil, fault.Limit.Errorf("%w, or add ?shallow=1 to do without its history", err)
	}
	if err != nil {
		return nil, err
	}
	j.hold(tree)
	c := tree.Commit
	return &sources{
		flake:   sourceOf(tree),
		self:    nix.Self{Rev: c.ID, RevCount: c.Count, LastModified: c.Time, Subdir: p.Commit.Subdir},
		remotes: []mirrors.Remote{remote},
	}, nil
}

func sourceOf(t *inputs.Tree) nix.Source { return nix.Source{Archive: t.Archive, Dir: t.Dir()} }
