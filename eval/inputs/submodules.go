package inputs

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"

	"genie/eval/nix"
	"genie/mirrors"
)

// CommitWithSubmodules prepares a commit as Nix's git fetcher does with submodules=1. Each
// submodule comes from its own mirror. With history, the tree knows the commit's count.
func (s *Store) CommitWithSubmodules(ctx context.Context, r mirrors.Remote, id string, history bool) (*Tree, error) {
	return s.commitWithSubmodules(ctx, r, id, mirrors.Raw, history)
}

// CheckedOutWithSubmodules is [Store.CommitWithSubmodules] for Nix before 2.20, which has git check them out.
func (s *Store) CheckedOutWithSubmodules(
	ctx context.Context, r mirrors.Remote, id string, history bool,
) (*Tree, error) {
	return s.commitWithSubmodules(ctx, r, id, mirrors.CheckedOut, history)
}

// LockedCommitWithSubmodules is [Store.LockedCommit] for an input with submodules.
func (s *Store) LockedCommitWithSubmodules(
	ctx context.Context, r mirrors.Remote, id string, want nix.Hash,
) (*Tree, error) {
	origin := fmt.Sprintf("locked with submodules %s %s %s", r.Canonical(), id, want)
	prepare := func(style mirrors.Style) (*Tree, error) { return s.commitWithSubmodules(ctx, r, id, style, false) }
	return s.inMatchingStyle(ctx, origin, want, mirrors.Raw, mirrors.CheckedOut, prepare)
}

// submodulesOrigin starts the origins of a repository's commits with their submodules.
func submodulesOrigin(r mirrors.Remote) string { return "git with submodules " + r.Canonical() + " " }

func (s *Store) commitWithSubmodules(
	ctx context.Context, r mirrors.Remote, id string, style mirrors.Style, history bool,
) (*Tree, error) {
	origin := submodulesOrigin(r) + fmt.Sprintf("%s %s history=%t", id, style, history)
	return s.once(ctx, origin, func() (*Tree, error) {
		return s.fromMirror(ctx, r, id, history, "", func(m *mirrors.Mirror, c mirrors.Commit, u *unpacker) error {
			a := assembly{s: s, u: u, style: style}
			return a.addCommit(ctx, m, c, ".", 0)
		})
	})
}

// AddSubmodules prepares base with the recorded commits of some submodules, from their
// mirrors. Whatever base has in a submodule's folder is laid over that commit.
func (s *Store) AddSubmodules(
	ctx context.Context, base *Tree, submodules []mirrors.Submodule, style mirrors.Style,
) (*Tree, error) {
	declared := sha256.Sum256(fmt.Appendf(nil, "%#v", submodules))
	origin := fmt.Sprintf("%s with submodules %x %s", base.Hash, declared, style)
	return s.derive(ctx, base, origin, "the checkout", func(u *unpacker) error {
		a := assembly{s: s, u: u, style: style, laidOver: map[string]byte{}}
		err := base.walk(ctx, func(entry *tar.Header, content io.Reader) error {
			a.laidOver[entry.Name] = entry.Typeflag
			return u.add(entry, content)
		})
		if err != nil {
			return err
		}
		return a.addSubmodules(ctx, submodules, ".", 0)
	})
}

// assembly writes the commits of several repositories into one tree.
type assembly struct {
	s        *Store
	u        *unpacker
	style    mirrors.Style
	budget   mirrors.SubmoduleBudget
	laidOver map[string]byte // the type of each entry that was there first
}

// addCommit writes a commit and its submodules into the folder.
func (a *assembly) addCommit(ctx context.Context, m *mirrors.Mirror, c mirrors.Commit, folder string, depth int) error {
	submodules, err := m.Submodules(ctx, c)
	if err != nil {
		return err
	}
	if err := m.Export(ctx, c, a.style, func(r *tar.Reader) error { return a.addFiles(r, folder) }); err != nil {
		return err
	}
	return a.addSubmodules(ctx, submodules, folder, depth)
}

func (a *assembly) addSubmodules(ctx context.Context, submodules []mirrors.Submodule, folder string, depth int) error {
	// All are counted before any is fetched, so that too many are refused at once.
	for range submodules {
		if err := a.budget.Admit(depth + 1); err != nil {
			return err
		}
	}
	for _, sub := range submodules {
		if err := a.addSubmodule(ctx, sub, path.Join(folder, sub.Path), depth+1); err != nil {
			return fmt.Errorf("the submodule %.200q: %w", sub.Path, err)
		}
	}
	return nil
}

func (a *assembly) addSubmodule(ctx context.Context, sub mirrors.Submodule, folder string, depth int) error {
	if sub.ID == "" {
		return nil
	}
	if err := a.add(&tar.Header{Typeflag: tar.TypeDir, Name: folder}, nil); err != nil {
		return err
	}
	if sub.Skipped && a.style == mirrors.CheckedOut {
		return nil
	}
	r, err := sub.Remote()
	if err != nil {
		return err
	}
	return a.s.withCommit(ctx, r, sub.ID, false, func(m *mirrors.Mirror, c mirrors.Commit) error {
		return a.addCommit(ctx, m, c, folder, depth)
	})
}

func (a *assembly) addFiles(r *tar.Reader, folder string) error {
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if entry.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		name, err := cleanName(entry.Name)
		if err != nil {
			return err
		}
		entry.Name = path.Join(folder, name)
		if err := a.add(entry, r); err != nil {
			return err
		}
	}
}

// add writes an entry, unless what was there first has its name, or a file where it needs a folder.
func (a *assembly) add(entry *tar.Header, content io.Reader) error {
	for name := entry.Name; name != "."; name = path.Dir(name) {
		kind, taken := a.laidOver[name]
		if taken && (name == entry.Name || kind != tar.TypeDir) {
			return nil
		}
	}
	return a.u.add(entry, content)
}
