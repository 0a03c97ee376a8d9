package eval

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"genie/eval/nix"
)

// knownTime is how long a source's fetches are remembered. After that, one evaluation finds them out again.
const knownTime = 7 * 24 * time.Hour

// knownFetch is a fetch that an earlier evaluation of the source has made, with the hashes of what it got.
type knownFetch struct {
	nix.Miss
	NarHash, Content nix.Hash
}

// fetchLists names the two lists of a source's fetches. The shared one has only what follows from the source
// itself. What a question's own code fetches may be private, so it stays with its thread, or with that code.
func (j *job) fetchLists(p plan, s *sources) (shared, own string) {
	shared = "fetches"
	if s.root.tree != nil {
		shared += " of " + s.root.tree.Hash.String()
	}
	for _, pin := range p.Pins {
		shared += " with " + pin.Tree.Hash.String()
	}
	own = fmt.Sprintf("%s in %q", shared, j.req.Thread)
	if j.req.Thread == "" || p.questionFetches() {
		own += fmt.Sprintf(" for %q %q", p.Question.Expr, p.Question.Apply)
	}
	return shared, own
}

func (p plan) questionFetches() bool {
	return strings.Contains(p.Question.Expr+p.Question.Apply, "fetch")
}

// mayShare is also true for a tree that the evaluation has anyway, as an input.
func (s *sources) mayShare(p plan, f *fetch) bool {
	isInput := slices.ContainsFunc(s.inputs, func(in nix.Source) bool { return in.Hash == f.got.Hash })
	_, isCommit := f.Commit()
	return p.Question.Expr == "" && p.Question.Apply == "" || isInput && isCommit && f.Type == nix.TarballFetch
}

// recallFetches starts an evaluation with what its source is known to fetch, as far as that is at hand.
//
// Nix finds a store path by its hash alone, and so would take a new URL with an old hash for the old download.
// A question that may name a new one, or wants no cache, therefore has Nix ask for each by its URL first.
func (j *job) recallFetches(ctx context.Context, p plan, s *sources) {
	shared, own := j.fetchLists(p, s)
	for _, list := range []string{own, shared} {
		known, _ := readHint[[]knownFetch](ctx, j, list)
		if j.req.NoCache || list == shared && p.questionFetches() {
			known = slices.DeleteFunc(known, func(k knownFetch) bool { return !k.NeedsPack })
		}
		for _, k := range known {
			if f := s.fetchOf(k.Fetch); f != nil {
				f.shared = f.Miss == k.Miss
				continue
			}
			if len(s.fetches) == maxFetches {
				return
			}
			if got, err := j.takeFetch(ctx, j.inputs.AtHand(), s, k); err == nil {
				s.fetches = append(s.fetches, &fetch{Miss: k.Miss, got: got, shared: list == shared})
			}
		}
	}
}

func (j *job) rememberFetches(ctx context.Context, p plan, s *sources) {
	var ofSource, all []knownFetch
	for _, f := range s.fetches {
		if !f.supplied() {
			continue
		}
		k := knownFetch{f.Miss, f.got.Hash, f.got.Content}
		all = append(all, k)
		if f.shared {
			ofSource = append(ofSource, k)
		}
	}
	shared, own := j.fetchLists(p, s)
	keepHint(ctx, j, own, all, knownTime)
	if len(ofSource) > 0 {
		keepHint(ctx, j, shared, ofSource, knownTime)
	}
}
