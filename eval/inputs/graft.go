package inputs

import (
	"archive/tar"
	"context"
	"io"
	"os"
	"path"
	"strings"

	"genie/eval/nix"
	"genie/mirrors"
)

// fromChanges makes a commit's tree of an earlier one's and of what git says has changed. It returns nil if
// anything is in the way or in doubt, since exporting the whole commit then gives the tree or the right error.
func (s *Store) fromChanges(
	ctx context.Context, r mirrors.Remote, c mirrors.Commit, earlier commitTree,
) (*Tree, error) {
	base, err := s.hold(ctx, earlier.record)
	if base == nil {
		return nil, err
	}
	defer base.Release()
	mirror, err := s.opts.Mirrors.Lookup(ctx, r)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	git := comparison{runner: s.opts.Sandbox, mirror: mirror.Path, from: base.Commit.ID, to: c.ID, style: earlier.style}
	t, err := s.build(ctx, r.String(), nil, func(u *unpacker) error { return u.graft(ctx, base, git) })
	if err != nil {
		return nil, context.Cause(ctx)
	}
	return t, nil
}

// graft unpacks the entries that have changed, and takes the others from base.
func (u *unpacker) graft(ctx context.Context, base *Tree, git comparison) error {
	changes, err := git.changes(ctx)
	if err != nil {
		return err
	}
	if err := git.export(ctx, changes, u.addAll); err != nil {
		return err
	}
	m, err := newMerger(ctx, u, changes)
	if err != nil {
		return err
	}
	u.hashed, err = m.run(ctx, base)
	return err
}

// merger goes through an old tree once. It links what stays into the new tree, and hashes that as it goes.
type merger struct {
	u      *unpacker
	fresh  []*tar.Header   // what was unpacked and is not hashed yet, in the order of a Nix archive
	gone   map[string]bool // the old entries that must be left out, until they are met
	bereft map[string]bool // the folders that have lost an entry, until another is met in them
	hasher *nix.Hasher
	keep   func(*tar.Header) error // links an old entry
}

func newMerger(ctx context.Context, u *unpacker, changes []gitChange) (*merger, error) {
	m := &merger{u: u, gone: map[string]bool{}, bereft: map[string]bool{}, hasher: nix.NewHasher()}
	unpacked := map[string]bool{}
	err := walkPath(ctx, u.dir, func(entry *tar.Header, _ io.Reader) error {
		m.fresh = append(m.fresh, entry)
		unpacked[entry.Name] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if c.newMode != absentMode && !unpacked[c.path] {
			return nil, errNoShortcut
		}
		if c.oldMode != absentMode {
			m.gone[c.path] = true
			m.bereft[path.Dir(c.path)] = true
		}
	}
	return m, nil
}

func (m *merger) run(ctx context.Context, base *Tree) (_ nix.Archive, err error) {
	err = m.u.linkFrom(ctx, base.lease.Key(), func(ctx context.Context, _ string, keep func(*tar.Header) error) error {
		m.keep = keep
		return base.walk(ctx, m.visit)
	})
	if err != nil {
		return nix.Archive{}, err
	}
	if err := m.hashFresh(len(m.fresh)); err != nil {
		return nix.Archive{}, err
	}
	// git may keep a folder that has only empty ones left in it, and yet leave it out of an archive.
	for folder := range m.bereft {
		if m.u.folders[folder] {
			return nix.Archive{}, errNoShortcut
		}
	}
	if len(m.gone) > 0 {
		return nix.Archive{}, errNoShortcut
	}
	return m.hasher.Sum(), nil
}

// visit takes an entry of the old tree.
func (m *merger) visit(entry *tar.Header, content io.Reader) error {
	if m.gone[entry.Name] {
		delete(m.gone, entry.Name)
		return nil
	}
	before := 0
	for before < len(m.fresh) && compareInArchive(m.fresh[before].Name, entry.Name) < 0 {
		before++
	}
	if err := m.hashFresh(before); err != nil {
		return err
	}
	if len(m.fresh) > 0 && m.fresh[0].Name == entry.Name {
		if entry.Typeflag != tar.TypeDir || m.fresh[0].Typeflag != tar.TypeDir {
			return errNoShortcut
		}
		return nil
	}
	if err := m.keep(entry); err != nil {
		return err
	}
	return m.hash(entry, content)
}

func (m *merger) hash(entry *tar.Header, content io.Reader) error {
	delete(m.bereft, path.Dir(entry.Name))
	return m.hasher.Add(entry, content)
}

// hashFresh hashes the next n entries that were unpacked.
func (m *merger) hashFresh(n int) error {
	for _, entry := range m.fresh[:n] {
		if err := m.hashUnpacked(entry); err != nil {
			return err
		}
	}
	m.fresh = m.fresh[n:]
	return nil
}

func (m *merger) hashUnpacked(entry *tar.Header) error {
	if entry.Typeflag != tar.TypeReg {
		return m.hash(entry, nil)
	}
	f, err := os.OpenInRoot(m.u.dir, entry.Name)
	if err != nil {
		return err
	}
	defer f.Close()
	return m.hash(entry, f)
}

// compareInArchive orders paths as a Nix archive does: name by name.
func compareInArchive(a, b string) int {
	common := commonPrefix(a, b)
	return strings.Compare(strings.Replace(a[common:], "/", "\x00", 1), strings.Replace(b[common:], "/", "\x00", 1))
}
