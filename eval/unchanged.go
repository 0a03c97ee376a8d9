package eval

import (
	"context"
	"fmt"

	"genie/internal/flakelock"
)

// relocking asks whether Nix, in locking an input afresh, would come to the entries that the lock file has already.
type relocking struct {
	*locker
	compared map[*flakelock.Node]bool
	// hasRelative means that a flake that Nix reads anew has an input at a relative path.
	// Nix then gives that input other attributes than its entry would, so the entries cannot stand.
	hasRelative bool
}

// lockUnlessUnchanged keeps an input's entry if an update or an override has come to just that, with all below it.
// A pin would count as a change to the lock file, and so cost the flake its self.rev.
func (l *locker) lockUnlessUnchanged(ctx context.Context, st step, trusted bool) error {
	r := &relocking{locker: l, compared: map[*flakelock.Node]bool{}}
	same := r.sameFetched(ctx, st)
	if !same {
		return l.lockAfresh(ctx, st)
	}
	if r.hasRelative {
		l.j.warn(fmt.Sprintf("The input %s has an input at a relative path, so it counts as changed and the flake "+
			"has no self.rev. Nix keeps self.rev if the lock file stays the same.", st.path))
		return l.lockAfresh(ctx, st)
	}
	l.j.warn(fmt.Sprintf("The input %s is already locked to what was asked for.", st.path))
	l.unchanged = append(l.unchanged, st.path)
	st.old = st.entry
	return l.keep(ctx, st, trusted)
}

func (r *relocking) sameFetched(ctx context.Context, st step) bool {
	if st.entry == nil || st.fetch == nil || st.fetch.err != nil || st.follows || r.isStale(st) {
		return false
	}
	was, now := st.entry.Locked, st.fetch.placed
	same := was.NarHash == now.tree.Hash.String() && was.Rev == now.self.Rev && was.Dir == now.self.Subdir &&
		was.LastModified == now.self.LastModified && was.RevCount == now.self.RevCount &&
		(was.Type == "git") == now.self.Git
	if !same || len(st.entry.Inputs) == 0 {
		return same
	}
	own, err := now.lock()
	if err != nil {
		return false
	}
	st.old = r.oldBelow(st, own)
	for _, entry := range st.entry.Inputs {
		r.hasRelative = r.hasRelative || isRelative(entry.Original)
	}
	return r.sameInputs(ctx, st)
}

// sameInputs compares the inputs of the step's entry with what Nix would make of those of its old one.
func (r *relocking) sameInputs(ctx context.Context, parent step) bool {
	if r.compared[parent.entry] {
		return true
	}
	r.compared[parent.entry] = true
	for name, entry := range parent.entry.Inputs {
		st := step{
			wish: wish{ref: entry.Original, notFlake: entry.NotFlake},
			path: parent.path + "/" + name, entry: entry, old: parent.old.Inputs[name],
		}
		if _, asked := r.j.changes.Overrides[st.path]; asked {
			continue // it is judged when the walk comes to it
		}
		same := r.sameInput(ctx, st)
		if !same {
			return false
		}
	}
	return true
}

// sameInput fetches an input that no old entry settles, as Nix would.
func (r *relocking) sameInput(ctx context.Context, st step) bool {
	switch {
	case st.old != nil && !st.ref.Differs(st.old.Original):
		return st.old.Locked == st.entry.Locked && r.sameInputs(ctx, st)
	case isRelative(st.ref):
		r.hasRelative = true
		return true
	case len(r.chosen) > maxPins:
		return false
	}
	st.fetch = r.attempt(wanted{ref: st.ref, isFlake: !st.notFlake})
	r.fetchAll(ctx, []step{st})
	return r.sameFetched(ctx, st)
}
