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
		again, err := j.supplyMissed(ctx, s, ev)
		if ctx.Err() != nil {
			return evidence{}, context.Cause(ctx)
		}
		if err != nil || !again {
			ev.Unprepared = s.unprepared
			return ev, err
		}
		j.prepared += ev.Wall
	}
}

// supplyMissed reports whether another run would get further.
func (j *job) supplyMissed(ctx context.Context, s *sources, ev evidence) (again bool, err error) {
	ctx, done := j.preparing(ctx)
	defer done()
	had := len(s.inputs)
	if err := j.preparePending(ctx, s, s.missedInputs(j.misses(ev))); err != nil {
		return false, err
	}
	if len(s.inputs) > had {
		return true, nil
	}
	if len(ev.Deferred) == 0 {
		return false, nil
	}
	return j.openProxy(ctx, s, ev)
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
