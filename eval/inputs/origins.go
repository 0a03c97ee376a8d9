package inputs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/mirrors"
)

// ErrMismatch means that an origin's tree is not the one that the lock file names.
var ErrMismatch = errors.New("its content does not match the lock file's narHash")

var errNoMirrors = fault.BadRequest.Errorf("a commit cannot be prepared without inputs.Options.Mirrors; set it")

// commitOrigin starts the origins of a repository's commits.
func commitOrigin(r mirrors.Remote) string { return "git " + r.Canonical() + " " }

// Commit prepares a commit from its mirror. With history, the tree knows the commit's count.
func (s *Store) Commit(
	ctx context.Context, r mirrors.Remote, id string, style mirrors.Style, history bool,
) (*Tree, error) {
	origin := commitOrigin(r) + fmt.Sprintf("%s %s history=%t", id, style, history)
	if style == mirrors.Archive {
		return s.archive(ctx, origin, r, id, history)
	}
	return s.once(ctx, origin, func() (*Tree, error) {
		export := func(m *mirrors.Mirror, c mirrors.Commit, u *unpacker) error {
			return m.Export(ctx, c, style, u.addAll)
		}
		return s.fromMirror(ctx, r, id, history, style, export)
	})
}

// archive prepares a commit as a forge's archive. One that names tags or branches, through
// export-subst, changes with them, so it is made afresh each time.
func (s *Store) archive(ctx context.Context, origin string, r mirrors.Remote, id string, history bool) (*Tree, error) {
	// A note under the plain origin is of a tree whose placeholders were filled from whatever the mirror held.
	origin += " as on the forge"
	changeable := "changeable " + origin
	prepare := func() (*Tree, error) {
		canChange := false
		export := func(m *mirrors.Mirror, c mirrors.Commit, u *unpacker) (err error) {
			canChange, err = m.ArchiveCanChange(ctx, c)
			if err != nil {
				return err
			}
			return m.Export(ctx, c, mirrors.Archive, u.addAll)
		}
		t, err := s.fromMirror(ctx, r, id, history, mirrors.Archive, export)
		if err != nil || !canChange {
			return t, err
		}
		if err := s.budget.Attach(ctx, t.lease.Key(), changeable, "yes"); err != nil {
			t.Release()
			return nil, err
		}
		return t, nil
	}
	note, err := s.budget.Recall(ctx, changeable)
	if err != nil {
		return nil, err
	}
	if note != "" && s.atHand {
		return nil, ErrNotAtHand
	}
	if note != "" {
		return prepare()
	}
	return s.once(ctx, origin, prepare)
}

// exporter writes all the files of a commit.
type exporter func(*mirrors.Mirror, mirrors.Commit, *unpacker) error

// fromMirror builds the tree that export writes from a commit. If that is just the commit
// in a style, and style says which, it may be had from a nearby one with no call of export.
func (s *Store) fromMirror(
	ctx context.Context, r mirrors.Remote, id string, history bool, style mirrors.Style, export exporter,
) (t *Tree, err error) {
	err = s.withCommit(ctx, r, id, history, func(m *mirrors.Mirror, c mirrors.Commit) error {
		t, err = s.fromNearest(ctx, r, c, style, func(u *unpacker) error { return export(m, c, u) })
		if err == nil {
			t.Commit = c
		}
		return err
	})
	return t, err
}

func (s *Store) fromNearest(
	ctx context.Context, r mirrors.Remote, c mirrors.Commit, style mirrors.Style, export func(*unpacker) error,
) (*Tree, error) {
	nearest, err := s.preparedCommits(ctx, r, c)
	if err != nil {
		return nil, err
	}
	canCompare := s.opts.Sandbox != nil && (style == mirrors.Raw || style == mirrors.Archive)
	if i := slices.IndexFunc(nearest, func(t commitTree) bool { return t.style == style }); i >= 0 && canCompare {
		if t, err := s.fromChanges(ctx, r, c, nearest[i]); t != nil || err != nil {
			return t, err
		}
	}
	var relative string
	if len(nearest) > 0 {
		relative = nearest[0].Hash.Base32()
	}
	return s.build(ctx, r.String(), nil, func(u *unpacker) error {
		if err := u.shareWith(ctx, relative); err != nil {
			return err
		}
		return export(u)
	})
}

// withCommit fetches a commit, and holds its mirror while use runs.
func (s *Store) withCommit(
	ctx context.Context, r mirrors.Remote, id string, history bool, use func(*mirrors.Mirror, mirrors.Commit) error,
) error {
	if s.opts.Mirrors == nil {
		return errNoMirrors
	}
	m, err := s.opts.Mirrors.Lease(ctx, r)
	if err != nil {
		return err
	}
	defer m.Release()
	c, err := m.Commit(ctx, id, history)
	if err != nil {
		return err
	}
	return use(m, c)
}

// LockedCommit prepares the commit in whichever style has the wanted hash, trying likely first.
// Which one that is depends on the Nix that wrote the lock file. If none has, the error is a [*MismatchError].
func (s *Store) LockedCommit(
	ctx context.Context, r mirrors.Remote, id string, likely mirrors.Style, want nix.Hash,
) (*Tree, error) {
	other := mirrors.Raw
	if likely == mirrors.Raw {
		other = mirrors.Archive
	}
	origin := fmt.Sprintf("locked %s %s %s", r.Canonical(), id, want)
	return s.inMatchingStyle(ctx, origin, want, likely, other, func(style mirrors.Style) (*Tree, error) {
		return s.Commit(ctx, r, id, style, false)
	})
}

// inMatchingStyle notes the answer under origin, so that the wrong style's tree is not needed again.
func (s *Store) inMatchingStyle(
	ctx context.Context, origin string, want nix.Hash, likely, other mirrors.Style,
	prepare func(mirrors.Style) (*Tree, error),
) (*Tree, error) {
	return s.once(ctx, origin, func() (*Tree, error) {
		var got []nix.Hash
		for _, style := range []mirrors.Style{likely, other} {
			t, err := prepare(style)
			if err != nil || t.Hash == want {
				return t, err
			}
			got = append(got, t.Hash)
			t.Release()
		}
		return nil, &MismatchError{Want: want, Got: got[0]}
	})
}

// CheckoutCommit prepares a commit of a working tree, as git archive gives it.
// As with [Store.Directory], it takes the place of the folder's earlier trees.
func (s *Store) CheckoutCommit(ctx context.Context, dir string, confined bool, c mirrors.Commit) (*Tree, error) {
	o := ownerAt(dir)
	t, err := s.once(ctx, string(o)+c.ID, func() (*Tree, error) {
		if s.opts.Mirrors == nil {
			return nil, errNoMirrors
		}
		latest, err := s.latestCopy(ctx, o)
		if err != nil {
			return nil, err
		}
		return s.build(ctx, dir, nil, func(u *unpacker) error {
			if err := u.shareWith(ctx, latest); err != nil {
				return err
			}
			return s.opts.Mirrors.ExportCheckout(ctx, dir, confined, c, u.addAll)
		})
	})
	if err != nil {
		return nil, err
	}
	s.claim(ctx, t, o)
	return t, nil
}
