package eval

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"genie/eval/internal/diagnose"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/flakeref"
	"genie/mirrors"
)

// Self names a request's own source, where an input could be named.
const Self = diagnose.Self

// WithInput shows use the files of one input of a request's flake, at the revision that an evaluation would have.
// No other locked input is fetched. Outside a flake the name is a <name>, and [Self] is the source itself.
func (e *Evaluator) WithInput(
	ctx context.Context, req Request, name string, use func(top *os.Root, input Locked) error,
) error {
	return e.survey(ctx, req, func(ctx context.Context, j *job, p *plan) error {
		found, err := j.findInput(ctx, p, name)
		if err != nil {
			return err
		}
		j.touch(ctx)
		top, err := os.OpenRoot(found.tree.Dir())
		if err != nil {
			return fault.BadRequest.Errorf("the input %.100q is a single file; read it with builtins.readFile", name)
		}
		defer top.Close()
		return use(top, found.pin(name).locked())
	})
}

// listInputs gives every input of a request's flake by its path, but those that follow another. Outside a flake
// they are the names that the request overrides or is sure to need.
func (e *Evaluator) listInputs(ctx context.Context, req Request) (list []Locked, err error) {
	err = e.survey(ctx, req, func(ctx context.Context, j *job, p *plan) error {
		if p.Question.IsOfFlake() {
			l, err := j.lock(ctx, p, &sources{})
			if err == nil {
				list = l.list()
			}
			return err
		}
		j.wanted = p.Overridden
		err := j.prepareOutside(ctx, p, &sources{})
		list = lockedOf(p.Pins)
		return err
	})
	return list, err
}

// survey lets look at a request's sources, in its turn. The request needs no question.
func (e *Evaluator) survey(ctx context.Context, req Request, look func(context.Context, *job, *plan) error) error {
	req.Attr, req.Ask, req.Option, req.Depth = "unused", AskValue, "", 0
	if req.Source == (Source{}) && len(req.changes().Files) == 0 {
		req.Expr = cmp.Or(req.Expr, "null")
	}
	return e.withJob(ctx, req, func(ctx context.Context, j *job) error {
		p, err := j.planFor(ctx, "")
		if err != nil {
			return err
		}
		return look(ctx, j, &p)
	})
}

// list has every input that the locker has settled, by its path.
func (l *locker) list() []Locked {
	list := lockedOf(l.pins)
	for _, k := range l.kept {
		ref := k.Locked
		list = append(list, Locked{Input: k.path, Source: addressOf(ref), Rev: ref.Rev, NarHash: ref.NarHash})
	}
	slices.SortFunc(list, func(a, b Locked) int { return strings.Compare(a.Input, b.Input) })
	return list
}

// addressOf is where a locked input comes from, without what may be a secret.
func addressOf(ref flakeref.Ref) string {
	address, _, _ := strings.Cut(cmp.Or(nix.InputOf(ref).GitURL(), ref.URL, ref.Path), "?")
	return mirrors.Redact(address)
}

func (j *job) findInput(ctx context.Context, p *plan, name string) (_ choice, err error) {
	var root placed
	if p.Question.Expr == "" {
		root, err = j.place(ctx, p)
		if err != nil {
			return choice{}, err
		}
	}
	hasSource := root.tree != nil
	if name == Self && hasSource {
		return choice{root, cmp.Or(j.source.Remote.String(), Self)}, nil
	}
	if hasSource && p.Question.IsOfFlake() && (root.has(flakeFile) || p.Source.Commit.Linked) {
		l, err := j.lock(ctx, p, &sources{})
		if err != nil {
			return choice{}, err
		}
		return l.choose(ctx, name)
	}
	if !slices.Contains(j.names(), name) {
		return choice{}, fault.BadRequest.Errorf("outside a flake, input is one of %s, or a name in overrides; "+
			"for a flake's input, give its worktreeSubdir or repo", strings.Join(j.names(), ", "))
	}
	return j.chooseName(ctx, root, name)
}

// choose fetches one of the inputs that the locker has settled.
func (l *locker) choose(ctx context.Context, name string) (choice, error) {
	lacking := func(u Unprepared) error {
		return fault.BadRequest.Errorf("the input %.100q %s; give another source in overrides", name, u.Reason)
	}
	if i := slices.IndexFunc(l.pins, func(p pin) bool { return p.Name == name }); i >= 0 {
		return choice{placed{l.j.held(l.pins[i].Tree.Hash), l.pins[i].Self}, l.pins[i].From}, nil
	}
	if i := slices.IndexFunc(l.kept, func(k keptNode) bool { return k.path == name }); i >= 0 {
		ref := l.kept[i].Locked
		found, err := l.j.placeLocked(ctx, l.kept[i])
		if err != nil {
			return choice{}, lacking(explainUnprepared(name, ref, err, context.Cause(ctx)))
		}
		found.self.Rev, found.self.LastModified = ref.Rev, ref.LastModified
		return choice{found, addressOf(ref)}, nil
	}
	if i := slices.IndexFunc(l.s.unprepared, func(u Unprepared) bool { return u.Input == name }); i >= 0 {
		return choice{}, lacking(l.s.unprepared[i])
	}
	var names []string
	for _, input := range l.list() {
		names = append(names, input.Input)
	}
	return choice{}, fault.BadRequest.Errorf(
		"%.100q is no input of the flake, or it follows another; there are %.1000q", name, strings.Join(names, ", "))
}
