package eval

import (
	"context"
	"slices"
	"strings"

	"genie/eval/nix"
	"genie/sandbox/egress"
)

// runSupplied runs Nix until it lacks nothing that the worker can fetch.
//
// Nix cannot be given a tree while it runs. So the proxy turns its connections down, Nix fails at once and names
// what it wanted, and the worker fetches that, holding no slot, and runs Nix again. A flake that forges those words
// gets only what it could have asked for. Each round takes something off a finite list, or opens the proxy further.
func (j *job) runSupplied(ctx context.Context, p plan, s *sources) (evidence, error) {
	for {
		ev, err := j.run(ctx, p, s)
		if err != nil {
			return evidence{}, err
		}
		again, err := j.supplyMissed(ctx, p, s, ev)
		if ctx.Err() != nil {
			return evidence{}, context.Cause(ctx)
		}
		switch {
		case err != nil:
			return evidence{}, err
		case again:
			j.prepared += ev.Wall
		case ev.Undecided && len(ev.Deferred) > 0:
			// The sources stay as they are, since there may be no time left to prepare them again.
			j.supply(ev)
		default:
			ev.Unprepared = s.unprepared
			ev.UsedNetwork = ev.UsedNetwork || s.mayHaveMoved(p.Question)
			return ev, nil
		}
	}
}

// supplyMissed reports whether another run would get further.
func (j *job) supplyMissed(ctx context.Context, p plan, s *sources, ev evidence) (again bool, err error) {
	had, misses := len(s.inputs), j.misses(ev)
	if err := j.preparePending(ctx, s, s.missedInputs(misses)); err != nil {
		return false, err
	}
	if len(s.inputs) > had || j.withdrawDisputed(ctx, s, ev) {
		return true, nil
	}
	if len(ev.Deferred)+len(ev.Denied) > 0 && !j.nix.IsOld() {
		traced, err := j.traceGitMiss(ctx, p, s, ev)
		if err != nil {
			return false, err
		}
		if supplied, err := j.supplyFetches(ctx, p, s, append(misses, traced)); supplied || err != nil {
			return supplied, err
		}
	}
	if !s.realBranches && ev.failed() && nix.NeedsRealBranch(ev.Error.Message+ev.Stdout) {
		s.realBranches = true
		return true, nil
	}
	// A kept evaluator may not have said what it lacked, and a new one will.
	if len(ev.Deferred) == 0 || ev.Undecided {
		return false, nil
	}
	return j.openProxy(ctx, s, ev)
}

// traceGitMiss asks for the first error inside the value alone, if it is git's, and returns its words.
func (j *job) traceGitMiss(ctx context.Context, p plan, s *sources, ev evidence) (string, error) {
	if ev.Focus == "" || !ev.FirstInValue.IsOfGit() {
		return "", nil
	}
	p.Question.Focus = ev.Focus
	alone, err := j.run(ctx, p, s)
	j.prepared += alone.Wall
	return alone.Error.Words(), err
}

// openProxy leaves to Nix what the worker could not supply.
func (j *job) openProxy(ctx context.Context, s *sources, ev evidence) (again bool, err error) {
	ev.Unprepared = s.unprepared
	ev.Unprepared = ev.unprepared()
	switch lacked := ev.lacked(); {
	case lacked.late && !lacked.unlocked:
		// Nix would wait for the same server, in a slot.
		return false, nil
	case lacked.upstream || lacked.wrongHash:
		// Nix will fail at the same place, in words of its own.
		s.deferral = egress.Deferral{}
		return true, nil
	case s.deferral.All:
		s.deferPending()
		return true, nil
	}
	// Once it can reach these hosts, Nix would fetch their inputs within the evaluation's limits.
	onThoseHosts := func(k keptNode) bool {
		return slices.ContainsFunc(ev.Deferred, func(host string) bool { return egress.Serves(host, k.address()) })
	}
	return true, j.preparePending(ctx, s, onThoseHosts)
}

// deferPending keeps Nix from the hosts of the pending inputs, and from no other.
func (s *sources) deferPending() {
	s.deferral = egress.Deferral{}
	for _, k := range s.pending {
		s.deferral.URLs = append(s.deferral.URLs, k.address())
	}
}

// misses are the errors of a run, each of which may name something that Nix could not fetch.
func (j *job) misses(ev evidence) []string {
	if !ev.failed() {
		return nil
	}
	misses := []string{ev.Error.Words()}
	if ev.ErrorsInValue > 0 {
		misses = append(misses, nix.FetchErrors(ev.Stdout)...)
	}
	if j.nix.IsOld() && strings.Contains(ev.Error.Message, gitFailed) {
		misses = append(misses, excerpt.ReplaceAllString(ev.Stderr, ""))
	}
	return misses
}

// missedInputs tells which pending inputs the errors name: by commit or hash or, failing that, by address.
func (s *sources) missedInputs(misses []string) func(keptNode) bool {
	missed := map[keptNode]bool{}
	for _, text := range misses {
		named := keptWhere(s.pending, func(k keptNode) bool { return nix.InputOf(k.Locked).IsPinnedIn(text) })
		atAddress := func(k keptNode) bool { return nix.Quotes(text, k.address()) }
		// Forks share commits, and two revisions of one repository share an address.
		if len(named) == 0 {
			named = keptWhere(s.pending, atAddress)
		} else if both := keptWhere(named, atAddress); len(both) > 0 {
			named = both
		}
		for _, k := range named {
			missed[k] = true
		}
	}
	return func(k keptNode) bool { return missed[k] }
}

func keptWhere(nodes []keptNode, holds func(keptNode) bool) []keptNode {
	return slices.DeleteFunc(slices.Clone(nodes), func(k keptNode) bool { return !holds(k) })
}
