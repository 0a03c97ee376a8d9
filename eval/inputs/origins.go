package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/mirrors"
)

// ErrMismatch means that an origin's tree is not the one that the lock file names.
var ErrMismatch = errors.New("its content does not match the lock file's narHash")

var errNoMirrors = fault.BadRequest.Errorf("a commit cannot be prepared without inputs.Options.Mirrors; set it")

// Commit prepares a commit from its mirror. With history, the tree knows the commit's count.
func (s *Store) Commit(
	ctx context.Context, r mirrors.Remote, id string, style mirrors.Style, history bool,
) (*Tree, error) {
	origin := fmt.Sprintf("git %s %s %s history=%t", r.Canonical(), id, style, history)
	return s.once(ctx, origin, func() (*Tree, error) {
		if s.opts.Mirrors == nil {
			return nil, errNoMirrors
		}
		m, err := s.opts.Mirrors.Lease(ctx, r)
		if err != nil {
			return nil, err
		}
		defer m.Release()
		commit, err := m.Commit(ctx, id, history)
		if err != nil {
			return nil, err
		}
		t, err := s.build(ctx, r.String(), nil, func(u *unpacker) error {
			return m.Export(ctx, commit, style, u.addAll)
		})
		if err != nil {
			return nil, err
		}
		t.Commit = commit
		return t, nil
	})
}

// LockedCommit prepares the commit in whichever style has the wanted hash, trying likely first.
// Which one that is depends on the Nix that wrote the lock file.
func (s *Store) LockedCommit(
	ctx context.Context, r mirrors.Remote, id string, likely mirrors.Style, want nix.Hash,
) (*Tree, error) {
	other := mirrors.Raw
	if likely == mirrors.Raw {
		other = mirrors.Archive
	}
	// The answer is noted too, so that the wrong style's tree is not needed again.
	return s.once(ctx, fmt.Sprintf("locked %s %s %s", r.Canonical(), id, want), func() (*Tree, error) {
		for _, style := range []mirrors.Style{likely, other} {
			t, err := s.Commit(ctx, r, id, style, false)
			if err != nil || t.Hash == want {
				return t, err
			}
			t.Release()
		}
		return nil, ErrMismatch
	})
}

// CheckoutCommit prepares a commit of a working tree, as git archive gives it.
func (s *Store) CheckoutCommit(ctx context.Context, dir string, confined bool, c mirrors.Commit) (*Tree, error) {
	return s.once(ctx, fmt.Sprintf("checkout %q %s", dir, c.ID), func() (*Tree, error) {
		if s.opts.Mirrors == nil {
			return nil, errNoMirrors
		}
		return s.build(ctx, dir, nil, func(u *unpacker) error {
			return s.opts.Mirrors.ExportCheckout(ctx, dir, confined, c, u.addAll)
		})
	})
}

// Directory prepares a copy of a folder as it is now, and returns the time of its newest
// entry. If only is not nil, just those files are taken. Links are copied, never followed.
func (s *Store) Directory(ctx context.Context, dir *os.Root, only []string) (_ *Tree, newest int64, err error) {
	progress.Sayf(ctx, "hash %s", dir.Name())
	filter := newFilter(only)
	meter := meter{maxBytes: s.maxTreeBytes()}
	hasher := nix.NewHasher()
	newest, err = walk(ctx, dir, filter, func(entry *tar.Header, content io.Reader) error {
		if err := meter.count(entry.Name, entry.Size); err != nil {
			return err
		}
		return hasher.Add(entry, content)
	})
	if err != nil {
		return nil, 0, err
	}
	if t, err := s.hold(ctx, record{Archive: hasher.Sum()}); t != nil || err != nil {
		return t, newest, err
	}
	// The copy is hashed again, so a folder that changes meanwhile cannot be filed under the wrong hash.
	t, err := s.build(ctx, dir.Name(), nil, func(u *unpacker) error {
		_, err := walk(ctx, dir, filter, u.add)
		return err
	})
	return t, newest, err
}
