package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"genie/internal/fault"
	"genie/internal/printable"
	"genie/internal/progress"
	"genie/mirrors"
	"genie/threads"
)

// Bisect finds the first bad commit, or says which commits may be it. Each step is an evaluation of its own,
// so other requests get their turn in between. Ends that do not differ are an error.
func (e *Evaluator) Bisect(ctx context.Context, req BisectRequest) (Bisection, error) {
	if err := req.check(); err != nil {
		return Bisection{}, err
	}
	h, err := e.openHistory(ctx, req.Request, req.Input)
	if err != nil {
		return Bisection{}, err
	}
	b := &bisector{history: h, most: cmp.Or(req.MaxEvaluations, maxBisectEvaluations), failures: map[string]*Failure{}}
	b.good, b.bad, err = h.resolve(ctx, req.Good, req.Bad)
	if err != nil {
		return Bisection{}, err
	}
	for _, stage := range []func(context.Context) error{b.tryEnds, b.listCommits, b.tryBases, b.narrow} {
		if err := stage(ctx); err != nil {
			return Bisection{}, err
		}
	}
	return b.answer(), nil
}

// bisector is one call of [Evaluator.Bisect].
type bisector struct {
	history   *history
	good, bad string // the ends
	most      int    // evaluations

	rule    rule
	commits mirrors.Range
	search  *search

	steps    []BisectStep
	failures map[string]*Failure // by commit
	warnings []string
}

func (b *bisector) evaluate(ctx context.Context, id, what string) (rep Report, err error) {
	step := fmt.Sprintf("bisect: %.12s, %s", id, what)
	progress.Sayf(ctx, "%s", step)
	outer := ctx
	ctx = progress.With(ctx, func(text string) { progress.Sayf(outer, "%s: %s", step, text) })
	err = b.history.at(ctx, id, func(req Request) (err error) {
		req.noFollowUp = true
		rep, err = b.history.e.Evaluate(ctx, req)
		return err
	})
	b.failures[id] = rep.Failure
	return rep, err
}

// tryEnds learns what good and bad mean.
func (b *bisector) tryEnds(ctx context.Context) error {
	if b.good == b.bad {
		return fault.BadRequest.Errorf("good and bad are the same commit, %s; give two different ones", b.bad)
	}
	bad, err := b.evaluate(ctx, b.bad, "the bad end")
	if err != nil {
		return fmt.Errorf("bad: %w", err)
	}
	good, err := b.evaluate(ctx, b.good, "the good end")
	if err != nil {
		return fmt.Errorf("good: %w", err)
	}
	b.rule, err = ruleFor(good, bad)
	b.steps = []BisectStep{stepOf(b.bad, MarkBad, bad), stepOf(b.good, MarkGood, good)}
	b.warnings = bad.Warnings
	if bad.Failure != nil && utf8.RuneCountInString(bad.Failure.Message) > tailRunes {
		b.warnings = append(b.warnings,
			"The error is too long to compare whole, so one that starts alike counts as bad.")
	}
	if good.Failure != nil && failureKey(good) != failureKey(bad) {
		b.warnings = append(b.warnings, "The good end fails, so a commit that fails as it does counts as good.")
	}
	return err
}

func (b *bisector) listCommits(ctx context.Context) (err error) {
	progress.Sayf(ctx, "bisect: listing the commits from %.12s to %.12s", b.good, b.bad)
	b.commits, err = b.history.between(ctx, b.good, b.bad)
	switch {
	case err != nil:
		return err
	case len(b.commits.Commits) == 0:
		return fault.BadRequest.Errorf("bad comes before good in the history; good is always the earlier one, " +
			"so swap them, even to find the commit that mended something")
	case len(b.commits.Bases) == 0:
		return fault.BadRequest.Errorf("good and bad have no history in common; give a good that leads to bad")
	}
	b.search = newSearch(b.commits.Commits)
	return nil
}

// tryBases is for a good end on another branch, such as a release's, which may be good only by a fix of its own.
func (b *bisector) tryBases(ctx context.Context) error {
	for _, id := range b.commits.Bases {
		if id == b.good {
			continue
		}
		if len(b.steps) >= b.most {
			return fault.Limit.Errorf("good is on another branch than bad, and the bound of %d evaluations leaves "+
				"none for where they part; allow more, or give good %s", b.most, id)
		}
		mark, err := b.try(ctx, id, "where the branches part")
		switch {
		case err != nil:
			return err
		case mark == MarkBad:
			return fault.BadRequest.Errorf("good is on another branch than bad, and %s, where they part, "+
				"is already bad; give that as bad, with an earlier good", id)
		case mark == MarkSkipped:
			b.warnings = append(b.warnings, fmt.Sprintf("The branches of good and bad part at %s, which fails in "+
				"another way. It was taken to be good, so the first bad commit may be earlier.", id))
		}
	}
	return nil
}

func (b *bisector) narrow(ctx context.Context) error {
	for len(b.steps) < b.most {
		commit, found := b.search.next()
		if !found {
			return nil
		}
		what := fmt.Sprintf("step %d of at most %d, %d commits left", len(b.steps)+1, b.most, len(b.search.suspects))
		mark, err := b.try(ctx, b.commits.Commits[commit].ID, what)
		if err != nil {
			sofar := b.answer()
			return fmt.Errorf("%w; the search can go on with good %s and bad %s", err, sofar.Good, sofar.Bad)
		}
		b.search.mark(commit, mark)
	}
	return nil
}

// try judges a commit between the ends.
func (b *bisector) try(ctx context.Context, id, what string) (Mark, error) {
	rep, err := b.evaluate(ctx, id, what)
	// The request was sound at both ends, so it is the commit that lacks something, such as its flake.nix.
	isCommitsFault := KindOf(err) == BadRequest && ctx.Err() == nil && !errors.Is(err, threads.ErrClosed)
	var step BisectStep
	switch {
	case isCommitsFault:
		step = BisectStep{Commit: id, Mark: MarkSkipped, Gave: printable.Start(err.Error(), maxGaveRunes)}
	case err != nil:
		return "", fmt.Errorf("at %s: %w", id, err)
	default:
		step = stepOf(id, b.rule.judge(rep), rep)
	}
	if b.rule.isThirdValue != nil && b.rule.isThirdValue(rep) {
		b.warnings = append(b.warnings, "The value changes more than once, and this is the change to the bad end's; "+
			"for an earlier one, ask for less with apply, or give an earlier bad.")
	}
	b.steps = append(b.steps, step)
	progress.Sayf(ctx, "bisect: %.12s is %s", id, step.Mark)
	return step.Mark, nil
}
