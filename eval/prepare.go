package eval

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"genie/eval/internal/diagnose"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/sandbox/egress"
	"genie/threads"
)

// sources is all that one evaluation may see, as it lies on this host.
type sources struct {
	root    placed // has no tree with an expression
	file    string // outside a flake, what is evaluated
	inputs  []nix.Source
	named   []diagnose.Tree // the same, by their paths
	helpers nix.Helpers
	lock    []byte // stands in for flake.lock
	// features are those of nixConfig. They follow from the source, so the plan need not have them.
	features []string

	// pending are the locked inputs that are fetched only if Nix asks, which the deferral makes it do by failing.
	pending  []keptNode
	deferral egress.Deferral
	fetches  []*fetch
	// realBranches is set once the code has wanted more of a repository than the commits that it was given.
	realBranches bool

	hasLock    bool
	unprepared []Unprepared
	warnings   []string // they follow from the source, so they are cached with the result
}

// add shows an input's tree to Nix.
func (s *sources) add(name, rev string, source nix.Source) {
	s.inputs = append(s.inputs, source)
	s.named = append(s.named, diagnose.Tree{Name: name, Hash: source.Hash, Rev: rev, Dir: source.Dir})
}

// trees are the source and then its inputs, the nearest to the top first.
func (s *sources) trees() []diagnose.Tree {
	trees := slices.Clone(s.named)
	slices.SortStableFunc(trees, func(a, b diagnose.Tree) int {
		return strings.Count(a.Name, "/") - strings.Count(b.Name, "/")
	})
	if s.root.tree == nil {
		return trees
	}
	own := diagnose.Tree{Name: Self, Hash: s.root.tree.Hash, Rev: s.root.self.Rev, Dir: s.root.tree.Dir()}
	return slices.Insert(trees, 0, own)
}

// storePathOf is where the source or an input is, as toString gives it.
func (s *sources) storePathOf(name string) string {
	if name == Self && s.root.tree != nil {
		return s.root.tree.Hash.StorePath()
	}
	if i := slices.IndexFunc(s.named, func(t diagnose.Tree) bool { return t.Name == name }); i >= 0 {
		return s.named[i].Hash.StorePath()
	}
	return "«" + name + "»"
}

// prepare brings the plan's source and its inputs into the input store, where the job holds them.
// It returns the plan with what only the source could tell: its submodules, and pins for what it leaves unlocked.
func (j *job) prepare(ctx context.Context, p plan) (plan, *sources, error) {
	fetching, done := j.preparing(ctx)
	defer done()
	s := &sources{}
	var err error
	if p.Question.IsOfFlake() {
		err = j.prepareFlake(fetching, &p, s)
	} else {
		err = j.prepareOutside(fetching, &p, s)
	}
	// Inputs that took too long are only noted, so the end of fetching need be no error. The end of ctx is.
	if ctx.Err() != nil {
		return p, nil, context.Cause(ctx)
	}
	if err == nil && !j.nix.IsOld() {
		j.recallFetches(ctx, p, s)
	}
	s.deferral.All = len(s.pending) > 0 || !j.nix.IsOld() && p.Tier != threads.Trusted
	return p, s, fault.Cause(fetching, err)
}

func (j *job) prepareFlake(ctx context.Context, p *plan, s *sources) error {
	l, err := j.lock(ctx, p, s)
	if err != nil {
		return err
	}
	changed, err := j.adaptFlake(ctx, p.Question, l)
	if changed {
		*s = sources{}
		l, err = j.lock(ctx, p, s)
	}
	if err != nil {
		return err
	}
	// A run that may build is too dear to repeat.
	return l.prepareKept(ctx, p.Tier == threads.Trusted)
}

// lock places the flake, and finds what each of its inputs is. Only those that get a pin are fetched.
func (j *job) lock(ctx context.Context, p *plan, s *sources) (_ *locker, err error) {
	s.root, err = j.placeFlake(ctx, p)
	if err != nil {
		return nil, err
	}
	declared, understood := s.root.declared()
	if j.nix.HasSelfInputs() && declared.LFS {
		return nil, errLFS
	}
	fromGit := p.Source.Commit != commitSource{} || s.root.self.Git
	if j.nix.HasSelfInputs() && declared.Submodules && fromGit && !s.root.self.Submodules {
		if !s.root.self.Git {
			j.warn("The submodules are there, as in a checkout. For a forge's reference, such as github:, " +
				"Nix ignores inputs.self.submodules; git+https: has them.")
		}
		p.Source, err = j.withSubmodules(ctx, j.source, p.Source)
		if err != nil {
			return nil, err
		}
		s.root, err = j.placeFlake(ctx, p)
		if err != nil {
			return nil, err
		}
	}
	for _, asked := range declared.Features[:min(len(declared.Features), maxFeatures)] {
		name, err := j.nix.Feature(asked)
		if err != nil {
			s.warnings = append(s.warnings, fmt.Sprintf("In nixConfig, %s.", err))
		}
		s.features = append(s.features, name)
	}
	l := newLocker(j, s)
	if err := l.lockFlake(ctx, declared, understood); err != nil {
		return nil, err
	}
	p.Pins, p.Unchanged = l.pins, l.unchanged
	return l, nil
}

// place fetches the plan's source, and lays its files over it.
func (j *job) place(ctx context.Context, p *plan) (placed, error) {
	// Pasted files have no time of their own, and 1 is what the Nix store gives.
	root := placed{self: nix.Self{LastModified: 1}}
	if p.Source != (origin{}) {
		var err error
		root, err = j.fetch(ctx, p.Source)
		if err != nil {
			return placed{}, err
		}
	}
	if len(p.Files) == 0 {
		return root, nil
	}
	return j.overlay(ctx, root, p)
}

const notAFlake = "for what is no flake, give file, and module if it is a configuration"

// placeFlake is [job.place], at the folder that has flake.nix.
func (j *job) placeFlake(ctx context.Context, p *plan) (placed, error) {
	root, err := j.place(ctx, p)
	if err != nil {
		return placed{}, err
	}
	if p.Source.Commit.Linked {
		return followLink(root)
	}
	if root.has(flakeFile) {
		return root, nil
	}
	file := path.Join(root.self.Subdir, flakeFile)
	switch {
	case root.self.Rev != "":
		return placed{}, fault.BadRequest.Errorf("commit %s has no %q; a flake in a subfolder needs ?dir=FOLDER, "+
			"a new one needs git add, and .gitattributes must not mark it export-ignore; %s",
			root.self.Rev, file, notAFlake)
	case j.source.Dir != "":
		return placed{}, fault.BadRequest.Errorf(
			"flake.nix is not tracked by git, so Nix would not see it; run git add flake.nix")
	}
	return placed{}, fault.BadRequest.Errorf(
		"the source has no %q; a flake in a subfolder needs ?dir=FOLDER; %s", file, notAFlake)
}

// followLink finds the flake of the folder or file that a link shows.
func followLink(shown placed) (placed, error) {
	if err := checkShown(shown); err != nil {
		return placed{}, err
	}
	flake, found := shown.nearest(flakeFile)
	if !found {
		return placed{}, fault.BadRequest.Errorf(
			"there is no flake.nix at or above %.200q; link to the flake's folder or, %s",
			"/"+shown.self.Subdir, notAFlake)
	}
	return flake, nil
}

// checkShown keeps a link to what is gone from passing for the flake above it.
func checkShown(shown placed) error {
	if shown.has(".") {
		return nil
	}
	return fault.BadRequest.Errorf("the link shows %.200q, which that revision does not have; "+
		"check the path, or link to a commit that has it", shown.self.Subdir)
}
