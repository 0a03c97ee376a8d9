package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/flakeref"
)

// wanted is what to fetch for a pin: the request's override, or else a flake's own reference.
type wanted struct {
	override Override
	ref      flakeref.Ref
	isFlake  bool
}

// attempt is the one fetch of what is wanted, so that inputs with one reference get one commit, as in Nix.
type attempt struct {
	wanted
	begun bool
	choice
	err error
}

func (l *locker) attempt(w wanted) *attempt {
	if l.chosen[w] == nil {
		l.chosen[w] = &attempt{wanted: w}
	}
	return l.chosen[w]
}

// fetchAll makes the steps' attempts side by side.
func (l *locker) fetchAll(ctx context.Context, steps []step) {
	var attempts []*attempt
	for _, st := range steps {
		if a := st.fetch; a != nil && !a.begun {
			a.begun = true
			attempts = append(attempts, a)
		}
	}
	sideBySide(attempts, func(a *attempt) {
		if a.override == (Override{}) {
			a.choice, a.err = l.j.chooseDeclared(ctx, a.ref, a.isFlake)
		} else {
			a.choice, a.err = l.j.choose(ctx, l.s.root, a.override, a.isFlake)
		}
	})
}

// warnIfStale tells of an input of the flake's own that its lock file does not settle, which may be the whole trouble.
func (l *locker) warnIfStale(st step) {
	_, overridden := l.j.changes.Overrides[st.path]
	if !l.s.hasLock || overridden || slices.Contains(l.j.changes.Update, st.path) || strings.Contains(st.path, "/") {
		return
	}
	l.s.warnings = append(l.s.warnings, fmt.Sprintf("flake.lock has no entry for the input %.60q as flake.nix has it, "+
		"so today's revision was taken. The asker's may be another.", st.path))
}

// giveUp leaves an input to Nix, which must lock it before it evaluates anything. That will not
// do for one that the request changes: Nix would take the old one, and give the old value.
func (l *locker) giveUp(ctx context.Context, st step) error {
	l.blind = append(l.blind, st.path+"/")
	err := errors.New("its name or url cannot be read")
	if st.fetch != nil {
		err = st.fetch.err
	}
	_, overridden := l.j.changes.Overrides[st.path]
	if overridden || slices.Contains(l.j.changes.Update, st.path) || fault.DiskFull(err) {
		return fmt.Errorf("the input %.100q: %w", st.path, err)
	}
	if st.fetch != nil {
		u := explainUnprepared(st.path, st.ref, err, context.Cause(ctx))
		u.unlocked = true
		l.s.unprepared = append(l.s.unprepared, u)
	}
	return nil
}

// leaveToOldNix is for an input that is to be locked afresh, and that a flake.nix overrides.
func (l *locker) leaveToOldNix(st step) error {
	why := fmt.Sprintf("Nix before 2.%d takes no other word for an input that flake.nix overrides", nix.Recommended)
	if _, overridden := l.j.changes.Overrides[st.path]; overridden {
		return fault.BadRequest.Errorf("overrides names %s, but %s; change flake.nix in files", st.path, why)
	}
	l.blind = append(l.blind, st.path+"/")
	l.s.warnings = append(l.s.warnings, fmt.Sprintf("%s, so it has to fetch %.100q itself.", why, st.path))
	return nil
}

// checkAllMatched refuses an override or update that would change nothing, as a misspelled one does.
func (l *locker) checkAllMatched(ctx context.Context) error {
	for _, name := range l.j.changes.Update {
		if !l.visited[name] && !l.mayHave(name) {
			return l.noSuchInput("update", name)
		}
		if !l.visited[name] {
			l.j.warn(fmt.Sprintf("The input %s was not updated, since the flake that has it could not be read.", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.j.changes.Overrides)) {
		if l.visited[name] {
			continue
		}
		if !l.mayHave(name) {
			return l.noSuchInput("overrides", name)
		}
		// Nix may still find it.
		st := step{path: name, fetch: l.attempt(wanted{override: l.j.changes.Overrides[name], isFlake: true})}
		l.fetchAll(ctx, []step{st})
		if err := l.lockAfresh(ctx, st); err != nil {
			return err
		}
	}
	return nil
}

// mayHave reports whether the input would be below a flake that could not be read.
func (l *locker) mayHave(name string) bool {
	return slices.ContainsFunc(l.blind, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// noSuchInput names the inputs of the nearest flake on the way that there is.
func (l *locker) noSuchInput(field, name string) error {
	parent := name
	var siblings []string
	for len(siblings) == 0 && parent != "" {
		parent = parentPrefix(strings.TrimSuffix(parent, "/"))
		for other := range l.visited {
			if parentPrefix(other) == parent {
				siblings = append(siblings, other)
			}
		}
	}
	if len(siblings) == 0 {
		return fault.BadRequest.Errorf("%s names %s, but the flake has no inputs", field, name)
	}
	return fault.BadRequest.Errorf("%s names %s, which is not an input of the flake, or lies below one that "+
		"follows another; there are %.1000q", field, name, strings.Join(sortedSet(siblings), ", "))
}

// parentPrefix is "a/b/" for a/b/c, and "" for a.
func parentPrefix(path string) string { return path[:strings.LastIndex(path, "/")+1] }
